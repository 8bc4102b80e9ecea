"""Keep a fitted sample, so that a few queries read only the slabs of it that their windows cross.

The first such call sorts a copy along one feature. That costs as much as tens of passes over the sample, so
calls with many queries or wide windows never ask for it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastrates.arrays import Floats, Integers
from fastrates.smoothing.sums import CUTS
from fastrates.smoothing.window import Chunk, Window

LEAST_ROWS = 1 << 15
MOST_QUERIES = 32
MOST_SHARE = 0.3


@dataclass(frozen=True)
class Slabs:
    window: Window
    chunk: Chunk

    def near(self, queries: Floats) -> list[Chunk]:
        """Disjoint chunks that hold every row with any weight at one of the queries."""
        if len(self.chunk[0]) < LEAST_ROWS or len(queries) > MOST_QUERIES:
            return [self.chunk]
        axis, sketch = self._sketch
        starts, stops = self._crossed(sketch, queries, axis)
        if (stops - starts).sum() > MOST_SHARE * len(sketch):
            return [self.chunk]
        starts, stops = self._crossed(self._sorted[0][:, axis], queries, axis)
        chunks = [
            tuple(part[a:b] for part in self._sorted) for a, b in zip(starts, stops, strict=True) if a < b
        ]
        # Even empty sums take their length from a row.
        return chunks or [tuple(part[:1] for part in self.chunk)]

    def _crossed(self, values: Floats, queries: Floats, axis: int) -> tuple[Integers, Integers]:
        """The stretch of the sorted values within reach of each query, and of none before it."""
        centres, reach = np.sort(queries[:, axis]), CUTS[self.window.kernel] * self.window.bandwidth[axis]
        starts, stops = values.searchsorted(centres - reach), values.searchsorted(centres + reach, "right")
        return np.maximum(starts, np.append(0, stops[:-1])), stops

    @cached_property
    def _sketch(self) -> tuple[int, Floats]:
        """The feature along which a window holds the fewest rows, and a sorted subsample of it."""
        X = self.chunk[0]
        columns = np.sort(X[:: len(X) // 1000].T)
        reached = [x.searchsorted(x + h).sum() for x, h in zip(columns, self.window.bandwidth, strict=True)]
        axis = int(np.argmin(reached))
        return axis, columns[axis]

    @cached_property
    def _sorted(self) -> Chunk:
        order = np.argsort(self.chunk[0][:, self._sketch[0]])
        return tuple(part.T.take(order, axis=-1).T for part in self.chunk)
