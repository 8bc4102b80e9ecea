"""Find and hash the code behind a reference, without running any of it."""

import ast
import hashlib
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from importlib.util import decode_source, find_spec
from pathlib import Path, PurePosixPath


@dataclass(frozen=True)
class UserClass:
    name: str
    digest: str
    module: str
    """A dotted name, or for a file its path in the folder."""
    folder: str = ""
    sources: dict[str, str] = field(default_factory=dict, compare=False, repr=False)
    """The text of each file, by its path in the folder."""
    packages: dict[str, str] = field(default_factory=dict, compare=False, repr=False)
    """The hash of each package that is imported in place."""

    @property
    def roots(self) -> list[PurePosixPath]:
        """Where an import looks: beside the named file, as for a script, and then in the folder itself."""
        return [PurePosixPath(self.module).parent, PurePosixPath()]


def find_class(reference: str, folder: Path) -> UserClass:
    module, _, name = (part.strip() for part in reference.rpartition(":"))
    is_file, folder = module.endswith(".py"), folder.resolve()
    if not name.isidentifier() or not (is_file or all(map(str.isidentifier, module.split(".")))):
        raise ValueError(f"{reference} names no class; write it as my_file.py:MyClass or module:Class")
    if is_file:
        path = (folder / os.path.expanduser(module)).resolve()  # noqa: PTH111
        if not path.is_file():
            raise ValueError(f"there is no file {path}; give its path relative to the study file")
        folder = folder if path.is_relative_to(folder) else path.parent
        module = path.relative_to(folder).as_posix()
        files = [module, *_files(folder, PurePosixPath(), module.split("/")[:-1])]
    elif not (files := list(_files(folder, PurePosixPath(), module.split(".")))):
        top = module.partition(".")[0]
        if find_spec(top) is None:
            raise ValueError(f"there is no module {top}; install it, or name a file as my_file.py:MyClass")
        packages = {top: package_digest(top)}
        return UserClass(name, _digest([module, *packages.values()]), module, packages=packages)

    code = UserClass(name, "", module, str(folder))
    _gather(code, files)
    digest = _digest([*code.sources.values(), *code.packages.values()])
    return UserClass(name, digest, module, code.folder, code.sources, code.packages)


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
        if isinstance(node, ast.Import):
            yield from ((0, alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = node.module.split(".") if node.module else []
            yield from ((node.level, [*parent, alias.name]) for alias in node.names)


def _files(folder: Path, root: PurePosixPath, parts: list[str]) -> Iterator[str]:
    """The files that importing a dotted name from `root` would run."""
    for depth in range(1, len(parts) + 1):
        stem = root.joinpath(*parts[:depth])
        yield from (file for file in (f"{stem}/__init__.py", f"{stem}.py") if (folder / file).is_file())


def _locations(package: str) -> list[Path]:
    if package == "__main__" or (spec := find_spec(package)) is None:
        return []
    places = spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else [])
    return [Path(place).resolve() for place in places]


def is_users_own(package: str) -> bool:
    """Whether a package is found outside the installed libraries, as an editable install is."""
    if package == "fastrates" or package in sys.stdlib_module_names:
        return False
    libraries = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    return any(
        not any(place.is_relative_to(Path(library).resolve()) for library in libraries)
        for place in _locations(package)
    )


def package_digest(package: str) -> str:
    files = (file for place in _locations(package) for file in sorted(place.rglob("*.py")) or [place])
    return _digest(hashlib.sha256(file.read_bytes()).hexdigest() for file in files if file.is_file())


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:32]
