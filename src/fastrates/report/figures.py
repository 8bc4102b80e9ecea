"""The kinds of figure, and how they are drawn and saved."""

from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from typing import Any, NamedTuple

import xarray as xr
from matplotlib.figure import Figure

from fastrates.report import curves, diagnostics, exponents, samples
from fastrates.report.catalogue import file_names
from fastrates.report.style import Panel, Subject, figure_of
from fastrates.results.series import check_word, study_of
from fastrates.study.grid import Grid

PANELS = 12
"""Panels in one file. Further ones go to `risk-2.pdf` and so on."""
_FORMATS = {"pdf": {"CreationDate": None}, "png": None}


class Kind(NamedTuple):
    items: Callable[[Subject], list[Any]]
    draw: Callable[[Subject, Panel, Any], None]


KINDS = {
    "risk": Kind(curves.cells, curves.risk),
    "exponents": Kind(exponents.comparable_metrics, exponents.exponents),
    "local_slopes": Kind(curves.sloped_cells, curves.local_slopes),
    "prediction": Kind(curves.predicted_cells, curves.prediction),
    "regimes": Kind(exponents.planes, exponents.regimes),
    "concentration": Kind(diagnostics.concentrated, diagnostics.concentration),
    "peeling": Kind(diagnostics.peeled, diagnostics.peeling),
    "inequalities": Kind(diagnostics.bounded, diagnostics.inequalities),
}


def draw_figure(
    dataset: xr.Dataset, kind: str = "risk", metric: str | None = None, tolerance: float | None = None
) -> Figure:
    """One figure of a dataset, or of any part selected from it, with its rates fitted anew.

    `metric` is that of `risk`, `local_slopes` and `regimes`, and by default the first in the dataset.
    """
    check_word(kind, KINDS)
    subject = _subject(dataset, metric, tolerance)
    if not (items := KINDS[kind].items(subject)):
        raise ValueError(f"this dataset has nothing for a figure of {kind!r}")
    return figure_of(items, partial(KINDS[kind].draw, subject), _note(dataset))


def _subject(dataset: xr.Dataset, metric: str | None = None, tolerance: float | None = None) -> Subject:
    metrics = dataset["metric"].values.ravel().tolist()
    check_word(metric := metric or metrics[0], metrics)
    return Subject(dataset, metric, study_of(dataset)["tolerance"] if tolerance is None else tolerance)


def _note(dataset: xr.Dataset) -> str:
    return "Partial results" * dataset.attrs["partial"]


def _all_figures(dataset: xr.Dataset, grid: Grid) -> Iterator[tuple[str, Figure]]:
    subject = _subject(dataset)
    for name, kind in KINDS.items():
        items = kind.items(subject)
        for file, start in zip(file_names(name), range(0, len(items), PANELS), strict=False):
            shown = len(file_names(name)) * PANELS
            cut = [f"The first {shown} of {len(items)} panels"] * (len(items) > shown)
            note = ". ".join(filter(None, [_note(dataset), *cut]))
            yield file, figure_of(items[start : start + PANELS], partial(kind.draw, subject), note)
    if pictures := samples.pictured(
        grid, set() if dataset.attrs["partial"] else {job.key for job in grid.jobs}
    ):
        yield "sample", figure_of(pictures, samples.sample)


def figure_files(dataset: xr.Dataset, grid: Grid) -> Iterator[tuple[str, bytes]]:
    """The name and content of every figure that applies, as PDF and PNG."""
    for name, figure in _all_figures(dataset, grid):
        for suffix, metadata in _FORMATS.items():
            figure.savefig(content := BytesIO(), format=suffix, dpi=150, metadata=metadata)
            yield f"{name}.{suffix}", content.getvalue()
