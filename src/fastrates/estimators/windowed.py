"""The rule that streams a sample through the smoothing engine, shared by every estimator with a window."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import comb

from fastrates.arrays import Chunks, Floats
from fastrates.estimators.base import Prediction, Rule, plug_in
from fastrates.smoothing.solve import Guard, local_fit
from fastrates.smoothing.window import Kernel, KernelForm, Window, sums_length


@dataclass(frozen=True)
class Totals:
    """The window sums of a part of the sample, with its size and its number of ones."""

    sums: Floats
    n: int
    ones: float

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

    def is_predictable(self, d: int) -> bool:
        # With more dimensions or coefficients, too few quadrature nodes fall inside the support.
        return self.guard == "degree" and d <= 6 and comb(d + self.degree, d) <= 35

    def window(self, d: int) -> Window:
        bandwidth = self.bandwidth if isinstance(self.bandwidth, tuple) else (self.bandwidth,) * d
        return Window(bandwidth, self.degree, self.kernel, self.kernel_form)

    def centres(self, queries: Floats, seed: int) -> Floats:
        """The centre of each query's window."""
        return queries

    def summarise(self, chunks: Chunks, queries: Floats, seed: int) -> Totals:
        from fastrates.smoothing.sums import window_sums

        n, ones = 0, 0.0

        def counted() -> Iterator[tuple[Floats, Floats]]:
            nonlocal n, ones
            for X, y in chunks:
                n, ones = n + len(y), ones + y.sum()
                yield X, y

        sums = window_sums(self.window(queries.shape[1]), self.centres(queries, seed), counted())
        return Totals(sums, n, ones)

    def predict(self, summary: Totals, queries: Floats, seed: int) -> Prediction:
        window = self.window(queries.shape[1])
        return plug_in(*local_fit(window, summary.sums, summary.ones / summary.n, summary.n, self.guard))

    def seconds(self, n: int, d: int, queries: int) -> float:
        gaussian = self.kernel == "gaussian" and d > 1  # in one dimension it has cell moments too
        reach = (16 if gaussian else 2) * max(self.window(d).bandwidth)
        pairs = n * queries * min(1.0, reach) ** d
        scanned = pairs if gaussian else pairs * min(1.0, 4 * d / (1 + pairs / queries) ** (0.5 / d))
        terms = sums_length(d, self.degree)
        return 1e-9 * (n * (2 + d) + scanned * (gaussian + 0.04 * (terms + 4 * d)) + queries * 20 * terms)

    def memory(self, n: int, d: int, queries: int) -> int:
        return 8 * (32 * queries * sums_length(d, self.degree) + 4 * min(n, 2**20) * (d + 1))
