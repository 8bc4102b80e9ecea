"""Figures of a whole study: measured beside theoretical exponents, and the regimes of the (α, β) plane."""

from collections import defaultdict
from itertools import groupby
from typing import NamedTuple

import numpy as np

from fastrates.report.panels import title_of
from fastrates.report.style import COLOURS, GREY, LINE, Look, Panel
from fastrates.report.subject import Subject, own_cell
from fastrates.report.wording import METRIC_NAMES, Record, shortened, spelled
from fastrates.results.evidence import tolerance_about
from fastrates.results.series import Series
from fastrates.theory import regime_borders

MOST_LINES = 36
_VERDICTS: dict[str, Look] = {
    "agrees": {"marker": "o", "color": COLOURS[0]},
    "preasymptotic": {"marker": "D", "color": COLOURS[4]},
    "faster": {"marker": "^", "color": COLOURS[2]},
    "slower": {"marker": "v", "color": COLOURS[1]},
    "levels_off": {"marker": "s", "color": COLOURS[3]},
    "inconclusive": {"marker": "o", "color": "black", "markerfacecolor": "white"},
    "no_theory": {"marker": "+", "color": "black"},
    "skipped": {"marker": "x", "color": GREY},
}


class Exponent(NamedTuple):
    name: str
    """What sets its row apart from the others."""
    record: Record


def exponent_lists(subject: Subject) -> list[list[Exponent]]:
    """The excess risk comes first. A list holds whole metrics where they fit."""
    several = len({series.label for series in subject.series}) > 1
    lists: list[list[Exponent]] = []
    for metric in subject.rows.coords["metric"]:
        lines = []
        for series in subject.series:
            if (record := subject.record(series, metric))["model"] == "power" and np.isfinite(record["rate"]):
                parts = shortened(subject.name(series), 30) * several, subject.place(own_cell(series))
                lines.append(Exponent(shortened(", ".join(filter(None, parts)), 44), record))
        if not any(np.isfinite(line.record["theory"]) for line in lines):
            continue
        if lists and len(lists[-1]) + len(lines) <= MOST_LINES:
            lists[-1] += lines
        else:
            parts_needed = -(-len(lines) // MOST_LINES)
            length = -(-len(lines) // parts_needed)
            lists += [lines[start : start + length] for start in range(0, len(lines), length)]
    return lists


def exponents(subject: Subject, panel: Panel, lines: list[Exponent]) -> None:
    """A line for each row, under a heading for each metric. A single row is named by its metrics."""
    names, heights, y = [], [], 0.0
    for metric, group in groupby(lines, lambda line: line.record["metric"]):
        if lines[0].name:
            place = panel.axes.get_yaxis_transform()
            panel.axes.text(0.02, y + 0.5, METRIC_NAMES[metric], va="center", color=GREY, transform=place)
            y += 1.5
        for line in group:
            names.append(line.name or METRIC_NAMES[metric])
            heights.append(y)
            y += 1
    at, verdicts = np.array(heights), np.array([line.record["verdict"] for line in lines])
    columns = ("theory", "rate", "rate_low", "rate_high")
    theory, rate, low, high = np.array([[line.record[name] for name in columns] for line in lines]).T
    tolerance = np.array([tolerance_about(exponent, subject.tolerance) for exponent in theory])
    panel.axes.hlines(
        at, 0, 1, color="0.9", linewidth=0.5, zorder=0, transform=panel.axes.get_yaxis_transform()
    )
    panel.axes.hlines(at, theory - tolerance, theory + tolerance, color="0.85", linewidth=7, zorder=1)
    panel.plot(theory, at, "theory", linestyle="", marker="|", markersize=8, color="black")
    meaning = f"tolerance, {'up to ' * bool((tolerance < subject.tolerance).any())}±{subject.tolerance:g}"
    panel.explain(meaning, color="0.85", linewidth=7, solid_capstyle="butt")
    panel.axes.hlines(at, low, high, color="black", linewidth=0.7)
    for verdict, look in _VERDICTS.items():
        if (own := verdicts == verdict).any():
            panel.plot(rate[own], at[own], spelled(verdict), linestyle="", markersize=4.5, **look)
    # A vast interval must not set the scale.
    shown = [theory - tolerance, theory + tolerance, low.clip(rate - 0.5), high.clip(max=rate + 0.5)]
    ends = np.nanmin(shown) - 0.03, np.nanmax(shown) + 0.03
    panel.axes.set(xlim=ends, ylim=(y - 0.3, -0.7), xlabel="exponent, with its 95% interval")
    panel.axes.set_yticks(heights, names)
    panel.axes.set_title(
        "" if len({s.label for s in subject.series}) > 1 else subject.name(subject.series[0])
    )
    panel.height = max(0.9, 1.1 * LINE * (y + 0.4))


def planes(subject: Subject) -> list[list[Series]]:
    grouped = defaultdict(list)
    for series in subject.series:
        if np.isfinite([series.cell.get(name, np.nan) for name in ("alpha", "beta")]).all():
            grouped[series.label, own_cell(series).without("alpha", "beta")].append(series)
    return [plane for plane in grouped.values() if not all(series.skipped for series in plane)]


def regimes(subject: Subject, panel: Panel, plane: list[Series]) -> None:
    records, d = [subject.record(series) for series in plane], plane[0].cell["d"]
    right, top = (1.2 * max(3, *(record[key] for record in records)) for key in ("alpha", "beta"))
    beta = np.linspace(top / 500, top, 500)
    borders = [0 * beta, *regime_borders(beta, d), 0 * beta + np.inf]
    for i, (name, shade) in enumerate({"slow": "1", "fast": "0.92", "super-fast": "0.8"}.items()):
        left_edge, right_edge = borders[i].clip(max=right), borders[i + 1].clip(max=right)
        panel.axes.fill_betweenx(beta, left_edge, right_edge, color=shade, linewidth=0, zorder=0)
        at = {"slow": 15, "fast": 475, "super-fast": 475}[name]
        if right_edge[at] - left_edge[at] > right / 8:
            middle = (left_edge[at] + right_edge[at]) / 2
            panel.axes.text(middle, beta[at], name, ha="center", va="center", color=GREY)
    for verdict, look in _VERDICTS.items():
        if points := [(r["alpha"], r["beta"]) for r in records if r["verdict"] == verdict]:
            alphas, betas = np.transpose(points)
            panel.plot(alphas, betas, spelled(verdict), linestyle="", markersize=5.5, clip_on=False, **look)
    panel.explain("regimes of the plug-in rule", linestyle="", marker="s", markersize=7, color="0.8")
    panel.plot(d / beta, beta, "αβ = d, the end of the lower bound", color=GREY, linestyle=":")
    panel.axes.set(xlim=(0, right), ylim=(0, top), xlabel="margin exponent α", ylabel="smoothness β")
    panel.axes.set_title(title_of(subject, plane[0], own_cell(plane[0]).without("alpha", "beta")))
