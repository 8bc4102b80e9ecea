"""What is known of a row without simulating it: where its error tends, and at what exponent.

It all comes from the row's own rules at very large n, so any formula in a tuning is understood. The variance
vanishes if the labels behind one answer grow in number, and the bias if the region that they come from shrinks.
"""

from collections.abc import Sequence
from math import inf, isfinite, log, nan
from typing import Any

import numpy as np

from fastrates.arrays import Floats
from fastrates.estimators.locality import averages, bias_order, locality
from fastrates.estimators.partition import CellMean
from fastrates.estimators.windowed import WindowFit
from fastrates.results import lasting
from fastrates.study.grid import Row
from fastrates.study.jobs import Job, digest, identity

FAR = 10**8, 10**10, 10**12
ROUNDING = 0.005
"""Exponents that differ by less are taken to be equal."""


def describe_row(row: Row) -> dict[str, Any]:
    """The values of those variables of `variables.DESCRIBED` that are known."""
    known = _claims(row, speaks=not row.oracle) | {"theorem_1": False}
    try:
        return known | _in_the_limit(row)
    except Exception:
        # A formula may have no value so far out. A user's family that raises is reported by its jobs.
        if not row.jobs[0].own_code and _reaches_far(row):
            raise
        return known


def describe_oracle(best: Row, candidates: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The same for an oracle, which in the limit is as good as the best of its candidates."""
    limits, causes, least, greatest = (
        np.array([candidate[name] for candidate in candidates])
        for name in ("known_limit", "lasting_cause", "least_exponent", "greatest_exponent")
    )
    return _claims(best, speaks=True) | {
        "theorem_1": False,
        "known_limit": np.where((limits == 0).any(axis=0), 0, limits[limits[:, 0].argmin()]),
        "lasting_cause": np.where((causes != "").all(axis=0), causes[0], ""),
        "least_exponent": np.fmax.reduce(least),
        "greatest_exponent": greatest.max(axis=0),
    }


def _claims(row: Row, speaks: bool) -> dict[str, Any]:
    """What the study itself says. The `constant` of an estimator with an oracle speaks of the oracle alone."""
    expect, constant = row.estimator.expect, getattr(row.estimator, "constant", None)
    return {"log_power": expect.log if expect else 0.0, "constant": constant if speaks and constant else nan}


def _reaches_far(row: Row) -> bool:
    try:
        return all(row.job(n) for n in FAR)
    except ValueError:
        return False


def _in_the_limit(row: Row) -> dict[str, Any]:
    first, far, known = row.jobs[0], [row.job(n) for n in FAR], {}
    job = far[-1]
    if _setting(job) != _setting(first) or first.family.landmarks():
        # A family that moves with n has no one limit, unless even the worst rule's risk goes to zero.
        worst = [lasting.worst_risk(job.family) for job in far]
        return known | {"known_limit": [0.0 if _growth(worst) < 0 else nan, nan, nan, nan]}

    localities = [locality(job.rule, job.family) for job in far]
    if None in localities:
        return known | (lasting.of_consistent_rule(job) if averages(job.rule) else lasting.UNKNOWN).variables
    widths, labels = zip(*localities, strict=True)
    shrinking, growth = -_growth(widths), _growth(labels)
    if growth <= 0:
        limits = lasting.of_few_labels(job)
    elif shrinking <= 0:
        limits = lasting.of_fixed_width(job)
    elif averages(job.rule):
        limits = lasting.of_consistent_rule(job)
    else:
        limits = lasting.of_growing_sieve(job)
    known |= limits.variables
    if averages(job.rule) and growth > 0:
        known |= {"window_growth": growth} | _exponents(row, job, shrinking, growth / 2)
    if first.rule == job.rule:
        known["exact_decay"] = (
            nan if job.training else getattr(job.rule, "exact_decay", lambda _: nan)(first.family)
        )
    return known


def _setting(job: Job) -> Any:
    """All that determines the distributions of a job, other than n."""

    def timeless(data: Any) -> Any:
        return (
            {key: timeless(value) for key, value in data.items() if key != "n"}
            if isinstance(data, dict)
            else data
        )

    return digest([timeless(identity(job.family)), timeless(identity(job.training))])


def _growth(values: Any) -> float:
    """The exponent at which values at the FAR sizes grow. It is 0 if they tend to a positive constant.

    Their steps then shrink by a steady factor, and what remains of the change is a small part of the last value.
    """
    if min(values) <= 0:
        return -inf
    before, last = np.diff(np.log(values)) / log(FAR[1] / FAR[0])
    return 0.0 if abs(last) < 1e-9 or (abs(last) < 0.7 * abs(before) and abs(last) < 0.05) else float(last)


def _exponents(row: Row, job: Job, shrinking: float, noise: float) -> dict[str, Any]:
    """The exponents between which those of a local average end up, from those of its bias and its noise."""
    family, training = job.family, job.training
    bias = shrinking * bias_order(job.rule, family)
    if not (family.continuous and isfinite(family.alpha + bias)) or (training and training.family):
        return {}
    powers: Floats = np.array([1 + family.alpha, family.alpha, 1, 2])
    noisy = bias >= noise - ROUNDING
    # Thin tails, or a user's α and β that do not hold, can make any rule slower.
    least = powers * min(bias, noise) if family.on_unit_cube else nan * powers
    greatest = powers * noise if noisy else nan * powers
    polynomial = isinstance(job.rule, WindowFit) and not isinstance(job.rule, CellMean)
    return {
        "least_exponent": least,
        "greatest_exponent": greatest,
        "theorem_1": polynomial and noisy and not training and abs(2 * noise - row.precision) <= ROUNDING,
    }
