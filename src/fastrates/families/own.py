"""A user's family, which offers only `sample_x(rng, n)` and `eta(X)`.

Its evaluation points come from a fresh pool of draws, sorted by |g|. A uniform level picks a uniform member
of the pool, which is a draw of X, so the measurement is unbiased on any support.
"""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from math import nan
from typing import Any

import numpy as np
from numpy.random import Generator

from fastrates.arrays import Floats
from fastrates.families.base import Estimate, Family, NoSuchMember
from fastrates.families.strata import dyadic_strata
from fastrates.usercode.building import built_family
from fastrates.usercode.sessions import forget
from fastrates.usercode.snapshot import UserClass

POOL_PER_POINT = 8
LARGEST_POOL = 2**20


@dataclass(frozen=True, kw_only=True)
class OwnFamily(Family):
    alpha: float = nan
    beta: float = nan
    code: UserClass
    params: dict[str, Any] = field(default_factory=dict, hash=False)

    version = "own_family/1"
    on_unit_cube = False

    def __post_init__(self) -> None:
        try:
            with self._own():
                pass
        except NoSuchMember:
            raise
        except (Exception, SystemExit) as error:
            call = f"{self.name}(alpha=, beta=, d={''.join(f', {key}=' for key in self.params)})"
            raise ValueError(f"{call} raised {type(error).__name__}: {error}") from error

    def _own(self) -> AbstractContextManager[Any]:
        return built_family(self.code, {"alpha": self.alpha, "beta": self.beta, "d": self.d}, self.params)

    def rebuild(self) -> None:
        """Build the user's object again, as another process would."""
        forget(self.code)

    @property
    def name(self) -> str:
        return self.code.name

    @property
    def title(self) -> str:
        return self.name

    def bayes_estimate(self) -> Estimate:
        return Family.bayes_estimate(replace(self, n=2))  # the user's class never sees n

    def g(self, X: Floats) -> Floats:
        # A copy, since an `eta` that works in place would otherwise change the sample.
        with self._own() as own:
            eta = np.asarray(own.eta(X.copy(order="K")), dtype=float)
        if eta.shape not in ((len(X),), (len(X), 1)):
            raise ValueError(f"{self.name}.eta returned shape {eta.shape}; it must return ({len(X)},)")
        if not (eta.min() >= 0 and eta.max() <= 1):
            outside = eta[~((eta >= 0) & (eta <= 1))][0]
            raise ValueError(f"{self.name}.eta returned {outside:g}; a probability must lie in [0, 1]")
        return eta.reshape(-1) - 0.5

    def sample_x(self, rng: Generator, size: int) -> Floats:
        with self._own() as own:
            X = np.array(own.sample_x(rng, size), dtype=float, order="F")
        if X.shape != (size, self.d) and (X.shape, self.d) != ((size,), 1):
            raise ValueError(f"{self.name}.sample_x returned shape {X.shape}; it must return {size, self.d}")
        if not np.isfinite(X).all():
            raise ValueError(f"{self.name}.sample_x returned NaN or inf; every value must be finite")
        return X.reshape(size, self.d)

    def _pool_size(self, points: int) -> int:
        return max(POOL_PER_POINT * points, min(self.n, LARGEST_POOL))

    def strata(self, count: int) -> Floats:
        # Strata much finer than the pool would pick the same draw again and again.
        resolved = count / POOL_PER_POINT / self._pool_size(count)
        return dyadic_strata(count, core=max(self.core, resolved))

    def place(self, v: Floats, rng: Generator) -> Floats:
        pool = self.sample_x(rng, self._pool_size(len(v)))
        distance = np.abs(self.g(pool))
        distance[distance == 0] = 1  # no mistake can be made where η = 1/2
        ranks = np.minimum(v * len(pool), len(pool) - 1).astype(np.intp)
        return pool[np.argsort(distance)[ranks]]

    def probe(self) -> Floats:
        pool = self.sample_x(np.random.default_rng(0), 2**14)
        return pool[np.abs(self.g(pool)).argmin()]
