"""`partition`: the mean label in the cell of a grid, of width n^(−1/(2b+d)), b = min(β, 1).

Each replicate shifts the grid at random. A fixed grid would put an edge on a flat decision boundary at
some n and not at others, and the risk would jump with n instead of following a rate. Across a gap the
grid stays put, since a shifted one cuts slivers off the support, whose risk falls only like n^−2.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from fastrates.arrays import Floats
from fastrates.estimators.base import Asymptotics, LocalAverage, Rule
from fastrates.estimators.tuning import PositiveTuning, Tuned, width
from fastrates.estimators.windowed import WindowFit
from fastrates.families.base import Family


class Partition(LocalAverage):
    width: Tuned = PositiveTuning()
    """That of a cell, by default n^(−1/(2b+d)). Each replicate shifts the grid at random, except on `gap`."""

    def rule(self, family: Family) -> Rule:
        rule = AlignedCellMean if family.has_gap else CellMean
        return rule(
            width(self.width, family, self.smoothness(family), scale=1, centred=False) / 2, kernel="uniform"
        )


@dataclass(frozen=True)
class CellMean(WindowFit):
    """A cell is the uniform window about its centre."""

    shifted_apart: int = 0
    """So many of the first queries each have a grid of their own."""

    version = "cell_mean/1"
    is_random: ClassVar[bool] = True
    centred = False

    @property
    def tuning(self) -> dict[str, Any]:
        return {"width": 2 * self.bandwidth}

    def asymptotics(self, family: Family, extent: float = 1) -> Asymptotics:
        return super().asymptotics(family, extent / 2)  # a cell is twice the bandwidth wide

    def averaged(self, count: int) -> Self:
        return replace(self, shifted_apart=count)

    def origins(self, shape: tuple[int, ...], seed: int) -> Floats:
        """For each query, a corner of its grid, in units of a cell's width."""
        rng = np.random.default_rng(seed)
        origins = np.tile(rng.random(shape[1]), (shape[0], 1))
        rng.random(out=origins[: self.shifted_apart])
        return origins

    def centres(self, queries: Floats, seed: int) -> Floats:
        side, origin = 2 * self.bandwidth, self.origins(queries.shape, seed)
        return (np.floor(queries / side - origin) + origin + 0.5) * side


@dataclass(frozen=True)
class AlignedCellMean(CellMean):
    version = "aligned_cell_mean/1"
    is_random = False

    def origins(self, shape: tuple[int, ...], seed: int) -> Floats:
        # A window holds both of its edges. A hair's shift puts a point on an edge into one cell only.
        return np.full(shape, -1e-9)
