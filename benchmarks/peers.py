"""Time LocalPolynomialRegressor beside other packages, each on that package's own kernel.

Every time is in CPU seconds of one thread, for a fit and its queries. A slow peer is timed on two small sets
of queries and extrapolated along the line through them, so that its fixed cost counts once. The peers are R's
np, locfit, loess and KernSmooth, and statsmodels, kernelsmooth and pystopt from PyPI.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import processor
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from fastrates import LocalPolynomialRegressor
from fastrates.arrays import Floats

PAIRS = 2 * 10**7
"""An exact peer without a tree answers only so many pairs of a point and a query."""


class Workload(NamedTuple):
    d: int
    degree: int
    n: int
    h: float
    m: int = 10_000
    """The number of queries. If it is n, they are the sample points."""
    only: str | None = None
    """The one peer to run."""


class Peer(NamedTuple):
    name: str
    exact: bool
    kernel: str = "epanechnikov"
    kernel_form: str = "spherical"
    most_degree: int = 3
    most_features: int = 5


SIZES = [(3000, 3000), (10_000, 10_000), (30_000, 30_000), (10**6, 100), (10**6, 2000)]
WORKLOADS = [
    Workload(1, 1, 10**5, 0.1),
    Workload(1, 3, 10**6, 0.2),
    Workload(2, 1, 10**5, 0.15),
    Workload(2, 2, 10**6, 0.2),
    Workload(3, 1, 10**5, 0.2),
    Workload(5, 1, 10**5, 0.3),
    Workload(2, 1, 10**3, 0.3),
    *(Workload(d, 1, 10**5, h, 10**5, "pystopt") for d, h in [(1, 0.1), (2, 0.15), (3, 0.2)]),
    *(Workload(d, 1, 10**5, h, only="kernelsmooth") for d in (2, 3) for h in (0.01, 0.03, 0.05, 0.1, 0.5)),
    *(Workload(d, 1, n, 0.12, m, "kernelsmooth") for d in (2, 3) for n, m in SIZES),
    *(Workload(d, 0, 10**5, h, only="kernelsmooth") for d, h in [(2, 0.15), (3, 0.05), (3, 0.2)]),
]
PEERS = [
    *(
        Peer("np", True, kernel, "product", most_degree=1)
        for kernel in ("epanechnikov", "uniform", "gaussian")
    ),
    *(Peer("locfit", True, kernel) for kernel in ("epanechnikov", "uniform")),
    Peer("statsmodels", exact=True, kernel="gaussian", most_degree=1),
    Peer("kernelsmooth", exact=True, kernel="gaussian", most_degree=1),
    Peer("pystopt", exact=False, kernel_form="product", most_degree=1),
    Peer("locfit_default", exact=False, most_features=3),
    Peer("loess", exact=False, most_degree=2, most_features=4),
    Peer("KernSmooth", exact=False, kernel="gaussian", most_features=1),
]


def timed(predict: Callable[[], Floats], runs: int) -> tuple[float, Floats]:
    """The shortest time of several runs, since the first may import or compile, and the predictions."""
    times = []
    for _ in range(runs):
        start = time.process_time()
        values = predict()
        times.append(time.process_time() - start)
    return min(times), values


def run_ours(peer: Peer, work: Workload, X: Floats, y: Floats, queries: Floats) -> tuple[float, Floats]:
    model = LocalPolynomialRegressor(work.h, work.degree, peer.kernel, peer.kernel_form)
    return timed(lambda: model.fit(X, y).predict(queries), runs=3)


def statsmodels(work: Workload, X: Floats, y: Floats, queries: Floats) -> Floats:
    from statsmodels.nonparametric.kernel_regression import KernelReg

    return KernelReg(y, X, "c" * work.d, reg_type="ll", bw=[work.h] * work.d, rng=0).fit(queries)[0]


def kernelsmooth(work: Workload, X: Floats, y: Floats, queries: Floats) -> Floats:
    from kernelsmooth import KernelRegression, LocalLinearRegression

    # Its bandwidth is in standard deviations.
    model = LocalLinearRegression if work.degree else KernelRegression
    return model(work.h / X.std(axis=0, ddof=1), diag_cov=True).fit(X, y).predict(queries)


def pystopt(work: Workload, X: Floats, y: Floats, queries: Floats) -> Floats:
    from pystopt.regression import LocalGridKernelRegression

    # Its bandwidth is the share of the points in a window. It interpolates from a grid of about n nodes.
    return LocalGridKernelRegression(False, X.T, (2 * work.h) ** work.d, 1.0, True).getAllSimulations(y)


IN_PYTHON = {peer.__name__: peer for peer in (statsmodels, kernelsmooth, pystopt)}


def run_peer(
    peer: Peer, work: Workload, X: Floats, y: Floats, queries: Floats, rscript: str
) -> tuple[float, Floats]:
    if peer.name in IN_PYTHON:
        return timed(partial(IN_PYTHON[peer.name], work, X, y, queries), runs=2)
    with tempfile.TemporaryDirectory() as folder:
        for name, array in {"X": X, "y": y, "Q": queries}.items():
            array.T.tofile(Path(folder, name))
        arguments = (
            Path(__file__).with_suffix(".R"),
            peer.name,
            folder,
            work.d,
            work.degree,
            work.h,
            peer.kernel,
        )
        environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        subprocess.run([rscript, *map(str, arguments)], check=True, env=environment)
        answer = np.fromfile(Path(folder, "answer"))
    return answer[0], answer[1:]


def compare(work: Workload, peers: list[Peer], rscript: str) -> Iterator[dict[str, object]]:
    rng = np.random.default_rng(0)
    X = rng.random((work.n, work.d))
    queries = X if work.m == work.n else rng.random((work.m, work.d))
    y = 1.0 * (rng.random(work.n) < 0.5 + 0.4 * np.sin(6 * X[:, 0]))
    for peer in peers:
        if work.only not in (None, peer.name) or (peer.name == "pystopt" and queries is not X):
            continue
        if work.degree > peer.most_degree or work.d > peer.most_features:
            continue
        ours, expected = run_ours(peer, work, X, y, queries)
        slow = peer.exact and (peer.name != "np" or peer.kernel == "gaussian")
        many = min(PAIRS // work.n, work.m) if slow else work.m
        theirs, values = run_peer(peer, work, X, y, queries[:many], rscript)
        if many < work.m:
            few = many // 4
            slope = (theirs - run_peer(peer, work, X, y, queries[:few], rscript)[0]) / (many - few)
            theirs += slope * (work.m - many)
        answered = ~np.isnan(values)  # loess gives NA outside the box of the data
        yield dict(zip(("d", "degree", "n", "h", "m"), work, strict=False)) | {
            "peer": peer.name,
            "kernel": peer.kernel,
            "exact": peer.exact,
            "peer (s)": theirs,
            "ours (s)": ours,
            "ratio": theirs / ours,
            "largest difference": np.abs(values[answered] - expected[:many][answered]).max(),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    numbers, names = range(1, len(WORKLOADS) + 1), sorted({peer.name for peer in PEERS})
    parser.add_argument("--rscript", default="Rscript", help="of an R that has np, locfit and KernSmooth")
    parser.add_argument("--workloads", type=int, nargs="+", choices=numbers, default=numbers)
    parser.add_argument("--peers", nargs="+", choices=names, default=names)
    options = processor.parse_arguments(parser)
    for name in options.peers:
        if not (find_spec(name) if name in IN_PYTHON else shutil.which(options.rscript)):
            parser.error(f"{name} was not found: install it, give --rscript, or leave it out of --peers")
    peers, rows = [peer for peer in PEERS if peer.name in options.peers], []
    with threadpool_limits(1):
        for number in options.workloads:
            rows += compare(WORKLOADS[number - 1], peers, options.rscript)
    print(tabulate(rows, headers="keys", tablefmt="github", floatfmt=".3g"))


if __name__ == "__main__":
    main()
