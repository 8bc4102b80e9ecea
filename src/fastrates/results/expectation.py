"""What is known of a row without simulating it: where its error tends, and at what exponent.

It all comes from the row's own rules at vast n, so any formula in a tuning is understood. The variance
vanishes if the labels behind one answer grow in number, and the bias if their region shrinks.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from math import isfinite, log, nan
from typing import Any

import numpy as np

from fastrates.estimators.locality import averages, bias_order, locality
from fastrates.results import lasting
from fastrates.study.grid import Row
from fastrates.study.jobs import Job

FAR = 10**12, 10**10, 10**8
VAST = tuple(10**power for power in (192, 96, 48, 24, 16))
"""Only this far out do k = log log n and h = 0.1 + n^-0.1 show where they are going."""
CONSTANT = 0.02
"""The relative change between two such sizes below which a tuning has reached its limit."""
ROUNDING = 0.005
"""Exponents that differ by less are taken to be equal."""


def describe_row(row: Row) -> dict[str, Any]:
    """The values of those variables of `variables.DESCRIBED` that are known."""
    known = _claims(row, speaks=not row.oracle) | {"theorem_1": False}
    # A user's family that raises here does so in its jobs too, which report it.
    with suppress(Exception if row.jobs[0].own_code else ()):  # type: ignore[arg-type]
        known |= _in_the_limit(row)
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
    """What the study itself says. The `constant` of a rule with an oracle speaks of the oracle alone."""
    expect, constant = row.estimator.expect, row.estimator.constant
    return {"log_power": expect.log if expect else 0.0, "constant": constant if speaks and constant else nan}


def _jobs_at(row: Row, sizes: Sequence[int]) -> Iterator[Job]:
    """At those of the sizes where its formulas have a value within their limits."""
    for n in sizes:
        with suppress(ValueError, ArithmeticError):
            yield row.job(n)


def _in_the_limit(row: Row) -> dict[str, Any]:
    first, study = row.jobs[0], row.settings
    sources = study.family, *((study.training.family, study.training.label_noise) if study.training else ())
    if moving := [source for source in sources if source and "n" in source.names]:
        # A user's class might need memory in proportion to such a setting, so it is not built far out.
        own = any(getattr(source, "code", None) for source in moving)
        return {} if own else {"known_limit": [0.0 if _fades(row) else nan, nan, nan, nan]}
    if first.family.landmarks():
        return {}
    if not locality(first.rule, first.family):
        return lasting.of_consistent_rule(first)._asdict() if averages(first.rule) else {}
    if len(jobs := list(islice(_jobs_at(row, VAST + FAR), 2))) < 2:
        return {}

    job, earlier = jobs
    now, before = (locality(job.rule, job.family) for job in jobs)
    assert now and before
    change = np.subtract(now, before)
    widening, growth = np.where(np.abs(change) < CONSTANT, 0, change) / log(job.family.n / earlier.family.n)
    if growth <= 0:
        return lasting.of_few_labels(job)._asdict()
    if widening >= 0:
        decay = nan if job.training else job.rule.exact_decay(job.family)
        return lasting.of_fixed_width(job)._asdict() | {"window_growth": 1, "exact_decay": decay}
    if not averages(job.rule):
        return lasting.of_growing_sieve(job)._asdict()
    exponents = _exponents(row, bias=-widening * bias_order(job.rule, job.family), noise=growth / 2)
    return lasting.of_consistent_rule(job)._asdict() | exponents | {"window_growth": growth}


def _fades(row: Row) -> bool:
    """Whether a family that moves with n takes even the risk of always being wrong to zero."""
    families = [job.family for job in _jobs_at(row, FAR)]
    worst = [np.abs(family.g(family.sample_x(np.random.default_rng(0), 4096))).mean() for family in families]
    return len(worst) > 1 and worst[0] < 0.9 * worst[1]


def _exponents(row: Row, bias: float, noise: float) -> dict[str, Any]:
    """The exponents between which those of a local average end up, from those of its bias and its noise."""
    family, rule, training = row.jobs[0].family, row.jobs[0].rule, row.jobs[0].training
    if not (family.continuous and isfinite(family.alpha + family.beta)) or (training and training.family):
        return {}
    powers, noisy = np.array([1 + family.alpha, family.alpha, 1, 2]), bias >= noise - ROUNDING
    balanced = noisy and abs(2 * noise - row.precision) <= ROUNDING
    return {
        # Thin tails, or a user's α and β that do not hold, can make any rule slower.
        "least_exponent": powers * min(bias, noise) if family.on_unit_cube else nan,
        # A bias can cancel, so only noise that outweighs it tells how fast a rule is at most.
        "greatest_exponent": powers * noise if noisy else nan,
        "theorem_1": balanced and "bandwidth" in rule.tuning and not training,
    }
