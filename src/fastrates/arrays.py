"""Names for the arrays that the layers pass to each other."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Chunks: TypeAlias = Iterable[tuple[Floats, Floats]]
"""A sample in pieces: X of shape (rows, d) and its responses."""


def labels_of(y: Floats) -> Floats:
    """Responses as one number each. Those of several classes travel as a column of 0 and 1 for each class."""
    return y if y.ndim == 1 else y @ np.arange(y.shape[1])
