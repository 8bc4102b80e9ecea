"""Any scikit-learn style classifier or regressor: SVM, AdaBoost, a neural network or the user's own.

The model lives in a host process, where `own_model` builds and fits it.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Self

import numpy as np
from pydantic import Field

from fastrates.arrays import Floats, labels_of
from fastrates.estimators import own_model
from fastrates.estimators.base import Estimator, Layout, Prediction, Rule, WholeSampleRule
from fastrates.estimators.params import OwnCode, Params, params_at
from fastrates.families.base import Family
from fastrates.families.samples import TARGET
from fastrates.problems.base import TIE, Problem
from fastrates.problems.zero_one import ZERO_ONE
from fastrates.processes.workers import Lost
from fastrates.usercode.hosting import ask
from fastrates.usercode.snapshot import UserClass, package_files

MISMATCH = 1e-5
"""How far `weights(X) @ y` may lie from the model's own η̂, which may be in single precision."""


class OwnEstimator(OwnCode, Estimator):
    params: Params = Field(default_factory=dict)
    """The arguments of the class."""
    plug_in: bool = Field(default=False, exclude_if=lambda asked: not asked)
    """Whether to take the action of least loss from the model's probabilities, in place of its `predict`."""

    reads_unlabelled = True

    def rule(self, family: Family) -> Rule:
        return OwnRule(self.code, params_at(self.params, family), family.problem, self.plug_in)


@dataclass(frozen=True)
class OwnRule(WholeSampleRule):
    code: UserClass
    params: dict[str, Any] = field(hash=False)
    problem: Problem = ZERO_ONE
    plug_in: bool = False
    layout: Layout = ()

    version = "own_rule/1"

    @property
    def tuning(self) -> dict[str, Any]:
        return self.params

    @property
    def own_code(self) -> tuple[UserClass, ...]:
        return (self.code,)

    @property
    def is_linear(self) -> bool:
        """Asked of the code once. It is not imported for that if its text has no such method."""
        code = self.code
        if "linear" not in code.facts:
            texts = [*map(str.encode, code.sources.values())]
            texts += (file.read_bytes() for package in code.packages for file in package_files(package))
            code.facts["linear"] = False
            with suppress(ValueError, Lost):  # the trial before a run reports these
                if code.live or any(b"def weights" in text for text in texts):
                    code.facts["linear"] = ask(code, own_model.is_linear, self.params)
        return code.facts["linear"]

    def for_samples(self, layout: Layout) -> Self:
        return replace(self, layout=layout)

    def ask_model(self, function: Callable, X: Floats, y: Floats, queries: Floats, seed: int) -> Any:
        """Call one of the functions of `own_model` that fit a model."""
        setup = own_model.Setup(
            self.params, self.problem, self.plug_in, self.layout or ((TARGET, len(y), True),)
        )
        return ask(self.code, function, setup, np.ascontiguousarray(X), labels_of(y), queries, seed)

    def fit_predict(self, X: Floats, y: Floats, queries: Floats, seed: int) -> Prediction:
        prediction, labelled = self.ask_model(own_model.fit_predict, X, y, queries, seed)
        if not labelled:
            return prediction
        if (eta := prediction.eta) is not None and self.problem.actions:
            plain, nudged = (self.problem.decide(eta + shift, seed) for shift in (0, TIE))
            actions = np.where(plain != nudged, nudged, prediction.decided(self.problem, seed))
            prediction = prediction._replace(actions=actions)
        y = y[:labelled]

        @cache
        def refitted() -> tuple[Any, Any]:
            """Other labels, and η̂ from a fit to them. It mostly lies near 1/2, where no model clips it."""
            labels: Any = np.arange(len(X)) % 2.0
            return labels[:labelled], self.ask_model(own_model.fit_predict, X, labels, queries, seed)[0].eta

        def weights(rows: slice) -> tuple[Any, Any]:
            """Once `weights(X) @ y` has missed η̂, the rest is taken for a term that does not depend on y."""
            matrix, offset = ask(self.code, own_model.weights, queries[rows], labelled), 0
            own = Prediction(*(None if part is None else part[rows] for part in prediction))
            if eta is not None and (refitted.cache_info().currsize or self._mismatch(matrix @ y, own, seed)):
                labels, other_eta = refitted()
                other = other_eta[rows]
                offset = np.where(np.isin(other, (0, 1)), own.eta - matrix @ y, other - matrix @ labels)
            if problem := self._mismatch(matrix @ y + offset, own, seed):
                raise ValueError(f"{self.code.name}.{problem}, or set conditional: false")
            return matrix, offset

        return prediction._replace(weights=weights)

    def _mismatch(self, estimate: Floats, own: Prediction, seed: int) -> str | None:
        """How the estimate that the weights give at some queries differs from the model's own answers."""
        decide, actions, estimate = (
            self.problem.decide,
            own.decided(self.problem, seed),
            self.problem.clipped(estimate),
        )
        answers = actions if own.eta is None else self.problem.clipped(own.eta)
        slack = MISMATCH * np.maximum(1, np.abs(estimate))
        if self.problem.actions:
            wrong = (actions != decide(estimate - slack)) & (actions != decide(estimate + slack))
        else:
            wrong = abs(actions - estimate) > slack
        wrong |= np.isnan(estimate) | (own.eta is not None and abs(estimate - answers) > slack)
        if wrong.any():
            return (
                f"weights does not match its predictions: they give {estimate[wrong][0]:.6g} where it "
                f"predicts {answers[wrong][0]:.6g}, with the action {actions[wrong][0]:g}; correct weights"
                + ", give predict_proba if η̂ has a constant term" * (own.eta is None)
                + ", add plug_in: true if it ignores the loss" * (self.problem != ZERO_ONE)
            )
        # Under an even draw, the seeds 0 and 1 send a tie either way.
        tied = bool(self.problem.actions) & (decide(estimate, 0) != decide(np.nextafter(estimate, -1), 1))
        if (tied & (actions != decide(estimate, seed))).any():
            return (
                "predict settles a tie, where weights(X) @ y is exactly on a threshold, in its own way; the "
                "conditional risk takes class 1 under zero_one and an even draw otherwise, so add "
                "plug_in: true, avoid ties"
            )
        return None
