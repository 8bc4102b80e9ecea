"""Add batches of points to the window sums of a fixed set of queries.

Each batch is sorted into a grid. Cells that a window's edge cuts are scanned at once. Cells that it covers
wholly only gather moments, from batch to batch, and those are shifted to the queries once, at the end. A wide
window thus costs in proportion to its edge, not its volume.
"""

import math
from collections.abc import Callable, Iterable
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from fastrates.arrays import Floats
from fastrates.smoothing.grid import Piece, locate, sort_points, window_runs
from fastrates.smoothing.lanes import PADDING, summation
from fastrates.smoothing.plan import MAX_UNROLLED, plan_grid
from fastrates.smoothing.terms import CellTerms, Layout, MomentTerms, PointTerms, moment_exponents
from fastrates.smoothing.tiles import tiled_summation
from fastrates.smoothing.window import Integers

STREAM_BATCHES = 8
"""How many batches to plan for, when all that is known is that more will come."""


class Task(NamedTuple):
    """Points more than `cut` bandwidths from a query may be left out of its sums."""

    layout: Layout
    bandwidth: Floats
    cut: float
    queries: Floats

    @property
    def reach(self) -> Floats:
        return self.cut * self.bandwidth


def sweep_batches(task: Task, batches: Iterable[tuple[list[Piece], bool]]) -> Floats:
    """The window sums of batches, each paired with whether more follow."""
    sums = np.zeros((len(task.queries), task.layout.length))
    columns = np.ascontiguousarray(task.queries.T)
    first, last = _limits([columns], "queries")
    first, last = first - task.reach, last + task.reach
    sweep = None
    for batch, more in batches:
        least, most = _limits([piece[0] for piece in batch], "X")
        low, high = np.maximum(least, first), np.minimum(most, last)
        if (low > high).any():
            continue
        if sweep is None or (low < sweep.low).any() or (high > sweep.high).any():
            if sweep:
                sweep.finish()
            if more:
                # Later batches reach a little further, and should not need a new grid for that.
                low, high = low - 0.01 * (high - low), high + 0.01 * (high - low)
            sweep = _Sweep(task, low, high, _size(batch), more, sums)
        sweep.add(batch)
    if sweep:
        sweep.finish()
    return sums


class _Sweep:
    """One grid, and the moments gathered in its cells."""

    def __init__(self, task: Task, low: Floats, high: Floats, n: int, more: bool, sums: Floats) -> None:
        layout, m = task.layout, len(task.queries)
        self.task, self.low, self.high, self.sums = task, low, high, sums
        batches = STREAM_BATCHES if more else 1
        self.grid, self.whole_cells = plan_grid(layout, low, high, task.bandwidth, task.cut, n, m, batches)
        self.size = math.prod(self.grid.shape.tolist())
        self.order = None
        if n * (layout.d + 1) > 1 << 16:
            # Neighbouring queries, taken in turn, find their points still in the cache.
            cells = locate(self.grid, np.ascontiguousarray(task.queries.T), self._no_counts())
            self.order = np.argsort(cells)
        self.queries = task.queries if self.order is None else task.queries[self.order]
        self.partial = sums if self.order is None else np.zeros_like(sums)
        self.table = np.empty((layout.d + layout.responses + layout.weighted, 0))
        if self.whole_cells:
            self.moments = np.zeros((self.size, sum(map(len, moment_exponents(layout)))))
            self.anchors, self.counts = np.zeros((self.size, layout.d)), self._no_counts()

    def add(self, batch: list[Piece]) -> None:
        counts, n = self._no_counts(), _size(batch)
        cells = [locate(self.grid, piece[0], counts) for piece in batch]
        if self._is_crowded(counts[:-1], n):
            self.sums += _bisected(self.task, batch)
            return
        if self.table.shape[1] < n + PADDING:
            self.table = np.empty((len(self.table), n + PADDING))
        starts = sort_points(batch, cells, counts, self.table)
        self._sum_runs(self.table, starts, of_cells=False)
        if self.whole_cells:
            layout, bandwidth = self.task.layout, self.task.bandwidth
            (fresh,) = ((counts[:-1] > 0) & (self.counts[:-1] == 0)).nonzero()
            self.anchors[fresh] = self.table[: layout.d, starts[fresh]].T
            self.counts += counts
            runs, ends = np.column_stack([starts[:-1], starts[1:]]), np.arange(self.size + 1)
            _compiled(MomentTerms, layout)(self.table, self.anchors, bandwidth, runs, ends, self.moments)

    def finish(self) -> None:
        if self.whole_cells:
            d = self.task.layout.d
            table = np.zeros((d + self.moments.shape[1], self.size + PADDING))
            table[:d, : self.size], table[d:, : self.size] = self.anchors.T, self.moments.T
            self._sum_runs(table, self.counts.cumsum() - self.counts, of_cells=True)
        if self.order is not None:
            self.sums[self.order] += self.partial

    def _no_counts(self) -> Integers:
        return np.zeros(self.size + 1, dtype=np.int64)

    def _sum_runs(self, table: Floats, starts: Integers, of_cells: bool) -> None:
        layout, bandwidth, reach = self.task.layout, self.task.bandwidth, self.task.reach
        add = _compiled(CellTerms if of_cells else PointTerms, layout)
        runs = window_runs(self.grid, starts, self.queries, reach, layout.spherical, self.whole_cells)
        for block, edge, whole in runs:
            add(table, self.queries[block], bandwidth, *(whole if of_cells else edge), self.partial[block])

    def _is_crowded(self, counts: Integers, n: int) -> bool:
        """Whether the points huddle in a few cells, as beside a far outlier, so that bisecting pays."""
        m = len(self.queries)
        if m * n < 1 << 22 or not (on_grid := counts.sum()):
            return False
        company = counts @ counts / on_grid
        huddled = company > 8 * on_grid / self.size and m * company > 32 * n
        return bool(huddled and (np.ptp(self.queries, axis=0) > 4 * self.task.reach).any())


def _bisected(task: Task, batch: list[Piece]) -> Floats:
    """The sums of one batch, with a grid for each half of the queries' box."""
    axis = (np.ptp(task.queries, axis=0) / task.reach).argmax()
    along, reach = task.queries[:, axis], task.reach[axis]
    lower = along - along.min() < along.max() - along
    sums = np.zeros((len(along), task.layout.length))
    for half in (lower, ~lower):
        low, high = along[half].min() - reach, along[half].max() + reach
        masks = [(piece[0][axis] >= low) & (piece[0][axis] <= high) for piece in batch]
        near = [
            [rows.compress(mask, axis=1) for rows in piece]
            for piece, mask in zip(batch, masks, strict=True)
            if mask.any()
        ]
        if near:
            sums[half] = sweep_batches(task._replace(queries=task.queries[half]), [(near, False)])
    return sums


@cache
def _compiled(formula: type[PointTerms | MomentTerms | CellTerms], layout: Layout) -> Callable[..., None]:
    if max(layout.length, 4 * layout.d) > MAX_UNROLLED:
        return tiled_summation(layout)
    return summation(formula(layout))


def _size(batch: list[Piece]) -> int:
    return sum(piece[0].shape[1] for piece in batch)


def _limits(blocks: list[Floats], name: str) -> tuple[Floats, Floats]:
    least = reduce(np.minimum, (block.min(axis=1) for block in blocks))
    most = reduce(np.maximum, (block.max(axis=1) for block in blocks))
    if not all(map(math.isfinite, least.tolist() + most.tolist())):
        raise ValueError(f"{name} must be finite, with no NaN")
    return least, most
