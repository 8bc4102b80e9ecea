"""`partition`: the mean label in the cell of a grid, of width n^(−1/(2b+d)), b = min(β, 1).

Each replicate shifts the grid at random. A fixed grid would put an edge on a flat decision boundary at
some n and not at others, and the risk would jump with n instead of following a rate.
"""

from dataclasses import dataclass

import numpy as np

from fastrates.arrays import Floats
from fastrates.estimators.base import LocalAverage, Rule
from fastrates.estimators.tuning import PositiveTuning, Tuned, width
from fastrates.estimators.windowed import WindowFit
from fastrates.families.base import Family


class Partition(LocalAverage):
    width: Tuned = PositiveTuning()

    def rule(self, family: Family) -> Rule:
        return CellMean(width(self.width, family, self.smoothness(family), scale=1) / 2, kernel="uniform")


@dataclass(frozen=True)
class CellMean(WindowFit):
    """A cell is the uniform window about its centre."""

    version = "cell_mean/1"

    def is_predictable(self, d: int) -> bool:
        return False

    def origin(self, d: int, seed: int) -> Floats:
        """A corner of the grid, in units of a cell's width."""
        return np.random.default_rng(seed).random(d)

    def centres(self, queries: Floats, seed: int) -> Floats:
        d = queries.shape[1]
        side, origin = 2 * np.array(self.window(d).bandwidth), self.origin(d, seed)
        return (np.floor(queries / side - origin) + origin + 0.5) * side
