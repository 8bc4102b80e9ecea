"""What is known of a row without simulating it: where its error tends, and at what exponent.

It all comes from what the row's own rules declare at vast n, so any formula in a tuning is understood. The
variance vanishes if the labels behind one answer grow in number, and the bias if their region shrinks.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from math import inf, isinf, isnan, log, nan

import numpy as np
from numpy.random import default_rng

from fastrates.estimators.base import Asymptotics
from fastrates.families.base import Family
from fastrates.families.samples import PLAIN
from fastrates.problems.zero_one import ZERO_ONE
from fastrates.results.limits import Known, has_noise, of_consistent_rule, of_few_labels, of_fixed_width
from fastrates.study.grid import Row
from fastrates.study.jobs import Job
from fastrates.study.limits import BUILT_IN_DIMENSION
from fastrates.theory import Exponents, plug_in_exponents

LARGE = 10**12, 10**10, 10**8
VAST = tuple(10**power for power in (192, 96, 48, 24, 16))
"""Only this far out do k = log log n and h = 0.1 + n^-0.1 show where they are going."""
CONSTANT = 0.02
"""The relative change between two such sizes below which a tuning has reached its limit."""
SAME_EXPONENT = 0.005
"""Exponents that differ by less are taken to be equal."""
FULL = 0.85
"""X fills its d dimensions if it seems to have this share of them, since edges hide some."""


def describe_row(row: Row) -> Known:
    """The values of those variables from the source `tuning` that are known."""
    known, job, noise = _claims(row, speaks=not row.oracle), row.jobs[0], row.settings.noise
    family = job.family
    # A user's family that raises here does so in its jobs too, which report it. A rule need not be resizable.
    with suppress(Exception if job.own_code else NotImplementedError):
        if not family.problem.actions and ((noise and "n" in noise.names) or not has_noise(job)):
            return known | {"yardstick": True}  # the theory of regression needs noise that stays
        known |= _in_the_limit(row, job)
    is_plain = all(job.samples == PLAIN for job in row.jobs) and not _moves(row)
    if family.hardness == "minimax" and family.is_random and is_plain:
        theory = plug_in_exponents(family.margin_exponent, family.beta, family.d)
        known["greatest_exponent"] = np.fmin(known.get("greatest_exponent", nan), _of_metrics(job, theory))
    # What is known of a rule says nothing of the user's own metrics.
    is_own = [bool(metric.own_code) for metric in job.all_metrics]
    for name, blank in ("known_limit", nan), ("lasting_cause", ""):
        known[name] = np.where(is_own, blank, known.get(name, blank))
    return known


def describe_oracle(best: Row, candidates: np.ndarray) -> Known:
    """The same for an oracle, which in the limit is as good as the best of its candidates' records."""
    ends, causes = candidates["known_limit"], candidates["lasting_cause"]
    return _claims(best, speaks=True) | {
        "known_limit": np.where(ends.all(axis=0), ends[ends[:, 0].argmin()], 0),
        "lasting_cause": np.where((causes != "").all(axis=0), causes[0], ""),
        **{
            name: candidates[name].max(axis=0)
            for name in ("least_exponent", "greatest_exponent", "window_growth")
        },
    }


def _claims(row: Row, speaks: bool) -> Known:
    """What the study itself says. The `constant` of a rule with an oracle speaks of the oracle alone."""
    expect, job = row.estimator.expect, row.jobs[0]
    return {
        "theorem_1": False,
        "log_power": expect.log if expect else 0.0,
        "constant": (speaks and row.estimator.constant) or nan,
        "hardness": job.family.hardness,
        # The theorems need a sample from the law that measures the risk, whose density keeps away from 0.
        "yardstick": job.family.smooth_density or not all(s.is_plain or not s.labels for s in job.samples),
    }


def _jobs_at(row: Row, sizes: Sequence[int]) -> Iterator[Job]:
    """At those of the sizes where its formulas have a value within their limits."""
    for n in sizes:
        with suppress(ValueError, ArithmeticError):
            yield row.job(n)


def _moves(row: Row) -> bool:
    """Whether a formula in n changes the distribution or the loss."""
    return any("n" in entry.names for place, entry in row.settings.data_entries.items() if place[-1] != "n")


def _in_the_limit(row: Row, first: Job) -> Known:
    if first.family.d > BUILT_IN_DIMENSION or any(job.sizes != [job.family.n] for job in row.jobs):
        return {}
    if _moves(row):
        return _of_moving_family(row, first)
    declared = first.rule.asymptotics(first.family)
    if not declared or first.family.changes_with_n:
        return {}
    if isnan(declared.log_width):
        return of_consistent_rule(_one_draw(first), declared)
    if len(jobs := list(islice(_jobs_at(row, VAST + LARGE), 2))) < 2 or jobs[0].size != jobs[0].family.n:
        return {}

    now, before = (job.rule.asymptotics(job.family) for job in jobs)
    assert now and before
    family = (job := _one_draw(jobs[0])).family
    change, span = np.subtract(now[:3], before[:3]), log(family.n / jobs[1].family.n)
    # It is the region's volume and its labels that have to be constant.
    widening, growth, bias = np.where(abs(change) * (family.d, 1, family.d) < CONSTANT, 0, change) / span
    # A constant k has the same noise in any dimension, unless points coincide and share their votes.
    too_few = 0 if growth <= 0 and now.neighbours else FULL * family.d
    if widening < 0 and _dimension(job.sources[0]) <= too_few:
        return {"yardstick": True}
    if growth <= 0:
        return of_few_labels(job, now)
    if widening >= 0:
        return of_fixed_width(job) | {
            "window_growth": 1,
            "exact_decay": job.rule.exact_decay(family) if job.samples == PLAIN else nan,
            "design_spread": job.rule.design_spread(family),
        }
    if not now.estimates_eta:
        return _of_sieve(job, now, -bias, growth)
    exponents = _of_average(row, job, now, -bias, growth / 2)
    return of_consistent_rule(job, now) | exponents | {"window_growth": growth}


def _one_draw(job: Job) -> Job:
    """The job on one member of its random families."""
    source = job.samples[0].family
    sample = replace(job.samples[0], family=source and source.realise(default_rng(0)))
    return replace(job, family=job.family.realise(default_rng(0)), samples=(sample,))


def _of_moving_family(row: Row, first: Job) -> Known:
    """The excess risk vanishes if even the risk of always being wrong does."""
    # A user's class might need memory in proportion to a setting that grows, so it is not built far out.
    if first.family.own_code or first.sources[0].own_code or first.family.problem != ZERO_ONE:
        return {}
    families = [job.family for job in _jobs_at(row, LARGE)]
    worst = [abs(family.g(family.sample_x(default_rng(0), 4096))).mean() for family in families]
    fades = len(worst) > 1 and worst[0] < 0.9 * worst[1]
    return {"known_limit": [0 if fades and m.name == "excess_risk" else nan for m in first.all_metrics]}


def _dimension(family: Family) -> float:
    """The dimension that X really has: less than d on a surface, and 0 where its draws repeat.

    For a user's family it is estimated from how the distances to the nearest points grow with their rank.
    """
    if not family.own_code:
        return family.d
    from scipy.spatial import KDTree

    X = family.sample_x(default_rng(0), 2**13)
    distances = KDTree(X).query(X[:512], k=12)[0][:, 1:]
    if (apart := distances[:, 0] > 0).mean() < 0.9:
        return 0
    return 1 / np.log(distances[apart, -1:] / distances[apart, :-1]).mean()


def _of_metrics(job: Job, theory: Exponents) -> list[float]:
    return [metric.exponent(theory) for metric in job.all_metrics]


def _of_average(row: Row, job: Job, declared: Asymptotics, bias: float, noise: float) -> Known:
    """The exponents between which those of an estimate of η end up, from those of its bias and its noise.

    Noise tells how fast a rule is at most. A bias can cancel, so it tells only how slow the rule may be.
    """
    family = job.family
    # Gaussian classes have α = 1, whatever is declared.
    alpha = 1 if family.smooth_density else family.margin_exponent
    if not family.has_plug_in_theory or isinf(alpha):
        return {}
    least, greatest = (
        _of_metrics(job, Exponents.of_plug_in(alpha, power)) for power in (min(bias, noise), noise)
    )
    if bias < noise - SAME_EXPONENT:
        # A bias that a wide window lacks, as on a symmetric boundary, slows nothing.
        with suppress(NotImplementedError):
            least = list(np.where(of_fixed_width(job)["known_limit"] == 0, nan, least))
        return {"least_exponent": least}
    if job.sources[0] is not family:
        return {}
    balanced = abs(2 * noise - row.a_n_exponent) <= SAME_EXPONENT
    return {
        "greatest_exponent": greatest,
        # Thin tails, or a user's α and β that do not hold, can make any rule slower.
        "least_exponent": least if family.on_unit_cube and declared.regular else nan,
        "theorem_1": balanced and declared.local_polynomial and job.samples == PLAIN,
    }


def _of_sieve(job: Job, declared: Asymptotics, bias: float, growth: float) -> Known:
    """Thresholds in ever more columns can follow any boundary of the form x_1 = b(x_2 … x_d)."""
    if job.family.boundary_smoothness is None or job.sources[0] is not job.family:
        return {}
    known = of_consistent_rule(job, declared)
    if job.family.boundary_smoothness < inf:
        # These are exponents of the distance from the boundary, at which |g| is its power 1/α.
        power = 1 / job.family.alpha
        noise = growth / (1 + 2 * power)
        name, distance = (
            ("least_exponent", bias) if bias < noise - SAME_EXPONENT else ("greatest_exponent", noise)
        )
        known[name] = _of_metrics(job, Exponents((1 + power) * distance, distance))
    return known
