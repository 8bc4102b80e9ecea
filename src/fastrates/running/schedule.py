"""What the Snakefile sees of a campaign: the receipts that its rules make, and who waits for which."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fastrates.running import publishing
from fastrates.running.batching import batches
from fastrates.running.campaign import Campaign
from fastrates.running.freshness import report_files
from fastrates.running.tasks import Step
from fastrates.running.tickets import issue, task_of, ticket_of
from fastrates.study.jobs import digest

RECEIPTS = ".snakemake/fastrates"
SIMULATED = RECEIPTS + "/{run}/simulate-{batch}.done"
AGGREGATED = RECEIPTS + "/{run}/aggregate-{study}.done"
DRAWN = RECEIPTS + "/{run}/figures-{study}.done"


@dataclass
class Schedule:
    """The defaults serve a process that Snakemake started for one job, which needs only its ticket."""

    run: str = r"\w+"
    """A pattern for the wildcard `run`, which stands for the output folder."""
    stale: str = r"\d+"
    """A pattern for the wildcard `study`."""
    awaited: dict[str, list[str]] = field(default_factory=dict)
    report_ticket: str = ""
    report_inputs: list[str] = field(default_factory=list)
    report_files: list[str] = field(default_factory=list)

    def batches_of(self, wildcards: Any) -> list[str]:
        return self.awaited.get(wildcards.study, [])

    def threads(self, wildcards: Any) -> int:
        return task_of(SIMULATED.format_map(wildcards)).threads

    def megabytes(self, wildcards: Any, attempt: int) -> int:
        return task_of(SIMULATED.format_map(wildcards)).megabytes(attempt)

    def minutes(self, wildcards: Any, attempt: int) -> int:
        return task_of(SIMULATED.format_map(wildcards)).minutes(attempt)


def schedule(campaign: Campaign, warm: bool, dry: bool) -> Schedule:
    """`warm` says that simulations run in threads of this process. A dry run keeps apart from a real one."""
    layout, grids, workers = campaign.layout, campaign.project.grids, campaign.workers
    run = digest(str(layout.root.resolve()))[:12] + "dry" * dry
    shutil.rmtree(f"{RECEIPTS}/{run}", ignore_errors=True)

    receipts = {}
    for batch in batches(campaign, warm):
        keys = [order.work.key for order in batch.orders]
        receipt = SIMULATED.format(run=run, batch=keys[0] if len(keys) == 1 else digest(keys))
        issue(receipt, batch, workers, written=not warm)
        receipts |= dict.fromkeys(keys, receipt)

    stale = {grid.name for grid in campaign.stale}
    awaited, drawn = {}, [DRAWN.format(run=run, study=index) for index in range(len(grids))]
    for index, grid in enumerate(grids):
        if grid.name in stale:
            awaited[str(index)] = list({receipts[work.key]: 0 for work in grid.work if work.key in receipts})
            for pattern, step in ((AGGREGATED, publishing.aggregate), (DRAWN, publishing.draw)):
                issue(pattern.format(run=run, study=index), Step(step, (grid, layout)), workers, not warm)
        else:
            _backdate(Path(drawn[index]))

    # Snakemake remakes the report if its ticket is newer, and then makes every receipt that is missing.
    report = f"{RECEIPTS}/{run}/report.done"
    issue(report, Step(publishing.report, (grids, layout)), workers, written=True)
    files = report_files(grids, layout)
    if campaign.is_done:
        _backdate(ticket_of(report))
    else:
        _predate(files, ticket_of(report))
    inputs = [str(ticket_of(report)), *drawn]
    return Schedule(run, "|".join(awaited) or "none", awaited, report, inputs, list(map(str, files)))


def _backdate(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    os.utime(path, (1, 1))


def _predate(files: list[Path], ticket: Path) -> None:
    """Files copied from a machine whose clock is ahead must not pass for newer than the ticket."""
    issued = ticket.stat().st_mtime
    for file in files:
        if file.exists() and file.stat().st_mtime >= issued:
            os.utime(file, (issued - 2, issued - 2))
