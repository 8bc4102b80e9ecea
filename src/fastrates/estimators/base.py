"""An `Estimator` is an entry of a study file. Tuned to one cell and sample size, it becomes a `Rule`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Annotated, Any, ClassVar, NamedTuple, Self, TypeAlias
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, StringConstraints

from fastrates.arrays import Chunks, Floats
from fastrates.estimators.expect import Expected
from fastrates.families.base import Family
from fastrates.theory import Exponents, plug_in_exponents
from fastrates.typed import Number, Settings

Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=80, pattern=r"^[^\x00-\x1f\x7f]*$"),
    AfterValidator(lambda name: normalize("NFC", name)),  # an accent can be typed in two ways
]

Weights: TypeAlias = Callable[[slice], Any]
"""For a slice of the queries, the dense or sparse matrix whose product with the sample's labels is η̂."""


class Prediction(NamedTuple):
    """A fitted rule at the queries."""

    labels: NDArray[np.bool_]
    eta: Floats | None = None
    """None for a rule that gives no probabilities."""
    fell_back: NDArray[np.bool_] | None = None
    weights: Weights | None = None
    """Given by a linear rule that holds its sample."""


def plug_in(
    estimate: Floats, fell_back: NDArray[np.bool_] | None = None, weights: Weights | None = None
) -> Prediction:
    return Prediction(estimate >= 0.5, estimate.clip(0, 1), fell_back, weights)


@dataclass(frozen=True)
class Rule(ABC):
    """A classifier whose fields, with its version, are all that determines its answers."""

    version: ClassVar[str]
    """A name and a number in every job's hash. Raise the number when a change moves any result."""
    streamed: ClassVar[bool] = True
    is_random: ClassVar[bool] = False
    """Whether a linear rule has random choices of its own, over which its conditional risk averages too."""

    @property
    def tuning(self) -> dict[str, Any]:
        """The values in use, under their keys in the study file."""
        return asdict(self)

    @property
    def is_linear(self) -> bool:
        """Whether η̂ is a sum of the labels with weights that X alone decides. It has a conditional risk."""
        return False

    def averaged(self, count: int) -> Self:
        """The same rule, except that each of the first `count` queries makes its random choices anew."""
        return self

    def exact_decay(self, family: Family) -> float:
        """The limit of c where the excess risk falls like exp(−c·n), or NaN where that is not known."""
        return np.nan

    def design_spread(self, family: Family) -> float:
        """The s for which rare samples give a small risk R a relative variance of R^−s − 1, or NaN."""
        return np.nan

    def is_predictable(self, d: int) -> bool:
        """Whether this is a local polynomial whose risk can be computed without simulation."""
        return False

    @abstractmethod
    def summarise(self, chunks: Chunks, queries: Floats, seed: int) -> Any:
        """Reduce a part of the sample. The summaries of disjoint parts add with `+`."""

    @abstractmethod
    def predict(self, summary: Any, queries: Floats, seed: int) -> Prediction:
        """Answer from the summary of the whole sample. `seed` is the replicate's own, below 2^32."""

    @abstractmethod
    def seconds(self, n: int, d: int, queries: int) -> float:
        """A rough cost of one fit, for sharing out work and replicates."""

    def on_unit_cube(self, length_scale: float) -> Self:
        """A rule that costs on the unit cube what this one costs on data of that extent."""
        return self

    def conditional_seconds(self, n: int, d: int, queries: int) -> float:
        """What the conditional risk adds to that."""
        return self.seconds(n, d, queries)

    def worthwhile_queries(self, n: int, d: int) -> int:
        """Up to how many evaluation points are cheaper than more replicates. Results depend on it."""
        return 0

    @abstractmethod
    def memory(self, n: int, d: int, queries: int) -> int:
        """A generous estimate of the bytes that one fit needs."""


@dataclass(frozen=True)
class WholeSampleRule(Rule):
    """A rule that has to hold its sample."""

    streamed = False

    @abstractmethod
    def fit_predict(self, X: Floats, y: Floats, queries: Floats, seed: int) -> Prediction: ...

    def summarise(self, chunks: Chunks, queries: Floats, seed: int) -> list[tuple[Floats, Floats]]:
        return list(chunks)

    def predict(self, summary: list[tuple[Floats, Floats]], queries: Floats, seed: int) -> Prediction:
        X, y = map(np.concatenate, zip(*summary, strict=True))
        summary.clear()  # frees the chunks before the fit allocates
        return self.fit_predict(X, y, queries, seed)

    def memory(self, n: int, d: int, queries: int) -> int:
        return 8 * n * (3 * d + 6)


class Estimator(Settings):
    name: str
    label: Name | None = None
    expect: Expected | None = None
    oracle: str | None = None
    """The swept name whose best value at each n makes a further row."""
    constant: Annotated[Number, Field(gt=0)] | None = None
    """The limit of the excess risk, up to a factor that is the same for all rows that give one."""

    @abstractmethod
    def rule(self, family: Family) -> Rule:
        """Tune to the family's cell and sample size. A ValueError here is a mistake in the study file."""

    def smoothness(self, family: Family) -> float:
        """As much of the family's smoothness as this estimator can use."""
        return family.assumed_beta

    def theory(self, family: Family) -> Exponents:
        if not family.continuous or np.isnan(family.alpha + family.beta):
            return Exponents()
        return plug_in_exponents(family.alpha, self.smoothness(family), family.d)

    def exponents(self, family: Family) -> Exponents:
        """What the measured rates are compared with. `expect` speaks of the excess risk alone."""
        if self.expect is None:
            return self.theory(family)
        return Exponents(self.expect.exponent)

    @property
    def title(self) -> str:
        return self.label or self.name


class LocalAverage(Estimator):
    """An average of nearby labels, which gains from smoothness up to 1, or up to 2 if odd terms cancel."""

    centred: ClassVar[bool] = False
    """Whether its window is symmetric about the query. Odd terms then cancel where the density is smooth."""

    def smoothness(self, family: Family) -> float:
        return min(family.assumed_beta, 2 if self.centred and family.smooth_density else 1)
