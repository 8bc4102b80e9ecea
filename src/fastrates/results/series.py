"""Walk through a dataset, or any part that a user has selected, one curve at a time.

Variables with a value for each replicate may be larger than memory, so they are read one row at a time, and
never kept. The others are read once for all rows. A variable that the dataset lacks reads as blank: only some
families have landmarks, and an earlier format predates many others.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from fastrates.arrays import Floats
from fastrates.metrics import STANDARD
from fastrates.results.means import finished
from fastrates.results.selfcheck import ValuesInUse, choose_basis
from fastrates.study.cell import Cell
from fastrates.study.grid import estimators_of, row_dims
from fastrates.typed import suggestion
from fastrates.variables import VARIABLES, dims_of

MEANS = ("mean_value", "mean_low", "mean_high", "mean_error", "mean_count")
SLOPES = ("slope_value", "slope_low", "slope_high")
_REQUIRED = ("n", "seed", "replicate", "metric", "point", "shell", "n_far", "status", "exponent", *STANDARD)
_CONDITIONAL = {"excess_risk": "conditional_risk", "disagreement": "conditional_disagreement"}
_READ_AT_ONCE = 2**18
"""With more replicates at one n, each n is read apart, which spares Dask a second copy of the row."""


class Means(NamedTuple):
    """A metric's mean at each n. The ends of its 95% interval are NaN with too few nonzero replicates."""

    value: Floats
    low: Floats
    high: Floats
    error: Floats
    """The standard error."""
    count: Any
    greatest: Any = 1
    """The most that one replicate can have."""

    @property
    def upper_bound(self) -> Floats:
        """At each n with nothing but zeros, a 95% upper bound on the mean. Elsewhere NaN."""
        return np.where(self.value == 0, self.greatest * (1 - 0.05 ** (1 / self.count.clip(1))), np.nan)


class AllSeries:
    """A dataset's rows, with the dimensions restored that selecting a single value removed."""

    def __init__(self, dataset: xr.Dataset) -> None:
        self.study = json.loads(dataset.attrs["study"])
        self.dims, self.entries = row_dims(self.study), estimators_of(self.study)
        for name in (*self.dims, *_REQUIRED):
            if name not in dataset.variables or dataset[name].size == 0:
                raise ValueError(
                    f"the dataset has no {name} left; narrow it with .sel, and drop or average nothing"
                )
        if "n" in dataset.dims and not dataset.indexes["n"].is_monotonic_increasing:
            dataset = dataset.sortby("n")
        self.dataset = dataset
        self.coords = {str(name): np.atleast_1d(dataset[name].values) for name in dataset.coords}
        self._whole: dict[str, Any] = {}

    def __iter__(self) -> Iterator["Series"]:
        for at in np.ndindex(*self._sizes(self.dims).values()):
            place = Cell((dim, self.coords[dim].item(i)) for dim, i in zip(self.dims, at, strict=True))
            yield Series(place["estimator"], place.without("estimator"), self, at)

    def whole(self, name: str) -> Any:
        """A variable that has no replicates, with all the dimensions of a row first."""
        if name not in self._whole:
            self._whole[name] = (
                self._variable(name).set_dims(self._sizes(self.dims + dims_of(name, ()))).values
            )
        return self._whole[name]

    def read(self, name: str, at: tuple[int, ...], **part: slice) -> Any:
        if "replicate" not in (inner := dims_of(name, ())):
            return self.whole(name)[at]
        place = dict(zip(self.dims, at, strict=True)) | part
        return self._variable(name).isel(place, missing_dims="ignore").set_dims(inner).values

    def _variable(self, name: str) -> xr.Variable:
        if name in self.dataset or name not in VARIABLES:
            return self.dataset.variables[name]
        blank = self.study["replicates"] if name == "wanted" else VARIABLES[name].blank
        return xr.Variable((), blank).set_dims(self._sizes(dims_of(name, ())))

    def _sizes(self, dims: tuple[str, ...]) -> dict[str, int]:
        return {dim: len(self.coords[dim]) for dim in dims}


@dataclass(frozen=True, eq=False)
class Series:
    """One estimator in one cell. Indexing by a variable's name gives its values there."""

    label: str
    cell: Cell
    rows: AllSeries
    at: tuple[int, ...]

    def __getitem__(self, name: str) -> Any:
        return self.rows.coords[name] if name in self.rows.coords else self.rows.read(name, self.at)

    @cached_property
    def n(self) -> Floats:
        return self["n"].astype(float)

    @property
    def entry(self) -> dict[str, Any]:
        """The estimator's entry in the resolved study."""
        return self.rows.entries.get(self.label, {})

    def of(self, metric: str, name: str) -> Any:
        """A variable's values, and of one that has some for each metric, those for this one."""
        return self[name][list(self["metric"]).index(metric)] if "metric" in dims_of(name, ()) else self[name]

    def replicates(self, name: str) -> list[Floats]:
        """An array for each n, seed after seed. A replicate that has no result is NaN."""
        if len(self["seed"]) * len(self["replicate"]) <= _READ_AT_ONCE:
            return list(self[name].reshape(len(self.n), -1))
        return [self.rows.read(name, self.at, n=slice(i, i + 1)).ravel() for i in range(len(self.n))]

    def basis(self, metric: str) -> ValuesInUse:
        """The values that means use: conditional ones, where they exist and pass the self-check."""
        conditional = self.replicates(_CONDITIONAL[metric]) if metric in _CONDITIONAL else None
        return choose_basis(self.replicates(metric), conditional, self.greatest(metric).max())

    def greatest(self, metric: str) -> Floats:
        """At each n, the most that a metric can be. Real responses and further metrics have no bound."""
        risk = self["greatest_excess_risk"]
        return (
            risk if metric == "excess_risk" else np.where(np.isfinite(risk) & (metric in STANDARD), 1, np.inf)
        )

    def tail_power(self, metric: str) -> float:
        """The p for which the realised values of a regular rule are like |Z|^p, as far as α tells."""
        return self.cell.get("alpha", 0) * (metric in _CONDITIONAL) + (metric == "excess_risk")

    def mean(self, name: str) -> Floats:
        """The mean of the replicates at each n."""
        return np.array([row.mean() if len(row) else np.nan for row in map(finished, self.replicates(name))])

    @property
    def landmarks(self) -> dict[str, Floats]:
        """The exactly known excess risks between which every rule stands, from the least to the greatest."""
        return {name: self[name] for name in ("floor", "chance") if np.isfinite(self[name]).all()}

    @property
    def ignored(self) -> set[str]:
        """The swept names that it does not depend on."""
        return (
            set() if self.skipped else set(self.rows.study.get("sweep", ())) - set(self["depends_on"].split())
        )

    @property
    def skipped(self) -> str | None:
        status = self["status"].flat[0]
        return status.removeprefix("skipped: ") if status.startswith("skipped") else None

    # The rest reads what `analysed` has stored.

    def means(self, metric: str) -> Means:
        return Means._make([*(self.of(metric, name) for name in MEANS), self.greatest(metric)])

    def slopes(self, metric: str) -> Floats:
        """The exponent from the n before, with its interval: shape (3, n). It skips an n with no interval."""
        return np.array([self.of(metric, name) for name in SLOPES])

    @property
    def shells(self) -> Floats:
        """The mean excess risk in each dyadic shell: shape (n, shell)."""
        conditional = "excess_risk" in self["metric"] and self.of("excess_risk", "basis") == "conditional"
        risks = np.ma.masked_invalid(self["conditional_shell_risk" if conditional else "shell_risk"])
        return risks.mean(axis=1).filled(np.nan)


def check_word(word: str, known: Iterable[str]) -> None:
    if word not in (known := list(known)):
        raise ValueError(f"there is no {word!r} here; {suggestion(str(word), known)}")
