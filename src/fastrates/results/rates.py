"""The rate table: one row for each estimator, cell and metric."""

from collections.abc import Iterator
from math import isinf, isnan, nan
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fastrates.results.fits import Fit
from fastrates.results.means import FEWEST_NONZERO, Estimate, LogMeans, fittable, slope_weights, zero_bound
from fastrates.results.selection import Series, each_series, study_of
from fastrates.results.verdicts import Forecast, Verdict, judge_exponential, judge_power, more_seeds, size
from fastrates.theory import regime

FREQUENT_FALLBACK = 0.05
_FLOORS = {"excess_risk": "floor", "disagreement": "disagreement_floor"}


def fit_rates(dataset: xr.Dataset, tolerance: float | None = None) -> pd.DataFrame:
    """Fit and judge the rates of a dataset, or of any part selected from it, as in `rates.csv`."""
    study = study_of(dataset)
    expecting = {entry.get("label", entry["name"]) for entry in study["estimators"] if "expect" in entry}
    tolerance = study["tolerance"] if tolerance is None else tolerance
    if not tolerance > 0:
        raise ValueError(f"tolerance must be positive, got {tolerance}")
    return pd.DataFrame(
        {"study": study["name"], "family": study["family"]["name"], "estimator": series.label}
        | series.cell._asdict()
        | _row(series, metric, tolerance, series.label in expecting)
        for series in each_series(dataset)
        for metric in series["metric"]
    )


def _row(series: Series, metric: str, tolerance: float, expecting: bool) -> dict[str, Any]:
    draws, theory = series.draws(metric), series.exponent(metric)
    exponential = isinf(theory)
    counts = np.sum(~np.isnan(draws), axis=1)
    used = counts > 0
    sparse = used & ~fittable(draws)
    if exponential:
        # An exponential risk soon has no nonzero replicate, so the fit ends there and the reason says so.
        used &= sparse.cumsum() == 0
    fit = None
    if used.sum() >= 2 and not (used & sparse).any():
        fit = Fit(series.n[used], LogMeans(draws[used]), exponential)
    if _FLOORS.get(metric) in series.values and used.sum() >= 2 and not (expecting or series.skipped):
        theory = float(slope_weights(np.log(series.n[used])) @ np.log(series[_FLOORS[metric]][used]))

    if (verdict := _unjudged(series, metric, theory, used, sparse)) is None:
        assert fit
        seeds, forecast = len(series["seed"]), _forecast(series, metric, used)
        verdict = (
            judge_exponential(fit, seeds)
            if exponential
            else judge_power(fit, theory, tolerance, seeds, forecast)
        )
    reason = "; ".join([verdict.reason, *_remarks(series, metric, sparse & ~used)])
    rate = fit.rate if fit else Estimate()
    nominal = series.exponent("excess_risk" if "excess_risk" in series["metric"] else metric)
    return {
        "metric": metric,
        "model": "exponential" if exponential else "power",
        "rate": rate.value,
        "rate_low": rate.low,
        "rate_high": rate.high,
        "drift": fit.drift.value if fit else nan,
        "theory": nan if exponential else theory,
        "regime": regime(nominal),
        "verdict": verdict.verdict,
        "reason": f"{reason[0].upper()}{reason[1:]}.",
        "n_min": int(series.n[used][0]) if used.any() else 0,
        "n_max": int(series.n[used][-1]) if used.any() else 0,
        "replicates": int(counts[used].min()) if used.any() else 0,
    }


def _unjudged(series: Series, metric: str, theory: float, used: Any, sparse: Any) -> Verdict | None:
    """The verdict where there is nothing to compare, or too little to fit."""
    if series.skipped:
        return Verdict("skipped", f"no such member: {series.skipped.rstrip('.')}")
    if np.isnan(series[metric]).all() and not np.isnan(series["excess_risk"]).all():
        return Verdict("no_theory", "the rule gives no probabilities, so it has no such error")
    if isnan(theory):
        advice = ", which `expect` would set" * (metric == "excess_risk")
        return Verdict("no_theory", f"there is no exponent to compare with{advice}")
    if (sizes := np.sum(used | sparse)) < 3:
        return Verdict("inconclusive", f"a verdict needs 3 sample sizes, and there are results at {sizes}")
    if (used & sparse).any() or used.sum() < 3:
        first = int(sparse.argmax())
        nonzero = int(np.sum(series.draws(metric)[first] > 0))
        seeds = more_seeds(len(series["seed"]), 4 * FEWEST_NONZERO / max(nonzero, 1))
        problem = f"a fit needs {FEWEST_NONZERO} nonzero risks and n = {size(series.n[first])} has {nonzero}"
        return Verdict("inconclusive", f"{problem}, so use smaller n or {seeds}")
    return None


def _forecast(series: Series, metric: str, used: Any) -> Forecast | None:
    near, far = series["predicted_risk"][used], series["extrapolated_risk"]
    known = far > 0
    if (
        metric != "excess_risk"
        or not (near[len(near) // 2 :] > 0).all()
        or not known[-3:].all()
        or len(far) < 3
    ):
        return None
    return Forecast(near, series["n_far"][known], far[known])


def _remarks(series: Series, metric: str, left_out: Any) -> Iterator[str]:
    if series.skipped:
        return
    if left_out.any():
        yield f"the fit leaves out n from {size(series.n[left_out][0])} up, for too few nonzero risks"
    if (zeros := series.mean(metric) == 0).any():
        bound = zero_bound(np.sum(series.draws(metric)[zeros.argmax()] == 0))
        n = size(series.n[zeros][0])
        yield f"every replicate is zero at n = {n}, where the mean is below {bound:.2g}"
    fallbacks = np.nan_to_num(series.mean("fallback_share"))
    if fallbacks.max() > FREQUENT_FALLBACK:
        worst = fallbacks.argmax()
        yield f"{fallbacks[worst]:.0%} of the fits fell back at n = {size(series.n[worst])}"
    if "floor" in series.values and metric == "excess_risk":
        position = (series.mean(metric) - series["floor"]) / (series["chance"] - series["floor"])
        if len(position := position[~np.isnan(position)]):
            stand = round(position.mean(), 2) + 0.0
            yield f"it stands at {stand:.2f} from the floor (0) to chance (1), which has a like slope"
    done = np.array([status.startswith("done") for status in series["status"].flat])
    if not done.all():
        yield f"partial, from {done.sum()} of {len(done)} jobs"
