"""Figures of a whole study: measured beside theoretical exponents, and the regimes of the (α, β) plane."""

from collections import defaultdict

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from fastrates.metrics import METRICS, STANDARD
from fastrates.report.canvas import GREY, explain
from fastrates.report.groups import nth_style
from fastrates.report.view import Curve, StudyView
from fastrates.report.wording import Record, metric_name, shortened, spelled
from fastrates.results.standing import tolerance_about
from fastrates.theory import Exponents, regime_borders

_VERDICT_MARKS = {
    "agrees": "oC0",
    "consistent": "oC5",
    "preasymptotic": "DC4",
    "faster": "^C2",
    "slower": "vC1",
    "levels_off": "sC3",
    "inconclusive": "ow",
    "no_theory": "+k",
    "skipped": "xk",
}
"""As formats of Matplotlib: a marker, and a colour that is white, black or one of `canvas.COLOURS`."""


def _draw_verdicts(axes: Axes, table: pd.DataFrame, x: str, y: str) -> None:
    """Mark the verdict of each line of a rate table, at its values in the columns x and y."""
    for verdict, lines in table.groupby("verdict"):
        axes.plot(
            lines[x],
            lines[y],
            _VERDICT_MARKS[verdict],
            label=spelled(verdict),
            markeredgecolor="black",
            markeredgewidth=0.6,
            markersize=5,
            clip_on=False,
        )


def exponent_lines(view: StudyView) -> list[Record]:
    """The lines of the rate table with a fitted exponent, by metric, each with a name and a tolerance."""
    return [
        {
            **record,
            "name": shortened(curve.title(), 44),
            "tolerance": tolerance_about(record["theory"], view.tolerance),
        }
        for metric in view.metrics
        for curve in view.curves
        if (record := curve.rates[metric])["model"] == "power" and np.isfinite(record["rate"])
    ]


def exponents(axes: Axes, lines: list[Record]) -> None:
    """Draw each exponent with its whole interval, beside the theory's, under a heading for each metric."""
    table = pd.DataFrame(lines)
    table["y"] = table.index + 1.5 * table.metric.factorize()[0]
    y = table.y
    for metric, top in y.groupby(table.metric).min().items():
        axes.text(0.02, top - 0.7, metric_name(metric), color=GREY, transform=axes.get_yaxis_transform())
    axes.hlines(y, table.theory - table.tolerance, table.theory + table.tolerance, color="0.85", linewidth=7)
    explain(axes, "", "tolerance", color="0.85", linewidth=7)
    axes.plot(table.theory, y, "k|", label="theory", markersize=8)
    axes.hlines(y, table.rate_low, table.rate_high, color="black", linewidth=0.7)
    _draw_verdicts(axes, table, "rate", "y")
    axes.set(
        yticks=y, yticklabels=table.name, ylim=(y.max() + 0.7, -1.7), xlabel="exponent, with its 95% interval"
    )
    axes.grid(axis="y", color="0.93")


def across_smoothness(view: StudyView) -> list[list[Curve]]:
    """The curves that differ only in β and their estimator. An oracle stands for its candidates."""
    found = defaultdict(list)
    for curve in view.curves:
        is_fitted = curve.rate["model"] == "power" and np.isfinite(curve.rate["rate"])
        if is_fitted and not curve.cell.keys() & view.tuned:
            found[curve.cell.without("beta")].append(curve)
    return [curves for curves in found.values() if len({curve.cell.get("beta") for curve in curves}) > 1]


def smoothness(axes: Axes, curves: list[Curve]) -> None:
    """Draw each estimator's exponent against β, beside the minimax exponent."""
    view, table = curves[0].view, pd.DataFrame(curve.rate for curve in curves)
    lines = table.groupby("estimator", sort=False)
    for i, (label, line) in enumerate(lines):
        x, style = line.beta * 1.02 ** (i - (len(lines) - 1) / 2), nth_style(i)
        axes.plot(x, line.rate, label=view.names[label], **style)
        axes.vlines(x, line.rate_low, line.rate_high, color=style["color"], linewidth=0.7)
    betas, cell = table.beta.unique(), curves[0].cell
    if view.metric in STANDARD and "samples" not in view.study and (not view.loss or cell.get("alpha") == 1):
        beta = np.geomspace(betas.min(), betas.max())
        minimax = Exponents.of_plug_in(cell.get("alpha", np.nan), beta / (2 * beta + cell["d"]))
        axes.plot(beta, METRICS[view.metric].exponent(minimax), "k--", label="minimax exponent")
    axes.set(xscale="log", xlabel="smoothness β", ylabel=f"exponent of the {metric_name(view.metric)}")
    axes.set_xticks(betas, [view.texts["beta"][beta] for beta in betas])
    axes.set_title(view.place(cell.without("beta")))


def planes(view: StudyView) -> list[list[Curve]]:
    """The curves that differ only in α and β, where they are several and not all skipped."""
    found = defaultdict(list)
    for curve in () if view.loss else view.curves:
        if np.isfinite([curve.cell.get(name, np.nan) for name in ("alpha", "beta")]).all():
            found[curve.label, curve.cell.without("alpha", "beta")].append(curve)
    return [plane for plane in found.values() if plane[1:] and not all(curve.skipped for curve in plane)]


def regimes(axes: Axes, plane: list[Curve]) -> None:
    """Draw the verdicts in the (α, β) plane, over the regimes of the plug-in rule."""
    table, d = pd.DataFrame(curve.rate for curve in plane), plane[0].cell["d"]
    right, top = 1.2 * table[["alpha", "beta"]].max().clip(3)
    beta = np.linspace(top / 500, top, 500)
    for border, name, shade in zip(
        regime_borders(beta, d), ("fast", "super-fast"), ("0.92", "0.8"), strict=True
    ):
        axes.fill_betweenx(beta, border.clip(max=right), right, color=shade, linewidth=0)
        explain(axes, "s", f"{name} plug-in rate", color=shade, markersize=7)
    _draw_verdicts(axes, table, "alpha", "beta")
    axes.plot(d / beta, beta, ":", label="αβ = d, the end of the lower bound", color=GREY)
    axes.set(xlim=(0, right), ylim=(0, top), xlabel="margin exponent α", ylabel="smoothness β")
    axes.set_title(plane[0].title("alpha", "beta"))
