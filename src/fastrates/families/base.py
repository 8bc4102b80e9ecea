"""What a family of distributions provides. Throughout, g = η − 1/2."""

import time
from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import lru_cache
from math import ceil, inf, isinf, isnan, log2, nan
from typing import Annotated, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.random import Generator
from pydantic import Field

from fastrates.arrays import Floats
from fastrates.families.pools import choose, drawn_pool, pool_size, sifted, thinned
from fastrates.families.strata import dyadic_strata
from fastrates.problems.base import Problem
from fastrates.problems.zero_one import ZERO_ONE
from fastrates.processes.workers import call
from fastrates.typed import Number
from fastrates.usercode.snapshot import UserClass

Amplitude = Annotated[Number, Field(gt=0, le=0.5)]

MOST_SIFTED = 2**22
"""The coordinates that one replicate draws at most, in search of points near the boundary."""
BAYES_CHUNK = 2**14
BAYES_DRAWS = 2**23
BAYES_SECONDS = 10


class BayesRisk(NamedTuple):
    """The least mean loss of any rule."""

    value: float
    error: float = 0.0
    """The standard error of a random method, and the size of the last correction of a quadrature."""


_BAYES_RISKS: dict[Hashable, BayesRisk] = {}


class NoSuchMember(ValueError):
    """The family has no member with this (α, β, d). The message says why, and the cell is skipped."""


@dataclass(frozen=True, kw_only=True)
class Family(ABC):
    """The member of a family for one cell, sample size and loss.

    Further fields are keys of the study file.
    """

    alpha: float
    beta: float
    d: int
    n: int
    problem: Problem = ZERO_ONE
    labelled: int | None = None
    """The labelled points of all samples together, where that is not n."""

    version: ClassVar[str]
    """A name and a number in every job's hash. Raise the number when a change moves any result."""
    on_unit_cube: ClassVar[bool] = True
    continuous: ClassVar[bool] = True
    """Whether η is continuous on the support, without which plug-in rules have no theory."""
    smooth_density: ClassVar[bool] = False
    """Whether X has a twice smooth density with no edge, so that a symmetric average has bias O(h²)."""
    places_by_margin: ClassVar[bool] = True
    """Whether the low levels of `place` are where |g| is small."""
    changes_with_n: ClassVar[bool] = False
    """Whether the distribution depends on n by itself, and not only through formulas."""
    alpha_holds_for_any_loss: ClassVar[bool] = False
    """Whether α is the margin exponent at any boundary, and not only at η = 1/2."""
    hardness: ClassVar[Literal["easier", "minimax", ""]] = "easier"
    """Whether some rule beats the minimax exponent of its class on it, or none can.

    It is empty if unknown.
    """

    @abstractmethod
    def g(self, X: Floats) -> Floats:
        """η − 1/2 at the rows of X."""

    @abstractmethod
    def sample_x(self, rng: Generator, size: int) -> Floats:
        """Independent draws of X, of shape (size, d)."""

    def place(self, v: Floats, rng: Generator) -> Floats:
        """One point for each level in v, such that a uniform level gives a draw of X.

        Low levels should give the points where |g| is small and mistakes happen. A family without this
        method has its evaluation points chosen from a pool of draws, which costs more.
        """
        raise NotImplementedError

    def probe(self) -> Floats:
        """Where η̂ − η is recorded by default: on the decision boundary, if the support reaches it."""
        draws = self.sample_x(np.random.default_rng(0), self.affordable(2**14))
        return draws[np.abs(self.problem.margin(self.g(draws))).argmin()]

    @property
    def size(self) -> int:
        """The points that a rule learns from. Default tunings and the evaluation design follow it."""
        return self.labelled or self.n

    @property
    def class_count(self) -> int:
        """How many classes there are, or `REAL` if the family draws real responses."""
        return 2

    def affordable(self, draws: int) -> int:
        """So many draws of X, or in hundreds of dimensions as many as fit in 64 MB."""
        return min(draws, 2**23 // self.d)

    @property
    def name(self) -> str:
        return self.version.partition("/")[0]

    @property
    def own_code(self) -> tuple[UserClass, ...]:
        """The user's class behind it, if there is one."""
        return ()

    @property
    def title(self) -> str:
        """A name for the titles of figures and tables."""
        return f"{self.name.capitalize()} family"

    @property
    def length_scale(self) -> float:
        """The side of a cube that holds the bulk of the data. Default bandwidths are in this unit."""
        return 1.0

    def width_factor(self, smoothness: float, centred: bool = True) -> float:
        """A further factor of the default widths, for a rule that uses so much smoothness."""
        return 1.0

    @property
    def span(self) -> tuple[float, float]:
        """An interval that holds the bulk of every coordinate."""
        return 0.0, 1.0

    @property
    def assumed_beta(self) -> float:
        """The smoothness that default tunings assume, which is 2 where none is declared."""
        return 2.0 if isnan(self.beta) else self.beta

    @property
    def has_plug_in_theory(self) -> bool:
        """Whether α and β are declared, and speak of a continuous η with a decision boundary or a gap."""
        return self.continuous and not isnan(self.beta + (self.alpha if self.problem.actions else 0))

    @property
    def has_gap(self) -> bool:
        """Whether the two Bayes regions lie apart, so that a fixed window converges exponentially."""
        return isinf(self.alpha) and self.continuous and bool(self.problem.actions)

    @property
    def boundary_smoothness(self) -> float | None:
        """The Hölder exponent κ of b, if the Bayes rule is x_1 ≥ b(x_2 … x_d)."""
        return None

    @property
    def core(self) -> float:
        """The order of the mass that no rule can classify, where |g| is below n^(−1/2)."""
        return 1 if isinf(self.alpha) or not self.problem.actions else self.size ** (-self.alpha / 2)

    def strata(self, count: int) -> Floats:
        """The edges, from 0 to 1, of `count` strata of levels."""
        return dyadic_strata(count, self.core)

    @property
    def has_place(self) -> bool:
        return type(self).place is not Family.place

    @property
    def _is_steered(self) -> bool:
        """Whether `place` alone leads to where mistakes happen. It knows only the boundary at η = 1/2."""
        return self.has_place and self.places_by_margin and self.problem == ZERO_ONE

    @property
    def margin_exponent(self) -> float:
        """The α that holds under the family's loss, or NaN. Regression has the rates of α = 1."""
        if not self.problem.actions:
            return 1
        if self.alpha_holds_for_any_loss or self.problem == ZERO_ONE:
            return self.alpha
        levels = (round(abs(cut.threshold - 0.5), 9) for cut in self.problem.cuts(np.zeros(1)))
        return min((1 if level else self.alpha for level in levels if level < self.sloped_range), default=nan)

    @property
    def sloped_range(self) -> float:
        """Up to which |g| every level other than 0 is crossed at a slope, so that α = 1 there."""
        return 0

    def evaluation_count(self, is_linear: bool) -> int:
        """The default number of evaluation points. It balances their noise against the cost of a sample.

        The larger α is, the fewer of them a fit gets wrong. A linear rule needs no more for that, since its
        conditional risk counts the chance of a mistake at each.
        """
        wanted = 512 if self.has_place else 4 * min(self.d, 4) * self.size**0.5
        if not is_linear and 1 < self.margin_exponent < inf:
            wanted = max(wanted, 256 * 2**self.margin_exponent)
        return 2 ** min(max(round(log2(wanted)), 9), 13)

    def sifted_draws(self, count: int) -> int:
        """How many draws it takes to find points where mistakes happen, or 0 if the pool holds enough."""
        if self.has_place or not 1 < (alpha := self.margin_exponent) < inf:
            return 0
        total = min(16 * min(4 * self.size, 2**22) ** min(alpha / 2, 8), MOST_SIFTED // self.d)
        return int(total) * (total > 2 * self.pool(count))

    def pool(self, count: int) -> int:
        """How many points the evaluation points are chosen from, or 0 if they are placed directly."""
        if not self.has_place:
            return pool_size(2 * self.size, count, self.d)
        return (
            0 if self._is_steered or not self.problem.actions else count * min(ceil(self.size**0.25 / 2), 256)
        )

    def evaluation_design(self, rng: Generator, count: int) -> tuple[Floats, Floats]:
        """`count` points and their weights, whose weighted sum of any function is unbiased for its mean."""

        def draw(size: int) -> tuple[Floats, Floats]:
            X, g = self.sample_x_and_g(rng, size)
            return X, self.problem.margin(g)

        if total := self.sifted_draws(count):
            return choose(sifted(draw, self.pool(count), total, self.alpha), count, self.size, rng)
        if not self.has_place:
            return choose(drawn_pool(*draw(self.pool(count))), count, self.size, rng)
        if size := self.pool(count):
            X = self.place((np.arange(size) + rng.random()) / size, rng)
            return thinned(X, self.problem.margin(self.g(X)), count, self.size**-0.25, rng)
        starts, widths = _strata(self, count)
        return self.place(starts + widths * rng.random(count), rng), widths

    def zero_one_risk(self) -> BayesRisk | None:
        """The least chance of a wrong label, for a family that can compute it."""
        return None

    def bayes_risk(self) -> BayesRisk:
        """Under the family's own loss. Where there is no better way, it is simulated."""
        if self.problem == ZERO_ONE.with_classes(self.class_count or 2) and (exact := self.zero_one_risk()):
            return exact
        if (law := self.law) not in _BAYES_RISKS:
            _BAYES_RISKS[law] = call(_simulated_bayes_risk, self)
        return _BAYES_RISKS[law]

    def least_losses(self, rng: Generator, size: int) -> Floats:
        """About so many values whose mean is unbiased for the Bayes risk."""
        return self.problem.least_loss(self.sample_x_and_g(rng, size)[1])

    @property
    def law(self) -> Hashable:
        """Equal only for members with the same distribution and loss."""
        return self if self.changes_with_n else replace(self, n=2, labelled=None)

    def density(self, X: Floats) -> Floats:
        """The density of X at points of the unit cube. A family that gives it has its risk predicted."""
        raise NotImplementedError

    @property
    def has_density(self) -> bool:
        return type(self).density is not Family.density and self._is_steered

    def landmarks(self) -> dict[str, float]:
        """Exactly known risks, which the dataset holds beside the measured ones."""
        return {}

    @property
    def is_random(self) -> bool:
        """Whether each replicate has a distribution of its own, with its own Bayes risk."""
        return False

    def realise(self, rng: Generator) -> Self:
        """The distribution of one replicate, for a family that is itself random."""
        return self

    def sample_x_and_g(self, rng: Generator, size: int) -> tuple[Floats, Floats]:
        X = self.sample_x(rng, size)
        return X, self.g(X)

    def sample(self, rng: Generator, size: int) -> tuple[Floats, Floats, Floats]:
        """X, its responses, and g at X."""
        X, g = self.sample_x_and_g(rng, size)
        return X, self.problem.responses(g, rng), g


@lru_cache(maxsize=16)
def _strata(family: Family, count: int) -> tuple[Floats, Floats]:
    edges = family.strata(count)
    return edges[:-1], np.diff(edges)


def _simulated_bayes_risk(family: Family) -> BayesRisk:
    """From fixed draws, in independent chunks. Only a family too slow for BAYES_SECONDS gets fewer of them.

    A random family is drawn anew for each chunk. Most of its noise comes from that, so its chunks are small.
    """
    rng, start, means = Generator(np.random.SFC64(0)), time.monotonic(), list[float]()
    size = family.affordable(BAYES_CHUNK // 16 if family.is_random else BAYES_CHUNK)
    while len(means) < 16 or (len(means) * size < BAYES_DRAWS and time.monotonic() < start + BAYES_SECONDS):
        means.append(family.realise(rng).least_losses(rng, size).mean())
    return BayesRisk(float(np.mean(means)), float(np.std(means, ddof=1) / len(means) ** 0.5))


def signed_power(s: Floats, p: float) -> Floats:
    """sign(s)·|s|^p."""
    if p == 1:
        return s
    power = np.abs(s)
    power **= p
    return np.copysign(power, s, out=power)
