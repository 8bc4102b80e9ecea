"""Run a snapshot of the user's files.

Each snapshot becomes a package with a name of its own, and its `import` statements are led into that package.
So a file called `random.py` or `yaml.py` hides no library, and no library hides it.
"""

import builtins
import sys
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

from fastrates.usercode.snapshot import UserClass


class SnapshotImporter(MetaPathFinder, SourceLoader):  # type: ignore[misc]
    def __init__(self, code: UserClass) -> None:
        self.code = code
        self.package = code.package
        self.files = {self.name_of(file): file for file in code.sources}
        self.parents = {
            self.name_of(parent) for file in code.sources for parent in PurePosixPath(file).parents
        }
        self.main = (
            self.name_of(code.module) if code.module.endswith(".py") else f"{code.package}.{code.module}"
        )
        """The module that holds the class."""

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
        return str(Path(self.code.folder, self.files[fullname]))

    def get_data(self, path: str) -> Any:
        """A file of the snapshot, or a data file that `pkgutil.get_data` asks for."""
        text = self.code.sources.get(Path(path).relative_to(self.code.folder).as_posix())
        return Path(path).read_bytes() if text is None else text

    def get_source(self, fullname: str) -> str:
        return self.code.sources[self.files[fullname]]

    def exec_module(self, module: ModuleType) -> None:
        module.__dict__["__builtins__"] = vars(builtins) | {"__import__": self._import}
        super().exec_module(module)

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        """Import from the first of the snapshot's roots that has the top-level name, or else as usual."""
        for root in () if level else map(self.name_of, self.code.roots):
            top = f"{root}.{name.partition('.')[0]}"
            if top in self.files or top in self.parents:
                module = builtins.__import__(f"{root}.{name}", globals, locals, fromlist)
                return module if fromlist else sys.modules[top]
        return builtins.__import__(name, globals, locals, fromlist, level)
