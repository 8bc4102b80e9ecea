"""What a metric is given, and what it provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import nan
from typing import Any, ClassVar, NamedTuple

from fastrates.arrays import Floats
from fastrates.theory import Exponents
from fastrates.usercode.snapshot import UserClass


class Evaluation(NamedTuple):
    """A fitted rule beside the truth, in arrays over the evaluation points.

    With K > 2 classes, `g`, `eta`, `estimate` and `error` have a column for each.
    """

    X: Floats
    weights: Floats
    """`weights @ f(X)` estimates E f(X) without bias."""
    g: Floats
    """η − 1/2."""
    estimate: Floats
    """η̂, which is NaN for a rule that gives none."""
    decision: Any
    regret: Floats
    error: Floats
    """η̂ − η."""

    @property
    def eta(self) -> Floats:
        return self.g + 0.5

    def mean(self, values: Floats) -> float:
        """Over X. Of a column for each class it takes half the sum, which with two classes is either one."""
        return float(self.weights.dot(values if values.ndim == 1 else values.sum(axis=1) / 2))


@dataclass(frozen=True)
class Metric(ABC):
    """A number for each replicate. A built-in one is never negative, and tends to 0 if a rule learns."""

    version: ClassVar[str]
    """A name and a number in the hash of the jobs that ask for it."""
    title: ClassVar[str]
    """Its name in tables and figures."""
    needs_labels: ClassVar[bool] = False
    """Whether a study with real responses is refused."""

    @property
    def own_code(self) -> tuple[UserClass, ...]:
        """The user's function behind it, if there is one."""
        return ()

    @property
    def name(self) -> str:
        return self.version.partition("/")[0]

    @abstractmethod
    def value(self, fit: Evaluation) -> float: ...

    def exponent(self, theory: Exponents) -> float:
        """The exponent at which its mean falls, for a rule of that theory. NaN makes no claim."""
        return nan
