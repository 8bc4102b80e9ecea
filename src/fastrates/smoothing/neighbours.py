"""The rows of a sample that are near each query, when each feature is measured in a scale of its own."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastrates.arrays import Floats, Integers
from fastrates.smoothing.binning import Runs
from fastrates.smoothing.tree import Tree

GAPS_AT_ONCE = 1 << 18
FARTHEST = 1e4
"""A query is moved to within so many extents of the sample, or rounding would make all rows equally far."""


class NearestRows(NamedTuple):
    """For each query, some rows and their distances, the nearest first. Both have the shape (m, count)."""

    rows: Integers
    distances: Floats

    def at(self, queries: Any) -> "NearestRows":
        """The lists of the queries that a mask, a slice or indices pick."""
        return NearestRows(self.rows[queries], self.distances[queries])


def search_cost(n: int, d: int, count: int) -> float:
    """Rough nanoseconds to find `count` rows near one query: the less of a tree's and a scan's.

    It sets how many rows cross-validation scores, so a change here changes fits.
    """
    return min(50 * (count + 8) * (1 + 1.7 ** min(d, 100) / 5), n * (1.7 + 0.08 * d) + 10 * count)


class NeighbourSearch:
    """Distances in units of `scales`: Euclidean, or with `cubes` the largest over the features."""

    def __init__(self, X: Floats, scales: Floats, cubes: bool = False) -> None:
        sketch = X[:: 1 + len(X) // 100]
        self._centre, self._scales = np.sort(sketch, axis=0)[len(sketch) // 2], scales
        self._cubes, self._limit = cubes, 1e100
        self.points = self.scaled(X)
        self._limit = FARTHEST * (1 + np.abs(self.points).max())

    def scaled(self, queries: Floats) -> Floats:
        """Queries in the units of `points`, as the other methods take them."""
        with np.errstate(over="ignore"):
            return np.ascontiguousarray(
                ((queries - self._centre) / self._scales).clip(-self._limit, self._limit)
            )

    def nearest(self, queries: Floats, count: int) -> NearestRows:
        """The `count` nearest rows, or all if there are fewer."""
        rows, squares = self._tree.nearest(queries, min(count, len(self.points)))
        return NearestRows(rows, np.sqrt(squares))

    def within(
        self, queries: Floats, radii: Floats, near: NearestRows
    ) -> Iterator[tuple[Integers, Integers, Runs]]:
        """Groups of the queries, each with a list of rows, and runs of it that hold all within the radii.

        The lists in `near` serve where they reach far enough, and the leaves of the tree elsewhere.
        """
        count, stops = near.rows.shape[1], np.count_nonzero(near.distances <= radii[:, None], axis=1)
        enough = (stops < count) | (count == len(self.points))
        (done,), (left,) = enough.nonzero(), (~enough).nonzero()
        bounds = np.column_stack([count * done, count * done + stops[done]])
        yield done, near.rows.ravel(), Runs(bounds, np.arange(len(done) + 1))
        step = 1 + GAPS_AT_ONCE // len(self._tree.leaves.starts)
        for start in range(0, len(left), step):
            group = left[start : start + step]
            yield (
                group,
                self._tree.order,
                self._tree.runs_within(queries[group], (radii[group] * (1 + 1e-9)) ** 2),
            )

    @cached_property
    def _tree(self) -> Tree:
        return Tree.of(self.points, cubes=self._cubes)
