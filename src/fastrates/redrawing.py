"""The sample of any one replicate, drawn again."""

from collections.abc import Mapping
from dataclasses import replace
from math import isclose
from pathlib import Path
from typing import Any

import numpy as np

from fastrates.arrays import Floats, labels_of
from fastrates.families.samples import TARGET
from fastrates.simulation.streams import Replicate, sample_checksum
from fastrates.storage.output import Output
from fastrates.storage.store import Store
from fastrates.study.jobs import Job
from fastrates.study.loading import load_project


def redraw(
    file: str | Path,
    study: str,
    *,
    n: int,
    seed: int,
    replicate: int,
    sample: str = TARGET,
    output: str | Path | None = None,
    **cell: float | str,
) -> tuple[Floats, Floats | None]:
    """Draw the sample of one replicate again, exactly as every estimator of its study saw it.

    Parameters
    ----------
    file : path
        The study file.
    study : str
        The name of a study in it.
    n, seed, replicate : int
        The sample size, the seed, and the number of the replicate, counted from 0.
    sample : str, optional
        The name of one of the study's further `samples`, in place of its own.
    output : path, optional
        The results folder against which the sample is checked, in place of the study file's.
    **cell : float or str
        The cell: `alpha`, `beta`, `d` and any swept names.

    Returns
    -------
    X : ndarray of shape (n, d)
    y : ndarray of shape (n,)
        The labels or the real responses. It is None for a sample without labels.

    Raises
    ------
    ValueError
        If the study has no such replicate.
    RuntimeError
        If the replicate is stored, and NumPy no longer draws the same sample.

    Examples
    --------
    After `fastrates init`:

    >>> import fastrates
    >>> X, y = fastrates.redraw("config.yaml", "own", alpha=1, beta=1, d=1, n=250, seed=0, replicate=17)
    >>> X.shape
    (250, 1)
    """
    project = load_project(file)
    rows = [row for row in project.rows if row.settings.name == study and _is_at(row.cell, cell)]
    jobs = [
        job
        for row in rows
        for job in row.jobs
        if (job.family.n, job.seed) == (n, seed) and 0 <= replicate < job.replicates
    ]
    if not jobs:
        where = ", ".join(f"{name}={value}" for name, value in (cell | {"n": n, "seed": seed}).items())
        raise ValueError(f"{file} has no study {study!r} with exactly {where} and a replicate {replicate}")
    for root in [Path(output)] if output else {project.output, Path(file).parent / project.output}:
        store = Store(Output(root))
        for job in jobs:
            _check_streams(job, int(replicate), store)
    samples = {each.name: each for each in rows[0].settings.samples_at(rows[0].cell, jobs[0].family.n)}
    if sample not in samples or samples[sample].n == 0:
        raise ValueError(f"the sample {sample!r} has no points; give sample= one of {', '.join(samples)}")
    X, y = Replicate(replace(jobs[0], samples=(samples[sample],)), int(replicate)).sample()
    kind = int if jobs[0].family.problem.classes else float
    return X, labels_of(y).astype(kind) if samples[sample].labels else None


def _is_at(cell: Mapping[str, Any], wanted: dict[str, Any]) -> bool:
    return cell.keys() == wanted.keys() and all(
        value == str(wanted[name]) if isinstance(value, str) else isclose(value, float(wanted[name]))
        for name, value in cell.items()
    )


def _check_streams(job: Job, replicate: int, store: Store) -> None:
    """Refuse if NumPy may no longer draw the stored sample: by its checksum, or else by NumPy's version."""
    for block in store.current(job).values():
        if replicate not in block.replicates:
            continue
        then, checked = block.versions["numpy"], [index for index in block.samples if index <= replicate]
        if (
            block.samples[max(checked)] != sample_checksum(job, max(checked))
            if checked
            else then != np.__version__
        ):
            raise RuntimeError(
                f"this replicate was drawn with NumPy {then}, and NumPy {np.__version__} may not draw "
                f"the same sample here; install numpy=={then} to draw it again"
            )
