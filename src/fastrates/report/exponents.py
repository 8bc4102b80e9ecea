"""Figures of a whole study: measured against theoretical exponents, and the regimes of the (α, β) plane."""

from collections import defaultdict

import numpy as np

from fastrates.report.style import COLOURS, GREY, Panel, Subject
from fastrates.report.wording import METRIC_NAMES, Record, shortened
from fastrates.theory import regime_borders

_VERDICTS = {
    "agrees": {"marker": "o", "color": COLOURS[0]},
    "preasymptotic": {"marker": "D", "color": COLOURS[4]},
    "faster": {"marker": "^", "color": COLOURS[2]},
    "slower": {"marker": "v", "color": COLOURS[1]},
    "inconclusive": {"marker": "o", "color": "black", "markerfacecolor": "white"},
    "no_theory": {"marker": "+", "color": "black"},
    "skipped": {"marker": "x", "color": GREY},
}


def comparable_metrics(subject: Subject) -> list[list[Record]]:
    grouped = defaultdict(list)
    for record in subject.records:
        if np.isfinite(record["rate"] + record["theory"]):
            grouped[record["metric"]].append(record)
    return list(grouped.values())


def exponents(subject: Subject, panel: Panel, records: list[Record]) -> None:
    for label in dict.fromkeys(record["estimator"] for record in records):
        own = [
            [r[key] for key in ("theory", "rate", "rate_low", "rate_high")]
            for r in records
            if r["estimator"] == label
        ]
        theory, rate, low, high = np.array(own).T
        panel.plot(theory, rate, label, linestyle="", **subject.looks[label])
        panel.axes.vlines(theory, low, high, color=subject.looks[label]["color"], linewidth=0.8)
    values = [record[key] for record in records for key in ("theory", "rate")]
    ends, tolerance = (
        np.array([min(values) - 0.15, max(values) + 0.15]),
        subject.tolerance,
    )
    panel.plot(ends, ends, f"theory ± {tolerance:g}", color=GREY, linestyle="--", linewidth=0.8, zorder=1)
    panel.axes.fill_between(ends, ends - tolerance, ends + tolerance, color=GREY, alpha=0.12, linewidth=0)
    panel.axes.set(xlim=ends, ylim=ends, xlabel="exponent of the theory", ylabel="measured exponent")
    panel.axes.set_title(METRIC_NAMES[records[0]["metric"]])


def planes(subject: Subject) -> list[list[Record]]:
    grouped = defaultdict(list)
    for record in subject.records:
        if record["metric"] == subject.metric and np.isfinite(record["alpha"]):
            grouped[record["estimator"], record["d"]].append(record)
    return list(grouped.values())


def regimes(subject: Subject, panel: Panel, records: list[Record]) -> None:
    d = records[0]["d"]
    right, top = (1.2 * max(3, *(record[key] for record in records)) for key in ("alpha", "beta"))
    beta = np.linspace(top / 500, top, 500)
    borders = [0 * beta, *regime_borders(beta, d), 0 * beta + np.inf]
    for i, (name, shade) in enumerate({"slow": "1", "fast": "0.92", "super-fast": "0.8"}.items()):
        left_edge, right_edge = borders[i].clip(max=right), borders[i + 1].clip(max=right)
        panel.axes.fill_betweenx(beta, left_edge, right_edge, color=shade, linewidth=0, zorder=0)
        at = {"slow": 25, "fast": 475, "super-fast": 475}[name]
        if right_edge[at] - left_edge[at] > right / 8:
            middle = (left_edge[at] + right_edge[at]) / 2
            panel.axes.text(middle, beta[at], name, ha="center", va="center", color=GREY, style="italic")
    for verdict, look in _VERDICTS.items():
        if points := [(r["alpha"], r["beta"]) for r in records if r["verdict"] == verdict]:
            alphas, betas = np.transpose(points)
            panel.plot(alphas, betas, verdict, linestyle="", markersize=5.5, clip_on=False, **look)
    panel.explain("regimes of the plug-in rule", linestyle="", marker="s", markersize=7, color="0.8")
    panel.plot(d / beta, beta, "αβ = d, the end of the lower bound", color=GREY, linestyle=":")
    panel.axes.set(xlim=(0, right), ylim=(0, top), xlabel="margin exponent α", ylabel="smoothness β")
    panel.axes.set_title(f"{shortened(records[0]['estimator'])}, d = {d}")
