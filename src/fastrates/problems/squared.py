"""`squared`: regression. The best action is η(x) = E[Y | X = x], and the regret is the squared error."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from fastrates.arrays import Floats
from fastrates.compiled import kernel, read_only
from fastrates.problems.base import REAL, Problem


@dataclass(frozen=True, kw_only=True)
class Squared(Problem):
    noise: float | None = field(default=None, repr=False)
    """The study's σ, for Y = η(X) + σ·N(0, 1)."""
    drawn_by_family: bool = field(default=False, repr=False)
    """Whether the family has responses of its own. With neither these nor noise, Y is a label."""

    version = "squared/1"
    actions = ()

    @property
    def classes(self) -> int:
        return 2 if self.noise is None and not self.drawn_by_family else REAL

    def with_classes(self, count: int) -> Problem:
        if count > 2:
            raise ValueError(
                f"squared needs one number for η, and the family has {count} classes; use zero_one"
            )
        if count == REAL and self.noise is not None:
            raise ValueError("the family draws its own responses with sample_y; leave out noise")
        return replace(self, drawn_by_family=count == REAL)

    def responses(self, g: Floats, rng: Generator) -> Floats:
        if self.noise is None:
            return super().responses(g, rng)
        return _noisy(g, self.noise, rng)

    def variances(self, y: Floats, eta: Floats) -> Floats:
        """Var(Y | X) at each point of a sample, or where that is not known an unbiased estimate of it."""
        return (y - eta) ** 2 if self.drawn_by_family else self.least_loss(eta - 0.5)

    def clipped(self, estimate: Floats) -> Floats:
        """No estimate is clipped, even with labels, so that a linear rule stays linear."""
        return estimate

    def decide(self, estimate: Floats, seed: int = 0) -> Any:
        return estimate

    def regret(self, g: Floats, actions: Any) -> Floats:
        return (actions - 0.5 - g) ** 2

    def least_loss(self, g: Floats) -> Floats:
        return 0.25 - g * g if self.noise is None else np.full(len(g), self.noise**2)

    def greatest_excess(self, bayes_risk: float) -> float:
        return np.inf

    def margin(self, g: Floats) -> Floats:
        return np.ones(len(g))


@kernel(f"f8[::1]({read_only(1, 'A')}, f8, npy_rng)")
def _noisy(g: Floats, noise: float, rng: Generator) -> Floats:
    """Numba draws the same normal values as NumPy, over twice as fast."""
    y = np.empty(len(g))
    for i in range(len(g)):
        y[i] = rng.standard_normal() * noise + g[i] + 0.5
    return y
