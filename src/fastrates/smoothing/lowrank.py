"""The Gaussian kernel along one feature, as a product of three small matrices.

The feature is cut into panels of equal width. For a query x in one panel and a point X in the panel k places
further on, with u = X − x in bandwidths,

    K(u)·u^a = T(x)ᵀ·query[a]·transfers[k]·pointᵀ·T(X) + error,

where T holds the Chebyshev polynomials of the position within a panel. The matrices come from interpolating
at Chebyshev nodes, and dropping the singular vectors that are negligible. `point` and `transfers` serve
every exponent a, so one pass over the sample gives all the window sums.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebpts2, chebvander

from fastrates.arrays import Floats

NEGLIGIBLE = (1e-13, 1.5e-14, 2e-15)
"""Singular values below this share of the largest are dropped. A higher degree needs more digits."""


class Factors(NamedTuple):
    query: Floats
    transfers: Floats
    point: Floats
    largest: Floats
    """For each exponent a, the largest value of |K(u)·u^a|."""
    sizes: Floats
    """For each k, the largest |K(u)·u^a| between those two panels, as a share of `largest[a]`.

    Each is a matrix of one entry, so that they can be applied as `transfers` are.
    """
    errors: Floats
    """For each k, a bound on the error, in the same units."""


def expected_rank(width: Floats, degree: int) -> Floats:
    """Roughly the order of the matrices in `transfers`."""
    return 2 + 2 * degree + 6.5 * np.sqrt(width) + 1.85 * width


@lru_cache(maxsize=256)
def factorise(width: float, band: int, degree: int) -> Factors:
    """The factors for exponents up to 2·degree, and for k from −band to band."""
    count = math.ceil(8 + 2 * degree + 7 * math.sqrt(width) + 2 * width)
    nodes = chebpts1(count)
    values = _kernel_values(nodes, width, band, degree)
    largest = np.abs(values).max(axis=(0, 2, 3))
    values /= largest[:, None, None]
    left = _leading_vectors(values.transpose(1, 2, 0, 3).reshape(len(largest) * count, -1), degree)
    right = _leading_vectors(values.reshape(-1, count).T, degree)
    transfers = left.T @ values.reshape(len(values), -1, count) @ right
    interpolation = np.linalg.inv(chebvander(nodes, count - 1))
    query, point = interpolation @ left.reshape(len(largest), count, -1), interpolation @ right

    # The error is a polynomial of degree below `count` in each position, but for terms far below rounding.
    # On twice as many Chebyshev points, such a polynomial reaches at least half of its maximum.
    probes = chebpts2(2 * count + 1)
    exact = _kernel_values(probes, width, band, degree) / largest[:, None, None]
    basis = chebvander(probes, count - 1)
    error = basis @ query @ transfers[:, None] @ (basis @ point).T - exact
    sizes, errors = (np.abs(array).max(axis=(1, 2, 3))[:, None, None] for array in (exact, 2 * error))
    return Factors(query * largest[:, None, None], transfers, point, largest, sizes, errors)


def _kernel_values(positions: Floats, width: float, band: int, degree: int) -> Floats:
    """K(u)·u^a by k, a, the position of x and the position of X. A panel runs from −1 to 1."""
    u = width * (np.arange(-band, band + 1)[:, None, None] + (positions - positions[:, None]) / 2)
    return np.stack([np.exp(-u * u / 2), *[u] * (2 * degree)], axis=1).cumprod(axis=1)


def _leading_vectors(matrix: Floats, degree: int) -> Floats:
    vectors, singular, _ = np.linalg.svd(matrix, full_matrices=False)
    return vectors[:, singular > NEGLIGIBLE[min(degree, 2)] * singular[0]]
