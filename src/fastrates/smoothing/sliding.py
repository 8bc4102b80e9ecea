"""Epanechnikov product sums at very many queries, from moments that slide with the window.

The bins are a whole fraction of the bandwidth. All the queries of one bin then cover the same box of bins
wholly, and cut the same shell of bins around it. The moments of every such box come from running sums along
one feature after another. A query costs one shift of moments and a scan of its shell, however wide it is.

Coordinates here are in bins, from the corner of the data, so the bandwidth is the number of bins to it.
"""

import numpy as np

from fastrates.arrays import Floats, Integers
from fastrates.compiled import kernel
from fastrates.smoothing.accuracy import EPSILON, FLOATS_AT_ONCE, Transformed
from fastrates.smoothing.binning import PADDING, Binning, sorted_table, window_runs
from fastrates.smoothing.plan import MAX_BIN_FLOATS, SLOWDOWN, plan_binning, point_nanoseconds, usable_moments
from fastrates.smoothing.summand import Pieces, QueryWindows, Summand, batch_size, joined
from fastrates.smoothing.terms import bin_moments, bin_summation, moment_summation, point_summation

LEAST_QUERIES = 4096
FINENESS = np.unique((2 ** np.arange(1, 16, 0.2)).round())
"""The numbers of bins to a bandwidth to choose from."""


def sliding_transform(
    windows: QueryWindows, batch: Pieces, low: Floats, high: Floats, more: bool
) -> Transformed | None:
    """The transform of the points from `low` to `high`, if it should be faster than a sweep."""
    summand, bandwidth, _, queries, *_ = windows
    d, m = summand.d, len(queries)
    is_product = summand.power == 1 and not summand.spherical
    if m < LEAST_QUERIES or not is_product or not (moments := len(usable_moments(summand))):
        return None
    n = batch_size(batch)
    sweeping = SLOWDOWN * plan_binning(windows, low, high, n, more).nanoseconds
    first, last = queries.min(axis=0), queries.max(axis=0)
    low, high = np.clip(first, low - bandwidth, low), np.clip(last, high, high + bandwidth)
    spans = (high - low) / bandwidth
    # Along a feature much narrower than the window, the moments about its centre would lose their digits.
    if spans.min() < 1 or spans.max() > MAX_BIN_FLOATS:
        return None
    clear = 1 - 1 / spans
    bins, cover = (spans * FINENESS[:, None] + 1).prod(axis=1), 1 - clear**2
    shell = cover.prod() * (2 * np.maximum(clear, 0.1) / cover / spans).sum() / FINENESS
    point, runs = SLOWDOWN * point_nanoseconds(summand), 2 * d * (2 * FINENESS) ** max(d - 2, 0)
    per_query = 0.8 * n * shell * point + runs * (2 + 4 * point) + 0.6 * moments + 20
    per_bin = moments * (3 + 1.5 * d + 16 * (d == 1))
    costs = 5e5 + m * per_query + n * (0.03 * moments + 5 * d) + bins * per_bin
    costs[bins * moments > MAX_BIN_FLOATS] = np.inf
    if costs.min() > sweeping:
        return None
    fineness = int(FINENESS[costs.argmin()])
    shape = (spans * fineness * (1 + 1e-9)).astype(np.int64) + 1
    return _transform(windows, low, shape, fineness, batch)


def _transform(
    windows: QueryWindows, low: Floats, shape: Integers, fineness: int, batch: Pieces
) -> Transformed:
    summand, bandwidth, _, queries, *_ = windows
    d, points, columns = summand.d, joined(batch), queries.T.copy()
    for coordinates in points[:d], columns:
        coordinates -= low[:, None]
        coordinates *= fineness / bandwidth[:, None]
    natural, bandwidth = np.arange(d), np.full(d, float(fineness))
    binning = Binning(np.zeros(d), np.ones(d), shape, natural)
    centres = np.indices(shape.tolist(), float).reshape(d, -1).T + 0.5

    columns, ends, (places,) = sorted_table(binning, [[columns]])
    queries, sums = columns.T, np.zeros((ends[-1] + 1, summand.length))
    rows, each = np.arange(ends[-1]), np.arange(binning.size)
    own = np.repeat(each, np.diff(ends))

    # The shell has two faces across each feature. A run lies along the last feature, so the faces across that
    # one need another order of features. The points end up in the natural order.
    for j in reversed(range(d)):
        if j >= d - 2:
            ordered = binning._replace(axes=np.roll(natural, j == d - 1))
            table, starts, _ = sorted_table(ordered, [[points]])
        # Where two faces meet, the bins belong to the one across the earlier feature.
        reach, across = (bandwidth - (natural < j)) * (natural != j), fineness * (natural == j)
        middles = np.hstack([centres - across, centres + across]).reshape(-1, d)
        for block, (runs, stops), _ in window_runs(ordered, starts, middles, reach, False, False):
            # Bin b has the faces 2b and 2b + 1, of which a block may hold only one.
            first, last = ends[block.start // 2], ends[(block.stop + 1) // 2]
            faces = stops.take(2 * own[first:last] - block.start + [[0], [2]], mode="clip")
            point_summation(summand)(table, queries[first:], bandwidth, runs, *faces, rows[first:last], sums)

    del points  # a lower peak of memory spares the page faults of giving some back to the system
    boxes, masses = _box_moments(summand, table, starts, centres, shape, fineness)
    bin_summation(summand, 1)(
        boxes, queries, bandwidth, np.column_stack([each, each + 1]), own, own + 1, rows, sums
    )

    # A shift magnifies rounding about 5 times for each feature, and twice for each power of u.
    errors = EPSILON / 2 * (5**d + 2 + shape.max() / fineness) * masses[own]
    scales = np.tile(2.0 ** np.arange(2 * summand.degree + 1), (d, 1))
    return Transformed(sums, np.append(errors, np.inf), scales, [], places)


def _box_moments(
    summand: Summand, table: Floats, starts: Integers, centres: Floats, shape: Integers, fineness: int
) -> tuple[Floats, Floats]:
    """A table of bins with the moments of the box around each, and the weight in that box and its shell."""
    (size, d), terms, length = centres.shape, bin_moments(summand), 2 * fineness - 1
    boxes = np.empty((d + len(terms), size + PADDING))
    boxes[:d, :size], boxes[:, size:] = centres.T, 0
    anchors, step = (np.floor(centres / length) + 0.5) * length, FLOATS_AT_ONCE // len(terms)
    runs, bandwidth = np.column_stack([starts[:-1], starts[1:]]), np.full(d, float(fineness))
    for start in range(0, size, step):
        block = np.arange(min(step, size - start))
        moments = np.zeros((len(block), len(terms)))
        moment_summation(summand)(
            table, anchors[start:], bandwidth, runs[start:], block, block + 1, block, moments
        )
        boxes[d:, start : start + len(block)] = moments.T

    masses = boxes[[d]]
    for j, bins in enumerate(shape.tolist()):
        _slide(masses, np.array([0]), bins, size // bins, fineness + 1)
        # The moments that differ only in the exponent of feature j, by rising exponent.
        lines: dict[tuple[int, ...], list[int]] = {}
        for row, a in enumerate(terms, d):
            lines.setdefault(a[:j] + a[j + 1 :], []).append(row)
        for rows in lines.values():
            _slide(boxes, np.array(rows), bins, size // bins, fineness)
    return boxes, masses[0]


@kernel("void(f8[:, ::1], i8[::1], i8, i8, i8)", fastmath={"contract"})
def _slide(boxes: Floats, rows: Integers, bins: int, others: int, fineness: int) -> None:
    """Sum the moments in `rows` over each bin's box along the first feature, and make that feature the last.

    They arrive about the centres of blocks as long as a box. A box is the end of one block and the start of
    the next, so two running sums give it without a subtraction. Each is shifted to the centre of the box.
    """
    reach, length, width = fineness - 1, 2 * fineness - 1, np.uint64(others)
    running, total = np.zeros((len(rows), others)), np.zeros((len(rows), bins, others))
    for direction in (1, -1):
        block = -1
        for k in range(bins + reach) if direction == 1 else range(bins - 1, -1, -1):
            if k // length != block:
                block, running[:] = k // length, 0
            if k < bins:
                for a, row in enumerate(rows):
                    for i in range(width):
                        running[a, i] += boxes[row, np.uint64(k * others) + i]
            # A box that is exactly one block counts once, on the way back.
            centre = k - direction * reach
            if not 0 <= centre < bins or (direction == 1 and k % length == length - 1):
                continue
            shift = ((block + 0.5) * length - centre - 0.5) / fineness
            for a in range(len(rows)):
                # The binomial expansion of (v + shift)^a, three terms to a pass.
                factor = 1.0
                for b in range(a, -1, -3):
                    second = factor * shift * b / (a - b + 1)
                    third = second * shift * (b - 1) / (a - b + 2)
                    x, y, z = running[b], running[max(b - 1, 0)], running[max(b - 2, 0)]
                    for i in range(width):
                        total[a, centre, i] += factor * x[i] + second * y[i] + third * z[i]
                    factor = third * shift * (b - 2) / (a - b + 3)
    for a, row in enumerate(rows):
        for i in range(width):
            for k in range(np.uint64(bins)):
                boxes[row, i * np.uint64(bins) + k] = total[a, k, i]
