"""The manifests that Snakemake's jobs take as input, and the list of paths that the Snakefile reads.

A manifest is a JSON file. It describes its job for a reader, and is named by a hash of that description. Its
last entry, `pickled`, holds the same settings and the user's code as the objects that the job runs, so no
edit to a study file or to that code can reach a queued job.

A manifest is written anew when its job has work to do, which is how Snakemake learns of that. A job that has
finished leaves a *receipt*, an empty file named `*.done`.
"""

import errno
import json
import os
import pickle
from base64 import b64decode, b64encode
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from fastrates.execution.batches import Batch
from fastrates.running.status import RunStatus
from fastrates.storage.output import read_json, write_whole
from fastrates.study.jobs import digest

MANIFESTS = ".snakemake/fastrates"


@dataclass
class WorkflowPaths:
    """The paths of the manifests, receipts and outputs from which the Snakefile builds its jobs.

    The defaults serve a process that only runs `simulate`, which finds its manifest by its wildcards.
    """

    output: str = "."
    folder: str = MANIFESTS
    """Where the manifests, receipts and logs of this study file and output lie."""
    studies: dict[str, list[str]] = field(default_factory=dict)
    """By the name of its folder, each study's manifest and then the receipts of its batches."""
    report: list[str] = field(default_factory=list)
    """The manifest of the report."""

    @property
    def file(self) -> Path:
        """Where these paths are saved, for the processes that Snakemake starts."""
        return Path(self.folder, "paths.json")

    def inputs(self, wildcards: Any) -> list[str]:
        return self.studies[wildcards.study]

    def tidy(self) -> None:
        """Delete the manifests, receipts and logs of earlier runs that this one has no use for."""
        stems = {Path(path).stem for paths in (self.report, *self.studies.values()) for path in paths}
        for path in Path(self.folder).glob("*-*.*"):
            if path.stem not in stems:
                path.unlink(missing_ok=True)

    def write_manifest(self, kind: str, content: Any, description: dict, has_work: bool = True) -> str:
        """Write a job's manifest if it has work or no manifest yet, and return the path."""
        path = Path(self.folder, f"{kind}-{digest(description)[:16]}.json")
        if has_work or not path.exists():
            # Snakemake overlooks a new file that has the old checksum, which the time prevents.
            entries = {"written": str(datetime.now()), "pickled": b64encode(pickle.dumps(content)).decode()}
            write_whole(path, json.dumps(description | entries, indent=1))
            path.with_suffix(".done").unlink(missing_ok=True)
            if not has_work:
                os.utime(path, (0, 0))  # older than the results, so that they stand
        return str(path)


@lru_cache(maxsize=64)
def read_manifest(path: str) -> Any:
    """What a manifest carries: a `Batch`, a `StudyFolder`, or a list of those for the report."""
    return pickle.loads(b64decode(json.loads(Path(path).read_bytes())["pickled"]))


def _description(batch: Batch) -> dict[str, Any]:
    tasks = batch.all_tasks
    return {
        "memory": batch.memory,
        "scheduler": batch.scheduler,
        "precision": [goal.precision for goal in batch.goals],
        "tasks": [
            f"{task.names.estimator} at {task.names.cell}: replicates {task.replicates} of job "
            f"{task.job.key}, timeout {task.timeout}"
            for task in tasks
        ],
        "jobs": {task.job.key: task.job.settings for task in tasks},
        "code": {code.digest: code.sources for task in tasks for code in task.job.own_code},
    }


def write_manifests(status: RunStatus, batch: Batch, time_limit: int) -> WorkflowPaths:
    """Split the batch into jobs of `time_limit` minutes, and write the manifest of each job of the run."""
    root = status.output.root
    studies = status.studies
    if status.outdated or batch.all_tasks:  # stop before any work if it could not be saved
        for folder in (root, status.output.stores, *(study.path for study in status.outdated)):
            if folder.exists() and not os.access(folder, os.W_OK):
                raise PermissionError(errno.EACCES, "The folder is read-only", str(folder))
    paths = WorkflowPaths(str(root), f"{MANIFESTS}/{digest([str(root), studies[0].origin])[:12]}")
    previous = read_json(paths.file).get("studies", {})
    jobs_by_receipt = {}
    for part in batch.packed(time_limit):
        description = _description(part)
        manifest = paths.write_manifest("batch", part, description)
        jobs_by_receipt[manifest.replace(".json", ".done")] = description["jobs"]
    manifests = []
    for study in studies:
        keys = {job.key for job in study.grid.work}
        name = study.path.name
        receipts = [receipt for receipt, jobs in jobs_by_receipt.items() if not keys.isdisjoint(jobs)]
        # A finished study keeps its inputs, or Snakemake would take their loss for a change.
        if not (has_work := bool(receipts) or study in status.outdated):
            receipts = list(filter(os.path.exists, previous.get(name, [])[1:]))
        description = {"study": study.grid.study, "fingerprint": study.grid.fingerprint}
        manifests.append(manifest := paths.write_manifest("study", study, description, has_work))
        paths.studies[name] = [manifest, *receipts]
    paths.report = [paths.write_manifest("report", studies, {"studies": manifests}, not status.is_published)]
    write_whole(paths.file, json.dumps(vars(paths), indent=1))
    return paths
