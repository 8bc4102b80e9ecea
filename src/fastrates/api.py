"""`fastrates.run`: a study from a script or a notebook, on the same core as the command line."""

import sys
import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import xarray as xr

from fastrates.errors import Refusal
from fastrates.execution import machine
from fastrates.execution.executor import execute
from fastrates.opening import Results
from fastrates.running.progress import progress
from fastrates.running.publishing import dataset_of
from fastrates.running.status import RunStatus
from fastrates.storage.archive import open_lazily
from fastrates.storage.lock import run_lock
from fastrates.study.loading import load_project
from fastrates.typed import whole_number


def run(study: Mapping[str, Any], output: str | Path | None = None, cores: int | None = None) -> xr.Dataset:
    """Run one study and return its dataset, with the numbers that `fastrates run` would give.

    Parameters
    ----------
    study : mapping
        The keys of one study in a study file, of which `name` is optional. A family or an estimator may also
        be a class, an instance or a function that builds one, defined anywhere.
    output : path, optional
        A results folder, whose finished jobs are reused and which gets the dataset, tables and figures.
        Without it nothing is kept on disk.
    cores : int, optional
        The number of worker processes. The default is every core.

    Returns
    -------
    xarray.Dataset
        The study's results, as `open_results` gives them.

    Warns
    -----
    RuntimeWarning
        If replicates failed. They are counted in the dataset, and the rates rest on the others.

    Examples
    --------
    >>> import fastrates
    >>> study = {"family": "margin", "alpha": 1, "beta": 1, "d": 1, "n": [100, 400], "replicates": 8}
    >>> results = fastrates.run(study | {"estimators": ["knn", "erm"]}, cores=1)
    >>> results.excess_risk.mean(["seed", "replicate"]).squeeze().dims
    ('estimator', 'n')
    """
    if not isinstance(study, Mapping) or "studies" in study:
        raise TypeError(
            "give the keys of one study as a dict; for a study file, use the command `fastrates run`"
        )
    cores = machine.cpus() if cores is None else whole_number(cores)
    if cores < 1:
        raise ValueError(f"cores must be at least 1, got {cores}")
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory()) if output is None else output
        project = load_project(
            None, {"studies": [{"name": "study", **study}], "output": str(folder)}, "fastrates.run"
        )
        status = RunStatus(project)
        stack.enter_context(run_lock(status.output))
        status.recheck()
        with progress(batch := status.batch(), sys.stderr, "ipykernel" in sys.modules) as finished:
            execute(batch, cores)
            finished.set()
        status = RunStatus(project)
        if failures := status.failure_report(logs=output is not None):
            warnings.warn("\n".join(failures), RuntimeWarning, stacklevel=2)
        if output is None:
            dataset = dataset_of(status.studies[0])
        else:
            status.publish()
            dataset = open_lazily(status.studies[0].dataset)
        if dataset.attrs["partial"]:
            raise Refusal("a file that your code reads changed during the run; run it again")
        return Results.of(dataset)
