"""`margin`: a flat decision boundary with an exactly known margin law.

With s = 2x − 1, X is uniform on the part of the cube where s_1 … s_k share one sign, and

    g = (A/k) Σ_{j≤k} sign(s_j) |s_j|^p,    p = k/α,

for the smallest k at which g has smoothness β. For t ≤ A/k,

    P(|g| ≤ t) = (kt/A)^α Γ(1 + 1/p)^k / Γ(1 + α).

A `positive_share` other than 1/2 makes the density jump at the boundary, and leaves that law as it is.
"""

from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field

from fastrates.arrays import Floats
from fastrates.compiled import kernel
from fastrates.families.base import Amplitude, BayesRisk, Family, NoSuchMember, signed_power
from fastrates.families.strata import shifted_lattice
from fastrates.typed import Number


@dataclass(frozen=True, kw_only=True)
class Margin(Family):
    amplitude: Amplitude = 0.5
    """The greatest distance of η from 1/2."""
    positive_share: Annotated[Number, Field(gt=0, lt=1)] = 0.5
    """The mass of the side where η > 1/2. Any other value makes the density jump at the boundary."""

    version = "margin/1"

    def __post_init__(self) -> None:
        if not 0 < self.alpha < inf:
            raise NoSuchMember("margin needs 0 < alpha < inf; use hypercube for 0 and gap for inf")
        if not self.k:
            raise NoSuchMember("margin needs alpha*beta <= d, or k/alpha an odd integer for some k <= d")

    def _power(self, k: int) -> float:
        return round(k / self.alpha, 12)

    @cached_property
    def k(self) -> int:
        powers = {k: self._power(k) for k in range(1, self.d + 1)}
        return next((k for k, p in powers.items() if p >= round(self.beta, 12) or p % 2 == 1), 0)

    @property
    def boundary_smoothness(self) -> float:
        return inf

    @property
    def sloped_range(self) -> float:
        return self.amplitude

    def g(self, X: Floats) -> Floats:
        s = X.T[: self.k] - 0.5
        s *= 2
        terms = signed_power(s, self._power(self.k))
        g = terms[0] if self.k == 1 else terms.sum(axis=0)
        g *= self.amplitude / self.k
        return g

    def sample_x(self, rng: Generator, size: int) -> Floats:
        u = rng.random((self.d, size))
        if self.k > 1 or self.positive_share != 0.5:
            _fold_into_orthants(u, self.k, 1 - self.positive_share)
        return u.T

    def place(self, v: Floats, rng: Generator) -> Floats:
        u = shifted_lattice(rng, len(v), self.d + 2)
        _onto_level_sets(u, v ** (1 / self.k), self.k, self.positive_share)
        return u[1:-1].T

    def probe(self) -> Floats:
        return np.full(self.d, 0.5)

    def zero_one_risk(self) -> BayesRisk:
        return BayesRisk(0.5 - self.amplitude / (1 + self._power(self.k)))

    def density(self, X: Floats) -> Floats:
        above = X[:, : self.k] >= 0.5
        below = ~above.any(axis=1)
        share = np.where(above.all(axis=1), self.positive_share, (1 - self.positive_share) * below)
        return 2.0**self.k * share


@kernel("void(f8[:, ::1], i8, f8)")
def _fold_into_orthants(u: Floats, k: int, negative_share: float) -> None:
    """The first uniform of each point picks its side, and is then stretched to cover that side."""
    first, below, above = u[0], 0.5 / negative_share, 0.5 / (1 - negative_share)
    for j in range(1, k):
        other = u[j]
        for i in range(len(first)):
            other[i] = 0.5 * other[i] + (0.5 if first[i] >= negative_share else 0.0)
    for i in range(len(first)):
        offset = first[i] - negative_share
        first[i] = 0.5 + offset * (above if offset >= 0 else below)


@kernel("void(f8[:, ::1], f8[::1], i8, f8)")
def _onto_level_sets(u: Floats, r: Floats, k: int, positive_share: float) -> None:
    """Move each point to where max_j |s_j| = r, which has P(r ≤ t) = t^k and fixes |g| up to a factor of k.

    The first row of u picks the side, the last picks the largest coordinate, and the others become the point.
    """
    for i in range(len(r)):
        u[1 + int(u[-1, i] * k), i] = 1
        for j in range(1, k + 1):
            u[j, i] = 0.5 + (0.5 if u[0, i] < positive_share else -0.5) * r[i] * u[j, i]
