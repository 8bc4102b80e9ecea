"""One user class inside its host: imported, watched, seeded and built."""

import importlib
import inspect
import multiprocessing
import random
import sys
from collections.abc import Callable
from copy import deepcopy
from functools import cached_property
from multiprocessing.context import get_spawning_popen
from multiprocessing.reduction import DupFd
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from fastrates.usercode.hooks import Watcher
from fastrates.usercode.importing import SnapshotImporter
from fastrates.usercode.live import unpack
from fastrates.usercode.reads import Reads
from fastrates.usercode.snapshot import UserClass, package_digest


class Session:
    """Takes over this process for the class. A child process is given the `journal` of its parent's reads."""

    def __init__(self, code: UserClass, journal: Any = None) -> None:
        for package, digest in code.packages.items():
            if package_digest(package) != digest:
                raise RuntimeError(
                    f"the package {package} here differs from the one that the run started with"
                )
        self.code = code
        self.reads = Reads(journal and journal.detach())
        self.importer = SnapshotImporter(code)
        self.arguments: set[str] = set()
        """The text among the arguments that the class was given."""
        self.built: dict[str, Any] = {}
        """What one call leaves for the next, such as a fitted model."""
        self._seed_for_torch: int | None = None
        sys.path += [str(Path(code.folder, root)) for root in code.roots] if code.sources else code.path
        sys.meta_path.insert(0, self.importer)
        importlib.invalidate_caches()
        # `multiprocessing` hands these settings to each process that it starts.
        vars(multiprocessing.current_process())["_config"]["fastrates"] = self
        self.watcher = Watcher(code, self.reads, self._prepare_libraries)
        if code.live:  # a child looks for its function among the object's
            _ = self.target

    def __reduce__(self) -> tuple[Any, ...]:
        """A process that the user's code spawns gets a session too, before it looks for its function."""
        return (Session, (self.code, DupFd(self.reads.journal))) if get_spawning_popen() else (int, ())

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        self.reads.start_call()
        try:
            return function(self, *arguments)
        finally:
            self.watcher.notice(self.reads.finish_call)

    @cached_property
    def target(self) -> Any:
        """The class, the function that builds a model, or the live instance."""
        code = self.code
        self.seed(0)  # for what a module draws as it is imported
        if code.live:
            return unpack(code.pickled, sys.modules.setdefault(code.package, ModuleType(code.package)))
        module = importlib.import_module(self.importer.main if code.sources else code.module)
        if not code.sources:
            self.watcher.notice(self.watcher.imported, code.module.partition(".")[0])
        if not hasattr(module, code.name):
            raise ValueError(f"{code.module} defines no class {code.name}; check its spelling")
        return getattr(module, code.name)

    def seed(self, seed: int) -> None:
        """Seed the global generators of NumPy, `random` and PyTorch, the last as soon as it is imported."""
        np.random.seed(seed)  # noqa: NPY002
        random.seed(seed)
        self._seed_for_torch = seed
        self._prepare_libraries()

    def _prepare_libraries(self) -> None:
        if "torch" in sys.modules and self._seed_for_torch is not None:
            sys.modules["torch"].manual_seed(self._seed_for_torch)
            self._seed_for_torch = None
        if "numba" in sys.modules:
            import fastrates.usercode.numba_cache  # noqa: F401

    def build(self, method: str, offered: dict[str, Any], params: dict[str, Any]) -> Any:
        """A fresh object. A class or a function gets `params`, and those of `offered` that it takes.

        An instance, which is known by having `method`, is copied and gets `params` alone.
        """
        target = self.target
        params = self._copied(params)
        if not self.is_instance(method):
            taken = inspect.signature(target).parameters
            takes_any = method != "fit" and any(each.kind is each.VAR_KEYWORD for each in taken.values())
            return target(**{name: offered[name] for name in offered if takes_any or name in taken} | params)
        copy = target.__sklearn_clone__() if hasattr(target, "__sklearn_clone__") else deepcopy(target)
        if params:
            if not hasattr(copy, "set_params"):
                raise ValueError(
                    f"an instance of {type(copy).__name__} cannot take params; give its class instead"
                )
            copy.set_params(**params)
        return copy

    def is_instance(self, method: str) -> bool:
        target = self.target
        return not isinstance(target, type) and (hasattr(target, method) or not callable(target))

    def _copied(self, value: Any) -> Any:
        """Some params, with the live objects among them loaded."""
        if isinstance(value, UserClass):
            return unpack(value.pickled)
        if type(value) is dict:
            return {key: self._copied(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(self._copied, value))
        if isinstance(value, str):
            self.arguments.add(value)
        return value
