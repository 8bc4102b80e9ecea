"""`fastrates run`: Snakemake in this process, with its chatter in a log and one progress bar in its place."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from snakemake.cli import main as snakemake

from fastrates.commands.failures import failures
from fastrates.commands.options import SnakemakeCall, snakemake_call
from fastrates.commands.progress import progress
from fastrates.commands.report import print_tables
from fastrates.running import publishing
from fastrates.running.campaign import Campaign
from fastrates.running.snakefile import PREPARED
from fastrates.running.stopping import stop_at_once, stop_in_order
from fastrates.study.loading import Project


def main(project: Project, options: list[str]) -> int:
    call = snakemake_call(options)
    campaign = Campaign(project, call.cores)
    PREPARED.set(campaign)
    if call.inspects:
        return int(not _succeeds(call))
    stop_at_once()
    campaign.claim()
    problems = []
    if campaign.is_done:
        print("Nothing to do: every job has finished and the report is up to date.")
    elif not (_run_quietly(call, campaign) and Campaign(project).is_done):
        problems = failures(campaign)
    try:
        if problems:
            campaign.workers.call(publishing.report, project.grids, campaign.layout)
        print_tables(campaign)
    finally:
        for problem in problems:
            print(f"error: {problem}", file=sys.stderr)
    return int(bool(problems))


def _succeeds(call: SnakemakeCall) -> bool:
    try:
        snakemake(call.words)
    except SystemExit as stop:
        return not stop.code
    return True


def _run_quietly(call: SnakemakeCall, campaign: Campaign) -> bool:
    with _diverted(campaign.layout.run_log) as terminal:
        if campaign.untried_code:
            print("Trying your code on a tiny sample.", file=terminal)
        campaign.prepare(call.on_cluster)
        if call.on_cluster:
            stop_in_order()
        with progress(campaign, terminal):
            return _succeeds(call)


@contextmanager
def _diverted(log: Path) -> Iterator[TextIO]:
    """Send all that this process and its children print to a log, and yield the real standard error."""
    log.parent.mkdir(parents=True, exist_ok=True)
    sys.stdout.flush()
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with (
        log.open("w") as file,
        os.fdopen(saved[2], "w", buffering=1, errors="replace", closefd=False) as terminal,
    ):
        for descriptor in saved:
            os.dup2(file.fileno(), descriptor)
        try:
            yield terminal
        finally:
            for descriptor, original in saved.items():
                os.dup2(original, descriptor)
