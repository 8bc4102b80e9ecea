"""The kinds of figure, and how they are drawn and saved."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr
from matplotlib import rc_context
from matplotlib.figure import Figure

from fastrates.report import curves, diagnostics, exponents, samples
from fastrates.report.style import RC, Panel, Subject, figure_of
from fastrates.results.layout import Layout, publish
from fastrates.study.grid import Grid
from fastrates.theory import METRICS
from fastrates.typed import suggestion

PANELS = 12
"""Panels in one file. Further ones go to `risk-2.pdf` and so on."""


class Kind(NamedTuple):
    items: Callable[[Subject], list[Any]]
    draw: Callable[[Subject, Panel, Any], None]
    most_files: int = 1


KINDS = {
    "risk": Kind(curves.cells, curves.risk, most_files=10),
    "exponents": Kind(exponents.comparable_metrics, exponents.exponents),
    "local_slopes": Kind(curves.sloped_cells, curves.local_slopes, most_files=5),
    "prediction": Kind(curves.predicted_cells, curves.prediction),
    "regimes": Kind(exponents.planes, exponents.regimes),
    "concentration": Kind(diagnostics.concentrated, diagnostics.concentration),
    "peeling": Kind(diagnostics.peeled, diagnostics.peeling),
    "inequalities": Kind(diagnostics.bounded, diagnostics.inequalities),
}


def draw_figure(dataset: xr.Dataset, kind: str = "risk", metric: str = "excess_risk") -> Figure:
    """One figure of a dataset, or of any part selected from it, with its rates fitted anew."""
    for word, known in ((kind, KINDS), (metric, METRICS)):
        if word not in known:
            raise ValueError(f"there is no figure of {word!r}; {suggestion(word, known)}")
    subject = Subject(dataset, metric)
    if not (items := KINDS[kind].items(subject)):
        raise ValueError(f"this dataset has nothing for a figure of {kind!r}")
    return figure_of(items, partial(KINDS[kind].draw, subject), _note(dataset))


def _note(dataset: xr.Dataset) -> str:
    return "Partial results" * dataset.attrs["partial"]


def _all_figures(dataset: xr.Dataset, grid: Grid, layout: Layout) -> Iterator[tuple[str, Figure]]:
    subject = Subject(dataset)
    for name, kind in KINDS.items():
        items = kind.items(subject)
        for page, start in enumerate(range(0, len(items), PANELS)[: kind.most_files], 1):
            figure = figure_of(items[start : start + PANELS], partial(kind.draw, subject), _note(dataset))
            yield name if page == 1 else f"{name}-{page}", figure
    if pictures := samples.pictured(grid, layout.stored_keys()):
        yield "sample", figure_of(pictures, samples.sample)


def write_figures(dataset: xr.Dataset, grid: Grid, layout: Layout) -> list[Path]:
    """Save every figure that applies as PDF and PNG, and remove those of ours that no longer do."""
    folder, written = layout.study(grid.name) / "figures", []
    with rc_context(RC), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for name, figure in _all_figures(dataset, grid, layout):
            for suffix, metadata in (("pdf", {"CreationDate": None}), ("png", None)):
                figure.savefig(content := BytesIO(), format=suffix, dpi=150, metadata=metadata)
                written.append(folder / f"{name}.{suffix}")
                publish(written[-1], content.getvalue())
    for name in [*KINDS, "sample"]:
        for page in ["", *(f"-{number}" for number in range(2, 11))]:
            for outdated in {folder / f"{name}{page}.{suffix}" for suffix in ("pdf", "png")} - set(written):
                outdated.unlink(missing_ok=True)
    return written
