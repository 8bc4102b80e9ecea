"""The excess risk of a local polynomial at finite n, by quadrature instead of simulation.

At each evaluation point, with U the monomials of u = (X − x)/h, integrate over the window:

    S = E[K U Uᵀ]    θ = S⁻¹ E[K U g]    ℓ = K·(S⁻¹U)₀    σ² = E[ℓ² (η(1 − η) + (g − Uᵀθ)²)] / n

The estimate of g is about normal with mean θ₀ and variance σ², so the excess risk is
E[2|g| Φ(−sign(g) θ₀/σ)]. The cost does not depend on n.
"""

from functools import cache
from typing import cast

import numpy as np

from fastrates.arrays import Floats
from fastrates.estimators.windowed import WindowFit
from fastrates.families.base import Family
from fastrates.simulation.measurement import evaluation_points
from fastrates.smoothing.window import Window, monomials
from fastrates.study.jobs import Curve

POINTS = 1024
BLOCK = 32
NODES_PER_TERM = 4
"""A window with fewer nodes in the support cannot be integrated."""


def predicted_curve(curve: Curve) -> Floats:
    return np.array(
        [predicted_risk(family, cast(WindowFit, rule).window(family.d)) for family, rule in curve.fits]
    )


def predicted_risk(family: Family, window: Window) -> float:
    """NaN where the quadrature is too coarse for the basis."""
    from scipy.special import ndtr

    powers = monomials(family.d, window.degree)
    u, volume = _nodes(window)
    if len(u) < 4 * NODES_PER_TERM * len(powers):
        return np.nan
    K = window.weights(u)
    U = np.prod((u / np.abs(u).max())[:, None, :] ** powers, axis=2)
    products = (U[:, :, None] * U[:, None, :]).reshape(len(u), -1)
    offsets = (u * window.bandwidth).T

    edges = family.strata(POINTS)
    points, weights = evaluation_points(family, edges, np.random.default_rng(0)), np.diff(edges)
    g0 = family.g(points)
    wrong, coarse = np.zeros(POINTS), np.zeros(POINTS, bool)
    for block in np.arange(POINTS).reshape(-1, BLOCK):
        x = (points[block].T[:, :, None] + offsets[:, None, :]).reshape(family.d, -1)
        inside = x.clip(0, 1)
        density = family.density(inside.T) * (inside == x).all(axis=0)
        g = family.g(inside.T).reshape(BLOCK, -1)
        mass = density.reshape(BLOCK, -1) * (volume * K)
        coarse[block] = np.count_nonzero(mass, axis=1) < NODES_PER_TERM * len(powers)

        S = (mass @ products).reshape(BLOCK, len(powers), len(powers))
        S[coarse[block]] = np.eye(len(powers))
        inverse = np.linalg.inv(S)
        theta = np.einsum("bij,bj->bi", inverse, (mass * g) @ U)
        noise = 0.25 - g**2 + (g - theta @ U.T) ** 2
        variance = np.einsum("bi,bi->b", mass * K * noise, (inverse[:, 0] @ U.T) ** 2) / family.n
        wrong[block] = ndtr(-np.sign(g0[block]) * theta[:, 0] / np.sqrt(variance + 1e-300))

    stakes = weights * 2 * np.abs(g0)
    risk = stakes[~coarse] @ wrong[~coarse]
    return float(risk) if coarse.mean() < 0.02 else np.nan


def _nodes(window: Window) -> tuple[Floats, Floats]:
    """Nodes u, dense where the kernel is heavy, and the volume in x that each stands for."""
    d, h = len(window.bandwidth), window.bandwidth[0]
    reach = min(6 if window.kernel == "gaussian" else 1, 1 / h)
    ticks = np.linspace(-reach, reach, 513)
    profile = (
        Window((h,), 0, window.kernel, "product").weights((ticks[1:, None] + ticks[:-1, None]) / 2) ** 0.5
    )
    share = np.r_[0, profile.cumsum()] / profile.sum()
    levels = _symmetric_sobol(d)
    widths = (np.diff(ticks) / np.diff(share))[np.searchsorted(share, levels) - 1]
    return np.interp(levels, share, ticks), np.prod(h * widths, axis=1) / len(levels)


@cache
def _symmetric_sobol(d: int) -> Floats:
    """Each node with its mirror image, so that the odd terms of g cancel as they do in the integral."""
    from scipy.stats import qmc

    half = qmc.Sobol(d, rng=0).random(min(2**11, 2 ** (5 + 2 * d)))
    return np.concatenate([half, 1 - half]).clip(1e-12, 1 - 1e-12)
