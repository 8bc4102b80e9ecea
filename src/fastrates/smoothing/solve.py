"""From window sums to fitted values.

The fit is e₀ᵀS⁻¹T, with S = Σ K·UUᵀ and T = Σ K·U·Y in the basis U. Write S = L·D·Lᵀ, z = L⁻¹e₀ and
t = L⁻¹T. Then the fit is Σ z_k·t_k/D_k. The basis is ordered by degree, so the partial sums are the fits of
every lower degree, and one factorisation serves them all.

The inflation S₀₀·(S⁻¹)₀₀ = S₀₀·Σ z_k²/D_k says how well the window determines the fit: the fit lies within
√(inflation − 1) standard deviations of the window's mean response. It does not depend on the units of X or
of the weights. The default guard keeps the highest degree whose inflation is at most `HEADROOM` times that
at the corner of a uniformly filled cube.
"""

import math
from functools import cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fastrates.arrays import Floats
from fastrates.compiled import kernel, read_only
from fastrates.smoothing.window import Integers, Window, monomials, product_places

Guard = Literal["degree", "paper"]

HEADROOM = 10.0
COLLINEAR = 1e-11
"""A monomial is redundant in a window when earlier ones explain all but this share of its sum of squares."""


def local_fit(
    window: Window,
    sums: Floats,
    mean: float | Floats,
    n: int,
    guard: Guard = "degree",
    span: tuple[float, float] = (-math.inf, math.inf),
) -> tuple[Floats, NDArray[np.bool_]]:
    """The unclipped fit at each query, and whether the guard replaced it.

    `mean` is the answer in an empty window. As an array with an entry for each response, it adds that axis to
    the fit. The guard "paper" answers 0 unless the least eigenvalue of S/(n·h^d·∫K) exceeds 1/log n.
    Given the `span` of the responses, the default guard also drops a fit more than its length beyond it.
    """
    pairs, degrees, limits = _layout(window.d, window.degree)
    means = np.array(mean, dtype=np.float64, ndmin=1)
    if sums.ndim != 2 or sums.shape[1] != pairs[-1, -1] + 1 + len(means) * len(pairs):
        raise ValueError(f"sums of shape {sums.shape} do not belong to {window}")
    values, fell_back = np.empty((len(sums), len(means))), np.empty(len(sums), dtype=np.bool_)
    if guard == "paper":
        limits, span = np.full_like(limits, np.inf), (-math.inf, math.inf)
    elif guard != "degree":
        raise ValueError(f"guard must be 'degree' or 'paper', got {guard!r}")
    low, high = 2 * span[0] - span[1], 2 * span[1] - span[0]
    _solve(sums, pairs, degrees, limits, low, high, means, values, fell_back)
    if guard == "paper":
        smallest = np.linalg.eigvalsh(sums[:, pairs])[:, 0]
        fell_back = smallest * math.log(n) <= n * math.prod(window.bandwidth) * window.integral
        values[fell_back] = 0
    return (values if np.ndim(mean) else values[:, 0]), fell_back


@cache
def _layout(d: int, degree: int) -> tuple[Integers, Integers, Floats]:
    """Where each entry of S lies in the sums, each monomial's degree, and each degree's largest inflation."""
    basis = monomials(d, degree)
    degrees = basis.sum(axis=1)
    # The orthonormal Legendre polynomial of degree k has the square 2k + 1 at the end of its interval.
    corner = np.bincount(degrees, (2.0 * basis + 1).prod(axis=1)).cumsum()
    return product_places(d, degree), degrees, HEADROOM * corner


@kernel(signature=f"void({read_only(2, 'A')}, i8[:, ::1], i8[:], f8[:], f8, f8, f8[:], f8[:, ::1], b1[:])")
def _solve(
    sums: Floats,
    pairs: Integers,
    degrees: Integers,
    limits: Floats,
    low: float,
    high: float,
    means: Floats,
    values: Floats,
    fell_back: NDArray[np.bool_],
) -> None:
    p, responses = len(pairs), len(means)
    first = pairs[-1, -1] + 1
    lower, scaled, inverse, z = np.empty((p, p)), np.empty(p), np.empty(p), np.empty(p)
    t, fit = np.empty((responses, p)), np.empty(responses)
    for q in range(len(sums)):
        total = sums[q, 0]
        fell_back[q] = not total > 1e-280
        if fell_back[q]:
            for r in range(responses):
                values[q, r] = means[r]
            continue
        inflation = 1.0
        z[0], inverse[0] = 1.0, 1 / total
        for r in range(responses):
            t[r, 0] = sums[q, first + r * p]
            values[q, r] = fit[r] = t[r, 0] / total
        for k in range(1, p):
            pivot = square = sums[q, pairs[k, k]]
            residual = 0.0
            for j in range(k):
                entry = sums[q, pairs[k, j]]
                for i in range(j):
                    entry -= scaled[i] * lower[j, i]
                scaled[j], lower[k, j] = entry, entry * inverse[j]
                pivot -= entry * lower[k, j]
                residual -= lower[k, j] * z[j]
            # A redundant monomial is left out. It costs no inflation if the query obeys the same relation.
            floor = max(COLLINEAR * square, 1e-300)
            z[k], inverse[k] = residual, 1 / pivot if pivot > floor else 0.0
            inflation += total * residual * residual / max(pivot, floor)
            for r in range(responses):
                entry = sums[q, first + r * p + k]
                for j in range(k):
                    entry -= lower[k, j] * t[r, j]
                t[r, k] = entry
                fit[r] += residual * entry * inverse[k]
            if k == p - 1 or degrees[k + 1] > degrees[k]:
                fell_back[q] = not inflation <= limits[degrees[k]]
                for r in range(responses):
                    fell_back[q] |= not low <= fit[r] <= high
                if not fell_back[q]:
                    for r in range(responses):
                        values[q, r] = fit[r]
