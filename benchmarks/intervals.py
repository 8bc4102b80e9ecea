"""How often the intervals cover risks that are known exactly, and what the analysis costs."""

from collections.abc import Iterator

import numpy as np
from timing import Rows, seconds

import fastrates
from fastrates.results.means import LogMeans, slope_weights
from fastrates.results.precision import first_counts, next_counts

POOL = 16_000
STUDY = {"name": "b", "beta": 1, "d": 1, "replicates": POOL, "evaluation_points": 128}
UNIFORM = {"name": "local_polynomial", "kernel": "uniform", "degree": 0, "bandwidth": 0.15}
GAP_RISKS = {400: 2.4070e-3, 1600: 2.2729e-6}
"""From binomial sums."""


def _experiments(pool: np.ndarray, n: np.ndarray, precision: float | None) -> Iterator[list[np.ndarray]]:
    """Disjoint parts of the pool: 16 replicates at each n, or as many as `precision` asks for."""
    starts, costs = np.zeros(len(n), int), np.ones(len(n))
    while True:
        rows, counts = [], first_counts(costs, POOL, conditional=True)
        while counts != [len(row) for row in rows]:
            if (starts + counts > POOL).any():
                return
            rows = [
                row[start : start + count] for row, start, count in zip(pool, starts, counts, strict=True)
            ]
            if precision:
                counts = next_counts(n, rows, None, costs, precision, POOL, exponential=False)
        starts += counts
        yield rows


def coverage() -> Rows:
    """The share of 95% intervals that hold the exact value, with 16 replicates and with `precision`."""
    gap = fastrates.run(
        STUDY | {"family": "gap", "alpha": "inf", "n": list(GAP_RISKS), "estimators": UNIFORM}
    )
    cube = fastrates.run(
        STUDY | {"family": "hypercube", "alpha": 0, "n": [100, 1000], "estimators": "cell_vote"}
    )
    cases = {f"gap, mean at n = {n}": (gap.sel(n=[n]), [risk]) for n, risk in GAP_RISKS.items()}
    cases["hypercube, exponent of the floor"] = cube, cube["floor"].values.ravel()
    for name, (dataset, exact) in cases.items():
        n = dataset["n"].values.astype(float)
        pool = dataset["conditional_risk"].values.reshape(len(n), -1)
        weights = slope_weights(np.log(n)) if len(n) > 1 else np.ones(1)
        # The half-width that 16 replicates give. Asking for about as much tests the stopping hardest.
        usual = LogMeans(pool).combine(weights).half * np.sqrt(POOL / 16)
        for precision in (None, usual):
            found = [LogMeans(rows).combine(weights) for rows in _experiments(pool, n, precision)]
            covered = np.mean([low <= weights @ np.log(exact) <= high for _, low, high in found])
            yield {"exact value": name, "precision": precision, "intervals": len(found), "covered": covered}


def analysis() -> Rows:
    """CPU seconds to fit and judge a study of four rows and five sizes."""
    study = {"family": "margin", "alpha": 1, "n": {"from": 100, "to": 10_000, "points": 5}, "replicates": 200}
    dataset = fastrates.run(STUDY | study | {"estimators": ["local_polynomial", "kernel", "knn", "erm"]})
    for function in (fastrates.fit_rates, fastrates.compare_estimators, fastrates.compare_rates):
        yield {"function": function.__name__, "seconds": seconds(lambda f=function: f(dataset))}


SECTIONS = [coverage, analysis]
