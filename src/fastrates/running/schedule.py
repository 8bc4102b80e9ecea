"""What the Snakefile sees of a campaign: the receipts that its rules make, and who waits for which."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from fastrates.running import publishing
from fastrates.running.batching import batches
from fastrates.running.campaign import Campaign, Mode
from fastrates.running.freshness import report_files
from fastrates.running.tasks import Step
from fastrates.running.tickets import issue, task_of, ticket_of
from fastrates.study.jobs import digest

RECEIPTS = ".snakemake/fastrates"
SIMULATED = RECEIPTS + "/{run}/simulate-{batch}.done"
AGGREGATED = RECEIPTS + "/{run}/aggregate-{study}.done"
DRAWN = RECEIPTS + "/{run}/figures-{study}.done"


class Schedule:
    """Enough for a process that Snakemake started for one job, which needs only its ticket."""

    run = r"\w+"
    """A pattern for the wildcard that stands for the output folder."""
    stale = r"\d+"
    """A pattern for the wildcard that numbers the studies."""

    @property
    def report_files(self) -> list[str]:
        return []

    def batches_of(self, wildcards: Any) -> list[str]:
        return []

    def report_inputs(self, wildcards: Any) -> list[str]:
        return []

    def threads(self, wildcards: Any) -> int:
        return task_of(SIMULATED.format_map(wildcards)).threads

    def megabytes(self, wildcards: Any, attempt: int) -> int:
        return task_of(SIMULATED.format_map(wildcards)).megabytes(attempt)

    def minutes(self, wildcards: Any, attempt: int) -> int:
        return task_of(SIMULATED.format_map(wildcards)).minutes(attempt)


class _Issued(NamedTuple):
    batches: dict[str, list[str]]
    report_inputs: list[str]


@dataclass
class MainSchedule(Schedule):
    campaign: Campaign
    start: Callable[[], Mode]
    """Called when Snakemake first asks for an input, since only then does it know its executor."""

    def __post_init__(self) -> None:
        self._folder = digest(str(self.campaign.layout.root.resolve()))[:12]
        self.run = f"{self._folder}(?:dry)?"
        grids = self.campaign.project.grids
        self.stale = "|".join(str(i) for i, grid in enumerate(grids) if grid in self.campaign.stale) or "none"

    @property
    def report_files(self) -> list[str]:
        return list(map(str, report_files(self.campaign.project.grids, self.campaign.layout)))

    def batches_of(self, wildcards: Any) -> list[str]:
        return self._issued.batches[wildcards.study]

    def report_inputs(self, wildcards: Any) -> list[str]:
        """The report's ticket, and then the receipts of the figures."""
        return self._issued.report_inputs

    @cached_property
    def _issued(self) -> _Issued:
        mode, campaign = self.start(), self.campaign
        layout, grids = campaign.layout, campaign.project.grids
        # A dry run must not disturb the receipts of a real one that is still at work.
        run = f"{self._folder}dry" if mode.dry and not campaign.is_done else self._folder
        shutil.rmtree(f"{RECEIPTS}/{run}", ignore_errors=True)

        receipts: dict[str, str] = {}
        for batch in batches(campaign, mode):
            keys = [order.work.key for order in batch.orders]
            receipt = SIMULATED.format(run=run, batch=keys[0] if len(keys) == 1 else digest(keys))
            issue(receipt, batch, campaign.workers, written=not mode.warm)
            receipts |= dict.fromkeys(keys, receipt)

        awaited, drawn = {}, [DRAWN.format(run=run, study=index) for index in range(len(grids))]
        for index, grid in enumerate(grids):
            if grid not in campaign.stale:
                _backdate(Path(drawn[index]))
                continue
            awaited[str(index)] = sorted({receipts[work.key] for work in grid.work if work.key in receipts})
            for pattern, step in ((AGGREGATED, publishing.aggregate), (DRAWN, publishing.draw)):
                receipt = pattern.format(run=run, study=index)
                issue(receipt, Step(step, (grid, layout)), campaign.workers, written=not mode.warm)

        # Snakemake remakes the report if its ticket is newer, and then makes every receipt that is missing.
        ticket = ticket_of(f"{RECEIPTS}/{run}/report")
        issue(str(ticket), Step(publishing.report, (grids, layout)), campaign.workers, written=True)
        if campaign.is_done:
            _backdate(ticket)
        else:
            # Files copied from a machine whose clock is ahead must not pass for newer.
            for file in map(Path, self.report_files):
                if file.exists() and file.stat().st_mtime >= ticket.stat().st_mtime:
                    _backdate(file)
        return _Issued(awaited, [str(ticket), *drawn])


def _backdate(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    os.utime(path, (1, 1))
