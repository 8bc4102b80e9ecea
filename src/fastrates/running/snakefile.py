"""The top level of the Snakefile: find the study file, check it, and schedule what is left."""

import os
import signal
import sys
from contextvars import ContextVar
from typing import Any

from snakemake_interface_common.exceptions import WorkflowError

from fastrates.running.campaign import Campaign
from fastrates.running.schedule import Schedule, schedule
from fastrates.errors import Refusal
from fastrates.study.loading import Project, load_project

PREPARED: ContextVar[Campaign] = ContextVar("campaign")
"""Set by `fastrates run`, which has begun the campaign before it calls Snakemake."""
_LOCK_HOLDERS: list[Campaign] = []


def open_schedule(workflow: Any, config: dict[str, Any]) -> Schedule:
    if not workflow.is_main_process:
        return Schedule()
    # Snakemake has no execution settings when it only lists, lints or draws the workflow.
    dry = workflow.dryrun or workflow.execution_settings is None
    on_cluster = workflow.non_local_exec
    try:
        cores = 2 if on_cluster else workflow.resource_settings.cores or 1
        campaign = PREPARED.get(None) or Campaign(_project(workflow, config), cores, on_cluster)
        if not dry:
            campaign.begin()
            _LOCK_HOLDERS.append(campaign)
        warm = not on_cluster and (dry or workflow.use_threads)
        if warm and not dry and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, stop_at_once)
        return schedule(campaign, warm, dry)
    except Refusal as error:
        raise WorkflowError(str(error)) from None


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
