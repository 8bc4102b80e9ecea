"""Evaluation points for a distribution whose support has no known shape, chosen from a larger pool.

Mistakes happen near the decision boundary and where the density is thin. So the pool is sorted into cells, by
how thin the density is and by the size of the log odds, and each cell along a space-filling curve. The sorted
pool is cut into strata, finely where mistakes are likely, and each stratum gives one point, drawn in
proportion to mass. Whatever the order and the cuts, the result is unbiased for the pool's own average.
"""

from functools import cache
from math import isqrt
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from fastrates.arrays import Floats

POOL_PER_POINT = 8
LARGEST_POOL = 2**22
"""Coordinates in a pool, unless POOL_PER_POINT asks for more."""

MARGINS = 56
UNIT_MARGIN = 44
"""Classes of |log odds|, two to each doubling, and the one that starts at 1."""
DEPTHS = 32
"""Classes of density."""
SHARES = 0.1, 0.5, 0.1, 0.3
"""Of the points: evenly spread, near the boundary, in thin regions, and in those with noisy labels."""
INDEX_BITS = 23
CURVE_BITS = 24

Whole = NDArray[np.int64]


class Pool(NamedTuple):
    """Weighted points whose sum of any function is unbiased for its mean."""

    X: Floats
    mass: Floats
    log_odds: Floats
    log_density: Floats
    """Up to a constant. A rough one will do, since it only steers the points."""


def pool_size(wanted: float, count: int, d: int) -> int:
    return max(POOL_PER_POINT * count, min(int(wanted), LARGEST_POOL // d))


def drawn_pool(X: Floats, g: Floats) -> Pool:
    """Independent draws, with a density from a histogram of each pair of coordinates."""
    u, side = _squeezed(X), isqrt(len(X)) // 2
    bins = _bins(u, side)
    log_density = 2 * np.log(1 - np.abs(u)).sum(axis=0)  # the squeeze's derivative
    for first in range(0, len(u), 2):
        pair = bins[first] * side + bins[first + 1] if first + 1 < len(u) else _bins(u[first], 4 * side)
        log_density += np.log(np.bincount(pair).clip(1)).take(pair)
    return Pool(
        X, np.full(len(X), 1 / len(X)), 2 * np.arctanh((2 * g).clip(-1 + 1e-16, 1 - 1e-16)), log_density
    )


def choose(pool: Pool, count: int, n: int, rng: Generator) -> tuple[Floats, Floats]:
    """`count` points and their weights, for measuring a rule that was fitted to n points."""
    depth, margin = _depths(pool), _margins(pool.log_odds)
    # Odd depths run backwards, so that a stratum which spans two cells spans two like ones.
    snake = np.arange(DEPTHS * MARGINS).reshape(DEPTHS, MARGINS)
    snake[1::2] = snake[1::2, ::-1].copy()
    cell = snake.take(depth * MARGINS + margin)
    mass, size = (np.bincount(cell, weights, snake.size) for weights in (pool.mass, None))
    strata = _capped(_allocation(mass[snake], n).take(snake.ravel()), size, count)

    key = (2 * cell + (pool.log_odds > 0)) << CURVE_BITS | _curve(pool.X)
    order = np.sort(key << INDEX_BITS | np.arange(len(key))) & (2**INDEX_BITS - 1)
    levels = pool.mass.take(order).cumsum()
    cuts, ends = (np.concatenate([[0], part[size > 0].cumsum()]) for part in (strata, mass))
    edges = np.interp(np.linspace(0, cuts[-1], count + 1), cuts, ends)
    weights = np.diff(edges)
    chosen = np.searchsorted(levels[:-1], edges[:-1] + weights * rng.random(count), side="right")
    return pool.X[order[chosen]], weights


def _margins(log_odds: Floats) -> Whole:
    size = np.where(log_odds == 0, np.inf, np.abs(log_odds))  # no mistake can be made where η = 1/2
    return (2 * np.log2(size) + UNIT_MARGIN).clip(0, MARGINS - 1).astype(np.int64)


def _depths(pool: Pool) -> Whole:
    """From 0 for the thinnest points. Each class holds about three times the mass of those before it."""
    step = (4 * (pool.log_density - pool.log_density.max()) + 1023).clip(0).astype(np.int64)
    thinner = np.bincount(step, pool.mass).cumsum().clip(1e-300)
    return (DEPTHS + np.log2(thinner) / 2).clip(0, DEPTHS - 1).astype(np.int64).take(step)


def _allocation(mass: Floats, n: int) -> Floats:
    """Each cell's share of the points, from its mass by depth and margin.

    Every dyadic shell of mass gets alike, down to where no rule can be right: |g| below n^(−1/2), or a tail
    that holds no sample point.
    """
    closer, thinner = mass.sum(axis=0).cumsum(), mass.sum(axis=1).cumsum()[:, None]
    near = 1 / (closer + closer[_margins(np.array([4 / np.sqrt(n)]))] + 1e-30)
    thin = 1 / (thinner + 0.1 / n)
    noisy = 1 / (4 + 2.0 ** (np.arange(MARGINS) - UNIT_MARGIN))  # 1/(4 + log odds²)
    parts = mass, mass * near * np.sqrt(thin), mass * thin, mass * thin * noisy
    return sum((share / part.sum() * part for share, part in zip(SHARES, parts, strict=True)), np.zeros(1))


def _capped(shares: Floats, size: Floats, count: int) -> Floats:
    """Numbers of strata. More than a cell has points would pick the same ones again."""
    for _ in range(3):
        shares = np.minimum(shares * (count / shares.sum()), size)
    return shares


def _squeezed(X: Floats) -> Floats:
    """Shape (d, size): each coordinate mapped into (−1, 1), with its bulk in the middle half."""
    some = np.sort(X[:: 1 + len(X) // 256], axis=0)
    low, middle, high = some[[len(some) // 8, len(some) // 2, -1 - len(some) // 8], :, None]
    x = X.T - middle
    return (x / (np.where(high > low, high - low, 1) + np.abs(x))).clip(-1 + 1e-9, 1 - 1e-9)


def _bins(u: Floats, count: int) -> Whole:
    return ((u + 1) * (count / 2)).astype(np.int64)


def _curve(X: Floats) -> Whole:
    """Each point's place on the Z-order curve through the first few coordinates."""
    u = _squeezed(X[:, :4])
    spread = _spread_bits(len(u))
    return np.bitwise_or.reduce(spread.take(_bins(u, len(spread))) << np.arange(len(u))[:, None])


@cache
def _spread_bits(axes: int) -> Whole:
    """Whole numbers with room for the bits of the other axes between their own."""
    bits = np.arange(min(12, CURVE_BITS // axes))
    return ((np.arange(2 ** len(bits))[:, None] >> bits & 1) << axes * bits).sum(axis=1)
