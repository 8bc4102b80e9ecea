"""A user's family, which offers only `sample_x(rng, n)` and `eta(X)`."""

import pickle
from collections.abc import Hashable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from hashlib import sha256
from math import nan
from typing import Any

import numpy as np
from numpy.random import Generator

from fastrates.arrays import Floats
from fastrates.families.base import Family, NoSuchMember
from fastrates.usercode.building import built_family
from fastrates.usercode.snapshot import UserClass
from fastrates.usercode.tracking import generation


@dataclass(frozen=True, kw_only=True)
class OwnFamily(Family):
    alpha: float = nan
    beta: float = nan
    code: UserClass
    params: dict[str, Any] = field(default_factory=dict, hash=False)

    version = "own_family/2"
    on_unit_cube = False

    def __post_init__(self) -> None:
        try:
            with self._own():
                pass
        except NoSuchMember:
            raise
        except (Exception, SystemExit) as error:
            raise ValueError(f"building {self.name} raised {type(error).__name__}: {error}") from error

    def _own(self) -> AbstractContextManager[Any]:
        return built_family(self.code, {"alpha": self.alpha, "beta": self.beta, "d": self.d}, self.params)

    @property
    def name(self) -> str:
        return self.code.name

    @property
    def title(self) -> str:
        return self.name

    @property
    def law(self) -> Hashable:
        """The user's class sees n only through its params."""
        settings = repr((self.alpha, self.beta, self.d)).encode() + pickle.dumps(self.params)
        return generation(self.code), self.code.package, sha256(settings).digest()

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
