"""Sort points into a box of equal bins, and list the runs of them that each window meets.

Bins are numbered so that a line of them along the last of `axes` is one run of the sorted table. A window
crosses a few such lines. In each, it covers a stretch of bins wholly, and cuts the bins at either end.
"""

import math
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastrates.arrays import Floats, Integers
from fastrates.compiled import kernel, read_only
from fastrates.smoothing.summand import Pieces, batch_size

Bins: TypeAlias = NDArray[np.uint32]

PADDING = 8
"""A table has this many finite entries after its last, for the final load of a vector to read."""
SLACK = 1e-6
"""In bins: far more than the rounding of a position, so that no point within reach is missed."""
INSIDE = 1 - 1e-4
"""A whole bin stays this far inside the window. At the very edge, 1 − u² from moments would cancel."""
RUNS_AT_ONCE = 1 << 14


class Binning(NamedTuple):
    """Along feature j, the point x lies in bin ⌊(x − origin[j])·density[j]⌋ of `shape[j]`."""

    origin: Floats
    density: Floats
    shape: Integers
    axes: Integers

    @property
    def size(self) -> int:
        return math.prod(self.shape.tolist())


class Runs(NamedTuple):
    """Query q has the (start, stop) pairs `bounds[ends[q]:ends[q + 1]]`."""

    bounds: Integers
    ends: Integers

    def grouped(self, group: int, first: int) -> "Runs":
        """Split each run into single bins, whole groups, and single bins. Group k is entry `first` + k."""
        if not group:
            return self
        start, stop = self.bounds[: self.ends[-1]].T
        left = -(-start // group)
        right = np.maximum(stop // group, left)
        thirds = start, np.minimum(left * group, stop), first + left, first + right, right * group, stop
        return Runs(np.column_stack(thirds).reshape(-1, 2), 3 * self.ends)


def locate(binning: Binning, batch: Pieces) -> tuple[list[Bins], Integers]:
    """Each point's bin, piece by piece, and the count of each bin. One more is for those outside the box."""
    counts = np.zeros(binning.size + 1, dtype=np.int64)
    return [_locate(*binning, piece[0], counts) for piece in batch], counts


def sort_points(batch: Pieces, bins: list[Bins], counts: Integers) -> tuple[Floats, Integers]:
    """A table of the points in the box, bin by bin, and the column where each bin starts.

    Each entry of `bins` becomes the column of its point. That is the last start for a point outside the box.
    """
    table = np.empty((sum(map(len, batch[0])), batch_size(batch) + PADDING))
    starts = counts.cumsum() - counts
    cursors = starts.copy()
    for piece, places in zip(batch, bins, strict=True):
        _place(places, cursors)
        for row, target in zip(chain(*piece), table, strict=True):
            _scatter(row, places, target)
    table[:, starts[-1] : starts[-1] + PADDING] = 0
    return table, starts


def sorted_table(binning: Binning, batch: Pieces) -> tuple[Floats, Integers, list[Bins]]:
    """`locate` and `sort_points` in one: a new table, where its bins start, and the column of each point."""
    places, counts = locate(binning, batch)
    return *sort_points(batch, places, counts), places


def window_runs(
    binning: Binning, starts: Integers, queries: Floats, reach: Floats, spherical: bool, whole_bins: bool
) -> Iterator[tuple[slice, Runs, Runs]]:
    """For one block of queries after another: the runs of points to scan, and the runs of whole bins."""
    m = len(queries)
    lines = (len(starts) - 1) // int(binning.shape[binning.axes[-1]])
    room = min(2 * lines * m, 2 * lines + RUNS_AT_ONCE)
    bounds, ends = np.empty((2, room, 2), dtype=np.int64), np.zeros((2, m + 1), dtype=np.int64)
    scratch = np.empty((2, 3, lines))
    first = 0
    while first < m:
        last = _list_runs(
            *binning, starts, queries, reach, spherical, whole_bins, first, scratch, bounds, ends
        )
        edge, whole = map(Runs, bounds, ends[:, : last - first + 1])
        yield slice(first, last), edge, whole
        first = last


_BINNING = "f8[::1], f8[::1], i8[::1], i8[::1]"
_OUTPUTS = "f8[:, :, ::1], i8[:, :, ::1], i8[:, ::1]"


@kernel(f"u4[::1]({_BINNING}, {read_only(2)}, i8[::1])")
def _locate(
    origin: Floats,
    density: Floats,
    shape: Integers,
    axes: Integers,
    coordinates: Floats,
    counts: Integers,
) -> Bins:
    bins, outside = np.zeros(coordinates.shape[1], np.uint32), np.uint32(len(counts) - 1)
    for j in axes:
        low, scale, size = origin[j], density[j], np.uint32(shape[j])
        for i in range(len(bins)):
            position = (coordinates[j, i] - low) * scale
            in_box = (position >= 0) & (position < size) & (bins[i] != outside)
            bins[i] = np.uint32(bins[i] * size + np.int32(position)) if in_box else outside
    for index in bins:
        counts[index] += 1
    return bins


@kernel("void(u4[::1], i8[::1])")
def _place(bins: Bins, cursors: Integers) -> None:
    """Replace each bin by the point's place in the table. Points outside the box all land in the padding."""
    outside = len(cursors) - 1
    for i in range(len(bins)):
        index = bins[i]
        bins[i] = cursors[index]
        cursors[index] += index != outside


@kernel(f"void({read_only(1)}, u4[::1], f8[::1])")
def _scatter(row: Floats, places: Bins, target: Floats) -> None:
    for i in range(len(places)):
        target[places[i]] = row[i]


@kernel(f"i8({_BINNING}, i8[::1], {read_only(2, 'A')}, f8[::1], b1, b1, i8, {_OUTPUTS})")
def _list_runs(
    origin: Floats,
    density: Floats,
    shape: Integers,
    axes: Integers,
    starts: Integers,
    queries: Floats,
    reach: Floats,
    spherical: bool,
    whole_bins: bool,
    first: int,
    lines: Floats,
    bounds: Integers,
    ends: Integers,
) -> int:
    """List runs from query `first` on, until `bounds` is full, and return the next query."""

    def bound(position: float, size: int) -> int:
        return int(min(max(position, 0.0), size))

    scans = wholes = 0
    for q in range(first, len(queries)):
        # A line is its number, and the least and greatest squared distance of its points, in units of reach.
        side, count = 0, 1
        lines[0, 0, 0] = lines[0, 1, 0] = lines[0, 2, 0] = 0.0
        for step in range(len(axes)):
            j = axes[step]
            centre, radius, size = (queries[q, j] - origin[j]) * density[j], reach[j] * density[j], shape[j]
            low = bound(centre - radius - SLACK, size)
            high = bound(centre + radius + SLACK + 1, size)
            if step == len(axes) - 1:
                break
            grown, unit = 0, 1 / radius
            for line in range(count):
                for index in range(low, high):
                    distance = abs(index + 0.5 - centre)
                    near, far = max(distance - 0.5 - SLACK, 0.0) * unit, (distance + 0.5 + SLACK) * unit
                    lines[1 - side, 0, grown] = lines[side, 0, line] * size + index
                    if spherical:
                        near, far = near * near + lines[side, 1, line], far * far + lines[side, 2, line]
                    else:
                        near, far = 0.0, max(far * far, lines[side, 2, line])
                    lines[1 - side, 1, grown], lines[1 - side, 2, grown] = near, far
                    grown += near <= 1
            side, count = 1 - side, grown
        if max(scans + 2 * count, wholes + count) > bounds.shape[1]:
            return q
        for line in range(count):
            base, near, far = int(lines[side, 0, line]) * size, lines[side, 1, line], lines[side, 2, line]
            if spherical:
                half = radius * math.sqrt(1 - near) + SLACK
                low, high = bound(centre - half, size), bound(centre + half + 1, size)
            start = starts[base + low]
            if whole_bins and far < INSIDE:
                half = radius * (math.sqrt(INSIDE - far) if spherical else INSIDE) - SLACK
                left = base + bound(centre - half + 1, size)
                right = base + bound(centre + half, size)
                if starts[left] < starts[right]:
                    bounds[1, wholes, 0], bounds[1, wholes, 1] = left, right
                    bounds[0, scans, 0], bounds[0, scans, 1] = start, starts[left]
                    wholes += 1
                    scans += start < starts[left]
                    start = starts[right]
            bounds[0, scans, 0], bounds[0, scans, 1] = start, starts[base + high]
            scans += start < starts[base + high]
        ends[0, q - first + 1], ends[1, q - first + 1] = scans, wholes
    return len(queries)
