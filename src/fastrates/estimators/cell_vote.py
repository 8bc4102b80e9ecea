"""`cell_vote`: a majority vote in each of the cells of `hypercube`, which attains its floor."""

from fastrates.estimators.base import Estimator, Rule
from fastrates.estimators.partition import AlignedCellMean
from fastrates.families.base import Family
from fastrates.families.hypercube import Hypercube


class CellVote(Estimator):
    def rule(self, family: Family) -> Rule:
        if not isinstance(family, Hypercube):
            raise ValueError("cell_vote needs the cells of the family hypercube; elsewhere use partition")
        return AlignedCellMean(0.5 / family.q, kernel="uniform")
