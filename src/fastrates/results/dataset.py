"""The stores of one study gathered into a labelled dataset, in which every NaN has a stated reason."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from fastrates.estimators.base import Rule
from fastrates.results.concentration import fit_concentration
from fastrates.results.rates import fit_rates
from fastrates.results.series import each_series
from fastrates.results.variables import CELL, GATHERED, LANDMARKS, ROW
from fastrates.simulation.measurement import POINT_COLUMNS, SCALARS, SHELL_COLUMNS, SHELLS
from fastrates.storage.output import FORMAT_VERSION, Output
from fastrates.storage.store import Store, read_stores, software_versions
from fastrates.study.grid import Grid, Row, estimators_of
from fastrates.study.jobs import FAR_SIZES
from fastrates.theory import METRICS, regime

NO_PROBABILITIES = "done; the rule gives no probabilities, so it has no L1, squared or pointwise error"


def assemble(grid: Grid, store: Store, counts: Mapping[str, int] | None = None) -> xr.Dataset:
    """Whatever has finished, with its rate table. The attribute `partial` says whether anything has not.

    `counts` gives, by key, the replicates that each job is to have. The default is the study's `replicates`.
    """
    layout = store.output
    coords = _coordinates(grid)
    variables = GATHERED | LANDMARKS
    data = {name: np.full([len(coords[dim]) for dim in dims], np.nan) for name, dims in variables.items()}
    data |= {name: np.full(data[name].shape, "", object) for name in ("status", "tuning")}
    data["regime"] = np.full(data["regime"].shape, "none", object)
    positions = [{value: i for i, value in enumerate(coords[dim].tolist())} for dim in ROW]

    def index(*labels: Any) -> tuple[int, ...]:
        return tuple(position[label] for position, label in zip(positions, labels, strict=True))

    for cell, reason in grid.skipped.items():
        for label in coords["estimator"]:
            data["status"][index(label, *cell.values())] = f"skipped: {reason}"
    whole = True
    for row in grid.rows:
        at = index(row.label, *row.cell.values())
        views = {name: array[at if name in GATHERED else at[1:]] for name, array in data.items()}
        whole &= _fill_row(views, row, layout)

    kept = [name for name in variables if name in GATHERED or not np.isnan(data[name]).all()]
    attrs = {
        "format_version": FORMAT_VERSION,
        "study": json.dumps(grid.study),
        "versions": json.dumps(software_versions()),
        "inputs": grid.fingerprint,
        "partial": int(not whole),
    }
    return _with_summaries(xr.Dataset({name: (variables[name], data[name]) for name in kept}, coords, attrs))


def _coordinates(grid: Grid) -> dict[str, Any]:
    return {
        "estimator": np.array(list(estimators_of(grid.study)), object),
        **{name: np.array(grid.axis(name)) for name in (*CELL, "n", "seed")},
        "replicate": np.arange(grid.study["replicates"]),
        "point": np.arange(len(grid.study["points"]) or 1),
        "shell": np.arange(SHELLS),
        "n_far": np.array(FAR_SIZES),
        "metric": np.array(METRICS, object),
    }


def _fill_row(data: dict[str, Any], row: Row, layout: Output) -> bool:
    """Write one estimator's results in one cell into views of the arrays. True if all of them were there."""
    sizes, seeds = data["status"].shape
    data["exponent"][:], data["regime"][:] = row.exponents, regime(row.exponents.excess_risk)
    for i, job in enumerate(row.jobs[::seeds]):
        data["tuning"][i], data["a_n"][i] = _describe(job.rule), job.family.n**row.precision
        for name, value in job.family.landmarks().items():
            data[name][i] = value

    stored = read_stores(layout, [job.key for job in row.jobs])
    for at, job, values in zip(np.ndindex(sizes, seeds), row.jobs, stored, strict=True):
        if values is None:
            data["status"][at] = "failed" if layout.log(job.key).exists() else "pending"
            continue
        for column, name in enumerate(SCALARS):
            data[name][at] = values[:, column]
        data["shell_risk"][at] = values[:, SHELL_COLUMNS].mean(axis=0)
        data["pointwise_error"][at] = values[:, POINT_COLUMNS]
        data["status"][at] = NO_PROBABILITIES if np.isnan(data["l1_error"][at]).any() else "done"
    if row.curve:
        stored += read_stores(layout, [row.curve.key])
        if stored[-1] is not None:
            data["predicted_risk"][:], data["extrapolated_risk"][:] = np.split(stored[-1], [sizes])
    return all(values is not None for values in stored)


def _describe(rule: Rule) -> str:
    values = rule.tuning
    return ", ".join(f"{key}={v:.4g}" if isinstance(v, float) else f"{key}={v}" for key, v in values.items())


def _with_summaries(dataset: xr.Dataset) -> xr.Dataset:
    shape, curves = [dataset.sizes[dim] for dim in ROW], list(each_series(dataset))
    bounds = [series.upper_bound("excess_risk") for series in curves]
    dataset["risk_upper_bound"] = (*ROW, "n"), np.reshape(bounds, (*shape, -1))
    if "floor" in dataset:
        dataset["position"] = (*ROW, "n"), np.reshape([series.position for series in curves], (*shape, -1))

    points = range(dataset.sizes["point"])
    constants = np.array([[fit_concentration(series, point) for point in points] for series in curves])
    for i, name in enumerate(("concentration_c1", "concentration_c2")):
        dataset[name] = (*ROW, "point"), constants[..., i].reshape(*shape, -1)
    for name, column in fit_rates(dataset).drop(columns=["study", "family", *ROW, "metric"]).items():
        dataset[name] = (*ROW, "metric"), column.to_numpy().reshape(*shape, -1)
    return dataset
