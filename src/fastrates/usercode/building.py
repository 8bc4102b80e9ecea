"""Build the user's estimators and families so that no number depends on what the process did before."""

import inspect
import pickle
import random
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from math import isnan
from typing import Any

import numpy as np

from fastrates.usercode.sessions import Session, running
from fastrates.usercode.snapshot import UserClass
from fastrates.usercode.state import Baseline, reseed

MOST_FAMILIES = 32


@contextmanager
def built_estimator(code: UserClass, params: dict[str, Any], seed: int) -> Iterator[Any]:
    """A fresh model. The global generators, and every `random_state` that is left open, take the seed."""
    with running(code) as session, _global_generators_kept():
        _seed_global_generators(0)  # for what a module draws as it is imported
        reseed(session.reset().generators, seed)
        _seed_global_generators(seed)
        target, params = session.target, _copied(params, session)
        if _is_instance(target, "fit"):
            model = _seeded_copy(target, params, seed, session)
        elif "random_state" in inspect.signature(target).parameters and params.get("random_state") is None:
            model = target(**params | {"random_state": seed})
        else:
            model = target(**params)
        nested = model.get_params() if hasattr(model, "get_params") else {}
        if seeds := {key: seed for key in nested if key.endswith("random_state") and nested[key] is None}:
            model.set_params(**seeds)
        yield model


def _seed_global_generators(seed: int) -> None:
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed)


@contextmanager
def _global_generators_kept() -> Iterator[None]:
    """A figure fits the model in the user's own process, whose random numbers must go on as they were."""
    states = np.random.get_state(), random.getstate()  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(states[0])  # noqa: NPY002
        random.setstate(states[1])


@contextmanager
def built_family(code: UserClass, cell: dict[str, float], params: dict[str, Any]) -> Iterator[Any]:
    """The user's family, built once for a cell. It is given those of alpha, beta and d that it takes."""
    cell = {name: value for name, value in cell.items() if not isnan(value)}
    key = repr(cell).encode() + pickle.dumps({name: getattr(v, "digest", v) for name, v in params.items()})
    with running(code) as session:
        if key not in session.families:
            session.reset()
            family = _family(session.target, cell, _copied(params, session))
            if lacking := [method for method in ("sample_x", "eta") if not hasattr(family, method)]:
                raise ValueError(f"it has no method {lacking[0]}; a family needs sample_x(rng, n) and eta(X)")
            if len(session.families) >= MOST_FAMILIES:
                del session.families[next(iter(session.families))]
            session.families[key] = family, session.variables(type(family))
        family, variables = session.families[key]
        if key != session.last_family:
            variables.restore()  # Another cell's family may have set class attributes or globals.
            session.last_family = key
        yield family


def forget_families(code: UserClass) -> None:
    with running(code) as session:
        session.families.clear()


def _family(target: Any, cell: dict[str, float], params: dict[str, Any]) -> Any:
    if _is_instance(target, "sample_x"):
        return _copy(target, params)
    taken = inspect.signature(target).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in taken.values())
    return target(**{name: value for name, value in cell.items() if takes_any or name in taken}, **params)


def _is_instance(target: Any, method: str) -> bool:
    return not isinstance(target, type) and (hasattr(target, method) or not callable(target))


def _copied(value: Any, session: Session) -> Any:
    """A deep copy of some params, with the live objects among them loaded."""
    if isinstance(value, UserClass):
        from fastrates.usercode.live import unpack

        return unpack(value.pickled)
    if type(value) is dict:
        return {key: _copied(item, session) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_copied(item, session) for item in value)
    if isinstance(value, str):
        session.arguments.add(value)
    return deepcopy(value)


def _copy(instance: Any, params: dict[str, Any]) -> Any:
    copy = instance.__sklearn_clone__() if hasattr(instance, "__sklearn_clone__") else deepcopy(instance)
    if params and not hasattr(copy, "set_params"):
        raise ValueError(f"an instance of {type(copy).__name__} cannot take params; give its class instead")
    if params:
        copy.set_params(**params)
    return copy


def _seeded_copy(instance: Any, params: dict[str, Any], seed: int, session: Session) -> Any:
    """An instance with its class's default `random_state` is seeded as the class would be."""
    model = _copy(instance, params)
    state = inspect.signature(type(model).__init__).parameters.get("random_state")
    if (
        state
        and "random_state" not in params
        and getattr(model, "random_state", state) in (None, state.default)
    ):
        model.random_state = seed
    # A generator that was made without a seed has 128 bits of entropy. Its copies would all draw alike.
    held = Baseline([getattr(model, "__dict__", None)], ()).generators
    sequences = ((g, getattr(getattr(g, "bit_generator", None), "seed_seq", None)) for g in held)
    reseed(
        (g for g, s in sequences if isinstance(e := getattr(s, "entropy", 0), int) and e >= 2**64), seed + 1
    )
    return model
