"""The conditional risk: the mean of a linear rule's excess risk over the labels, given the sample's X.

    E[excess | X] = E_x[2|g(x)| · P(Σ ℓ_i(x)·Y_i is on the wrong side of 1/2 | X)]

It has the mean of the excess risk, and none of the variance that the labels bring.
"""

from typing import Any

import numpy as np

from fastrates.arrays import Floats
from fastrates.estimators.base import Prediction
from fastrates.simulation.crossing import THRESHOLD, Crossings, Sums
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


def weighted_crossings(prediction: Prediction, eta: Floats, g: Floats, masses: Floats) -> Crossings:
    """For a rule that hands over its weights, which are asked for in blocks of bounded size."""
    if not (weights := prediction.weights):  # its realised mistakes have the same mean
        return Crossings(prediction.labels[: len(g)].astype(float), *np.zeros((2, len(g))))
    found, stakes = Crossings(*np.zeros((3, len(g)))), stakes_of(g, masses)
    entries = max(weights(slice(0, 1)).size, len(eta) // 1000, 1)  # other sparse rows may be far longer
    size = max(4, BLOCK_ENTRIES // entries)
    blocks = [slice(start, min(start + size, len(g))) for start in range(0, len(g), size)]
    for rows in sorted(blocks, key=lambda rows: np.abs(g[rows]).min()):
        found.settle(rows, _sums(weights(rows), eta), stakes)
    return found


def _sums(matrix: Any, eta: Floats) -> Sums:
    count = matrix.shape[0]
    if isinstance(matrix, np.ndarray):
        matrix = np.asarray(matrix)
        starts, values, chances = np.arange(count + 1) * len(eta), matrix.ravel(), np.tile(eta, count)
    else:
        matrix = matrix.tocsr()
        starts, values, chances = matrix.indptr.astype(np.int64), matrix.data, eta.take(matrix.indices)
    return Sums(starts, np.require(values, np.float64, ["C", "W"]), chances, matrix @ eta, np.ones(count))
