"""The errors of a fitted rule, measured on stratified evaluation points.

The excess risk E[2|g| 1{f ≠ f*}] can be 1e-7 and lives in a thin band about the decision boundary, where
plain draws of X would not fall. So each replicate takes one point from each stratum of the family's levels,
weighted by the stratum's mass. The points never depend on the fit, so every estimate is unbiased.

With e = η̂ − η, and M(t) the weight of the points with 0 < |g| ≤ t, these hold in every replicate:

    excess ≤ 2‖e‖₁                                   l1_bound
    excess ≤ min_t 2‖e‖₂ M(t)^(1/2) + 2‖e‖₂²/t       l2_bound
    excess ≥ max_t 2t (disagreement − M(t))          margin_bound
    excess ≤ P(|e| ≥ t0), for α = ∞                  gap_bound (Lemma 2)

Here t runs over the edges of the dyadic shells. The upper bounds are NaN for a rule whose mistakes are not
those of its η̂.
"""

import math

import numpy as np
from numpy.typing import NDArray

from fastrates.arrays import Floats
from fastrates.compiled import kernel
from fastrates.estimators.base import Prediction
from fastrates.families.base import Family
from fastrates.study.jobs import Job
from fastrates.theory import METRICS

BOUNDS = ("l1_bound", "l2_bound", "margin_bound", "gap_bound")
SCALARS = (*METRICS, *BOUNDS, "fallback_share", "seconds")
SHELLS = 24
"""Shell j holds 2^−(j+2) < |g| ≤ 2^−(j+1), and the last one all that lies further in."""

SECONDS = SCALARS.index("seconds")


def columns(job: Job) -> list[str]:
    """The names of the entries of a replicate's row."""
    shells = [f"shell_risk_{j}" for j in range(SHELLS)]
    realised = [*SCALARS, *shells, *(f"pointwise_error_{j}" for j in range(len(job.points) or 1))]
    conditional = [f"conditional_{name}" for name in ("risk", "disagreement", "error", *shells)]
    return realised + conditional * job.conditional


def measure(family: Family, g: Floats, weights: Floats, prediction: Prediction) -> Floats:
    """A replicate's realised columns, with no time yet. In g, the chosen points follow the weighted ones."""
    error = np.full(len(g), np.nan) if prediction.eta is None else prediction.eta - 0.5 - g
    count = len(weights)
    fallback = 0.0 if prediction.fell_back is None else weights @ prediction.fell_back[:count]
    shell_risk = np.zeros(SHELLS)
    risks = _risks(g, weights, prediction.labels, error, math.isinf(family.alpha), shell_risk)
    return np.concatenate([(*risks, fallback, 0.0), shell_risk, error[count:]])


def expected_mistakes(g: Floats, weights: Floats, chances: Floats) -> tuple[float, float, Floats]:
    """The excess risk, the disagreement and the shells of a rule that errs at each point with its chance."""
    shell_risk = np.zeros(SHELLS)
    risk, disagreement, *_ = _risks(g, weights * chances, g <= 0, np.zeros(len(g)), False, shell_risk)
    return risk, disagreement, shell_risk


@kernel("UniTuple(f8, 8)(f8[:], f8[:], b1[:], f8[:], b1, f8[:])")
def _risks(
    g: Floats, weights: Floats, labels: NDArray[np.bool_], error: Floats, has_gap: bool, shell_risk: Floats
) -> tuple[float, ...]:
    """The metrics and then the bounds. It also adds up `shell_risk`."""
    shell_mass = np.zeros(SHELLS)
    disagreement, l1, squared, t0 = 0.0, 0.0, 0.0, 0.5
    plugged_in = True
    for i, weight in enumerate(weights):
        l1 += weight * abs(error[i])
        squared += weight * error[i] ** 2
        if g[i] != 0:
            mantissa, exponent = math.frexp(abs(g[i]))
            shell = min(max(0, (mantissa == 0.5) - exponent - 1), SHELLS - 1)
            shell_mass[shell] += weight
            t0 = min(t0, abs(g[i]))
            if labels[i] != (g[i] > 0):
                plugged_in &= abs(error[i]) >= abs(g[i]) - 1e-12
                disagreement += weight
                shell_risk[shell] += weight * 2 * abs(g[i])

    l2_bound, margin_bound, inner_mass = np.inf, 0.0, 0.0
    for shell in range(SHELLS - 1, -1, -1):
        t = 0.5 ** (shell + 1)
        inner_mass += shell_mass[shell]
        l2_bound = min(l2_bound, 2 * math.sqrt(squared * inner_mass) + 2 * squared / t)
        margin_bound = max(margin_bound, 2 * t * (disagreement - inner_mass))

    gap_bound = 0.0 if has_gap else np.nan
    for i in range(len(weights) if has_gap else 0):
        gap_bound += weights[i] * (abs(error[i]) >= t0)
    l1_bound = 2 * l1
    if math.isnan(l1) or not plugged_in:
        l1_bound = l2_bound = gap_bound = np.nan
    return shell_risk.sum(), disagreement, l1, squared, l1_bound, l2_bound, margin_bound, gap_bound
