"""The general loops over the points of a window, compiled once for every kernel and basis.

`lanes` is faster, but writes out code for each term, and reads only consecutive points. These loops serve a
basis too large for that, windows that are given as lists of rows, and the weights of the conditional risk.

All work on a tile of points at a time, so that each step is a vector loop: weigh the points by the kernel,
keep those with any weight, and evaluate the basis on them. A window sum is then the dot product of two rows
of the tile.
"""

from functools import cache
from typing import Any, TypeAlias

import numpy as np

from fastrates.arrays import Floats, Integers
from fastrates.compiled import inner_kernel, kernel, read_only
from fastrates.smoothing.lanes import ARGUMENTS, Summation, vector_exp
from fastrates.smoothing.summand import Summand
from fastrates.smoothing.window import UNIT_BALL, Window, product_places

TILE = 128
"""How many points are weighed at once. They join those kept before, so a tile has room for twice as many."""
NO_ROWS = np.empty(0, dtype=np.int64)

KernelShape: TypeAlias = tuple[bool, bool, bool, float]
"""Whether the kernel is Epanechnikov's, whether Gaussian, whether spherical, and the largest |u|² in it."""
_SHAPE = "Tuple((b1, b1, b1, f8))"
_INDICES = read_only(1, dtype="i8")


def kernel_shape(window: Window | Summand) -> KernelShape:
    """Describe a kernel to the loops. As a global, `UNIT_BALL` would stay frozen in Numba's cache."""
    gaussian = window.kernel == "gaussian"
    return window.kernel == "epanechnikov", gaussian, window.spherical, np.inf if gaussian else UNIT_BALL


def tiled_summation(summand: Summand) -> Summation:
    """What `point_summation` returns, without the compilation."""
    d, responses = summand.d, summand.responses
    terms = kernel_shape(summand), summand.squared, *tile_products(d, summand.degree, responses)

    def add(table: Floats, *arguments: Any) -> None:
        sample = table[d : d + responses], NO_ROWS, table[d + responses :].ravel()
        add_tiled(*terms, *sample, NO_ROWS, np.empty(0), NO_ROWS, np.empty(0), table, *arguments)

    return add


@cache
def tile_products(d: int, degree: int, responses: int) -> tuple[Integers, Integers, int]:
    """The two rows of a tile behind each window sum, with its place, in order. Then the recipes, and p.

    The rows of a tile are the p monomials of the basis, and then the responses.
    """
    places = product_places(d, degree)
    p = len(places)
    pairs = [divmod(place, p) for place in np.unique(places, return_index=True)[1]]
    pairs += [(k, p + r) for r in range(responses) for k in range(p)]
    return np.array(sorted((*pair, place) for place, pair in enumerate(pairs))), basis_recipes(d, degree), p


@cache
def basis_recipes(d: int, degree: int) -> Integers:
    """For each monomial of degree 2 or more, two earlier ones whose product it is, neither the constant."""
    places = product_places(d, degree)[1:, 1:]
    higher = np.unique(places, return_index=True)[1][: max(len(places) - d, 0)]
    return np.column_stack(np.divmod(higher, max(len(places), 1))) + 1


@inner_kernel
def _weigh(
    shape: KernelShape,
    points: Floats,
    start: int,
    size: int,
    centre: Floats,
    bandwidth: Floats,
    radius: float,
    scratch: Floats,
    kept: Integers,
    tile: Floats,
    column: int,
) -> int:
    """Weigh `size` columns of `points` from `start` on, and return how many have any weight.

    Their places after `start` go to `kept`, their u to the tile from `column` on, and every weight to
    `scratch[0]`. A plain window has radius 0.
    """
    epanechnikov, gaussian, spherical, limit = shape
    weights, squares, stretch = scratch[0], scratch[1], max(radius, 1.0)
    for i in range(size):
        weights[i], squares[i] = 1.0, 0.0
    for j in range(len(centre)):
        x, h, values = centre[j], stretch * bandwidth[j], points[j, start:]
        # The reciprocal is rounded up, so that 1 − u² is not positive at a distance of exactly h.
        scale = (1 + 2.0**-52) / h
        for i in range(size):
            u = (values[i] - x) * scale
            if spherical:
                squares[i] += u * u
            else:
                factor = 1 - u * u if epanechnikov else 1.0 * (abs(values[i] - x) <= h)
                weights[i] *= factor if factor > 0 else 0.0
    for i in range(size if spherical else 0):
        weights[i] = 1 - epanechnikov * squares[i] if squares[i] <= limit else 0.0
    for i in range(size if gaussian else 0):
        weights[i] *= vector_exp(min(0.5 * stretch**2 * ((radius > 0) - squares[i]), 1.0))
    count = 0
    for i in range(size):
        kept[np.uint64(count)] = i
        count += weights[i] > 0
    for j in range(min(len(centre), len(tile) - 1)):
        x, scale, values = centre[j], 1 / bandwidth[j], points[j, start:]
        for i in range(count):
            tile[1 + j, np.uint64(column + i)] = (values[kept[i]] - x) * scale
    return count


@inner_kernel
def _multiply_out(tile: Floats, d: int, recipes: Integers, count: int) -> None:
    """Fill in the higher monomials of the first `count` points of a tile, from their coordinates."""
    for k in range(len(recipes)):
        left, right = np.uint64(recipes[k, 0]), np.uint64(recipes[k, 1])
        for i in range(count):
            tile[np.uint64(1 + d + k), i] = tile[left, i] * tile[right, i]


@kernel(
    f"void({_SHAPE}, b1, i8[:, ::1], i8[:, ::1], i8, {read_only(2)}, {_INDICES}, {read_only(1)}, "
    f"{_INDICES}, f8[::1], i8[::1], f8[::1], {ARGUMENTS})",
    fastmath={"reassoc", "contract"},
)
def add_tiled(
    shape: KernelShape,
    squared: bool,
    products: Integers,
    recipes: Integers,
    p: int,
    responses: Floats,
    classes: Integers,
    masses: Floats,
    listed: Integers,
    radii: Floats,
    own: Integers,
    left_out: Floats,
    table: Floats,
    queries: Floats,
    bandwidth: Floats,
    runs: Integers,
    firsts: Integers,
    lasts: Integers,
    rows: Integers,
    sums: Floats,
) -> None:
    """Add window sums, over runs of the columns of `table` or over lists of its rows.

    Parameters
    ----------
    shape, squared
        The `kernel_shape`, and whether to square the kernel.
    products, recipes, p
        The `tile_products`, for no responses if there are classes.
    responses, classes, masses
        A column of responses for each point, its class if any, and its weight if any. With classes, a point
        has one response, which counts toward the sums of its class alone. Its cost then does not grow with
        the number of classes.
    listed
        The rows of `table` that the runs refer to. If this is empty, the next three are ignored.
    radii
        For each query, the kernel is K(u/radius). The Gaussian instead keeps its width, and is scaled to be
        1 at that distance.
    own, left_out
        For each query, a row to leave out or −1, and how much of that row's weight.
    table, queries, bandwidth, runs, firsts, lasts, rows, sums
        As for a `Summation`.
    """
    d, is_listed = len(bandwidth), len(listed) > 0
    gathered, scratch, kept = np.empty((d, TILE + 8)), np.empty((2, TILE)), np.empty(TILE, np.uint64)
    points = gathered if is_listed else table
    # A row length that is no power of two spreads the rows over the sets of the cache.
    tile = np.ones((p + len(responses), 2 * TILE + 8))
    basis, taken, weights, weighed = (
        tile[:p],
        np.empty(2 * TILE, np.uint64),
        np.empty(2 * TILE),
        np.empty(2 * TILE),
    )
    for q in range(len(rows)):
        count, radius, row = np.int64(0), radii[q] if is_listed else 0.0, np.uint64(rows[q])
        for run in range(firsts[q], lasts[q]):
            for start in range(runs[run, 0], runs[run, 1], TILE):
                size, first = min(TILE, runs[run, 1] - start), 0 if is_listed else start
                for i in range(size if is_listed else 0):
                    point = np.uint64(listed[start + i])
                    for j in range(d):
                        gathered[j, i] = table[point, j]
                fresh = _weigh(
                    shape, points, first, size, queries[q], bandwidth, radius, scratch, kept, basis, count
                )
                for i in range(fresh):
                    place = np.uint64(start) + kept[i]
                    point, weight = np.uint64(listed[place]) if is_listed else place, scratch[0, kept[i]]
                    mass = masses[point] if len(masses) else 1.0
                    mass -= left_out[q] if is_listed and listed[place] == own[q] else 0.0
                    at = np.uint64(count + i)
                    taken[at], weights[at] = point, mass * weight * (weight if squared else 1.0)
                count += fresh
                if count < TILE and (run < lasts[q] - 1 or start + size < runs[run, 1]):
                    continue

                # Points with no weight fill the last vectors, so that the loops have no scalar tail.
                padded = -(-count // 32) * 32
                for i in range(count, padded):
                    weights[i] = 0.0
                    for j in range(min(d, p - 1)):
                        tile[1 + j, i] = 0.0
                _multiply_out(tile, d, recipes, padded)
                for r in range(len(responses)):
                    for i in range(count):
                        tile[p + r, i] = responses[r, taken[i]]
                for k in range(len(products)):
                    left, right, total = np.uint64(products[k, 0]), np.uint64(products[k, 1]), 0.0
                    for i in range(padded if k == 0 or products[k, 0] != products[k - 1, 0] else 0):
                        weighed[i] = weights[i] * tile[left, i]
                    for i in range(padded):
                        total += weighed[i] * tile[right, i]
                    sums[row, products[k, 2]] += total
                for i in range(count if len(classes) else 0):
                    place, value = np.uint64(len(products) + classes[taken[i]] * p), weights[i] * tile[p, i]
                    for k in range(np.uint64(p)):
                        sums[row, place + k] += value * tile[k, i]
                count = np.int64(0)


@kernel(
    f"i8({_SHAPE}, i8[:, ::1], f8[:, ::1], f8[::1], f8[:, ::1], f8[:, ::1], f8[::1], f8[::1], f8[::1], "
    "i8[:, ::1], i8[::1], i8[::1], f8[::1], f8[::1], f8[::1], i8)",
    fastmath={"reassoc", "contract"},
)
def list_weights(
    shape: KernelShape,
    recipes: Integers,
    table: Floats,
    bandwidth: Floats,
    centres: Floats,
    coefficients: Floats,
    reach: Floats,
    strides: Floats,
    phases: Floats,
    runs: Integers,
    ends: Integers,
    counts: Integers,
    norms: Floats,
    weights: Floats,
    responses: Floats,
    used: int,
) -> int:
    """List the weight K(u)·p(u) and the response of every so-manyth point of each window, from `used` on.

    The polynomial p of query q has `coefficients[q]`. Its number of points is added to `counts[q]`, and their
    Σ K·p² to `norms[q]`. The new end of the lists is returned, which is their length if they ran out of room.
    """
    d, p, (epanechnikov, gaussian, spherical, limit) = len(bandwidth), coefficients.shape[1], shape
    points, scratch, kept = np.empty((d, TILE + 8)), np.empty((2, TILE)), np.empty(TILE, np.uint64)
    taken, values, tile = np.empty(TILE, np.uint64), np.empty(TILE), np.ones((p, TILE + 8))
    zero = np.int64(0)  # a literal would compile `_weigh` again
    for q in range(len(centres)):
        stride, run = strides[q], ends[q]
        position, cut = (
            phases[q] * stride,
            (epanechnikov, gaussian, spherical, reach[q] ** 2 if gaussian else limit),
        )
        while stride and run < ends[q + 1]:
            # Take a tile of points. `position` is the next one's place in the present run.
            size = 0
            while size < TILE and run < ends[q + 1]:
                start, length = runs[run, 0], runs[run, 1] - runs[run, 0]
                while position < length and size < TILE:
                    taken[np.uint64(size)] = start + int(position)
                    size, position = size + 1, position + stride
                if position >= length:
                    run, position = run + 1, position - length
            if used + size >= len(weights):
                return len(weights)

            for j in range(d):
                for i in range(size):
                    points[j, i] = table[j, taken[i]]
            count = _weigh(cut, points, zero, size, centres[q], bandwidth, 0.0, scratch, kept, tile, zero)
            _multiply_out(tile, d, recipes, count)
            values[:count] = 0.0
            for k in range(p):
                coefficient = coefficients[q, k]
                for i in range(count):
                    values[i] += coefficient * tile[k, i]
            norm = 0.0
            for i in range(count):
                weight, at = scratch[0, kept[i]] * values[i], np.uint64(used + i)
                weights[at], responses[at] = weight, table[d, taken[kept[i]]]
                norm += weight * values[i]
            counts[q], norms[q], used = counts[q] + count, norms[q] + norm, used + count
    return used
