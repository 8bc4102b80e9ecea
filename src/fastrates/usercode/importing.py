"""Run a snapshot of the user's files.

Each snapshot becomes a package with a name of its own, and its `import` statements are led into that package.
So two files called `helper.py`, or two versions of one, can share a process, and neither hides a library.
"""

import builtins
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from importlib import import_module
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

from fastrates.usercode.snapshot import UserClass, is_users_own, package_digest


@cache
def load_class(code: UserClass) -> Any:
    for package, digest in code.packages.items():
        if package_digest(package) != digest:
            raise RuntimeError(f"the package {package} here differs from the one that the run started with")
    name = code.module
    if code.sources:
        # Two classes of one snapshot add two finders with the same answers, and share its modules.
        sys.meta_path.insert(0, importer := _SnapshotImporter(code))
        name = importer.name_of(name) if name.endswith(".py") else f"{importer.package}.{name}"
    if not hasattr(module := import_module(name), code.name):
        raise ValueError(f"{code.module} defines no class {code.name}; check its spelling")
    return getattr(module, code.name)


class _SnapshotImporter(MetaPathFinder, SourceLoader):  # type: ignore[misc]
    def __init__(self, code: UserClass) -> None:
        self.code, self.folder = code, Path(code.folder)
        identity = repr((code.digest, code.folder, *code.sources))
        self.package = f"fastrates_user_{sha256(identity.encode()).hexdigest()[:16]}"
        self.files = {self.name_of(file): file for file in code.sources}
        self.parents = {
            self.name_of(parent) for file in code.sources for parent in PurePosixPath(file).parents
        }
        self.led = cache(self._led)

    def name_of(self, path: str | PurePosixPath) -> str:
        parts = PurePosixPath(str(path).removesuffix(".py").removesuffix("__init__")).parts
        return ".".join([self.package, *(part.replace(".", "_") for part in parts)])

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        locations: list[str] | None = [] if fullname in self.parents else None
        if fullname in self.files:
            file = self.get_filename(fullname)
            return spec_from_file_location(fullname, file, loader=self, submodule_search_locations=locations)
        return None if locations is None else ModuleSpec(fullname, None, is_package=True)

    def get_filename(self, fullname: str) -> str:
        return str(self.folder / self.files[fullname])

    def get_data(self, path: str) -> Any:
        return self.code.sources[Path(path).relative_to(self.folder).as_posix()]

    def get_source(self, fullname: str) -> str:
        return self.code.sources[self.files[fullname]]

    def exec_module(self, module: ModuleType) -> None:
        module.__dict__["__builtins__"] = vars(builtins) | {"__import__": self._import}
        if "numba" in self.get_source(module.__name__):
            with _numba_cache(self.folder / "__pycache__" / self.package):
                return super().exec_module(module)
        return super().exec_module(module)

    def _led(self, top: str) -> str | None:
        """The package inside the snapshot that holds a top-level name, or None for a library."""
        for root in self.code.roots:
            if (name := f"{self.name_of(root)}.{top}") in self.files or name in self.parents:
                return self.name_of(root)
        if top not in self.code.packages and is_users_own(top):
            raise ImportError(f"changes to {top} would go unnoticed; move it under the study file's folder")
        return None

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        top = name.partition(".")[0]
        if level or not (inside := self.led(top)):
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{inside}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{inside}.{top}"]


@contextmanager
def _numba_cache(folder: Path) -> Iterator[None]:
    """Numba's `cache=True` watches one file, and would serve stale code after an edit to its neighbour."""
    from numba.core import config

    usual = vars(config)["CACHE_DIR"]
    vars(config)["CACHE_DIR"] = str(folder)
    try:
        yield
    finally:
        vars(config)["CACHE_DIR"] = usual
