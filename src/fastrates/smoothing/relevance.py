"""Which features matter: scales under which a row's nearest neighbours predict it best.

A pilot averages each row's k nearest neighbours, with weights ρ − r² that vanish at the next one. Every row
gives the derivative of its own squared error in the logarithm of each feature's scale. The mean of these
derivatives over its standard error is a t statistic. A scale moves only by as much as that statistic exceeds
what chance would give, so a small or noisy sample leaves the features as they were.
"""

import math

import numpy as np

from fastrates.arrays import Floats
from fastrates.smoothing.neighbours import NeighbourSearch
from fastrates.smoothing.sample import Sample

ROUNDS = 6
PILOT_NEIGHBORS = 24


def octaves_to_narrow(pilot: Sample, scales: Floats, scored: int) -> Floats:
    """By how many octaves to narrow each feature's scale, judged on the first `scored` rows of the pilot."""
    count = min(round(math.sqrt(len(pilot.X))) + 2, PILOT_NEIGHBORS)
    chance = 1 + 0.4 * math.log(len(scales))  # the more features, the larger the largest t by chance
    octaves = np.zeros(len(scales))
    for _ in range(ROUNDS):
        derivatives = _derivatives(pilot, NeighbourSearch(pilot.X, scales / 2**octaves), scored, count)
        noise = np.linalg.norm(derivatives, axis=0)
        t = -derivatives.sum(axis=0) / (noise + 1e-9 * noise.max() + 1e-300)
        step = np.round(4 * np.sign(t) * (0.75 * (np.abs(t) - chance)).clip(0, 1)) / 4
        if not step.any():
            break
        octaves += step
    return octaves


def _derivatives(pilot: Sample, neighbours: NeighbourSearch, scored: int, count: int) -> Floats:
    """Up to a factor, the derivative of each row's squared error as each feature's scale narrows."""
    points, responses = neighbours.points, pilot.Y.shape[1]
    columns, values = pilot.Y.argmax(axis=1), pilot.Y.sum(axis=1)
    near = neighbours.nearest(points[:scored], count + 2)
    rows, own = near.rows[:, 1:-1], np.arange(len(near.rows))[:, None]
    edges = np.square(near.distances[:, -1:])
    groups = np.arange(len(points)) if pilot.groups is None else pilot.groups
    masses = pilot.masses[rows] * (groups[rows] != groups[own])
    weights = masses * (edges * (1 - 1e-9) - np.square(near.distances[:, 1:-1])).clip(0)
    masses *= weights > 0
    totals = weights.sum(axis=1, keepdims=True) + 1e-300
    places = own * responses + columns[rows]
    fits = np.bincount(places.ravel(), (weights / totals * values[rows]).ravel(), len(own) * responses)
    fits = fits.reshape(-1, responses)
    residuals = (fits - pilot.Y[:scored]) * pilot.masses[:scored, None]
    # How much each row's error grows with the weight of each of its neighbours.
    effects = (
        masses / totals * (residuals.take(places) * values[rows] - (residuals * fits).sum(1, keepdims=True))
    )
    squares = points.take(rows, axis=0)
    squares -= points[:scored, None]
    squares *= squares
    spread, pull = np.moveaxis(np.stack([masses, effects], axis=1) @ squares, 1, 0)
    # The edge moves out by the feature's share of the squared distances.
    shares = spread / (spread.sum(axis=1, keepdims=True) + 1e-300)
    return shares * edges * effects.sum(axis=1, keepdims=True) - pull
