"""Nearest neighbours in one dimension, where they are a run of the sorted sample."""

from typing import NamedTuple, Self

import numpy as np

from fastrates.arrays import Floats, Integers
from fastrates.compiled import kernel, read_only
from fastrates.estimators.sorting import sorted_columns

CACHED_POINTS = 2**20
"""Up to so many, a sample stays in the cache, and a plain argsort is the quickest way to sort it."""


class SortedLine(NamedTuple):
    x: Floats
    """Sorted, with −∞ before and ∞ after."""
    ones: Floats
    """The sum of the labels before each point, and of all."""
    order: Integers

    @classmethod
    def of(cls, X: Floats, y: Floats) -> Self:
        if len(y) > CACHED_POINTS:
            x, labels, order = sorted_columns(X, y, np.arange(len(y), dtype=float))
        else:
            order = X[:, 0].argsort()
            x, labels = X[:, 0].take(order), y.take(order)
        return cls(
            np.concatenate([[-np.inf], x, [np.inf]]), np.append(0, labels.cumsum()), np.asarray(order, int)
        )

    def runs(self, queries: Floats, k: int) -> Integers | None:
        """Where the k nearest points to each query start, or None if any has a tie for the last place."""
        first = np.searchsorted(self.x[1 : -1 - k] + self.x[1 + k : -1], 2 * queries)
        return first if _has_no_tie(self.x, queries, first, k) else None

    def left_out_errors(self, ks: Integers) -> Floats | None:
        """For each k, the sum of squared errors of the mean of k other labels. None if any tie."""
        y, errors = np.diff(self.ones), []
        for k in ks:
            if (first := self.runs(self.x[1:-1], k + 1)) is None:
                return None
            error = (self.ones.take(first + k + 1) - self.ones.take(first) - y) / k - y
            errors.append(error @ error)
        return np.array(errors)


@kernel(f"b1(f8[::1], {read_only(1, 'A')}, i8[::1], i8)")
def _has_no_tie(x: Floats, queries: Floats, first: Integers, k: int) -> bool:
    """Whether both ends of each run are nearer to its query than the points just outside it."""
    for i, query in enumerate(queries):
        inside = max((x[first[i] + 1] - query) ** 2, (x[first[i] + k] - query) ** 2)
        if inside >= min((x[first[i]] - query) ** 2, (x[first[i] + k + 1] - query) ** 2):
            return False
    return True
