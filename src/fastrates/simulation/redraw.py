"""The sample of any one replicate, drawn again."""

from math import isclose
from pathlib import Path

from fastrates.arrays import Floats
from fastrates.simulation.streams import Replicate
from fastrates.study.loading import load_project


def redraw(
    file: str | Path,
    study: str,
    *,
    alpha: float | str,
    beta: float,
    d: int,
    n: int,
    seed: int,
    replicate: int,
) -> tuple[Floats, Floats]:
    """X of shape (n, d) and the labels y, exactly as every estimator of that study saw them."""
    for grid in load_project(file).grids:
        for row in grid.rows if grid.name == study else ():
            if all(map(isclose, row.cell.values(), (float(alpha), beta, d))):
                for job in row.jobs:
                    if (job.family.n, job.seed) == (n, seed) and 0 <= replicate < job.replicates:
                        X, y = Replicate(job.family, job.seed, int(replicate)).sample()
                        return X, y.astype(int)
    raise ValueError(
        f"{file} has no study {study!r} with alpha={alpha}, beta={beta}, d={d}, n={n}, seed={seed} "
        f"and a replicate {replicate}"
    )
