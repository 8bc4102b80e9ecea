"""Figures that follow the proof, with a panel for each curve: concentration, peeling and the inequalities."""

import numpy as np
from matplotlib.axes import Axes

from fastrates.report.canvas import COLOURS, KEY, explain
from fastrates.report.curves import against_n, midpoints
from fastrates.report.groups import nth_style, some_of, value_style
from fastrates.report.view import Curve, StudyView
from fastrates.results.concentration import FEWEST_BEYOND, scaled_errors, tail, theorem_applies

_RISK_AND_BOUNDS = {
    "excess_risk": "excess risk",
    "l1_bound": "upper bound from L1",
    "l2_bound": "upper bound from L2",
    "gap_bound": "upper bound of Lemma 2",
    "margin_bound": "lower bound from the margin",
}


def concentrated(view: StudyView) -> list[tuple[Curve, int]]:
    """Each point of each curve that Theorem 1 covers, if it has the replicates for a tail."""
    return [
        (curve, point)
        for curve in view.curves
        if theorem_applies(curve) and curve.metric_means.count.max() >= 4 * FEWEST_BEYOND
        for point in range(len(curve["point"]))
    ]


def concentration(axes: Axes, item: tuple[Curve, int]) -> None:
    """Draw the tail of η̂ − η at one point for several sizes, and the bound that is fitted to them all."""
    curve, point = item
    errors, shown = scaled_errors(curve, point), some_of(range(len(curve.n)), 6)
    for i in shown:
        axes.plot(*tail(errors[i]), label=f"n = {curve['n'][i]:,}", markevery=6, **value_style(shown, i))
    c1, c2 = curve["concentration_c1"][point], curve["concentration_c2"][point]
    ends = np.array([0, axes.dataLim.x1])
    label = f"C₁ exp(−C₂ aₙδ²), C₁ = {c1:.2g}, C₂ = {c2:.2g}" if c2 > 0 else "no common constants"
    axes.plot(ends, c1 * np.exp(-c2 * ends), "k--", label=label, gid=KEY)
    title = curve.title() + f", point {curve['point'][point]}" * (len(curve["point"]) > 1)
    axes.set(yscale="log", xlabel="aₙδ²", ylabel="P(|η̂ − η| ≥ δ)", title=title)


def peeled(view: StudyView) -> list[Curve]:
    """The curves with a risk in several shells and at several sizes."""
    return [c for c in bounded(view) if all(len(set(at)) > 1 for at in np.nonzero(c.shells > 0))]


def peeling(axes: Axes, curve: Curve) -> None:
    """Shade each dyadic shell by its share of the excess risk, and draw the centre of that risk."""
    risks = np.nan_to_num(curve.shells)
    seen = risks.any(axis=1)
    n, shares = curve.n[seen], risks[seen] / risks[seen].sum(axis=1, keepdims=True)
    edges = 0.5 ** (np.r_[curve["shell"], curve["shell"][-1] + 1] + 1.0)
    columns = midpoints(np.r_[n[0] ** 2 / n[1], n, n[-1] ** 2 / n[-2]])
    axes.pcolormesh(columns, edges, shares.T, cmap="Greys", vmin=0, vmax=0.9)
    centre, a_n = np.exp(shares @ np.log(midpoints(edges))), curve["a_n"][seen]
    axes.plot(n, centre, label="centre of the excess risk", **nth_style(1))
    if np.isfinite(a_n).all():
        axes.plot(n, centre[-1] * np.sqrt(a_n[-1] / a_n), "--", label="slope of 1/√aₙ", color=COLOURS[0])
    explain(axes, "s", "share of a shell", markersize=7, color="0.6")
    against_n(axes, curve.title(), "|η − 1/2|")
    axes.set_ylim(centre.min() / 12, 0.5)


def bounded(view: StudyView) -> list[Curve]:
    """The curves with a positive mean at some size, on two classes with the loss of the proof."""
    return [
        c for c in view.curves if (c.metric_means.value > 0).any() and (c.mean("margin_bound") >= 0).any()
    ]


def inequalities(axes: Axes, curve: Curve) -> None:
    """Draw the mean excess risk between the means of its bounds."""
    for i, (name, label) in enumerate(_RISK_AND_BOUNDS.items()):
        mean = curve.means(name).value if name in curve.rates else curve.mean(name)
        if (mean > 0).any():
            axes.plot(curve.n[mean > 0], mean[mean > 0], "--" if i else "-", label=label, **nth_style(i - 1))
    against_n(axes, curve.title(), "mean")
