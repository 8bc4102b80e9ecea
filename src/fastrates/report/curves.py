"""Figures of a row against n: its risk, its prediction, and its local slopes."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from fastrates.arrays import Floats
from fastrates.report.panels import Group, Trace, grouped
from fastrates.report.style import DASH_DOT, PREDICTED, THEORY, Look, Panel
from fastrates.report.subject import Subject
from fastrates.report.wording import METRIC_NAMES, fixed, listed, rate, risk_limit
from fastrates.results.series import Means, Series

_THEORIES = {"theorem": "theorem for", "minimax": "minimax, for", "expect": "expected of", "": "theory of"}


def _groups(subject: Subject, wanted: Callable[[Series], Any]) -> list[Group]:
    return grouped(subject, (Trace(series) for series in subject.series if wanted(series)))


def measured_groups(subject: Subject) -> list[Group]:
    return _groups(subject, lambda series: series.means(subject.metric).count.any())


def predicted_groups(subject: Subject) -> list[Group]:
    return _groups(subject, lambda series: len(series.n) > 1 and _is_predicted(subject, series))


def sloped_groups(subject: Subject) -> list[Group]:
    return _groups(subject, lambda series: np.isfinite(series.slopes(subject.metric)[0]).any())


def _is_predicted(subject: Subject, series: Series) -> bool:
    return subject.metric == "excess_risk" and bool((series["predicted_risk"] > 0).any())


def _positive(values: Floats) -> Floats:
    return np.where(values > 0, values, np.nan)


def band(
    panel: Panel, x: Floats, values: Floats, ends: tuple[Floats, Floats], label: str, look: Look
) -> None:
    """A curve with its intervals, on a logarithmic axis."""
    # An interval that rests on a handful of replicates can be vast, and must not set the scale.
    low, high = ends[0].clip(values / 30), ends[1].clip(max=values * 30)
    panel.plot(x, values, label, **look)
    if len(x) > 1:
        panel.axes.fill_between(x, low, high, color=look["color"], alpha=0.2, linewidth=0)
    else:
        panel.axes.vlines(x, low, high, color=look["color"], linewidth=0.8)


def draw_means(panel: Panel, x: Floats, means: Means, label: str, look: Look) -> None:
    """Too few nonzero replicates give an open marker, and none at all a bound."""
    firm = ~np.isnan(means.low)
    band(panel, x[firm], means.value[firm], (means.low[firm], means.high[firm]), label, look)
    if (sparse := ~firm & (means.value > 0)).any():
        panel.plot(x[sparse], means.value[sparse], linestyle="", markerfacecolor="none", **look)
        panel.explain("few nonzero replicates", linestyle="", marker="o", markerfacecolor="none")
    if (zero := means.value == 0).any():
        bound: Look = {"linestyle": "", "marker": "v", "markersize": 6, "markerfacecolor": "none"}
        panel.plot(x[zero], means.upper_bound[zero], color=look["color"], **bound)
        for at, top in zip(x[zero], means.upper_bound[zero], strict=True):
            # The mean lies anywhere from the bound down to zero, so a line runs on to the axis.
            line = {"arrowstyle": "-", "color": look["color"], "linewidth": 0.6, "shrinkB": 0}
            panel.axes.annotate("", (at, 0), (at, top), ("data", "axes fraction"), "data", arrowprops=line)
        panel.explain("all zero: 95% upper bound", **bound)


def is_exponential(subject: Subject, group: Group) -> bool:
    return any(subject.record(trace.series)["model"] == "exponential" for trace in group.traces)


def size_axis(panel: Panel, group: Group, linear: bool) -> list[tuple[Trace, float]]:
    """Set up the axis of n. Where there is just one size, each trace gets a shift that sets it apart."""
    n, count = group.traces[0].series.n, len(group.traces)
    panel.axes.set(xscale="linear" if linear or len(n) == 1 else "log", xlabel="sample size n")
    if len(n) > 1:
        return [(trace, 0.0) for trace in group.traces]
    panel.axes.set_xticks(n, [f"{n[0]:,.0f}"])
    panel.axes.set_xlim(n[0] - 0.5, n[0] + 0.5)
    return [(trace, (i + 1) / (count + 1) - 0.5) for i, trace in enumerate(group.traces)]


def _measured(subject: Subject, panel: Panel, group: Group, semi_log: bool = False) -> None:
    panel.axes.set(yscale="log", ylabel=METRIC_NAMES[subject.metric], title=group.title)
    for trace, shift in size_axis(panel, group, semi_log):
        draw_means(panel, trace.series.n + shift, trace.series.means(subject.metric), trace.label, trace.look)


def whose(subject: Subject, group: Group, owners: list[Trace]) -> tuple[str, Any]:
    """The names of the curves that a line belongs to, and its colour, which is black if they are several."""
    partly = {trace.series.label for trace in group.traces if trace not in owners}
    whole = [
        t.series.entry for t in owners if not subject.oracle_of(t.series) and t.series.label not in partly
    ]
    # An oracle goes without saying beside its estimator.
    named = [t for t in owners if not (subject.oracle_of(t.series) and t.series.entry in whole)]
    names = dict.fromkeys(t.legend if t.series.label in partly else subject.name(t.series) for t in named)
    text = "all curves" if len(names) > 1 and not partly else listed(names)
    return text, owners[0].look["color"] if len(owners) == 1 else "black"


def _theories(subject: Subject, group: Group) -> list[tuple[float, list[Trace], str, Look]]:
    """Each exponent of the theory, with the curves that it is for, what to call it, and its look.

    No theorem speaks of a curve that levels off.
    """
    owners = defaultdict(list)
    for trace in group.traces:
        record = subject.record(trace.series)
        if np.isfinite(record["theory"]) and record["verdict"] != "levels_off":
            owners[round(record["theory"], 9), record["theory_source"]].append(trace)
    lines = []
    for i, ((exponent, source), traces) in enumerate(owners.items()):
        names, colour = whose(subject, group, traces)
        dashes = {"color": colour, "dashes": (4, 1.6, *(1, 1.6) * i), "linewidth": 1}
        lines.append((exponent, traces, f"{_THEORIES[source]} {names}", dashes))
    return lines


def _below(subject: Subject, traces: list[Trace], shape: Floats) -> Floats:
    """A multiple of exp(shape) that runs just under these curves."""
    logs = np.log([_positive(trace.series.means(subject.metric).value) for trace in traces])
    return np.exp(shape + np.fmin.reduce(logs - shape, axis=None)) / 1.3


def risk(subject: Subject, panel: Panel, group: Group) -> None:
    _measured(subject, panel, group, is_exponential(subject, group))
    first, n = group.traces[0].series, group.traces[0].series.n
    if first.landmarks and subject.metric == "excess_risk":
        x = n if len(n) > 1 else np.array(panel.axes.get_xlim())
        for (name, values), style in zip(first.landmarks.items(), (THEORY, DASH_DOT), strict=True):
            panel.plot(x, np.broadcast_to(values, x.shape), name, color="black", **style)
        return
    if len(n) == 1:
        return
    for exponent, traces, name, style in _theories(subject, group):
        panel.plot(n, _below(subject, traces, -exponent * np.log(n)), **style)
        panel.key(f"slope {fixed(-exponent, 2)}: {name}", **style)
    if not group.along:
        for trace in group.traces:
            _own_lines(subject, panel, trace)


def no_results(subject: Subject, panel: Panel, _: None) -> None:
    skipped = all(series.skipped for series in subject.series)
    why = "the family has no member in any cell" if skipped else "no replicate has finished"
    panel.axes.text(0.5, 0.5, f"No results: {why}.", ha="center")
    panel.axes.set_axis_off()


def _own_lines(subject: Subject, panel: Panel, trace: Trace) -> None:
    """What is fitted to one curve or known of it: exp(−cn), the limit of c or of the risk, the prediction."""
    series, record, colour = trace.series, subject.record(trace.series), {"color": trace.look["color"]}
    if record["model"] == "exponential" and not np.isnan(record["rate"]):
        used = (record["n_min"] <= series.n) & (series.n <= record["n_max"])
        n, logs = series.n[used], np.log(_positive(series.means(subject.metric).value[used]))
        panel.plot(
            n, np.exp(np.nanmean(logs + record["rate"] * n) - record["rate"] * n), **colour, **DASH_DOT
        )
        panel.key(f"c = {rate(record, 'rate')}: fit of exp(−cn) to {trace.legend}", **colour, **DASH_DOT)
        if record["c_limit"] > 0:
            panel.plot(n, np.exp(logs[-1] + record["c_limit"] * (n[-1] - n)), color="black", **THEORY)
            panel.key(
                f"c = {rate(record, 'c_limit')}: exact limit for {trace.legend}", color="black", **THEORY
            )
    if record["limit"] > 0:
        panel.plot(series.n[[0, -1]], [record["limit"]] * 2, **colour, **DASH_DOT)
        panel.key(f"{risk_limit(record)}: limit of {trace.legend}", **colour, **DASH_DOT)
    if _is_predicted(subject, series):
        panel.plot(series.n, _positive(series["predicted_risk"]), **colour, **PREDICTED)
        panel.explain("predicted", **PREDICTED)


def _predicted_curve(series: Series) -> tuple[Floats, Floats]:
    beyond = series["n_far"] > 2 * series.n[-1]
    risks = np.r_[series["predicted_risk"], series["extrapolated_risk"][beyond]]
    return np.r_[series.n, series["n_far"][beyond]], _positive(risks)


def prediction(subject: Subject, panel: Panel, group: Group) -> None:
    _measured(subject, panel, group)
    curves = {trace: _predicted_curve(trace.series) for trace in group.traces}
    for trace, curve in curves.items():
        panel.plot(*curve, color=trace.look["color"], **PREDICTED)
    panel.explain("predicted", **PREDICTED)
    # A line of the theory is anchored far out and may start very high, so it must not set the scale.
    panel.axes.set_ylim(panel.axes.get_ylim())
    for exponent, traces, name, style in _theories(subject, group):
        n, end = curves[traces[0]][0], np.fmin.reduce([curves[trace][1][-1] for trace in traces])
        panel.plot(n, end / 2 * (n / n[-1]) ** -exponent, **style)
        panel.key(f"slope {fixed(-exponent, 2)}: {name}", **style)


def local_slopes(subject: Subject, panel: Panel, group: Group) -> None:
    panel.axes.set(xscale="log", xlabel="sample size n", ylabel="local exponent", title=group.title)
    shown = []
    for trace in group.traces:
        series, colour = trace.series, trace.look["color"]
        firm = ~np.isnan(series.means(subject.metric).low)
        slope, low, high = series.slopes(subject.metric)[:, firm][:, 1:]
        panel.plot(middles := _middles(series.n[firm]), slope, trace.label, **trace.look)
        panel.axes.vlines(middles, low, high, color=colour, linewidth=0.7)
        shown += [*slope]
        if _is_predicted(subject, series) and not group.along:
            n, risks = _predicted_curve(series)
            # The far slopes explain a miss. Otherwise they would only squeeze the measurements aside.
            missed = subject.record(series)["verdict"] in ("preasymptotic", "faster", "slower")
            near = slice(None if missed else len(series.n))
            slopes = -np.diff(np.log(risks[near])) / np.diff(np.log(n[near]))
            panel.plot(_middles(n[near]), slopes, color=colour, **PREDICTED)
            panel.explain("predicted", **PREDICTED)
            shown += [*slopes]
    for exponent, _, name, style in _theories(subject, group):
        panel.axes.axhline(exponent, **style)
        panel.key(f"{fixed(exponent, 2)}: {name}", **style)
        shown.append(exponent)
    panel.axes.set_ylim(np.nanmin(shown) - 0.08, np.nanmax(shown) + 0.08)


def _middles(n: Floats) -> Floats:
    return np.sqrt(n[1:] * n[:-1])
