"""What a study file has left to do in its output folder, and what has failed there."""

import os
import sys
from functools import cached_property
from pathlib import Path

from fastrates.execution.batches import Batch
from fastrates.execution.goals import replicate_counts
from fastrates.execution.planning import checked_batch
from fastrates.execution.tasks import Task, tasks_of
from fastrates.running import publishing
from fastrates.running.folders import StudyFolder, check_folders, page_ledger
from fastrates.storage.archive import attributes, is_intact
from fastrates.storage.output import Output
from fastrates.storage.store import Store
from fastrates.study.grid import Grid
from fastrates.study.loading import Project

SHOWN_FAILURES = 5


class RunStatus:
    """A study file compared with its output folder: which files are out of date, and what is to be computed.

    It is a snapshot, so make a new one after any work. Making one refuses a folder with foreign files.
    """

    def __init__(self, project: Project) -> None:
        self.project = project
        self.output = Output(project.output)
        self.store = Store(self.output)
        origin = project.file and os.path.relpath(Path(project.file).resolve(), project.output.resolve())
        self.studies = [StudyFolder(grid, self.output, origin) for grid in project.grids]
        check_folders(self.output, self.studies)

    def recheck(self, record: bool = True) -> tuple[set[str], set[str]]:
        """Compute a few stored replicates of the user's code again, and set aside those that now differ.

        Call this before reading any property. It returns the files that have become stale, and those that
        have ceased to be. Without `record` the folder stays as it is.
        """
        if not any(row.jobs[0].own_code for row in self.project.rows):
            return set(), set()
        from fastrates.execution.rechecking import stale_blocks

        stale, restored = stale_blocks(self.project.rows, self.store)
        stale -= self.store.aside
        restored &= self.store.aside
        if stale:
            print(
                "Your code no longer gives some stored replicates, so they are computed again.",
                file=sys.stderr,
            )
        self.store.set_aside(stale, restored, record)
        return stale, restored

    @cached_property
    def _inputs(self) -> list[str]:
        return [study.inputs(self.store) for study in self.studies]

    @cached_property
    def outdated(self) -> list[StudyFolder]:
        """The studies whose files have to be made again. This is the one check of freshness.

        A dataset and each ledger note the hash of the inputs that their files were made from. They are fresh
        if that is the hash of the present inputs, and if every file is still as it was written.
        """
        return [
            study
            for study, inputs in zip(self.studies, self._inputs, strict=True)
            if study.is_partial
            or attributes(study.dataset).get("inputs") != inputs
            or any(ledger.inputs() != inputs for ledger in study.latest_ledgers)
            or not is_intact(study.dataset)
        ]

    @property
    def is_published(self) -> bool:
        """Whether no study is outdated, and the page shows just these studies."""
        return not self.outdated and page_ledger(self.output).inputs() == " ".join(self._inputs)

    def publish(self) -> bool:
        """Bring all files up to date with the store, in this process. Returns whether all are complete."""
        for study in self.outdated:
            publishing.aggregate(study)
            publishing.figures(study)
        if not self.is_published:
            publishing.report(self.studies)
        return not any(study.is_partial for study in self.studies)

    def batch(self, thorough: bool = False) -> Batch:
        """What is left to compute, checked and timed. `thorough` asks for the long pilot."""
        grids = [study.grid for study in self.studies if study in self.outdated or self._failures(study.grid)]
        return checked_batch(self.project, grids, self.store, thorough)

    def _failures(self, grid: Grid) -> dict[str, tuple[Task, dict[int, str]]]:
        """By key, each job with failed replicates as a task, and the cause of each failure."""
        if not any(block.failures for job in grid.jobs for block in self.store.current(job).values()):
            return {}
        counts = replicate_counts(grid, self.store)
        found = {}
        for row in grid.rows:
            for task in tasks_of(grid, row, self.project.file):
                parts = self.store.parts(task.job, counts.get(task.job.key, 0))
                if causes := {index: cause for _, part in parts for index, cause in part.failures.items()}:
                    found[task.job.key] = task, causes
        return found

    def failure_report(self, logs: bool = True) -> list[str]:
        """A paragraph on the first failure of each of a few jobs, and then their total. Empty if none."""
        jobs = {key: found for grid in self.project.grids for key, found in self._failures(grid).items()}
        paragraphs = []
        count = 0
        for key, (task, causes) in jobs.items():
            log = self.output.log(key)
            paragraphs.append(
                task.describe_failure(*min(causes.items())) + f"\n  log: {log}" * (logs and log.exists())
            )
            count += len(causes)
        total = f"{count} replicate{'s' * (count > 1)} failed, in {len(jobs)} job{'s' * (len(jobs) > 1)}"
        advice = "the tables count them, and the rates rest on the others"
        return [*paragraphs[:SHOWN_FAILURES], f"{total}; {advice}"] if jobs else []
