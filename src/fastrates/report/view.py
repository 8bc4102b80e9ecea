"""A dataset as the report reads it: each row once, with its stored rates and the names that people see."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, cached_property, partial
from typing import Any

import xarray as xr

from fastrates.metrics import STANDARD
from fastrates.report.wording import SYMBOLS, Record, axis_texts, joined, listed, shortened, spelled
from fastrates.results.analysis import summarised
from fastrates.results.pairs import compare_estimators, compare_rates
from fastrates.results.rates import stored_rates
from fastrates.results.series import AllSeries, Series, check_word
from fastrates.study.cell import Cell

_NOT_SETTINGS = ("name", "label", "oracle", "expect", "constant", "inputs", "train_on")
MOST_ITEMS = 6
"""A longer list of arguments is shown cut short."""
_WRAPPERS = ("params", "formula")


class Curve(Series):
    """One estimator in one cell, along n.

    Attributes
    ----------
    name : str
        The estimator as a paper would call it.
    cell : Cell
        Its place in the study, less the swept names that it does not depend on.
    oracle : str or None
        The swept name whose best value it takes, if it is an oracle.
    metric_means : Means
        Those of the metric in view.
    rates : dict
        Its line of the rate table for each metric.
    """

    def __init__(self, view: "StudyView", series: Series, cell: Cell) -> None:
        super().__init__(series.label, cell, view, series.at)
        self.view, self.name, self.metric_means = view, view.names[self.label], self.means(view.metric)
        is_the_estimator = self.label == self.entry.get("label", self.entry.get("name"))
        self.oracle = None if is_the_estimator else self.entry.get("oracle")
        self.rates: dict[str, Record] = {}

    @property
    def rate(self) -> Record:
        """Its line of the rate table for the metric in view."""
        return self.rates[self.view.metric]

    def title(self, *left_out: str) -> str:
        """Its name and its place, such as "k-NN, d = 2", without the axes in `left_out`."""
        return joined(shortened(self.name, 40), self.view.place(self.cell.without(*left_out)))


class Comparison(Curve):
    """A curve relative to another one, its baseline, on the same samples.

    Attributes
    ----------
    sides : tuple of Curve
        The curve and its baseline.
    along : str or None
        The swept name in which the two differ, if they are of one estimator.
    baseline_name : str
        The baseline's estimator, or else its value of that name, as in "p = 0".
    ratios, difference
        Its lines of `compare_estimators`, at each n that has a ratio, and its line of `compare_rates`.
    limit : float or None
        What the ratio tends to as n grows, where that is known.
    """

    def __init__(
        self, sides: tuple[Curve, Curve], along: str | None, ratios: list[Record], difference: Record
    ):
        curve, baseline = self.sides = sides
        super().__init__(curve.view, curve, Cell(baseline.cell | curve.cell))
        self.baseline_name = self.view.place(baseline.cell, [along]) if along else baseline.name
        self.rates, self.along, self.ratios, self.difference = curve.rates, along, ratios, difference
        self.limit = limit if (limit := ratios[-1]["limit"]) > 0 else None


class StudyView(AllSeries):
    """What every table and figure of a study starts from.

    Parameters
    ----------
    dataset : xarray.Dataset
        The results of a study, or a part of them. Its stored rates are shown, and none is fitted.
    metric : str, optional
        That of the tables and figures that show just one. By default the first, which is the excess risk.
    tolerance : float, optional
        That with which the stored verdicts were reached. By default, the study's.

    Attributes
    ----------
    curves : list of Curve
        Each row once, without its copies along swept names that it does not depend on.
    live_curves : list of Curve
        Those that were not skipped.
    varying, swept, tuned : lists of names
        The axes that take several values here, the swept ones among them, and those that have an oracle.
    baselined : list of str
        The swept names whose first value the others are compared with. That of a tuning would be arbitrary.
    ratios, differences : callable
        The paired tables along a swept name, or of the estimators for None.
    """

    def __init__(self, dataset: xr.Dataset, metric: str | None = None, tolerance: float | None = None):
        super().__init__(summarised(dataset))
        self.axes, self.metrics = self.dims[1:], self.coords["metric"].tolist()
        self.metric = metric or self.metrics[0]
        check_word(self.metric, self.metrics)
        self.training = self.study.get("training") or {}
        self.further_metrics = [metric for metric in self.metrics if metric not in STANDARD]
        self.tolerance = tolerance or self.study["tolerance"]
        self.partial = bool(dataset.attrs["partial"])
        self.texts = {name: axis_texts(self.coords[name].tolist()) for name in self.axes}
        self.varying = [name for name in self.axes if len(self.texts[name]) > 1]
        self.swept = [name for name in self.study.get("sweep", ()) if name in self.varying]
        self.tuned = [entry.get("oracle") for entry in self.study["estimators"]]
        self.baselined = [name for name in self.swept if name not in self.tuned]
        self.ratios = cache(partial(compare_estimators, self.dataset, self.metric))
        self.differences = cache(partial(compare_rates, self.dataset, self.metric))

        readable = {series.label: _readable(series) for series in self}
        uses = Counter(readable.values())
        self.names = {label: name if uses[name] == 1 else label for label, name in readable.items()}
        distinct: dict[tuple[str, Cell], Curve] = {}
        self._curves = {}
        for series in self:
            curve = Curve(self, series, series.cell.without(*series.ignored))
            self._curves[series.label, series.cell] = distinct.setdefault((curve.label, curve.cell), curve)
        self.curves = list(distinct.values())
        self.live_curves = [curve for curve in self.curves if not curve.skipped]
        self.rate_table = stored_rates(self.dataset)
        for record in self.rate_table.to_dict("records"):
            self.curve_of(record).rates.setdefault(record["metric"], record)

    def curve_of(self, record: Record) -> Curve:
        """The curve that a line of a table belongs to, by its estimator and its value on each axis."""
        return self._curves[record["estimator"], Cell((name, record[name]) for name in self.axes)]

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """Each pair that has a ratio at some n: of the estimators, and then along each swept name.

        An oracle is not compared with a rule that is held to a single value of the same name.
        """
        return [pair for along in (None, *self.baselined) for pair in self._comparisons(along)]

    def _comparisons(self, along: str | None) -> Iterator[Comparison]:
        def sides_of(record: Record) -> tuple[Curve, Curve]:
            return self.curve_of(record), self.curve_of({**record, along or "estimator": record["baseline"]})

        differences = {sides_of(record): record for record in self.differences(along).to_dict("records")}
        ratios = defaultdict(list)
        for record in self.ratios(along).to_dict("records"):
            if record["ratio"] > 0:
                ratios[sides_of(record)].append(record)
        for sides in sorted(ratios, key=lambda sides: (sides[1].at[0], sides[0].at)):
            pair = Comparison(sides, along, ratios[sides], differences[sides])
            if not any(side.oracle in pair.cell for side in sides):
                yield pair

    def place(self, cell: Mapping[str, Any], axes: list[str] | None = None) -> str:
        """Such as "α = 1, c = 0.5". By default it names the axes that take several values."""
        shown = [name for name in (self.varying if axes is None else axes) if name in cell]
        return joined(*(f"{SYMBOLS.get(name, name)} = {self.texts[name][cell[name]]}" for name in shown))

    def axes_in(self, formula: Any) -> list[str]:
        """Those of n and the axes that a setting depends on."""
        words = re.findall(r"\w+", formula) if isinstance(formula, str) else []
        return [SYMBOLS.get(name, name) for name in ("n", *self.axes) if name in words]

    def formulas(self, settings: Any, path: str = "", constants: bool = False) -> Iterator[tuple[str, str]]:
        """The name and text of each setting, however deeply nested, that is a formula or among `params`."""
        if isinstance(settings, list) and not (constants and len(settings) > MOST_ITEMS):
            settings = {f"[{i}]": value for i, value in enumerate(settings, 1)}
        if isinstance(settings, dict):
            for key, value in settings.items():
                if key not in _NOT_SETTINGS:
                    inner = path if key in _WRAPPERS else f"{path} {spelled(key)}"
                    yield from self.formulas(value, inner, constants or key == "params")
        elif self.axes_in(settings):
            yield path.strip(), _formula(settings)
        elif constants:
            yield path.strip(), shortened(str(settings), 40)

    def describe_sample(self, name: str, sample: dict[str, Any]) -> str:
        """A sentence with its size, and how it differs from the study's family."""
        family, noise = sample.get("family"), sample.get("label_noise")
        settings = (
            [f"{key} = {text}" for key, text in self.formulas(family, constants=True)] if family else []
        )
        parts = (
            f"The sample “{name}” has {_formula(sample.get('n', 'n'))} points",
            f"drawn from {family['name'].rpartition(':')[2]}" if family else "",
            *settings,
            f"with label noise {listed(map(_formula, noise))}" if noise else "",
            "without labels" * (not sample.get("labels", True)),
        )
        return f"{joined(*parts)}."

    @cached_property
    def setting(self) -> str:
        """What all rows share: the family, the axes with one value, and how the sample differs."""
        noise = self.training.get("label_noise") or 0
        rates = list(map(self._amount, noise if isinstance(noise, list) else [noise]))
        samples = self.study.get("samples")
        flips = rates[0] if len(set(rates)) == 1 else "{} in class 0 and {} in class 1".format(*rates)
        return joined(
            self.dataset.attrs.get("family_title") or f"{self.study['family']['name']} family",
            self.place(next(iter(self)).cell, [name for name in self.axes if name not in self.varying]),
            self.loss,
            f"samples {listed(['target', *samples][self.training.get('n') == 0 :])}" if samples else "",
            "trained on another distribution" * bool(self.training.get("family")),
            f"label noise {flips}" * (flips != "0"),
        )

    @property
    def loss(self) -> str:
        """The loss in a few words, or nothing for the default."""
        loss, noise = self.study.get("loss", "zero_one"), self.study.get("noise")
        if isinstance(loss, dict):
            costs = (f"{spelled(key)} = {self._amount(cost)}" for key, cost in loss.items() if cost != 1)
            return "a matrix of losses" if "matrix" in loss else f"costs {listed([*costs] or ['equal'])}"
        return joined(
            f"{spelled(loss)} loss" * (loss != "zero_one"),
            "" if noise is None else f"noise {self._amount(noise)}",
        )

    def _amount(self, rate: str | float) -> str:
        """A title has no room for a formula, which stands below the tables."""
        axes = self.axes_in(rate)
        if axes and axes != [rate]:
            return f"that depends on {listed(axes)}"
        return rate if isinstance(rate, str) else f"{rate:g}"


def _formula(value: str | float) -> str:
    text = re.sub(r"\s*\*\s*", "·", value.replace("**", "^")) if isinstance(value, str) else f"{value:.12g}"
    return re.sub(r"\w+", lambda word: SYMBOLS.get(word[0], word[0]), text)


def _readable(series: Series) -> str:
    """Such as "k-NN" for `knn`, and "Rule" for `mine.py:Rule`. A label of the user's stays as it is."""
    name = series.entry.get("name", "")
    if series.entry.get("label", name) != name:
        return series.label
    built_in = name.isidentifier() and name.islower()
    return series.label.replace(name, spelled(name) if built_in else name.rpartition(":")[2], 1)
