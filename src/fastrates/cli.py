"""The `fastrates` command. Each subcommand is imported only when it is asked for, so that help is instant."""

import argparse
import errno
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from fastrates.errors import Refusal

_FILE_COMMANDS = {
    "run": "run a study file, or carry on where it stopped; further options go to Snakemake",
    "plan": "count the jobs done and to do, and estimate their CPU time and memory",
    "report": "write the tables and the report from whatever has finished so far",
    "prune": "list the stored jobs that no given study file uses, and with --delete remove them",
}


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"fastrates {version('fastrates')}")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fastrates", description="Measure the convergence rates of classifiers."
    )
    parser.add_argument(
        "--version", action=_Version, nargs=0, default=argparse.SUPPRESS, help="show the version and exit"
    )
    commands = parser.add_subparsers(dest="command", required=True)
    init = commands.add_parser("init", help="write a study file, example code and a Slurm profile")
    init.add_argument("folder", nargs="?", default=Path(), type=Path, metavar="DIR")
    for name, purpose in _FILE_COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        if name == "prune":
            command.add_argument("files", nargs="*", default=[Path("config.yaml")], type=Path, metavar="FILE")
            command.add_argument("--delete", action="store_true", help="remove them")
        else:
            command.add_argument("file", nargs="?", type=Path, metavar="FILE", help="default: config.yaml")
    commands.choices["run"].usage = "fastrates run [FILE] [--cores N] [--profile DIR] [Snakemake options]"
    commands.add_parser("schema", help="print the JSON schema of a study file")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words, options = list(sys.argv[1:] if argv is None else argv), {}
    if words[:1] == ["run"] and not {"-h", "--help"} & set(words):
        # Only Snakemake knows which of its options take values, so it gets all from the first one on.
        first = next((i for i, word in enumerate(words) if word.startswith("-")), len(words))
        words, options = words[:first], {"options": words[first:]}
    arguments = vars(_parser().parse_args(words))
    command = import_module(f"fastrates.commands.{arguments.pop('command')}")

    try:
        return command.main(**arguments, **options)
    except Refusal as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # a reader such as `head` has seen enough
        return 0
    except OSError as error:
        advice = "; free some space and run the same command again" * (
            error.errno in (errno.ENOSPC, errno.EDQUOT)
        )
        print(f"error: {error}{advice}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
