"""The `fastrates` command. It imports little until the study file has passed, to answer a mistake at once."""

import argparse
import io
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from fastrates.errors import Refusal, with_advice

_FILE_COMMANDS = {
    "run": "run a study file, or carry on where it stopped; further options go to Snakemake",
    "plan": "count the jobs done and to do, and estimate their CPU time and memory",
    "report": "write the tables and the report from whatever has finished so far",
    "prune": "count the stored jobs that none of the study files uses, and with --delete remove them",
}


class _Version(argparse.Action):
    def __call__(self, parser: Any, *_: Any) -> None:
        from importlib.metadata import version

        print(f"fastrates {version('fastrates')}")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("fastrates", description="Measure the convergence rates of classifiers.")
    parser.add_argument(
        "--version", action=_Version, nargs=0, dest=argparse.SUPPRESS, help="show the version and exit"
    )
    commands = parser.add_subparsers(dest="command", required=True)
    init = commands.add_parser("init", help="write a study file, example code and a Slurm profile")
    init.add_argument("folder", nargs="?", default=Path(), type=Path, metavar="DIR")
    for name, purpose in _FILE_COMMANDS.items():
        usage = f"fastrates {name} [FILE] [options]"
        command = commands.add_parser(
            name, help=purpose, description=purpose, usage=usage, allow_abbrev=False
        )
        command.add_argument(
            "--configfile", action="append", default=[], metavar="FILE", help="default: config.yaml"
        )
        command.add_argument(
            "--config",
            action="extend",
            nargs="+",
            default=[],
            metavar="KEY=VALUE",
            help="override a top-level key",
        )
    commands.choices["prune"].add_argument("--delete", action="store_true", help="remove them")
    commands.add_parser("schema", help="print the JSON schema of a study file")
    return parser


def _run_on_files(
    command: str, rest: list[str], configfile: list[str], config: list[str], **flags: Any
) -> int:
    """Run a command that reads study files. `rest` holds the words that our own parser does not know."""
    from fastrates.study.loading import load_project

    # Only Snakemake knows which of its options take values, so a later FILE is known by its suffix.
    files = list(configfile)
    options = list[str]()
    for word in rest + [word for word in config if "=" not in word]:
        named = re.fullmatch(r"[^=]*\.(yaml|yml|json)", word) and "profile" not in "".join(options[-1:])
        (files if named or not (options or word.startswith("-")) else options).append(word)
    if command == "run":
        flags["options"] = options
    elif options:
        raise Refusal(f"{command} has no option {options[0]}; see `fastrates {command} --help`")
    if len(files) > 1 and command != "prune":
        raise Refusal(f"give one study file, not {' and '.join(files)}")
    overrides = dict(word.split("=", 1) for word in config if "=" in word)
    return _run(command, *(load_project(file, overrides) for file in files or ["config.yaml"]), **flags)


def _run(command: str, *projects: Any, **arguments: Any) -> int:
    return import_module(f"fastrates.commands.{command}").main(*projects, **arguments)


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal has Greek letters
    parser = _parser()
    arguments, rest = parser.parse_known_args(argv)
    try:
        if arguments.command in _FILE_COMMANDS:
            return _run_on_files(rest=rest, **vars(arguments))
        return _run(**vars(parser.parse_args(argv)))
    except BrokenPipeError:  # a reader such as `head` has seen enough
        return 141 if arguments.command == "run" else 0
    except (Refusal, OSError) as error:
        print(f"error: {with_advice(error)}", file=sys.stderr)
        return 2 if isinstance(error, Refusal) else 1
    except KeyboardInterrupt:
        return 130
