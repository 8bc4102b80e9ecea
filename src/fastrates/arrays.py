"""Names for the arrays that the layers pass to each other."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Chunks: TypeAlias = Iterable[tuple[Floats, Floats]]
"""A sample in pieces: X of shape (rows, d) and its responses."""
