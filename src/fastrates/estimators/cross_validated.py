"""A local polynomial whose bandwidth each sample chooses by cross-validation."""

from dataclasses import dataclass
from typing import Any

from fastrates.arrays import Floats
from fastrates.estimators.base import Prediction, WholeSampleRule
from fastrates.estimators.windowed import WindowFit
from fastrates.smoothing.solve import Guard
from fastrates.smoothing.window import Kernel, KernelForm, sums_length


@dataclass(frozen=True)
class CrossValidatedFit(WholeSampleRule):
    degree: int = 0
    kernel: Kernel = "epanechnikov"
    kernel_form: KernelForm = "product"
    guard: Guard = "degree"

    version = "cross_validated_fit/1"

    @property
    def tuning(self) -> dict[str, Any]:
        return {"bandwidth": "cv", **super().tuning}

    def fit_predict(self, X: Floats, y: Floats, queries: Floats, seed: int) -> Prediction:
        from fastrates.smoothing.selection import cross_validated_bandwidth

        bandwidth = cross_validated_bandwidth(X, y, self.degree, self.kernel, self.kernel_form)
        fit = WindowFit(tuple(bandwidth), self.degree, self.kernel, self.kernel_form, self.guard)
        return fit.predict(fit.summarise([(X, y)], queries, seed), queries, seed)

    def seconds(self, n: int, d: int, queries: int) -> float:
        return 2e-3 + 4e-7 * (n + 2 * min(n, 4000)) * (d + sums_length(d, self.degree) / 4)
