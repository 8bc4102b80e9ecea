"""Time LocalPolynomialRegressor beside R's np, locfit, loess and KernSmooth, and statsmodels.

Run `python benchmarks/peers.py [--rscript PATH] [--workloads 1 2 ...]`. Every time is in CPU seconds of one
thread, for a fit and 10,000 scattered queries. A slow peer is timed on two smaller sets of queries and
extrapolated along the line through them, so that its fixed cost counts once. Each peer is compared with our
estimator on that peer's own kernel.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from statsmodels.nonparametric.kernel_regression import KernelReg
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from fastrates import LocalPolynomialRegressor
from fastrates.arrays import Floats

QUERIES = 10_000
FIRST_QUERIES = {10**3: QUERIES, 10**5: 400, 10**6: 400}
"""How many queries a slow peer answers, by the size of the sample."""


class Workload(NamedTuple):
    d: int
    degree: int
    n: int
    h: float


class Peer(NamedTuple):
    name: str
    exact: bool
    kernel: str = "epanechnikov"
    kernel_form: str = "spherical"
    most_degree: int = 3
    most_features: int = 5


WORKLOADS = [
    Workload(1, 1, 10**5, 0.1),
    Workload(1, 3, 10**6, 0.2),
    Workload(2, 1, 10**5, 0.15),
    Workload(2, 2, 10**6, 0.2),
    Workload(3, 1, 10**5, 0.2),
    Workload(5, 1, 10**5, 0.3),
    Workload(2, 1, 10**3, 0.3),
]
PEERS = [
    Peer("np", exact=True, kernel_form="product", most_degree=1),
    Peer("locfit", exact=True),
    Peer("statsmodels", exact=True, kernel="gaussian", most_degree=1),
    Peer("locfit_default", exact=False, most_features=3),
    Peer("loess", exact=False, most_degree=2, most_features=4),
    Peer("KernSmooth", exact=False, kernel="gaussian", most_features=1),
]


def run_ours(peer: Peer, work: Workload, X: Floats, y: Floats, queries: Floats) -> tuple[float, Floats]:
    model, times = LocalPolynomialRegressor(work.h, work.degree, peer.kernel, peer.kernel_form), []
    for _ in range(3):
        start = time.process_time()
        values = model.fit(X, y).predict(queries)
        times.append(time.process_time() - start)
    return min(times), values


def run_peer(
    peer: Peer, work: Workload, X: Floats, y: Floats, queries: Floats, rscript: str
) -> tuple[float, Floats]:
    if peer.name == "statsmodels":
        start = time.process_time()
        model = KernelReg(y, X, "c" * work.d, reg_type="ll", bw=[work.h] * work.d, rng=0)
        values = model.fit(queries)[0]
        return time.process_time() - start, values
    with tempfile.TemporaryDirectory() as folder:
        for name, array in {"X": X, "y": y, "Q": queries}.items():
            array.T.tofile(Path(folder, name))
        arguments = Path(__file__).with_suffix(".R"), peer.name, folder, work.d, work.degree, work.h
        environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        subprocess.run([rscript, *map(str, arguments)], check=True, env=environment)
        answer = np.fromfile(Path(folder, "answer"))
    return answer[0], answer[1:]


def compare(work: Workload, rscript: str) -> Iterator[dict[str, object]]:
    rng = np.random.default_rng(0)
    X, queries = rng.random((work.n, work.d)), rng.random((QUERIES, work.d))
    y = 1.0 * (rng.random(work.n) < 0.5 + 0.4 * np.sin(6 * X[:, 0]))
    for peer in PEERS:
        if work.degree > peer.most_degree or work.d > peer.most_features:
            continue
        ours, expected = run_ours(peer, work, X, y, queries)
        # np's tree is fast enough to answer every query.
        many = FIRST_QUERIES[work.n] if peer.exact and peer.name != "np" else QUERIES
        theirs, values = run_peer(peer, work, X, y, queries[:many], rscript)
        if many < QUERIES:
            few = many // 4
            slope = (theirs - run_peer(peer, work, X, y, queries[:few], rscript)[0]) / (many - few)
            theirs += slope * (QUERIES - many)
        answered = ~np.isnan(values)  # loess gives NA outside the box of the data
        yield work._asdict() | {
            "peer": peer.name,
            "exact": peer.exact,
            "peer (s)": theirs,
            "ours (s)": ours,
            "ratio": theirs / ours,
            "largest difference": np.abs(values[answered] - expected[:many][answered]).max(),
        }


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    numbers = range(1, len(WORKLOADS) + 1)
    parser.add_argument("--rscript", default="Rscript", help="of an R that has np, locfit and KernSmooth")
    parser.add_argument("--workloads", type=int, nargs="+", choices=numbers, default=numbers)
    options = parser.parse_args(arguments)
    if not shutil.which(options.rscript):
        parser.error(f"{options.rscript} was not found: install R, or give its path with --rscript")
    with threadpool_limits(1):
        rows = [
            row for number in options.workloads for row in compare(WORKLOADS[number - 1], options.rscript)
        ]
    print(tabulate(rows, headers="keys", tablefmt="github", floatfmt=".3g"))


if __name__ == "__main__":
    main()
