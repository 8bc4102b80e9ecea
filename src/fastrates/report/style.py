"""The look of every figure. Colour never carries meaning alone, so figures survive greyscale printing."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, floor, log10
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from fastrates.report.wording import Record
from fastrates.results.analysis import analysed
from fastrates.results.rates import fit_rates
from fastrates.results.series import Series, each_series, study_of
from fastrates.study.grid import estimators_of

# The palette of Okabe and Ito, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^DPX*<>"
GREY = "#555555"
THEORY: dict[str, Any] = {"linestyle": "--", "linewidth": 1}
DASH_DOT: dict[str, Any] = {"linestyle": "-.", "linewidth": 0.9}
PREDICTED: dict[str, Any] = {"linestyle": ":", "linewidth": 1.4}

RC: Any = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.8,
    "legend.frameon": False,
    "text.parse_math": False,  # a label with dollar signs stays text
    "pdf.fonttype": 42,
}
_TICKS = {2: (1,), 1.2: (1, 3), 0.6: (1, 2, 5), -1: range(1, 10)}
"""The ticks in each decade, on an axis longer than so many decades."""
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def look(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


@dataclass
class Subject:
    """What the figures of one dataset draw on."""

    dataset: xr.Dataset
    metric: str
    tolerance: float

    @cached_property
    def series(self) -> list[Series]:
        """Every curve that has a finished job."""
        return [series for series in each_series(analysed(self.dataset)) if not np.isnan(series["excess_risk"]).all()]

    @cached_property
    def records(self) -> list[Record]:
        return fit_rates(self.dataset, self.tolerance).to_dict("records")

    @cached_property
    def _by_row(self) -> dict[tuple, Record]:
        return {
            tuple(r[key] for key in ("estimator", "alpha", "beta", "d", "metric")): r for r in self.records
        }

    def record(self, series: Series) -> Record:
        return self._by_row[series.label, *series.cell.values(), self.metric]

    @cached_property
    def looks(self) -> dict[str, dict[str, Any]]:
        """By the order in the study, so that an estimator keeps its look in any selection."""
        return {label: look(i) for i, label in enumerate(estimators_of(study_of(self.dataset)))}


class _StyledFigure(Figure):
    """Matplotlib settles fonts and ticks when it saves, which may be long after the figure was drawn."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with rc_context(RC), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            super().savefig(*args, **kwargs)


class Panel:
    """Axes whose legend entries are shared by the whole figure."""

    def __init__(self, axes: Axes, legend: dict[str, Any]) -> None:
        self.axes, self._legend = axes, legend

    def plot(self, x: Any, y: Any, label: str | None = None, **style: Any) -> None:
        (line,) = self.axes.plot(x, y, **style)
        if label:
            self._legend.setdefault(label, line)

    def explain(self, label: str, **style: Any) -> None:
        """A legend entry for a kind of line that comes in several colours."""
        self.plot([], [], label, **{"color": GREY, **style})


def figure_of(items: Sequence[Any], draw: Callable[[Panel, Any], None], note: str = "") -> Figure:
    """A panel for each item. Margins are fixed, since a layout engine would triple the drawing time."""
    columns = min(len(items), 2 if len(items) == 4 else 3)
    rows, legend = ceil(len(items) / columns), dict[str, Any]()
    width, height = (4.6, 3.2) if len(items) == 1 else (3.0, 2.55)
    with rc_context(RC):
        figure = _StyledFigure()
        panels = [figure.add_axes((0, 0, 1, 1)) for _ in items]
        for axes, item in zip(panels, items, strict=True):
            draw(Panel(axes, legend), item)
            _tidy_log_axes(axes)
        longest = max(map(len, legend), default=0)
        across = max(1, min(len(legend), int(columns * width / (0.55 + 0.065 * longest))))
        top, bottom = 0.2 * bool(note), 0.12 + 0.175 * ceil(len(legend) / across)
        total = columns * width, rows * height + top + bottom
        figure.set_size_inches(total)
        for i, axes in enumerate(panels):
            box = (i % columns * width + 0.68, bottom + (rows - 1 - i // columns) * height + 0.42)
            axes.set_position(tuple(np.r_[box, width - 0.85, height - 0.82] / np.tile(total, 2)))
        if legend:
            figure.legend(legend.values(), legend.keys(), loc="lower center", ncols=across)
        figure.text(0.5, 1 - 0.04 / total[1], note, ha="center", va="top", color=COLOURS[1], weight="bold")
    return figure


def _tidy_log_axes(axes: Axes) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        if axis.get_scale() == "log":
            low, high = axis.get_view_interval()
            steps = next(steps for decades, steps in _TICKS.items() if log10(high / low) > decades)
            axis.set_major_locator(LogLocator(subs=tuple(steps), numticks=7))
            axis.set_minor_locator(NullLocator())
            axis.set_major_formatter(FuncFormatter(lambda value, _: power_of_ten(value)))


def power_of_ten(value: float) -> str:
    exponent = floor(log10(value) + 1e-9)
    leading = f"{value / 10.0**exponent:.2g}"
    return f"{'' if leading == '1' else leading + '·'}10{str(exponent).translate(_SUPERSCRIPTS)}"
