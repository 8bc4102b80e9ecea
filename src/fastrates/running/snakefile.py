"""The top level of the Snakefile: find the study file, check it, and schedule what is left."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from fastrates.errors import Refusal
from fastrates.running.campaign import Campaign, Mode
from fastrates.running.schedule import MainSchedule, Schedule
from fastrates.running.stopping import stop_at_once
from fastrates.study.loading import Project, load_project

PREPARED: ContextVar[Campaign] = ContextVar("campaign")
"""Set by `fastrates run`, which has claimed and prepared the campaign before it calls Snakemake."""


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
    if campaign is not PREPARED.get(None):
        with _briefly():
            campaign.claim()
            campaign.prepare(mode.on_cluster)
    return mode


@contextmanager
def _briefly() -> Iterator[None]:
    """Snakemake would wrap any other exception in a traceback."""
    try:
        yield
    except Refusal as error:
        raise SystemExit(f"error: {error}") from None


def take_signals(workflow: Any) -> None:
    """For `onstart`, which comes after Snakemake has set its own handlers. Cluster jobs are its to cancel."""
    if workflow.local_exec and workflow.use_threads:
        stop_at_once()


def _project(workflow: Any, config: dict[str, Any]) -> Project:
    """Read the file ourselves where there is one, since Snakemake hides duplicate keys and merges files."""
    settings, file = workflow.config_settings, None
    if config == settings.overwrite_config:
        if len(settings.configfiles) > 1:
            raise Refusal("give one study file, not several")
        file, config = next(iter(settings.configfiles), "config.yaml"), settings.config
    overrides = dict(config)
    return load_project(overrides.pop("study_file", file), overrides)
