"""Where the replicates of a study wait while its dataset is made, so that memory does not grow with them.

Each column of each job is appended to a temporary file, which stays in memory while it is small and has no
name, so nothing is left behind after a kill. A column of NaN is not written, and rows that repeat one
another point to the same bytes.
"""

from dataclasses import dataclass
from math import prod
from pathlib import Path
from tempfile import SpooledTemporaryFile
from threading import Lock
from typing import Any
from weakref import finalize

import numpy as np
from numpy.typing import NDArray

from fastrates.arrays import Floats

IN_MEMORY = 2**26
"""Bytes of replicates that a dataset holds as plain arrays."""
CHUNK = 2**18
"""Values in a chunk of a lazy variable."""


class Spool:
    def __init__(self, folder: Path | None) -> None:
        self._file = SpooledTemporaryFile(IN_MEMORY, dir=str(folder) if folder else None)  # noqa: SIM115
        self._lock = Lock()
        finalize(self, self._file.close)

    def append(self, values: Floats) -> tuple[int, int]:
        """The place of the values: where they start, and how many there are."""
        if np.isnan(values).all():
            return 0, 0
        start = self._file.seek(0, 2)
        self._file.write(values.data)
        return start, len(values)

    def read(self, places: NDArray[np.int64], replicates: int) -> Floats:
        """The values at each of an array of places, cut or padded with NaN to one length."""
        values = np.full((*places.shape[:-1], replicates), np.nan)
        with self._lock:
            for row, (start, count) in zip(
                values.reshape(-1, replicates), places.reshape(-1, 2).tolist(), strict=True
            ):
                self._file.seek(start)
                self._file.readinto(row[:count].data)
        return values


@dataclass
class Column:
    """One column of every job, as an array whose last dimension is the replicate."""

    spool: Spool
    places: NDArray[np.int64]
    replicates: int

    dtype = np.dtype(float)

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.places.shape[:-1], self.replicates

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, index: tuple[int | slice, ...]) -> Floats:
        jobs, draws = index[: self.ndim - 1], index[self.ndim - 1 :]
        return self.spool.read(self.places[jobs], self.replicates)[..., *draws]

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self[()],)  # another process cannot reach the file

    def lazy(self) -> Any:
        """A Dask array. No chunk spans two estimators, so what one of them lacks takes no space on disk."""
        import dask.array

        shape = self.shape
        fitting = (min(shape[i], max(1, CHUNK // prod(shape[i + 1 :]))) for i in range(1, self.ndim - 1))
        meta = np.empty((0,) * self.ndim)
        return dask.array.from_array(self, (1, *fitting, -1), name=False, fancy=False, meta=meta)
