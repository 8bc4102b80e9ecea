"""The smoothing engine and the scikit-learn estimators, over inputs of every shape."""

import math
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import product

import numpy as np
from timing import Rows, seconds

from fastrates import LocalPolynomialRegressor
from fastrates.arrays import Floats
from fastrates.smoothing.window import MAX_COEFFICIENTS

FIRST_CALL = """
import time, numpy as np
from fastrates import LocalPolynomialRegressor
X = np.random.default_rng(0).random((100_000, {d}))
start = time.process_time()
LocalPolynomialRegressor({options}).fit(X, X[:, 0]).predict(X[:{queries}])
print(time.process_time() - start)
"""


def labels(X: Floats) -> Floats:
    return 1.0 * (np.random.default_rng(1).random(len(X)) < 0.5 + 0.4 * np.sin(6 * X[:, 0]))


def cube(n: float, d: int, seed: int = 0) -> Floats:
    return np.random.default_rng(seed).random((int(n), d))


def prediction_seconds(X: Floats, queries: Floats, *settings: object) -> float:
    y = labels(X)
    return seconds(lambda: LocalPolynomialRegressor(*settings).fit(X, y).predict(queries))


def bases() -> Rows:
    """Milliseconds for 1,000 queries on 100,000 points, by the share of the cube in a window."""
    for d, share in product((1, 2, 3, 5, 7, 10), (0.002, 0.3)):
        X, queries, h = cube(1e5, d), cube(1000, d, seed=2), share ** (1 / d) / 2
        degrees = [degree for degree in range(5) if math.comb(d + degree, d) <= MAX_COEFFICIENTS]
        times = {f"degree {degree}": 1e3 * prediction_seconds(X, queries, h, degree) for degree in degrees}
        yield {"d": d, "share": share} | times


def kernels() -> Rows:
    """Milliseconds for 1,000 local linear queries on 100,000 points."""
    forms = [*product(("epanechnikov", "uniform"), ("product", "spherical")), ("gaussian", "product")]
    for d, h in product((1, 2, 3), (0.02, 0.3)):
        X, queries = cube(1e5, d), cube(1000, d, seed=2)
        times = {" ".join(form): 1e3 * prediction_seconds(X, queries, h, 1, *form) for form in forms}
        yield {"d": d, "h": h} | times


def sizes() -> Rows:
    """Milliseconds by the number of queries, local linear in two dimensions with h = n^(−1/6)/2."""
    for n in (1e2, 1e4, 1e6):
        X, h = cube(n, 2), n ** (-1 / 6) / 2
        yield {"n": n} | {f"{m:g}": 1e3 * prediction_seconds(X, cube(m, 2, 2), h) for m in (1, 1e2, 1e4, 1e6)}


def single_queries() -> Rows:
    """Milliseconds to predict one query from a fitted local linear model, with h = n^(−1/(4+d))/2."""
    for n, d in product((1e6, 1e7), (1, 2)):
        X = cube(n, d)
        model = LocalPolynomialRegressor(n ** (-1 / (4 + d)) / 2).fit(X, labels(X))
        model.predict(X[:100])
        start = time.process_time()
        model.predict(X[:1])
        first = time.process_time() - start
        yield {"n": n, "d": d, "first": 1e3 * first, "later": 1e3 * seconds(partial(model.predict, X[1:2]))}


def clusters() -> Rows:
    """Milliseconds to predict at all of 100,000 unevenly spread points in two dimensions, with h = 0.02."""
    rng, X = np.random.default_rng(3), cube(1e5, 2)
    samples = {
        "uniform": X,
        "one far outlier": np.vstack([X[1:], [1e9, -1e9]]),
        "ten far clusters": 0.3 * X + 1e6 * rng.integers(10, size=(len(X), 1)),
        "normal": 0.3 * rng.standard_normal(X.shape),
        "Cauchy": 0.2 * rng.standard_cauchy(X.shape),
        "a lattice of ties": X.round(1),
    }
    for name, sample in samples.items():
        yield {"sample": name, "ms": 1e3 * prediction_seconds(sample, sample, 0.02)}


def at_every_point() -> Rows:
    """Milliseconds to fit a local line with the Epanechnikov kernel, and predict at every sample point."""
    for d, h in [(1, 0.1), (2, 0.05), (2, 0.15), (3, 0.1), (3, 0.2), (3, 0.3)]:
        samples = {f"n = {n:g}": cube(n, d) for n in (1e4, 1e5, 3e5)}
        yield {"d": d, "h": h} | {name: 1e3 * prediction_seconds(X, X, h) for name, X in samples.items()}


def gaussian_tails() -> Rows:
    """Milliseconds for 10,000 local linear Gaussian queries on 100,000 points, with h = 0.3."""
    for d in (2, 3):
        times = {}
        for law in ("standard_normal", "lognormal", "standard_cauchy"):
            X = getattr(np.random.default_rng(4), law)(size=(110_000, d))
            times[law] = 1e3 * prediction_seconds(X[10_000:], X[:10_000], 0.3, 1, "gaussian")
        yield {"d": d} | times


def compilation() -> Rows:
    """Seconds for the first fit and prediction of a process, with an empty cache and then with a full one."""
    cases = [(3, "", 100), (2, "0.2, 3", 10_000), (3, "0.4, 1", 10_000), (5, "0.3, 2", 100), (13, "0.9", 100)]
    for d, options, queries in [*cases, (5, "0.3, 3", 100), (30, "0.9", 100)]:
        command = [sys.executable, "-c", FIRST_CALL.format(d=d, options=options, queries=queries)]
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache, "OMP_NUM_THREADS": "1"}
            cold, warm = (float(subprocess.check_output(command, env=environment)) for _ in range(2))
        yield {"d": d, "bandwidth, degree": options or "cv", "first process": cold, "later": warm}


SECTIONS = [
    bases,
    kernels,
    sizes,
    single_queries,
    clusters,
    at_every_point,
    gaussian_tails,
    compilation,
]
