"""The options of `fastrates run` that are Snakemake's."""

from argparse import Namespace
from contextlib import redirect_stderr
from io import StringIO
from typing import NamedTuple

from fastrates.errors import Refusal
from fastrates.execution import machine
from fastrates.execution.batches import time_limit
from fastrates.shipped import snakefile

_INSPECTIONS = (
    "dryrun",
    "dag",
    "d3dag",
    "rulegraph",
    "filegraph",
    "summary",
    "detailed_summary",
    "lint",
    "unlock",
    "list",
)
"""How the options begin with which Snakemake runs no job."""
_BY_CONTENT = (
    "stored replicates are never recomputed; change their settings or the text of their code, "
    "or redraw with `--forcerun figures`"
)


class SnakemakeCall(NamedTuple):
    """The command line that Snakemake gets, and what we need to know of it."""

    words: list[str]
    time_limit: int
    """The most minutes that an allocation may ask for."""
    inspects: bool
    """Whether Snakemake only describes the workflow, and runs no job."""
    forces: bool
    """Whether it reruns a rule even if that is up to date."""


def snakemake_call(options: list[str]) -> SnakemakeCall:
    """Complete the user's options, and refuse those that do not apply."""
    # fastrates holds the lock and knows what has finished, so Snakemake need not ask after a kill.
    # In threads, the rules share warm workers.
    words = ["--snakefile", snakefile(), "--nolock", "--rerun-incomplete", "--force-use-threads", *options]
    given = _parsed(words)
    if given.targets:
        raise Refusal(f"{given.targets[0]} is not an option; name one study file, before the options")
    if given.directory:
        raise Refusal("--directory does not apply here; change into that folder instead")
    chosen = {name for name, value in vars(given).items() if value}
    if refused := chosen & {"forceall", "force", "touch"}:
        raise Refusal(f"--{min(refused)} does not apply here; {_BY_CONTENT}")
    if "simulate" in (given.forcerun or ()):
        raise Refusal(f"simulate cannot be forced; {_BY_CONTENT}")
    if given.executor in (None, "local", "dryrun") and not (given.cores or given.jobs):
        words += ["--cores", str(machine.cpus())]
    inspects = any(name.startswith(_INSPECTIONS) for name in chosen) or (
        given.report and not given.report_after_run
    )
    return SnakemakeCall(words, time_limit(given), inspects, "forcerun" in chosen)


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
        except Exception as error:
            problem = str(error).rstrip(".")
    advice = "for Slurm, install fastrates[slurm]" if "slurm" in problem else "see `snakemake --help`"
    raise Refusal(f"{problem}; {advice}")
