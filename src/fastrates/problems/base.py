"""A `Problem` owns all that depends on the loss.

Throughout, g = η − 1/2, which keeps its digits near 1/2. With K > 2 classes, η, g, the estimates and the
responses all have a column for each class.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator

from fastrates.arrays import Floats

TIE = 1e-11
"""An estimate this little below a threshold is on it but for rounding, and counts as above."""
REAL = 0
"""The number of classes of a family that draws real responses itself."""


class Cut(NamedTuple):
    """A threshold on η̂ at which a plug-in rule changes its action. The arrays are over some points."""

    threshold: Any
    above: Any
    """Whether η itself lies above the threshold."""
    stakes: Floats
    """Shape (2, points): what an η̂ on the wrong side adds to the regret, and to the chance of a mistake."""


@dataclass(frozen=True, kw_only=True)
class Problem(ABC):
    """A loss, with the responses that it is about. Its fields are the keys of `loss` in a study file."""

    version: ClassVar[str]
    """A name and a number in every job's hash. Raise the number when a change moves any result."""

    @property
    @abstractmethod
    def actions(self) -> tuple[int, ...]:
        """What a rule may answer. It is empty if any real number will do, and there is then no boundary."""

    @property
    def classes(self) -> int:
        """How many there are, or `REAL`."""
        return 2

    @abstractmethod
    def with_classes(self, count: int) -> "Problem":
        """The loss on a family with so many classes. A ValueError says why the two do not go together."""

    def responses(self, g: Floats, rng: Generator) -> Floats:
        """One response for each value of g. By default it is a label, which is 1 with the chance η."""
        y = rng.random(len(g))
        y -= 0.5
        return np.less(y, g, out=y)

    def clipped(self, estimate: Floats) -> Floats:
        """The nearest value that η can have."""
        return np.minimum(np.maximum(estimate, 0.0), 1.0)

    @abstractmethod
    def decide(self, estimate: Floats, seed: int = 0) -> Any:
        """The action of least loss at each point, if η were this estimate. The seed settles ties."""

    @abstractmethod
    def regret(self, g: Floats, actions: Any) -> Floats:
        """At each point, the mean loss of its action less the least possible."""

    @abstractmethod
    def least_loss(self, g: Floats) -> Floats:
        """At each point, the mean loss of the best action. Its mean over X is the Bayes risk."""

    @abstractmethod
    def greatest_excess(self, bayes_risk: float) -> float:
        """A bound on the excess risk of any rule."""

    @abstractmethod
    def margin(self, g: Floats) -> Floats:
        """From −1 to 1, how clearly the best action beats the next. Evaluation points gather near 0."""

    def cuts(self, g: Floats, seed: int = 0) -> list[Cut]:
        """On two classes, where a plug-in rule changes its action.

        Its regret is the sum of the stakes of those that it misses.
        """
        return []
