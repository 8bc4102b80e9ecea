"""Straight lines through the log of the mean risk: against log n for a power law, against n for exp(−cn).

Every n has the same weight. Weights from the data would let the noise move the number that is estimated,
because the true curve is never quite straight.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastrates.arrays import Floats
from fastrates.results.means import Interval, LogMeans, slope_weights


def sizes_in_fit(counts: np.ndarray, usable: np.ndarray, exponential: bool) -> np.ndarray:
    """All sizes with results. An exponential risk soon has only zeros, so its range ends before those."""
    return (counts > 0) & ~(exponential & (np.cumsum((counts > 0) & ~usable) > 0))


@dataclass(frozen=True)
class Fit:
    """The line through the log means at the sizes n. Its `rate` is minus the slope."""

    n: Floats
    means: LogMeans
    exponential: bool

    @cached_property
    def x(self) -> Floats:
        return self.n if self.exponential else np.log(self.n)

    @property
    def halves(self) -> tuple[slice, slice]:
        """The lower and the upper half of the sizes. They share the middle one, if there is one."""
        return slice((len(self.n) + 1) // 2), slice(len(self.n) // 2, None)

    def weights(self, part: slice = slice(None)) -> Floats:
        """Their sum with the log means is the rate on a part of the sizes."""
        weights = np.zeros(len(self.n))
        weights[part] = slope_weights(self.x[part])
        return weights

    @cached_property
    def rate(self) -> Interval:
        return self.means.combine(self.weights())

    @cached_property
    def upper(self) -> Interval:
        """The rate on the upper half of the sizes."""
        return self.means.combine(self.weights(self.halves[1]))

    @cached_property
    def drift_weights(self) -> Floats:
        lower, upper = map(self.weights, self.halves)
        return upper - lower

    @cached_property
    def drift(self) -> Interval:
        """The rate on the upper half, less that on the lower one."""
        return self.means.combine(self.drift_weights) if len(self.n) > 2 else Interval()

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

    def exponential_wins(self) -> float:
        """The share of resamples in which exp(−cn) leaves a smaller residual than a power law."""

        def explained(x: Floats) -> Floats:
            return np.abs(slope_weights(x) @ self.means.resampled) * x.std()

        return float(np.mean(explained(self.n) > explained(np.log(self.n))))
