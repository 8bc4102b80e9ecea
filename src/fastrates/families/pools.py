"""Evaluation points for a distribution whose support has no known shape, chosen from a larger pool.

Mistakes happen near the decision boundary and where the density is thin. So the pool is sorted into cells, by
how thin the density is and by the size of the log odds, and each cell along a space-filling curve. A point's
score is its mass times a factor that is high where mistakes are likely. The sorted pool is cut into strata of
equal score, and each gives one point, drawn in proportion to score and weighted by its mass over its chance.
Whatever the order and the scores, the result is unbiased for the pool's own average.
"""

from collections.abc import Callable
from functools import cache
from math import isqrt
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from fastrates.arrays import Floats, Integers

POOL_PER_POINT = 8
LARGEST_POOL = 2**22
"""Coordinates in a pool, unless POOL_PER_POINT asks for more."""
SIFTED_AT_ONCE = 2**16

MARGINS = 56
UNIT_MARGIN = 44
"""Classes of |log odds|, two to each doubling, and the one that starts at 1."""
DEPTHS = 32
"""Classes of density."""
INDEX_BITS = 23
CURVE_BITS = 24


class Pool(NamedTuple):
    """Weighted points whose sum of any function is unbiased for its mean."""

    X: Floats
    mass: Floats
    log_odds: Floats
    """Less those at the nearest threshold of the problem."""
    log_density: Floats
    """Up to a constant. A rough one will do, since it only steers the points."""


def pool_size(wanted: float, count: int, d: int) -> int:
    return max(min(POOL_PER_POINT, 1 + 500 // d) * count, min(int(wanted), LARGEST_POOL // d))


def sifted(draw: Callable[[int], tuple[Floats, Floats]], size: int, total: int, alpha: float) -> Pool:
    """A pool that resolves the boundary like `total` draws, and holds only a few times `size` of them.

    `draw` gives so many points and their margins. The first `size` are all kept. Each later batch keeps only
    those in a band about the boundary, which narrows so that it holds about `size` of all the draws so far. A
    point then stands for 1/(the draws among which it would have been kept).
    """
    ends = np.r_[size : total : max(size, SIFTED_AT_ONCE), total]
    scale = np.quantile(np.abs(draw(256)[1]), 0.9)
    bands, kept = np.r_[np.inf, scale * (size / ends[1:]) ** (1 / alpha)], []
    for band, count in zip(bands, np.diff(ends, prepend=0).tolist(), strict=True):
        X, margins = draw(count)
        distances = np.where(margins == 0, 1, np.abs(margins))  # no mistake can be made where the margin is 0
        inside = distances < band
        kept.append((X[inside], margins[inside], size / ends[(-bands).searchsorted(-distances[inside]) - 1]))
    X, margins, weights = map(np.concatenate, zip(*kept, strict=True))
    return drawn_pool(X, margins, weights)._replace(mass=weights / size)


def drawn_pool(X: Floats, margins: Floats, weights: Floats | None = None) -> Pool:
    """Independent draws, with a density from a histogram of each pair of the first coordinates."""
    u, side = _squeezed(X[:, :50]), isqrt(len(X)) // 2
    bins = _bins(u, side)
    log_density = 2 * np.log(1 - np.abs(u)).sum(axis=0)  # the squeeze's derivative
    for first in range(0, len(u), 2):
        pair = bins[first] * side + bins[first + 1] if first + 1 < len(u) else _bins(u[first], 4 * side)
        log_density += np.log(np.bincount(pair, weights).clip(1)).take(pair)
    return Pool(X, np.full(len(X), 1 / len(X)), log_odds_of(margins), log_density)


def log_odds_of(margins: Floats) -> Floats:
    return 2 * np.arctanh(margins.clip(-1 + 1e-16, 1 - 1e-16))


def choose(pool: Pool, count: int, n: int, rng: Generator) -> tuple[Floats, Floats]:
    """`count` points and their weights, for measuring a rule that was fitted to n points."""
    cell = _depths(pool) * MARGINS + _margins(pool.log_odds)
    mass, size = (np.bincount(cell, weights, DEPTHS * MARGINS).astype(float) for weights in (pool.mass, None))
    shares = _allocation(mass.reshape(DEPTHS, MARGINS), n, pool.X.shape[1]).ravel()
    rates = (_capped(shares, size, count) / mass.clip(1e-300)).take(cell)

    key = (2 * cell + (pool.log_odds > 0)) << CURVE_BITS | _curve(pool.X)
    order = np.sort(key << INDEX_BITS | np.arange(len(key))) & (2**INDEX_BITS - 1)
    scores = (pool.mass * rates).take(order).cumsum()
    stratum = scores[-1] / count
    chosen = order[np.searchsorted(scores[:-1], (np.arange(count) + rng.random(count)) * stratum, "right")]
    return pool.X[chosen], stratum / rates[chosen]


def thinned(X: Floats, margins: Floats, count: int, band: float, rng: Generator) -> tuple[Floats, Floats]:
    """`count` weighted points from an even pool with no thin tails.

    Most lie where the margin is within `band`.
    """
    scores = 1 / (np.abs(margins) + band)
    scores *= scores
    scores += scores.mean() / 4
    totals = scores.cumsum()
    chosen = totals[:-1].searchsorted((np.arange(count) + rng.random(count)) * (totals[-1] / count), "right")
    return X[chosen], totals[-1] / count / len(X) / scores[chosen]


def _margins(log_odds: Floats) -> Integers:
    size = np.where(log_odds == 0, np.inf, np.abs(log_odds))  # no mistake can be made where η = 1/2
    return (2 * np.log2(size) + UNIT_MARGIN).clip(0, MARGINS - 1).astype(np.int64)


def _depths(pool: Pool) -> Integers:
    """From 0 for the thinnest points. Each class holds about three times the mass of those before it."""
    step = (4 * (pool.log_density - pool.log_density.max()) + 1023).clip(0).astype(np.int64)
    thinner = np.bincount(step, pool.mass).cumsum().clip(1e-300)
    return (DEPTHS + np.log2(thinner) / 2).clip(0, DEPTHS - 1).astype(np.int64).take(step)


def _allocation(mass: Floats, n: int, d: int) -> Floats:
    """Each cell's share of the points, from its mass by depth and margin.

    A density of 1/(mass further in + floor) gives every dyadic shell alike, down to the floor.
    """
    closer, thinner = mass.sum(axis=0).cumsum(), mass.sum(axis=1).cumsum()[:, None]
    # The errors in η of a parametric rule and of a local one.
    floors = closer[_margins(4 * float(n) ** np.array([-1 / 2, -2 / (4 + d)]))] + 1e-30
    thin = 1 / (thinner + 0.1 / n)
    parts = (
        (0.1, mass),
        (0.15, mass / (closer + floors[0])),
        (0.35, mass / (closer + floors[1]) ** 2 * np.sqrt(thin)),  # its band widens where data are scarce
        (0.2, mass * thin),
        (0.2, mass * thin / (4 + 2.0 ** (np.arange(MARGINS) - UNIT_MARGIN))),  # 4 + log odds²
    )
    return np.sum([share / part.sum() * part for share, part in parts], axis=0)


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


def _bins(u: Floats, count: int) -> Integers:
    return ((u + 1) * (count / 2)).astype(np.int64)


def _curve(X: Floats) -> Integers:
    """Each point's place on the Z-order curve through the first few coordinates."""
    u = _squeezed(X[:, :4])
    spread = _spread_bits(len(u))
    return np.bitwise_or.reduce(spread.take(_bins(u, len(spread))) << np.arange(len(u))[:, None])


@cache
def _spread_bits(axes: int) -> Integers:
    """Whole numbers with room for the bits of the other axes between their own."""
    bits = np.arange(min(12, CURVE_BITS // axes))
    return ((np.arange(2 ** len(bits))[:, None] >> bits & 1) << axes * bits).sum(axis=1)
