"""Find and hash the code behind a reference, without running any of it."""

import ast
import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from importlib.util import decode_source, find_spec
from pathlib import Path, PurePosixPath
from typing import Any

from fastrates.usercode.fingerprints import MISSING, text_digest, tree_content
from fastrates.usercode.libraries import is_installed


@dataclass(frozen=True)
class UserClass:
    """A piece of the user's code: a class, a function that builds a model, or a live instance."""

    name: str
    digest: str
    module: str
    """A dotted name, or for a file its path in the folder. A live object has none."""
    folder: str = ""
    sources: dict[str, str] = field(default_factory=dict, compare=False, repr=False)
    """The text of each file, by its path in the folder."""
    packages: dict[str, str] = field(default_factory=dict, compare=False, repr=False)
    """The hash of each package that is imported in place."""
    inputs: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """The path and the hash of each file or folder that the study lists under `inputs`."""
    pickled: bytes = field(default=b"", compare=False, repr=False)
    """A live object."""
    path: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """The import path of the process that a live object came from."""
    facts: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """What has been learnt by importing it."""
    run: str = ""
    """Differs each time that a study is loaded, so that no run meets the processes of an earlier one."""
    role: int = 0
    """Pieces that differ only in this have separate processes."""

    @property
    def live(self) -> bool:
        return bool(self.pickled)

    @property
    def roots(self) -> list[PurePosixPath]:
        """Where an import looks: beside the named file, as for a script, and then in the folder itself."""
        return [PurePosixPath(self.module).parent, PurePosixPath()]

    @property
    def package(self) -> str:
        """The name under which its code is imported. No other class has it."""
        return f"fastrates_user_{text_digest([self.name, self.digest, self.folder, *self.sources])[:16]}"


def find_class(reference: Any, folder: Path, inputs: Iterable[str] = ()) -> UserClass:
    """The code behind `file.py:Class`, `module:Class` or a live object. Paths are relative to `folder`."""
    folder = folder.resolve()
    code = _named(reference, folder) if isinstance(reference, str) else _live(reference)
    hashes = {}
    for path in sorted(str(folder / os.path.expanduser(given)) for given in inputs):  # noqa: PTH111
        hashes[path] = tree_content(path)
        if hashes[path] == MISSING:
            raise ValueError(f"there is no input {path}; give its path relative to the study file")
    if not hashes:
        return code
    return replace(code, digest=text_digest([code.digest, *hashes.values()]), inputs=tuple(hashes.items()))


def _live(thing: Any) -> UserClass:
    from fastrates.usercode.live import pack

    named = getattr(thing, "func", thing) if callable(thing) else thing  # a functools.partial has no name
    name = getattr(named, "__name__", type(thing).__name__).strip("<>")
    try:
        pickled = pack(thing)
    except Exception as error:
        advice = "create what cannot be pickled inside its methods, or name the class as my_file.py:MyClass"
        raise ValueError(f"{name}: it cannot be sent to a worker ({error}); {advice}") from error
    path = tuple(str(Path(entry).resolve()) for entry in sys.path)
    return UserClass(name, os.urandom(16).hex(), "", pickled=pickled, path=path)


def _named(reference: str, folder: Path) -> UserClass:
    module, _, name = (part.strip() for part in reference.rpartition(":"))
    is_file = module.endswith(".py")
    if not name.isidentifier() or not (is_file or all(map(str.isidentifier, module.split(".")))):
        raise ValueError(f"{reference} names no class; write it as my_file.py:MyClass or module:Class")
    if is_file:
        path = (folder / os.path.expanduser(module)).resolve()  # noqa: PTH111
        if not path.is_file():
            raise ValueError(f"there is no file {path}; give its path relative to the study file")
        folder = folder if path.is_relative_to(folder) else path.parent
        module = path.relative_to(folder).as_posix()
        files = [module, *_files(folder, PurePosixPath(), module.split("/")[:-1])]
    else:
        files = list(_files(folder, PurePosixPath(), module.split(".")))

    if files:
        code = UserClass(name, "", module, str(folder))
        _gather(code, files)
    elif find_spec(top := module.partition(".")[0]):
        code = UserClass(name, "", module, packages={top: package_digest(top)})
    else:
        raise ValueError(f"there is no module {top}; install it, or name a file as my_file.py:MyClass")
    return replace(code, digest=text_digest([*(code.sources.values() or [module]), *code.packages.values()]))


def _gather(code: UserClass, files: list[str]) -> None:
    """Fill in the sources and packages that some files reach."""
    folder = Path(code.folder)
    while files:
        if (file := files.pop(0)) in code.sources:
            continue
        try:
            code.sources[file] = decode_source((folder / file).read_bytes())
            tree = ast.parse(code.sources[file], file)
        except (SyntaxError, ValueError) as error:
            raise ValueError(f"{folder / file} is not valid Python: {error}") from error
        for level, parts in _imports(tree):
            roots = PurePosixPath(file).parents[level - 1 : level] if level else code.roots
            found = next(filter(None, (list(_files(folder, root, parts)) for root in roots)), [])
            files += found
            if not (found or level or parts[0] in code.packages) and is_users_own(parts[0]):
                code.packages[parts[0]] = package_digest(parts[0])


def _imports(tree: ast.AST) -> Iterator[tuple[int, list[str]]]:
    """Each import, at the top or inside a function: its leading dots, and the parts of its name."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            parent = getattr(node, "module", None)
            for alias in node.names:
                yield (
                    getattr(node, "level", 0),
                    (f"{parent}.{alias.name}" if parent else alias.name).split("."),
                )


def _files(folder: Path, root: PurePosixPath, parts: list[str]) -> Iterator[str]:
    """The files that importing a dotted name from `root` would run."""
    for depth in range(1, len(parts) + 1):
        stem = root.joinpath(*parts[:depth])
        yield from (file for file in (f"{stem}/__init__.py", f"{stem}.py") if (folder / file).is_file())


def locations(package: str) -> list[Path]:
    if package == "__main__" or (spec := find_spec(package)) is None:
        return []
    places = spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else [])
    return [Path(place).resolve() for place in places]


def is_users_own(package: str) -> bool:
    """Whether a package is found outside the installed libraries, as an editable install is."""
    is_ours = package == "fastrates" or package in sys.stdlib_module_names
    return not is_ours and not all(map(is_installed, locations(package)))


def package_files(package: str) -> Iterator[Path]:
    files = (file for place in locations(package) for file in sorted(place.rglob("*.py")) or [place])
    return filter(Path.is_file, files)


def package_digest(package: str) -> str:
    return text_digest(hashlib.sha256(file.read_bytes()).hexdigest() for file in package_files(package))
