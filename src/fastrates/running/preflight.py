"""Checks that come before the grid starts: memory, and the user's own code on a tiny sample."""

from concurrent.futures import BrokenExecutor
from contextlib import suppress
from math import inf, sqrt

import numpy as np

from fastrates.arrays import Floats
from fastrates.estimators.own import OwnRule
from fastrates.families.own import OwnFamily
from fastrates.running.workers import Workers
from fastrates.study.grid import Row
from fastrates.study.jobs import Job
from fastrates.study.loading import Project

TINY = 400
POOL = 2**17
FAR = 1.5
"""The factor, beyond two standard errors, by which a margin exponent may differ from the declared one."""


def has_own_code(row: Row) -> bool:
    return isinstance(row.jobs[0].rule, OwnRule) or isinstance(row.jobs[0].family, OwnFamily)


def check_memory(project: Project, pending: set[str], memory: float) -> None:
    for row in project.rows:
        for job in row.jobs:
            if job.key in pending and job.memory > memory:
                need = (
                    f"n={job.family.n} needs about {job.memory / 1e9:.3g} GB and a job has {memory / 1e9:.3g}"
                )
                remedy = "lower n, or set memory_gb to what a cluster node offers"
                raise project.mistake(row, "estimators", f"at {row.cell}, {need}; {remedy}")


def check_own_code(project: Project, rows: list[Row], workers: Workers) -> None:
    """Try each of the user's families once in each cell, and each estimator once in each dimension."""
    families = {row.jobs[0].family: row for row in rows if isinstance(row.jobs[0].family, OwnFamily)}
    trials: list[tuple] = [(row, "family", _family_problem, family) for family, row in families.items()]
    for row in {
        (row.place, row.cell["d"]): row for row in rows if isinstance(row.jobs[0].rule, OwnRule)
    }.values():
        # A fixed k, say, may need more than a tiny sample, so the smallest real job has the last word.
        jobs = [row.jobs[0]]
        with suppress(ValueError):
            jobs.insert(0, project.resized(row, min(TINY, jobs[0].family.n)))
        trials.append((row, "estimators", _estimator_problem, jobs))
    for row, key, trial, subject in trials:
        try:
            problem = workers.call(trial, subject)
        except BrokenExecutor:
            problem = "the code ended its process; look for a crash or a call to exit"
        if problem:
            raise project.mistake(row, key, f"at {row.cell}, {problem}")


def _estimator_problem(jobs: list[Job]) -> str | None:
    from fastrates.simulation.replicates import ReplicateFailed, Simulator

    for job in jobs:
        try:
            Simulator(job).rows(range(1))
        except ReplicateFailed as failure:
            cause = failure.cause + _last_line(job, failure.trace)
            problem = f"a trial on {job.family.n} points failed with {cause}"
        else:
            return None
    return problem


def _last_line(job: Job, trace: str) -> str:
    """The innermost line of the user's own files in a traceback."""
    code = job.rule.code if isinstance(job.rule, OwnRule) else None
    lines = [
        line.strip()
        for line in trace.splitlines()
        if code and any(f'{name}", line' in line for name in code.sources)
    ]
    return f" ({lines[-1]})" if lines else ""


def _family_problem(family: OwnFamily) -> str | None:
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
