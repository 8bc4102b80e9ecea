"""The four metrics of Audibert and Tsybakov, which every study measures."""

from math import nan

import numpy as np

from fastrates.metrics.base import Evaluation, Metric
from fastrates.theory import Exponents


class ExcessRisk(Metric):
    """The mean loss of the rule less the least possible."""

    version, title = "excess_risk/1", "excess risk"

    def value(self, fit: Evaluation) -> float:
        return fit.mean(fit.regret)

    def exponent(self, theory: Exponents) -> float:
        return theory.excess_risk


class Disagreement(Metric):
    """The mass of X where the rule's action is not a best one. Regression has none."""

    version, title = "disagreement/1", "disagreement"

    def value(self, fit: Evaluation) -> float:
        return nan if fit.decision.dtype.kind == "f" else fit.mean(np.sign(fit.regret))

    def exponent(self, theory: Exponents) -> float:
        return theory.disagreement


class L1Error(Metric):
    """E|η̂ − η|."""

    version, title = "l1_error/1", "L1 error"

    def value(self, fit: Evaluation) -> float:
        return fit.mean(abs(fit.error))

    def exponent(self, theory: Exponents) -> float:
        return theory.pointwise


class SquaredError(Metric):
    """E(η̂ − η)²."""

    version, title = "squared_error/1", "squared error"

    def value(self, fit: Evaluation) -> float:
        return fit.mean(fit.error**2)

    def exponent(self, theory: Exponents) -> float:
        return 2 * theory.pointwise
