"""Add batches of points to the window sums of a fixed set of queries.

A sweep sorts each batch into bins. Bins that a window's edge cuts are scanned at once. Bins that it covers
wholly only gather moments, from batch to batch, and those are shifted to the queries once, at the end. A wide
window thus costs in proportion to its edge, not its volume. Where it covers long lines of bins, as in one
dimension, groups of neighbouring bins gather moments too.

With many queries, a fast transform (`gauss` or `sliding`) may cost less. It then takes the batch, and a sweep
answers only the queries where the transform is not accurate enough.
"""

import math
from collections.abc import Iterable
from functools import reduce

import numpy as np

from fastrates.arrays import Floats, Integers
from fastrates.smoothing.accuracy import Transformed, is_accurate
from fastrates.smoothing.binning import PADDING, locate, sort_points, window_runs
from fastrates.smoothing.gauss import gauss_transform
from fastrates.smoothing.lanes import Summation
from fastrates.smoothing.plan import MAX_UNROLLED, plan_binning
from fastrates.smoothing.sliding import sliding_transform
from fastrates.smoothing.summand import Pieces, QueryWindows, batch_size, joined
from fastrates.smoothing.terms import bin_moments, bin_summation, moment_summation, point_summation
from fastrates.smoothing.tiles import tiled_summation

MOST_CROWDING = 8
"""Points that crowd more than this are left to bisection."""


def add_batches(windows: QueryWindows, batches: Iterable[tuple[Pieces, bool]]) -> None:
    """Add batches to the windows' sums. Each batch is paired with whether more follow."""
    first, last = _limits([[windows.queries.T]], windows, "queries")
    first, last, sweep = first - windows.reach, last + windows.reach, None
    for batch, more in batches:
        least, most = _limits(batch, windows, "X")
        low, high = np.maximum(least, first), np.minimum(most, last)
        if (low > high).any():
            continue
        transformed = windows.transforms and (
            gauss_transform(windows, batch, low, high)
            if windows.summand.kernel == "gaussian"
            else sliding_transform(windows, batch, low, high, more)
        )
        if transformed:
            _add_transformed(windows._replace(transforms=False), transformed, batch)
            del transformed  # or it would stay in memory during the next transform
            continue
        if sweep is None or (low < sweep.low).any() or (high > sweep.high).any():
            if sweep:
                sweep.finish()
            # Later batches reach a little further, and should not need a new binning for that.
            margin = 0.01 * more * (high - low)
            sweep = _Sweep(windows, low - margin, high + margin, batch, more)
        sweep.add(batch)
        del batch  # so that the next one is drawn into memory that is still in the cache
    if sweep:
        sweep.finish()


def _add_transformed(windows: QueryWindows, transformed: Transformed, batch: Pieces) -> None:
    """Add the sums of a batch's transform, and those of a sweep where they are not accurate enough."""
    accurate = is_accurate(windows.summand, transformed)
    transformed.sums[~accurate] = 0
    accurate = accurate.take(transformed.places)
    # All the rows come in order, and a slice is much faster than their list.
    rows = slice(None) if len(accurate) == len(windows.sums) else windows.rows
    windows.sums[rows] += transformed.sums.take(transformed.places, axis=0)
    for chosen, rest in (accurate, transformed.left_out), (~accurate, batch):
        if rest and chosen.any():
            add_batches(windows.at(np.flatnonzero(chosen)), [(rest, False)])


class _Sweep:
    """One binning, and the moments gathered in its bins."""

    def __init__(self, windows: QueryWindows, low: Floats, high: Floats, batch: Pieces, more: bool) -> None:
        summand, m, n = windows.summand, len(windows.queries), batch_size(batch)
        self.windows, self.low, self.high = windows, low, high
        crowding = _crowding(batch[0][0][: summand.d], high - low) if n * m > 1 << 28 else 1
        self.binning, self.whole_bins, self.group, _ = plan_binning(windows, low, high, n * crowding, more)
        if n * (summand.d + 1) > 1 << 16:
            # Neighbouring queries, taken in turn, find their points still in the cache.
            (bins,), _ = locate(self.binning, [[windows.queries.T]])
            self.windows = windows.at(np.argsort(bins))
        if self.whole_bins:
            # The span of each bin, and then of each group, in bins.
            edges = [np.arange(0, self.binning.size + 1, step) for step in (1, self.group) if step]
            self.spans = np.vstack([np.column_stack([edge[:-1], edge[1:]]) for edge in edges])
            self.moments = np.zeros((len(self.spans), len(bin_moments(summand))))
            self.anchors = np.zeros((len(self.spans), summand.d))
            # Where each bin would start, if all the batches so far were sorted into one table.
            self.starts = np.zeros(self.binning.size + 1, dtype=np.int64)

    def add(self, batch: Pieces) -> None:
        summand, (bins, counts) = self.windows.summand, locate(self.binning, batch)
        if self._is_crowded(counts[:-1], batch_size(batch)):
            _add_bisected(self.windows, batch)
            return
        table, starts = sort_points(batch, bins, counts)
        unrolled = max(summand.length, 4 * summand.d) <= MAX_UNROLLED
        self._sum_runs((point_summation if unrolled else tiled_summation)(summand), table, starts, False)
        if self.whole_bins:
            runs, each = starts.take(self.spans), np.arange(len(self.spans))
            # A bin with no weight so far takes its first point as its anchor, if it has one.
            (unanchored,) = (self.moments[:, 0] == 0).nonzero()
            self.anchors[unanchored] = table[: summand.d, runs[unanchored, 0]].T
            self.starts += starts
            gather = moment_summation(summand)
            gather(table, self.anchors, self.windows.bandwidth, runs, each, each + 1, each, self.moments)

    def finish(self) -> None:
        if self.whole_bins:
            d = self.windows.summand.d
            table = np.zeros((d + self.moments.shape[1], len(self.spans) + PADDING))
            table[:d, :-PADDING], table[d:, :-PADDING] = self.anchors.T, self.moments.T
            self._sum_runs(bin_summation(self.windows.summand), table, self.starts, True)

    def _sum_runs(self, add: Summation, table: Floats, starts: Integers, of_bins: bool) -> None:
        summand, bandwidth, _, queries, rows, sums, _ = self.windows
        runs = window_runs(
            self.binning, starts, queries, self.windows.reach, summand.spherical, self.whole_bins
        )
        for block, edge, whole in runs:
            bounds, ends = whole.grouped(self.group, self.binning.size) if of_bins else edge
            add(table, queries[block], bandwidth, bounds, ends[:-1], ends[1:], rows[block], sums)

    def _is_crowded(self, counts: Integers, n: int) -> bool:
        """Whether most points are in a few bins, as when there is a far outlier, so that bisecting pays."""
        m = len(self.windows.queries)
        if m * n < 1 << 22 or not (in_box := counts.sum()):
            return False
        bin_mates = counts @ counts / in_box
        uneven = bin_mates > MOST_CROWDING * in_box / len(counts) and m * bin_mates > 32 * n
        return bool(uneven and self.windows.spread.max() > 4)


def _crowding(points: Floats, extent: Floats) -> int:
    """About how many times more neighbours a point has than if the points filled their box evenly."""
    with np.errstate(all="ignore"):
        # An even spread has an extent of √12 standard deviations.
        along = extent / 12**0.5 / points[:, :: 1 + points.shape[1] // 2048].std(axis=1)
        return 2 ** round(math.log2(min(np.fmax(along, 1).prod(), MOST_CROWDING)))


def _add_bisected(windows: QueryWindows, batch: Pieces) -> None:
    """Add one batch, with a binning for each half of the queries."""
    axis, points = windows.spread.argmax(), joined(batch)
    along, reach = windows.queries[:, axis], windows.reach[axis]
    middle = len(along) // 2
    for half in np.split(np.argpartition(along, middle), [middle]):
        near = (points[axis] >= along[half].min() - reach) & (points[axis] <= along[half].max() + reach)
        if near.any():
            add_batches(windows.at(half), [([[points.compress(near, axis=1)]], False)])


def _limits(batch: Pieces, windows: QueryWindows, name: str) -> tuple[Floats, Floats]:
    """The least and greatest coordinates in the batch. Refuses NaN, and values that could overflow."""
    blocks = [piece[0][: windows.summand.d] for piece in batch]
    least = reduce(np.minimum, (block.min(axis=1) for block in blocks))
    most = reduce(np.maximum, (block.max(axis=1) for block in blocks))
    # An offset that overflowed would turn into NaN, and from there into any bin.
    for low, high, h in zip(least.tolist(), most.tolist(), windows.bandwidth.tolist(), strict=True):
        if not math.isfinite(8 * (abs(low) + abs(high) + windows.cut * h) / min(h, 1)):
            raise ValueError(
                f"{name} must be finite, with no NaN, and far from overflow with bandwidth {h:g}"
            )
    return least, most
