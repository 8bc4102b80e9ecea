"""The cost and the noise of a row's replicates, from a few of them at growing n."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf, log

import numpy as np

from fastrates.execution.computing import compute
from fastrates.execution.tasks import Task, patience
from fastrates.study.grid import Row

STEEPEST = 2.5
"""A fit's cost is taken to grow at least like n, and at most like this power of it."""


@dataclass
class Pilot:
    """Measurements by n."""

    streamed: bool
    cpu: dict[int, float] = field(default_factory=dict)
    cv: dict[int, float] = field(default_factory=dict)
    """One replicate's coefficient of variation."""

    def seconds(self, n: int, least_growth: float = 1) -> float:
        sizes, seconds = np.log(list(self.cpu)), np.log(list(self.cpu.values()))
        growth = (seconds[-1] - np.interp(sizes[-1] - log(4), sizes, seconds)) / log(4)
        growth = 1 if self.streamed else np.clip(growth, least_growth, STEEPEST)
        return float(np.exp(np.interp(log(n), sizes, seconds) + growth * max(0, log(n) - sizes[-1])))

    def timed(self, task: Task) -> Task:
        """The task at the measured cost. Its default timeout allows for a cost that grows like n²."""
        if not self.cpu or not hasattr(task.job, "family"):
            return task
        n = task.job.family.n
        return task._replace(
            seconds=self.seconds(n), patience=patience(self.seconds(n, 2)) if task.job.own_code else inf
        )


def pilot(row: Row, budget: float, memory: float, noise: bool) -> Pilot:
    """Climb toward the row's largest n, as far as `budget` seconds reach. With `noise`, find the cv too."""
    found, largest = Pilot(row.jobs[0].streamed), row.jobs[-1].family.n
    for n in [largest // 4**step for step in range(20, -1, -1) if not step or largest // 4**step >= 50]:
        with suppress(ValueError):  # a fixed k, say, that exceeds so small an n
            job = row.job(n)
            if job.memory > memory or (len(found.cpu) >= 2 and found.seconds(n) > budget):
                break
            task = found.timed(Task(job, range(1), 0, patience=patience(3)))
            cpu, values = _measure(task)  # this one also loads and compiles the code
            if cpu < budget / 4 or not found.cpu:
                cpu = min(cpu, _measure(task._replace(replicates=range(1, 2)))[0])
            if noise and (count := min(32, int(budget / 4 / cpu))) >= 8:
                values = _measure(task._replace(replicates=range(2, 2 + count)))[1]
                found.cv |= {n: values.std() / values.mean()} if values.sum() > 0 else {}
            found.cpu |= {n: cpu} if cpu < inf else {}
    return found


def _measure(task: Task) -> tuple[float, np.ndarray]:
    """The seconds of a replicate, and the risks. Code that mostly waits is charged a third of its wait."""
    start, block = time.monotonic(), compute(task).block
    waited = (time.monotonic() - start - 0.01) / len(block.values) / 3
    sound = dict(zip(block.columns, block.values[~np.isnan(block.values[:, 0])].T, strict=True))
    cpu = max(1e-6, waited, float(sound["seconds"].mean())) if len(sound["seconds"]) else inf
    return cpu, sound.get("conditional_risk", sound["excess_risk"])
