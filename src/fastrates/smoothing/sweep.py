"""Add batches of points to the window sums of a fixed set of queries.

Each batch is sorted into a binning. Bins that a window's edge cuts are scanned at once. Bins that it covers
wholly only gather moments, from batch to batch, and those are shifted to the queries once, at the end. A wide
window thus costs in proportion to its edge, not its volume. Where it covers long lines of bins, as in one
dimension, groups of neighbouring bins gather moments too.
"""

import math
from collections.abc import Callable, Iterable
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from fastrates.arrays import Floats
from fastrates.smoothing.binning import Piece, locate, sort_points, window_runs
from fastrates.smoothing.lanes import PADDING, summation
from fastrates.smoothing.plan import MAX_UNROLLED, plan_binning
from fastrates.smoothing.terms import BinTerms, MomentTerms, PointTerms, Summand, moment_exponents
from fastrates.smoothing.tiles import tiled_summation
from fastrates.smoothing.window import Integers

STREAM_BATCHES = 8
"""How many batches to plan for, when all that is known is that more will come."""


class Task(NamedTuple):
    """Points more than `cut` bandwidths from a query may be left out of its sums."""

    summand: Summand
    bandwidth: Floats
    cut: float
    queries: Floats

    @property
    def reach(self) -> Floats:
        return self.cut * self.bandwidth

    @property
    def spread(self) -> Floats:
        """The extent of the queries, in units of the reach. NumPy reduces contiguous columns far faster."""
        return np.ptp(np.asfortranarray(self.queries), axis=0) / self.reach


def sweep_batches(task: Task, batches: Iterable[tuple[list[Piece], bool]]) -> Floats:
    """The window sums of batches, each paired with whether more follow."""
    sums = np.zeros((len(task.queries), task.summand.length))
    columns = np.ascontiguousarray(task.queries.T)
    first, last = _limits([columns], task, "queries")
    first, last = first - task.reach, last + task.reach
    sweep = None
    for batch, more in batches:
        least, most = _limits([piece[0] for piece in batch], task, "X")
        low, high = np.maximum(least, first), np.minimum(most, last)
        if (low > high).any():
            continue
        if sweep is None or (low < sweep.low).any() or (high > sweep.high).any():
            if sweep:
                sweep.finish()
            if more:
                # Later batches reach a little further, and should not need a new binning for that.
                low, high = low - 0.01 * (high - low), high + 0.01 * (high - low)
            sweep = _Sweep(task, low, high, _size(batch), more, sums)
        sweep.add(batch)
        del batch  # so that the next one is drawn into memory that is still in the cache
    if sweep:
        sweep.finish()
    return sums


class _Sweep:
    """One binning, and the moments gathered in its bins."""

    def __init__(self, task: Task, low: Floats, high: Floats, n: int, more: bool, sums: Floats) -> None:
        summand, m = task.summand, len(task.queries)
        self.task, self.low, self.high, self.sums = task, low, high, sums
        batches = STREAM_BATCHES if more else 1
        plan = plan_binning(summand, low, high, task.bandwidth, task.cut, n, m, batches)
        self.binning, self.whole_bins, self.group = plan
        self.size = math.prod(self.binning.shape.tolist())
        self.order = None
        if n * (summand.d + 1) > 1 << 16:
            # Neighbouring queries, taken in turn, find their points still in the cache.
            bins = locate(self.binning, np.ascontiguousarray(task.queries.T), self._no_counts())
            self.order = np.argsort(bins) if (bins[1:] < bins[:-1]).any() else None
        self.queries = task.queries if self.order is None else task.queries.take(self.order, axis=0)
        self.partial = sums if self.order is None else np.zeros_like(sums)
        self.table = np.empty((summand.d + summand.responses + summand.weighted, 0))
        if self.whole_bins:
            # The span of each bin, and then of each group, in bins.
            steps = [1, self.group] if self.group else [1]
            edges = [np.arange(0, self.size + 1, step) for step in steps]
            self.spans = np.vstack([np.column_stack([edge[:-1], edge[1:]]) for edge in edges])
            self.moments = np.zeros((len(self.spans), sum(map(len, moment_exponents(summand)))))
            self.anchors, self.counts = np.zeros((len(self.spans), summand.d)), self._no_counts()
            self.anchored = np.zeros(len(self.spans), dtype=np.bool_)

    def add(self, batch: list[Piece]) -> None:
        counts, n = self._no_counts(), _size(batch)
        bins = [locate(self.binning, piece[0], counts) for piece in batch]
        if self._is_crowded(counts[:-1], n):
            self.sums += _bisected(self.task, batch)
            return
        if self.table.shape[1] < n + PADDING:
            self.table = np.empty((len(self.table), n + PADDING))
        starts = sort_points(batch, bins, counts, self.table)
        self._sum_runs(self.table, starts, of_bins=False)
        if self.whole_bins:
            summand, bandwidth = self.task.summand, self.task.bandwidth
            runs, ends = starts[self.spans], np.arange(len(self.spans) + 1)
            (fresh,) = ((runs[:, 0] < runs[:, 1]) & ~self.anchored).nonzero()
            self.anchors[fresh], self.anchored[fresh] = self.table[: summand.d, runs[fresh, 0]].T, True
            self.counts += counts
            _compiled(MomentTerms, summand)(self.table, self.anchors, bandwidth, runs, ends, self.moments)

    def finish(self) -> None:
        if self.whole_bins:
            d = self.task.summand.d
            table = np.zeros((d + self.moments.shape[1], len(self.spans) + PADDING))
            table[:d, :-PADDING], table[d:, :-PADDING] = self.anchors.T, self.moments.T
            self._sum_runs(table, self.counts.cumsum() - self.counts, of_bins=True)
        if self.order is not None:
            self.sums[self.order] += self.partial

    def _no_counts(self) -> Integers:
        return np.zeros(self.size + 1, dtype=np.int64)

    def _sum_runs(self, table: Floats, starts: Integers, of_bins: bool) -> None:
        summand, bandwidth, reach = self.task.summand, self.task.bandwidth, self.task.reach
        add = _compiled(BinTerms if of_bins else PointTerms, summand)
        runs = window_runs(self.binning, starts, self.queries, reach, summand.spherical, self.whole_bins)
        for block, edge, whole in runs:
            if of_bins and self.group:
                whole = whole.grouped(self.group, self.size)
            add(table, self.queries[block], bandwidth, *(whole if of_bins else edge), self.partial[block])

    def _is_crowded(self, counts: Integers, n: int) -> bool:
        """Whether the points huddle in a few bins, as beside a far outlier, so that bisecting pays."""
        m = len(self.queries)
        if m * n < 1 << 22 or not (in_box := counts.sum()):
            return False
        company = counts @ counts / in_box
        huddled = company > 8 * in_box / self.size and m * company > 32 * n
        return bool(huddled and self.task.spread.max() > 4)


def _bisected(task: Task, batch: list[Piece]) -> Floats:
    """The sums of one batch, with a binning for each half of the queries."""
    axis = task.spread.argmax()
    along, reach = task.queries[:, axis], task.reach[axis]
    middle = len(along) // 2
    sums = np.zeros((len(along), task.summand.length))
    for half in np.split(np.argpartition(along, middle), [middle]):
        queries = task.queries.take(half, axis=0)
        low, high = queries[:, axis].min() - reach, queries[:, axis].max() + reach
        masks = [(piece[0][axis] >= low) & (piece[0][axis] <= high) for piece in batch]
        near = [
            [rows.compress(mask, axis=1) for rows in piece]
            for piece, mask in zip(batch, masks, strict=True)
            if mask.any()
        ]
        if near:
            sums[half] = sweep_batches(task._replace(queries=queries), [(near, False)])
    return sums


@cache
def _compiled(formula: type[PointTerms | MomentTerms | BinTerms], summand: Summand) -> Callable[..., None]:
    if max(summand.length, 4 * summand.d) > MAX_UNROLLED:
        return tiled_summation(summand)
    return summation(formula(summand))


def _size(batch: list[Piece]) -> int:
    return sum(piece[0].shape[1] for piece in batch)


def _limits(blocks: list[Floats], task: Task, name: str) -> tuple[Floats, Floats]:
    least = reduce(np.minimum, (block.min(axis=1) for block in blocks))
    most = reduce(np.maximum, (block.max(axis=1) for block in blocks))
    # An offset that overflowed would turn into NaN, and from there into any bin.
    for low, high, h in zip(least.tolist(), most.tolist(), task.bandwidth.tolist(), strict=True):
        if not math.isfinite(8 * (abs(low) + abs(high) + task.cut * h) / min(h, 1)):
            raise ValueError(
                f"{name} must be finite, with no NaN, and far from overflow with bandwidth {h:g}"
            )
    return least, most
