"""An `Estimator` is an entry of a study file. Tuned to one cell and sample size, it becomes a `Rule`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass
from math import log
from typing import Annotated, Any, ClassVar, NamedTuple, Self, TypeAlias, cast
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from fastrates.arrays import Chunks, Floats
from fastrates.estimators.expect import Expected
from fastrates.families.base import Family
from fastrates.problems.base import Problem
from fastrates.theory import Exponents, plug_in_exponents
from fastrates.typed import Number, Settings, listed
from fastrates.usercode.snapshot import UserClass

Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=80, pattern=r"^[^\x00-\x1f\x7f]*$"),
    AfterValidator(lambda name: normalize("NFC", name)),  # an accent can be typed in two ways
]

Weights: TypeAlias = Callable[[slice], tuple[Any, Any]]
"""For a slice of the queries, a dense or sparse matrix W and an offset c, such that η̂ = W @ y + c."""
Layout: TypeAlias = tuple[tuple[str, int, bool], ...]
"""For each of several samples, its name, its size and whether it has labels. The labelled ones come first."""


class Prediction(NamedTuple):
    """A fitted rule at the queries. It gives an estimate of η, its own actions, or both."""

    eta: Floats | None = None
    fell_back: NDArray[np.bool_] | None = None
    weights: Weights | None = None
    """Given by a linear rule that holds its sample."""
    actions: Any = None
    """None for a plug-in rule, whose actions the problem takes from `eta`."""

    def decided(self, problem: Problem, seed: int) -> Any:
        """The rule's action at each query."""
        return (
            problem.decide(problem.clipped(cast(Floats, self.eta)), seed)
            if self.actions is None
            else self.actions
        )


class Asymptotics(NamedTuple):
    """What a rule declares of itself at one n. The verdicts read how it changes between two vast n.

    So constant factors do not matter. The defaults are those of a rule that the data tune.
    """

    log_width: float = np.nan
    """Of the region whose labels decide one answer, in units of the data's extent."""
    log_labels: float = np.nan
    """Of the number of labels in that region."""
    log_bias: float = np.nan
    """Of a bound on the bias of η̂, or for a rule with no η̂ on that of its boundary."""
    estimates_eta: bool = True
    neighbours: int | None = None
    """For a rule that takes the nearest points, however far they are: how many, or 0 if the data choose."""
    equal_weights: bool = False
    """Whether those count equally."""
    regular: bool = True
    """Whether it uses every window that holds enough points, so that only its bias and its noise slow it."""
    local_polynomial: bool = False
    """Whether Theorem 1 is about this kind of rule."""

    @classmethod
    def of_average(cls, family: Family, width: float, order: float, **others: Any) -> "Asymptotics":
        """An estimate from the labels within `width`. For a smooth η its bias is at most width^order."""
        log_width, order = log(width), order if family.smooth_density else min(family.beta, order)
        return cls(log_width, log(family.n) + family.d * min(log_width, 0), order * log_width, **others)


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

    def for_samples(self, layout: Layout) -> Self:
        """The rule for several samples. They arrive pooled, in that order."""
        return self

    def averaged(self, count: int) -> Self:
        """The same rule, except that each of the first `count` queries makes its random choices anew."""
        return self

    @property
    def own_code(self) -> tuple[UserClass, ...]:
        """The user's class behind it, if there is one."""
        return ()

    def asymptotics(self, family: Family, extent: float = 1) -> Asymptotics | None:
        """Where X fills a cube of side `extent`.

        A rule that declares nothing is judged by its curve alone.
        """
        return None

    def resized(self, family: Family, size: int, widened: float) -> Self:
        """The rule that, on a sample of this size, is `widened` times as wide as this one at the family's n.

        It is asked only where the declared width does not shrink, to see whether a bias stays.
        """
        raise NotImplementedError

    def exact_decay(self, family: Family) -> float:
        """The limit of c where the excess risk falls like exp(−c·n), or NaN where that is not known."""
        return np.nan

    def design_spread(self, family: Family) -> float:
        """The s for which rare samples give a small risk R a relative variance of R^−s − 1, or NaN."""
        return np.nan

    def has_far_windows(self, family: Family | None) -> bool:
        """Whether a Gaussian window may lie so far from every point that its weights underflow.

        `family` is None where the sample is not drawn from the family that measures the risk.
        """
        return False

    def is_predictable(self, d: int) -> bool:
        """Whether this is a local polynomial whose risk can be computed without simulation."""
        return False

    @abstractmethod
    def summarise(self, chunks: Chunks, queries: Floats, seed: int) -> Any:
        """Reduce a part of the sample. The summaries of disjoint parts add with `+`."""

    @abstractmethod
    def predict(self, summary: Any, queries: Floats, seed: int) -> Prediction:
        """Answer from the summary of the whole sample. `seed` is the replicate's own, below 2^32."""

    def worthwhile_queries(self, n: int, d: int) -> int:
        """Up to how many evaluation points are cheaper than more replicates. Results depend on it."""
        return 0


@dataclass(frozen=True)
class WholeSampleRule(Rule):
    """A rule that has to hold its sample."""

    streamed = False

    @abstractmethod
    def fit_predict(self, X: Floats, y: Floats, queries: Floats, seed: int) -> Prediction:
        """Fit the sample, and answer at the queries.

        Parameters
        ----------
        X : ndarray of shape (n, d)
        y : ndarray of shape (n,), or (n, K) with K > 2 classes
            The responses. Several classes have a column of 0 and 1 each, and η̂ needs as many columns.
        queries : ndarray of shape (m, d)
        seed : int
            The replicate's own, for any random choice.
        """

    def summarise(self, chunks: Chunks, queries: Floats, seed: int) -> list[tuple[Floats, Floats]]:
        return list(chunks)

    def predict(self, summary: list[tuple[Floats, Floats]], queries: Floats, seed: int) -> Prediction:
        X, y = map(np.concatenate, zip(*summary, strict=True))
        summary.clear()  # frees the chunks before the fit allocates
        return self.fit_predict(X, y, queries, seed)


class Estimator(Settings):
    """An entry of a study file. The fields of a subclass are further keys of that entry."""

    name: str
    """Required. A built-in name, `file.py:Class` or `module:Class`."""
    label: Name | None = None
    """Its name in the results, which must be unique in the study. The default is `name`."""
    expect: Expected | None = None
    """Replaces the theory's exponent of the excess risk, and the other standard metrics then have none. `inf`
    asks for exp(−cn), and `{exponent: 0.8, log: 1}` for n^−0.8·log n.
    """
    oracle: str | None = None
    """A swept name, whose best value at each n makes a further row."""
    constant: Annotated[Number, Field(gt=0)] | None = None
    """The excess risk as n grows, up to a factor that all rows with a `constant` share. The ratio of two rows
    is shown beside that of their constants. With `oracle`, it is the oracle's.
    """
    train_on: (
        Annotated[
            tuple[str, ...],
            Field(min_length=1),
            BeforeValidator(listed, json_schema_input_type=list[str] | str),
        ]
        | None
    ) = None
    """The names of the samples that it gets. By default it gets all."""

    reads_unlabelled: ClassVar[bool] = False

    @abstractmethod
    def rule(self, family: Family) -> Rule:
        """Tune to the family's cell and sample size. A ValueError here is a mistake in the study file."""

    def smoothness(self, family: Family) -> float:
        """As much of the family's smoothness as this estimator can use."""
        return family.assumed_beta

    def theory(self, family: Family) -> Exponents:
        if not family.has_plug_in_theory:
            return Exponents()
        return plug_in_exponents(family.margin_exponent, self.smoothness(family), family.d)

    def exponents(self, family: Family) -> Exponents:
        """What the measured rates are compared with. `expect` speaks of the excess risk alone."""
        return Exponents(self.expect.exponent) if self.expect else self.theory(family)

    @property
    def title(self) -> str:
        return self.label or self.name


class LocalAverage(Estimator):
    """An average of nearby labels, which gains from smoothness up to 1, or up to 2 if odd terms cancel."""

    centred: ClassVar[bool] = False
    """Whether its window is symmetric about the query. Odd terms then cancel where the density is smooth."""

    def smoothness(self, family: Family) -> float:
        return min(family.assumed_beta, 2 if self.centred and family.smooth_density else 1)
