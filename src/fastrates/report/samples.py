"""A picture of one sample in d ≤ 2, with the Bayes boundary and the fitted one."""

import warnings
from collections.abc import Callable
from math import log
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastrates.arrays import Floats, labels_of
from fastrates.errors import described
from fastrates.report.canvas import GREY, Style, explain
from fastrates.report.groups import nth_style
from fastrates.report.view import Curve, StudyView
from fastrates.simulation.streams import Replicate
from fastrates.study.grid import Grid
from fastrates.study.jobs import Job

SHOWN_POINTS = 600
LARGEST_N = {True: 10**7, False: 20_000}
"""By whether the rule is streamed. Larger fits belong in jobs, not in the report."""
MOST_SECONDS = 2
"""The longest that a replicate of a user's code may have taken, for the report to run it again."""
GRIDS = {1: (400, 2), 2: (60, 60)}
"""For each d, the points of the grid on which boundaries are found, across and upward."""
STEPS = 24
"""The further points on each edge of the grid that a boundary crosses."""


def sampled_jobs(view: StudyView, grid: Grid) -> list[tuple[Curve, Job]]:
    """For each row, the job nearest to n = 1000 whose first replicate is known to finish, and quickly."""
    found = []
    for row in grid.rows:
        if row.cell["d"] > (2 if row.jobs[0].family.problem.actions else 1) or row.repeats:
            continue
        curve = view.curve_of({"estimator": row.label, **row.cell})
        recorded = view.read("seconds", curve.at, replicate=slice(1)).ravel()
        # The record of a built-in rule may include the time to compile it.
        jobs = [
            job
            for job, seconds in zip(row.jobs, recorded, strict=True)
            if seconds <= (MOST_SECONDS if job.own_code else np.inf)
            and job.size <= LARGEST_N[job.rule.streamed]
        ]
        if jobs:
            found.append((curve, min(jobs, key=lambda job: abs(log(job.family.n / 1000)))))
    return found


def sample(axes: Axes, item: tuple[Curve, Job]) -> None:
    """Draw the first sample of a job, with both boundaries."""
    curve, job = item
    axes.set_title(f"{curve.title()}, n = {job.family.n:,}")
    try:
        with warnings.catch_warnings(action="ignore"):
            _draw(axes, job)
    except Exception as error:
        if not job.own_code:
            raise
        # A user's code need not work beside the support.
        axes.set_xlabel(f"no boundary: {described(error).partition(':')[0]}")


def _draw(axes: Axes, job: Job) -> None:
    replicate, d, problem = Replicate(job, 0), job.family.d, job.family.problem
    X, y = (part[:SHOWN_POINTS] for part in next(replicate.chunks()))
    y, rng, flat, seed = labels_of(y), np.random.default_rng(0), d == 1, replicate.estimator_seed
    heights = y + rng.uniform(-0.04, 0.04, len(y)) * bool(problem.classes) if flat else X[:, 1]
    for label in range(problem.classes or 1):
        shown, name = ((y == label), f"Y = {label}") if problem.classes else (slice(None), "Y")
        style: Style = nth_style(label) | {"fillstyle": "none", "markersize": 2.4, "markeredgewidth": 0.5}
        axes.plot(X[shown, 0], heights[shown], linestyle="none", label=name * (label < 9), **style)

    def bayes(points: Floats) -> tuple[Any, Any]:
        # Where two actions are equally good on a whole region, there is no Bayes boundary to draw.
        g = replicate.family.g(points)
        return np.where(problem.margin(g) == 0, np.nan, problem.decide(g + 0.5)), 0.5 + g

    def fitted(points: Floats) -> tuple[Any, Any]:
        fit = job.rule.predict(job.rule.summarise(replicate.chunks(), points, seed), points, seed)
        return fit.decided(problem, seed), fit.eta

    # The box holds the test points too, which may lie away from the sample.
    box = np.quantile(np.r_[X, replicate.family.sample_x(rng, SHOWN_POINTS)], [0.005, 0.995], axis=0)
    box = np.c_[box, [min(0, y.min()) - 0.1, max(1, y.max()) + 0.1]][:, :2]
    axes.set(xlim=box[:, 0], ylim=box[:, 1], xlabel="x₁", ylabel="Y" if flat else "x₂")
    low, step = box[0], (box[1] - box[0]) / np.subtract(GRIDS[d], 1)
    grid = (low + step * np.indices(GRIDS[d]).reshape(2, -1).T)[:, :d].copy()
    for name, rule, dashes in (("Bayes", bayes, "--"), ("fitted", fitted, "-")):
        actions, eta = rule(grid)
        line: Style = {"colors": GREY if flat else "k", "linestyles": dashes}
        for action in [action for action in problem.actions if action in actions][:-1]:
            inside = np.where(np.isnan(actions), np.nan, actions == action).reshape(GRIDS[d]).T
            _refine(axes.contour(inside, [0.5], **line).get_paths()[0].vertices, rule, low, step, d)
            actions = np.where(actions == action, np.nan, actions)  # so that no boundary is drawn twice
            explain(axes, dashes, f"{name} boundary", line["colors"])
        if flat and eta is not None and eta.ndim == 1:
            axes.plot(grid[::2, 0], eta[::2], "k" + dashes, label=f"{name} η")


def _refine(corners: Any, rule: Callable[[Floats], Any], low: Floats, step: Floats, d: int) -> None:
    """Move the corners of a contour from the cells of the grid to where the rule's action really changes.

    A contour of actions passes through the middle of each edge of the grid that it crosses, and so is a
    staircase. So the rule is asked again along those edges.
    """
    if len(corners):
        start, stop = low + step * np.floor(corners), low + step * np.ceil(corners)
        actions = rule(np.linspace(start, stop, STEPS)[..., :d].reshape(-1, d))[0].reshape(STEPS, -1, 1)
        corners[:] = start + (stop - start) * (actions == actions[0]).mean(axis=0)
