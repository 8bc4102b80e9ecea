"""Look for faults in the user's code that raise no error, but would give wrong numbers."""

from contextlib import suppress
from math import inf, sqrt

import numpy as np

from fastrates.arrays import Floats
from fastrates.estimators.own import MISMATCH, OwnRule
from fastrates.families.own import OwnFamily
from fastrates.simulation.measurement import columns
from fastrates.simulation.replicates import Simulator
from fastrates.simulation.streams import Replicate
from fastrates.study.jobs import Job
from fastrates.usercode.building import forget_families
from fastrates.usercode.sessions import forget

POOL = 2**17
FAR = 1.5
"""The factor, beyond two standard errors, by which a margin exponent may differ from the declared one."""
CONFIRMATIONS = 6
"""Code with a generator of its own differs from one call to the next, but not in one pattern so often."""


def isolation_problem(job: Job, index: int = 0) -> str | None:
    """What is wrong with a small job, of which the replicate `index` has run."""
    with suppress(Exception):  # Code may fail now and then, and the run counts that.
        if _carries_state(job, index):
            names = " or ".join(dict.fromkeys(code.name for code in job.own_code))
            return (
                f"a replicate gave other numbers after another one had run, so {names} carries state from "
                "call to call; keep what a fit changes on self, and let sample_x and eta change nothing"
            )
        if job.conditional and isinstance(job.rule, OwnRule) and _weights_use_labels(job.rule, job, index):
            return (
                f"{job.rule.code.name}.weights changes with the labels, so the rule is not linear in them; "
                "rename the method, or set conditional: false"
            )
    return None


def _carries_state(job: Job, index: int) -> bool:
    def last_of(*indices: int) -> Floats:
        for code in job.own_code:
            forget(code)
        rows = [Simulator(job).rows(range(i, i + 1))[0] for i in indices]
        return np.delete(rows[-1], columns(job).index("seconds"))

    def same(left: Floats, right: Floats) -> bool:
        return np.allclose(left, right, rtol=1e-9, atol=0, equal_nan=True)

    alone = last_of(index)
    return all(
        not same(last_of(index + 1, index), alone) and same(last_of(index), alone)
        for _ in range(CONFIRMATIONS)
    )


def _weights_use_labels(rule: OwnRule, job: Job, index: int) -> bool:
    replicate = Replicate(job.family, job.seed, index, job.training)
    X, y = replicate.sample()
    queries, probe = X[:64], replicate.rng.random(len(y))

    def weights(labels: Floats) -> Floats:
        given = rule.fit_predict(X, labels, queries, replicate.estimator_seed).weights
        return given(slice(None)) @ probe if given else np.zeros(len(queries))

    return not np.allclose(weights(y), weights(replicate.rng.permutation(y)), rtol=0, atol=MISMATCH)


def family_problem(family: OwnFamily, reload: bool = True, has_margin: bool = True) -> str | None:
    """With `reload` its module is imported again, which takes longer and finds what is random in that too."""

    def draw(seed: int, size: int) -> tuple[Floats, Floats]:
        X = family.sample_x(np.random.default_rng(seed), size)
        return X, family.g(X)

    def rebuilt() -> tuple[Floats, Floats]:
        (forget if reload else forget_families)(family.code)
        return draw(0, POOL)

    try:
        first, second, small, other, again = rebuilt(), rebuilt(), draw(1, 999), draw(2, 999), draw(1, 999)
    except Exception as error:
        return f"a trial failed with {type(error).__name__}: {error}"
    advice = "draw only from its rng in sample_x, and from a generator with a fixed seed in __init__"
    if not all(map(np.array_equal, first + small, second + again)):
        return f"{family.name} gave two different samples from the same generator; {advice}"
    if np.array_equal(small[0], other[0]) and np.ptp(small[0], axis=0).any():
        return f"{family.name} gave the same sample from two different generators; {advice}"
    if not has_margin:
        return None
    distances = np.sort(np.abs(first[1]))
    if len(distances := distances[distances > 0]) == 0:
        return f"{family.name}.eta is 1/2 everywhere, so no rule can make a mistake; check it"
    return _margin_problem(family.alpha, distances)


def _margin_problem(alpha: float, distances: Floats) -> str | None:
    """Hill's estimate of α from the smallest |g|, which has to be far off at two depths to count."""
    if alpha == 0 or np.isnan(alpha) or len(distances) <= 400:
        return None
    for depth in (50, 400):
        spread = np.log(distances[depth] / distances[:depth]).mean()
        estimate = 1 / spread if spread > 1e-2 else inf
        slack = FAR * (1 + 2 / sqrt(depth))
        if estimate > 8 if alpha == inf else alpha / slack <= estimate <= alpha * slack:
            return None
    return (
        f"the margin exponent of its sample is about {estimate:.2g}, far from the declared alpha; "
        "correct alpha or eta, or set alpha: 0 to assume no margin"
    )
