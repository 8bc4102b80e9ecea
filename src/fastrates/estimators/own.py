"""Any scikit-learn style classifier or regressor: SVM, AdaBoost, a neural network or the user's own.

A classifier answers with `predict`, and `predict_proba` gives η̂ where it exists. A regressor is plugged in
at 1/2. An object counts as a regressor if scikit-learn's tags say so, and otherwise if it has no tags, no
`classes_`, and predicts floating-point numbers.
"""

import inspect
import random
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import Field

from fastrates.arrays import Floats
from fastrates.estimators.base import Estimator, Prediction, Rule, WholeSampleRule, plug_in
from fastrates.estimators.params import OwnCode, Params, params_at
from fastrates.families.base import Family
from fastrates.usercode.importing import load_class
from fastrates.usercode.snapshot import UserClass


class OwnEstimator(OwnCode, Estimator):
    params: Params = Field(default_factory=dict)

    def rule(self, family: Family) -> Rule:
        return OwnRule(self.code, params_at(self.params, family))


@dataclass(frozen=True)
class OwnRule(WholeSampleRule):
    code: UserClass
    params: dict[str, Any] = field(default_factory=dict, hash=False)

    version = "own_rule/1"

    @property
    def tuning(self) -> dict[str, Any]:
        return self.params

    def _build(self, seed: int) -> Any:
        """A fresh model. Every `random_state` that the study leaves open takes the replicate's seed."""
        factory = load_class(self.code)
        takes_seed = "random_state" in inspect.signature(factory).parameters
        open_seed = takes_seed and self.params.get("random_state") is None
        model = factory(**(self.params | {"random_state": seed} if open_seed else self.params))
        nested = model.get_params() if hasattr(model, "get_params") else {}
        if seeds := {key: seed for key in nested if key.endswith("random_state") and nested[key] is None}:
            model.set_params(**seeds)
        return model

    def fit_predict(self, X: Floats, y: Floats, queries: Floats, seed: int) -> Prediction:
        from joblib import parallel_config

        # Code that draws from a global generator is then reproducible too.
        np.random.seed(seed)  # noqa: NPY002
        random.seed(seed)
        model = self._build(seed)
        kind = model.__sklearn_tags__().estimator_type if hasattr(model, "__sklearn_tags__") else None
        if kind == "classifier" and y.min() == y.max():
            # Many classifiers refuse a sample of one class, for which there is only one answer.
            constant = np.full(len(queries), y[0])
            eta = constant if hasattr(model, "predict_proba") else None
            return Prediction(constant == 1, eta, np.ones(len(queries), bool))
        with warnings.catch_warnings(action="ignore"), parallel_config("sequential"):
            model.fit(np.ascontiguousarray(X), y if kind == "regressor" else y.astype(int))
            return self._ask(model, kind, queries)

    def _ask(self, model: Any, kind: str | None, queries: Floats) -> Prediction:
        eta = None
        if hasattr(model, "predict_proba"):
            probabilities = np.asarray(model.predict_proba(queries.copy()), dtype=float)
            if probabilities.shape == (len(queries), 2):
                probabilities = probabilities[:, list(getattr(model, "classes_", (0, 1))).index(1)]
            eta = self._checked(probabilities, len(queries), "predict_proba")
            if eta.min() < -1e-9 or eta.max() > 1 + 1e-9:
                raise ValueError(f"{self.code.name}.predict_proba left [0, 1]; it must give probabilities")
            if not hasattr(model, "predict"):
                return plug_in(eta)
        answers = self._checked(np.asarray(model.predict(queries.copy())), len(queries), "predict")
        untagged_regressor = kind is None and not hasattr(model, "classes_") and answers.dtype.kind == "f"
        if eta is None and (kind == "regressor" or untagged_regressor):
            return plug_in(answers.astype(float))
        if not np.isin(answers, (0, 1)).all():
            raise ValueError(f"{self.code.name}.predict gave labels other than 0 and 1; return only those")
        return Prediction(answers == 1, None if eta is None else eta.clip(0, 1))

    def _checked(self, answers: Any, size: int, method: str) -> Any:
        if answers.shape not in ((size,), (size, 1)):
            raise ValueError(
                f"{self.code.name}.{method} returned shape {answers.shape} for {size} points; "
                "it must answer once for each row"
            )
        if not np.isfinite(answers).all():
            raise ValueError(f"{self.code.name}.{method} returned NaN or inf; every value must be finite")
        return answers.reshape(size)

    def seconds(self, n: int, d: int, queries: int) -> float:
        return 1e-2 + 2e-6 * n * d
