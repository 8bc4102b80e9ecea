"""The rate table: one row for each estimator, cell and metric."""

from math import nan
from typing import Any

import pandas as pd
import xarray as xr

from fastrates.results.evidence import Evidence
from fastrates.results.means import Estimate
from fastrates.results.remarks import remarks
from fastrates.results.series import each_series, study_of
from fastrates.results.verdicts import judge
from fastrates.study.grid import estimators_of


def fit_rates(dataset: xr.Dataset, tolerance: float | None = None) -> pd.DataFrame:
    """Fit and judge the rates of a dataset, or of any part selected from it, as in `rates.csv`."""
    study = study_of(dataset)
    entries, tolerance = estimators_of(study), study["tolerance"] if tolerance is None else tolerance
    if not tolerance > 0:
        raise ValueError(f"tolerance must be positive, got {tolerance}")
    return pd.DataFrame(
        {"study": study["name"], "family": study["family"]["name"]}
        | _row(Evidence(series, metric, tolerance, "expect" in entries.get(series.label, ())))
        for series in each_series(dataset)
        for metric in series["metric"]
    )


def _row(evidence: Evidence) -> dict[str, Any]:
    series, fit, (verdict, reason) = evidence.series, evidence.fit, judge(evidence)
    reason = "; ".join([reason, *remarks(evidence, verdict)])
    rate, sizes = fit.rate if fit else Estimate(), series["n"][evidence.used].tolist()
    return {
        "estimator": series.label,
        **series.cell,
        "metric": evidence.metric,
        "model": "exponential" if evidence.exponential else "power",
        "rate": rate.value,
        "rate_low": rate.low,
        "rate_high": rate.high,
        "drift": fit.drift.value if fit else nan,
        "theory": nan if evidence.exponential else evidence.theory,
        "regime": series["regime"][0],
        "verdict": verdict,
        "reason": f"{reason[0].upper()}{reason[1:]}.",
        "n_min": min(sizes, default=0),
        "n_max": max(sizes, default=0),
        "replicates": min(evidence.counts[evidence.used].tolist(), default=0),
    }
