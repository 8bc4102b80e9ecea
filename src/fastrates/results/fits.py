"""Straight lines through the log of the mean risk: against log n for a power law, against n for exp(−cn).

Every n has the same weight. Weights from the data would let the noise move the number that is estimated,
because the true curve is never quite straight.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastrates.arrays import Floats
from fastrates.results.means import Estimate, LogMeans, slope_weights


@dataclass(frozen=True)
class Fit:
    n: Floats
    means: LogMeans
    exponential: bool

    @property
    def x(self) -> Floats:
        return self.n if self.exponential else np.log(self.n)

    @property
    def halves(self) -> tuple[slice, slice]:
        """The lower and the upper half of the sizes. They share the middle one, if there is one."""
        return slice((len(self.n) + 1) // 2), slice(len(self.n) // 2, None)

    def _weights(self, part: slice) -> Floats:
        weights = np.zeros(len(self.n))
        weights[part] = slope_weights(self.x[part])
        return weights

    def rate_on(self, part: slice) -> Estimate:
        return self.means.combine(self._weights(part))

    @cached_property
    def rate(self) -> Estimate:
        return self.rate_on(slice(None))

    @cached_property
    def drift(self) -> Estimate:
        if len(self.n) < 3:
            return Estimate()
        lower, upper = map(self._weights, self.halves)
        return self.means.combine(upper - lower)

    def exponential_wins(self) -> float:
        """The share of resamples in which exp(−cn) leaves a smaller residual than a power law."""

        def explained(x: Floats) -> Floats:
            return np.abs(slope_weights(x) @ self.means.resampled) * x.std()

        return float(np.mean(explained(self.n) > explained(np.log(self.n))))
