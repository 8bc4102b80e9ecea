"""What one curve says about one metric: its means, its fit, its theory, and what is known of its limit."""

from functools import cached_property
from itertools import compress
from math import inf, isinf, isnan, nan
from typing import Any, NamedTuple

import numpy as np

from fastrates.arrays import Floats
from fastrates.estimators import ESTIMATORS
from fastrates.results.fits import Fit, sizes_in_fit
from fastrates.results.means import Interval, LogMeans, finished, fittable, variation
from fastrates.results.series import Means, Series
from fastrates.results.standing import Standing, slope_of_theory, tolerance_about

TRACKING = 0.25
"""How far a measured risk may lie from the predicted one, beyond its own interval, and still be tracked."""
FREQUENT_FALLBACK = 0.05
_FLOORS = {"excess_risk": "floor", "disagreement": "disagreement_floor"}


class Forecast(NamedTuple):
    """The predicted slope from each n to 100 times that n. So long a step halves the quadrature's noise."""

    n: Floats
    slopes: Floats


class Evidence:
    """All that the verdict and the remarks on one row and metric are drawn from.

    Indexing by a variable's name gives its values for that row and metric.

    Attributes
    ----------
    fallbacks, failed
        At each n, the mean share of the fits that fell back, and the number of replicates that failed.
    pending : array of bool
        For each n and seed, whether the job still owes its replicates.
    is_absent : bool
        Whether jobs have finished with no value of this metric, as for a rule with no probabilities.
    draws, counts, variations
        At each n, the values of the replicates that finished, their number and their coefficient of
        variation.
    conditional, mismatch
        As in `ValuesInUse`.
    approximation
        The relative error at each n of the approximations behind the conditional risk.
    fittable, sparse, used : arrays of bool
        The sizes that have enough nonzero values for an interval, those that have results but too few such
        values, and those that the fit needs.
    floor : array or None
        The least mean that any rule can have at each `used` size, where that is what the row is compared
        with.
    theory : float
        The `exponent`. For a floor, or a rate with a logarithm, its slope over the measured sizes.
    power_fit : Fit or None
        A power law through the sizes that have an interval.
    fit : Fit or None
        The theory's model through the `used` sizes, if there are two and all have an interval.
    rate, widening
        The rate of that fit. Its interval is widened by the most that the approximations move it, if that
        is more than its half-width.
    """

    def __init__(self, series: Series, metric: str, tolerance: float, fallbacks: Floats) -> None:
        self.series, self.metric, self.is_risk = series, metric, metric == "excess_risk"
        self.n, self.fallbacks, self.failed = series.n, fallbacks, series["failures"].sum(axis=1)
        status = series["status"]
        # Format 1 did not count failures. Its `failed` jobs were left to run again.
        self.pending = (status == "pending") | ((status == "failed") & (series["failures"] == 0))

        values, self.conditional, self.mismatch = series.basis(metric)
        self.draws = draws = list(map(finished, values))
        self.counts = counts = np.array(list(map(len, draws)))
        self.variations = np.array(list(map(variation, draws)))
        self.is_absent = not counts.any() and any(text.startswith("done") for text in status.flat)
        self.approximation = np.zeros(len(draws))
        if self.conditional and self.is_risk:
            errors = map(np.nansum, series.replicates("conditional_error"))
            self.approximation = np.divide(list(errors), [row.sum() or inf for row in draws])

        self.exponent, self.log_power = float(self["exponent"]), self["log_power"] * self.is_risk
        self.exponential, self.fittable = isinf(self.exponent), fittable(draws)
        self.sparse = (counts > 0) & ~self.fittable
        self.used = used = sizes_in_fit(counts, self.fittable, self.exponential)
        has_floor = (
            metric in _FLOORS and "expect" not in series.entry and np.isfinite(self[_FLOORS[metric]]).all()
        )
        self.floor = self[_FLOORS[metric]][used] if has_floor else None
        self.theory = slope_of_theory(self.n[used], self.exponent, self.log_power, self.floor)
        self.tolerance = tolerance_about(self.theory, tolerance)

        self.power_fit = self._fit_on(self.fittable, False) if self.fittable.any() else None
        self.fit, self.rate, self.widening = None, Interval(), 0.0
        if self.power_fit and used.sum() > 1 and not self.sparse[used].any():
            self.fit = fit = self._fit_on(used, True) if self.exponential else self.power_fit
            if (shift := np.abs(fit.weights()) @ self.approximation[used]) > fit.rate.half:
                self.widening = shift
            self.rate = Interval(*np.add(fit.rate, [0, -self.widening, self.widening]))

    def __getitem__(self, name: str) -> Any:
        return self.series.of(self.metric, name)

    def _fit_on(self, sizes: np.ndarray, exponential: bool) -> Fit:
        excess = self["oracle_gap"][sizes] * self.is_risk
        means = LogMeans(list(compress(self.draws, sizes)), self.series.tail_power(self.metric), excess)
        return Fit(self.n[sizes], means, exponential)

    @cached_property
    def means(self) -> Means:
        value = np.array([row.mean() if len(row) else nan for row in self.draws])
        counts, greatest = self.counts.clip(1), self.series.greatest(self.metric)
        low, high = np.full((2, len(value)), nan)
        if self.power_fit:
            _, low[self.fittable], high[self.fittable] = self.power_fit.means.each()
            bias = self.approximation * value
            widening = np.where(bias > high - value, bias, 0)
            # The inequalities of Markov and Chernoff give a 95% interval that holds for any values from 0 to
            # `greatest`. The bootstrap's can be far wider for few values.
            step = np.log(40) * greatest / counts
            most = np.maximum(value, np.minimum(greatest, value + step + np.sqrt(step * (step + 2 * value))))
            low, high = np.maximum(low - widening, value / 40), np.minimum(high + widening, most)
        error = np.where(value == 0, 0, abs(value) * self.variations / np.sqrt(counts))
        signed = ~self.fittable & [(row < 0).any() for row in self.draws]  # as a user's metric may be
        low, high = np.where(signed, [value - 2 * error, value + 2 * error], [low, high])
        return Means(value, low, high, error, self.counts, greatest)

    @property
    def position(self) -> Floats:
        """Where an excess risk stands at each n, from the floor (0) to chance (1). NaN without them."""
        return (self.means.value - self["floor"]) / (self["chance"] - self["floor"])

    @property
    def source(self) -> str:
        """Where the exponent comes from."""
        entry, metrics = self.series.entry, self.series.rows.study.get("metrics", ())
        if isnan(self.exponent):
            return ""
        if "expect" in entry or any("expect" in e and e["label"] == self.metric for e in metrics):
            return "expect"
        if self["yardstick"]:
            return "yardstick"
        return "theorem" if entry.get("name") in ESTIMATORS and self.floor is None else "minimax"

    @cached_property
    def standing(self) -> Standing:
        """The power law beside the theory. It needs a fit through three sizes.

        A floor, the tuning or a prediction may show that the slope ends at the theory's.
        """
        assert self.power_fit
        rate = self.power_fit.rate if self.exponential else self.rate
        settles = abs(self.predicted_slope - self.exponent) <= self.tolerance
        end_is_known = self.floor is not None or self.rightly_tuned or settles
        return Standing(self.power_fit, rate, self.theory, self.tolerance, end_is_known)

    @cached_property
    def wins(self) -> float:
        """The share of the resamples in which exp(−cn) fits better than a power law."""
        return self.fit.exponential_wins() if self.fit else nan

    @property
    def decays(self) -> bool:
        """Whether the rule is a fixed window that converges, which across a gap it does exponentially."""
        return self["window_growth"] == 1 and self.converges

    @property
    def ceiling(self) -> float:
        """The most that the exponent can be in the end, by the tuning or the prediction. NaN if unknown."""
        return np.fmin(self["greatest_exponent"], self.predicted_slope)

    @cached_property
    def forecast(self) -> Forecast | None:
        """The far slopes of the predicted curve, if it tracks the upper half of the measurements."""
        known = (risks := self["extrapolated_risk"]) > 0
        if not self.is_risk or known[-5:].sum() < 5 or not self.fit:
            return None
        predicted, share = self["predicted_risk"], 1 - TRACKING
        tracks = (self.means.high >= share * predicted) & (share * self.means.low <= predicted)
        if not tracks[self.used][self.fit.halves[1]].all():
            return None
        n, risks = np.log([self["n_far"][known], risks[known]])
        return Forecast(np.exp(n[:-2]), (risks[:-2] - risks[2:]) / (n[2:] - n[:-2]))

    @property
    def predicted_slope(self) -> float:
        """The slope at which that curve ends, if it is the theory's or has steadied. Otherwise NaN."""
        if not self.forecast:
            return nan
        ends = self.forecast.slopes[-3:]
        return ends[-1] if min(np.ptp(ends), abs(ends[-1] - self.exponent)) <= self.tolerance else nan

    @property
    def rightly_tuned(self) -> bool:
        """Whether the tuning has the theory's exponent as n grows, and its fits no longer fall back."""
        ends = self["least_exponent"], self["greatest_exponent"]
        regular = self.fallbacks[self.used][-1:].sum() <= FREQUENT_FALLBACK and not self.log_power
        return regular and all(abs(end - self.exponent) <= self.tolerance for end in ends)

    @property
    def converges(self) -> bool:
        """Whether the error is known to tend to zero, from more than its curve."""
        return self["known_limit"] == 0 or self.predicted_slope > self.tolerance or self.floor is not None
