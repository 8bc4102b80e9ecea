"""From window sums to fitted values.

The fit is e₀ᵀS⁻¹T, with S = Σ K·UUᵀ and T = Σ K·U·Y in the basis U. Write S = L·D·Lᵀ, z = L⁻¹e₀ and
t = L⁻¹T. Then the fit is Σ z_k·t_k/D_k. The basis is ordered by degree, so the partial sums are the fits of
every lower degree, and one factorisation serves them all.

The inflation S₀₀·(S⁻¹)₀₀ = S₀₀·Σ z_k²/D_k says how well the window determines the fit: the fit lies within
√(inflation − 1) standard deviations of the window's mean response. It does not depend on the units of X or
of the weights. The default guard keeps the highest degree whose inflation is at most `HEADROOM` times that
at the corner of a uniformly filled cube. The guard "taper" has no such step: it scales down the terms of
each degree until they add no more inflation than that degree's limit adds to the one before.
"""

import math
from functools import cache
from typing import Literal

import numpy as np

from fastrates.arrays import Floats, Integers, Mask
from fastrates.compiled import kernel, read_only
from fastrates.smoothing.window import Window, monomials, product_places, sums_length

Guard = Literal["degree", "paper"]
AnyGuard = Literal[Guard, "taper"]

UNBOUNDED = (-math.inf, math.inf)
EMPTY = 1e-280
"""A window with no more weight than this is empty."""
HEADROOM = 10.0
COLLINEAR = 1e-11
"""A monomial is redundant in a window when earlier ones explain all but this share of its sum of squares."""


def local_fit(
    window: Window,
    sums: Floats,
    mean: float | Floats,
    n: int,
    guard: AnyGuard = "degree",
    span: tuple[float, float] = UNBOUNDED,
) -> tuple[Floats, Mask]:
    """Solve the local least-squares problem at each query.

    Parameters
    ----------
    window : Window
        The window that the sums were taken over.
    sums : ndarray of shape (m, sums_length(d, degree, responses))
        What `window_sums` returns.
    mean : float, or ndarray of shape (responses,)
        The answer in an empty window.
    n : int
        The size of the sample, which only the guard "paper" reads.
    guard : {"degree", "taper", "paper"}
        What becomes of a fit that its window does not determine. "paper" answers 0 unless the least
        eigenvalue of S/(n·h^d·∫K) exceeds 1/log n.
    span : (float, float)
        The range of the responses. A fit further beyond it than it is long is dropped, or by "taper" clipped.

    Returns
    -------
    values : ndarray of shape (m,), or (m, responses) if `mean` is an array
        The fits, which are not clipped to [0, 1].
    fell_back : ndarray of bool, of shape (m,)
        Whether the guard changed each fit.

    Examples
    --------
    >>> from fastrates.smoothing.sums import window_sums
    >>> X, window = np.linspace(0, 1, 11)[:, None], Window((0.3,), degree=1)
    >>> sums = window_sums(window, np.array([[0.25], [9.0]]), [(X, 2 * X[:, 0])])
    >>> local_fit(window, sums, mean=1.0, n=11)
    (array([0.5, 1. ]), array([False,  True]))
    """
    values, fell_back, _ = _solved(window, sums, np.atleast_1d(mean), guard, span, 0)
    if guard == "paper":
        pairs = product_places(window.d, window.degree)
        blocks = np.array_split(sums, 1 + (len(sums) * pairs.size >> 22))
        smallest = np.concatenate([np.linalg.eigvalsh(block[:, pairs])[:, 0] for block in blocks])
        fell_back = smallest * math.log(n) <= n * math.prod(window.bandwidth) * window.integral
        values[fell_back] = 0
    return (values if np.ndim(mean) else values[:, 0]), fell_back


def local_polynomials(
    window: Window, sums: Floats, responses: int, guard: AnyGuard, span: tuple[float, float] = UNBOUNDED
) -> tuple[Floats, Floats]:
    """The guarded polynomial at each query, and the weights behind its value there.

    The parameters are those of `local_fit`, but "paper" leaves the polynomial unguarded.

    Returns
    -------
    coefficients : ndarray of shape (m, responses, p)
        Of the p `monomials` of u. They are 0 in an empty window.
    a : ndarray of shape (m, p)
        S⁻¹e₀, so that the fit is Σ K(u)·(a·U(u))·Y. It is 0 in an empty window.
    """
    coefficients = _solved(window, sums, np.zeros(responses), guard, span, len(sums))[2]
    return coefficients[:, :-1], coefficients[:, -1]


def fit_range(span: tuple[float, float]) -> tuple[float, float]:
    """The span of the responses, with its own length added at each end."""
    return 2 * span[0] - span[1], 2 * span[1] - span[0]


def _solved(
    window: Window, sums: Floats, means: Floats, guard: AnyGuard, span: tuple[float, float], polynomials: int
) -> tuple[Floats, Mask, Floats]:
    pairs, degrees, limits = _layout(window.d, window.degree)
    if sums.shape[1:] != (sums_length(window.d, window.degree, len(means)),):
        raise ValueError(f"sums of shape {sums.shape} do not belong to {window}")
    if guard == "paper":
        limits, span = limits + np.inf, UNBOUNDED
    values, fell_back = np.full((len(sums), len(means)), means, np.float64), np.ones(len(sums), np.bool_)
    coefficients = np.zeros((polynomials, len(means) + 1, len(degrees)))
    _solve(sums, pairs, degrees, limits, guard == "taper", *fit_range(span), values, fell_back, coefficients)
    return values, fell_back, coefficients


@cache
def _layout(d: int, degree: int) -> tuple[Integers, Integers, Floats]:
    """Where each entry of S lies in the sums, each monomial's degree, and each degree's largest inflation."""
    basis = monomials(d, degree)
    degrees = basis.sum(axis=1)
    # The orthonormal Legendre polynomial of degree k has the square 2k + 1 at the end of its interval.
    corner = np.bincount(degrees, (2.0 * basis + 1).prod(axis=1)).cumsum()
    return product_places(d, degree), degrees, HEADROOM * corner


@kernel(
    f"void({read_only(2, 'A')}, i8[:, ::1], i8[::1], f8[::1], b1, f8, f8, f8[:, ::1], b1[::1], f8[:, :, ::1])"
)
def _solve(
    sums: Floats,
    pairs: Integers,
    degrees: Integers,
    limits: Floats,
    taper: bool,
    low: float,
    high: float,
    values: Floats,
    fell_back: Mask,
    coefficients: Floats,
) -> None:
    """Overwrite the outputs of every window that is not empty."""
    p, responses = len(pairs), values.shape[1]
    first = pairs[-1, -1] + 1
    lower, scaled, inverse, z = np.empty((p, p)), np.empty(p), np.empty(p), np.ones(p)
    t, fit = np.empty((responses, p)), np.empty(responses)
    shares = np.ones(len(limits))  # how much of each degree's terms the answer holds
    for q in range(len(sums)):
        total = sums[q, 0]
        if not total > EMPTY:
            continue
        fell_back[q], inverse[0], inflation = False, 1 / total, 0.0
        for r in range(responses):
            t[r, 0] = sums[q, first + r * p]
            values[q, r], fit[r] = t[r, 0] / total, 0.0
        for k in range(1, p):
            pivot = square = sums[q, pairs[k, k]]
            residual, degree = 0.0, degrees[k]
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
            if k < p - 1 and degrees[k + 1] == degree:
                continue

            # A degree is complete, and `fit` holds the terms that the answer has not taken in yet.
            if taper:
                excess, inflation = inflation / (limits[degree] - limits[degree - 1]), 0.0
                fell_back[q] |= not excess <= 1
                shares[degree] = 1.0 if excess <= 1 else 1 / math.sqrt(excess) if excess < math.inf else 0.0
            else:
                fell_back[q] = not 1 + inflation <= limits[degree]
                for r in range(responses):
                    fell_back[q] |= not low <= values[q, r] + fit[r] <= high
                shares[degree] = not fell_back[q]
                if fell_back[q]:
                    continue
                for j in range(degree):
                    shares[j] = 1.0
            for r in range(responses):
                value = values[q, r] + (shares[degree] * fit[r] if shares[degree] else 0.0)
                values[q, r], fit[r] = min(max(value, low), high) if k == p - 1 else value, 0.0
        for r in range(responses + 1 if len(coefficients) else 0):
            for k in range(p - 1, -1, -1):
                if shares[degrees[k]]:
                    coefficients[q, r, k] += (
                        shares[degrees[k]] * inverse[k] * (t[r, k] if r < responses else z[k])
                    )
                    for j in range(k):
                        coefficients[q, r, j] -= lower[k, j] * coefficients[q, r, k]
