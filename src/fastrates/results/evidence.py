"""What one curve says about one metric: its usable sizes, its fit, its theory and its prediction."""

from dataclasses import dataclass
from functools import cached_property
from math import isinf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastrates.arrays import Floats
from fastrates.results.fits import Fit
from fastrates.results.means import LogMeans, fittable, slope_weights
from fastrates.results.series import Series

_FLOORS = {"excess_risk": "floor", "disagreement": "disagreement_floor"}


class Forecast(NamedTuple):
    """The predicted slope from each n to 100 times that n. So long a step halves the quadrature's noise."""

    n: Floats
    slopes: Floats


@dataclass(frozen=True)
class Evidence:
    series: Series
    metric: str
    tolerance: float
    expected: bool
    """Whether the user set the exponent."""

    @property
    def draws(self) -> Floats:
        return self.series.draws(self.metric)

    @property
    def exponential(self) -> bool:
        return isinf(self.series.exponent(self.metric))

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.sum(~np.isnan(self.draws), axis=1)

    @cached_property
    def sparse(self) -> NDArray[np.bool_]:
        """The sizes that have results, but too few nonzero ones."""
        return (self.counts > 0) & ~fittable(self.draws)

    @cached_property
    def used(self) -> NDArray[np.bool_]:
        """All sizes with results. An exponential risk soon has only zeros, so its range ends before those."""
        return (self.counts > 0) & ~(self.exponential & (self.sparse.cumsum() > 0))

    @cached_property
    def fit(self) -> Fit | None:
        if self.used.sum() < 2 or (self.used & self.sparse).any():
            return None
        return Fit(self.series.n[self.used], LogMeans(self.draws[self.used]), self.exponential)

    @cached_property
    def theory(self) -> float:
        """Where there is a floor, its own slope, since rounding the number of cells bends it."""
        if _FLOORS.get(self.metric) not in self.series.values or self.expected or self.used.sum() < 2:
            return self.series.exponent(self.metric)
        floor = self.series[_FLOORS[self.metric]][self.used]
        return float(slope_weights(np.log(self.series.n[self.used])) @ np.log(floor))

    @cached_property
    def forecast(self) -> Forecast | None:
        risks = self.series["extrapolated_risk"]
        if self.metric != "excess_risk" or len(risks) < 5 or not (risks[-5:] > 0).all():
            return None
        n, risks = np.log(self.series["n_far"][risks > 0]), np.log(risks[risks > 0])
        return Forecast(np.exp(n[:-2]), (risks[:-2] - risks[2:]) / (n[2:] - n[:-2]))

    @property
    def limit(self) -> float:
        """The slope at which the predicted curve steadies, or NaN."""
        steady = self.forecast and np.ptp(self.forecast.slopes[-3:]) <= self.tolerance
        return self.forecast.slopes[-1] if self.forecast and steady else np.nan
