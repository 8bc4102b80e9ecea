"""A picture of one sample in d ≤ 2, with the Bayes boundary and the fitted one."""

from math import log

import numpy as np

from fastrates.report.style import GREY, Panel, look
from fastrates.report.wording import cell_title
from fastrates.simulation.streams import Replicate
from fastrates.study.grid import Grid, Row
from fastrates.study.jobs import Job

MOST_PICTURES = 6
SHOWN_POINTS = 600
SLOWEST_FIT = 1.0
"""Seconds, by the rough cost model. Slower fits belong in jobs, not in the report."""


def pictured(grid: Grid, finished: set[str]) -> list[tuple[Row, Job]]:
    """For each row, the finished job whose n is nearest to 1000."""
    pictures = []
    for row in grid.rows:
        jobs = [job for job in row.jobs if job.key in finished and job.replicate_seconds < SLOWEST_FIT]
        if jobs and row.cell.d <= 2:
            pictures.append((row, min(jobs, key=lambda job: abs(log(job.family.n / 1000)))))
    return pictures[:MOST_PICTURES]


def sample(panel: Panel, item: tuple[Row, Job]) -> None:
    row, job = item
    replicate = Replicate(job.family, job.seed, 0)
    X, y = next(replicate.chunks())
    low, high = np.quantile(X, [0.001, 0.999], axis=0)
    ticks = np.linspace(low, high, 400 if row.cell.d == 1 else 70).T
    queries = np.stack(np.meshgrid(*ticks), axis=-1).reshape(-1, row.cell.d)
    seed = replicate.estimator_seed
    fit = job.rule.predict(job.rule.summarise(replicate.chunks(), queries, seed), queries, seed)
    # A rule's labels decide its boundary. Probabilities that agree with them place it more finely.
    agreeing = fit.eta is not None and np.array_equal(fit.eta >= 0.5, fit.labels)
    fitted = fit.eta if agreeing and fit.eta is not None else fit.labels.astype(float)
    truth = 0.5 + replicate.family.g(queries)

    X, y = X[:SHOWN_POINTS], y[:SHOWN_POINTS]
    heights = X[:, 1] if row.cell.d == 2 else y + np.random.default_rng(0).uniform(-0.04, 0.04, len(y))
    for label, marks in enumerate([look(1) | {"marker": "x"}, look(0) | {"markerfacecolor": "none"}]):
        thin = {"linestyle": "", "markersize": 2.4, "markeredgewidth": 0.5, "alpha": 0.7}
        panel.plot(X[y == label, 0], heights[y == label], f"Y = {label}", **marks, **thin)
    lines = {"Bayes": (truth, "--"), "fitted": (fitted, "-")}
    for name, (values, linestyle) in lines.items():
        if row.cell.d == 1:
            panel.plot(ticks[0], values, f"{name} η", color="black", linestyle=linestyle)
            for crossing in ticks[0][1:][np.diff(values >= 0.5)]:
                panel.axes.axvline(crossing, color=GREY, linestyle=linestyle, linewidth=0.7)
        elif (values >= 0.5).any() and (values < 0.5).any():
            surface = values.reshape(len(ticks[1]), -1)
            panel.axes.contour(
                *ticks, surface, [0.5 - 1e-12], colors="black", linestyles=linestyle, linewidths=1.2
            )
        panel.explain(f"{name} boundary", linestyle=linestyle, color=GREY if row.cell.d == 1 else "black")
    title = f"{row.label}, n = {job.family.n:,}\n{cell_title(*row.cell)}"
    panel.axes.set(xlabel="x₁", ylabel="x₂" if row.cell.d == 2 else "Y", title=title)
