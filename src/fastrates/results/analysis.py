"""Fit and judge every row of a dataset, and keep what tables and figures need in the dataset itself."""

import json
from math import nan
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fastrates.results.concentration import fit_concentration
from fastrates.results.evidence import Evidence
from fastrates.results.remarks import remarks
from fastrates.results.series import MEANS, SLOPES, AllSeries, Series
from fastrates.results.verdicts import judge
from fastrates.results.wording import reason
from fastrates.variables import dims_of, names_from


def analysed(dataset: xr.Dataset, tolerance: float | None = None) -> xr.Dataset:
    """The dataset, or any part selected from it, with its means, rates and verdicts worked out anew."""
    rows = AllSeries(dataset)
    tolerance = rows.study["tolerance"] if tolerance is None else tolerance
    if not tolerance > 0:
        raise ValueError(f"tolerance must be positive, got {tolerance}")
    found, summaries, variables = {}, [], {}
    for series in rows:
        if (key := (series.label, series.cell.without(*series.ignored))) not in found:
            found[key] = _summarise(series, tolerance)
        summaries.append(found[key])
    for name in names_from("analysis"):
        dims = [dim for dim in dims_of(name, rows.dims) if dim in dataset.dims]
        values = np.reshape([summary[name] for summary in summaries], [dataset.sizes[dim] for dim in dims])
        if name != "position" or not np.isnan(values).all():
            variables[name] = dims, values.astype(object) if values.dtype.kind == "U" else values
    return rows.dataset.assign(variables)


def summarised(dataset: xr.Dataset) -> xr.Dataset:
    """The dataset as it is, unless it is of a format that lacks some of the summaries."""
    return dataset if "scope" in dataset else analysed(dataset)


def table_of(rows: AllSeries, inner: str, columns: dict[str, Any]) -> pd.DataFrame:
    """A line for each row and each value of the dimension `inner`, which is the order of the columns too."""
    dims = *rows.dims, inner
    labels = pd.MultiIndex.from_product([rows.coords[dim] for dim in dims], names=dims).to_frame(index=False)
    names = {"study": rows.study["name"], "family": rows.study["family"]["name"]}
    return pd.DataFrame(names | dict(labels) | {name: np.ravel(values) for name, values in columns.items()})


def _summarise(series: Series, tolerance: float) -> dict[str, Any]:
    fallbacks = np.nan_to_num(series.mean("fallback_share"))
    records = [_record(Evidence(series, metric, tolerance, fallbacks)) for metric in series["metric"]]
    summary: dict[str, Any] = {name: [record[name] for record in records] for name in records[0]}
    for name in ("risk_upper_bound", "position"):  # of the excess risk, unless a selection left that out
        summary[name] = dict(zip(series["metric"], summary[name], strict=True)).get(
            "excess_risk", nan * series.n
        )
    summary["concentration_c1"], summary["concentration_c2"] = np.transpose(
        [fit_concentration(series, point) for point in range(len(series["point"]))]
    )
    return summary


def _record(row: Evidence) -> dict[str, Any]:
    verdict, scope, ground = judge(row)
    said = [ground, *remarks(row, ground["code"])]
    slopes = np.full((3, len(row.n)), nan)
    if row.power_fit:
        slopes[:, np.flatnonzero(row.fittable)[1:]] = row.power_fit.local_slopes()
    return {
        "model": "exponential" if row.exponential else "power",
        "n_min": min(row["n"][row.used], default=0),
        "n_max": max(row["n"][row.used], default=0),
        "replicates": min(row.counts[row.used], default=0),
        **dict(zip(("rate", "rate_low", "rate_high"), row.rate, strict=True)),
        "drift": row.fit.drift.value if row.fit else nan,
        "theory": nan if row.exponential else row.theory,
        "verdict": verdict,
        "reason": reason(said),
        "failed": row.failed.sum(),
        "theory_source": row.source,
        "basis": "conditional" if row.conditional else "realised",
        "limit": ground.get("limit", nan),
        "scope": scope,
        "c_limit": row["exact_decay"] if row.exponential else nan,
        "remarks": json.dumps(said),
        "risk_upper_bound": row.means.upper_bound,
        "position": row.position,
        **dict(zip(MEANS, row.means, strict=False)),
        **dict(zip(SLOPES, slopes, strict=True)),
    }
