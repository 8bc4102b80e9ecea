"""What a family of distributions provides. Throughout, g = η − 1/2."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

import numpy as np
from numpy.random import Generator
from pydantic import Field

from fastrates.arrays import Floats
from fastrates.families.strata import dyadic_strata
from fastrates.typed import Number

Amplitude = Annotated[Number, Field(gt=0, le=0.5)]


class NoSuchMember(ValueError):
    """The family has no member with this (α, β, d). The message says why, and the cell is skipped."""


@dataclass(frozen=True, kw_only=True)
class Family(ABC):
    """The member of a family for one cell and sample size. Further fields are keys of the study file."""

    alpha: float
    beta: float
    d: int
    n: int

    version: ClassVar[str]
    """A name and a number in every job's hash. Raise the number when a change moves any result."""

    @abstractmethod
    def g(self, X: Floats) -> Floats:
        """η − 1/2 at the rows of X."""

    @abstractmethod
    def sample_x(self, rng: Generator, size: int) -> Floats:
        """Independent draws of X, of shape (size, d)."""

    @abstractmethod
    def place(self, v: Floats, rng: Generator) -> Floats:
        """One point for each level in v, such that a uniform level gives a draw of X.

        Low levels should give the points where |g| is small and mistakes happen.
        """

    @abstractmethod
    def probe(self) -> Floats:
        """Where η̂ − η is recorded by default: on the decision boundary, if the support reaches it."""

    @property
    def name(self) -> str:
        return self.version.partition("/")[0]

    @property
    def boundary_smoothness(self) -> float | None:
        """The Hölder exponent κ of b, if the Bayes rule is x_1 ≥ b(x_2 … x_d)."""
        return None

    @property
    def core(self) -> float:
        """The order of the mass that no rule can classify, where |g| is below n^(−1/2)."""
        return 1 if np.isinf(self.alpha) else self.n ** (-self.alpha / 2)

    def strata(self, count: int) -> Floats:
        """The edges, from 0 to 1, of `count` strata of levels."""
        return dyadic_strata(count, self.core)

    def density(self, X: Floats) -> Floats:
        """The density of X at points of the unit cube. A family that gives it has its risk predicted."""
        raise NotImplementedError

    @property
    def has_density(self) -> bool:
        return type(self).density is not Family.density

    def landmarks(self) -> dict[str, float]:
        """Exactly known risks, which the dataset holds beside the measured ones."""
        return {}

    def realise(self, rng: Generator) -> Self:
        """The distribution of one replicate, for a family that is itself random."""
        return self

    def sample(self, rng: Generator, size: int) -> tuple[Floats, Floats]:
        X = self.sample_x(rng, size)
        y = rng.random(size)
        y -= 0.5
        return X, np.less(y, self.g(X), out=y)


def signed_power(s: Floats, p: float) -> Floats:
    """sign(s)·|s|^p."""
    if p == 1:
        return s
    power = np.abs(s)
    power **= p
    return np.copysign(power, s, out=power)
