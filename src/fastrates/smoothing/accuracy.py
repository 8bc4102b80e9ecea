"""Decide which window sums from a fast transform are accurate enough to keep.

A transform's error is in proportion to the points near a window, whether or not they have weight in it. That
is harmless in a well-filled window, but not in a thin tail, or where features are tied or nearly collinear.
So a row of sums is kept only if its error is a negligible share of the least eigenvalue of its matrix
S = Σ K·UUᵀ. A sum of rows that pass has the same property.
"""

from typing import NamedTuple

import numpy as np

from fastrates.arrays import Floats, Mask
from fastrates.smoothing.binning import Bins
from fastrates.smoothing.summand import Pieces, Summand
from fastrates.smoothing.window import monomials, product_places

TOLERANCE = 2.5e-10
"""A bound is reached only if all points err fully and alike. Usual errors are below 1e-3 of it."""
EPSILON = 2.0**-52
FLOATS_AT_ONCE = 1 << 16
"""Working arrays of about this size stay in the cache."""


class Transformed(NamedTuple):
    """The sum with exponent a in row q is off by at most errors[q]·Π_j scales[j, a_j]."""

    sums: Floats
    errors: Floats
    scales: Floats
    left_out: Pieces
    """Points that are in none of the sums."""
    places: Bins
    """The row of each query."""


def is_accurate(summand: Summand, transformed: Transformed) -> Mask:
    """Whether S stays positive definite when its diagonal is lowered by the error over `TOLERANCE`."""
    sums, errors, scales, *_ = transformed
    places, squares = product_places(summand.d, summand.degree), 2 * monomials(summand.d, summand.degree)
    margins = scales[np.arange(summand.d), squares].prod(axis=1) / TOLERANCE
    accurate, step = np.ones(len(sums), dtype=np.bool_), 1 + FLOATS_AT_ONCE // places.size
    with np.errstate(all="ignore"):
        for block in (slice(start, start + step) for start in range(0, len(sums), step)):
            S = np.ascontiguousarray(sums[block].T)[places]
            for k, margin in enumerate(margins):
                pivot = S[k, k] - margin * errors[block]
                accurate[block] &= pivot > 0
                S[k + 1 :, k + 1 :] -= S[k, k + 1 :, None] * (S[k, k + 1 :] / pivot)
    return accurate
