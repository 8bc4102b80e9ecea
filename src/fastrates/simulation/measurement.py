"""The errors of a fitted rule, measured on stratified evaluation points.

The excess risk E[2|g| 1{f ≠ f*}] can be 1e-7 and lives in a thin band about the decision boundary, where
plain draws of X would not fall. So each replicate takes one point from each stratum of the family's levels,
weighted by the stratum's mass. The points never depend on the fit, so every estimate is unbiased.

With e = η̂ − η, and M(t) the weight of the points with 0 < |g| ≤ t, these hold in every replicate
under the loss `zero_one`:

    excess ≤ 2‖e‖₁                                   l1_bound
    excess ≤ min_t 2‖e‖₂ M(t)^(1/2) + 2‖e‖₂²/t       l2_bound
    excess ≥ max_t 2t (disagreement − M(t))          margin_bound
    excess ≤ P(|e| ≥ t0), for α = ∞                  gap_bound (Lemma 2)

Here t runs over the edges of the dyadic shells. The upper bounds are NaN for a rule whose mistakes are not
those of its η̂.
"""

import math
from typing import NamedTuple

import numpy as np

from fastrates.arrays import Floats
from fastrates.compiled import kernel
from fastrates.estimators.base import Prediction
from fastrates.metrics import STANDARD
from fastrates.metrics.base import Evaluation
from fastrates.problems.base import Problem
from fastrates.problems.zero_one import ZERO_ONE
from fastrates.study.jobs import Job

SCALARS = (*STANDARD, "l1_bound", "l2_bound", "margin_bound", "gap_bound", "fallback_share", "seconds")
SHELLS = 24
"""Shell j holds 2^−(j+2) < |g| ≤ 2^−(j+1), and the last one all that lies further in."""

SECONDS = SCALARS.index("seconds")


class Queries(NamedTuple):
    """Where a replicate's rule is asked: at any further points, the evaluation points and the chosen ones."""

    X: Floats
    g: Floats
    masses: Floats
    """The weights of the evaluation points."""
    first_masses: Floats
    """The weights of the first queries, at which the conditional risk is measured."""

    @property
    def first(self) -> tuple[Floats, Floats]:
        """g at those first queries, and their weights."""
        return self.g[: len(self.first_masses)], self.first_masses


def columns(job: Job) -> list[str]:
    """The names of the entries of a replicate's row. A stored block has them too, and is read by them."""
    shells = [f"shell_risk_{j}" for j in range(SHELLS)]
    realised = [*SCALARS, *shells, *(f"pointwise_error_{j}" for j in range(len(job.points) or 1))]
    conditional = [f"conditional_{name}" for name in ("risk", "disagreement", "error", *shells)]
    return realised + [f"metric_{j}" for j in range(len(job.metrics))] + conditional * job.conditional


def evaluate(
    problem: Problem, X: Floats, weights: Floats, g: Floats, prediction: Prediction, seed: int = 0
) -> Evaluation:
    """What the metrics see of a prediction. This is where a plug-in rule takes its actions."""
    g = g[: (count := len(weights))]
    estimate = np.nan * g if prediction.eta is None else problem.clipped(prediction.eta[:count])
    actions = problem.decide(estimate, seed) if prediction.actions is None else prediction.actions[:count]
    return Evaluation(
        X[:count], weights, g, estimate, actions, problem.regret(g, actions), estimate - 0.5 - g
    )


def measure(job: Job, X: Floats, weights: Floats, g: Floats, prediction: Prediction, seed: int = 0) -> Floats:
    """A replicate's realised columns, with no time yet.

    In X and g, the chosen points follow the weighted ones.
    """
    problem, count = job.family.problem, len(weights)
    fit = evaluate(problem, X, weights, g, prediction, seed)
    values, margins = [metric.value(fit) for metric in job.all_metrics], problem.margin(fit.g)
    bounds: tuple[float, ...] = (np.nan,) * 4
    if problem == ZERO_ONE:
        shell_mass = shell_sums(margins, weights)
        bounds = _bounds(fit.g, weights, fit.regret, fit.error, shell_mass, math.isinf(job.family.alpha))
    fallback = 0.0 if prediction.fell_back is None else weights.dot(prediction.fell_back[:count])
    errors = (np.nan if prediction.eta is None else problem.clipped(prediction.eta[count:])) - 0.5 - g[count:]
    scalars, further = (*values[: len(STANDARD)], *bounds, fallback, 0.0), values[len(STANDARD) :]
    return np.concatenate(
        [
            scalars,
            shell_sums(margins, weights * fit.regret),
            errors[:, 1] if errors.ndim > 1 else errors,
            further,
        ]
    )


@kernel("f8[::1](f8[:], f8[:])")
def shell_sums(margins: Floats, values: Floats) -> Floats:
    """The sum of the values in each dyadic shell of the margin, which under `zero_one` is 2g."""
    sums = np.zeros(SHELLS)
    for i, margin in enumerate(margins):
        if values[i] and margin:
            # The binary exponent of the next float down, which puts a power of 2 in the shell below it.
            exponent = int((np.float64(abs(margin)).view(np.int64) - 1) >> 52) - 1022
            sums[min(max(0, -exponent), SHELLS - 1)] += values[i]
    return sums


@kernel("UniTuple(f8, 4)(f8[:], f8[:], f8[:], f8[:], f8[:], b1)")
def _bounds(
    g: Floats, weights: Floats, regret: Floats, error: Floats, shell_mass: Floats, has_gap: bool
) -> tuple[float, ...]:
    disagreement, l1, squared, t0, plugged_in = 0.0, 0.0, 0.0, 0.5, True
    for i, weight in enumerate(weights):
        l1 += weight * abs(error[i])
        squared += weight * error[i] ** 2
        t0 = min(t0, abs(g[i]) or t0)
        if regret[i]:
            plugged_in &= abs(error[i]) >= abs(g[i]) - 1e-12
            disagreement += weight

    l2_bound, margin_bound, inner_mass = np.inf, 0.0, 0.0
    for shell in range(SHELLS - 1, -1, -1):
        t = 0.5 ** (shell + 1)
        inner_mass += shell_mass[shell]
        l2_bound = min(l2_bound, 2 * math.sqrt(squared * inner_mass) + 2 * squared / t)
        margin_bound = max(margin_bound, 2 * t * (disagreement - inner_mass))
    if math.isnan(l1) or not plugged_in:
        return np.nan, np.nan, margin_bound, np.nan
    return 2 * l1, l2_bound, margin_bound, (weights * (np.abs(error) >= t0)).sum() if has_gap else np.nan
