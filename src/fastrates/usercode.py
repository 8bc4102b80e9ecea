"""Classes that a study file names as `file.py:Class` or `module:Class`.

A file beside the study is read once, together with the neighbours that it imports, and that snapshot
travels with the job. A worker therefore runs the very text that the job's hash covers, even on another
machine or after the file was edited. An installed package is imported in place, and checked against its
hash.
"""

import ast
import hashlib
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import decode_source, find_spec, module_from_spec, resolve_name, spec_from_loader
from pathlib import Path
from types import ModuleType
from typing import Any

_LOADING = threading.Lock()


@dataclass(frozen=True)
class UserClass:
    name: str
    digest: str
    module: str
    folder: str = field(default="", compare=False)
    sources: dict[str, str] = field(default_factory=dict, compare=False, repr=False)
    """The text of each file by its path in the folder; empty for an installed package."""

    def load(self) -> Any:
        with _LOADING:
            module = _import(self)
        if not hasattr(module, self.name):
            raise ValueError(f"{self.module} defines no class {self.name}; check its spelling")
        return getattr(module, self.name)


def find_class(reference: str, folder: Path) -> UserClass:
    """Locate and hash the code behind a reference, without running any of it."""
    module, _, name = (part.strip() for part in reference.rpartition(":"))
    is_file = module.endswith(".py")
    if not name.isidentifier() or not (is_file or all(map(str.isidentifier, module.split(".")))):
        raise ValueError(f"{reference} names no class; write it as my_file.py:MyClass or module:Class")
    if is_file:
        path = folder / Path(module).expanduser()
        if not path.is_file():
            raise ValueError(f"there is no file {path}; give its path relative to the study file")
        folder, module, first = path.parent, path.name, [path.name]
    elif not (first := list(_files_of(module, folder))):
        return UserClass(name, _package_digest(module.partition(".")[0]), module)
    sources = _snapshot(first, folder)
    return UserClass(name, _digest(sources.values()), module, str(folder.resolve()), sources)


def _digest(texts: Any) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:32]


def _package_digest(package: str) -> str:
    if (spec := find_spec(package)) is None:
        raise ValueError(f"there is no module {package}; install it, or name a file as my_file.py:MyClass")
    roots = spec.submodule_search_locations or []
    files = [file for root in roots for file in sorted(Path(root).rglob("*.py"))]
    files = files or [Path(spec.origin or "")]
    return _digest(hashlib.sha256(file.read_bytes()).hexdigest() for file in files if file.is_file())


def _files_of(module: str, folder: Path) -> Iterator[str]:
    """The files in a folder that importing a dotted name would run."""
    parts = module.split(".")
    for depth in range(1, len(parts) + 1):
        stem = "/".join(parts[:depth])
        yield from (file for file in (f"{stem}/__init__.py", f"{stem}.py") if (folder / file).is_file())


def _snapshot(files: list[str], folder: Path) -> dict[str, str]:
    sources: dict[str, str] = {}
    while files:
        if (file := files.pop(0)) in sources:
            continue
        try:
            sources[file] = decode_source((folder / file).read_bytes())
            imported = list(_imports(ast.parse(sources[file], file), ".".join(file.split("/")[:-1])))
        except (SyntaxError, ValueError, ImportError) as error:
            raise ValueError(f"{folder / file} is not valid Python: {error}") from error
        files += [neighbour for module in imported for neighbour in _files_of(module, folder)]
    return sources


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            parent = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{parent}.{alias.name}" for alias in node.names)


class _SnapshotImporter(MetaPathFinder, SourceLoader):  # type: ignore[misc]
    def __init__(self, code: UserClass) -> None:
        self.folder = Path(code.folder)
        self.sources = code.sources
        self.files = {
            file.removesuffix(".py").removesuffix("/__init__").replace("/", "."): file
            for file in code.sources
        }

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if fullname in self.files:
            return spec_from_loader(fullname, self)
        if any(name.startswith(f"{fullname}.") for name in self.files):
            return ModuleSpec(fullname, None, is_package=True)
        return None

    def get_filename(self, fullname: str) -> str:
        return str(self.folder / self.files[fullname])

    def get_data(self, path: str) -> Any:
        return self.sources[Path(path).relative_to(self.folder).as_posix()]

    def get_source(self, fullname: str) -> str:
        return self.sources[self.files[fullname]]


@cache
def _import(code: UserClass) -> ModuleType:
    if not code.sources:
        if _package_digest(code.module.partition(".")[0]) != code.digest:
            raise RuntimeError(f"{code.module} here differs from the one that the run started with")
        return import_module(code.module)
    # A long-lived worker may hold an earlier snapshot of the same neighbours.
    for name, held in list(sys.modules.items()):
        if isinstance(getattr(held, "__dict__", {}).get("__loader__"), _SnapshotImporter):
            del sys.modules[name]
    importer = _SnapshotImporter(code)
    sys.meta_path.insert(0, importer)
    if not code.module.endswith(".py"):
        return import_module(code.module)
    # The user's file gets a name of its own, so that calling it `statistics.py` hides nothing.
    name = f"fastrates_user_{code.digest}"
    importer.files.pop(code.module.removesuffix(".py"))
    importer.files[name] = code.module
    module = sys.modules[name] = module_from_spec(importer.find_spec(name))  # type: ignore[arg-type]
    importer.exec_module(module)
    return module
