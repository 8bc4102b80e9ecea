"""One user class as this process has loaded it: its own modules, its import path and its reads.

They are in `sys.modules` and `sys.path` only while the class runs. So two classes share no variable, and
whatever one of them has cached, it has read itself.
"""

import gc
import importlib
import itertools
import multiprocessing
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from multiprocessing.context import get_spawning_popen
from multiprocessing.reduction import DupFd
from pathlib import Path
from threading import RLock
from types import ModuleType
from typing import Any

from fastrates.usercode.hooks import Watcher, stop_watching, watch
from fastrates.usercode.importing import SnapshotImporter
from fastrates.usercode.reads import Reads
from fastrates.usercode.snapshot import UserClass, package_digest
from fastrates.usercode.state import Baseline, python_packages

MOST_SESSIONS = 32
MOST_LIVE_BYTES = 2**25
_CLASSES_OF_A_JOB = 3

SESSIONS: dict[UserClass, "Session"] = {}
"""In the order of their last use."""
LOCK = RLock()
"""The user's code runs in one thread at a time, since it may use the process's global generators."""
_numbers = itertools.count()


class Session:
    def __init__(self, code: UserClass, reads: Reads) -> None:
        self.code, self.number = code, next(_numbers)
        self.reads = reads
        self.watcher = Watcher(code, self.reads)
        self.importer = SnapshotImporter(code)
        self.modules: dict[str, ModuleType] = {}
        beside = [str(Path(code.folder, root)) for root in code.roots] if code.sources else code.path
        self.path = list(dict.fromkeys([*sys.path, *beside]))
        self.arguments: set[str] = set()
        """The text among the arguments that the class was given."""
        self.families: dict[bytes, tuple[Any, Baseline]] = {}
        self.last_family: bytes | None = None
        self.is_large = len(code.pickled) > 2**20
        """Whether it may hold much memory, as a module that was slow to import does."""
        self._known: set[str] = set()
        self._baseline: Baseline | None = None
        importlib.invalidate_caches()

    def __reduce__(self) -> tuple[Any, ...]:
        """A process that the user's code spawns inherits the session, before it looks for its function."""
        return (_inherit, (self.code, DupFd(self.reads.journal))) if get_spawning_popen() else (int, ())

    def enter(self) -> None:
        self._outer_path, sys.path = sys.path, self.path
        self._hidden = {name: sys.modules[name] for name in self.modules if name in sys.modules}
        sys.modules.update(self.modules)
        if len(self._known) != len(sys.modules) or not self._known.issuperset(self.modules):
            self._known = set(sys.modules)
        sys.meta_path.insert(0, self.importer)
        _inherited()["fastrates"] = self
        watch(self.watcher)

    def leave(self) -> None:
        stop_watching()
        self.reads.finish_call()
        self._claim_modules()
        del _inherited()["fastrates"]
        sys.meta_path.remove(self.importer)
        for name in self.modules:
            sys.modules.pop(name, None)
        sys.modules.update(self._hidden)
        self.path, sys.path = sys.path, self._outer_path

    def _claim_modules(self) -> None:
        """Take the user's modules among those that were imported since the session was entered."""
        if len(self._known) != len(sys.modules):
            loaded = dict(sys.modules)
            shared = {name.partition(".")[0] for name in self._known - self.modules.keys()}
            new = {name: loaded[name] for name in loaded if name.partition(".")[0] not in shared}
            self.modules |= python_packages(new, self.watcher.foreign)
            self.modules |= {name: new[name] for name in new if name.startswith(self.importer.package)}
            self._known = set(loaded)

    @cached_property
    def target(self) -> Any:
        """The class, the function that builds a model, or the live instance."""
        code = self.code
        if code.live:
            from fastrates.usercode.live import unpack

            home = sys.modules[code.package] = self.modules[code.package] = ModuleType(code.package)
            return unpack(code.pickled, home)
        start = time.process_time()
        module = importlib.import_module(self.importer.main if code.sources else code.module)
        self.is_large = time.process_time() - start > 0.05
        if not code.sources:
            self.watcher.notice(Watcher.imported, None, code.module.partition(".")[0], True)
        if not hasattr(module, code.name):
            raise ValueError(f"{code.module} defines no class {code.name}; check its spelling")
        return getattr(module, code.name)

    def variables(self, *roots: Any) -> Baseline:
        """The variables of the user's modules as they are now."""
        self._claim_modules()
        return Baseline([*roots, *self.modules.values()], self.modules)

    def reset(self) -> Baseline:
        """Put the variables of the user's modules back to what importing them gave."""
        target, self.last_family = self.target, None
        if self._baseline:
            self._baseline.restore()
            late = [module for name, module in self.modules.items() if name not in self._baseline.private]
            if not late:
                return self._baseline
            # A module that a fit imported was loaded in the middle of that fit, so it is loaded again.
            for module in late:
                if (spec := module.__spec__) and spec.loader:
                    spec.loader.exec_module(module)
                    parent, _, name = spec.name.rpartition(".")
                    if parent in self.modules:
                        setattr(self.modules[parent], name, module)
        self._baseline = self.variables(target if self.code.live else None)
        return self._baseline


def _inherited() -> dict[str, Any]:
    """The settings that `multiprocessing` hands to each process that it starts."""
    return vars(multiprocessing.current_process())["_config"]


def _inherit(code: UserClass, journal: Any) -> Session:
    session = Session(code, Reads(journal.detach()))
    session.enter()
    if code.live:
        _ = session.target
    return session


def session_of(code: UserClass) -> Session:
    with LOCK:
        if (session := SESSIONS.pop(code, None)) is None:
            for package, digest in code.packages.items():
                if package_digest(package) != digest:
                    raise RuntimeError(
                        f"the package {package} here differs from the one that the run started with"
                    )
            session = Session(code, Reads())
            while len(SESSIONS) >= _CLASSES_OF_A_JOB and (
                len(SESSIONS) >= MOST_SESSIONS or sum(len(old.pickled) for old in SESSIONS) > MOST_LIVE_BYTES
            ):
                _drop(next(iter(SESSIONS)))
        SESSIONS[code] = session
        return session


@contextmanager
def running(code: UserClass) -> Iterator[Session]:
    """Every call into the user's code is made in this context."""
    with LOCK:
        if (watcher := Watcher.current) and watcher.code != code:
            raise RuntimeError(f"{code.name} cannot run inside {watcher.code.name}")
        session = session_of(code)
        if watcher:
            yield session
            return
        session.enter()
        try:
            yield session
        finally:
            session.leave()


def forget(code: UserClass) -> None:
    """Load the class again on its next use. Its reads are kept, since a library may have cached them."""
    with LOCK:
        if code in SESSIONS:
            reads = SESSIONS[code].reads
            _drop(code)
            SESSIONS[code] = Session(code, reads)


def _drop(code: UserClass) -> None:
    if SESSIONS.pop(code).is_large:
        gc.collect()  # Modules and classes lie in cycles, which Python would free only much later.
