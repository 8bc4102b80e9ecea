"""The rule that streams a sample through the smoothing engine, shared by every estimator with a window."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from itertools import islice
from math import comb
from operator import add
from typing import Any, ClassVar, Self

import numpy as np

from fastrates.arrays import Chunks, Floats
from fastrates.estimators.base import Asymptotics, Prediction, Rule
from fastrates.estimators.far_windows import FarTerms, far_terms, merged, weights_of
from fastrates.families.base import Family
from fastrates.families.gap import Gap
from fastrates.problems.zero_one import ZERO_ONE
from fastrates.smoothing.solve import Guard, local_fit, local_polynomials
from fastrates.smoothing.window import Kernel, KernelForm, Window, sums_length

HELD_CHUNKS = 8
"""The Gaussian kernel holds so many chunks at once, in case some window turns out to be far from them."""

_window = lru_cache(maxsize=64)(Window)
"""Checking a window's settings would take a twentieth of a small replicate."""


@dataclass(frozen=True)
class Totals:
    """The window sums of a part of the sample, with its size and the sum of each response."""

    sums: Floats
    n: int
    ones: Floats
    far: FarTerms

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(
            self.sums + other.sums, self.n + other.n, self.ones + other.ones, merged(self.far, other.far)
        )

    def of_queries(self, start: int, stop: int) -> "Totals":
        far = {query - start: terms for query, terms in self.far.items() if start <= query < stop}
        return replace(self, sums=self.sums[start:stop], far=far)


@dataclass(frozen=True)
class WindowFit(Rule):
    """A local polynomial with one bandwidth for all features."""

    bandwidth: float
    degree: int = 0
    kernel: Kernel = "epanechnikov"
    kernel_form: KernelForm = "product"
    guard: Guard = "degree"

    version = "window_fit/1"
    centred: ClassVar[bool] = True
    """Whether each window lies symmetrically about its query."""

    @property
    def is_linear(self) -> bool:
        return True

    def is_predictable(self, d: int) -> bool:
        # With more dimensions or coefficients, too few quadrature nodes fall inside the support.
        return self.centred and self.guard == "degree" and d <= 6 and comb(d + self.degree, d) <= 35

    def exact_decay(self, family: Family) -> float:
        is_box = (
            self.centred and self.kernel == "uniform" and (self.kernel_form == "product" or family.d == 1)
        )
        is_vote = (self.degree, self.guard, family.problem) == (0, "degree", ZERO_ONE)
        if is_box and is_vote and isinstance(family, Gap):
            return family.vote_decay(self.window(family.d).bandwidth)
        return np.nan

    def design_spread(self, family: Family) -> float:
        # With N Poisson points in the window, the chance of a mistake is about (1 − s)^N.
        return family.label_gain if isinstance(family, Gap) else np.nan

    def window(self, d: int) -> Window:
        return _window((self.bandwidth,) * d, self.degree, self.kernel, self.kernel_form)

    def centres(self, queries: Floats, seed: int) -> Floats:
        """The centre of each query's window."""
        return queries

    def has_far_windows(self, family: Family | None) -> bool:
        is_dense = family and family.on_unit_cube and family.n * min(1, 10 * self.bandwidth) ** family.d > 20
        return self.kernel == "gaussian" and not is_dense

    def summarise(self, chunks: Chunks, queries: Floats, seed: int) -> Totals:
        from fastrates.smoothing.sums import window_sums

        window, centres, chunks = self.window(queries.shape[1]), self.centres(queries, seed), iter(chunks)

        def totals(part: Chunks) -> Totals:
            n, ones = 0, np.zeros(1)

            def counted() -> Iterator[tuple[Floats, Floats]]:
                nonlocal n, ones
                for X, y in part:
                    n, ones = n + len(y), ones + y.sum(axis=0)
                    yield X, y

            sums = window_sums(window, centres, counted())
            far = far_terms(self.bandwidth, centres, sums[:, 0], part) if isinstance(part, list) else {}
            return Totals(sums, n, ones, far)

        if self.kernel != "gaussian" or self.guard == "paper":
            return totals(chunks)
        return reduce(add, map(totals, iter(lambda: list(islice(chunks, HELD_CHUNKS)), [])))

    def _fits(self, summary: Totals, d: int) -> tuple[Floats, Any]:
        """At each query, the fit of each response, and whether it fell back."""
        fits, fell_back = local_fit(
            self.window(d), summary.sums, summary.ones / summary.n, summary.n, self.guard
        )
        for query, terms in summary.far.items():
            fits[query], fell_back[query] = weights_of(terms) @ terms[:, 1:], self.degree > 0
        return fits, fell_back

    def predict(self, summary: Totals, queries: Floats, seed: int) -> Prediction:
        fits, fell_back = self._fits(summary, queries.shape[1])
        # Of two responses, the second is η itself.
        return Prediction(fits if fits.shape[1] > 2 else fits[:, 0], fell_back)

    def smoother(self, summary: Totals, d: int) -> tuple[Floats, Floats]:
        """At each query: the fit of the last response, and the coefficients of the polynomial p.

        A fit gives each point the weight K(u)·p(u). A window that is empty or refused has p = 0.
        """
        fits, refused = self._fits(summary, d)
        coefficients = local_polynomials(self.window(d), summary.sums, len(summary.ones), self.guard)[1]
        return fits[:, -1].copy(), coefficients * ~(refused & (self.guard == "paper"))[:, None]

    def asymptotics(self, family: Family, extent: float = 1) -> Asymptotics:
        # Odd terms cancel in a window that is symmetric about its query, if the density is smooth.
        order = self.degree + 1 + (self.centred and not family.on_unit_cube and self.degree % 2 == 0)
        # The paper's guard refuses windows at the edge up to any n within reach.
        kind = {"regular": self.guard != "paper", "local_polynomial": self.centred}
        return Asymptotics.of_average(family, self.bandwidth / extent, order, **kind)

    def resized(self, family: Family, size: int, widened: float) -> Self:
        # No guard binds in the limit.
        return replace(self, bandwidth=self.bandwidth * widened, guard="degree")

    def covered(self, d: int, gaussian_reach: float, extent: float = 1) -> float:
        """The mean share of a cube of side `extent` that lies within reach of a query."""
        reach = self.bandwidth / extent * (gaussian_reach if self.kernel == "gaussian" else 1)
        return (1 - max(0.0, 1 - reach) ** 2) ** d

    def worthwhile_queries(self, n: int, d: int) -> int:
        if d == 1:
            # The literal guard errs where it refuses a window, so the labels add next to no noise.
            return max(2048, n // 8) * (self.guard == "paper")
        return int(min(n / 200, 200 / (self.covered(d, 8) * sums_length(d, self.degree) + 1e-9)))
