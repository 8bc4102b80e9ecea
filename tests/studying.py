"""Studies run in this process, through the same jobs, graphs and stores as the workflow."""

import tempfile
from pathlib import Path

import numpy as np

from fastrates.results.dataset import assemble
from fastrates.simulation.measurement import columns
from fastrates.simulation.prediction import predicted_curve
from fastrates.simulation.replicates import Simulator
from fastrates.storage.blocks import Block
from fastrates.storage.output import Output
from fastrates.storage.store import Store
from fastrates.study.jobs import Job
from fastrates.study.loading import load_project

LINEAR = {"name": "test", "family": "margin", "alpha": 1, "beta": 2, "d": 1, "n": 500, "replicates": 20}


def grid_of(**study):
    return load_project(None, {"studies": [LINEAR | study]}).grids[0]


def job_of(**study):
    return grid_of(**study).jobs[0]


def compute(work):
    """A row for each replicate of a job, or the predicted risks of a curve."""
    return Simulator(work).rows(range(work.replicates)) if isinstance(work, Job) else predicted_curve(work)


def named(job):
    """The replicates of a job, by column."""
    return dict(zip(columns(job), compute(job).T, strict=True))


def fill(grid, output):
    store = Store(output)
    for job in grid.work:
        names = columns(job) if isinstance(job, Job) else ["predicted_risk"]
        store.write(job, Block(0, names, compute(job).reshape(job.replicates, -1)))
    return assemble(grid, store)


def dataset_of(**study):
    with tempfile.TemporaryDirectory() as folder:
        return fill(grid_of(**study), Output(Path(folder)))


def mean_and_error(values):
    values = np.asarray(values).ravel()
    return values.mean(), values.std(ddof=1) / np.sqrt(len(values))


def assert_mean(values, expected, errors=3):
    mean, error = mean_and_error(values)
    assert abs(mean - expected) <= errors * error, f"{mean:.6g} ± {error:.2g} is not {expected:.6g}"
