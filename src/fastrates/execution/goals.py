"""The rows of a study with `precision`, whose replicates are decided in rounds.

Each round follows from the first replicates of each job, as many as the round before asked for. So the rounds
are replayed from the store, and come out the same after any interruption and on any number of cores.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import isinf

import numpy as np

from fastrates.arrays import Floats
from fastrates.execution.tasks import Task, missing
from fastrates.results.precision import first_counts, next_counts
from fastrates.storage.store import Store
from fastrates.study.grid import Grid, Row
from fastrates.study.jobs import Job


@dataclass(frozen=True)
class Goal:
    rows: list[list[Task]]
    """For each row its jobs, by n and then seed, each with the replicates that it is expected to need.

    Only the candidates of an oracle share a goal, since they have to share their samples.
    """
    precision: float
    seeds: int
    exponential: bool

    @property
    def cost(self) -> float:
        return sum(task.cost for row in self.rows for task in row)

    def tasks(self, store: Store) -> list[Task]:
        """What the first unfinished round asks for, or else the last round."""
        counts = self._agreed(self._first)
        while True:
            tasks = [task for row in self.rows for task in self.resized(row, counts)]
            if any(any(missing(task, store, retry=False)) for task in tasks):
                return tasks
            asked = self._agreed(lambda jobs, counts=counts: self._next(jobs, counts, store))
            if (asked <= counts).all():
                return tasks
            counts = np.maximum(counts, asked)

    def settings(self, jobs: list[Job]) -> dict:
        sizes = jobs[:: self.seeds]
        costs = np.array([job.seconds / job.replicates for job in sizes])
        n, cap = np.array([job.family.n for job in sizes], float), jobs[0].replicates * self.seeds
        return {
            "n": n,
            "costs": costs,
            "precision": self.precision,
            "cap": cap,
            "exponential": self.exponential,
        }

    def resized(self, row: list[Task], counts: Floats | list[int]) -> list[Task]:
        """The row with so many replicates at each n, which its seeds share equally."""
        each = np.repeat(np.ceil(np.divide(counts, self.seeds)), self.seeds).astype(int).tolist()
        return [task._replace(replicates=range(count)) for task, count in zip(row, each, strict=True)]

    def _agreed(self, rule: Callable[..., list[int]]) -> Floats:
        counts = np.max([rule([task.job for task in row]) for row in self.rows], axis=0)
        return np.ceil(counts / self.seeds) * self.seeds

    def _first(self, jobs: list[Job]) -> list[int]:
        settings = self.settings(jobs)
        return first_counts(settings["costs"], settings["cap"], jobs[0].conditional)

    def _next(self, jobs: list[Job], counts: Floats, store: Store) -> list[int]:
        draws: dict[str, list[Floats]] = {"excess_risk": [], "conditional_risk": []}
        for at, count in enumerate((counts // self.seeds).astype(int).tolist()):
            found = defaultdict(list)
            for job in jobs[at * self.seeds : (at + 1) * self.seeds]:
                for block in store.read(job, count):
                    for name in draws.keys() & block.columns:
                        found[name].append(block.values[:, block.columns.index(name)].copy())
            for name, parts in found.items():
                draws[name].append(np.concatenate(parts))
        conditional = draws["conditional_risk"] if len(draws["conditional_risk"]) == len(counts) else None
        return next_counts(realised=draws["excess_risk"], conditional=conditional, **self.settings(jobs))


def goals_of(grid: Grid, tasks: Callable[[Row], list[Task]]) -> Iterator[tuple[Goal, list[Row]]]:
    """Each goal of a study that has a `precision`, with its rows."""
    groups = defaultdict(list)
    for row in grid.rows if "precision" in grid.study else ():
        if not row.repeats:
            groups[row.label, row.cell.without(row.oracle or "")].append(row)
    for rows in groups.values():
        jobs = [tasks(row)[: len(row.jobs)] for row in rows]
        exponential = isinf(rows[0].exponents.excess_risk)
        yield Goal(jobs, grid.study["precision"], len(grid.study["seed"]), exponential), rows
