"""Where the replicates of a study wait while its dataset is made, so that memory does not grow with them.

Each column of each job is appended to a temporary file, which stays in memory while it is small and has no
name, so nothing is left behind after a kill. A column of NaN is not written, and rows that repeat one
another point to the same bytes.
"""

from math import prod
from pathlib import Path
from tempfile import SpooledTemporaryFile
from threading import Lock
from typing import Any
from weakref import finalize

import numpy as np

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

    def read(self, places: np.ndarray, replicates: int) -> Floats:
        """The values at each of an array of places, cut or padded with NaN to one length."""
        values = np.full((*places.shape[:-1], replicates), np.nan)
        with self._lock:
            for at in np.ndindex(places.shape[:-1]):
                start, count = places[at]
                self._file.seek(start)
                self._file.readinto(values[at][:count].data)
        return values


class Column:
    """One column of every job, as an array whose last dimension is the replicate."""

    dtype = np.dtype(float)

    def __init__(self, spool: Spool, places: np.ndarray, replicates: int) -> None:
        self._spool, self._places = spool, places
        self.shape, self.ndim = (*places.shape[:-1], replicates), places.ndim

    def __getitem__(self, index: tuple[int | slice, ...]) -> Floats:
        jobs, draws = index[: self.ndim - 1], index[self.ndim - 1 :]
        return self._spool.read(self._places[jobs], self.shape[-1])[..., *draws]

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self[()],)  # another process cannot reach the file

    def lazy(self) -> Any:
        """A Dask array. No chunk spans two estimators, so what one of them lacks takes no space on disk."""
        import dask.array

        fitting = (max(1, CHUNK // prod(self.shape[i:])) for i in range(2, self.ndim))
        return dask.array.from_array(self, (1, *fitting, -1), name=False, fancy=False, meta=np.ndarray)
