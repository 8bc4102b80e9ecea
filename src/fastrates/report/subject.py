"""A dataset as the report reads it: each row once, with its stored rates and the names that people see."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import pandas as pd
import xarray as xr

from fastrates.report.wording import SYMBOLS, Record, axis_texts, spelled
from fastrates.results.analysis import summarised
from fastrates.results.pairs import compare_estimators, compare_rates
from fastrates.results.rates import stored_rates
from fastrates.results.series import Rows, Series
from fastrates.study.cell import Cell

_NOT_SETTINGS = ("name", "label", "oracle", "expect", "constant", "inputs")
_WRAPPERS = ("params", "formula")


def names_in(formula: str) -> list[str]:
    return re.findall(r"[^\W\d]\w*", formula)


def _readable(series: Series) -> str:
    """Such as "k-NN" for `knn`, and "Rule" for `mine.py:Rule`. A label of the user's stays as it is."""
    name = series.entry.get("name", "")
    if series.entry.get("label", name) != name or not series.label.startswith(name):
        return series.label
    built_in = name.isidentifier() and name.islower()
    return (spelled(name) if built_in else name.rpartition(":")[2]) + series.label.removeprefix(name)


def own_cell(*group: Series) -> Cell:
    """The cell of the first, less the swept names that none of them depends on."""
    return group[0].cell.without(*set.intersection(*(series.ignored for series in group)))


@dataclass(frozen=True)
class Pair:
    """Two rows on the same samples, with the ratio of their means at each n."""

    top: Series
    bottom: Series
    along: str | None
    """The swept name in which they differ, if they are of one estimator."""
    ratios: list[Record]


class Subject:
    def __init__(self, dataset: xr.Dataset, metric: str = "excess_risk", tolerance: float | None = None):
        self.dataset, self.metric = summarised(dataset), metric
        self.rows = Rows(self.dataset)
        self.study, self.axes = self.rows.study, self.rows.dims[1:]
        self.tolerance = tolerance or self.study["tolerance"]
        self.partial = bool(dataset.attrs["partial"])
        self._texts = {name: axis_texts(self.rows.coords[name].tolist()) for name in self.axes}
        self._all = {(series.label, series.cell): series for series in self.rows}
        self.swept = [name for name in self.study.get("sweep", ()) if len(self._texts[name]) > 1]
        """The swept names that take several values here."""
        self.tuned = {entry["oracle"] for entry in self.study["estimators"] if "oracle" in entry}
        self.baselined = [name for name in self.swept if name not in self.tuned]
        """Those whose first value the others are compared with. That of a tuning would be arbitrary."""
        self.constant = [name for name in self.axes if len(self._texts[name]) == 1]
        self.ratios = cache(partial(compare_estimators, self.dataset, metric))
        self.differences = cache(partial(compare_rates, self.dataset, metric))
        """These two take the swept name whose values to compare, or None to compare the estimators."""

    @cached_property
    def series(self) -> list[Series]:
        """Without the copies of a row along swept names that it does not depend on."""
        first: dict[tuple[str, Cell], Series] = {}
        for series in self._all.values():
            first.setdefault((series.label, own_cell(series)), series)
        return list(first.values())

    def cell_of(self, record: Record) -> Cell:
        return Cell((name, record[name]) for name in self.axes)

    def find(self, label: str, cell: Cell) -> Series:
        return self._all[label, cell]

    @cached_property
    def rates(self) -> pd.DataFrame:
        return stored_rates(self.dataset)

    @cached_property
    def _records(self) -> dict[tuple[str, Cell, str], Record]:
        return {(r["estimator"], self.cell_of(r), r["metric"]): r for r in self.rates.to_dict("records")}

    def record(self, series: Series, metric: str | None = None) -> Record:
        return self._records[series.label, series.cell, metric or self.metric]

    def pairs(self, along: str | None = None) -> list[Pair]:
        """The pairs of estimators, or of the values of a swept name, that have a ratio at some n."""
        table = self.ratios(along)
        pairs: dict[tuple[Series, Series], list[Record]] = {}
        for record in table[table["ratio"] > 0].to_dict("records"):
            pairs.setdefault(self._sides(record, along), []).append(record)
        return [
            Pair(*sides, along, ratios) for sides, ratios in pairs.items() if not self._is_lopsided(*sides)
        ]

    @cached_property
    def comparisons(self) -> list[tuple[Pair, Record]]:
        """Every pair with the difference of its rates, by baseline and then by estimator."""
        found = []
        for along in (None, *self.baselined):
            records = self.differences(along).to_dict("records")
            differences = {self._sides(record, along): record for record in records}
            pairs = sorted(self.pairs(along), key=lambda pair: (pair.bottom.at[0], pair.top.at))
            found += [(pair, differences[pair.top, pair.bottom]) for pair in pairs]
        return found

    def _sides(self, record: Record, along: str | None) -> tuple[Series, Series]:
        label, baseline, cell = record["estimator"], record["baseline"], self.cell_of(record)
        bottom = self.find(label, Cell({**cell, along: baseline})) if along else self.find(baseline, cell)
        return self.find(label, cell), bottom

    def _is_lopsided(self, *sides: Series) -> bool:
        """Whether one side takes the best value of a swept name, and the other is held to a single one."""
        return any(self.oracle_of(one) in own_cell(other) for one, other in (sides, sides[::-1]))

    def oracle_of(self, series: Series) -> str | None:
        """The swept name whose best value this row takes, if it is an oracle."""
        entry = series.entry
        return entry.get("oracle") if series.label != entry.get("label", entry.get("name")) else None

    def name(self, series: Series) -> str:
        """Its label, or a readable form of its name where the study gave it none, unless that is taken."""
        readable = self._readable[series.label]
        return readable if list(self._readable.values()).count(readable) == 1 else series.label

    @cached_property
    def _readable(self) -> dict[str, str]:
        return {series.label: _readable(series) for series in self._all.values()}

    def formulas(self, settings: Any, path: str = "") -> Iterator[tuple[str, str]]:
        """Each setting of an estimator, a family or the training that is a formula in n or an axis."""
        if isinstance(settings, dict):
            for key, value in settings.items():
                if key not in _NOT_SETTINGS:
                    yield from self.formulas(value, path if key in _WRAPPERS else f"{path} {spelled(key)}")
        elif isinstance(settings, list):
            for i, value in enumerate(settings, 1):
                yield from self.formulas(value, f"{path} [{i}]" if len(settings) > 1 else path)
        elif isinstance(settings, str) and {"n", *self.axes} & set(names_in(settings)):
            formula = re.sub(r"\s*\*\s*", "·", settings.replace("**", "^"))
            yield path.strip(), re.sub(r"\w+", lambda word: SYMBOLS.get(word[0], word[0]), formula)

    def text(self, axis: str, value: Any) -> str:
        return self._texts[axis][value]

    def place(self, cell: Mapping[str, Any], names: Iterable[str] | None = None) -> str:
        """Such as "α = 1, c = 0.5". By default it names the axes that take several values."""
        names = [name for name in self.axes if name not in self.constant] if names is None else names
        return ", ".join(
            f"{SYMBOLS.get(name, name)} = {self.text(name, cell[name])}" for name in names if name in cell
        )

    @cached_property
    def setting(self) -> str:
        """What all rows share: the family, the axes with one value, and how the sample differs."""
        training = self.study.get("training") or {}
        noise = training.get("label_noise") or 0
        both = noise if isinstance(noise, list) else [noise]
        rates = [rate if isinstance(rate, str) else f"{rate:g}" for rate in both]
        flips = rates[0] if len(set(rates)) == 1 else "{} in class 0 and {} in class 1".format(*rates)
        parts = [
            self.dataset.attrs.get("family_title") or f"{self.study['family']['name']} family",
            self.place(self.series[0].cell, self.constant),
            "trained on another distribution" * bool(training.get("family")),
            f"label noise {flips}" * (flips != "0"),
        ]
        return ", ".join(filter(None, parts))
