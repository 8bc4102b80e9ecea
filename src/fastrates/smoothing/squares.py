"""The moments Σ K(u)²·u^a·w of each window, which standard errors need, from ordinary window sums.

The square of the uniform kernel is itself, and that of a Gaussian is a narrower Gaussian. The Epanechnikov
kernel is a polynomial inside its window, so its moments of higher degree supply the second factor.
"""

import math
from dataclasses import replace

import numpy as np

from fastrates.arrays import Floats
from fastrates.smoothing.plan import MAX_UNROLLED
from fastrates.smoothing.sums import window_sums
from fastrates.smoothing.window import MAX_DEGREE, Window, monomials, sums_length


def can_square(window: Window) -> bool:
    """Whether the moments that it takes are few enough to sum quickly."""
    degree = window.degree + len(_factors(window))
    return degree <= MAX_DEGREE and sums_length(window.d, degree) <= MAX_UNROLLED


def squared_moments(window: Window, queries: Floats, X: Floats, weights: Floats) -> Floats:
    """A row for each query, with a column for each monomial up to twice the degree."""
    d, factors = window.d, _factors(window)
    degree, shrink = window.degree + len(factors), math.sqrt(0.5) if window.kernel == "gaussian" else 1
    summed = replace(window, degree=degree, bandwidth=tuple(shrink * h for h in window.bandwidth))
    moments = window_sums(summed, queries, [(X, np.zeros(len(X)), weights)])
    place = {tuple(a): index for index, a in enumerate(monomials(d, 2 * degree).tolist())}
    for features in factors:
        degree -= 1
        exponents, squares = monomials(d, 2 * degree), 2 * np.eye(d, dtype=np.int64)[features]
        raised = (moments[:, [place[tuple(a)] for a in exponents + square]] for square in squares)
        moments = moments[:, : len(exponents)] - sum(raised)
    exponents = monomials(d, 2 * degree)
    return moments[:, : len(exponents)] * shrink ** exponents.sum(axis=1)


def _factors(window: Window) -> list[list[int]]:
    """The features in each factor 1 − Σu² of the kernel."""
    if window.kernel != "epanechnikov":
        return []
    features = list(range(window.d))
    return [features] if window.kernel_form == "spherical" else [[j] for j in features]
