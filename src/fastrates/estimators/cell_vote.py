"""`cell_vote`: a majority vote in each of the cells of `hypercube`, which attains its floor."""

from dataclasses import dataclass

import numpy as np

from fastrates.arrays import Floats
from fastrates.estimators.base import Estimator, Rule
from fastrates.estimators.partition import CellMean
from fastrates.families.base import Family
from fastrates.families.hypercube import Hypercube


class CellVote(Estimator):
    def rule(self, family: Family) -> Rule:
        if not isinstance(family, Hypercube):
            raise ValueError("cell_vote needs the cells of the family hypercube; elsewhere use partition")
        return AlignedCellMean(0.5 / family.q, kernel="uniform")


@dataclass(frozen=True)
class AlignedCellMean(CellMean):
    version = "aligned_cell_mean/1"

    def origin(self, d: int, seed: int) -> Floats:
        return np.zeros(d)
