"""The side of a user's estimator that runs in its host: fit the model and ask it.

A classifier answers with `predict`, and `predict_proba` gives η̂ where it exists. A regressor's answer is
its η̂. An object counts as a regressor if scikit-learn's tags say so, and otherwise if it has no tags, no
`classes_`, and predicts floating-point numbers.
"""

import inspect
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastrates.arrays import Floats
from fastrates.estimators.base import Layout, Prediction
from fastrates.estimators.seeding import seeded_model
from fastrates.families.samples import TARGET
from fastrates.problems.base import REAL, Problem
from fastrates.problems.zero_one import ZERO_ONE
from fastrates.usercode.session import Session

OTHER_PURPOSE = "if the method is not meant for the conditional risk, rename it or set conditional: false"


class Setup(NamedTuple):
    """What a host has to know of an `OwnRule`."""

    params: dict[str, Any]
    problem: Problem
    plug_in: bool
    layout: Layout

    @property
    def labelled(self) -> int:
        return sum(size * has_labels for _, size, has_labels in self.layout)


def is_linear(session: Session, params: dict[str, Any]) -> bool:
    """Whether the models have a method `weights(X)`. A function has to build one to show that."""
    return _has_weights(
        session.target if hasattr(session.target, "fit") else seeded_model(session, params, 0)
    )


def _has_weights(model: Any) -> bool:
    """For an object or its class. scikit-learn has arguments called `weights`, which are no methods."""
    method: Any = inspect.getattr_static(model if isinstance(model, type) else type(model), "weights", None)
    with suppress(TypeError, ValueError):
        inspect.signature(method).bind("self", "X")
        return not isinstance(method, staticmethod)
    return False


def _fit(model: Any, setup: Setup, X: Floats, y: Any) -> None:
    """To the labelled samples pooled, or to each sample apart if `fit` has a parameter `samples`."""
    if "samples" not in _parameters(type(model).fit if hasattr(type(model), "fit") else model.fit):
        model.fit(X[: setup.labelled], y[: setup.labelled])
        return
    samples, start = {TARGET: (X[:0], y[:0])}, 0
    for name, size, has_labels in setup.layout:
        samples[name] = X[start:][:size], y[start:][:size] if has_labels else None
        start += size
    model.fit(*samples.pop(TARGET), samples=samples)


@lru_cache(maxsize=8)
def _parameters(function: Any) -> Any:
    with suppress(TypeError, ValueError):  # a compiled method may have no signature
        return inspect.signature(function).parameters
    return ()


def fit_predict(
    session: Session, setup: Setup, X: Floats, y: Floats, queries: Floats, seed: int
) -> tuple[Prediction, int]:
    """The answers of a fresh model, and the number of labels if it is linear in them, or else 0.

    Only a linear model is kept, for `weights`.
    """
    from joblib import parallel_config

    session.built.clear()
    model, name, problem = seeded_model(session, setup.params, seed), session.code.name, setup.problem
    kind, classes, n = _kind(model), problem.classes, setup.labelled
    if kind == "classifier" and classes == REAL:
        raise ValueError(f"{name} is a classifier, and real responses need a regressor")
    if kind == "regressor" and classes > 2:
        raise ValueError(f"{name} is a regressor, and {classes} classes need a classifier")
    if linear := classes <= 2 and _has_weights(model):
        session.built["model"] = model
    # Many classifiers refuse a sample of one class, for which there is only one answer.
    one_class = kind == "classifier" and np.ptp(y[:n]) == 0
    if one_class and not linear:
        constant = np.full(len(queries), y[0], float)
        sure = np.eye(classes)[constant.astype(int)] if classes > 2 else constant
        eta = sure if hasattr(model, "predict_proba") else None
        prediction = Prediction(eta, np.ones(len(queries), bool), actions=problem.decide(sure, seed))
    else:
        # Weights do not depend on the labels, so any with two classes serve to find them.
        labels: Any = np.arange(len(y)) % 2 if one_class else y
        with parallel_config("sequential"):
            _fit(model, setup, X, labels.astype(float if kind == "regressor" or classes == REAL else int))
            prediction = _prediction(model, name, kind, queries, labels[:n], problem)
            if one_class:
                matrix, eta = weights(session, queries, n), prediction.eta
                offset = 0 if eta is None else (eta - matrix @ labels[:n]) * (eta % 1 > 0)
                prediction = Prediction(matrix @ y[:n] + offset)
    if setup.plug_in and prediction.eta is None:
        raise ValueError(f"plug_in needs probabilities, and {name} has no predict_proba; leave plug_in out")
    if setup.plug_in or prediction.actions is None:
        return prediction._replace(actions=None), linear * n
    return prediction._replace(
        actions=prediction.actions.astype(int if problem.actions else float)
    ), linear * n


def weights(session: Session, queries: Floats, n: int) -> Any:
    """The last model's weights for some queries, as an array or a sparse one, of shape (queries, n)."""
    from scipy.sparse import csr_array, issparse

    model, name = session.built["model"], session.code.name
    try:
        # Through the class, since scikit-learn's neighbours hide the method behind an argument.
        matrix = type(model).weights(model, queries.copy())
    except (TypeError, ValueError, LookupError, AttributeError) as error:
        raise ValueError(
            f"{name}.weights(X) raised {type(error).__name__}: {error}; {OTHER_PURPOSE}"
        ) from error
    if issparse(matrix):
        matrix = csr_array(matrix, dtype=float, copy=True)
        matrix.sum_duplicates()
    else:
        matrix = np.asarray(matrix, dtype=float)
    if matrix.shape != (len(queries), n):
        raise ValueError(
            f"{name}.weights returned shape {matrix.shape}; it must have a row for each of the "
            f"{len(queries)} queries and a column for each of the {n} points of the sample; {OTHER_PURPOSE}"
        )
    return matrix


def untagged_predictions(
    session: Session, setup: Setup, X: Floats, y: Floats, queries: Floats, seed: int
) -> Any:
    """What `predict` gives, if nothing but its values tells what they are. Otherwise None."""
    model = seeded_model(session, setup.params, seed)
    if _kind(model) or hasattr(model, "predict_proba"):
        return None
    _fit(model, setup, X, y.astype(int))
    return np.asarray(model.predict(queries), dtype=float).ravel()


def _probabilities(model: Any, method: str, queries: Floats, y: Floats, classes: int) -> Floats:
    """A model may have columns only for the classes that it has seen, or give P(Y = 1) alone."""
    found, size = np.asarray(model.predict_proba(queries.copy()), dtype=float), len(queries)
    if not (found.min() >= -1e-9 and found.max() <= 1 + 1e-9):
        _checked(found.ravel(), found.size, method)
        raise ValueError(f"{method} left [0, 1]; it must give probabilities")
    own: Any = np.arange(classes) if found.shape[1:] == (classes,) else np.unique(y)
    own = np.array(getattr(model, "classes_", own), int)
    if found.shape == (size, len(own)) and (len(own) > 1 or (found == 1).all()):
        table = np.zeros((size, classes))
        table[:, own] = found
        return table if classes > 2 else table[:, 1]
    if classes > 2:
        raise ValueError(
            f"{method} returned shape {found.shape}; it needs a column for each of {classes} classes"
        )
    return _checked(found, size, method)


def _prediction(
    model: Any, name: str, kind: str | None, queries: Floats, y: Floats, problem: Problem
) -> Prediction:
    eta = None
    if hasattr(model, "predict_proba") and problem.classes != REAL:
        eta = _probabilities(model, f"{name}.predict_proba", queries, y, problem.classes)
        if not hasattr(model, "predict"):
            return Prediction(eta)
    answers = _checked(np.asarray(model.predict(queries.copy())), len(queries), f"{name}.predict")
    are_actions = set(answers.tolist()) <= set(problem.actions)
    untagged = kind is None and not hasattr(model, "classes_") and answers.dtype.kind == "f"
    # Under another loss, whole numbers such as −1.0 are likelier to be actions than estimates of η.
    estimates = kind == "regressor" or (
        untagged and problem.classes == 2 and (problem == ZERO_ONE or not are_actions)
    )
    if eta is None and (estimates or not problem.actions):
        return Prediction(answers.astype(float))
    if problem.actions and not are_actions:
        *most, last = problem.actions
        raise ValueError(
            f"{name}.predict gave labels other than {', '.join(map(str, most))} and {last}; return only those"
        )
    return Prediction(eta, actions=answers)


def _checked(answers: Any, size: int, method: str) -> Any:
    if answers.shape not in ((size,), (size, 1)):
        raise ValueError(
            f"{method} returned shape {answers.shape} for {size} points; it must answer once for each row"
        )
    if not np.isfinite(answers).all():
        raise ValueError(f"{method} returned NaN or inf; every value must be finite")
    return answers.reshape(size)


def _kind(model: Any) -> str | None:
    """Whether scikit-learn calls the model a classifier or a regressor."""
    try:
        return model.__sklearn_tags__().estimator_type
    except AttributeError:  # as from a mixin without BaseEstimator
        mixins = {"ClassifierMixin": "classifier", "RegressorMixin": "regressor"}
        return next((mixins[base.__name__] for base in type(model).__mro__ if base.__name__ in mixins), None)
