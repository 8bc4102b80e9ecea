"""Put the variables of the user's modules back as they were, so that no fit sees what another left there."""

import random
import sys
from collections import deque
from collections.abc import Collection, Iterable
from importlib.machinery import EXTENSION_SUFFIXES
from operator import is_
from types import BuiltinMethodType, CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

BUDGET = 200_000
"""About the number of items that are put back, the nearest first. A trial looks for leaks in the rest."""
_PLAIN = frozenset((str, bytes, int, float, complex, bool, type(None)))
_GENERATORS = np.random.Generator, np.random.RandomState, random.Random


def python_packages(modules: dict[str, Any], foreign: tuple[str, ...]) -> dict[str, ModuleType]:
    """Those of some modules whose package lies outside the libraries and has no compiled part."""
    files = {
        name: vars(module).get("__file__") or ""
        for name, module in modules.items()
        if isinstance(module, ModuleType)
    }
    own, other = set(), {"__main__"}
    for name, file in files.items():
        if file.startswith(foreign) or file.endswith(tuple(EXTENSION_SUFFIXES)):
            other.add(name.partition(".")[0])
        elif file.startswith("/"):
            own.add(name.partition(".")[0])
    return {name: modules[name] for name in files if name.partition(".")[0] in own - other}


class Baseline:
    """Shallow copies of all the mutable things that some roots reach through the user's own objects."""

    def __init__(self, roots: Iterable[Any], private: Collection[str]) -> None:
        self.private = set(private)
        """The entries of `sys.modules` that are the user's. Any other belongs to the whole process."""
        self.copies: list[tuple[Any, Any]] = []
        self.generators: list[Any] = []
        waiting, seen, room = deque(roots), dict[int, Any]({id(sys.modules): None}), BUDGET
        while waiting:
            if type(thing := waiting.popleft()) in _PLAIN or id(thing) in seen:
                continue
            seen[id(thing)] = thing
            if (cost := _cost(thing)) <= room:
                room -= cost
                waiting.extend(self._keep(thing))

    def _is_own(self, module: Any) -> bool:
        return module in self.private or module not in sys.modules

    def _keep(self, thing: Any) -> list[Any]:
        """Copy a thing if it can change, and return what it refers to."""
        if isinstance(thing, dict):
            self.copies.append((thing, dict(thing)))
            return [value for key, value in thing.items() if key != "__builtins__"]
        if isinstance(thing, list | set | deque):
            self.copies.append((thing, list(thing)))
        if isinstance(thing, list | set | deque | tuple):
            return list(thing)
        if isinstance(thing, np.ndarray) and thing.flags.writeable and not isinstance(thing, np.memmap):
            self.copies.append((thing, thing.copy()))
        elif isinstance(thing, _GENERATORS):
            self.generators.append(thing)
        elif isinstance(thing, CellType) and thing != CellType():
            self.copies.append((thing, thing.cell_contents))
            return [thing.cell_contents]
        elif isinstance(thing, FunctionType) and self._is_own(thing.__module__):
            shared = getattr(sys.modules.get(thing.__globals__.get("__name__", "")), "__dict__", None)
            scope = None if thing.__globals__ is shared else thing.__globals__
            return [scope, vars(thing), thing.__defaults__, thing.__kwdefaults__, thing.__closure__]
        elif isinstance(thing, MethodType | BuiltinMethodType) and isinstance(thing.__self__, _GENERATORS):
            return [thing.__self__]
        elif isinstance(thing, staticmethod | classmethod):
            return [thing.__func__]
        elif isinstance(thing, type):
            if self._is_own(thing.__module__):
                self.copies.append((thing, dict(vars(thing))))
                return [*vars(thing).values(), *thing.__bases__]
        elif isinstance(thing, ModuleType):
            return [vars(thing)] if self._is_own(thing.__name__) else []
        elif (
            self._is_own(type(thing).__module__)
            or type(thing) is SimpleNamespace
            or hasattr(type(thing), "fit")
        ):
            return [getattr(thing, "__dict__", None), type(thing)]
        return []

    def restore(self) -> None:
        for thing, copy in self.copies:
            if isinstance(thing, dict):
                if list(thing) != list(copy):
                    thing.clear()
                for key, value in copy.items():
                    if thing.get(key, self) is not value:
                        thing[key] = value
            elif isinstance(thing, type):
                for name in vars(thing).keys() - copy.keys():
                    delattr(thing, name)
                for name, value in copy.items():
                    if vars(thing).get(name, self) is not value:
                        setattr(thing, name, value)
            elif isinstance(thing, CellType):
                thing.cell_contents = copy
            elif isinstance(thing, np.ndarray):
                if thing.flags.writeable:
                    thing[...] = copy
            elif len(thing) != len(copy) or not all(map(is_, thing, copy)):  # some lists refuse any edit
                thing.clear()
                (thing.update if isinstance(thing, set) else thing.extend)(copy)


def _cost(thing: Any) -> int:
    if isinstance(thing, np.ndarray):
        return 10 + thing.nbytes // 64
    if isinstance(thing, dict):
        return 10 + 10 * len(thing)
    return 10 + len(thing) if isinstance(thing, list | set | deque | tuple) else 1


def reseed(generators: Iterable[Any], seed: int) -> None:
    """Give each generator a stream of its own, which depends on the seed alone."""
    for index, generator in enumerate(generators, 1):
        if isinstance(generator, np.random.Generator):
            generator.bit_generator.state = type(generator.bit_generator)([seed, index]).state
        else:
            generator.seed(int(np.random.SeedSequence([seed, index]).generate_state(1)[0]))
