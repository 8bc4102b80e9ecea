"""The distances of a sample when each feature is measured in a scale of its own."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from fastrates.arrays import Floats, Integers
from fastrates.smoothing.neighbours import NeighbourSearch
from fastrates.smoothing.sample import Sample
from fastrates.smoothing.window import Scales, Window

SKETCH_ROWS = 2048
RANKS = np.unique(np.geomspace(1, SKETCH_ROWS, 50).astype(np.int64))


class ScaledSample:
    """A sample without the features whose scale is infinite, and its distances in the shape of a window.

    `chunk` is what `window_sums` takes. Only `radius` needs `rows`, the sample in a random order.
    """

    def __init__(self, sample: Sample, scales: Scales, window: Window, rows: Any = None) -> None:
        self.features, self._rows, self._cubes = (
            np.flatnonzero(np.isfinite(scales)),
            rows,
            not window.spherical,
        )
        self.X = sample.X if len(self.features) == len(scales) else sample.X.T[self.features].T
        self.scales = np.array(scales)[self.features]
        unweighted = sample.weights is None or (sample.weights == 1).all()
        self.chunk = (self.X, sample.Y) if unweighted else (self.X, sample.Y, sample.masses)

    @cached_property
    def neighbours(self) -> NeighbourSearch:
        return NeighbourSearch(self.X, self.scales, self._cubes)

    def radius(self, count: float, dense: bool) -> float:
        """At what distance a row finds `count` others: a typical row, or one where the sample is `dense`."""
        counts, radii = self._radii[dense]
        within = min(max(count, counts[0]), counts[-1])
        power = 1 / (len(self.features) if count < within else min(len(self.features), 2))
        return float(np.interp(count, counts, radii) * (count / within) ** power)

    @cached_property
    def _radii(self) -> list[tuple[Floats, Floats]]:
        sketch = NeighbourSearch(self.X[self._rows[:SKETCH_ROWS]], self.scales).points
        n, size = len(self.X), len(sketch)
        ranks = np.append(RANKS[(size - 1 > RANKS) & ((RANKS >= 4) | (size == n))], size - 1)
        distances = cdist(sketch[:33], sketch, "chebyshev" if self._cubes else "euclidean")
        distances = np.sort(np.sort(distances)[:, ranks], axis=0)
        tables = []
        for radii in distances[len(distances) // 2], distances[len(distances) // 10]:
            # On a lattice, a radius stands for the count just before the rows at that distance come in.
            rises = radii > np.append(0, radii[:-1]) * (1 + 1e-6)
            tables.append(
                (ranks[rises] * n / size, radii[rises]) if rises.any() else (np.array([n]), np.ones(1))
            )
        return tables


def spreads(sample: Sample, rows: Integers) -> tuple[Floats, Floats]:
    """Each feature's standard deviation on the `rows`, which is infinite for a constant one, and its range.

    Far gaps are closed up, so that neither an outlier nor the distance between clusters hides their scale.
    """
    # The levels are irrational, so that none falls on a step, where rounding would decide.
    levels, found = (np.arange(64) + 2**-0.5) / 64, []
    for x in sample.X.T:
        # A rare feature can be constant on those rows alone.
        used = rows if (x[rows] != x[rows[0]]).any() else np.arange(len(x))
        order = used[np.argsort(x[used])]
        values, masses = x[order], sample.masses[order].cumsum()
        quantiles = values[masses.searchsorted(levels * masses[-1])]
        gaps, steps = values[1:] - values[:-1], quantiles[1:] - quantiles[:-1]
        if steps.any():
            usual = _median_gap(steps)
            deviation = usual * np.append(0, np.minimum(steps, 20 * usual) / usual).cumsum().std()
        else:
            deviation = _median_gap(gaps) if gaps.any() else math.inf
        found.append((deviation, np.minimum(gaps, 4 * deviation).sum()))
    deviations, ranges = np.array(found).T
    return deviations, ranges


def _median_gap(gaps: Floats) -> float:
    positive = np.sort(gaps[gaps > 0])
    return positive[(len(positive) - 1) // 2]
