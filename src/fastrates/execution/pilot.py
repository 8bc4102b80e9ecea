"""The cost and the noise of a row's replicates, from a few of them at growing n."""

import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import inf, log

import numpy as np

from fastrates.execution.computing import compute
from fastrates.execution.tasks import Task, default_timeout
from fastrates.study.grid import Row
from fastrates.study.jobs import Job

STEEPEST = 2.5
"""A fit's cost is taken to grow at least like n, and at most like this power of it."""


@dataclass
class PilotMeasurements:
    """What a few trial replicates of a row have shown, from which the cost of its jobs is estimated."""

    cpu: dict[int, float] = field(default_factory=dict)
    """By n, the CPU seconds of one replicate."""
    variation: dict[int, float] = field(default_factory=dict)
    """By n, one replicate's coefficient of variation."""
    calibration: float = 1
    """At the largest n that was timed, the measured cost over that which the job itself estimates."""

    def seconds(self, job: Job, least_growth: float = 1) -> float:
        """One replicate's cost. Beyond the measurements, a built-in rule knows best how its cost grows."""
        n = job.family.n
        sizes = np.log(list(self.cpu))
        seconds = np.log(list(self.cpu.values()))
        if n > max(self.cpu) and not job.rule.own_code:
            return self.calibration * job.seconds / job.replicates
        growth = (seconds[-1] - np.interp(sizes[-1] - log(4), sizes, seconds)) / log(4)
        beyond = np.clip(growth, least_growth, STEEPEST) * max(0, log(n) - sizes[-1])
        return float(np.exp(np.interp(log(n), sizes, seconds) + beyond))

    def timed(self, task: Task) -> Task:
        """The task with what was measured. Its default timeout allows for a cost that grows like n²."""
        if not self.cpu or not isinstance(job := task.job, Job):
            return task
        variation = self.variation or {1: 0.0}
        return task._replace(
            seconds=self.seconds(job),
            default_timeout=default_timeout(self.seconds(job, 2)) if job.own_code else inf,
            variation=np.interp(log(job.family.n), np.log(list(variation)), list(variation.values())),
        )


def pilot(row: Row, budget: float, memory: float) -> PilotMeasurements:
    """Time replicates at sizes that climb toward the row's largest n, as far as `budget` seconds reach."""
    found = PilotMeasurements()
    largest = row.jobs[-1].family.n
    for n in [largest // 4**step for step in range(20, -1, -1) if not step or largest // 4**step >= 50]:
        with suppress(ValueError):  # a fixed k, say, that exceeds so small an n
            job = row.job(n)
            if job.memory > memory or (len(found.cpu) >= 2 and found.seconds(job) > budget):
                break
            # The code need not work below the study's n.
            limit = default_timeout(3 if n >= row.jobs[0].family.n else 0)
            task = found.timed(Task(job, range(1), 0, row.settings.timeout, limit))
            cpu, _ = _measure(task)
            # A replicate that took far longer than expected may have waited for imports or for Numba.
            if cpu < budget / 4 or 2 * task.seconds < cpu < inf:
                cpu = min(cpu, _measure(task.over(1, 2))[0])
            if row.settings.precision and (count := min(32, int(budget / 4 / cpu))) >= 8:
                values = _measure(task.over(2, 2 + count))[1]
                found.variation |= {n: values.std() / values.mean()} if values.sum() > 0 else {}
            if cpu < inf:
                found.cpu[n] = cpu
                found.calibration = cpu * job.replicates / job.seconds
    return found


def _measure(task: Task) -> tuple[float, np.ndarray]:
    """The seconds of a replicate, and the risks."""
    start = time.monotonic()
    block = compute(task).block
    sound = replace(block, values=block.values[~np.isnan(block.values[:, 0])]).by_column
    # Code that mostly waits is charged a third of its wait, since a cluster is asked for thrice the cost.
    waited = (time.monotonic() - start - 0.01) / len(block.values) / 3 if task.job.own_code else 0
    cpu = max(1e-6, waited, float(sound["seconds"].mean())) if len(sound["seconds"]) else inf
    return cpu, sound.get("conditional_risk", sound["excess_risk"])
