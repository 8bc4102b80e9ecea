"""What is left to compute, packed into batches that are each one Snakemake job."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Any

from fastrates.execution.goals import PrecisionGoal
from fastrates.execution.tasks import Task, missing
from fastrates.storage.output import Output
from fastrates.storage.store import Store

BASE_MEMORY = 2**29
"""What a process needs for the libraries alone."""
SHORTEST_BATCH = 30
LONGEST_BATCH = 600
"""In CPU seconds. An allocation takes seconds to start, and a short one leaves a queue sooner."""
MOST_CPUS = 8
TIME_LIMIT = 240
"""Minutes, where the profile sets none."""


def time_limit(settings: Any) -> int:
    """The `runtime` among the `resources` in Snakemake's settings, or else among its `default-resources`."""
    for given in (settings.resources, settings.default_resources):
        if given and "runtime" in given and isinstance(limit := given["runtime"].value, int):
            return limit
    return TIME_LIMIT


@dataclass(frozen=True)
class Batch:
    """Work to compute, with where to store it and the resources that it needs.

    A run starts from one batch of all that is missing, which `packed` splits into one for each allocation.
    """

    tasks: list[Task]
    goals: list[PrecisionGoal]
    output: Output
    memory: float
    """The bytes that all of its workers together may use."""
    scheduler: str | None = None
    """The address of a Dask cluster to compute on."""

    @property
    def all_tasks(self) -> list[Task]:
        """The fixed tasks, and the estimated ones of each goal."""
        return self.tasks + [task for goal in self.goals for row in goal.tasks_by_row for task in row]

    @property
    def cost(self) -> float:
        """The estimated CPU seconds."""
        return sum(task.cost for task in self.all_tasks)

    def asked_by_goals(self, store: Store, retry: bool) -> list[Task]:
        """What the present round of each goal lacks. With `retry`, also the failures worth another try."""
        return missing([task for goal in self.goals for task in goal.tasks(store)], store, retry)

    def packed(self, time_limit: int) -> list["Batch"]:
        """Split into batches of at most a third of the time limit, in minutes. A Dask cluster takes one."""
        if self.scheduler:
            return [self] if self.all_tasks else []
        target = min(max(SHORTEST_BATCH, self.cost / 4), LONGEST_BATCH, 20 * time_limit)
        work: list[Any] = [piece for task in self.tasks for piece in task.cut(target)]
        batches = []
        load = target
        for item in sorted(work + self.goals, key=lambda item: -item.cost):
            if load >= target:
                batches.append(batch := replace(self, tasks=[], goals=[]))
                load = 0
            (batch.tasks if isinstance(item, Task) else batch.goals).append(item)
            load += item.cost
        return batches

    @property
    def _worker_memory(self) -> int:
        return BASE_MEMORY + max(task.job.memory for task in self.all_tasks)

    def cpus(self) -> int:
        """On a cluster: one for each ten minutes of work, as far as memory can feed them."""
        fed = (self.memory - BASE_MEMORY) // self._worker_memory
        return int(max(1, min(self.cost // LONGEST_BATCH, fed, MOST_CPUS)))

    def mebibytes(self, threads: int, attempt: int) -> int:
        """Each retry asks for twice as much, up to `memory_gb`."""
        return int(
            min((BASE_MEMORY + threads * self._worker_memory) * 2 ** (attempt - 1), self.memory) / 2**20
        )

    def minutes(self, threads: int, attempt: int, time_limit: int) -> int:
        """Three times the estimate, and three times more with each retry, up to the limit."""
        whole = max((task.seconds for task in self.all_tasks if not task.job.streamed), default=0)
        return min(ceil((2 + max(self.cost / threads, whole) / 60) * 3**attempt), time_limit)
