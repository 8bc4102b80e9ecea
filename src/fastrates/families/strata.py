"""Designs on the unit cube that spread evaluation points evenly and leave every average unbiased."""

from functools import lru_cache
from itertools import count, islice

import numpy as np
from numpy.random import Generator

from fastrates.arrays import Floats

EVEN_SHARE = 0.2
DEEPEST_CORE = 1e-14  # closer to the boundary than this, a coordinate near 1/2 has no digits left


def dyadic_strata(strata: int, core: float) -> Floats:
    """Edges from 0 to 1 that give each dyadic shell of levels above `core` the same number of strata.

    A fifth of the strata are spread evenly instead, for the errors that live far from the boundary.
    """
    core = np.fmax(core, DEEPEST_CORE)  # it is NaN where α is not declared
    progress = np.linspace(0, 1, 1024)
    levels = core * np.expm1(progress * np.log1p(1 / core))
    levels[-1] = 1
    return np.interp(np.linspace(0, 1, strata + 1), progress + EVEN_SHARE * (levels - progress), levels)


def shifted_lattice(rng: Generator, size: int, dimensions: int) -> Floats:
    """Shape (dimensions, size). Each column is uniform on the cube, and neighbouring columns lie apart."""
    u = _lattice(size, dimensions) + rng.random((dimensions, 1))
    u -= np.floor(u)
    return u


@lru_cache(maxsize=16)
def _lattice(size: int, dimensions: int) -> Floats:
    primes = (p for p in count(2) if all(p % divisor for divisor in range(2, p)))
    return np.sqrt(list(islice(primes, dimensions)))[:, None] * np.arange(size, dtype=float) % 1.0
