"""A study file set against its store: what is left to compute, once it has been checked and timed."""

import sys
from functools import partial
from math import inf

from fastrates.execution import machine
from fastrates.execution.batches import Batch
from fastrates.execution.goals import goals_of
from fastrates.execution.tasks import Task, missing, tasks_of
from fastrates.storage.store import Store
from fastrates.study.grid import Grid, Row
from fastrates.study.loading import Project

LONG_RUN = 300
"""Beyond so many estimated CPU seconds, a run gets the thorough pilot of `fastrates plan`."""
QUICK_PILOT_SECONDS = 0.05
THOROUGH_PILOT_SECONDS = 8.0


def pending(project: Project, grids: list[Grid], store: Store, pilots: dict | None = None) -> Batch:
    """All that the studies lack, as one batch. What several of them share is in it once.

    `pilots` holds the measurements of some rows, each by the key of its last job.
    """
    tasks: dict[str, Task] = {}
    goals = []

    def timed(grid: Grid, row: Row) -> list[Task]:
        found = tasks_of(grid, row, project.file)
        pilot = pilots and pilots.get(row.jobs[-1].key)
        return list(map(pilot.timed, found)) if pilot else found

    for grid in grids:
        for row in grid.rows:
            # Under `precision` the jobs belong to goals, which leaves only the predicted curve.
            for task in timed(grid, row)[len(row.jobs) if "precision" in grid.study else 0 :]:
                other = tasks.get(task.job.key, task)
                longest = max(task.timeout, other.timeout, key=lambda timeout: timeout or inf)
                larger = max(other, task, key=lambda t: len(t.replicates))
                tasks[task.job.key] = larger._replace(timeout=longest)
        for goal in goals_of(grid, partial(timed, grid)):
            if missing(goal.tasks(store), store):
                goals.append(goal.estimated(store))
    memory = 1e9 * project.settings.memory_gb if project.settings.memory_gb else machine.memory()
    return Batch(missing(tasks.values(), store), goals, store.output, memory, project.settings.scheduler)


def checked_batch(project: Project, grids: list[Grid], store: Store, thorough: bool = False) -> Batch:
    """What is pending, after refusing what cannot work and timing the rest.

    A user's code is always timed, and the built-in rules in a long run or if `thorough`.
    """
    batch = pending(project, grids, store)
    thorough |= batch.cost > LONG_RUN
    keys = {task.job.key for task in batch.all_tasks}
    piloted = {}
    for row in project.rows:
        for job in row.jobs:
            if job.key not in keys:
                continue
            if job.memory > batch.memory:
                problem = (
                    f"at {row.cell}, n={job.family.n} needs about {job.memory / 1e9:.3g} GB and a job has "
                    f"{batch.memory / 1e9:.3g}; lower n or evaluation_points, or set memory_gb to what a "
                    "cluster node offers"
                )
                raise project.mistake(row, "estimators", problem)
            if thorough or job.own_code:
                piloted[row.jobs[-1].key] = row
    if not piloted:
        return batch

    from fastrates.execution.pilot import pilot
    from fastrates.execution.preflight import check_own_code

    # Code that has finished a job has already passed.
    if untried := [
        row for row in piloted.values() if row.jobs[0].own_code and not any(map(store.current, row.jobs))
    ]:
        print("Trying your code on a tiny sample.", file=sys.stderr)
        check_own_code(project, untried)
    budget = (THOROUGH_PILOT_SECONDS if thorough else QUICK_PILOT_SECONDS) / len(piloted)
    return pending(
        project, grids, store, {key: pilot(row, budget, batch.memory) for key, row in piloted.items()}
    )
