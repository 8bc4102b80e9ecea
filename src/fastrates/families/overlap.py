"""The Bayes risk of two normal mixtures, which is ∫ min(p_0, p_1) with p_y = P(Y = y)·f_y.

Directions in which all components agree are dropped first. Two single normal laws then need one integral in
one variable. Otherwise the mass that is misclassified is found exactly along rays from each component's
centre, and averaged over their directions, of which one dimension has only two.
"""

from functools import lru_cache

import numpy as np

from fastrates.arrays import Floats
from fastrates.families.base import Estimate
from fastrates.families.mixtures import Mixture, Normal, even_directions, random_rotation

CONTOUR_NODES = 2**16
TURNS = 8
"""Random rotations of the rays, whose spread gives the standard error."""
RAY_WORK = 2**23
"""Densities of one component at one point, for each rotation."""


@lru_cache(maxsize=256)
def overlap(mixture: Mixture) -> Estimate:
    parts = _reduced(mixture.parts)
    if (d := len(parts[0].mean)) == 0:
        return Estimate(min(sum(part.mass for part in parts if part.label == y) for y in (0, 1)))
    if d == 1:
        return Estimate(_along_rays(Mixture(parts), np.array([[-1.0, 1.0]]), steps=2**13))
    if len(parts) == 2:
        return _by_contour(*parts)
    rng, steps = np.random.default_rng(0), 2**7
    rays = even_directions(d, max(16, RAY_WORK // (steps * len(parts) ** 2 * (4 + d))))
    risks = [_along_rays(Mixture(parts), random_rotation(rng, d) @ rays, steps) for _ in range(TURNS)]
    return Estimate(float(np.mean(risks)), float(np.std(risks, ddof=1) / TURNS**0.5))


def _reduced(parts: list[Normal]) -> list[Normal]:
    """In coordinates where the first is standard, and only those in which some other differs from it."""
    whitener = np.linalg.inv(parts[0].root)
    means = [whitener @ (part.mean - parts[0].mean) for part in parts]
    covs = [(root := whitener @ part.root) @ root.T for part in parts]
    axes, sizes, _ = np.linalg.svd(
        np.column_stack([*means, *(cov - np.eye(len(cov)) for cov in covs)]), False
    )
    kept = axes[:, sizes > 1e-10].T
    return [
        part._replace(mean=kept @ mean, root=np.linalg.cholesky(kept @ cov @ kept.T))
        for part, mean, cov in zip(parts, means, covs, strict=True)
    ]


def _by_contour(standard: Normal, other: Normal) -> Estimate:
    """min(p, q) is the integral of p^(1−s)·q^s/(2πi·s(1 − s)) up any line 0 < Re s < 1.

    For normal laws, the integral of p^(1−s)·q^s over x has a closed form. The line through the saddlepoint
    keeps the relative error small when the risk is.
    """
    axes, sd, _ = np.linalg.svd(other.root)

    def log_integrand(s: np.ndarray) -> np.ndarray:
        total = (1 - s) * np.log(standard.mass) + s * np.log(other.mass) - np.log(s * (1 - s))
        for shift, variance in zip(other.mean @ axes, sd**2, strict=True):
            blend = s + (1 - s) * variance
            total += ((1 - s) * np.log(variance) - np.log(blend) - s * (1 - s) * shift**2 / blend) / 2
        return total

    lines = np.linspace(0.01, 0.99, 99)
    u, step = np.linspace(0, 28, CONTOUR_NODES + 1, retstep=True)
    s = lines[log_integrand(lines).argmin()] + 0.01j * np.sinh(u)
    heights = np.exp(log_integrand(s)).real * 0.01 * np.cosh(u) / np.pi
    fine, coarse = (float(np.trapezoid(heights[::skip], dx=skip * step)) for skip in (1, 2))
    return Estimate(fine, abs(fine - coarse))


def _along_rays(mixture: Mixture, directions: Floats, steps: int) -> float:
    """Find where the Bayes rule changes its answer along each ray, and add up the chi law in between."""
    from scipy.special import chdtrc

    d, rays = directions.shape
    radii = np.linspace(0, 38 if d == 1 else d**0.5 + 6, steps)
    risk = 0.0
    for part in mixture.parts:

        def is_wrong(z: Floats, part: Normal = part) -> np.ndarray:
            return (mixture.log_odds(part.at(z)) >= 0) != part.label

        wrong = is_wrong((directions[:, :, None] * radii).reshape(d, -1)).reshape(rays, steps)
        ray, step = np.nonzero(wrong[:, 1:] != wrong[:, :-1])
        low, width, inner = radii[step], radii[1], wrong[ray, step]
        for _ in range(44 if d == 1 else 16):
            width /= 2
            low += width * (is_wrong(directions[:, ray] * (low + width)) == inner)
        beyond = chdtrc(d, (low + width / 2) ** 2)
        risk += part.mass * (wrong[:, 0].sum() + np.where(inner, -beyond, beyond).sum()) / rays
    return float(risk)
