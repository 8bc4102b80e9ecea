"""The conditional risk: the mean of a linear rule's excess risk over the labels, given the sample's X.

    E[excess | X] = E_x[2|g(x)| · P(Σ ℓ_i(x)·Y_i is on the wrong side of 1/2 | X)]

It has the mean of the excess risk, and none of the variance that the labels bring.
"""

import numpy as np

from fastrates.arrays import Floats
from fastrates.estimators.base import Weights
from fastrates.simulation.crossing import THRESHOLD, Crossings, Sums, crossing_chances
from fastrates.simulation.measurement import expected_mistakes

BLOCK_ENTRIES = 2**20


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
    """For a rule that hands over its weights. They are asked for in blocks, which may be dense."""
    from scipy.sparse import csr_array

    count = stakes.shape[1]
    found = Crossings(*np.zeros((3, count)))
    start, per_query = 0, len(eta)
    while start < count:
        rows = slice(start, min(start + max(1, BLOCK_ENTRIES // per_query), count))
        given = weights(rows)
        matrix = given if isinstance(given, csr_array) else csr_array(given)
        values = np.require(matrix.data, np.float64, "CW")
        found.means[rows] = matrix @ eta
        ones = np.ones(matrix.shape[0])
        sums = Sums(matrix.indptr.astype(np.int64), values, eta.take(matrix.indices), found.means[rows], ones)
        found.chances[rows], found.errors[rows] = crossing_chances(
            sums, stakes[:, rows], stakes @ found.chances
        )
        start, per_query = rows.stop, given.size // matrix.shape[0] + 1
    return found
