"""The conditional risk: the mean of a linear rule's excess risk over the labels, given the sample's X.

    E[excess | X] = E_x[2|g(x)| · P(Σ ℓ_i(x)·Y_i is on the wrong side of 1/2 | X)]

It has the mean of the excess risk, and none of the variance that the labels bring.
"""

from typing import Any

import numpy as np

from fastrates.arrays import Floats
from fastrates.estimators.base import Weights
from fastrates.simulation.crossing import THRESHOLD, Crossings, Sums, crossing_chances
from fastrates.simulation.measurement import expected_mistakes

BLOCK_ENTRIES = 2**18


def stakes_of(g: Floats, masses: Floats) -> Floats:
    """What a mistake at each evaluation point adds to the excess risk, and then to the disagreement."""
    return np.array([2 * np.abs(g) * masses, (g != 0) * masses])


def conditional_columns(g: Floats, masses: Floats, crossings: Crossings) -> Floats:
    means, chances, errors = crossings
    risk, disagreement, shells = expected_mistakes(
        g, masses, np.where((means > THRESHOLD) == (g > 0), chances, 1 - chances)
    )
    return np.concatenate([(risk, disagreement, 2 * np.abs(g) @ (masses * errors)), shells])


def weighted_crossings(weights: Weights, eta: Floats, stakes: Floats) -> Crossings:
    """For a rule that hands over its weights. The first block is small, in case they are dense."""
    count = stakes.shape[1]
    found = Crossings(*np.zeros((3, count)))
    start, per_query = 0, len(eta)
    while start < count:
        rows = slice(start, min(start + max(4, BLOCK_ENTRIES // per_query), count))
        sums = _sums(weights(rows), eta)
        found.means[rows] = sums.means
        found.chances[rows], found.errors[rows] = crossing_chances(sums, stakes[:, rows], stakes @ found.chances)
        start, per_query = rows.stop, len(sums.eta) // len(sums.means) + 1
    return found


def _sums(matrix: Any, eta: Floats) -> Sums:
    count = matrix.shape[0]
    if isinstance(matrix, np.ndarray):
        matrix = np.asarray(matrix)
        starts, values, chances = np.arange(count + 1) * len(eta), matrix.ravel(), np.tile(eta, count)
    else:
        matrix = matrix.tocsr()
        starts, values, chances = matrix.indptr.astype(np.int64), matrix.data, eta.take(matrix.indices)
    return Sums(starts, np.require(values, np.float64, "CW"), chances, matrix @ eta, np.ones(count))
