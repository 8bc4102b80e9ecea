"""A study file set against its store: what is left to compute, once it has been checked and timed."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf

import numpy as np

from fastrates.execution import machine
from fastrates.execution.batches import Batch
from fastrates.execution.goals import Goal, goals_of
from fastrates.execution.tasks import Task, missing, tasks_of
from fastrates.results.precision import estimated_counts
from fastrates.storage.store import Store
from fastrates.study.grid import Grid, Row
from fastrates.study.loading import Project

LONG_RUN = 300
"""Beyond so many estimated CPU seconds, a run gets the thorough pilot of `fastrates plan`."""
PILOT_SECONDS = {False: 0.05, True: 8.0}


def counts_of(grid: Grid, store: Store) -> dict[str, int]:
    """By key, the replicates that each job of the study is to have, as far as the store tells."""
    counts: dict[str, int] = {}
    for goal, _ in goals_of(grid, partial(tasks_of, grid)):
        for task in goal.tasks(store):
            counts[task.job.key] = max(len(task.replicates), counts.get(task.job.key, 0))
    return {job.key: job.replicates for job in grid.jobs} | counts


def pending(project: Project, grids: list[Grid], store: Store, pilots: dict | None = None) -> Batch:
    """All that the studies lack, as one batch. What several of them share is in it once."""
    tasks, goals, pilots = dict[str, Task](), list[Goal](), pilots or {}

    def timed(grid: Grid, row: Row) -> list[Task]:
        found = tasks_of(grid, row, project.file)
        return list(map(pilots[key].timed, found)) if (key := row.jobs[-1].key) in pilots else found

    for grid in grids:
        for row in grid.rows:
            # Under `precision` the jobs belong to goals, which leaves only the predicted curve.
            for task in timed(grid, row)[len(row.jobs) if "precision" in grid.study else 0 :]:
                other = tasks.get(task.job.key, task)
                longest = max(task.timeout, other.timeout, key=lambda timeout: timeout or inf)
                tasks[task.job.key] = max(other, task, key=lambda t: len(t.replicates))._replace(
                    timeout=longest
                )
        for goal, rows in goals_of(grid, partial(timed, grid)):
            if any(any(missing(task, store)) for task in goal.tasks(store)):
                cvs = [getattr(pilots.get(row.jobs[-1].key), "cv", {}) for row in rows]
                goals.append(replace(goal, rows=list(map(partial(_expected, goal, store), goal.rows, cvs))))
    gaps = [gap for task in tasks.values() for gap in missing(task, store)]
    memory = 1e9 * project.settings.memory_gb if project.settings.memory_gb else machine.memory()
    return Batch(gaps, goals, store.output, memory, project.settings.scheduler)


def _expected(goal: Goal, store: Store, row: list[Task], cv: dict[int, float]) -> list[Task]:
    """The further replicates that the row is likely to need. With no pilot, its noise is a guess."""
    jobs: list = [task.job for task in row]
    settings, cv = goal.settings(jobs), cv or {2: 0.1 if jobs[0].conditional else 1.0}
    cvs = np.interp(np.log(settings["n"]), np.log(list(cv)), list(cv.values()))
    expected = goal.resized(row, estimated_counts(cvs=cvs, conditional=jobs[0].conditional, **settings))
    stored = (sum(len(block.values) for _, block in store.parts(job, job.replicates)) for job in jobs)
    return [
        task._replace(replicates=range(done, max(done, task.replicates.stop)))
        for task, done in zip(expected, stored, strict=True)
    ]


def prepared(
    project: Project,
    grids: list[Grid],
    store: Store,
    thorough: bool = False,
    say: Callable = lambda text: None,
) -> Batch:
    """Refuse what cannot work, and time the rest: a user's code always, and the built-ins in a long run."""
    if not (batch := pending(project, grids, store)).all_tasks:
        return batch
    keys = {task.job.key for task in batch.all_tasks}
    left = [(grid, row) for grid in grids for row in grid.rows if any(job.key in keys for job in row.jobs)]
    for _, row in left:
        if job := next((job for job in row.jobs if job.memory > batch.memory and job.key in keys), None):
            need = f"n={job.family.n} needs about {job.memory / 1e9:.3g} GB"
            need += f" and a job has {batch.memory / 1e9:.3g}"
            remedy = "lower n or evaluation_points, or set memory_gb to what a cluster node offers"
            raise project.mistake(row, "estimators", f"at {row.cell}, {need}; {remedy}")
    thorough |= batch.cost > LONG_RUN
    piloted = {row.jobs[-1].key: (grid, row) for grid, row in left if thorough or row.jobs[0].own_code}
    if not piloted:
        return batch

    from fastrates.execution.pilot import pilot
    from fastrates.execution.preflight import check_own_code

    # Code that has finished a job has already passed.
    if untried := [row for _, row in left if row.jobs[0].own_code and not any(map(store.current, row.jobs))]:
        say("Trying your code on a tiny sample.")
        check_own_code(project, untried)
    budget = PILOT_SECONDS[thorough] / len(piloted)
    return pending(
        project, grids, store, {key: pilot(*at, budget, batch.memory) for key, at in piloted.items()}
    )
