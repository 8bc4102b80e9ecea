"""Walk through a dataset, or any part that a user has selected, one curve at a time."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from fastrates.arrays import Floats
from fastrates.results.variables import LANDMARKS, row_dims, upgraded, variables_of
from fastrates.study.cell import Cell
from fastrates.typed import suggestion


@dataclass(frozen=True)
class Series:
    """One estimator in one cell. Indexing by a variable's name gives its values there, n first."""

    label: str
    cell: Cell
    values: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        return self.values[name]

    @property
    def n(self) -> Floats:
        return self["n"].astype(float)

    def draws(self, name: str) -> Floats:
        """Shape (n, draws), with the seeds pooled. An unfinished draw is NaN."""
        return self[name].reshape(len(self.n), -1)

    def mean(self, name: str) -> Floats:
        """The mean of the finished draws at each n."""
        return np.ma.masked_invalid(self.draws(name)).mean(axis=1).filled(np.nan)

    def upper_bound(self, name: str) -> Floats:
        """At each n with nothing but zeros, a 95% upper bound on the mean of a risk in [0, 1]. Else NaN."""
        zeros = np.sum(self.draws(name) == 0, axis=1).clip(1)
        return np.where(self.mean(name) == 0, 1 - 0.05 ** (1 / zeros), np.nan)

    @property
    def position(self) -> Floats:
        """Where the mean risk stands at each n, from the floor (0) to chance (1)."""
        return (self.mean("excess_risk") - self["floor"]) / (self["chance"] - self["floor"])

    def exponent(self, metric: str) -> float:
        return float(self["exponent"][list(self["metric"]).index(metric)])

    @property
    def skipped(self) -> str | None:
        status = self["status"].flat[0]
        return status.removeprefix("skipped: ") if status.startswith("skipped") else None


def check_word(word: str, known: Iterable[str]) -> None:
    if word not in (known := list(known)):
        raise ValueError(f"there is no {word!r} here; {suggestion(str(word), known)}")


def study_of(dataset: xr.Dataset) -> dict[str, Any]:
    return json.loads(dataset.attrs["study"])


def each_series(dataset: xr.Dataset) -> Iterator[Series]:
    """In the order of estimator, alpha, beta and d."""
    dataset, ROW = upgraded(dataset), row_dims(study_of(dataset))
    wanted = {
        name: variable.dims
        for name, variable in variables_of(study_of(dataset)).items()
        if name != "depends_on" and (name not in LANDMARKS or name in dataset)
    }
    used = dict.fromkeys(dim for dims in wanted.values() for dim in dims)
    for name in (*used, *wanted):
        if name not in dataset.variables or dataset[name].size == 0:
            raise ValueError(
                f"the dataset has no {name} left; narrow it with .sel, and drop or average nothing"
            )
    if "n" in dataset.dims and not dataset.indexes["n"].is_monotonic_increasing:
        dataset = dataset.sortby("n")
    axes = {dim: np.atleast_1d(dataset[dim].values) for dim in used}
    # `set_dims` gives back the dimensions that selecting a single value removed.
    arrays = {name: dataset[name].variable.set_dims(dims).values for name, dims in wanted.items()}
    for at in np.ndindex(*(len(axes[dim]) for dim in ROW)):
        label, *cell = (axes[dim].tolist()[i] for dim, i in zip(ROW, at, strict=True))
        values = {
            name: array[at if "estimator" in wanted[name] else at[1:]] for name, array in arrays.items()
        }
        yield Series(label, Cell(zip(ROW[1:], cell, strict=True)), axes | values)
