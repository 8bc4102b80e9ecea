"""The scan for a basis too large to unroll: one general loop, compiled once.

It weighs a stretch of points, keeps those with any weight, and evaluates the basis on a tile of them. Every
window sum is then the dot product of two rows of the tile.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from fastrates.arrays import Floats
from fastrates.compiled import kernel
from fastrates.smoothing.lanes import ARGUMENTS
from fastrates.smoothing.summand import Summand
from fastrates.smoothing.window import UNIT_BALL, Integers, factor_pairs, product_places

TILE = 128


def tiled_summation(summand: Summand) -> Callable[..., None]:
    """What `summation(PointTerms(summand))` returns, without the compilation."""
    places = product_places(summand.d, summand.degree)
    p, recipes = len(places), factor_pairs(summand.d, summand.degree)
    pairs = np.column_stack(np.divmod(np.unique(places, return_index=True)[1], p))
    products = [(k, p + r) for r in range(summand.responses) for k in range(p)]
    smooth, gaussian = summand.kernel == "epanechnikov", summand.kernel == "gaussian"
    flags = smooth, gaussian, summand.spherical, summand.weighted
    pairs = np.vstack([pairs, products])
    # As a global from another file, UNIT_BALL would stay frozen in Numba's cache.
    return partial(_scan, pairs, np.argsort(pairs[:, 0], kind="stable"), recipes, p, UNIT_BALL, *flags)


@kernel(
    signature=f"void(i8[:, ::1], i8[::1], i8[:, ::1], i8, f8, b1, b1, b1, b1, {ARGUMENTS})",
    fastmath={"reassoc", "contract"},
)
def _scan(
    pairs: Integers,
    order: Integers,
    recipes: Integers,
    p: int,
    unit_ball: float,
    smooth: bool,
    gaussian: bool,
    spherical: bool,
    weighted: bool,
    table: Floats,
    queries: Floats,
    bandwidth: Floats,
    runs: Integers,
    firsts: Integers,
    lasts: Integers,
    rows: Integers,
    sums: Floats,
) -> None:
    """Sum k is Σ weight·tile[pairs[k, 0]]·tile[pairs[k, 1]]. The rows are the basis, then the responses."""
    d = len(bandwidth)
    responses = len(table) - d - weighted
    weights, squares = np.empty(TILE), np.empty(TILE)
    kept, kept_weights = np.empty(2 * TILE, dtype=np.uint64), np.empty(2 * TILE)
    # A row length that is no power of two spreads the rows over the sets of the cache.
    tile, weighed = np.zeros((p + responses, 2 * TILE + 8)), np.empty(2 * TILE)
    for q in range(len(rows)):
        count = 0
        for run in range(firsts[q], lasts[q]):
            for start in range(runs[run, 0], runs[run, 1], TILE):
                size = min(TILE, runs[run, 1] - start)
                for i in range(size):
                    weights[i], squares[i] = table[-1, start + i] if weighted else 1.0, 0.0
                for j in range(d):
                    x, h, values = queries[q, j], bandwidth[j], table[j, start:]
                    scale = (1 + 2.0**-52) / h
                    for i in range(size):
                        u = (values[i] - x) * scale
                        squares[i] += u * u
                    for i in range(0 if spherical else size):
                        u = (values[i] - x) * scale
                        factor = 1 - u * u if smooth else 1.0 * (abs(values[i] - x) <= h)
                        weights[i] *= factor if factor > 0 else 0.0
                for i in range(size):
                    weight = weights[i]
                    if gaussian:
                        weight *= math.exp(-0.5 * squares[i])
                    elif spherical:
                        weight *= max(1 - squares[i], 0.0) if smooth else squares[i] <= unit_ball
                    kept[count], kept_weights[count] = start + i, weight
                    count += weight > 0
                if count < TILE and (run < lasts[q] - 1 or start + size < runs[run, 1]):
                    continue
                for i in range(count):
                    tile[0, i] = 1.0
                for j in range(min(d, p - 1)):
                    x, scale, values, target = queries[q, j], 1 / bandwidth[j], table[j], tile[1 + j]
                    for i in range(count):
                        target[i] = (values[kept[i]] - x) * scale
                for k in range(len(recipes)):
                    target, left, right = tile[1 + d + k], tile[recipes[k, 0]], tile[recipes[k, 1]]
                    for i in range(count):
                        target[i] = left[i] * right[i]
                for r in range(responses):
                    for i in range(count):
                        tile[p + r, i] = table[d + r, kept[i]]
                # Zero weights fill the last vectors, so that the dot products have no scalar tail.
                padded = -(-count // 32) * 32
                kept_weights[count:padded] = 0.0
                current = -1
                for k in order:
                    if pairs[k, 0] != current:
                        current = pairs[k, 0]
                        factors = tile[current]
                        for i in range(padded):
                            weighed[i] = kept_weights[i] * factors[i]
                    total, other = 0.0, np.uint64(pairs[k, 1])
                    for i in range(padded):
                        total += weighed[i] * tile[other, i]
                    sums[rows[q], k] += total
                count = 0
