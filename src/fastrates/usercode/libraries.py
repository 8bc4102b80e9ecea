"""Where the installed libraries are, and their versions, found without importing any of them."""

import os
import re
import site
import sys
import sysconfig
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from fastrates.usercode.fingerprints import MISSING

_SYSTEM = (
    *("/proc", "/sys", "/etc", "/bin", "/lib", "/lib64"),
    *(
        f"{prefix}/{folder}"
        for prefix in ("/usr", "/usr/local", sys.prefix, sys.base_prefix)
        for folder in ("bin", "lib", "lib64", "share", "include", "etc", "conda-meta")
    ),
    sysconfig.get_path("stdlib"),
    str(Path(__file__).parents[1]),
)


class Release(NamedTuple):
    version: str
    installed_ns: int


def site_folders() -> list[str]:
    return [*site.getsitepackages(), site.getusersitepackages()]


def library_folders() -> tuple[str, ...]:
    """The site folders, and others on the import path that hold installed packages, as on many clusters."""
    others = (os.path.abspath(entry) for entry in sys.path)  # noqa: PTH100
    here = str(Path.cwd())
    return (*site_folders(), *(folder for folder in others if folder != here and _holds_packages(folder)))


@cache
def _holds_packages(folder: str) -> bool:
    return any(Path(folder).glob("*.dist-info"))


@lru_cache(maxsize=8)
def foreign_prefixes(libraries: tuple[str, ...]) -> tuple[str, ...]:
    """How the paths start that belong to the system, to a library or to fastrates."""
    folders = (*_SYSTEM, *libraries)
    return tuple({f"{spelling}/" for folder in folders for spelling in (folder, Path(folder).resolve())})


def release(module: str) -> Release:
    """What is installed under a top-level name now."""
    folders = tuple(folder for folder in library_folders() if Path(folder).is_dir())
    return _release(module, folders, tuple(Path(folder).stat().st_mtime_ns for folder in folders))


@lru_cache(maxsize=256)
def _release(module: str, folders: tuple[str, ...], modified: tuple[int, ...]) -> Release:
    """The first folder that has the module counts. The name of a metadata folder spells out the version."""
    for folder in map(Path, folders):
        found = sorted(folder.glob(f"{module}-*.*-info"))
        if not found and (folder.joinpath(module).exists() or any(folder.glob(f"{module}.*"))):
            found = sorted(info for info in folder.glob("*.*-info") if _provides(info, module))
        if found:
            installed = max(info.stat().st_ctime_ns for info in found)
            return Release(" ".join(info.stem for info in found), installed)
    return Release(MISSING, 0)


def _provides(info: Path, module: str) -> bool:
    lists = (file for name in ("RECORD", "top_level.txt") if (file := info / name).is_file())
    return any(re.search(rf"\n{module}[/.\n]".encode(), b"\n" + file.read_bytes()) for file in lists)
