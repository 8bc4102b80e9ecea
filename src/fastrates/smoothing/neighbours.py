"""The rows of a sample that are nearest to each query: by brute force, or from a k-d tree once that pays."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastrates.arrays import Floats
from fastrates.compiled import kernel, read_only
from fastrates.smoothing.window import Integers

BLOCK_PAIRS = 1 << 18
TREE_COST = 60
"""Building a tree costs about as much as this many queries by brute force."""
FARTHEST = 1e4
"""A query is moved to within so many extents of the sample, or rounding would make all rows equally far."""


class Near(NamedTuple):
    """For each query, some rows and their distances, the nearest first."""

    rows: Integers
    distances: Floats

    def at(self, queries: Any) -> "Near":
        return Near(self.rows[queries], self.distances[queries])


def search_cost(n: int, d: int, count: int) -> float:
    """Rough nanoseconds to find `count` rows near one query."""
    return min(_tree_cost(d, count), _scan_cost(n, d, count))


def _tree_cost(d: int, count: int) -> float:
    return 50 * (count + 8) * (1 + 1.7 ** min(d, 100) / 5)


def _scan_cost(n: int, d: int, count: int) -> float:
    return n * (1.7 + 0.08 * d) + 10 * count


class Neighbours:
    """Distances in units of `scales`: Euclidean, or with `cubes` the largest over the features."""

    def __init__(self, X: Floats, scales: Floats, cubes: bool = False) -> None:
        sketch = X[:: 1 + len(X) // 100]
        self._centre, self._scales = np.sort(sketch, axis=0)[len(sketch) // 2], scales
        self.d, self.cubes, self._asked = len(scales), cubes, 0
        self._columns = np.ascontiguousarray(self._scaled(X, 1e100).T)
        self._limit = FARTHEST * (1 + np.abs(self._columns).max())

    @cached_property
    def points(self) -> Floats:
        """The sample in those units."""
        return np.ascontiguousarray(self._columns.T)

    def placed(self, queries: Floats) -> Floats:
        """Queries in those units, which the other methods take."""
        return np.ascontiguousarray(self._scaled(queries, self._limit))

    def distances(self, queries: Floats) -> Floats:
        """From each query to every row."""
        return np.sqrt(self._squares(queries))

    def nearest(self, queries: Floats, count: int) -> Near:
        """The `count` nearest rows, or all if there are fewer."""
        d, n = self._columns.shape
        count = min(count, n)
        self._asked += len(queries)
        if self._asked > TREE_COST and _tree_cost(d, count) < _scan_cost(n, d, count):
            distances, rows = self._tree.query(
                queries, np.arange(1, count + 1), p=np.inf if self.cubes else 2
            )
            return Near(rows, distances)
        near = Near(np.empty((len(queries), count), dtype=np.int64), np.empty((len(queries), count)))
        step, low_bits = 1 + BLOCK_PAIRS // n, (1 << n.bit_length()) - 1
        for start in range(0, len(queries), step):
            squares = self._squares(queries[start : start + step])
            # With the row's number in place of a distance's last bits, plain sorting finds the rows. That is
            # several times as fast as sorting indices.
            keys = squares.view(np.int64) & ~low_bits
            keys |= np.arange(n)
            if 2 * count < n:
                keys.partition(count)
                keys = keys[:, :count]
            rows = np.sort(keys)[:, :count] & low_bits
            near.rows[start : start + step] = rows
            near.distances[start : start + step] = squares.take(rows + n * np.arange(len(rows))[:, None])
        return Near(near.rows, np.sqrt(near.distances))

    def within(self, queries: Floats, radii: Floats, near: Near) -> Iterator[tuple[Integers, ...]]:
        """Groups of the queries, each as (queries, rows, starts, stops).

        `rows[q, starts[q] : stops[q]]` holds every row within the radius of the group's query q.
        """
        n, left = self._columns.shape[1], np.arange(len(queries))
        while True:
            count = near.rows.shape[1]
            stops = np.count_nonzero(near.distances <= radii[left, None], axis=1)
            done = (stops < count) | (count == n)
            yield left[done], near.rows if done.all() else near.rows[done], 0 * stops[done], stops[done]
            if not len(left := left[~done]):
                return
            if 256 * count > n or len(left) * count > 4 * BLOCK_PAIRS:
                break
            near = self.nearest(queries[left], 8 * count)
        axis, order, values = self._sorted
        centres, reach = queries[left, axis], radii[left] * (1 + 1e-9)
        slabs = values.searchsorted(centres - reach), values.searchsorted(centres + reach, "right")
        yield left, np.broadcast_to(order, (len(left), n)), *slabs

    @cached_property
    def _sorted(self) -> tuple[int, Integers, Floats]:
        """The feature with the widest spread, and the rows and its values in their order."""
        axis = int(np.median(np.abs(self._columns[:, :: 1 + len(self.points) // 100]), axis=1).argmax())
        order = np.argsort(self._columns[axis])
        return axis, order, self._columns[axis, order]

    def _scaled(self, X: Floats, limit: float) -> Floats:
        with np.errstate(over="ignore"):
            return ((X - self._centre) / self._scales).clip(-limit, limit)

    def _squares(self, queries: Floats) -> Floats:
        squares = np.zeros((len(queries), self._columns.shape[1]))
        _add_squares(queries, self._columns, self.cubes, squares)
        return squares

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import cKDTree

        return cKDTree(self.points, balanced_tree=False, compact_nodes=False)


@kernel(signature=f"void({read_only(2, 'A')}, {read_only(2)}, b1, f8[:, ::1])")
def _add_squares(queries: Floats, columns: Floats, cubes: bool, squares: Floats) -> None:
    for start in range(0, columns.shape[1], 1024):
        for q in range(len(queries)):
            target = squares[q, start : start + 1024]
            for j in range(len(columns)):
                x, values = queries[q, j], columns[j, start:]
                for i in range(len(target)):
                    square = (values[i] - x) * (values[i] - x)
                    target[i] = max(target[i], square) if cubes else target[i] + square
