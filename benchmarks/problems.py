"""What the other losses, several classes and `holder` cost, beside a binary study."""

import time
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from conditional import cost_and_width
from replicates import compute, job_of
from timing import Rows, seconds

import fastrates
import workflow

SIZES = 300, 10**4, 10**6
LOSSES: dict[str, dict[str, Any]] = {
    "costs": {"loss": {"false_negative": 4}},
    "rejection": {"loss": {"reject": 0.2}},
    "squared": {"loss": "squared"},
    "squared, with noise": {"loss": "squared", "noise": 0.5},
}


def _costs(n: int, studies: list[dict[str, Any]]) -> np.ndarray:
    """The CPU seconds of a replicate of each. They take turns, since the machine's speed drifts."""
    count = max(1, min(20, 10**5 // n))
    jobs = [job_of(n=n, replicates=count, **study) for study in studies]
    return np.min([[seconds(partial(compute, job)) for job in jobs] for _ in range(3)], axis=0) / count


def losses() -> Rows:
    """A replicate on `margin` over a binary one, by default and in brackets with `conditional: false`."""
    for d, n in product((1, 2), SIZES):
        default, plain = (
            _costs(n, [study | {"d": d, "conditional": on} for study in ({}, *LOSSES.values())])
            for on in (True, False)
        )
        pairs = zip(LOSSES, default[1:] / default[0], plain[1:] / plain[0], strict=True)
        yield {"d": d, "n": n} | {name: f"{one:.2f} ({other:.2f})" for name, one, other in pairs}


def classes() -> Rows:
    """A replicate on K Gaussian classes in two dimensions, over one with two and `conditional: false`."""
    for estimator, n in product(("local_polynomial", "knn"), SIZES):
        two, three, six = _costs(n, [_in_a_row(count) | {"estimators": estimator} for count in (2, 3, 6)])
        yield {"estimator": estimator, "n": n, "K = 3": three / two, "K = 6": six / two}


def problems_from_outside() -> Rows:
    """The wall time of a further replicate on one core, over that of the same study with two classes."""
    interfaces = {
        "fastrates run": lambda study: workflow.run(study, "--cores", "1").wall,
        "Python": _in_python,
    }
    for (interface, wall), (n, count) in product(interfaces.items(), ((300, 4000), (10**6, 100))):
        costs = {}
        for name, study in {"": {}, **LOSSES, **{f"K = {k}": _in_a_row(k) for k in (2, 3, 6)}}.items():
            few, many = (wall(study | {"n": n, "replicates": replicates}) for replicates in (2, count))
            costs[name] = many - few
        yield (
            {"interface": interface, "n": n}
            | {name: costs[name] / costs[""] for name in LOSSES}
            | {name: costs[name] / costs["K = 2"] for name in ("K = 3", "K = 6")}
        )


def _in_python(study: dict[str, Any]) -> float:
    fastrates.run(workflow.TINY | study | {"replicates": 1}, cores=1)  # which loads its code
    start = time.perf_counter()
    fastrates.run(workflow.TINY | study, cores=1)
    return time.perf_counter() - start


def _in_a_row(count: int) -> dict[str, Any]:
    family = {"name": "gaussian", "classes": [{"mean": [2 * k, 0]} for k in range(count)]}
    return {"family": family, "d": 2, "conditional": False}


def gains_under_losses() -> Rows:
    """CPU time × the squared half-width of the exponent, without the conditional risk over with it."""
    line = {
        "family": "margin",
        "alpha": 1,
        "d": 1,
        "n": {"from": 2**8, "to": 2**18, "points": 6},
        "replicates": 1000,
    }
    for name, study in LOSSES.items():
        row: dict[str, object] = {"loss": name}
        for beta in (1, 2):
            (plain, wide), (spent, narrow) = (
                cost_and_width(line | study | {"beta": beta, "conditional": asked}) for asked in (False, True)
            )
            row[f"β = {beta}"] = round(plain * wide**2 / (spent * narrow**2))
        yield row


def holder() -> Rows:
    """A plain replicate at n = 1e6 over one of `margin`, and the ms that drawing η adds at n = 1,000."""
    for d, beta in np.ndindex(2, 4):
        cell = {"d": d + 1, "beta": (0.5, 1, 2, 4)[beta]}
        large, small = (
            _costs(n, [{"family": family, "conditional": False, **cell} for family in ("holder", "margin")])
            for n in (10**6, 1000)
        )
        yield cell | {"over margin": large[0] / large[1], "added, ms": 1e3 * (small[0] - small[1])}


SECTIONS = [losses, classes, problems_from_outside, gains_under_losses, holder]
