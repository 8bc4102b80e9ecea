"""Read the blocks of a study's jobs into the variables of its dataset, one job at a time."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from fastrates.metrics import STANDARD
from fastrates.results.oracle import choose
from fastrates.results.spool import IN_MEMORY, Column, Spool
from fastrates.simulation.measurement import SHELLS
from fastrates.storage.store import Store
from fastrates.study.grid import Grid, Row, axes_of, estimators_of, metrics_of
from fastrates.study.jobs import FAR_SIZES
from fastrates.variables import VARIABLES, names_from

NO_PROBABILITIES = "done; the rule gives no probabilities, so it has no L1, squared or pointwise error"

Record: TypeAlias = np.ndarray
"""The variables of one row, as the fields of a structured array, or an array of such records.

The replicates themselves are in the spool. For each column of the store, a field holds their places there.
"""

_SHELL_COLUMNS = [f"{name}_{j}" for name in ("shell_risk", "conditional_shell_risk") for j in range(SHELLS)]


class Gatherer:
    """Reads the store into the records of one dataset.

    Attributes
    ----------
    labels : dict
        The values along each dimension of the dataset.
    blank : Record
        That of a row of which nothing is known.
    libraries : dict
        The version of each library that the user's code imported for the replicates gathered so far.
    whole : bool
        Whether all that was looked for so far was there.
    """

    def __init__(self, grid: Grid, store: Store, counts: Mapping[str, int], scratch: Path | None) -> None:
        self._store, self._spool, study = store, Spool(scratch), grid.study
        self._counts = {job.key: counts.get(job.key, study["replicates"]) for job in grid.jobs}
        self.libraries: dict[str, str] = {}
        self.whole = True
        labels = self.labels = {
            "estimator": list(estimators_of(study)),
            **{name: grid.axis(name) for name in (*axes_of(study), "n", "seed")},
            "replicate": range(max(self._counts.values(), default=1)),
            "point": range(len(study["points"]) or 1),
            "shell": range(SHELLS),
            "n_far": FAR_SIZES,
            "metric": metrics_of(study),
        }
        # The store's column for each variable of the replicates, and for each point of `pointwise_error`.
        self._scalars = {name: name for name in names_from("replicates") if name != "pointwise_error"}
        self._scalars |= {name: f"metric_{j}" for j, name in enumerate(labels["metric"][len(STANDARD) :])}
        self._points = [f"pointwise_error_{j}" for j in labels["point"]]
        self._columns = [*self._scalars.values(), *self._points]

        fields: list = [(column, int, (len(labels["n"]), len(labels["seed"]), 2)) for column in self._columns]
        for name in (names := names_from("jobs", "tuning", "cell", "estimator")):
            _, dims, _, blank = VARIABLES[name]
            kind = object if isinstance(blank, str) else type(blank)
            fields.append((name, kind, tuple(len(labels[dim]) for dim in dims)))
        self.blank = np.zeros((), fields)
        for name in names:
            self.blank[name] = VARIABLES[name].blank

    def row(self, record: Record, row: Row) -> None:
        notes: dict = defaultdict(Counter)
        for at, job in zip(np.ndindex(record["status"].shape), row.jobs, strict=True):
            self._job(record, at, [row], np.zeros(self._counts[job.key], int), notes)
        if row.curve and (curve := self._store.curve(row.curve)) is not None:
            record["predicted_risk"], record["extrapolated_risk"] = np.split(curve, [-len(FAR_SIZES)])
        elif row.curve:
            self.whole = False

    def oracle(self, record: Record, rows: Sequence[Row], candidates: Record) -> None:
        """From the rows that differ in the oracle's name, on the replicates that all of them have."""
        notes: dict = defaultdict(Counter)
        for name in ("wanted", "predicted_risk", "extrapolated_risk"):
            record[name] = candidates[name].min(axis=0)
        for i, counts in enumerate(record["wanted"]):
            if "pending" in candidates["status"][:, i]:
                record["status"][i] = "pending"
                continue
            # The choice is made on conditional risks if all have them.
            conditional, realised = candidates["conditional_risk"][:, i], candidates["excess_risk"][:, i]
            places = conditional if np.array_equal(conditional[..., 1], realised[..., 1]) else realised
            choice = choose(np.hstack(list(map(self._spool.read, places.swapaxes(0, 1), counts))))
            best = rows[choice.best].cell[rows[0].oracle or ""]
            record["oracle_choice"][i], record["oracle_edge"][i] = (
                (choice.best, 0) if isinstance(best, str) else (best, choice.edge)
            )
            record["oracle_gap"][i], record["tuning"][i] = choice.gap, candidates["tuning"][choice.best, i]
            for j, chosen in enumerate(np.split(choice.of_replicates, counts.cumsum()[:-1])):
                self._job(record, (i, j), rows, chosen, notes)

    def replicates(self, table: Record) -> dict[str, Any]:
        """The variables that have a value for each replicate of these rows. Large ones are lazy."""
        count = len(self.labels["replicate"])
        is_small = 8 * table["status"].size * count * len(self._columns) <= IN_MEMORY

        def values(name: str) -> Any:
            column = Column(self._spool, table[name], count)
            return column[()] if is_small else column.lazy()

        errors = np.stack(list(map(values, self._points)), axis=-1)
        return {name: values(column) for name, column in self._scalars.items()} | {"pointwise_error": errors}

    def _job(
        self, record: Record, at: tuple[int, ...], rows: Sequence[Row], chosen: np.ndarray, notes: dict
    ) -> None:
        """Fill in one n and seed, taking each replicate from the row that `chosen` names for it.

        `notes` counts each text of a failure and of a warning in the record so far.
        """
        values = np.full((len(self._columns), len(chosen)), np.nan)
        sums, counts = np.zeros((2, len(_SHELL_COLUMNS)))
        found = 0
        for position in np.unique(chosen):
            job = rows[position].jobs[np.ravel_multi_index(at, record["status"].shape)]
            for block in self._store.read(job, len(chosen)):
                taken = np.flatnonzero(chosen[block.start :][: len(block.values)] == position)
                stored, missing = block.by_column, np.full(len(block.values), np.nan)
                values[:, block.start + taken], shells = (
                    np.array([stored.get(name, missing) for name in names])[:, taken]
                    for names in (self._columns, _SHELL_COLUMNS)
                )
                # One replicate after the other, so that no bit depends on where the blocks were cut.
                sums[:] = np.nancumsum(np.column_stack([sums, shells]), axis=1)[:, -1]
                counts += np.isfinite(shells).sum(axis=1)
                found += len(taken)
                self.libraries |= _libraries_in(block.reads)
                # Each kind has a variable for its commonest text, and one in the plural for its count.
                for kind, texts in ("failure", block.failures), ("warning", block.warned):
                    if met := [text for number, text in texts.items() if chosen[number] == position]:
                        notes[kind].update(met)
                        record[kind] = notes[kind].most_common(1)[0][0]
                        record[kind + "s"][at] += len(met)

        for name, column in zip(self._columns, values, strict=True):
            record[name][at] = self._spool.append(column)
        means = np.where(counts, sums / counts.clip(1), np.nan)
        record["shell_risk"][at], record["conditional_shell_risk"][at] = means.reshape(2, -1)
        record["wanted"][at], failures = len(chosen), record["failures"][at]
        self.whole &= found == len(chosen)
        if found == failures > 0:
            record["status"][at] = "failed"
        elif found < len(chosen):
            record["status"][at] = "pending"
        else:
            without = np.isnan(values[self._columns.index("l1_error")]).sum() > failures
            record["status"][at] = NO_PROBABILITIES if without else "done"


def _libraries_in(reads: Mapping[str, str]) -> dict[str, str]:
    """The installed packages among the reads of the user's code, with their versions."""
    releases = " ".join(value for name, value in reads.items() if name.startswith("library:"))
    return {name.replace("_", "-"): version for name, version in re.findall(r"([^\s-]+)-([^\s-]+)", releases)}
