"""A fast Gauss transform: the Gaussian window sums of n points at m queries, in time that grows as n + m.

The kernel is a product over the features, and `lowrank` factorises it along each. A box around the data is
cut into bins, one panel wide along each feature. The points of a bin add up to a small tensor. The tensors
are multiplied along one feature after another by the transfers between panels. Each query then reads its sums
from the tensor of its own bin. All three steps are matrix products.
"""

import math
from collections.abc import Iterator
from functools import partial, reduce
from itertools import pairwise

import numpy as np

from fastrates.arrays import Floats
from fastrates.smoothing.accuracy import EPSILON, FLOATS_AT_ONCE, Transform, Transformed
from fastrates.smoothing.binning import Binning, sorted_table
from fastrates.smoothing.lowrank import Factors, chebyshev, expected_rank, factorise
from fastrates.smoothing.plan import MAX_BIN_FLOATS, SLOWDOWN, point_nanoseconds, rounded
from fastrates.smoothing.summand import Pieces, QueryWindows, Summand, batch_size
from fastrates.smoothing.window import MOST_BINNED_FEATURES, Integers, monomials

WIDTHS = 2 ** (np.arange(-4, 25) / 8)
"""The widths of panel to choose from, in bandwidths."""
TRIMMED = np.array([0, 1, 3, 10, 30])
"""How many of the `SKETCH` points and queries a box may leave out at each end of each feature."""
SKETCH = 192
LEAST_NANOSECONDS = 1e6
"""The cost of the smallest transform."""


def plan_gauss(windows: QueryWindows, batch: Pieces, low: Floats, high: Floats) -> Transform | None:
    """The cheapest transform of the points from `low` to `high`, if it should be faster than a sweep.

    Thin tails are cheaper to scan than to cover with bins. A sketch of the points and queries finds them.
    """
    summand, bandwidth, cut, queries, *_ = windows
    n, m = batch_size(batch), len(queries)
    scanning = n * m * SLOWDOWN * point_nanoseconds(summand)
    worthwhile = 2 * LEAST_NANOSECONDS * (summand.d - 1) ** 2
    if scanning < worthwhile or not 1 < summand.d <= MOST_BINNED_FEATURES:
        return None
    points = np.hstack([piece[0][:, :: 1 + n // SKETCH] for piece in batch]).T
    centres = queries[:: 1 + m // SKETCH]
    with np.errstate(over="ignore"):
        offsets = (points.T[:, :, None] - np.ascontiguousarray(centres.T)[:, None]) / bandwidth[:, None, None]
        near = np.einsum("jpq,jpq->pq", offsets, offsets) < cut**2
    if near.mean() * scanning < worthwhile:
        return None
    pairs = near * (scanning / near.size)
    sketch = np.sort(np.vstack([points[near.any(axis=1)], centres[near.any(axis=0)]]), axis=0)
    trimmed = np.minimum(TRIMMED, len(sketch) // 4)

    first, last = windows.limits
    first, last = np.minimum(first, low), np.maximum(last, high)
    margins = 0.1 * (sketch[-1 - trimmed] - sketch[trimmed])
    lows = np.vstack([first, np.maximum(sketch[trimmed] - margins, first)])[:, None]
    highs = np.vstack([last, np.minimum(sketch[-1 - trimmed] + margins, last)])[:, None]
    points_in, centres_in = (((x >= lows) & (x <= highs)).all(axis=2) for x in (points, centres))
    tails = pairs.sum() - (points_in @ pairs * centres_in).sum(axis=1)
    spans = np.clip((highs - lows) / bandwidth * (1 + 1e-9), 1e-9, 1e9)
    shapes = np.ceil(spans / WIDTHS[:, None])
    costs = _nanoseconds(summand, spans / shapes, shapes, cut, n, m) + tails[:, None]
    box, width = np.unravel_index(costs.argmin(), costs.shape)
    if costs.min() > pairs.sum():
        return None
    shape = shapes[box, width].astype(np.int64)
    widths = np.array([rounded(span, 16) for span in spans[box, 0] / shape])
    binning = Binning(lows[box, 0], 1 / (widths * bandwidth), shape, np.arange(summand.d))
    return partial(_transform, windows, binning, widths)


def _nanoseconds(summand: Summand, widths: Floats, shapes: Floats, cut: float, n: int, m: int) -> Floats:
    """The cost of each shape of bins, in the units of `plan`, and infinity where it takes too much memory."""
    d, parts = summand.d, 1 + summand.responses
    ranks = expected_rank(widths, summand.degree) * np.where(shapes > 1, 1, 0.8)
    tensor, bins = ranks.prod(axis=-1), shapes.prod(axis=-1)
    floats, polynomials = parts * tensor * bins, ranks.sum(axis=-1)
    gathering = n * (0.016 * parts * tensor + 0.2 * tensor ** (1 - 1 / d) + polynomials)
    transferring = floats * (2 + 0.02 * ranks * np.minimum(shapes, 1 + 2 * cut / widths)).sum(axis=-1)
    products = 1 + 2 * summand.degree + summand.responses * (1 + summand.degree)
    reading = m * (products * (0.016 * tensor + 0.3 * tensor ** (1 - 1 / d)) + polynomials + 100 * d)
    calls = 2e4 * (np.minimum(bins, n) + 2 * np.minimum(bins, m))
    total = LEAST_NANOSECONDS + gathering + transferring + reading + calls
    return np.where(floats <= MAX_BIN_FLOATS, total, np.inf)


def _transform(windows: QueryWindows, binning: Binning, widths: Floats, batch: Pieces) -> Transformed:
    summand, _, cut, queries, *_ = windows
    d, shape = summand.d, binning.shape.tolist()
    factors = [
        factorise(width, min(math.ceil(cut / width), panels - 1), summand.degree)
        for width, panels in zip(widths.tolist(), shape, strict=True)
    ]
    table, starts, places = sorted_table(binning, batch)
    left_out = [
        [rows.compress(at == starts[-1], axis=1) for rows in piece]
        for piece, at in zip(batch, places, strict=True)
    ]
    weights = table[-1, : starts[-1]] if summand.weighted else np.ones(starts[-1])
    responses = table[d : d + summand.responses, : starts[-1]]
    tensors = _gathered(binning, factors, table[:d], starts, np.vstack([weights, weights * responses]))
    for axis in factors:
        tensors = _transferred(tensors, axis.transfers)

    masses = np.zeros(len(starts) - 1)
    (filled,) = np.diff(starts).nonzero()
    masses[filled] = np.add.reduceat(weights * _outlyingness(responses), starts[filled])
    errors = _error_bounds(factors, masses.reshape(shape), (widths * shape).max())

    table, starts, (at,) = sorted_table(binning, [[np.ascontiguousarray(queries.T)]])
    sums = _read(summand, binning, factors, table, starts, tensors)
    errors = np.append(np.repeat(errors.ravel(), np.diff(starts)), np.inf)
    scales = np.array([axis.largest for axis in factors])
    return Transformed(sums, errors, scales, [p for p in left_out if p[0].size], at)


def _blocks(
    binning: Binning, factors: list[Factors], table: Floats, starts: Integers, size: int
) -> Iterator[tuple[tuple[int, ...], slice, Floats]]:
    """Each bin, with its columns of the table `size` at a time, and their Chebyshev polynomials."""
    count = max(len(axis.point) for axis in factors)
    for index, (start, stop) in zip(np.ndindex(*binning.shape), pairwise(starts.tolist()), strict=True):
        for first in range(start, stop, size):
            columns = slice(first, min(first + size, stop))
            positions = (table[:, columns] - binning.origin[:, None]) * binning.density[:, None]
            yield index, columns, chebyshev(2 * (positions - np.array(index)[:, None]) - 1, count)


def _gathered(
    binning: Binning, factors: list[Factors], table: Floats, starts: Integers, values: Floats
) -> Floats:
    """Every bin's tensor. The axes are a panel and a rank for each feature, then the rows of `values`."""
    ranks, half = [axis.point.shape[1] for axis in factors], (len(factors) + 1) // 2
    sizes = [size for pair in zip(binning.shape, ranks, strict=True) for size in pair]
    tensors = np.zeros((*sizes, len(values)))
    size = min(max(2 * FLOATS_AT_ONCE // math.prod(ranks[:half]), 128), 1024)
    for index, columns, T in _blocks(binning, factors, table, starts, size):
        rows = [axis.point.T @ T[: len(axis.point), j] for j, axis in enumerate(factors)]
        rows.append(values[:, columns])
        product = reduce(_row_products, rows[:half]) @ reduce(_row_products, rows[half:]).T
        tensors[_of_bin(index)] += product.reshape(*ranks, -1)
    return tensors


def _transferred(tensors: Floats, transfers: Floats) -> Floats:
    """Apply the transfers along the first feature, whose two axes then become the last."""
    (panels, rank, *others), band = tensors.shape, len(transfers) // 2
    result = np.empty((math.prod(others), panels, transfers.shape[1]))
    # Several panels at once make a matrix wide enough for a fast product.
    step, blocks = 1 + 100 // rank, np.pad(transfers.mT, [(1, 1), (0, 0), (0, 0)])
    for start in range(0, panels, step):
        stop = min(start + step, panels)
        first, last = max(start - band, 0), min(stop + band, panels)
        offsets = np.arange(first, last)[:, None] - np.arange(start, stop)
        sources = tensors[first:last].reshape(-1, len(result))
        matrix = blocks.take(offsets + band + 1, axis=0, mode="clip").swapaxes(1, 2).reshape(len(sources), -1)
        np.matmul(sources.T, matrix, out=result[:, start:stop].reshape(len(result), -1, copy=False))
    return result.reshape(*others, panels, -1)


def _read(
    summand: Summand,
    binning: Binning,
    factors: list[Factors],
    table: Floats,
    starts: Integers,
    tensors: Floats,
) -> Floats:
    """The sums at each query of the table, and one row of zeros for those outside the box."""
    d, degree, ranks = summand.d, summand.degree, [axis.query.shape[2] for axis in factors]
    sums, first = np.zeros((starts[-1] + 1, summand.length)), len(monomials(d, 2 * degree))
    size = min(max(2 * FLOATS_AT_ONCE // ((2 * degree + 1) * math.prod(ranks[1:])), 96), 512)
    matrices = [np.hstack(list(axis.query)) for axis in factors]
    for index, block, T in _blocks(binning, factors, table, starts, size):
        tensor, m = np.ascontiguousarray(tensors[:, *_of_bin(index)]), T.shape[-1]
        rows = [(T[: len(M), j].T @ M).reshape(m, -1, ranks[j]) for j, M in enumerate(matrices)]
        sums[block, :first] = _contracted(tensor[:1], rows, 2 * degree)
        sums[block, first:] = _contracted(tensor[1:], rows, degree)
    return sums


def _contracted(tensor: Floats, rows: list[Floats], degree: int) -> Floats:
    """The sums up to `degree` from one bin's tensor. `rows[j]` goes by query, exponent and rank along j."""
    d, m, ranks = len(rows), len(rows[0]), tensor.shape[1:]
    # Each product replaces the last rank by an exponent, which becomes the first axis after the query.
    values = rows[-1][:, : degree + 1].reshape(-1, ranks[-1]) @ tensor.reshape(-1, ranks[-1]).T
    for j in reversed(range(d - 1)):
        values = rows[j][:, : degree + 1] @ values.reshape(m, -1, ranks[j]).mT
    return values.reshape(m, *[degree + 1] * d, -1)[:, *monomials(d, degree).T].mT.reshape(m, -1)


def _outlyingness(responses: Floats) -> Floats:
    """Each response over the upper quartile of them all, and at least 1. Its error is in that proportion."""
    sizes = np.abs(responses).max(axis=0)
    sketch = np.sort(sizes[:: 1 + len(sizes) // 1000])
    usual = sketch[sketch > 0]
    return np.maximum(sizes / usual[3 * len(usual) // 4], 1) if len(usual) else np.ones(len(sizes))


def _error_bounds(factors: list[Factors], masses: Floats, extent: float) -> Floats:
    """For each bin, Σ mass·(Π(size + error) − Π size) over all bins, built up one feature at a time."""
    sizes = masses.reshape([size for panels in masses.shape for size in (panels, 1)])
    errors = np.zeros_like(sizes)
    for axis in factors:
        # A position is rounded in proportion to its distance from the corner of the box.
        own = axis.errors + EPSILON * extent * axis.sizes
        size, error = axis.sizes[:, None, None], own[:, None, None]
        errors = _transferred(errors, size + error) + _transferred(sizes, error)
        sizes = _transferred(sizes, size)
    return errors


def _of_bin(index: tuple[int, ...]) -> tuple[int | slice, ...]:
    """The subscript of one bin's tensor: its panel and every rank, for each feature."""
    return tuple(entry for panel in index for entry in (panel, slice(None)))


def _row_products(left: Floats, right: Floats) -> Floats:
    """Every row of `left` times every row of `right`."""
    return (left[:, None] * right).reshape(-1, left.shape[1])
