"""The kinds of figure, and how they are drawn and saved."""

import gc
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from math import ceil
from typing import Any, NamedTuple

import xarray as xr
from matplotlib.figure import Figure

from fastrates.report import comparisons, curves, diagnostics, exponents, samples
from fastrates.report.catalogue import file_names
from fastrates.report.style import Panel, figure_of
from fastrates.report.subject import Subject
from fastrates.results.analysis import analysed
from fastrates.results.series import check_word
from fastrates.study.grid import Grid

_FORMATS: dict[str, dict[str, Any]] = {"pdf": {"metadata": {"CreationDate": None}}, "png": {"dpi": 150}}


class Kind(NamedTuple):
    items: Callable[[Subject], list[Any]]
    draw: Callable[[Subject, Panel, Any], None]
    telling: Callable[[Any], bool] = lambda item: True
    """Whether the report includes an item. `draw_figure` draws them all."""
    panels: int = 6
    """The most in one file. Further ones go to `risk-2.pdf` and so on."""


KINDS = {
    "risk": Kind(curves.measured_groups, curves.risk),
    "sweep": Kind(comparisons.sweeps, comparisons.sweep),
    "ratio": Kind(comparisons.estimator_ratios, comparisons.ratio),
    "sweep_ratio": Kind(comparisons.swept_ratios, comparisons.ratio),
    "exponents": Kind(exponents.exponent_lists, exponents.exponents, panels=1),
    "local_slopes": Kind(curves.sloped_groups, curves.local_slopes),
    "prediction": Kind(curves.predicted_groups, curves.prediction),
    "regimes": Kind(exponents.planes, exponents.regimes, lambda plane: len(plane) > 1),
    "concentration": Kind(diagnostics.concentrated, diagnostics.concentration),
    "peeling": Kind(diagnostics.peeled, diagnostics.peeling),
    "inequalities": Kind(diagnostics.bounded, diagnostics.inequalities),
}


def draw_figure(
    dataset: xr.Dataset, kind: str = "risk", metric: str | None = None, tolerance: float | None = None
) -> Figure:
    """One figure of a dataset, or of any part selected from it, with its rates fitted anew.

    `metric` is that of the figures that show just one, and by default the first in the dataset.
    """
    check_word(kind, KINDS)
    dataset = analysed(dataset, tolerance)
    metrics = dataset["metric"].values.ravel().tolist()
    check_word(metric := metric or metrics[0], metrics)
    subject = Subject(dataset, metric, tolerance)
    if not (items := KINDS[kind].items(subject)):
        raise ValueError(f"this dataset has nothing for a figure of {kind!r}")
    return _figure(subject, KINDS[kind], items)


def _figure(subject: Subject, kind: Kind, items: list[Any], part: str = "") -> Figure:
    notes = ", ".join(filter(None, ["partial results" * subject.partial, part]))
    title = subject.setting + f" ({notes})" * bool(notes)
    return figure_of(items, partial(kind.draw, subject), title, stacked=kind.panels == 1)


def _all_figures(subject: Subject, grid: Grid) -> Iterator[tuple[str, Callable[[], Figure]]]:
    if not curves.measured_groups(subject):
        yield "risk", partial(_figure, subject, KINDS["risk"]._replace(draw=curves.no_results), [None])
    for name, kind in (
        KINDS | {"sample": Kind(partial(samples.pictures, grid=grid), samples.sample)}
    ).items():
        items, files = list(filter(kind.telling, kind.items(subject))), file_names(name)
        for page, file in enumerate(files[: ceil(len(items) / kind.panels)]):
            shown = len(files) * kind.panels
            cut = f"the first {shown} of {len(items)} panels" * (len(items) > shown and file == files[-1])
            yield file, partial(_figure, subject, kind, items[page * kind.panels :][: kind.panels], cut)


def figure_files(dataset: xr.Dataset, grid: Grid) -> Iterator[tuple[str, bytes]]:
    """The name and content of every figure that applies, as PDF and PNG. `risk` is always one of them."""
    for name, draw in _all_figures(Subject(dataset), grid):
        for suffix, content in _saved(draw).items():
            yield f"{name}.{suffix}", content


def _saved(draw: Callable[[], Figure]) -> dict[str, bytes]:
    """The garbage collector waits meanwhile, since it would add a third to the time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        figure, files = draw(), {suffix: BytesIO() for suffix in _FORMATS}
        for suffix, file in files.items():
            figure.savefig(file, format=suffix, **_FORMATS[suffix])
        return {suffix: file.getvalue() for suffix, file in files.items()}
    finally:
        if collecting:
            gc.enable()
