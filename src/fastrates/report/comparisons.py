"""Figures that compare curves: the risk against a swept value, and paired ratios against n."""

from collections import defaultdict

import numpy as np
from matplotlib.axes import Axes

from fastrates.report.canvas import GREY
from fastrates.report.curves import against_n, draw_band, draw_means, measured_groups, size_axis
from fastrates.report.groups import Group, grouped, some_of, value_style
from fastrates.report.view import StudyView
from fastrates.report.wording import joined, limit_text, metric_name, shortened
from fastrates.results.series import Means

MOST_SIZES = 8


def swept_groups(view: StudyView) -> list[Group]:
    """A panel for each estimator along each swept name that it depends on."""
    return [group for name in view.swept for group in measured_groups(view, name) if group.along]


def sweep(axes: Axes, group: Group) -> None:
    """Draw the mean against the swept value for several sizes, with the oracle's choice at each."""
    name, sizes = group.along, group.curves[0]["n"]
    values = group.view.study["sweep"][name]
    are_words = isinstance(values[0], str)
    swept = {curve.cell[name]: curve.metric_means for curve in group.curves if name in curve.cell}
    ordered = [value for value in values if value in swept]
    x = np.array(list(map(values.index, ordered)) if are_words else ordered)
    means = np.array([swept[value] for value in ordered])
    axes.set(yscale="log", xlabel=name, ylabel=metric_name(group.view.metric), title=group.title)
    if are_words:
        axes.set_xticks(x, ordered)
    elif x[0] > 0 and np.median(x) < 0.95 * x.mean():
        axes.set_xscale("log")
    shown = some_of(range(len(sizes)), MOST_SIZES)
    for i in shown:
        draw_means(axes, x, Means(*means[:, :, i].T), value_style(shown, i) | {"label": f"n = {sizes[i]:,}"})
    for curve in group.curves:
        if curve.oracle == name:
            axes.plot(curve["oracle_choice"][shown], curve.metric_means.value[shown], **group.style(curve))


def ratio_groups(view: StudyView, swept: bool = False) -> list[Group]:
    """The comparisons of estimators or of swept values, by baseline. Those with a known limit come first."""
    by_baseline = defaultdict(list)
    for pair in view.comparisons:
        if bool(pair.along) == swept:
            by_baseline[pair.along, pair.baseline_name].append(pair)
    groups = [group for (along, _), pairs in by_baseline.items() for group in grouped(view, pairs, along)]
    return sorted(groups, key=lambda group: (not any(pair.limit for pair in group.curves), group.along))


def ratio(axes: Axes, group: Group) -> None:
    """Draw each ratio with its paired band, and the limits that are known."""
    title = joined(group.title, f"relative to {shortened(group.curves[0].baseline_name, 30)}")
    against_n(axes, title, f"{metric_name(group.view.metric)} ratio")
    for pair, shift in size_axis(axes, group):
        points = [(r["n"] + shift, r["ratio"], r["ratio_low"], r["ratio_high"]) for r in pair.ratios]
        draw_band(axes, np.transpose(points), group.style(pair))
    axes.axhline(1, color=GREY, linewidth=0.5)
    for limit, _, names, style in group.shared_lines(lambda pair: pair.limit):
        axes.axhline(limit, label=f"{limit_text(limit)}: limit for {names}", **style)
