"""`local_polynomial`: the plug-in rule of Audibert and Tsybakov.

By default its degree is ⌈β⌉ − 1 and its bandwidth 0.5·n^(−1/(2β+d)).
"""

from dataclasses import dataclass
from math import ceil
from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator

from fastrates.arrays import Floats
from fastrates.estimators.base import Estimator, Prediction, Rule, WholeSampleRule
from fastrates.estimators.tuning import PositiveTuning, positive_tuning, width
from fastrates.estimators.windowed import WindowFit
from fastrates.families.base import Family
from fastrates.smoothing.solve import Guard
from fastrates.smoothing.window import Kernel, KernelForm, check_basis, sums_length
from fastrates.typed import AnyCase, Whole, keyword


def _bandwidth(value: Any) -> PositiveTuning | Literal["cv"]:
    return "cv" if keyword(value) == "cv" else positive_tuning(value)


Bandwidth = Annotated[Any, PlainValidator(_bandwidth, json_schema_input_type=PositiveTuning | float | str)]


class LocalPolynomial(Estimator):
    bandwidth: Bandwidth = PositiveTuning()
    degree: Annotated[Whole, Field(ge=0)] | None = None
    kernel: Annotated[Kernel, AnyCase] = "epanechnikov"
    kernel_form: Annotated[KernelForm, AnyCase] = "product"
    guard: Annotated[Guard, AnyCase] = "degree"

    def rule(self, family: Family) -> Rule:
        degree = ceil(family.beta) - 1 if self.degree is None else self.degree
        check_basis(family.d, degree)
        shape = (degree, self.kernel, self.kernel_form, self.guard)
        if self.bandwidth == "cv":
            return CrossValidatedFit(*shape)
        return WindowFit(width(self.bandwidth, family, family.beta, scale=0.5), *shape)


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
