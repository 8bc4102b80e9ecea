"""`holder`: a random η that is β-smooth at every place and scale, and no smoother.

X is uniform on the cube. With B the tensor B-spline of degree ⌊β⌋ + 1, and independent signs ξ,

    f(x) = Σ_j 2^(−jβ) Σ_k ξ_jk B(m·2^j·x − k + s_j),    g = tanh(A·f/σ)/2,

where σ² is the variance of f. Each replicate draws its own signs, shifts s_j and number of cells m. The last
is log-uniform over an octave, without which the risk's slope would swing with log n. f has a positive density
at 0, so α = 1.

The signs of level j cannot be learnt until each of its cells holds some 4^(jβ) points. So on average over the
draw no rule beats n^(−2β/(2β+d)), and a rule that does not learn keeps a constant risk.
"""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from math import ceil, comb, factorial, floor, log2
from typing import Annotated, Self

import numpy as np
from numpy.random import Generator
from pydantic import Field

from fastrates.arrays import Floats, Integers
from fastrates.compiled import kernel
from fastrates.families.base import BayesRisk, Family, NoSuchMember
from fastrates.families.strata import shifted_lattice
from fastrates.problems.squared import Squared
from fastrates.typed import Number

NEGLIGIBLE = 8
"""The series ends at a level that is so many times lower than the least error of any rule."""
MOST_LEVELS = 40
MOST_TERMS = 5000
"""Of one level at one point."""
_BLOCK = 128


@dataclass(frozen=True, kw_only=True)
class Holder(Family):
    alpha: float = 1.0
    contrast: Annotated[Number, Field(gt=0, le=100)] = 1.0
    """The standard deviation of half the log odds."""
    cells: Annotated[Number, Field(ge=0.1, le=1e4)] | None = None
    """The least number of bumps along an axis, by default max(2, 6/d). More make the draws more alike, and
    put off the n from which a rate shows.
    """
    salt: int = field(default=0, repr=False)
    """Decides the draw. Hashing it with a cell's place saves storing a sign for each cell."""

    version = "holder/1"
    is_random = True
    hardness = "minimax"
    places_by_margin = False
    alpha_holds_for_any_loss = True

    def __post_init__(self) -> None:
        if self.alpha != 1 or self.beta < 0.25:
            raise NoSuchMember("holder needs alpha = 1 and beta >= 0.25")
        if (self._degree + 1) ** self.d > MOST_TERMS:
            raise NoSuchMember(f"holder needs (floor(beta) + 2)^d <= {MOST_TERMS}")

    @property
    def title(self) -> str:
        return "Hölder family"

    @property
    def _degree(self) -> int:
        return floor(self.beta) + 1

    @property
    def _least_cells(self) -> float:
        return self.cells or max(2, 6 / self.d)

    def realise(self, rng: Generator) -> Self:
        return replace(self, salt=int(rng.integers(2**62)))

    @cached_property
    def _levels(self) -> tuple[Floats, Floats, Integers, Floats]:
        """For each level: its cells along an axis, its shifts, the keys of its signs, and its height."""
        noise = self.problem.noise if isinstance(self.problem, Squared) else None
        signal = max(1, self.contrast / (1 if noise is None else max(2 * noise, 1e-100))) ** 2
        # The finest level that a rule can learn: with less noise it is finer, but it needs a point in each
        # cell.
        learnable = min(log2(self.size * signal) / (2 * self.beta + self.d), log2(self.size) / self.d)
        depth = learnable + log2(NEGLIGIBLE) / self.beta
        j, rng = np.arange(min(ceil(depth), MOST_LEVELS)), np.random.default_rng(self.salt)
        cells, draws = self._least_cells * 2 ** (rng.random() + j), rng.random((len(j), 2, self.d))
        deviation = (_spline(self._degree)[1] ** self.d / (1 - 4**-self.beta)) ** 0.5
        keys = (draws[:, 1] * 2**32).astype(np.int64)
        return cells, draws[:, 0].copy(), keys, self.contrast / deviation * 2.0 ** (-j * self.beta)

    def g(self, X: Floats) -> Floats:
        f = _series(np.ascontiguousarray(X.T), *self._levels, _spline(self._degree)[0])
        np.tanh(f, out=f)
        f *= 0.5
        return f

    def sample_x(self, rng: Generator, size: int) -> Floats:
        return rng.random((self.d, size)).T

    def place(self, v: Floats, rng: Generator) -> Floats:
        return np.vstack([v, shifted_lattice(rng, len(v), self.d - 1)]).T

    def probe(self) -> Floats:
        return np.full(self.d, 0.5)

    def width_factor(self, smoothness: float, centred: bool = True) -> float:
        """The best width balances a bias of order A·(m·h)^b against the noise. The constants are measured."""
        constant = (2.4 if smoothness > 2 else 1.7 * max(1, 0.5 / smoothness) ** 0.7) * (
            1 if centred else 0.7
        )
        return constant * (self.contrast * self._least_cells**smoothness) ** (-2 / (2 * smoothness + self.d))

    def bayes_risk(self) -> BayesRisk:
        """The law of η(X) over the draws is the same for any number of cells.

        With many, it has less noise.
        """
        return Family.bayes_risk(replace(self, n=10**6, labelled=None, cells=1e4))


@cache
def _spline(degree: int) -> tuple[Floats, float]:
    """The B-splines that reach a cell, as a row of coefficients each, and the mean of their sum of
    squares.
    """
    t = np.polynomial.Polynomial([0, 1])
    pieces: list = [
        sum((-1) ** i * comb(degree + 1, i) * (t + degree - k - i) ** degree for i in range(degree - k + 1))
        / factorial(degree)
        for k in range(degree + 1)
    ]
    return np.array([piece.coef[::-1] for piece in pieces]), sum((piece**2).integ()(1) for piece in pieces)


@kernel("f8[::1](f8[:, ::1], f8[::1], f8[:, ::1], i8[:, ::1], f8[::1], f8[:, ::1])", fastmath=True)
def _series(
    x: Floats, cells: Floats, shifts: Floats, keys: Integers, heights: Floats, pieces: Floats
) -> Floats:
    """f at the columns of x. Every inner loop runs over a block of points, so that it vectorises.

    Each cell along each axis has a hashed odd word. A sign is the top bit of the product of d such words.
    """
    (d, size), width, u = x.shape, len(pieces), np.uint32
    f, weights, words = np.zeros(size), np.empty((d, width, _BLOCK)), np.empty((d, width, _BLOCK), u)
    offset, cell, outer, product = (
        np.empty(_BLOCK),
        np.empty(_BLOCK, u),
        np.empty(_BLOCK),
        np.empty(_BLOCK, u),
    )
    for start in range(0, size, _BLOCK):
        count, total = min(_BLOCK, size - start), f[start:]
        for level in range(len(cells)):
            for axis in range(d):
                along, scale, shift = x[axis, start:], cells[level], shifts[level, axis]
                for i in range(count):
                    place = along[i] * scale + shift
                    offset[i] = place - np.floor(place)
                    cell[i] = np.int32(np.floor(place) - np.floor(place * 2.0**-31) * 2.0**31)
                for k in range(width):
                    weight, word, key = weights[axis, k], words[axis, k], u(keys[level, axis] + k)
                    first, second = pieces[k, 0], pieces[k, 1]
                    for i in range(count):
                        weight[i] = first * offset[i] + second
                    for coefficient in pieces[k, 2:]:
                        for i in range(count):
                            weight[i] = weight[i] * offset[i] + coefficient
                    for i in range(count):
                        z = u(u(cell[i] + key) * u(0x9E3779B1))
                        z = u(u(z ^ (z >> u(15))) * u(0x85EBCA6B))
                        z = u(u(z ^ (z >> u(13))) * u(0xC2B2AE35))
                        word[i] = (z ^ (z >> u(16))) | u(1)
            for corner in range(width ** (d - 1)):
                outer[:], product[:], rest = heights[level], 1, corner
                for axis in range(d - 1):
                    weight, word, rest = weights[axis, rest % width], words[axis, rest % width], rest // width
                    for i in range(count):
                        outer[i] *= weight[i]
                        product[i] *= word[i]
                for k in range(width):
                    weight, word = weights[d - 1, k], words[d - 1, k]
                    for i in range(count):
                        total[i] += outer[i] * (
                            weight[i] if np.int32(product[i] * word[i]) < 0 else -weight[i]
                        )
    return f
