"""The CPU time of each job, estimated by timing a few replicates at growing n and extrapolating."""

import time
from collections.abc import Callable
from contextlib import suppress
from math import log

import numpy as np

from fastrates.running.workers import Workers
from fastrates.study.grid import Row
from fastrates.study.jobs import Job
from fastrates.study.loading import Project

STEEPEST = 2.5
"""A fit's cost is taken to grow at least like n, and at most like this power of it."""


def piloted_seconds(project: Project, rows: list[Row], workers: Workers, budget: float) -> dict[str, float]:
    """By job key, for the given rows, from about `budget` seconds of timing."""
    seconds: dict[str, float] = {}
    for row in rows:
        largest, ladder = row.jobs[-1].family.n, []
        for n in [largest // 4**step for step in range(20, -1, -1) if not step or largest // 4**step >= 50]:
            with suppress(ValueError):  # a fixed k, say, that exceeds so small an n
                ladder.append(project.resized(row, n))
        ladder = [job for job in ladder if job.memory <= workers.memory]
        timed: dict[int, float] = {}
        with suppress(Exception):  # if the code crashes, the jobs themselves will say so
            timed = workers.call(_climb, ladder, max(0.05, budget / len(rows)))
        if timed:
            cost = _cost_curve(timed, row.jobs[0].rule.streamed)
            seconds |= {job.key: job.replicates * cost(job.family.n) for job in row.jobs}
    return seconds


def _climb(ladder: list[Job], budget: float) -> dict[int, float]:
    """The seconds of one replicate at each size, as far up as the budget reaches."""
    from fastrates.simulation.replicates import ReplicateFailed, Simulator

    timed: dict[int, float] = {}
    for job in ladder:
        if len(timed) >= 2 and _cost_curve(timed, job.rule.streamed)(job.family.n) > budget:
            break
        simulator, count = Simulator(job), 0
        with suppress(ReplicateFailed):
            if not timed or max(timed.values()) < budget / 20:
                simulator.rows(range(1))  # loads and compiles the code
            start = time.process_time()
            while not count or (time.process_time() - start < budget / 20 and count < 20):
                simulator.rows(range(count, count + 1))
                count += 1
            timed[job.family.n] = max(1e-6, (time.process_time() - start) / count)
    return timed


def _cost_curve(timed: dict[int, float], streamed: bool) -> Callable[[int], float]:
    sizes, seconds = np.log(list(timed)), np.log(list(timed.values()))
    earlier = np.interp(sizes[-1] - log(4), sizes, seconds)
    growth = 1.0 if streamed else float(np.clip((seconds[-1] - earlier) / log(4), 1, STEEPEST))
    return lambda n: float(np.exp(np.interp(log(n), sizes, seconds) + growth * max(0, log(n) - sizes[-1])))
