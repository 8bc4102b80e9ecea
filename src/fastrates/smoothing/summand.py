"""What is summed, and over which windows."""

from typing import NamedTuple, TypeAlias

import numpy as np

from fastrates.arrays import Floats, Integers
from fastrates.smoothing.window import Kernel, sums_length

Pieces: TypeAlias = list[list[Floats]]
"""A batch of points, chunk by chunk. A chunk has a column for each point, and rows for the coordinates, the
responses and any weights. It comes in one or more C-ordered blocks, of which the first has all coordinates.
"""


class Summand(NamedTuple):
    """The terms to sum at each query. Each summand has its own compiled loops, for any bandwidth."""

    d: int
    degree: int
    kernel: Kernel
    spherical: bool
    """Whether K depends on |u| alone, and is not a product over the features."""
    responses: int
    weighted: bool
    squared: bool = False

    @property
    def length(self) -> int:
        return sums_length(self.d, self.degree, self.responses)

    @property
    def power(self) -> int:
        """How many times the kernel has each factor 1 − u²."""
        return (self.kernel == "epanechnikov") + self.squared


class QueryWindows(NamedTuple):
    """A window at each query. Points more than `cut` bandwidths from it may be left out of its sums."""

    summand: Summand
    bandwidth: Floats
    cut: float
    queries: Floats
    """In Fortran order, as NumPy reduces contiguous columns far faster."""
    rows: Integers
    """Where the sums of each query go."""
    sums: Floats
    transforms: bool = True
    """Whether a fast transform may be tried."""

    def at(self, indices: Integers) -> "QueryWindows":
        return self._replace(queries=self.queries.T.take(indices, axis=1).T, rows=self.rows.take(indices))

    @property
    def reach(self) -> Floats:
        return self.cut * self.bandwidth

    @property
    def spread(self) -> Floats:
        """The extent of the queries, in units of the reach."""
        return np.ptp(self.queries, axis=0) / self.reach


def batch_size(batch: Pieces) -> int:
    return sum(piece[0].shape[1] for piece in batch)


def joined(batch: Pieces) -> Floats:
    """A copy of the batch in one block."""
    return np.block([list(blocks) for blocks in zip(*batch, strict=True)])
