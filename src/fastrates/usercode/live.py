"""Pickle a live object together with the user's code behind it, and load it as a copy of its own."""

import functools
import io
import pickle
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib.machinery import EXTENSION_SUFFIXES
from operator import attrgetter
from pkgutil import resolve_name
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from fastrates.usercode.libraries import foreign_prefixes

_CACHED = type(functools.cache(len))
_GLOBAL_GENERATORS = {
    id(resolve_name(name)): name for name in ("random:seed.__self__", "numpy.random:rand.__self__")
}
"""`random.gauss` and SciPy's distributions refer to them, and a copy would miss the replicate's seed."""


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, _CACHED) and self.reducer_override(obj.__wrapped__) is not NotImplemented:
            # Python pickles a cached function by its name, which a worker does not know.
            return _cached, (obj.__wrapped__, obj.cache_parameters())
        if type(obj) is functools.cached_property:  # In Python 3.11 it holds a lock.
            return type(obj), (obj.func,), {"attrname": obj.attrname}
        if isinstance(obj, np.ufunc):
            # SciPy's ufuncs name no module, and Python 3.11's C pickler would take the user's script for it.
            module = pickle.whichmodule(obj, obj.__name__)  # type: ignore[attr-defined]
            if module != "__main__":
                return resolve_name, (f"{module}:{obj.__name__}",)
        if name := _GLOBAL_GENERATORS.get(id(obj)):
            return resolve_name, (name,)
        return super().reducer_override(obj)


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def pack(thing: Any) -> bytes:
    """The user's modules go into the pickle whole, as they are in memory.

    If one cannot, hosts import them.
    """
    with suppress(Exception), ExitStack() as stack:
        for name in _users_modules() - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        return _dump(thing)
    return _dump(thing)


def _dump(thing: Any) -> bytes:
    _Pickler(file := io.BytesIO()).dump(thing)
    return file.getvalue()


def _users_modules() -> set[str]:
    """The imported top-level modules that lie outside the libraries and have no compiled part."""
    own = set()
    other = {"__main__"}
    foreign = foreign_prefixes()
    for name, module in list(sys.modules.items()):
        file = isinstance(module, ModuleType) and vars(module).get("__file__")
        if file and (file.startswith(foreign) or file.endswith(tuple(EXTENSION_SUFFIXES))):
            other.add(name.partition(".")[0])
        elif file and file.startswith("/") and module.__name__ == name:
            own.add(name.partition(".")[0])
    return own - other


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes) -> None:
        super().__init__(io.BytesIO(pickled))
        self.made: list[type | FunctionType] = []

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if name not in ("_make_function", "_make_skeleton_class", "_make_skeleton_enum"):
            return found

        def make(*arguments: Any) -> Any:
            if name != "_make_function":
                # Given its tracking id, cloudpickle would overwrite the class that this process already has.
                arguments = (*arguments[:-2], None, arguments[-1])
            self.made.append(made := found(*arguments))
            return made

        return make


def unpack(pickled: bytes, home: ModuleType | None = None) -> Any:
    """Load a pickle. Its classes and functions move into `home`, where plain `pickle` can find them."""
    unpickler = _Unpickler(pickled)
    thing = unpickler.load()
    if home:
        for made in sorted(unpickler.made, key=lambda made: not isinstance(made, type)):
            _move(made, home)
    return thing


def _move(made: type | FunctionType, home: ModuleType) -> None:
    """A method of a class that has moved keeps its name, which error messages show."""
    made.__module__ = home.__name__
    with suppress(AttributeError):
        if attrgetter(made.__qualname__)(home) is made:
            return
    name = made.__qualname__.replace(".", "_")
    while name in vars(home):
        name += "_"
    made.__qualname__ = name
    setattr(home, name, made)
