"""The top level of the Snakefile: find the study file, check it, and schedule what is left."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from fastrates.errors import Refusal
from fastrates.running.campaign import Campaign, Mode
from fastrates.running.schedule import MainSchedule, Schedule
from fastrates.study.loading import Project, load_project

PREPARED: ContextVar[Campaign] = ContextVar("campaign")
"""Set by `fastrates run`, which has begun the campaign before it calls Snakemake."""


def open_schedule(workflow: Any, config: dict[str, Any]) -> Schedule:
    if not workflow.is_main_process:
        return Schedule()
    with _briefly():
        campaign = PREPARED.get(None) or Campaign(
            _project(workflow, config), workflow.resource_settings.cores
        )
        return MainSchedule(campaign, partial(_start, workflow, campaign))


def _start(workflow: Any, campaign: Campaign) -> Mode:
    # Snakemake has no execution settings when it only draws or summarises the workflow.
    if workflow.dryrun or workflow.execution_settings is None:
        return Mode(dry=True)
    mode = Mode(on_cluster=workflow.non_local_exec, warm=workflow.local_exec and workflow.use_threads)
    with _briefly():
        campaign.begin(mode.on_cluster)
    if mode.warm and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, stop_at_once)
    return mode


@contextmanager
def _briefly() -> Iterator[None]:
    """Snakemake would wrap any other exception in a traceback."""
    try:
        yield
    except Refusal as error:
        raise SystemExit(f"error: {error}") from None


def stop_at_once(signal_number: int, frame: Any, stream: Any = None) -> None:
    """Snakemake would wait for the running jobs. Every result is written atomically, so there is no need."""
    print("\nStopped. The same command carries on from here.", file=stream or sys.stderr, flush=True)
    os._exit(128 + signal_number)


def _project(workflow: Any, config: dict[str, Any]) -> Project:
    """Read the file ourselves where there is one, since Snakemake hides duplicate keys and merges files."""
    settings, file = workflow.config_settings, None
    if config == settings.overwrite_config:
        if len(settings.configfiles) > 1:
            raise Refusal("give one study file, not several")
        file, config = next(iter(settings.configfiles), "config.yaml"), settings.config
    overrides = dict(config)
    return load_project(overrides.pop("study_file", file), overrides)
