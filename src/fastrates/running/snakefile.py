"""All that the Snakefile calls: its paths, the resources and the work of each rule, and its handlers."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from fastrates.errors import Refusal, with_advice
from fastrates.execution.batches import time_limit
from fastrates.processes.workers import call
from fastrates.running import publishing
from fastrates.running.manifests import WorkflowPaths, read_manifest, write_manifests
from fastrates.running.status import RunStatus
from fastrates.running.stopping import handle_signals
from fastrates.storage.lock import run_lock
from fastrates.storage.output import Output, read_json
from fastrates.study.jobs import digest
from fastrates.study.loading import Project, load_project


def watch_slurm() -> None:
    """Where Slurm's plugin is installed, have Snakemake use our extension of its executor."""
    if (plugins := ExecutorPluginRegistry()).is_installed("slurm"):
        from fastrates.running.slurm import SlurmExecutor

        plugins.get_plugin("slurm").executor = SlurmExecutor


@contextmanager
def _exit_on_refusal() -> Iterator[None]:
    """Turn a refusal into an exit, since Snakemake would wrap it in a traceback."""
    try:
        yield
    except (Refusal, OSError) as error:
        sys.exit(f"error: {with_advice(error)}")


class SnakemakeRun:
    """One run of Snakemake on our workflow, which answers the Snakefile's questions.

    Snakemake may have been started by `fastrates run`, which has then written the manifests, holds the lock
    and passes `paths` in the config. Otherwise this does those things itself.
    """

    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self.workflow = workflow
        self.config = config
        self._held = ExitStack()
        self._is_module = config != workflow.config_settings.overwrite_config
        self._time_limit = time_limit(workflow.resource_settings)

    @cached_property
    def project(self) -> Project:
        """Read the file ourselves, if there is one: Snakemake hides duplicate keys and merges files."""
        settings = self.workflow.config_settings
        file, *others = [None] if self._is_module else settings.configfiles or ["config.yaml"]
        if others:
            raise Refusal("give one study file, not several")
        overrides = dict(self.config if self._is_module else settings.config)
        return load_project(overrides.pop("study_file", file), overrides)

    @cached_property
    def paths(self) -> WorkflowPaths:
        """Plan the run. A process that Snakemake starts parses the Snakefile again, and reads that plan."""
        variable = f"FASTRATES_PATHS_{digest(repr(self.config)) if self._is_module else ''}"
        if "paths" in self.config or not self.workflow.is_main_process:
            return WorkflowPaths(**read_json(Path(self.config.get("paths") or os.environ.get(variable, ""))))
        with _exit_on_refusal():
            status = RunStatus(self.project)
            status.recheck(record=not self.workflow.dryrun)
            paths = write_manifests(status, status.batch(), self._time_limit)
        os.environ[variable] = str(paths.file)
        return paths

    def threads(self, wildcards: Any, input: Any) -> int:
        """On a cluster what the batch can use, and otherwise every core, also in a process spawned for it."""
        on_cluster = self.workflow.non_local_exec or self.workflow.remote_exec
        return read_manifest(input[0]).cpus() if on_cluster else self.workflow.resource_settings.cores or 1

    def mebibytes(self, wildcards: Any, input: Any, threads: int, attempt: int) -> int:
        """A batch's `mem_mb`, which Slurm reads as MiB."""
        return read_manifest(input[0]).mebibytes(threads, attempt)

    def minutes(self, wildcards: Any, input: Any, threads: int, attempt: int) -> int:
        """A batch's `runtime`."""
        return read_manifest(input[0]).minutes(threads, attempt, self._time_limit)

    def start(self) -> None:
        """Take the lock, and replace Snakemake's handlers, which let every job finish after SIGTERM."""
        handle_signals(exit_at_once=self.workflow.local_exec)
        if "paths" not in self.config:
            with _exit_on_refusal():
                self._held.enter_context(run_lock(Output(self.project.output)))
        self.paths.tidy()

    def finish(self) -> None:
        """Exit with an error that names the failed replicates, if there are any."""
        with _exit_on_refusal():
            if "paths" not in self.config and (failures := RunStatus(self.project).failure_report()):
                sys.exit("\n".join(f"error: {line}" for line in failures))


@contextmanager
def _logged(log: str) -> Iterator[None]:
    """Leave in a rule's log what went wrong."""
    Path(log).write_text("")
    try:
        yield
    except Exception as error:
        Path(log).write_text(
            f"error: {with_advice(error)}\n{'' if isinstance(error, Refusal) else traceback.format_exc()}"
        )
        raise WorkflowError(with_advice(error)) from None


def simulate(manifest: str, log: str, threads: int, remote: bool) -> None:
    """Compute a batch. A failed replicate fails the job only if a retry could get it more memory."""
    from fastrates.execution.executor import execute

    with _logged(log):
        if execute(read_manifest(manifest), threads) and remote:
            raise Refusal("a replicate ran out of memory")


def publish(step: str, manifest: str, log: str) -> None:
    """Take a step of `publishing` in a worker, which keeps the libraries loaded for the next one."""
    with _logged(log):
        if call(getattr(publishing, step), read_manifest(manifest)) is False:
            raise Refusal("replicates were deleted, or a file that your code reads changed, during the run")
