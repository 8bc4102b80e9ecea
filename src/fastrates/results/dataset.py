"""The stores of one study gathered into a labelled dataset, in which every NaN has a stated reason."""

import json
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import xarray as xr

from fastrates.estimators.params import shown
from fastrates.results.analysis import analysed
from fastrates.results.asymptotics import describe_oracle, describe_row
from fastrates.results.gathering import Gatherer, Record
from fastrates.storage.blocks import software_versions
from fastrates.storage.output import FORMAT_VERSION
from fastrates.storage.store import Store
from fastrates.study.cell import Cell
from fastrates.study.grid import Grid, Row, oracle_label, row_dims
from fastrates.theory import regime
from fastrates.variables import LANDMARKS, dims_of, names_from


def assemble(
    grid: Grid, store: Store, counts: Mapping[str, int] | None = None, scratch: Path | None = None
) -> xr.Dataset:
    """Whatever has finished, with its rate table. The attribute `partial` says whether anything has not.

    `counts` gives, by key, the replicates that each job is to have. The default is the study's `replicates`.
    The replicates of a large study are lazy, and lie in a temporary file in the folder `scratch`.
    """
    gatherer, dims = Gatherer(grid, store, counts or {}, scratch), row_dims(grid.study)
    table = _table(grid, gatherer, dims)
    data = gatherer.replicates(table) | {name: table[name].copy() for name in names_from("jobs", "tuning")}
    for name in names_from("cell"):
        if name not in LANDMARKS or np.isfinite(table[name]).any():
            data[name] = table[name][0].copy()
    data["depends_on"] = table["depends_on"].reshape(len(table), -1)[:, 0]

    coords = {
        dim: np.array(labels, object if isinstance(labels[0], str) else None)
        for dim, labels in gatherer.labels.items()
    }
    attrs = {
        "format_version": FORMAT_VERSION,
        "study": json.dumps(grid.study),
        "family_title": grid.rows[0].jobs[0].family.title if grid.rows else grid.study["family"]["name"],
        "versions": json.dumps(software_versions() | gatherer.libraries),
        "inputs": grid.fingerprint,
        "partial": int(not gatherer.whole),
    }
    return analysed(xr.Dataset({name: (dims_of(name, dims), data[name]) for name in data}, coords, attrs))


def _table(grid: Grid, gatherer: Gatherer, dims: tuple[str, ...]) -> Record:
    """The records of all rows, along `dims`. A row is read once for all values of a name that it ignores."""
    records: dict[tuple[str, Cell], Record] = defaultdict(gatherer.blank.copy)
    ignored, contests = defaultdict(set), defaultdict(list)
    for row in grid.rows:
        if not row.repeats:
            ignored[row.label] = grid.study["sweep"].keys() - row.depends_on
            cell = row.cell.without(*ignored[row.label])
            _describe(record := records[row.label, cell], row, describe_row(row))
            gatherer.row(record, row)
            if row.place[1] == 0:  # the first estimator speaks for its cell
                _describe_cell(record, row)
            if row.oracle:
                ignored[label := oracle_label(row.label, row.oracle)] = ignored[row.label] | {row.oracle}
                contests[label, cell.without(row.oracle)].append((row, record))
    for key, contest in contests.items():
        rows, candidates = zip(*contest, strict=True)
        best = max(rows, key=lambda row: np.fmax(row.exponents.excess_risk, -np.inf))
        _describe(records[key], best, describe_oracle(best, stacked := np.array(candidates)))
        gatherer.oracle(records[key], rows, stacked)

    table, axes = [], [gatherer.labels[dim] for dim in dims]
    for label, *values in product(*axes):
        cell = Cell(zip(dims[1:], values, strict=True))
        record = records[label, cell.without(*ignored[label])]
        record["depends_on"] = " ".join(name for name in grid.study["sweep"] if name not in ignored[label])
        if cell in grid.skipped:
            record["status"] = f"skipped: {grid.skipped[cell]}"
        table.append(record.copy())
        record["repeats"] = True
    return np.reshape(table, list(map(len, axes)))


def _describe(record: Record, row: Row, described: dict) -> None:
    """What is known of a row before any of its jobs has run."""
    for name, value in described.items():
        record[name] = value
    record["exponent"], record["regime"] = row.metric_exponents, regime(row.exponents.excess_risk)
    for i, job in enumerate(row.jobs[:: len(row.settings.seed)]):
        record["a_n"][i] = job.family.n**row.a_n_exponent
        record["tuning"][i] = ", ".join(
            f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}"
            for key, value in shown(job.rule.tuning).items()
        )


def _describe_cell(record: Record, row: Row) -> None:
    """The risks that its family knows at each n."""
    for i, job in enumerate(row.jobs[:: len(row.settings.seed)]):
        with suppress(Exception):  # a user's family that raises here does so in its jobs too, which report it
            record["bayes_risk"][i], record["bayes_risk_se"][i] = risk, error = job.family.bayes_risk()
            record["greatest_excess_risk"][i] = job.family.problem.greatest_excess(max(0, risk - 3 * error))
        for name, value in job.family.landmarks().items():
            record[name][i] = value
