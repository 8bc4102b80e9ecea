"""`erm`: exact empirical risk minimisation over the rules x_1 ≥ t, with one threshold t for each column.

The columns cut each of x_2 … x_d into M ∝ n^(α/(κ(2+α) + α(d−1))) parts, where κ is the smoothness of the
decision boundary. Steps gain nothing from κ beyond 1, so the entropy exponent is ρ = (d − 1)/min(κ, 1). A
flat boundary needs one column, and has ρ = 0.
"""

from dataclasses import dataclass
from math import inf, isinf

import numpy as np
from numpy.typing import NDArray

from fastrates.arrays import Floats
from fastrates.compiled import kernel
from fastrates.estimators.base import Estimator, Prediction, Rule, WholeSampleRule
from fastrates.estimators.sorting import sorted_columns
from fastrates.estimators.tuning import PositiveTuning, Tuned
from fastrates.families.base import Family
from fastrates.theory import Exponents, erm_exponents

MOST_COLUMNS = 10**8


def _smoothness(family: Family) -> float:
    """κ as far as steps can use it. Where the family does not declare it, assume what β implies."""
    kappa = family.boundary_smoothness or family.beta
    return inf if isinf(kappa) or family.d == 1 else min(kappa, 1)


class RiskMinimiser(Estimator):
    columns: Tuned = PositiveTuning()

    def rule(self, family: Family) -> Rule:
        exponent = 1 / (_smoothness(family) * (2 / family.alpha + 1) + family.d - 1) if family.alpha else 0
        columns = self.columns.count(family, 1, exponent) if family.d > 1 else 1
        if columns ** (family.d - 1) > MOST_COLUMNS:
            raise ValueError(f"{columns} columns an axis are over the limit of 1e8 in all; lower columns")
        return Thresholds(columns)

    def theory(self, family: Family) -> Exponents:
        if family.boundary_smoothness is None:
            return Exponents()
        return erm_exponents(family.alpha, rho=(family.d - 1) / _smoothness(family))


@dataclass(frozen=True)
class Thresholds(WholeSampleRule):
    columns: int

    version = "thresholds/1"

    def column(self, X: Floats) -> NDArray[np.intp]:
        number = np.zeros(len(X), np.intp)
        for x in X.T[1:] if self.columns > 1 else ():
            number = number * self.columns + (x * self.columns).clip(0, self.columns - 1).astype(np.intp)
        return number

    def fit_predict(self, X: Floats, y: Floats, queries: Floats, seed: int) -> Prediction:
        count = self.columns ** (X.shape[1] - 1)
        ordered = sorted_columns(X if count > 1 else X[:, :1], y)
        thresholds = _best_thresholds(ordered[0], ordered[-1], self.column(ordered[:-1].T), count)
        return Prediction(queries[:, 0] >= thresholds[self.column(queries)])

    def seconds(self, n: int, d: int, queries: int) -> float:
        return 2e-5 + 1e-9 * n * (15 + 3 * d)

    def memory(self, n: int, d: int, queries: int) -> int:
        return super().memory(n, d, queries) + 32 * self.columns ** (d - 1)


@kernel("f8[::1](f8[::1], f8[::1], i8[::1], i8)")
def _best_thresholds(x: Floats, y: Floats, column: NDArray[np.intp], columns: int) -> Floats:
    """Sweep a threshold up the sorted x. Passing a one adds an error and passing a zero removes one.

    Each column keeps the lowest of its best thresholds, halfway between two of its points.
    """
    errors, fewest = np.zeros(columns), np.zeros(columns)
    last, best = np.full(columns, -np.inf), np.full(columns, -np.inf)
    for i, c in enumerate(column):
        if errors[c] < fewest[c] and x[i] > last[c]:
            fewest[c], best[c] = errors[c], (last[c] + x[i]) / 2
        errors[c] += 2 * y[i] - 1
        last[c] = x[i]
    for c in range(columns):
        if errors[c] < fewest[c]:
            best[c] = np.inf
    return best
