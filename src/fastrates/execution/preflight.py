"""A trial of the user's own code on a tiny sample, before the grid starts."""

from contextlib import suppress
from math import inf, sqrt

import numpy as np

from fastrates.arrays import Floats
from fastrates.execution.computing import Failure, compute
from fastrates.execution.tasks import Task, patience
from fastrates.execution.workers import Lost, call
from fastrates.families.own import OwnFamily
from fastrates.study.grid import Row
from fastrates.study.jobs import Job
from fastrates.study.loading import Project
from fastrates.usercode.tracking import refresh

TINY = 400
TRIALS = 3
"""Code that fails now and then is no reason to refuse a run, so so many replicates in a row have to fail."""
POOL = 2**17
FAR = 1.5
"""The factor, beyond two standard errors, by which a margin exponent may differ from the declared one."""


def check_own_code(project: Project, rows: list[Row]) -> None:
    """Try each of the user's families once in each cell, and each estimator once in each dimension."""
    for row in {(row.place[0], row.cell): row for row in rows}.values():
        if isinstance(family := row.jobs[0].family, OwnFamily):
            try:
                problem = call(_family_problem, family, timeout=patience(3))
            except Lost as lost:
                problem = f"a trial failed, since {lost.args[0]}"
            if problem:
                raise project.mistake(row, "family", f"at {row.cell}, {problem}")
    for row in {(row.place, row.cell["d"]): row for row in rows}.values():
        # A fixed k, say, may need more than a tiny sample, so the smallest real job has the last word.
        jobs = [row.jobs[0]]
        with suppress(ValueError):
            jobs.insert(0, row.job(min(TINY, jobs[0].family.n)))
        timeout = project.grids[row.place[0]].study.get("timeout")
        if problem := _estimator_problem(jobs, timeout):
            raise project.mistake(row, "estimators", f"at {row.cell}, {problem}")


def _estimator_problem(jobs: list[Job], timeout: float | None = None) -> str | None:
    for job in jobs:
        for index in range(TRIALS):
            task = Task(job, range(index, index + 1), 0, timeout, patience(1 + job.seconds / job.replicates))
            if not (failure := compute(task).failures.get(index)):
                return None
    return f"a trial on {job.family.n} points failed with {failure.cause}{_last_line(job, failure)}"


def _last_line(job: Job, failure: Failure) -> str:
    """The innermost line of the user's own files in the traceback."""
    files = [f'{name}", line' for code in job.own_code for name in code.sources]
    lines = [line.strip() for line in failure.trace.splitlines() if any(file in line for file in files)]
    return f" ({lines[-1]})" if lines else ""


def _family_problem(family: OwnFamily) -> str | None:
    refresh([family.code])

    def trial() -> tuple[Floats, Floats]:
        family.rebuild()
        X = family.sample_x(np.random.default_rng(0), POOL)
        return X, family.g(X)

    try:
        first, second = trial(), trial()
    except Exception as error:
        return f"a trial failed with {type(error).__name__}: {error}"
    if not all(map(np.array_equal, first, second)):
        advice = "draw only from its rng in sample_x, and from a generator with a fixed seed in __init__"
        return f"{family.name} gave two different samples from the same generator; {advice}"
    distances = np.sort(np.abs(first[1]))
    if len(distances := distances[distances > 0]) == 0:
        return f"{family.name}.eta is 1/2 everywhere, so no rule can make a mistake; check it"
    return _margin_problem(family.alpha, distances)


def _margin_problem(alpha: float, distances: Floats) -> str | None:
    """Hill's estimate of α from the smallest |g|, which has to be far off at two depths to count."""
    if alpha == 0 or len(distances) <= 400:
        return None
    for depth in (50, 400):
        spread = np.log(distances[depth] / distances[:depth]).mean()
        estimate = 1 / spread if spread > 1e-2 else inf
        slack = FAR * (1 + 2 / sqrt(depth))
        if estimate > 8 if alpha == inf else alpha / slack <= estimate <= alpha * slack:
            return None
    return (
        f"the margin exponent of its sample is about {estimate:.2g}, far from the declared alpha; "
        "correct alpha or eta, or set alpha: 0 to assume no margin"
    )
