"""`fastrates run`: Snakemake in this process, with its chatter in a log and one progress bar in its place."""

import os
import shutil
import signal
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from functools import partial
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from fastrates.errors import Refusal
from fastrates.shipped import shipped, snakefile
from fastrates.study.loading import load_project

if TYPE_CHECKING:
    from fastrates.running.campaign import Campaign

SHOWN_FAILURES = 5
_INSPECTIONS = ("dryrun", "dag", "rulegraph", "filegraph", "summary", "lint", "list_rules", "unlock")


def main(file: Path | None, options: list[str]) -> int:
    project = None
    if not any(option.startswith(("--config", "-C", "--directory", "-d")) for option in options):
        if file is None and options and Path(options[-1]).suffix in (".yaml", ".yml", ".json"):
            file = None if options[-2:-1] and "profile" in options[-2] else Path(options.pop())
        # Before Snakemake is imported, so that a mistake is answered at once.
        project = load_project(file or "config.yaml")

    from snakemake.cli import parse_config
    from snakemake.utils import available_cpu_count

    from fastrates.commands.report import print_tables, write_partial
    from fastrates.running.campaign import Campaign

    words = ["--snakefile", snakefile(), "--workflow-profile", str(shipped("profiles") / "default"), *options]
    arguments = _parsed(words)
    if project is None:
        if arguments.directory or len([*([file] if file else []), *(arguments.configfile or [])]) > 1:
            raise Refusal(
                "give one study file, and change into a folder yourself instead of using --directory"
            )
        project = load_project(
            file or (arguments.configfile or ["config.yaml"])[0], parse_config(arguments.config)
        )
    on_cluster = arguments.executor not in (None, "local", "dryrun")
    # Under a cluster profile, this machine only tries the user's code and writes the report.
    if not (cores := 2 if on_cluster else arguments.cores or arguments.jobs):
        words += ["--cores", str(cores := available_cpu_count())]
    campaign = Campaign(project, cores)

    if any(getattr(arguments, name, None) for name in _INSPECTIONS):
        return int(not _snakemake(words, campaign))
    campaign.begin(on_cluster)
    if campaign.is_done:
        print("Nothing to do: every job has finished and the report is up to date.")
    elif not _run_quietly(words, campaign, on_cluster):
        problem = _failures(campaign)
        try:
            write_partial(Campaign(project), campaign.workers)
            print_tables(campaign)
        finally:
            print(problem, file=sys.stderr)
        return 1
    print_tables(campaign)
    return 0


def _parsed(words: list[str]) -> Namespace:
    from snakemake.cli import parse_args

    # Snakemake announces its profiles here, and follows a mistake with pages of usage.
    with redirect_stderr(said := StringIO()):
        try:
            return parse_args(words)[1]
        except SystemExit as stop:
            if not stop.code:
                raise
    problem = said.getvalue().strip().rpartition("error: ")[2]
    advice = "for Slurm, install fastrates[slurm]" if "slurm" in problem else "see `snakemake --help`"
    raise Refusal(f"{problem}; {advice}")


def _snakemake(words: list[str], campaign: "Campaign") -> bool:
    from snakemake.cli import main as snakemake

    from fastrates.running.snakefile import PREPARED

    PREPARED.set(campaign)
    try:
        snakemake(words)
    except SystemExit as stop:
        return not stop.code
    return True


def _run_quietly(words: list[str], campaign: "Campaign", on_cluster: bool) -> bool:
    from fastrates.commands.progress import progress
    from fastrates.running.snakefile import stop_at_once

    with _diverted(campaign.layout.logs / "snakemake.log") as terminal, progress(campaign, terminal):
        if not on_cluster:  # where Snakemake has cluster jobs to cancel first
            signal.signal(signal.SIGINT, partial(stop_at_once, stream=terminal))
        return _snakemake(words, campaign)


@contextmanager
def _diverted(log: Path) -> Iterator[TextIO]:
    """Send all that this process and its children print to a log, and yield the real standard error."""
    log.parent.mkdir(parents=True, exist_ok=True)
    sys.stdout.flush()
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with log.open("w") as file, os.fdopen(saved[2], "w", buffering=1, closefd=False) as terminal:
        for descriptor in saved:
            os.dup2(file.fileno(), descriptor)
        try:
            yield terminal
        finally:
            for descriptor, original in saved.items():
                os.dup2(original, descriptor)


def _failures(campaign: "Campaign") -> str:
    layout = campaign.layout
    logs = [log for order in campaign.orders if (log := layout.log(order.work.key)).exists()]
    lines = [log.read_text(encoding="utf-8").partition("\n\n")[0] for log in logs[:SHOWN_FAILURES]]
    if len(logs) > SHOWN_FAILURES:
        lines.append(f"{len(logs) - SHOWN_FAILURES} more jobs failed, and their logs are in {layout.logs}")
    if shutil.disk_usage(layout.root).free < 2**20:
        lines.append(f"the disk that holds {layout.root} is full; free some space")
    lines.append(f"the run did not finish (see {layout.logs / 'snakemake.log'}); the same command carries on")
    return "\n".join(f"error: {line}" for line in lines)
