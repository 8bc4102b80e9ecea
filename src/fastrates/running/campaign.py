"""A study file set against its output folder: what has finished, and what is left to do."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from fastrates.running import freshness, preflight
from fastrates.running.lock import claim
from fastrates.running.pilot import piloted_seconds
from fastrates.running.tasks import Order
from fastrates.running.workers import Workers
from fastrates.storage.archive import COMPLETE, check_archive_format
from fastrates.storage.output import Output
from fastrates.storage.store import is_finished
from fastrates.study.grid import Grid, Row
from fastrates.study.loading import Project

JOB_OVERHEAD = 0.008
"""The seconds that a job costs in scheduling and storing."""


class Mode(NamedTuple):
    """How Snakemake runs its jobs."""

    on_cluster: bool = False
    warm: bool = True
    """In threads of this process, which share its workers."""
    dry: bool = False


@dataclass
class Campaign:
    project: Project
    cores: int | None = None
    piloted: dict[str, float] = field(default_factory=dict)
    _lock: Any = None

    @cached_property
    def layout(self) -> Output:
        return Output(self.project.output)

    @cached_property
    def workers(self) -> Workers:
        import psutil
        from loky import cpu_count

        settings = self.project.settings
        memory = 1e9 * settings.memory_gb if settings.memory_gb else psutil.virtual_memory().total
        cores = min(self.cores or 1, cpu_count())
        return Workers(cores, memory, settings.scheduler)

    @cached_property
    def pending(self) -> set[str]:
        """The keys of the work that has no sound store."""
        for grid in self.project.grids:
            check_archive_format(self.layout.study(grid.name) / COMPLETE)
        keys, stored = (
            {work.key for grid in self.project.grids for work in grid.work},
            self.layout.stored_keys(),
        )
        return {key for key in keys if key not in stored or not is_finished(self.layout, key)}

    @cached_property
    def stale(self) -> list[Grid]:
        def is_stale(grid: Grid) -> bool:
            waiting = any(work.key in self.pending for work in grid.work)
            return waiting or not freshness.study_is_fresh(grid, self.layout)

        return list(filter(is_stale, self.project.grids))

    @cached_property
    def is_done(self) -> bool:
        return not self.stale and freshness.report_is_fresh(self.project.grids, self.layout)

    @property
    def unfinished_rows(self) -> list[Row]:
        return [row for row in self.project.rows if any(job.key in self.pending for job in row.jobs)]

    @cached_property
    def orders(self) -> list[Order]:
        """The pending work. What several studies share is done once."""
        orders: dict[str, Order] = {}
        for grid in self.project.grids:
            for row in grid.rows:
                for work in row.work:
                    if work.key in self.pending and work.key not in orders:
                        seconds = JOB_OVERHEAD + self.piloted.get(work.key, work.seconds)
                        orders[work.key] = Order(
                            work, self.project.document.source, grid.name, row.label, seconds
                        )
        return list(orders.values())

    @property
    def untried_code(self) -> list[Row]:
        """Code that has finished a job has already passed."""
        untried = (row for row in self.project.rows if all(job.key in self.pending for job in row.jobs))
        return list(filter(preflight.has_own_code, untried))

    def check(self) -> None:
        """Refuse what cannot work."""
        preflight.check_memory(self.project, self.pending, self.workers.memory)
        preflight.check_own_code(self.project, self.untried_code, self.workers)

    def pilot(self, rows: list[Row], budget: float) -> None:
        self.piloted = piloted_seconds(self.project, rows, self.workers, budget)

    def claim(self) -> None:
        """Take the output folder for as long as this campaign lives."""
        self._lock = claim(self.layout)

    def prepare(self, on_cluster: bool) -> None:
        self.check()
        if self.pending and self.project.settings.scheduler:
            _ = self.workers.client
        # A cluster job has to ask for its time. For a progress bar, the built-ins' rough costs will do.
        rows = [row for row in self.unfinished_rows if on_cluster or preflight.has_own_code(row)]
        self.pilot(rows, budget=8 if on_cluster else 1)
        for key in self.pending & self.layout.stored_keys():
            if not is_finished(self.layout, key):
                self.layout.store(key).unlink()
        for log in self.layout.logs.glob("*.log"):
            if log.stem in self.pending:
                log.unlink()
