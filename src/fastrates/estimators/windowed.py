"""The rule that streams a sample through the smoothing engine, shared by every estimator with a window."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil, comb, log2
from typing import Self

import numpy as np

from fastrates.arrays import Chunks, Floats
from fastrates.estimators.base import Prediction, Rule, plug_in
from fastrates.families.base import Family
from fastrates.families.gap import Gap
from fastrates.smoothing.solve import Guard, local_fit, local_polynomials
from fastrates.smoothing.window import Kernel, KernelForm, Window, sums_length, working_bytes


@dataclass(frozen=True)
class Totals:
    """The window sums of a part of the sample, with its size and the sum of each response."""

    sums: Floats
    n: int
    ones: Floats

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(self.sums + other.sums, self.n + other.n, self.ones + other.ones)


@dataclass(frozen=True)
class WindowFit(Rule):
    bandwidth: float | tuple[float, ...]
    degree: int = 0
    kernel: Kernel = "epanechnikov"
    kernel_form: KernelForm = "product"
    guard: Guard = "degree"

    version = "window_fit/1"

    @property
    def is_linear(self) -> bool:
        return True

    def is_predictable(self, d: int) -> bool:
        # With more dimensions or coefficients, too few quadrature nodes fall inside the support.
        return self.guard == "degree" and d <= 6 and comb(d + self.degree, d) <= 35

    def exact_decay(self, family: Family) -> float:
        flat = self.kernel == "uniform" and (self.kernel_form == "product" or family.d == 1)
        if isinstance(family, Gap) and flat and (self.degree, self.guard) == (0, "degree"):
            return family.vote_decay(self.window(family.d).bandwidth)
        return np.nan

    def design_spread(self, family: Family) -> float:
        # With N Poisson points in the window, the chance of a mistake is about (1 − s)^N.
        return family.label_gain if isinstance(family, Gap) else np.nan

    def window(self, d: int) -> Window:
        bandwidth = self.bandwidth if isinstance(self.bandwidth, tuple) else (self.bandwidth,) * d
        return Window(bandwidth, self.degree, self.kernel, self.kernel_form)

    def centres(self, queries: Floats, seed: int) -> Floats:
        """The centre of each query's window."""
        return queries

    def summarise(self, chunks: Chunks, queries: Floats, seed: int) -> Totals:
        from fastrates.smoothing.sums import window_sums

        n, ones = 0, np.zeros(1)

        def counted() -> Iterator[tuple[Floats, Floats]]:
            nonlocal n, ones
            for X, y in chunks:
                n, ones = n + len(y), ones + y.sum(axis=0)
                yield X, y

        sums = window_sums(self.window(queries.shape[1]), self.centres(queries, seed), counted())
        return Totals(sums, n, ones)

    def predict(self, summary: Totals, queries: Floats, seed: int) -> Prediction:
        window = self.window(queries.shape[1])
        sums = summary.sums[:, : sums_length(window.d, self.degree)]
        return plug_in(*local_fit(window, sums, summary.ones[0] / summary.n, summary.n, self.guard))

    def smoother(self, summary: Totals, d: int, count: int) -> tuple[Floats, Floats]:
        """At the first queries: the fit of the last response, and the coefficients of the polynomial p.

        A fit gives each point the weight K(u)·p(u). A window that is empty or refused has p = 0.
        """
        window, sums = self.window(d), summary.sums[:count]
        fits, refused = local_fit(window, sums, summary.ones / summary.n, summary.n, self.guard)
        coefficients = local_polynomials(window, sums, len(summary.ones), self.guard)[1]
        return fits[:, -1].copy(), coefficients * ~(refused & (self.guard == "paper"))[:, None]

    def on_unit_cube(self, length_scale: float) -> Self:
        return replace(self, bandwidth=float(np.max(self.bandwidth)) / length_scale)

    def _covered(self, d: int, gaussian_reach: float) -> float:
        """The mean share of the unit cube within reach of a query."""
        reach = max(self.window(d).bandwidth) * (gaussian_reach if self.kernel == "gaussian" else 1)
        return (1 - max(0.0, 1 - reach) ** 2) ** d

    def seconds(self, n: int, d: int, queries: int) -> float:
        gaussian = self.kernel == "gaussian" and d > 1  # in one dimension it has cell moments too
        pairs = n * queries * self._covered(d, 8 if gaussian else 1)
        scanned = pairs if gaussian else pairs * min(1.0, 4 * d / (1 + pairs / queries) ** (0.5 / d))
        terms = sums_length(d, self.degree)
        summing = scanned * (gaussian + 0.04 * (terms + 4 * d))
        if gaussian:
            summing = min(summing, (n + 3 * queries) * 2.5 * 10**d)  # the fast Gauss transform
        return 1e-9 * (n * (2 + d) + summing + queries * 20 * terms)

    def conditional_seconds(self, n: int, d: int, queries: int) -> float:
        terms, points = comb(d + self.degree, d), n * self._covered(d, 4)
        effective = n * self._covered(d, 1.8) / terms
        reread = n * min(1.0, 1e5 / (1 + effective))
        taken = points * min(1.0, 150 / (1 + effective))
        solving = terms**3 * min(1.0, points) / 3
        second_pass = reread * (4 + 3 * d) + queries * (solving + taken * (1 + d + terms / 6))
        return 0.3 * self.seconds(n, d, queries) + 1e-9 * (2 * n + second_pass)

    def worthwhile_queries(self, n: int, d: int) -> int:
        if d == 1:
            # The literal guard errs where it refuses a window, so the labels add next to no noise.
            return max(2048, n // 8) * (self.guard == "paper")
        return int(min(n / 200, 200 / (self._covered(d, 8) * sums_length(d, self.degree) + 1e-9)))

    def memory(self, n: int, d: int, queries: int) -> int:
        # A long sample has sums on each level of the tree that adds them.
        levels = max(0, ceil(log2(n) - 21)) * 8 * queries * sums_length(d, self.degree, 2)
        solving = 8 * queries * 5 * comb(d + self.degree, d) + 2**26 * (self.guard == "paper")
        return working_bytes(d, self.degree, n, queries, 2) + levels + solving
