"""The smoothing engine and the scikit-learn estimators, over inputs of every shape."""

import math
import os
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
from timing import Rows, seconds

from fastrates import LocalPolynomialClassifier, LocalPolynomialRegressor
from fastrates.arrays import Floats
from fastrates.simulation.streams import CHUNK
from fastrates.smoothing.solve import local_fit
from fastrates.smoothing.sums import window_sums
from fastrates.smoothing.window import MAX_COEFFICIENTS, Window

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


def stream(n: int, d: int) -> Iterator[tuple[Floats, Floats]]:
    rng = np.random.default_rng(0)
    for start in range(0, n, CHUNK):
        draws = rng.random((d + 1, min(CHUNK, n - start)))
        yield draws[:d].T, draws[d]


def draw(n: int, d: int) -> None:
    for _ in stream(n, d):
        pass


def crowded_queries(d: int) -> Floats:
    """As in a study: a fifth are spread out, and the rest close in on the plane x_1 = 1/2."""
    queries = cube(513, d, seed=2)
    queries[:410, 0] = 0.5 + (queries[:410, 0] - 0.5) * np.geomspace(1, 2**-12, 410)
    return queries


def replicate(window: Window, queries: Floats, n: int) -> None:
    local_fit(window, window_sums(window, queries, stream(n, window.d)), 0.5, n)


def streaming() -> Rows:
    """Sums and solves at 513 queries, drawing excluded, as a multiple of the time to draw the sample."""
    cases = [("epanechnikov", 0.5, d, beta) for d in (1, 2, 3) for beta in (1, 2, 3, 4) if d < 3 or beta < 3]
    cases += [("epanechnikov", 1.0, d, beta) for d, beta in ((1, 4), (2, 2), (2, 3), (2, 4), (3, 2))]
    cases += [(kernel, c, d, 1) for kernel, c in (("gaussian", 0.25), ("uniform", 0.5)) for d in (1, 2, 3)]
    for kernel, scale, d, beta in cases:
        row: dict[str, object] = {"kernel": kernel, "scale": scale, "d": d, "degree": beta - 1}
        for n in (256, 10**4, 10**5, 10**6, 10**7):
            window = Window((scale * n ** (-1 / (2 * beta + d)),) * d, beta - 1, kernel)
            works = partial(draw, n, d), partial(replicate, window, crowded_queries(d), n)
            # Taking turns keeps a busy spell of the machine from falling on one side of the difference.
            drawing, whole = np.min([[seconds(work) for work in works] for _ in range(2)], axis=0)
            engine = whole - drawing
            row[f"ms at {n:.3g}"] = 1e3 * engine
        yield row | {"÷ drawing": engine / drawing}


def memory() -> Rows:
    """The peak of allocated memory while a stream is summed."""
    for n in (10**6, 10**7, 10**8):
        work = partial(replicate, Window((0.1, 0.1), 1), crowded_queries(2))
        work(10**6)
        tracemalloc.start()
        work(n)
        yield {"n": n, "MB": tracemalloc.get_traced_memory()[1] / 1e6}
        tracemalloc.stop()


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


def selection() -> Rows:
    """Seconds to fit a classifier with a cross-validated bandwidth."""
    cases = [(n, d, "epanechnikov") for n, d in product((1e2, 1e3, 1e4, 1e5, 1e6), (1, 2, 3))]
    cases += [(1e7, 1, "epanechnikov"), (1e4, 10, "epanechnikov"), (1e6, 1, "gaussian"), (1e5, 3, "gaussian")]
    for n, d, kernel in cases:
        X = cube(n, d)
        fit = partial(LocalPolynomialClassifier(kernel=kernel).fit, X, labels(X))
        yield {"n": n, "d": d, "kernel": kernel, "s": seconds(fit)}


def compilation() -> Rows:
    """Seconds for the first fit and prediction of a process, with an empty cache and then with a full one."""
    cases = [(3, "", 100), (2, "0.2, 3", 10_000), (3, "0.4, 1", 10_000), (5, "0.3, 2", 100), (13, "0.9", 100)]
    for d, options, queries in [*cases, (5, "0.3, 3", 100), (30, "0.9", 100)]:
        command = [sys.executable, "-c", FIRST_CALL.format(d=d, options=options, queries=queries)]
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache, "OMP_NUM_THREADS": "1"}
            cold, warm = (float(subprocess.check_output(command, env=environment)) for _ in range(2))
        yield {"d": d, "bandwidth, degree": options or "cv", "first process": cold, "later": warm}


SECTIONS = [streaming, memory, bases, kernels, sizes, clusters, selection, compilation]
