"""Straight lines through the log of the mean risk: against log n for a power law, against n for exp(−cn).

Every n has the same weight. Weights from the data would let the noise move the number that is estimated,
because the true curve is never quite straight.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fastrates.arrays import Floats
from fastrates.results.means import Estimate, LogMeans, slope_weights

DYING = 0.75
"""A drift is dying out if it is at most this share of what it was a third of the range before."""


def sizes_in_fit(counts: NDArray[np.intp], firm: NDArray[np.bool_], exponential: bool) -> NDArray[np.bool_]:
    """All sizes with results. An exponential risk soon has only zeros, so its range ends before those."""
    return (counts > 0) & ~(exponential & (np.cumsum((counts > 0) & ~firm) > 0))


def _halves(start: int, stop: int) -> tuple[slice, slice]:
    """The lower and the upper half of some sizes. They share the middle one, if there is one."""
    return slice(start, (start + stop + 1) // 2), slice((start + stop) // 2, stop)


def _negated(estimate: Estimate, factor: float = 1) -> Estimate:
    return Estimate(-factor * estimate.value, -factor * estimate.high, -factor * estimate.low)


@dataclass(frozen=True)
class Fit:
    n: Floats
    means: LogMeans
    exponential: bool

    @cached_property
    def x(self) -> Floats:
        return self.n if self.exponential else np.log(self.n)

    @property
    def halves(self) -> tuple[slice, slice]:
        return _halves(0, len(self.n))

    def weights(self, part: slice = slice(None)) -> Floats:
        """Their sum with the log means is the rate on a part of the sizes."""
        weights = np.zeros(len(self.n))
        weights[part] = slope_weights(self.x[part])
        return weights

    def rate_on(self, part: slice) -> Estimate:
        return self.means.combine(self.weights(part))

    @cached_property
    def rate(self) -> Estimate:
        return self.rate_on(slice(None))

    def _drift_from(self, start: int) -> Estimate:
        lower, upper = map(self.weights, _halves(start, len(self.n)))
        return self.means.combine(upper - lower)

    @cached_property
    def drift(self) -> Estimate:
        """The rate on the upper half, less that on the lower one."""
        return self._drift_from(0) if len(self.n) > 2 else Estimate()

    @property
    def stride(self) -> float:
        """The distance in x over which the drift is measured."""
        lower, upper = self.halves
        return float(self.x[upper].mean() - self.x[lower].mean())

    @cached_property
    def fall(self) -> Estimate:
        """How far the slope falls from the first size to the last, if the drift holds throughout."""
        return _negated(self.drift, np.ptp(self.x) / self.stride)

    @cached_property
    def late_fall(self) -> Estimate:
        """How far it falls within the upper half, which a rise on the lower half would hide."""
        return _negated(self._drift_from(min(len(self.n) // 2, len(self.n) - 3)))

    @cached_property
    def _steps(self) -> Floats:
        """A row of weights for the rate between each two neighbouring sizes."""
        return -np.diff(np.eye(len(self.n)), axis=0) / np.diff(self.x)[:, None]

    def local_slopes(self) -> Floats:
        """Those rates with their intervals: shape (3, sizes − 1)."""
        return self.means.intervals(self._steps)

    def falls_to_last(self) -> Floats:
        """How far each of them lies above the last one, with its interval: shape (3, sizes − 2)."""
        return self.means.intervals(self._steps[:-1] - self._steps[-1])

    def destination(self) -> Estimate:
        """Where the slope ends up if its drift is dying out, with a 90% interval. Otherwise NaN.

        The slopes on the thirds of the range give two drifts, and the later ones are taken to go on shrinking
        by the same factor. The drift has to shrink in 95% of the resamples.
        """
        if len(self.n) < 4:
            return Estimate()
        thirds = [
            slice(i, j + 1) for i, j in pairwise(np.linspace(0, len(self.n) - 1, 4).round().astype(int))
        ]
        slopes = np.array([self.weights(part) for part in thirds]) @ self.means.resampled
        steps = np.diff([self.x[part].mean() for part in thirds])
        before, after = np.diff(slopes, axis=0) / steps[:, None]
        dying = np.abs(after) < DYING * np.abs(before)
        if dying.mean() < 0.95:
            return Estimate()
        factor = np.abs(after[dying] / before[dying])
        ends = slopes[2, dying] + after[dying] * steps[1] * factor / (1 - factor)
        return Estimate(*np.quantile(ends, [0.5, 0.05, 0.95]).tolist())

    def exponential_wins(self) -> float:
        """The share of resamples in which exp(−cn) leaves a smaller residual than a power law."""

        def explained(x: Floats) -> Floats:
            return np.abs(slope_weights(x) @ self.means.resampled) * x.std()

        return float(np.mean(explained(self.n) > explained(np.log(self.n))))
