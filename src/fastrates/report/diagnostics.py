"""Figures that follow the proof, with a panel for each curve: concentration, peeling and the inequalities."""

import numpy as np

from fastrates.report.panels import some_of, title_of, value_look
from fastrates.report.style import COLOURS, THEORY, Panel, look
from fastrates.report.subject import Subject, own_cell
from fastrates.results.concentration import FEWEST_BEYOND, scaled_errors, tail, theorem_applies
from fastrates.results.series import Series

_BOUNDS = {
    "l1_bound": "upper bound from L1",
    "l2_bound": "upper bound from L2",
    "gap_bound": "upper bound of Lemma 2",
    "margin_bound": "lower bound from the margin",
}


def _title(subject: Subject, series: Series, more: str = "") -> str:
    return title_of(subject, series, own_cell(series), more)


def concentrated(subject: Subject) -> list[tuple[Series, int]]:
    def has_tails(series: Series) -> bool:
        metric = "squared_error" if "squared_error" in series["metric"] else subject.metric
        return np.isfinite(series["a_n"]).all() and series.means(metric).count.max() >= 4 * FEWEST_BEYOND

    return [
        (series, point)
        for series in filter(has_tails, subject.series)
        for point in range(len(series["point"]))
    ]


def concentration(subject: Subject, panel: Panel, item: tuple[Series, int]) -> None:
    series, point = item
    errors, furthest = scaled_errors(series, point), 0.0
    for i in some_of(range(len(series.n)), 6):
        thresholds, shares = tail(errors[i])
        if len(thresholds):
            marks = value_look(subject, "n", n := series["n"][i]) | {"markevery": 6, "markersize": 3}
            panel.plot(thresholds, shares, f"n = {n:,}", **marks)
            furthest = max(furthest, thresholds[-1])
    c1, c2 = series["concentration_c1"][point], series["concentration_c2"][point]
    constants = "no common constants" * theorem_applies(series)
    if np.isfinite(c2):
        ends, constants = np.array([0, furthest]), f"C₁ = {c1:.2g}, C₂ = {c2:.2g}"
        panel.plot(ends, c1 * np.exp(-c2 * ends), "C₁ exp(−C₂ aₙδ²)", color="black", **THEORY)
    panel.axes.text(0.97, 0.95, constants, ha="right", va="top", transform=panel.axes.transAxes)
    more = f", point {series['point'][point]}" * (len(series["point"]) > 1)
    panel.axes.set(yscale="log", xlabel="aₙδ²", ylabel="P(|η̂ − η| ≥ δ)", title=_title(subject, series, more))


def peeled(subject: Subject) -> list[Series]:
    """A family with only one value of |g| has no shells to speak of."""
    return [s for s in subject.series if min(np.sum((s.shells > 0).any(axis=axis)) for axis in (0, 1)) > 1]


def peeling(subject: Subject, panel: Panel, series: Series) -> None:
    risks = np.nan_to_num(series.shells)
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
    panel.axes.set(xscale="log", yscale="log", ylim=(centre.min() / 12, 0.5), title=_title(subject, series))
    panel.axes.set(xlabel="sample size n", ylabel="|η − 1/2|")


def bounded(subject: Subject) -> list[Series]:
    return [series for series in subject.series if (series.means(subject.metric).value > 0).any()]


def inequalities(subject: Subject, panel: Panel, series: Series) -> None:
    for i, (name, label) in enumerate({"excess_risk": "excess risk", **_BOUNDS}.items()):
        mean = series.means(name).value if name in series["metric"] else series.mean(name)
        if (mean > 0).any():
            style = look(i - 1) | {"linestyle": "--"} if i else {"color": "black", "linewidth": 1.8}
            panel.plot(series.n[mean > 0], mean[mean > 0], label, **style)
    panel.axes.set(
        xscale="log", yscale="log", xlabel="sample size n", ylabel="mean", title=_title(subject, series)
    )
