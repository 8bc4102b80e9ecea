"""Figures that compare rows: the risk against a swept value, and paired ratios against n."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from fastrates.report.curves import band, draw_means, is_exponential, size_axis, whose
from fastrates.report.panels import Group, Trace, grouped, oracle_look, some_of, title_of, value_look
from fastrates.report.style import GREY, THEORY, Panel
from fastrates.report.subject import Subject, names_in, own_cell
from fastrates.report.wording import METRIC_NAMES, limit_text, shortened
from fastrates.results.series import Means, Series

MOST_SIZES = 8


class Sweep(NamedTuple):
    """One estimator at each value of a swept name, in ascending order."""

    name: str
    series: list[Series]


def sweeps(subject: Subject) -> list[Sweep]:
    found = defaultdict(list)
    for name in subject.swept:
        for series in sorted(subject.series, key=lambda series: (series.at[0], series.cell[name])):
            if name not in series.ignored and series.means(subject.metric).count.any():
                found[name, series.label, own_cell(series).without(name)].append(series)
    return [Sweep(name, series) for (name, *_), series in found.items() if len(series) > 1]


def _meaning(subject: Subject, item: Sweep) -> str:
    """Such as "label noise p", or "c, in k" where the name is only a part of the setting."""
    entries = [item.series[0].entry, subject.study["family"], subject.study.get("training")]
    uses = [use for entry in entries for use in subject.formulas(entry) if item.name in names_in(use[1])]
    if len(uses) != 1 or uses[0][0] == item.name:
        return item.name
    key, formula = uses[0][0].partition(" [")[0], uses[0][1]
    return shortened(
        f"{key} {item.name}" if formula == item.name else f"{item.name}, a parameter of {key}", 34
    )


def sweep(subject: Subject, panel: Panel, item: Sweep) -> None:
    first, x = item.series[0], np.array([series.cell[item.name] for series in item.series], float)
    geometric = x[0] > 0 and np.ptp(np.diff(np.log(x))) / np.log(x[-1] / x[0]) < np.ptp(np.diff(x)) / np.ptp(
        x
    )
    panel.axes.set(xscale="log" if geometric else "linear", yscale="log", xlabel=_meaning(subject, item))
    title = title_of(subject, first, cell := own_cell(first).without(item.name))
    panel.axes.set(ylabel=METRIC_NAMES[subject.metric], title=title)
    if len(x) <= 7:
        panel.axes.set_xticks(x, [subject.text(item.name, value) for value in x])
    means = np.array([series.means(subject.metric) for series in item.series])
    sizes = np.array(some_of(range(len(first.n)), MOST_SIZES))
    for i in sizes:
        n = first["n"][i]
        draw_means(panel, x, Means(*means[:, :, i].T), f"n = {n:,}", value_look(subject, "n", n))
    for series in subject.series:
        if (
            subject.oracle_of(series) == item.name
            and series.entry == first.entry
            and own_cell(series) == cell
        ):
            risks = series.means(subject.metric).value
            seen = sizes[risks[sizes] > 0]
            panel.plot(series["oracle_choice"][seen], risks[seen], "oracle", linewidth=0.7, **oracle_look())


class Ratios(NamedTuple):
    group: Group
    baseline: str


def estimator_ratios(subject: Subject) -> list[Ratios]:
    """Panels with a known limit come first."""
    by_baseline = defaultdict(list)
    for pair in subject.pairs():
        by_baseline[subject.name(pair.bottom)].append(Trace(pair.top, pair))
    panels = [
        Ratios(group, name) for name, traces in by_baseline.items() for group in grouped(subject, traces)
    ]
    return sorted(panels, key=lambda item: (not _limits(item.group), bool(item.group.along)))


def swept_ratios(subject: Subject) -> list[Ratios]:
    panels = []
    for name in subject.baselined:
        for group in grouped(subject, (Trace(pair.top, pair) for pair in subject.pairs(name)), name):
            pair = group.traces[0].pair
            assert pair
            panels.append(Ratios(group, subject.place(pair.bottom.cell, [name])))
    return panels


def _limits(group: Group) -> dict[float, list[Trace]]:
    owners = defaultdict(list)
    for trace in group.traces:
        if trace.pair and (limit := trace.pair.ratios[-1]["limit"]) > 0:
            owners[limit].append(trace)
    return owners


def ratio(subject: Subject, panel: Panel, item: Ratios) -> None:
    group = item.group
    only = shortened(group.traces[0].legend, 26) * (len(group.traces) == 1 and not group.along)
    title = ", ".join(filter(None, [only, group.title, f"relative to {shortened(item.baseline, 26)}"]))
    panel.axes.set(yscale="log", ylabel=f"{METRIC_NAMES[subject.metric]} ratio", title=title)
    for trace, shift in size_axis(panel, group, is_exponential(subject, group)):
        assert trace.pair
        columns = ("n", "ratio", "ratio_low", "ratio_high")
        n, value, low, high = np.array([[record[name] for name in columns] for record in trace.pair.ratios]).T
        band(panel, n + shift, value, (low, high), trace.label, trace.look)
    panel.axes.axhline(1, color=GREY, linewidth=0.5, zorder=0)
    for limit, traces in _limits(group).items():
        names, colour = whose(subject, group, traces)
        panel.axes.axhline(limit, color=colour, **THEORY)
        panel.key(f"{limit_text(limit)}: limit for {names}", color=colour, **THEORY)
