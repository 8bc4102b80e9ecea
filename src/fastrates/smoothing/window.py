"""The window of a local polynomial: its kernel, its bandwidth and its basis.

With u = (X − x)/bandwidth, the fit at x depends on the sample only through one row of window sums:
Σ K(u)·u^a for every |a| ≤ 2·degree, then Σ K(u)·u^a·Y for every |a| ≤ degree and each response Y.
Both parts follow the order of `monomials`. Every kernel is scaled to K(0) = 1.
"""

import math
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement
from numbers import Integral
from typing import Literal, get_args

import numpy as np

from fastrates.arrays import Floats, Integers

Kernel = Literal["epanechnikov", "uniform", "gaussian"]
KernelForm = Literal["product", "spherical"]
Scales = tuple[float, ...]
"""A length along each feature."""
Chunk = tuple[Floats, ...]
"""Some rows of a sample, as (X, Y) or (X, Y, weights)."""

MAX_DEGREE = 10
"""Beyond this, the normal equations in a monomial basis lose every digit."""
MAX_COEFFICIENTS = 300
MOST_BINNED_FEATURES = 6
"""With more features, no summary of a bin's points is cheaper than scanning them."""
BATCH_ROWS = 1 << 18
"""Enough points to fill fine bins, and few enough to sort within the cache."""
UNIT_BALL = 1 + 4e-15
"""The largest |u|² in the closed ball: rounding must not push out a lattice point at distance exactly h."""


@dataclass(frozen=True)
class Window:
    """The kernel, the bandwidth and the basis of a local polynomial.

    Parameters
    ----------
    bandwidth : tuple of float
        One for each feature, in its units.
    degree : int
        The total degree of the polynomial.
    kernel : {"epanechnikov", "uniform", "gaussian"}
        1 − u² or 1 on |u| ≤ 1, or exp(−u²/2).
    kernel_form : {"product", "spherical"}
        A product over the features, or a function of the Euclidean length of u.

    Examples
    --------
    >>> Window((0.2, 0.5), degree=1).weights(np.array([[0.5, 0.0], [0.5, 1.0]]))
    array([0.75, 0.  ])
    """

    bandwidth: Scales
    degree: int
    kernel: Kernel = "epanechnikov"
    kernel_form: KernelForm = "product"

    def __post_init__(self) -> None:
        if not self.bandwidth or not all(0 < h < math.inf for h in self.bandwidth):
            raise ValueError(f"bandwidth must be positive and finite, got {self.bandwidth}")
        for name, choices in (("kernel", get_args(Kernel)), ("kernel_form", get_args(KernelForm))):
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {', '.join(choices)}, got {getattr(self, name)!r}")
        check_basis(self.d, self.degree)

    @property
    def d(self) -> int:
        return len(self.bandwidth)

    @property
    def spherical(self) -> bool:
        """Whether K depends on |u| alone, as the Gaussian does in either form."""
        return self.kernel == "gaussian" or self.kernel_form == "spherical"

    @property
    def integral(self) -> float:
        """∫K(u) du."""
        d = self.d
        if self.kernel == "gaussian":
            return (2 * math.pi) ** (d / 2)
        if self.kernel_form == "product":
            return (2.0 if self.kernel == "uniform" else 4 / 3) ** d
        ball = math.exp(d / 2 * math.log(math.pi) - math.lgamma(d / 2 + 1))
        return ball if self.kernel == "uniform" else ball * 2 / (d + 2)

    def weights(self, u: Floats) -> Floats:
        """K(u), for u of shape (..., d)."""
        squares = np.square(u)
        if self.spherical:
            squares = squares.sum(axis=-1, keepdims=True)
        if self.kernel == "gaussian":
            return np.exp(-0.5 * squares[..., 0])
        if self.kernel == "uniform":
            return np.where((squares <= (UNIT_BALL if self.spherical else 1)).all(axis=-1), 1.0, 0.0)
        return np.maximum(1 - squares, 0).prod(axis=-1)


def check_basis(d: int, degree: int) -> None:
    """Refuse a basis that is too large to fit, before anything is built for it."""
    if isinstance(degree, bool) or not isinstance(degree, Integral) or not 0 <= degree <= MAX_DEGREE:
        raise ValueError(f"degree must be a whole number from 0 to {MAX_DEGREE}, got {degree!r}")
    if (count := math.comb(d + degree, degree)) > MAX_COEFFICIENTS:
        raise ValueError(
            f"a polynomial of degree {degree} in {d} features has {count:,} coefficients, and the limit is "
            f"{MAX_COEFFICIENTS}: lower the degree or use fewer features"
        )


@cache
def monomials(d: int, degree: int) -> Integers:
    """The exponents of every monomial of total degree ≤ `degree`, a row each, by rising degree."""
    factors = (f for total in range(degree + 1) for f in combinations_with_replacement(range(d), total))
    exponents = np.array([np.bincount(np.array(f, dtype=np.int64), minlength=d) for f in factors])
    exponents.setflags(write=False)
    return exponents


@cache
def product_places(d: int, degree: int) -> Integers:
    """Entry (i, j) is the place in a row of sums of the product of monomials i and j of the basis."""
    basis = monomials(d, degree)
    place = {row.tobytes(): index for index, row in enumerate(monomials(d, 2 * degree))}
    return np.array([[place[row.tobytes()] for row in basis + a] for a in basis])


def working_bytes(d: int, degree: int, n: int, queries: int, responses: int = 1) -> int:
    """At most what `window_sums` takes, with its result, for n points that arrive in short chunks."""
    length = sums_length(d, degree, responses)
    # A fast transform holds two more copies of the sums, and two arrays of bins of up to 64 MB each.
    transform = 2 * queries * length + (1 << 24) if d <= MOST_BINNED_FEATURES else 0
    # The Gaussian kernel keeps the sums of earlier batches apart.
    sums = queries * length * (1 if n <= BATCH_ROWS else 2)
    return 8 * (sums + transform + 4 * queries * (d + 4) + 5 * min(n, 2 * BATCH_ROWS) * (d + responses + 1))


def sums_length(d: int, degree: int, responses: int = 1) -> int:
    """The number of window sums at one query."""
    return math.comb(d + 2 * degree, d) + responses * math.comb(d + degree, d)
