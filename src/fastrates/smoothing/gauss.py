"""A fast Gauss transform: the Gaussian window sums of n points at m queries, in time that grows as n + m.

The kernel is a product over the features, and `lowrank` factorises it along each. A box around the data is
cut into bins, one panel wide along each feature. The points of a bin add up to a small tensor. The tensors
are multiplied along one feature after another by the transfers between panels. Each query then reads its sums
from the tensor of its own bin. All three steps are matrix products.
"""

import math
from collections.abc import Iterator
from functools import reduce
from itertools import pairwise

import numpy as np

from fastrates.arrays import Floats, Integers
from fastrates.compiled import kernel
from fastrates.smoothing.accuracy import EPSILON, FLOATS_AT_ONCE, Transformed
from fastrates.smoothing.binning import Binning, sorted_table
from fastrates.smoothing.lowrank import Factors, expected_rank, factorise
from fastrates.smoothing.plan import MAX_BIN_FLOATS, SLOWDOWN, point_nanoseconds, rounded
from fastrates.smoothing.summand import Pieces, QueryWindows, Summand, batch_size, joined
from fastrates.smoothing.window import MOST_BINNED_FEATURES, monomials

WIDTHS = 2 ** (np.arange(-4, 25) / 8)
"""The widths of panel to choose from, in bandwidths."""
TRIMMED = np.array([0, 1, 3, 10, 30])
"""How many of the `SKETCH` points and queries a box may leave out at each end of each feature."""
SKETCH = 192
LEAST_NANOSECONDS = 1e6
"""The cost of the smallest transform."""


def gauss_transform(windows: QueryWindows, batch: Pieces, low: Floats, high: Floats) -> Transformed | None:
    """The cheapest transform of the points from `low` to `high`, if it should be faster than a sweep.

    Thin tails are cheaper to scan than to cover with bins. A sketch of the points and queries finds them.
    """
    summand, bandwidth, cut, queries, *_ = windows
    n, m = batch_size(batch), len(queries)
    scanning = n * m * SLOWDOWN * point_nanoseconds(summand)
    worthwhile = 2 * LEAST_NANOSECONDS * (summand.d - 1) ** 2
    if scanning < worthwhile or not 1 < summand.d <= MOST_BINNED_FEATURES:
        return None
    points = np.hstack([piece[0][: summand.d, :: 1 + n // SKETCH] for piece in batch]).T
    centres = queries[:: 1 + m // SKETCH]
    with np.errstate(over="ignore"):
        near = (
            np.sum([((points[:, [j]] - centres[:, j]) / h) ** 2 for j, h in enumerate(bandwidth)], axis=0)
            < cut**2
        )
    pairs = near * (scanning / near.size)
    if pairs.sum() < worthwhile:
        return None
    sketch = np.sort(np.vstack([points[near.any(axis=1)], centres[near.any(axis=0)]]), axis=0)
    trimmed = np.minimum(TRIMMED, len(sketch) // 4)

    first, last = np.minimum(queries.min(axis=0), low), np.maximum(queries.max(axis=0), high)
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
    return _transform(windows, binning, widths, batch)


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
    outside = np.concatenate(places) == starts[-1]
    left_out = [[joined(batch).compress(outside, axis=1)]] if outside.any() else []
    weights = table[-1, : starts[-1]] if summand.weighted else np.ones(starts[-1])
    responses = table[d : d + summand.responses, : starts[-1]]
    tensors = _gathered(binning, factors, table, starts, np.vstack([weights, weights * responses]))

    # A bin's error is Σ mass·(Π(size + error) − Π size) over all bins, built up one feature at a time.
    sizes, errors = np.zeros((2, binning.size))
    (filled,) = np.diff(starts).nonzero()
    sizes[filled] = np.add.reduceat(weights * _outlyingness(responses), starts[filled])
    for axis, panels in zip(factors, shape, strict=True):
        # A position is rounded in proportion to its distance from the corner of the box.
        size, error = axis.sizes, axis.errors + EPSILON * (widths * shape).max() * axis.sizes
        errors = _transferred(errors, size + error, panels) + _transferred(sizes, error, panels)
        sizes, tensors = _transferred(sizes, size, panels), _transferred(tensors, axis.transfers, panels)

    table, starts, (at,) = sorted_table(binning, [[queries.T]])
    sums = _read(summand, binning, factors, table, starts, tensors)
    errors = np.append(np.repeat(errors, np.diff(starts)), np.inf)
    return Transformed(sums, errors, np.array([axis.largest for axis in factors]), left_out, at)


def _blocks(
    binning: Binning, factors: list[Factors], table: Floats, starts: Integers, size: int
) -> Iterator[tuple[tuple[int | slice, ...], slice, list[Floats]]]:
    """Each bin's subscript in the tensors, its columns `size` at a time, and their Chebyshev polynomials."""
    for index, (start, stop) in zip(np.ndindex(*binning.shape), pairwise(starts.tolist()), strict=True):
        subscript = tuple(entry for panel in index for entry in (panel, slice(None)))
        for first in range(start, stop, size):
            columns = slice(first, min(first + size, stop))
            features = zip(table[:, columns], binning.origin, binning.density, factors, strict=False)
            yield subscript, columns, [_chebyshev(*feature, len(axis.point)) for *feature, axis in features]


@kernel("f8[:, ::1](f8[::1], f8, f8, i8)")
def _chebyshev(coordinates: Floats, origin: float, density: float, count: int) -> Floats:
    """T₀, T₁, … of each point's position in its panel, which runs from −1 to 1."""
    T = np.empty((count, len(coordinates)))
    for i in range(len(coordinates)):
        position = (coordinates[i] - origin) * density
        T[0, i], T[1, i] = 1, 2 * (position - np.floor(position)) - 1
    for k in range(2, count):
        for i in range(len(coordinates)):
            T[k, i] = 2 * T[1, i] * T[k - 1, i] - T[k - 2, i]
    return T


def _gathered(
    binning: Binning, factors: list[Factors], table: Floats, starts: Integers, values: Floats
) -> Floats:
    """Every bin's tensor. The axes are a panel and a rank for each feature, then the rows of `values`."""
    ranks, half = [axis.point.shape[1] for axis in factors], (len(factors) + 1) // 2
    tensors = np.zeros((*np.column_stack([binning.shape, ranks]).flat, len(values)))
    size = min(max(2 * FLOATS_AT_ONCE // math.prod(ranks[:half]), 128), 1024)
    for subscript, columns, polynomials in _blocks(binning, factors, table, starts, size):
        rows = [axis.point.T @ T for axis, T in zip(factors, polynomials, strict=True)] + [values[:, columns]]
        product = reduce(_row_products, rows[:half]) @ reduce(_row_products, rows[half:]).T
        tensors[subscript] += product.reshape(*ranks, -1)
    return tensors


def _transferred(tensors: Floats, transfers: Floats, panels: int) -> Floats:
    """Apply the transfers along the first feature, whose panels and ranks then become the last axes."""
    band, (_, new_rank, rank) = len(transfers) // 2, transfers.shape
    sources, blocks = tensors.reshape(panels * rank, -1), np.pad(transfers.mT, [(1, 1), (0, 0), (0, 0)])
    # Several panels at once make a matrix wide enough for a fast product.
    result, step = np.empty((sources.shape[1], panels * new_rank)), 1 + 100 // rank
    for start in range(0, panels, step):
        first, last = max(start - band, 0), min(start + step + band, panels)
        offsets = np.arange(first, last)[:, None] - np.arange(start, min(start + step, panels))
        matrix = (
            blocks.take(offsets + band + 1, axis=0, mode="clip")
            .swapaxes(1, 2)
            .reshape(len(offsets) * rank, -1)
        )
        np.matmul(
            sources[first * rank : last * rank].T,
            matrix,
            out=result[:, start * new_rank : (start + step) * new_rank],
        )
    return result


def _read(
    summand: Summand,
    binning: Binning,
    factors: list[Factors],
    table: Floats,
    starts: Integers,
    tensors: Floats,
) -> Floats:
    """The sums at each query of the table, and one row of zeros for those outside the box."""
    degree, ranks = summand.degree, [axis.query.shape[2] for axis in factors]
    sums, tensors = (
        np.zeros((starts[-1] + 1, summand.length)),
        tensors.reshape(-1, *np.column_stack([binning.shape, ranks]).flat),
    )
    size = min(max(2 * FLOATS_AT_ONCE // ((2 * degree + 1) * math.prod(ranks[1:])), 96), 512)
    for subscript, block, polynomials in _blocks(binning, factors, table, starts, size):
        tensor = np.ascontiguousarray(tensors[:, *subscript])
        rows = [(T.T @ axis.query).swapaxes(0, 1) for axis, T in zip(factors, polynomials, strict=True)]
        sums[block] = np.hstack(
            [_contracted(tensor[:1], rows, 2 * degree), _contracted(tensor[1:], rows, degree)]
        )
    return sums


def _contracted(tensor: Floats, rows: list[Floats], degree: int) -> Floats:
    """The sums up to `degree` from one bin's tensor. `rows[j]` goes by query, exponent and rank along j."""
    *others, last = (row[:, : degree + 1] for row in rows)
    d, (m, _, rank) = len(rows), last.shape
    # Each product replaces the last rank by an exponent, which becomes the first axis after the query.
    values = last.reshape(-1, rank) @ tensor.reshape(-1, rank).T
    for row in reversed(others):
        values = row @ values.reshape(m, -1, row.shape[2]).mT
    return values.reshape(m, *[degree + 1] * d, -1)[:, *monomials(d, degree).T].mT.reshape(m, -1)


def _outlyingness(responses: Floats) -> Floats:
    """Each response over the upper quartile of them all, and at least 1. Its error is in that proportion."""
    sizes = np.abs(responses).max(axis=0)
    sketch = np.sort(sizes[:: 1 + len(sizes) // 1000])
    usual = sketch[sketch > 0]
    return np.maximum(sizes / (usual[3 * len(usual) // 4] if len(usual) else np.inf), 1)


def _row_products(left: Floats, right: Floats) -> Floats:
    """Every row of `left` times every row of `right`."""
    return (left[:, None] * right).reshape(-1, left.shape[1])
