"""See what the user's code opens, lists, looks for and imports.

Python's audit events report most of it. They miss a test for a file's existence and the import of a module
that is already loaded, so the functions that do those are wrapped.
"""

import builtins
import glob
import importlib
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import wraps
from importlib.util import decode_source
from itertools import takewhile
from pathlib import Path
from threading import get_ident
from types import FrameType
from typing import Any

from fastrates.usercode.libraries import foreign_prefixes
from fastrates.usercode.reads import Reads
from fastrates.usercode.snapshot import UserClass, package_files

_UNTRACKED = sys.stdlib_module_names | {"numpy", "scipy", "__main__"}
_IMPORT_SYSTEM = "importlib._bootstrap"
_HOUSEKEEPING = "traceback", "warnings", "inspect", "importlib.metadata", "numba.", "threadpoolctl"
"""Modules that read files for tracebacks, caches and the like. No result depends on what they find."""
_EVENTS = "open", "os.", "glob.", "pathlib.", "sqlite3.", "ctypes.dlopen", "import", "pickle."


class Watcher:
    """Turns the events of this process, for the rest of its life, into the reads of one user class."""

    current: "Watcher"

    def __init__(self, code: UserClass, reads: Reads, after_import: Callable[[], None]) -> None:
        """`after_import` is called whenever the user's code has imported a further library."""
        self.code = code
        self.reads = reads
        self.after_import = after_import
        self.foreign = foreign_prefixes()
        self.cwd = Path.cwd()
        self.hashed = {str(file) for package in code.packages for file in package_files(package)}
        """The Python files of the packages whose hash is in the job's key."""
        self.snapshot = {Path(code.folder, file) for file in code.sources}
        self.snapshot |= {parent for file in self.snapshot for parent in file.parents}
        self.imports = {code.package, *_UNTRACKED}
        self.busy: set[int] = set()
        os.stat = self._looking(os.stat)
        os.access = self._looking(os.access)
        builtins.__import__ = self._importing(builtins.__import__)
        importlib.import_module = self._importing(importlib.import_module)
        sys.addaudithook(
            lambda event, given: event.startswith(_EVENTS) and self.notice(self._audited, event, given)
        )
        Watcher.current = self

    def notice(self, handler: Callable[..., Any], *arguments: Any) -> Any:
        """Call a handler, but not for the events that a handler causes itself."""
        if (thread := get_ident()) in self.busy:
            return None
        self.busy.add(thread)
        try:
            return handler(*arguments)
        finally:
            self.busy.discard(thread)

    def is_users(self, scope: dict[str, Any]) -> bool:
        """Whether the code with these globals is the user's."""
        if (file := str(scope.get("__file__"))).startswith("/"):
            return not file.startswith(self.foreign)
        return str(scope.get("__name__")).partition(".")[0] not in sys.stdlib_module_names

    def _library_calls(self) -> Iterator[tuple[str, str]]:
        """The module and the function of each call that lies between the event and the user's code."""
        frame: FrameType | None = sys._getframe()
        while frame and not self.is_users(frame.f_globals):
            if (module := str(frame.f_globals.get("__name__"))) == "fastrates.processes.hosts":
                return
            if module != __name__:
                yield module, frame.f_code.co_name
            frame = frame.f_back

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
            self.reads.note("relative", whole)
        return whole

    def _read(self, kind: str, given: Any, pattern: str = "", updatable: bool = False) -> None:
        path = self._path(given)
        if path and (pattern or not self._is_in_snapshot(kind, Path(path))) and not self._is_housekeeping():
            self.reads.read(kind, f"{path}//{pattern}" if pattern else path, updatable)

    def _is_housekeeping(self) -> bool:
        """Whether a library is at work for itself, as while it is being imported."""
        return any(
            module.startswith(_HOUSEKEEPING) or name == "<module>" for module, name in self._library_calls()
        )

    def _is_in_snapshot(self, kind: str, path: Path) -> bool:
        """Whether the job's key already stands for the read."""
        if path in self.snapshot and kind == "file":
            with suppress(OSError, ValueError, KeyError, SyntaxError):
                text = self.code.sources[path.relative_to(self.code.folder).as_posix()]
                return decode_source(path.read_bytes()) == text
        return path in self.snapshot or str(path) in self.hashed

    def _wrote(self, *paths: Any) -> None:
        for path in filter(None, map(self._path, paths)):
            self.reads.note("written", path)

    def _is_importing(self) -> bool:
        return next(self._library_calls(), ("",))[0].startswith(_IMPORT_SYSTEM)

    def _opened(self, given: Any, flags: int) -> None:
        is_bytecode = "/__pycache__/" in str(given) and not str(given).startswith(self.foreign)
        if is_bytecode and not flags & os.O_CREAT and self._is_importing():
            # Make Python read the source, since its bytecode misses an edit within the same second.
            raise FileNotFoundError(given)
        updatable = flags & os.O_RDWR and not flags & (os.O_TRUNC | os.O_EXCL | os.O_APPEND)
        if flags & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC) and not updatable:
            self._wrote(given)
        elif not isinstance(given, int) and not os.path.isdir(given):  # noqa: PTH112
            self._read("file", given, updatable=bool(flags & os.O_RDWR))

    def _audited(self, event: str, arguments: tuple[Any, ...]) -> None:
        match event, arguments:
            case "open", (path, _, flags):
                self._opened(path, flags)
            case "os.listdir" | "os.scandir", (folder,) if not self._is_importing():
                if not any({"glob", "rglob"} & {*call} for call in self._library_calls()):
                    self._read("names", folder or ".", "*")
            case "glob.glob/2", (pattern, _, root, None):
                parts = Path(os.fsdecode(pattern)).parts
                fixed = list(takewhile(lambda part: not glob.has_magic(part), parts[:-1]))
                self._read("names", Path(os.fsdecode(root or "."), *fixed), "/".join(parts[len(fixed) :]))
            case "pathlib.Path.glob" | "pathlib.Path.rglob", (folder, pattern):
                self._read("names", folder, str(Path("**" if event.endswith("rglob") else "", pattern)))
            case "os.mkdir", (path, _, -1) if not os.path.exists(path):  # noqa: PTH110
                self._wrote(path)
            case "os.remove" | "os.rename", (*paths, -1):
                self._wrote(*paths)
            case "sqlite3.connect", (name,) if name not in ("", ":memory:"):
                self._read("file", os.fsdecode(name).removeprefix("file:").partition("?")[0], updatable=True)
            case ("ctypes.dlopen", (name,)) | ("import", (_, name, *_)) if "/" in str(name):
                self._read("file", name)
            case "pickle.find_class", (module, _) if not (
                module.startswith("fastrates") or self._is_housekeeping()
            ):
                self.imported(module.partition(".")[0])

    def imported(self, top: str) -> None:
        """Note the version of a library, or where a module of the user's was looked for and not found."""
        if top in self.imports or not top.isidentifier():
            return
        self.imports.add(top)
        if not (hasattr(module := sys.modules.get(top), "__file__") and self.is_users(vars(module))):
            self.reads.read("library", top)
        for root in self.code.roots if self.code.sources and not module else ():
            self.reads.read("exists", str(Path(self.code.folder, root, f"{top}.py")))

    def _looking(self, function: Callable[..., Any]) -> Any:
        @wraps(function)
        def look(path: Any, *arguments: Any, **options: Any) -> Any:
            if options.get("dir_fd") is None:
                self.notice(self._read, "exists", path)
            return function(path, *arguments, **options)

        for abilities in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if function in abilities:
                abilities.add(look)
        return look

    def _importing(self, function: Callable[..., Any]) -> Any:
        @wraps(function)
        def load(name: str, *arguments: Any, **options: Any) -> Any:
            if (top := str(name).partition(".")[0]) in self.imports:
                return function(name, *arguments, **options)
            scope = (
                arguments[0] if arguments and isinstance(arguments[0], dict) else sys._getframe(1).f_globals
            )
            is_relative = arguments[3] if len(arguments) > 3 else options.get("level")
            try:
                return function(name, *arguments, **options)
            finally:
                if not is_relative and self.is_users(scope):
                    self.notice(self.imported, top)
                    self.notice(self.after_import)

        return load
