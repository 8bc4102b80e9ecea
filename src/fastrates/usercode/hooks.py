"""See what the user's code opens, lists, looks for and imports.

Python's audit events report most of it. They miss a test for a file's existence and the import of a module
that is already loaded, so the functions that do those are wrapped while the user's code runs.
"""

import builtins
import glob
import importlib
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, wraps
from importlib.util import decode_source
from itertools import takewhile
from pathlib import Path
from threading import get_ident
from types import FrameType
from typing import Any

from fastrates.usercode.libraries import foreign_prefixes, library_folders
from fastrates.usercode.reads import Reads
from fastrates.usercode.snapshot import UserClass, locations

_UNTRACKED = sys.stdlib_module_names | {"numpy", "scipy", "__main__"}
_IMPORT_SYSTEM = "importlib._bootstrap"
_HOUSEKEEPING = "traceback", "warnings", "inspect", "importlib.metadata", "numba.", "threadpoolctl"
"""Modules that read files for tracebacks, caches and the like. No result depends on what they find."""
_PROGRAMS = "subprocess.Popen", "os.system", "os.posix_spawn"
_EVENTS = {
    *("open", "sqlite3.connect", "ctypes.dlopen", "pickle.find_class"),
    *("os.listdir", "os.scandir", "glob.glob/2", "pathlib.Path.glob", "pathlib.Path.rglob"),
    *("os.mkdir", "os.remove", "os.rename", *_PROGRAMS),
}


class Watcher:
    """Turns the events of one user class into its reads."""

    current: "Watcher | None" = None

    def __init__(self, code: UserClass, reads: Reads) -> None:
        self.code, self.reads, self.package = code, reads, code.package
        self.foreign = foreign_prefixes(library_folders())
        self.places = [place for package in code.packages for place in locations(package)]
        self.snapshot = {Path(code.folder, file) for file in code.sources}
        self.snapshot |= {parent for file in self.snapshot for parent in file.parents}
        self.imports: set[str] = set()
        self.busy: set[int] = set()
        self.cwd = Path.cwd()

    def notice(self, handler: Callable[..., None], frame: FrameType | None, *arguments: Any) -> None:
        """Call a handler, but not for the events that a handler causes itself."""
        if (thread := get_ident()) not in self.busy:
            self.busy.add(thread)
            try:
                handler(self, frame, *arguments)
            finally:
                self.busy.discard(thread)

    def is_users(self, scope: dict[str, Any]) -> bool:
        """Whether the code with these globals is the user's."""
        if (file := scope.get("__file__")) and str(file).startswith("/"):
            return not str(file).startswith(self.foreign)
        return str(scope.get("__name__")).partition(".")[0] not in sys.stdlib_module_names

    def _library_frames(self, frame: FrameType | None) -> Iterator[FrameType]:
        """The calls that lie between an event and the user's code, or the part of fastrates that runs it."""
        while frame and not (self.is_users(frame.f_globals) or _module(frame).startswith("fastrates")):
            yield frame
            frame = frame.f_back

    def _is_housekeeping(self, frame: FrameType | None) -> bool:
        """Whether a library is at work for itself, as while it is being imported."""
        return any(
            _module(inner).startswith(_HOUSEKEEPING) or inner.f_code.co_name == "<module>"
            for inner in self._library_frames(frame)
        )

    def _path(self, given: Any) -> str | None:
        """The absolute path, or None for a descriptor and for what is not the user's."""
        try:
            text = os.fsdecode(given)
            path = Path.cwd() / text
        except (TypeError, OSError):
            return None
        whole = str(path.parent.resolve() / path.name if ".." in path.parts else path).replace("//", "/")
        is_device = whole.startswith("/dev/") and not whole.startswith("/dev/shm/")
        if whole == "/" or is_device or "/__pycache__" in whole or f"{whole}/".startswith(self.foreign):
            return None
        if not text.startswith("/") and Path.cwd() == self.cwd:
            self.reads.was_relative(whole)
        return whole

    def read(self, frame: FrameType | None, kind: str, given: Any, updatable: bool = False) -> None:
        path = self._path(given)
        if path and not self._is_in_snapshot(kind, Path(path)) and not self._is_housekeeping(frame):
            self.reads.read(kind, path, updatable)

    def _is_in_snapshot(self, kind: str, path: Path) -> bool:
        """Whether the job's key already stands for the read."""
        if path in self.snapshot and kind == "file":
            with suppress(OSError, ValueError, KeyError, SyntaxError):
                text = self.code.sources[path.relative_to(self.code.folder).as_posix()]
                return decode_source(path.read_bytes()) == text
        return path in self.snapshot

    def _is_hashed(self, file: str) -> bool:
        """Whether a file is Python of a package whose hash is in the job's key."""
        return file.endswith(".py") and any(map(Path(file).is_relative_to, self.places))

    def _wrote(self, given: Any) -> None:
        if path := self._path(given):
            self.reads.wrote(path)

    def _listed(self, frame: FrameType | None, folder: Any, pattern: str) -> None:
        if (path := self._path(folder)) and not self._is_housekeeping(frame):
            self.reads.read("names", f"{path}//{pattern}")

    def _opened(self, frame: FrameType | None, given: Any, flags: int) -> None:
        if _module(frame).startswith(_IMPORT_SYSTEM) and isinstance(given, str):
            if "/__pycache__/" in given and not given.startswith(self.foreign) and not flags & os.O_CREAT:
                # Make Python read the source, since its bytecode misses an edit within the same second.
                raise FileNotFoundError(given)
            if self._is_hashed(given):
                return
        if flags & os.O_RDWR and flags & os.O_CREAT and not flags & (os.O_TRUNC | os.O_EXCL | os.O_APPEND):
            flags = os.O_RDWR
        if flags & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC):
            self._wrote(given)
        elif not isinstance(given, int) and not os.path.isdir(given):  # noqa: PTH112
            self.read(frame, "file", given, updatable=bool(flags & os.O_RDWR))

    def audited(self, frame: FrameType | None, event: str, arguments: tuple[Any, ...]) -> None:
        match event, arguments:
            case "open", (path, _, flags):
                self._opened(frame, path, flags)
            case "os.listdir" | "os.scandir", (folder,):
                frames = self._library_frames(frame)
                in_glob = any(_module(f) == "glob" or f.f_code.co_name in ("glob", "rglob") for f in frames)
                if not in_glob and not _module(frame).startswith(_IMPORT_SYSTEM):
                    self._listed(frame, folder or ".", "*")
            case "glob.glob/2", (pattern, _, root, None):
                parts = Path(os.fsdecode(pattern)).parts
                fixed = list(takewhile(lambda part: not glob.has_magic(part), parts[:-1]))
                self._listed(frame, Path(os.fsdecode(root or "."), *fixed), "/".join(parts[len(fixed) :]))
            case "pathlib.Path.glob" | "pathlib.Path.rglob", (folder, pattern):
                self._listed(frame, folder, str(Path("**" if event.endswith("rglob") else "", pattern)))
            case "os.mkdir", (path, _, -1) if not os.path.exists(path):  # noqa: PTH110
                self._wrote(path)
            case "os.remove", (path, -1):
                self._wrote(path)
            case "os.rename", (source, target, -1, -1):
                self._wrote(source)
                self._wrote(target)
            case "sqlite3.connect", (name,) if name not in ("", ":memory:"):
                self.read(frame, "file", os.fsdecode(name).removeprefix("file:").partition("?")[0], True)
            case "ctypes.dlopen", (name,) if "/" in str(name):
                self.read(frame, "file", name)
            case "pickle.find_class", (module, _) if not self._is_housekeeping(frame):
                top = module.partition(".")[0]
                if top != "fastrates":
                    self.imported(frame, top, top in sys.modules)
            case _ if event in _PROGRAMS:
                self.reads.started_program()

    def imported(self, frame: FrameType | None, top: str, was_loaded: bool) -> None:
        if top in self.imports or top in _UNTRACKED or not top.isidentifier() or top == self.package:
            return
        self.imports.add(top)
        modules = (module for name, module in list(sys.modules.items()) if name.partition(".")[0] == top)
        files = [file for module in modules if (file := getattr(module, "__dict__", {}).get("__file__"))]
        own = [file for file in files if not file.startswith(self.foreign)]
        if not own:
            self.reads.imported(top, was_loaded)
        for file in own:
            if not self._is_hashed(file):
                self.read(None, "file", file)
        for root in self.code.roots if self.code.sources and not files else ():
            self.read(None, "exists", Path(self.code.folder, root, f"{top}.py"))


def _module(frame: FrameType | None) -> str:
    return str(frame.f_globals.get("__name__")) if frame else ""


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if (watcher := Watcher.current) and event in _EVENTS:
        watcher.notice(Watcher.audited, sys._getframe().f_back, event, arguments)


def _looking(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def look(path: Any, *arguments: Any, **options: Any) -> Any:
        if (watcher := Watcher.current) and options.get("dir_fd") is None:
            watcher.notice(Watcher.read, sys._getframe().f_back, "exists", path)
        return function(path, *arguments, **options)

    for abilities in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        if function in abilities:
            abilities.add(look)
    return look


def _importing(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def load(name: str, *arguments: Any, **options: Any) -> Any:
        watcher, top = Watcher.current, str(name).partition(".")[0]
        if watcher is None or top in watcher.imports or top in _UNTRACKED:
            return function(name, *arguments, **options)
        scope = arguments[0] if arguments and isinstance(arguments[0], dict) else sys._getframe(1).f_globals
        is_relative = arguments[3] if len(arguments) > 3 else options.get("level")
        was_loaded = top in sys.modules
        try:
            return function(name, *arguments, **options)
        finally:
            if not is_relative and watcher.is_users(scope):
                watcher.notice(Watcher.imported, None, top, was_loaded)
                if "numba" in sys.modules:
                    watcher.notice(_take_over_numbas_cache, None)

    return load


def _take_over_numbas_cache(watcher: Watcher, frame: None) -> None:
    from fastrates.usercode.numba_cache import install

    install()


@cache
def _wrappers() -> list[tuple[Any, str, Any]]:
    """Made on first use, since an audit hook can never be removed."""
    sys.addaudithook(_audit)
    wrapped = {
        _looking: [(os, "stat"), (os, "access")],
        _importing: [(builtins, "__import__"), (importlib, "import_module")],
    }
    return [(home, name, wrap(getattr(home, name))) for wrap in wrapped for home, name in wrapped[wrap]]


def watch(watcher: Watcher) -> None:
    watcher.cwd = Path.cwd()
    for home, name, wrapper in _wrappers():
        setattr(home, name, wrapper)
    Watcher.current = watcher


def stop_watching() -> None:
    Watcher.current = None
    for home, name, wrapper in _wrappers():
        setattr(home, name, wrapper.__wrapped__)
