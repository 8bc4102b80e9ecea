"""The options of `fastrates run` that are Snakemake's."""

from argparse import Namespace
from contextlib import redirect_stderr
from dataclasses import dataclass
from io import StringIO

from snakemake.cli import parse_args
from snakemake.utils import available_cpu_count

from fastrates.errors import Refusal
from fastrates.shipped import shipped, snakefile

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
)
_BY_CONTENT = (
    "jobs are chosen by their content; to recompute some, change their settings or the text of their code"
)
_UNSUITED = {
    "directory": "change into that folder instead",
    **dict.fromkeys(("forceall", "forcerun", "force", "touch"), _BY_CONTENT),
}
CLUSTER_CORES = 2
"""Under a cluster profile, this machine only tries the user's code and writes the report."""


@dataclass(frozen=True)
class SnakemakeCall:
    words: list[str]
    cores: int
    on_cluster: bool
    inspects: bool
    """Whether Snakemake only prints something, and runs no job."""


def snakemake_call(options: list[str]) -> SnakemakeCall:
    words = ["--snakefile", snakefile(), "--workflow-profile", str(shipped("profiles") / "default"), *options]
    arguments = vars(_parsed(words))
    if arguments["targets"]:
        raise Refusal(f"{arguments['targets'][0]} is not an option; name one study file, before the options")
    for name, advice in _UNSUITED.items():
        if arguments[name]:
            raise Refusal(f"--{name} does not apply here; {advice}")
    on_cluster = arguments["executor"] not in (None, "local", "dryrun")
    cores = CLUSTER_CORES if on_cluster else arguments["cores"] or arguments["jobs"]
    if not cores:
        cores = available_cpu_count()
        words += ["--cores", str(cores)]
    inspects = any(
        value for name, value in arguments.items() if name in _INSPECTIONS or name.startswith("list")
    )
    return SnakemakeCall(words, cores, on_cluster, inspects)


def _parsed(words: list[str]) -> Namespace:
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
