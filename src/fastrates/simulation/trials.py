"""Look for faults in the user's code that raise no error, but would give wrong numbers."""

from contextlib import suppress
from math import inf, sqrt
from typing import Any

import numpy as np

from fastrates.arrays import Floats
from fastrates.errors import described
from fastrates.estimators.own import MISMATCH, OwnRule
from fastrates.estimators.own_model import untagged_predictions
from fastrates.families.own import OwnFamily
from fastrates.processes.pieces import witnesses
from fastrates.simulation.streams import Replicate
from fastrates.study.jobs import Job

POOL = 2**17
FAR = 1.5
"""The factor, beyond two standard errors, by which a margin exponent may differ from the declared one."""


def rule_problem(job: Job, index: int = 0) -> str | None:
    """What is wrong with the user's rule in a small job, of which the replicate `index` has run."""
    if not isinstance(rule := job.rule, OwnRule):
        return None
    replicate = Replicate(job, index)
    with suppress(ValueError):  # Code may fail now and then, and the run counts that.
        X, y = replicate.sample()
        if job.conditional and _weights_use_labels(rule, replicate, X, y):
            return (
                f"{rule.code.name}.weights changes with the labels, so the rule is not linear in them; "
                "rename the method, or set conditional: false"
            )
        if rule.problem.classes != 2 or not rule.problem.actions:
            return None
        queries, g = replicate.family.sample_x_and_g(replicate.rng, 1000)
        values = rule.ask_model(untagged_predictions, X, y, queries, 0)
        if (
            values is not None
            and not np.isin(values, rule.problem.actions).all()
            and _is_signed_score(values, g > 0)
        ):
            return (
                f"{rule.code.name}.predict is negative where class 0 is likelier, so it gives no "
                "probability; return labels, as (score > 0) does, or an estimate of P(Y = 1), as "
                "scipy.special.expit(score) does"
            )
    return None


def _is_signed_score(values: Floats, is_class_1: Any) -> bool:
    """Whether the sign mostly tells the class, and class 0 lies well below 0, whatever the scale.

    An estimate of η may dip below 0, but by little beside the distance between the classes.
    """
    if not 0 < is_class_1.mean() < 1:
        return False
    low, high = (np.median(values[is_class_1 == side]) for side in (False, True))
    return bool(low < -0.15 * abs(high - low) and ((values > 0) == is_class_1).mean() > 0.7)


def _weights_use_labels(rule: OwnRule, replicate: Replicate, X: Floats, y: Floats) -> bool:
    queries, probe = X[:64], replicate.rng.random(replicate.job.labelled)

    def weights(labels: Floats) -> Floats:
        given = rule.fit_predict(X, labels, queries, replicate.estimator_seed).weights
        return given(slice(None))[0] @ probe if given else np.zeros(len(queries))

    return not np.allclose(weights(y), weights(replicate.rng.permutation(y)), rtol=0, atol=MISMATCH)


def family_problem(family: OwnFamily, has_margin: bool = True) -> str | None:
    """What is wrong with the user's family. `has_margin` asks to check its declared α too."""
    member = family.realise(np.random.default_rng(0))
    try:
        return (
            _draw_problem(family, member)
            or (_response_problem(member) if not family.problem.classes else None)
            or (_place_problem(member) if family.has_place else None)
            or (_margin_problem(family) if has_margin and family.problem.actions else None)
        )
    except ValueError as error:
        return f"a trial failed with {described(error)}"


def _draw_problem(family: OwnFamily, member: OwnFamily) -> str | None:
    """Whether η is a function of each point alone, and a sample a function of the generator alone."""

    def draw(seed: int, size: int) -> tuple[Floats, Floats]:
        return member.sample_x_and_g(np.random.default_rng(seed), size)

    small, other = draw(1, 999), draw(2, 999)
    among_few = member.g(other[0][:20])
    later_g, again = member.g(small[0]), draw(1, 999)
    family.realise(np.random.default_rng(1)).g(small[0])  # a `draw` may change what its members share
    redrawn = draw(1, 999)
    with witnesses():
        elsewhere = draw(1, 999)
    if not np.allclose(later_g, small[1], rtol=0, atol=MISMATCH):
        return (
            f"{family.name}.eta gave other values at the same points after a further call of sample_x; to "
            "give each replicate its own distribution, define draw(rng), which returns that replicate's "
            "family"
        )
    if not np.allclose(among_few, other[1][:20], rtol=0, atol=MISMATCH):
        return (
            f"{family.name}.eta gave other values at the same points among fewer of them, so the labels and "
            "the risk would follow different laws; compute each row's η from that row alone, with "
            "constants fixed in __init__"
        )
    advice = "draw only from its rng in sample_x and draw, and from a generator with a fixed seed in __init__"
    if not all(map(np.array_equal, small * 3, again + redrawn + elsewhere)):
        return f"{family.name} gave two different samples from the same generator; {advice}"
    if np.array_equal(small[0], other[0]) and np.ptp(small[0], axis=0).any():
        return f"{family.name} gave the same sample from two different generators; {advice}"
    return None


def _place_problem(family: OwnFamily) -> str | None:
    """Whether `place` turns uniform levels into draws of X, row by row, with low levels near the boundary."""

    def place(levels: Floats) -> Floats:
        return family.place(levels, np.random.default_rng(1))

    rng = np.random.default_rng(0)
    placed = place(v := rng.random(family.affordable(POOL)))
    distances, low = _distances(family, family.g(placed)), v < 0.25
    if not np.array_equal(placed, place(v)):
        problem = "gave other points from the same generator; draw only from its rng"
    elif _differ_in_law(family, placed, family.sample_x(rng, len(v))):
        problem = "does not turn uniform levels into the law of sample_x; correct it"
    elif _differ_in_law(family, placed[low], place(v[low])):
        problem = "does not keep the order of the levels; return in row i the point for v[i]"
    elif distances[low].mean() > 1.1 * distances[v > 0.75].mean():
        problem = "puts low levels far from the decision boundary; use 1 - v in place of v"
    else:
        return None
    return f"{family.name}.place {problem}"


def _distances(family: OwnFamily, g: Floats) -> Floats:
    return np.abs(family.problem.margin(g))


def _differ_in_law(family: OwnFamily, first: Floats, second: Floats) -> bool:
    """Whether two samples of one size differ beyond chance: in the margin, in g or in an early coordinate."""

    def columns(X: Floats) -> Floats:
        g = family.g(X)
        return np.column_stack([_distances(family, g), g, X[:, :20]]).T

    for one, other in zip(columns(first), columns(second), strict=True):
        marks = np.quantile(other, np.linspace(0, 1, 101)) + MISMATCH * np.ptp(other)
        a, b = (np.sort(values).searchsorted(marks, "right") for values in (one, other))
        if ((a - b) ** 2 > 36 * (1 + (a + b) * (1 - (a + b) / (2 * len(one))))).any():  # six standard errors
            return True
    return False


def _response_problem(family: OwnFamily) -> str | None:
    """Whether real responses have the mean `eta`, where that is low and where it is high."""
    _, y, g = family.sample(np.random.default_rng(0), family.affordable(POOL))
    for residuals in np.array_split((y - 0.5 - g)[g.argsort()], 4):
        if abs(residuals.mean()) > 6 * residuals.std() / sqrt(len(residuals)) + MISMATCH * np.abs(y).mean():
            return f"{family.name}.sample_y does not have the mean eta(X); make eta return E[Y | X]"
    return None


def _margin_problem(family: OwnFamily) -> str | None:
    """Hill's estimate of α from the smallest |g|, which has to be far off at two depths to count."""
    # One member of a random family may keep clear of 1/2, so the margin is that of many together.
    rngs, alpha = np.random.default_rng(0).spawn(128 if family.is_random else 1), family.alpha
    size = family.affordable(POOL) // len(rngs)
    g = np.concatenate([family.realise(rng).sample_x_and_g(rng, size)[1] for rng in rngs])
    distances = np.sort(_distances(family, g))
    if len(distances := distances[distances > 0]) == 0:
        return f"{family.name}.eta is 1/2 everywhere, or on a threshold, so no rule can make a mistake"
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
