"""Figures with a panel for each cell: risk against n, its prediction, and its local slopes."""

from collections import defaultdict
from itertools import pairwise

import numpy as np

from fastrates.report.style import DASH_DOT, PREDICTED, THEORY, Panel, Subject
from fastrates.report.wording import METRIC_NAMES, cell_title
from fastrates.results.fits import Fit
from fastrates.results.means import LogMeans, fittable
from fastrates.results.series import Series


def cells(subject: Subject) -> list[list[Series]]:
    grouped = defaultdict(list)
    for series in subject.series:
        if not np.isnan(series[subject.metric]).all():
            grouped[series.cell].append(series)
    return list(grouped.values())


def predicted_cells(subject: Subject) -> list[list[Series]]:
    groups = ([series for series in group if _is_predicted(subject, series)] for group in cells(subject))
    return [group for group in groups if group]


def sloped_cells(subject: Subject) -> list[list[Series]]:
    return [
        group for group in cells(subject) if any(fittable(s.draws(subject.metric)).sum() > 1 for s in group)
    ]


def _is_predicted(subject: Subject, series: Series) -> bool:
    return subject.metric == "excess_risk" and bool((series["predicted_risk"] > 0).any())


def _positive(values: np.ndarray) -> np.ndarray:
    return np.where(values > 0, values, np.nan)


def _measured(subject: Subject, panel: Panel, series: Series) -> None:
    """Means with their band. Too few nonzero replicates give an open marker, and none at all a bound."""
    draws, look = series.draws(subject.metric), subject.looks[series.label]
    mean, firm = series.mean(subject.metric), fittable(draws)
    panel.plot(series.n[firm], mean[firm], series.label, **look)
    if firm.any():
        _, low, high = LogMeans(draws[firm]).each()
        # A band that rests on a handful of replicates can be vast, and must not set the scale.
        low, high = low.clip(mean[firm] / 30), high.clip(max=mean[firm] * 30)
        panel.axes.fill_between(series.n[firm], low, high, color=look["color"], alpha=0.2, linewidth=0)
    if (sparse := ~firm & (mean > 0)).any():
        panel.plot(series.n[sparse], mean[sparse], linestyle="", markerfacecolor="none", **look)
        panel.explain("few nonzero replicates", linestyle="", marker="o", markerfacecolor="none")
    if (zero := mean == 0).any():
        bounds = series.upper_bound(subject.metric)[zero]
        bound: dict = {"linestyle": "", "marker": "v", "markersize": 6, "markerfacecolor": "none"}
        panel.plot(series.n[zero], bounds, color=look["color"], **bound)
        for n, top in zip(series.n[zero], bounds, strict=True):
            # The mean lies anywhere from the bound down to zero, so a line runs on to the axis.
            line = {"arrowstyle": "-", "color": look["color"], "linewidth": 0.6, "shrinkB": 0}
            panel.axes.annotate("", (n, 0), (n, top), ("data", "axes fraction"), "data", arrowprops=line)
        panel.explain("all zero: 95% upper bound", **bound)


def _frame(subject: Subject, panel: Panel, series: Series, semi_log: bool = False) -> None:
    panel.axes.set(xscale="linear" if semi_log else "log", yscale="log", xlabel="sample size n")
    panel.axes.set(ylabel=METRIC_NAMES[subject.metric], title=cell_title(*series.cell.values()))


def risk(subject: Subject, panel: Panel, group: list[Series]) -> None:
    _frame(subject, panel, group[0], any(subject.record(s)["model"] == "exponential" for s in group))
    for series in group:
        _measured(subject, panel, series)
    if group[0].landmarks and subject.metric == "excess_risk":
        panel.plot(group[0].n, group[0]["chance"], "chance", color="black", **DASH_DOT)
        panel.plot(group[0].n, group[0]["floor"], "floor", color="black", **THEORY)
        return
    _guides(subject, panel, group)
    for series in group:
        if _is_predicted(subject, series):
            colour = subject.looks[series.label]["color"]
            panel.plot(series.n, _positive(series["predicted_risk"]), color=colour, **PREDICTED)
            panel.explain("predicted", **PREDICTED)


def _guides(subject: Subject, panel: Panel, group: list[Series]) -> None:
    """Each fitted exp(−cn), and a line for each exponent of the theory, just above its curves."""
    levels: dict[float, float] = {}
    for series in group:
        record, logs = subject.record(series), np.log(_positive(series.mean(subject.metric)))
        if record["model"] == "exponential" and not np.isnan(record["rate"]):
            n = series.n[series.n <= record["n_max"]]
            level = float(np.nanmean(logs[: len(n)] + record["rate"] * n))
            panel.plot(n, np.exp(level - record["rate"] * n), "fitted exp(−cn)", color="black", **DASH_DOT)
        elif np.isfinite(theory := record["theory"]) and np.isfinite(logs).any():
            level = float(np.nanmean(logs + theory * np.log(series.n)))
            levels[theory] = max(level, levels.get(theory, level))
    for theory, level in levels.items():
        n = group[0].n
        line = 1.4 * np.exp(level) * n**-theory
        panel.plot(n, line, "slope of the theory", color="black", **THEORY)
        label = panel.axes.annotate(f"−{theory:.2f}", (n[-1], line[-1]), (2, 0), textcoords="offset points")
        label.set(fontsize=7, verticalalignment="center")
        panel.axes.set_xmargin(0.1)


def _predicted_curve(series: Series) -> tuple[np.ndarray, np.ndarray]:
    beyond = series["n_far"] > 2 * series.n[-1]
    risks = np.r_[series["predicted_risk"], series["extrapolated_risk"][beyond]]
    return np.r_[series.n, series["n_far"][beyond]], _positive(risks)


def prediction(subject: Subject, panel: Panel, group: list[Series]) -> None:
    _frame(subject, panel, group[0])
    for series in group:
        _measured(subject, panel, series)
    curves = [(series, *_predicted_curve(series)) for series in group]
    for series, n, risks in curves:
        panel.plot(n, risks, color=subject.looks[series.label]["color"], **PREDICTED)
    panel.axes.set_ylim(
        panel.axes.get_ylim()
    )  # the theory's line is anchored far out, and may start very high
    for series, n, risks in curves:
        line = risks[-1] * (n / n[-1]) ** -subject.record(series)["theory"]
        panel.plot(n, line, color=subject.looks[series.label]["color"], alpha=0.6, **THEORY)
    panel.explain("predicted", **PREDICTED)
    panel.explain("slope of the theory", **THEORY)


def local_slopes(subject: Subject, panel: Panel, group: list[Series]) -> None:
    panel.axes.set(
        xscale="log",
        xlabel="sample size n",
        ylabel="local exponent",
        title=cell_title(*group[0].cell.values()),
    )
    shown = []
    for series in group:
        look, firm = subject.looks[series.label], fittable(series.draws(subject.metric))
        if firm.sum() < 2:
            continue
        fit = Fit(series.n[firm], LogMeans(series.draws(subject.metric)[firm]), exponential=False)
        slope, low, high = np.array([fit.rate_on(slice(i, j + 1)) for i, j in pairwise(range(firm.sum()))]).T
        middles = np.sqrt(fit.n[1:] * fit.n[:-1])
        panel.plot(middles, slope, series.label, **look)
        panel.axes.vlines(middles, low, high, color=look["color"], linewidth=0.7)
        shown += [*slope]
        record = subject.record(series)
        if np.isfinite(record["theory"]):
            panel.axes.axhline(record["theory"], color="black", **THEORY)
            panel.explain("theory", color="black", **THEORY)
            shown.append(record["theory"])
        if _is_predicted(subject, series):
            n, risks = _predicted_curve(series)
            # The far slopes explain a miss. Otherwise they would only squeeze the measurements aside.
            near = slice(
                None if record["verdict"] in ("preasymptotic", "faster", "slower") else len(series.n)
            )
            slopes = -np.diff(np.log(risks[near])) / np.diff(np.log(n[near]))
            panel.plot(np.sqrt(n[near][1:] * n[near][:-1]), slopes, color=look["color"], **PREDICTED)
            panel.explain("predicted", **PREDICTED)
            shown += [*slopes[np.isfinite(slopes)]]
    panel.axes.set_ylim(min(shown) - 0.15, max(shown) + 0.15)
