"""Figures of the mean of a metric against n: the measurements, their prediction, and their local slopes."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastrates.arrays import Floats
from fastrates.report.canvas import KEY, Style, explain
from fastrates.report.groups import Group, grouped
from fastrates.report.view import Curve, StudyView
from fastrates.report.wording import WHOSE, fixed, metric_name, rate_text, risk_limit
from fastrates.results.series import Means

MOST_FITS = 4
"""A panel of more curves shows no fit or prediction for the values of a sweep, only for the others."""


def measured_groups(view: StudyView, along: str = "") -> list[Group]:
    """The panels of the curves that have any result."""
    return grouped(view, (curve for curve in view.curves if curve.metric_means.count.any()), along)


def metric_groups(view: StudyView) -> list[Group]:
    """The same for each metric that the study adds."""
    views = (StudyView(view.dataset, metric, view.tolerance) for metric in view.further_metrics)
    return [group for each in views for group in measured_groups(each)]


def predicted_groups(view: StudyView) -> list[Group]:
    """The panels of the curves that have a prediction."""
    return grouped(view, filter(_is_predicted, view.curves))


def sloped_groups(view: StudyView) -> list[Group]:
    """The panels of the curves that have an interval at two sizes or more."""
    return grouped(view, (curve for curve in view.curves if np.isfinite(curve.metric_means.low).sum() > 1))


def _is_predicted(curve: Curve) -> bool:
    return curve.view.metric == "excess_risk" and (curve["predicted_risk"] > 0).sum() > 1


def _positive(values: Floats) -> Floats:
    return np.where(values > 0, values, np.nan)


def midpoints(n: Floats) -> Floats:
    """Halfway between neighbours on a logarithmic axis."""
    return np.sqrt(n[1:] * n[:-1])


def draw_band(axes: Axes, points: Floats, style: Style) -> None:
    """Draw a curve with its band. The rows of `points` are x, y and the ends of y's interval."""
    x, y, low, high = points
    # An interval that rests on a handful of replicates can run from 0 to ∞, and must not set the scale.
    ends = (low, high) if (low < 0).any() else (low.clip(y / 30), high.clip(max=y * 30))
    axes.plot(x, y, **style)
    if len(x) > 1:
        axes.fill_between(x, *ends, color=style["color"], alpha=0.2, linewidth=0)
    else:
        axes.vlines(x, *ends, color=style["color"])


def draw_means(axes: Axes, x: Floats, means: Means, style: Style) -> None:
    """Draw means with their band. Too few nonzero replicates give an open marker, and none at all a bound."""
    known = np.isfinite(means.low)
    draw_band(axes, np.array([x, means.value, means.low, means.high])[:, known], style)
    for marker, values, meaning in (
        ("o", means.value * ~known, "few nonzero replicates"),
        ("v", means.upper_bound, "all zero: 95% upper bound"),
    ):
        if (values > 0).any():
            axes.plot(x, _positive(values), marker, color=style["color"], fillstyle="none", markersize=5)
            explain(axes, marker, meaning, fillstyle="none")


def against_n(axes: Axes, title: str, ylabel: str, yscale: str = "log") -> None:
    """Set up a panel with n on a logarithmic axis."""
    axes.set(xscale="log", yscale=yscale, xlabel="sample size n", ylabel=ylabel, title=title)


def size_axis(axes: Axes, group: Group) -> Iterator[tuple[Any, float]]:
    """Make the axis of n linear for an exponential rate or a single size, and yield each curve with a shift.

    The shifts set the curves apart where there is just one size.
    """
    n = group.curves[0].n
    if len(n) == 1 or any(curve.rate["model"] == "exponential" for curve in group.curves):
        axes.set_xscale("linear")
    if len(n) == 1:
        axes.set(xticks=n, xticklabels=[f"{n[0]:,.0f}"], xlim=(n[0] - 0.5, n[0] + 0.5))
    for i, curve in enumerate(group.curves, 1):
        yield curve, (i / (len(group.curves) + 1) - 0.5) * (len(n) == 1)


def _theory_of(curve: Curve) -> tuple[float, str] | None:
    """The exponent of the theory, and whose it is. No theorem speaks of a curve that levels off."""
    record = curve.rate
    speaks = np.isfinite(record["theory"]) and record["verdict"] != "levels_off"
    return (round(record["theory"], 9), WHOSE[record["theory_source"]]) if speaks else None


def _prediction_of(curve: Curve) -> Floats:
    """The sizes and the predicted risks as two rows, through the measured sizes and far beyond them."""
    far = np.array([curve["n_far"], curve["extrapolated_risk"]])
    return _positive(np.c_[[curve.n, curve["predicted_risk"]], far[:, far[0] > 2 * curve.n[-1]]])


def _draw_prediction(axes: Axes, points: Any, style: Style) -> None:
    axes.plot(*points, ":", color=style["color"], linewidth=1.4)
    explain(axes, ":", "predicted")


def _draw_theories(axes: Axes, group: Group, points_of: Callable[[Curve], Floats]) -> None:
    """Draw each slope of the theory just under the curves that it is for, given as rows of n and values."""
    for (exponent, whose), curves, names, style in group.shared_lines(_theory_of):
        explain(axes, "--", "theory: a slope, at no particular height")
        n, values = _positive(np.hstack(list(map(points_of, curves))))
        level = np.fmin.reduce(values * n**exponent) / 1.3
        n = np.unique(n)
        axes.plot(n, level * n**-exponent, label=f"slope {fixed(-exponent, 2)}: {whose} for {names}", **style)


def _is_detailed(group: Group, curve: Curve) -> bool:
    return group.along not in curve.cell or len(group.curves) <= MOST_FITS


def risk(axes: Axes, group: Group) -> None:
    """Draw the means beside their fits, and beside the theory's slopes or else the floor and chance."""
    signed = any((curve.metric_means.low < 0).any() for curve in group.curves)
    against_n(axes, group.title, metric_name(group.view.metric), "linear" if signed else "log")
    for curve, shift in size_axis(axes, group):
        draw_means(axes, curve.n + shift, curve.metric_means, style := group.style(curve))
        if _is_detailed(group, curve):
            _draw_fit(axes, curve, group.name(curve), style)
    if curve.landmarks and group.view.metric == "excess_risk":
        for (name, values), fmt in zip(curve.landmarks.items(), ("k_--", "k_-."), strict=True):
            axes.plot(curve.n, values, fmt, label=name, markersize=0 if len(values) > 1 else 100)
    elif len(curve.n) > 1:
        _draw_theories(axes, group, lambda curve: np.array([curve.n, curve.metric_means.value]))


def _draw_fit(axes: Axes, curve: Curve, name: str, style: Style) -> None:
    """Draw what is fitted to one curve or known of it: its rate, its limits and its prediction."""
    record, n, thin = curve.rate, curve.n, {"color": style["color"], "linewidth": 0.6, "gid": KEY}
    if np.isfinite(rate := record["rate"]):
        used = (record["n_min"] <= n) & (n <= record["n_max"])
        x, logs = n[used], np.log(_positive(curve.metric_means.value[used]))
        if record["model"] == "exponential":
            fit = f"c = {rate_text(record, 'rate')}: exp(−cn) measured"
        else:
            x, fit = np.log(x), f"slope {fixed(-rate, 2)}: measured"
        fitted = np.exp(np.nanmean(logs + rate * x) - rate * x)
        axes.plot(n[used], fitted, label=f"{fit} for {name}", dashes=(14, 3), **thin)
        if record["c_limit"] > 0:
            label = f"c = {rate_text(record, 'c_limit')}: exact limit for {name}"
            axes.plot(x, np.exp(logs[-1] + record["c_limit"] * (x[-1] - x)), "k--", label=label, gid=KEY)
    if record["limit"] > 0:
        axes.axhline(record["limit"], label=f"{risk_limit(record)}: limit of {name}", **thin)
    if _is_predicted(curve):
        _draw_prediction(axes, (n, _positive(curve["predicted_risk"])), style)


def prediction(axes: Axes, group: Group) -> None:
    """Draw the means, with their predicted curves on to the largest n and the theory's slopes."""
    against_n(axes, group.title, "excess risk")
    for curve in group.curves:
        draw_means(axes, curve.n, curve.metric_means, style := group.style(curve))
        _draw_prediction(axes, _prediction_of(curve), style)
    _draw_theories(axes, group, _prediction_of)


def local_slopes(axes: Axes, group: Group) -> None:
    """Draw the exponent between neighbouring sizes with its whole interval, and the theory's."""
    against_n(axes, group.title, "local exponent", "linear")
    for curve in group.curves:
        known, style = np.isfinite(curve.metric_means.low), group.style(curve)
        slope, low, high = curve.slopes(group.view.metric)[:, known][:, 1:]
        axes.plot(x := midpoints(curve.n[known]), slope, **style)
        axes.vlines(x, low, high, color=style["color"], linewidth=0.7)
        if _is_predicted(curve) and _is_detailed(group, curve):
            # The far slopes explain a miss. Otherwise they would only squeeze the measurements aside.
            missed = curve.rate["verdict"] in ("preasymptotic", "faster", "slower")
            n, risks = _prediction_of(curve)[:, : None if missed else len(known)]
            _draw_prediction(axes, (midpoints(n), -np.diff(np.log(risks)) / np.diff(np.log(n))), style)
    for (exponent, whose), _, names, style in group.shared_lines(_theory_of):
        axes.axhline(exponent, label=f"{fixed(exponent, 2)}: {whose} for {names}", **style)
