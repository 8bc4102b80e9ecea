"""Sort a sample by its first coordinate, in time that stays about linear once it outgrows the cache.

An argsort of millions of points, and the gathers after it, miss the cache at every step. So first deal the
points into ranges of x_1, which writes a few streams in order, and then sort each range within the cache.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fastrates.arrays import Floats
from fastrates.compiled import kernel

RANGE_POINTS = 2**14
MOST_RANGES = 1024


def sorted_columns(X: Floats, y: Floats) -> Floats:
    """Shape (d + 1, n): each coordinate and then the labels, in the order of x_1."""
    columns = np.empty((X.shape[1] + 1, len(y)))
    ends = _deal(X, y, min(MOST_RANGES, 1 + len(y) // RANGE_POINTS), columns)
    for start, stop in pairwise(ends):
        part = columns[:, start:stop]
        part[:] = part.take(np.argsort(part[0]), axis=1)
    return columns


@kernel("i8[::1](f8[:, :], f8[:], i8, f8[:, ::1])")
def _deal(X: Floats, y: Floats, ranges: int, columns: Floats) -> NDArray[np.int64]:
    """Fill `columns` range by range, and return where each range starts and the last one ends."""
    n, d = X.shape
    # The first points set the ranges, and the two outer ones take whatever lies beyond.
    low, high = X[:256, 0].min(), X[:256, 0].max()
    scale = ranges / (high - low) if high - low > 1e-300 else 0.0
    number, ends = np.empty(n, np.uint16), np.zeros(ranges + 1, np.int64)
    for i in range(n):
        number[i] = min(max((X[i, 0] - low) * scale, 0.0), ranges - 1.0)
        ends[number[i] + 1] += 1
    ends = np.cumsum(ends)
    for j in range(d + 1):
        source, free = X[:, j] if j < d else y, ends.copy()
        for i in range(n):
            columns[j, free[number[i]]] = source[i]
            free[number[i]] += 1
    return ends
