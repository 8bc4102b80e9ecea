"""`fastrates run`: Snakemake in this process, with its chatter in a log and one progress bar in its place."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO

from fastrates.commands.failures import why_unfinished
from fastrates.commands.options import SnakemakeCall, snakemake_call
from fastrates.commands.report import print_tables
from fastrates.execution.batches import Batch
from fastrates.running.manifests import WorkflowPaths, write_manifests
from fastrates.running.progress import progress
from fastrates.running.status import RunStatus
from fastrates.running.stopping import handle_signals, received
from fastrates.storage.lock import run_lock
from fastrates.study.loading import Project

NOTHING_TO_DO = "Nothing to do: every job has finished and the report is up to date."


def main(project: Project, options: list[str]) -> int:
    handle_signals()
    status = RunStatus(project)
    findings = status.recheck(record=False)
    is_done = not any(findings) and status.is_published and not status.failure_report()
    # This is answered without loading Snakemake, which would double its time.
    if is_done and re.fullmatch(r"((--cores[ =]|-c ?)\d+)?", " ".join(options)):
        print(NOTHING_TO_DO)
        print_tables(status)
        return 0
    if (call := snakemake_call(options)).inspects:
        return int(not _succeeds(call, write_manifests(status, status.batch(), call.time_limit)))
    problems = []
    with run_lock(status.output):
        status.store.set_aside(*findings)
        if (batch := status.batch()).all_tasks or call.forces or not status.is_published:
            problems = _run(status, batch, call)
            status = RunStatus(project)
        else:
            print(NOTHING_TO_DO)
        try:
            if not status.publish():
                problems.append("the run did not finish; what has finished is kept")
            print_tables(status)
        finally:
            for problem in (problems := status.failure_report() + problems):
                print(f"error: {problem}", file=sys.stderr)
    return int(bool(problems))


def _run(status: RunStatus, batch: Batch, call: SnakemakeCall) -> list[str]:
    """Have Snakemake compute the batch and write the report. Returns what went wrong, if anything."""
    if not batch.all_tasks:
        print("Every job has finished. Writing the report.", file=sys.stderr)
    elif batch.scheduler:
        from fastrates.execution.cluster import connected

        with connected(batch.scheduler):  # to refuse here, and not in a log
            pass
    paths = write_manifests(status, batch, call.time_limit)
    with _diverted(batch.output.run_log) as terminal, progress(batch, terminal) as finished:
        if _succeeds(call, paths):
            finished.set()
    if received:
        raise SystemExit(128 + received[0])
    return [] if finished.is_set() else why_unfinished(batch.output)


def _succeeds(call: SnakemakeCall, paths: WorkflowPaths) -> bool:
    from snakemake.cli import main as snakemake

    try:
        snakemake([*call.words, "--config", f"paths={paths.file}"])
    except SystemExit as stop:
        return not stop.code
    return True


@contextmanager
def _diverted(log: Path) -> Iterator[TextIO]:
    """Send all that this process and its children print to a log, and yield the real standard error."""
    log.parent.mkdir(parents=True, exist_ok=True)
    sys.stdout.flush()
    with log.open("w") as file, ExitStack() as undo:
        for descriptor in (1, 2):
            original = os.dup(descriptor)
            undo.callback(os.dup2, original, descriptor)
            os.dup2(file.fileno(), descriptor)
        yield os.fdopen(original, "w", buffering=1, errors="replace", closefd=False)
