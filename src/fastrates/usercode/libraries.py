"""Where the installed libraries are, and their versions, found without importing any of them."""

import os
import re
import site
import sys
import sysconfig
from functools import cache
from pathlib import Path

MISSING = "missing"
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


_SITE_FOLDERS = *site.getsitepackages(), site.getusersitepackages()


def is_installed(place: Path) -> bool:
    return any(place.is_relative_to(Path(folder).resolve()) for folder in _SITE_FOLDERS)


def library_folders() -> tuple[str, ...]:
    """The site folders, and others on the import path that hold installed packages, as on many clusters."""
    others = (os.path.abspath(entry) for entry in sys.path)  # noqa: PTH100
    here = str(Path.cwd())
    return (*_SITE_FOLDERS, *(folder for folder in others if folder != here and _holds_packages(folder)))


@cache
def _holds_packages(folder: str) -> bool:
    return any(Path(folder).glob("*.dist-info"))


def foreign_prefixes() -> tuple[str, ...]:
    """How the paths start that belong to the system, to a library or to fastrates."""
    folders = (*_SYSTEM, *library_folders())
    return tuple({f"{spelling}/" for folder in folders for spelling in (folder, Path(folder).resolve())})


def release(module: str) -> str:
    """What is installed under a top-level name now, as its metadata folder spells it: `torch-2.1.0`."""
    for folder in map(Path, library_folders()):
        if folder.is_dir() and (found := _release_in(folder, module, folder.stat().st_mtime_ns)):
            return found
    return MISSING


@cache
def _release_in(folder: Path, module: str, modified: int) -> str:
    found = sorted(folder.glob(f"{module}-*.*-info"))
    if not found and (folder.joinpath(module).exists() or any(folder.glob(f"{module}.*"))):
        found = sorted(info for info in folder.glob("*.*-info") if _provides(info, module))
    return " ".join(info.stem for info in found)


def _provides(info: Path, module: str) -> bool:
    lists = (file for name in ("RECORD", "top_level.txt") if (file := info / name).is_file())
    return any(re.search(rf"\n{module}[/.\n]".encode(), b"\n" + file.read_bytes()) for file in lists)
