"""`fastrates plan`: what a run would do, and what it would cost."""

from tabulate import tabulate

from fastrates.running.campaign import Campaign
from fastrates.running.stopping import stop_at_once
from fastrates.running.tasks import BASE_MEMORY
from fastrates.study.grid import Grid
from fastrates.study.loading import Project

PILOT_SECONDS = 8
START_SECONDS = 6
"""Loading Snakemake, the workers and the libraries of the report."""


def main(project: Project) -> int:
    stop_at_once()
    campaign = Campaign(project)
    campaign.check()
    campaign.pilot(campaign.unfinished_rows, PILOT_SECONDS)
    table, total = [], 0.0 if campaign.is_done else START_SECONDS
    for grid in project.grids:
        orders = [order for order in campaign.orders if order.study == grid.name]
        seconds = sum(order.seconds for order in orders) + _report_seconds(grid) * (grid in campaign.stale)
        memory = max((BASE_MEMORY + order.work.memory for order in orders), default=0)
        waiting = sum(job.key in campaign.pending for job in grid.jobs)
        table.append(
            [grid.name, len(grid.jobs) - waiting, waiting, _duration(seconds), f"{memory / 1e9:.1f} GB"]
        )
        total += seconds
    print(
        tabulate(table, ["study", "jobs done", "to do", "CPU time", "memory a core"], disable_numparse=True)
    )
    for grid in project.grids:
        for cell, reason in grid.skipped.items():
            print(f"{grid.name}: {cell} is skipped: {reason}")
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
