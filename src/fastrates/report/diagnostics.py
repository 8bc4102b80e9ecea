"""Figures that follow the proof, with a panel for each curve: concentration, peeling and the inequalities."""

import numpy as np
from matplotlib import colormaps

from fastrates.report.style import COLOURS, MARKERS, THEORY, Panel, Subject, look
from fastrates.report.wording import cell_title, shortened
from fastrates.results.concentration import fit_concentration, scaled_errors, tail
from fastrates.results.series import Series
from fastrates.results.wording import size

_BOUNDS = {
    "l1_bound": "upper bound from L1",
    "l2_bound": "upper bound from L2",
    "gap_bound": "upper bound of Lemma 2",
    "margin_bound": "lower bound from the margin",
}


def _title(series: Series, more: str = "") -> str:
    return f"{shortened(series.label)}{more}\n{cell_title(*series.cell.values())}"


def concentrated(subject: Subject) -> list[tuple[Series, int]]:
    pairs = ((series, point) for series in subject.series for point in range(len(series["point"])))
    return [pair for pair in pairs if any(len(tail(row)[0]) for row in scaled_errors(*pair))]


def concentration(subject: Subject, panel: Panel, item: tuple[Series, int]) -> None:
    series, point = item
    errors, furthest = scaled_errors(series, point), 0.0
    for i in np.unique(np.linspace(0, len(series.n) - 1, 6).round().astype(int)).tolist():
        thresholds, shares = tail(errors[i])
        if len(thresholds):
            colour = colormaps["viridis"](0.85 * (1 - i / max(1, len(series.n) - 1)))
            marks = {"marker": MARKERS[i % len(MARKERS)], "markevery": 6, "markersize": 3}
            panel.plot(thresholds, shares, f"n = {size(series.n[i])}", color=colour, **marks)
            furthest = max(furthest, thresholds[-1])
    c1, c2 = fit_concentration(series, point)
    constants = "no common constants"
    if np.isfinite(c2):
        ends, constants = np.array([0, furthest]), f"C₁ = {c1:.2g}, C₂ = {c2:.2g}"
        panel.plot(ends, c1 * np.exp(-c2 * ends), "C₁ exp(−C₂ aₙδ²)", color="black", **THEORY)
    panel.axes.text(0.97, 0.95, constants, ha="right", va="top", transform=panel.axes.transAxes)
    more = f", point {series['point'][point]}" * (len(series["point"]) > 1)
    panel.axes.set(yscale="log", xlabel="aₙδ²", ylabel="P(|η̂ − η| ≥ δ)", title=_title(series, more))


def peeled(subject: Subject) -> list[Series]:
    """A family with only one value of |g| has no shells to speak of."""
    risky = (series for series in subject.series if np.sum(series.mean("excess_risk") > 0) > 1)
    return [series for series in risky if np.sum(np.nansum(series["shell_risk"], axis=(0, 1)) > 0) > 1]


def peeling(subject: Subject, panel: Panel, series: Series) -> None:
    risks = np.nansum(series["shell_risk"], axis=1)
    seen = risks.sum(axis=1) > 0
    n, shares = series.n[seen], risks[seen] / risks[seen].sum(axis=1, keepdims=True)
    edges = 0.5 ** (np.r_[series["shell"], series["shell"][-1] + 1] + 1.0)
    steps = np.sqrt(n[1:] * n[:-1])
    columns = np.r_[n[0] ** 2 / steps[0], steps, n[-1] ** 2 / steps[-1]]
    panel.axes.pcolormesh(columns, edges, shares.T, cmap="Greys", vmin=0, vmax=0.9)
    centre = np.exp(shares @ np.log(np.sqrt(edges[1:] * edges[:-1])))
    panel.plot(n, centre, "centre of the excess risk", **look(1))
    if np.isfinite(a_n := series["a_n"][seen]).all():
        panel.plot(n, centre[-1] * np.sqrt(a_n[-1] / a_n), "slope of 1/√aₙ", color=COLOURS[0], **THEORY)
    panel.explain("share of a shell", linestyle="", marker="s", markersize=7, color="0.6")
    panel.axes.set(xscale="log", yscale="log", ylim=(centre.min() / 12, 0.5), title=_title(series))
    panel.axes.set(xlabel="sample size n", ylabel="|η − 1/2|")


def bounded(subject: Subject) -> list[Series]:
    return [series for series in subject.series if (series.mean("excess_risk") > 0).any()]


def inequalities(subject: Subject, panel: Panel, series: Series) -> None:
    for i, (name, label) in enumerate({"excess_risk": "excess risk", **_BOUNDS}.items()):
        mean = series.mean(name)
        if (mean > 0).any():
            style = look(i - 1) | {"linestyle": "--"} if i else {"color": "black", "linewidth": 1.8}
            panel.plot(series.n[mean > 0], mean[mean > 0], label, **style)
    panel.axes.set(xscale="log", yscale="log", xlabel="sample size n", ylabel="mean", title=_title(series))
