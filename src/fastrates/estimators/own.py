"""Any scikit-learn style classifier or regressor: SVM, AdaBoost, a neural network or the user's own.

A classifier answers with `predict`, and `predict_proba` gives η̂ where it exists. A regressor is plugged in
at 1/2. An object counts as a regressor if scikit-learn's tags say so, and otherwise if it has no tags, no
`classes_`, and predicts floating-point numbers.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from fastrates.arrays import Floats
from fastrates.estimators.base import Estimator, Prediction, Rule, WholeSampleRule, plug_in
from fastrates.estimators.params import OwnCode, Params, params_at
from fastrates.families.base import Family
from fastrates.usercode.building import built_estimator
from fastrates.usercode.linearity import has_weights
from fastrates.usercode.sessions import running
from fastrates.usercode.snapshot import UserClass

MISMATCH = 1e-5
"""How far `weights(X) @ y` may lie from the model's own η̂, which may be in single precision."""
ROUNDING = 1e-11
_OTHER_PURPOSE = "if the method is not meant for the conditional risk, rename it or set conditional: false"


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

    @property
    def is_linear(self) -> bool:
        return self.code.has_weights

    def fit_predict(self, X: Floats, y: Floats, queries: Floats, seed: int) -> Prediction:
        from joblib import parallel_config

        with built_estimator(self.code, self.params, seed) as model, parallel_config("sequential"):
            kind, linear = _kind(model), self.is_linear and has_weights(model)
            # Many classifiers refuse a sample of one class, for which there is only one answer.
            one_class = kind == "classifier" and y.min() == y.max()
            if one_class and not linear:
                constant = np.full(len(queries), y[0])
                eta = constant if hasattr(model, "predict_proba") else None
                return Prediction(constant == 1, eta, np.ones(len(queries), bool))
            # Weights do not depend on the labels, so any with two classes serve to find them.
            labels = np.arange(len(y)) % 2 if one_class else y
            model.fit(np.ascontiguousarray(X), labels.astype(float if kind == "regressor" else int))
            if one_class:
                prediction = plug_in(self._weights(model, queries, len(y)) @ y)
            else:
                prediction = self._ask(model, kind, queries)
        if not linear:
            return prediction
        if (eta := prediction.eta) is not None:
            prediction.labels[(eta > 0.5 - ROUNDING) & (eta < 0.5)] = True  # a tie but for rounding
        return prediction._replace(weights=partial(self._tried_weights, model, y, queries, prediction))

    def _weights(self, model: Any, queries: Floats, n: int) -> Any:
        from scipy.sparse import csr_array, issparse

        with running(self.code):
            # Through the class, since scikit-learn's neighbours hide the method behind an argument.
            try:
                weights = type(model).weights(model, queries.copy())
            except (TypeError, ValueError, LookupError, AttributeError) as error:
                problem = f"{self.code.name}.weights(X) raised {type(error).__name__}: {error}"
                raise ValueError(f"{problem}; {_OTHER_PURPOSE}") from error
        if issparse(weights):
            weights = csr_array(weights, dtype=float, copy=True)
            weights.sum_duplicates()
        else:
            weights = np.asarray(weights, dtype=float)
        if weights.shape != (len(queries), n):
            raise ValueError(
                f"{self.code.name}.weights returned shape {weights.shape}; it must have a row for each of "
                f"the {len(queries)} queries and a column for each of the {n} points of the sample; "
                f"{_OTHER_PURPOSE}"
            )
        return weights

    def _tried_weights(
        self, model: Any, y: Floats, queries: Floats, prediction: Prediction, rows: slice
    ) -> Any:
        """The weights of some queries, which must give the answers that the model gave."""
        weights = self._weights(model, queries[rows], len(y))
        estimate, labels = (weights @ y).clip(0, 1), prediction.labels[rows]
        answers = labels.astype(float) if prediction.eta is None else prediction.eta[rows]
        wrong = (labels != (estimate >= 0.5)) & (abs(estimate - 0.5) > MISMATCH) | np.isnan(estimate)
        if prediction.eta is not None:
            wrong |= abs(estimate - answers) > MISMATCH
        if wrong.any():
            raise ValueError(
                f"{self.code.name}.weights does not match its predictions: weights(X) @ y is "
                f"{estimate[wrong][0]:.6g} where it predicts {answers[wrong][0]:.6g}, with label "
                f"{labels[wrong][0]:d}; correct weights, or set conditional: false"
            )
        if ((estimate == 0.5) & ~labels).any():
            raise ValueError(
                f"{self.code.name}.predict answers 0 where weights(X) @ y is exactly 1/2, and the "
                "conditional risk counts a tie as 1; answer 1 there, avoid ties, or set conditional: false"
            )
        return weights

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


def _kind(model: Any) -> str | None:
    """Whether scikit-learn calls the model a classifier or a regressor."""
    try:
        return model.__sklearn_tags__().estimator_type
    except AttributeError:  # as from a mixin without BaseEstimator
        mixins = {"ClassifierMixin": "classifier", "RegressorMixin": "regressor"}
        return next((mixins[base.__name__] for base in type(model).__mro__ if base.__name__ in mixins), None)
