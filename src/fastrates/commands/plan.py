"""`fastrates plan`: what a run would do, and what it would cost."""

from tabulate import tabulate

from fastrates.execution.batches import BASE_MEMORY, TIME_LIMIT
from fastrates.running.status import RunStatus
from fastrates.running.stopping import handle_signals
from fastrates.study.grid import Grid
from fastrates.study.loading import Project

START_SECONDS = 3.0
"""Loading Snakemake and the libraries of the report, or those of a batch."""


def main(project: Project) -> int:
    handle_signals()
    status = RunStatus(project)
    status.recheck(record=False)
    batch = status.batch(thorough=True)
    keys = {task.job.key for task in batch.all_tasks}
    total = START_SECONDS * (bool(status.outdated) + len(batch.packed(TIME_LIMIT)))
    table = []
    for study in status.studies:
        grid = study.grid
        jobs = {job.key for job in grid.jobs}
        tasks = [task for task in batch.all_tasks if task.names.study == grid.name]
        seconds = sum(task.cost for task in tasks) + _report_seconds(grid) * (study in status.outdated)
        memory = max((BASE_MEMORY + task.job.memory for task in tasks), default=0)
        table.append(
            [grid.name, len(jobs - keys), len(jobs & keys), _duration(seconds), f"{memory / 1e9:.1f} GB"]
        )
        total += seconds
    print(
        tabulate(table, ["study", "jobs done", "to do", "CPU time", "memory a core"], disable_numparse=True)
    )
    for grid in project.grids:
        for cell, reason in grid.skipped.items():
            print(f"{grid.name}: {cell} is skipped: {reason}")
    if batch.goals:
        print("Under `precision`, the number of replicates is estimated from the noise in a short pilot.")
    print(f"\nEstimated CPU time, with start-up and figures: {_duration(total)}")
    return 0


def _report_seconds(grid: Grid) -> float:
    """Fitting and drawing. The diagnostic figures stop at a dozen panels."""
    cells = len({row.cell for row in grid.rows})
    return 1.5 + 0.25 * min(cells, 120) + 0.3 * min(len(grid.rows), 12) + 0.05 * len(grid.rows)


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.0f} s"
