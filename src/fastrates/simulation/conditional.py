"""The conditional risk: the mean of a linear rule's excess risk over the labels, given the sample's X.

A plug-in rule compares η̂(x) = Σ ℓ_i(x)·Y_i with the thresholds of its problem, so

    E[excess | X] = Σ_thresholds E_x[stake(x) · P(η̂(x) is on the wrong side of the threshold | X)]

It has the mean of the excess risk, and none of the variance that the labels bring.
"""

from typing import Any

import numpy as np

from fastrates.arrays import Floats
from fastrates.estimators.base import Weights
from fastrates.problems.base import TIE, Cut
from fastrates.simulation.crossing import Crossings, Sums
from fastrates.simulation.measurement import shell_sums

BLOCK_ENTRIES = 2**18


def conditional_columns(margins: Floats, cuts: list[Cut], found: Any) -> Floats:
    """The risk, the disagreement, the error of the risk and its shells.

    The stakes include the points' weights, and `found` has the `Crossings` of each threshold.
    """
    totals = np.zeros((3, len(margins)))
    for cut, (means, chances, errors) in zip(cuts, found, strict=True):
        totals[:2] += cut.stakes * np.where((means > cut.threshold - TIE) == cut.above, chances, 1 - chances)
        totals[2] += cut.stakes[0] * errors
    return np.concatenate([totals.sum(axis=1), shell_sums(margins, totals[0])])


def blocks_of(weights: Weights, queries: int, n: int) -> list[slice]:
    """The queries in parts whose weights have a bounded size."""
    if queries * n <= BLOCK_ENTRIES:
        return [slice(0, queries)]
    entries = max(weights(slice(0, 1))[0].size, n // 1000, 1)  # other sparse rows may be far longer
    size = max(4, BLOCK_ENTRIES // entries)
    return [slice(start, min(start + size, queries)) for start in range(0, queries, size)]


def weighted_crossings(weights: Weights, eta: Floats, cuts: list[Cut], margins: Floats) -> list[Crossings]:
    """For each threshold, of a rule that hands over its weights."""
    found = [Crossings(*np.zeros((3, len(margins)))) for _ in cuts]
    for rows in sorted(blocks_of(weights, len(margins), len(eta)), key=lambda rows: abs(margins[rows]).min()):
        sums = _sums(*weights(rows), eta)
        for crossings, cut in zip(found, cuts, strict=True):
            crossings.settle(rows, sums, cut)
    return found


def _sums(matrix: Any, offset: Any, eta: Floats) -> Sums:
    count = matrix.shape[0]
    if isinstance(matrix, np.ndarray):
        starts, values, chances = np.arange(count + 1) * len(eta), matrix.ravel(), np.tile(eta, count)
    else:
        matrix = matrix.tocsr()
        starts, values, chances = matrix.indptr.astype(np.int64), matrix.data, eta.take(matrix.indices)
    return Sums(
        starts, np.require(values, np.float64, ["C", "W"]), chances, matrix @ eta + offset, np.ones(count)
    )
