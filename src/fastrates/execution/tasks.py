"""A task is a range of one job's replicates, with what it should cost and the names that its user knows."""

from collections.abc import Iterable
from math import inf
from typing import NamedTuple

from fastrates.storage.blocks import Block
from fastrates.storage.store import Store, stretches
from fastrates.study.cell import Cell
from fastrates.study.grid import Grid, Row
from fastrates.study.jobs import Curve, Job

OVERHEAD = 0.004
"""The seconds that a task costs in scheduling and storing."""
REPEATED_EVERY = 200
"""At each n, one in so many replicates of the user's code is computed twice."""


class RowNames(NamedTuple):
    """What the user calls a row, for messages. A study that was given in Python has no file."""

    file: str = ""
    study: str = ""
    estimator: str = ""
    cell: Cell | None = None


class Task(NamedTuple):
    """A range of one job's replicates that is to be computed, or a whole predicted curve."""

    job: Job | Curve
    replicates: range
    seconds: float
    """The estimated CPU time of one replicate."""
    timeout: float | None = None
    """The study's `timeout` in seconds, if it sets one."""
    default_timeout: float = inf
    """The timeout where the study sets none."""
    names: RowNames = RowNames()
    repeated: range = range(0)
    """The replicates that a second process computes too, to show that the user's code can be reproduced."""
    variation: float = 0
    """One replicate's coefficient of variation, or 0 if no pilot has measured it."""

    @property
    def cost(self) -> float:
        return OVERHEAD + self.seconds * len(self.replicates)

    def over(self, start: int, stop: int) -> "Task":
        """The same task for the replicates from `start` up to `stop`."""
        return self._replace(replicates=range(start, stop))

    def cut(self, seconds: float, most: float = inf) -> list["Task"]:
        """Pieces of at most so many seconds and replicates, as far as replicates allow. A curve is whole."""
        start = self.replicates.start
        stop = self.replicates.stop
        size = stop if isinstance(self.job, Curve) else max(1, int(min(most, seconds / self.seconds)))
        return [self.over(first, min(first + size, stop)) for first in range(start, stop, size)]

    def retries(self, block: Block, replicate: int) -> bool:
        """Whether a stored failure is tried again. One that ran out of time waits for a longer `timeout`."""
        before = block.timeouts.get(replicate)
        return before is None or (self.timeout > before if self.timeout else before > 0)

    def describe_failure(self, replicate: int, cause: str) -> str:
        """A paragraph that names a failed replicate, with the call that draws its sample."""
        assert isinstance(self.job, Job)
        file, study, label, cell = self.names
        keywords = {**(cell or {}), "n": self.job.family.n, "seed": self.job.seed, "replicate": replicate}
        where = ", ".join(f"{key}={value!r}" for key, value in keywords.items()).replace("=inf,", "='inf',")
        sample = f"\n  its sample: X, y = fastrates.redraw({file!r}, {study!r}, {where})" if file else ""
        return f'{label} in study "{study}" at {where} failed\n  {cause}{sample}'


def default_timeout(seconds: float) -> float:
    """The default timeout of a replicate that should take so long."""
    return 30 + 100 * seconds


def tasks_of(grid: Grid, row: Row, file: str = "") -> list[Task]:
    """Every replicate of the row's jobs and then its predicted curve, at the costs that their rules guess."""
    names = RowNames(file, grid.name, row.label, row.cell)
    tasks = []
    for job in row.work:
        count = job.replicates
        is_checked = isinstance(job, Job) and job.own_code and job.seed == row.jobs[0].seed
        repeated = range(min(1, count - 1), count if is_checked else 0, REPEATED_EVERY)
        tasks.append(Task(job, range(count), job.seconds / count, row.settings.timeout, inf, names, repeated))
    return tasks


def missing(tasks: Iterable[Task], store: Store, retry: bool = True) -> list[Task]:
    """The parts of the tasks that are not stored. With `retry`, also the failures worth another try."""
    gaps = []
    for task in tasks:
        wanted = [True] * task.replicates.stop
        for _, block in store.parts(task.job, len(wanted)):
            wanted[block.start : block.stop] = [False] * len(block.values)
            for index in block.failures:
                wanted[index] = retry and task.retries(block, index)
        wanted[: task.replicates.start] = [False] * task.replicates.start
        gaps += [task._replace(replicates=run) for is_wanted, run in stretches(wanted) if is_wanted]
    return gaps
