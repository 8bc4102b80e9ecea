"""Build a user's model so that all that is random in it follows from the replicate's seed."""

import inspect
import random
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from fastrates.usercode.session import Session

LONGEST = 1000
"""A list or a mapping with more items holds data, and is not searched."""


def seeded_model(session: Session, params: dict[str, Any], seed: int) -> Any:
    """A fresh model. The global generators, and every `random_state` that is left open, take the seed."""
    _reseed(_held_by_code(session), seed)
    session.seed(seed)
    given = {key: value for key, value in params.items() if key != "random_state" or value is not None}
    model = session.build("fit", {"random_state": seed}, given)
    if session.is_instance("fit"):
        _seed_copy(model, session, "random_state" in params, seed)
    nested = model.get_params() if hasattr(model, "get_params") else {}
    places = {
        key: (id(nested.get(key.rpartition("__")[0])), key.rpartition("__")[2])
        for key in nested
        if key.endswith("random_state") and nested[key] is None
    }
    # One object that stands in several places would have one seed in all, so it keeps to NumPy's generator.
    counts = Counter(places.values())
    taken = isinstance(own := nested.get("random_state"), int) and own == seed
    for position, key in enumerate((key for key in places if counts[places[key]] == 1), taken):
        model.set_params(**{key: _derived_seed(seed, position, 1) if position else seed})
    return model


def _seed_copy(model: Any, session: Session, is_given: bool, seed: int) -> None:
    """A copy of an instance with its class's default `random_state` is seeded as the class would be."""
    state = inspect.signature(type(model).__init__).parameters.get("random_state")
    if state and not is_given and getattr(model, "random_state", state) in (None, state.default):
        model.random_state = seed
    held = _generators_in([getattr(model, "__dict__", None)], (session.code.package,))
    _reseed(filter(_was_not_seeded, held), seed + 1)  # or its copies would all draw alike


def _was_not_seeded(generator: Any) -> bool:
    """A generator of NumPy that was made without a seed has 128 bits of entropy."""
    with suppress(AttributeError, TypeError, ValueError):  # of another kind, or seeded with a list
        return bool(generator.bit_generator.seed_seq.entropy >= 2**64)
    return False


@cache
def _held_by_code(session: Session) -> list[Any]:
    """The generators that the user's modules and classes hold once they are imported."""
    target, code = session.target, session.code
    own = (
        code.package,
        *(name for name in code.packages if session.watcher.is_users(vars(sys.modules.get(name, sys)))),
    )
    modules = [module for name, module in list(sys.modules.items()) if name.startswith(own)]
    return _generators_in([target] if code.live else modules, own)


def _generators_in(roots: list[Any], packages: tuple[str, ...]) -> list[Any]:
    """Those that the roots reach through containers and the objects of some packages, the nearest first."""
    reached, seen = list(roots), set(map(id, roots))
    for thing in reached:
        for part in _parts(thing, packages):
            if id(part) not in seen:
                seen.add(id(part))
                reached.append(part)
    of_torch = getattr(sys.modules.get("torch"), "Generator", random.Random)
    kinds = np.random.Generator, np.random.RandomState, random.Random, of_torch
    return [thing for thing in reached if isinstance(thing, kinds)]


def _parts(thing: Any, packages: tuple[str, ...]) -> Iterable[Any]:
    if isinstance(thing, dict | list | tuple):
        return () if len(thing) > LONGEST else thing.values() if isinstance(thing, dict) else thing
    if isinstance(thing, MethodType | BuiltinMethodType):
        return [thing.__self__]
    home = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", "")
    if not str(home).startswith(packages):
        return ()
    if isinstance(thing, FunctionType):
        return [thing.__globals__, thing.__defaults__]
    return [dict(getattr(thing, "__dict__", ())), thing.__bases__ if isinstance(thing, type) else type(thing)]


def _reseed(generators: Iterable[Any], seed: int) -> None:
    """Give each generator a stream of its own, which depends on the seed alone."""
    for index, generator in enumerate(generators, 1):
        if isinstance(generator, np.random.Generator):
            generator.bit_generator.state = type(generator.bit_generator)([seed, index]).state
        elif not isinstance(generator, np.random.RandomState | random.Random):
            generator.manual_seed(_derived_seed(seed, index))
        else:
            generator.seed(_derived_seed(seed, index))


def _derived_seed(*numbers: int) -> int:
    """One of many independent seeds that a replicate's seed gives."""
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])
