"""Short texts that change when a file, a folder's names or an installed library does."""

import glob
import hashlib
import os
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from fastrates.usercode.libraries import MISSING, release

CHANGED = "changed"
"""Stands for a thing that changed while it was in use. No fingerprint equals it."""

LARGE = 2**24
"""The bytes from which a file's hash is kept on disk, for other processes."""
_SETTLED_NS = 2 * 10**9
"""A file's clock is coarse, so two edits within this time can leave the same signature."""


def text_digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="surrogateescape")).hexdigest()[:32]


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "fastrates")  # noqa: PTH111


def signature(path: str) -> list[int]:
    """A regular file's time of last change, size and inode. It is empty for anything else."""
    with suppress(OSError, ValueError):
        if stat.S_ISREG((status := Path(path).stat()).st_mode):
            return [status.st_ctime_ns, status.st_size, status.st_mtime_ns, status.st_ino]
    return []


def presence(path: str) -> str:
    return "folder" if os.path.isdir(path) else "file" if os.path.exists(path) else MISSING  # noqa: PTH110, PTH112


def content(path: str) -> str:
    """A file's hash, which is computed again only when its signature has changed."""
    if not (now := signature(path)):
        return presence(path)
    changed, size, *_ = now
    try:
        if size < LARGE and time.time_ns() - changed < _SETTLED_NS:
            return _hash(path)
        return _kept_hash(path, str(now), size >= LARGE)
    except OSError:
        return MISSING


def _hash(path: str) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


@cache
def _kept_hash(path: str, signature: str, on_disk: bool) -> str:
    if not on_disk:
        return _hash(path)
    note = cache_folder() / "hashes" / text_digest([path])
    with suppress(OSError):
        if (text := note.read_text())[32:] == signature:
            return text[:32]
    value = _hash(path)
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(value + signature)
    return value


def matches(search: str) -> list[str]:
    """The names that `folder//pattern` finds, without hidden files and Python's caches."""
    folder, _, pattern = search.rpartition("//")
    names = glob.glob(pattern, root_dir=folder or "/", recursive=True)  # noqa: PTH207
    return sorted(name for name in names if "__pycache__" not in name)


def users_matches(search: str) -> list[str]:
    """Without what a run writes, which would outdate the jobs of any code that searches the project."""

    @cache
    def is_from_a_run(path: str) -> bool:
        parent, _, name = path.rpartition("/")
        if name == ".snakemake" or (parent and is_from_a_run(parent)):
            return True
        return presence(f"{parent}/_jobs") == "folder" and (
            name in ("_jobs", "_logs", "report.html") or _is_study_folder(path)
        )

    folder = search.rpartition("//")[0]
    return [name for name in matches(search) if not is_from_a_run(f"{folder}/{name}")]


def _is_study_folder(path: str) -> bool:
    """It holds a dataset, or is still empty."""
    names = matches(f"{path}//*")
    return "results.zarr" in names or "partial.zarr" in names or (not names and presence(path) == "folder")


def listing(search: str) -> str:
    return text_digest(users_matches(search))


def tree_content(path: str) -> str:
    """The hash of a file, or of all the files in a folder with their names."""
    if presence(path) != "folder":
        return content(path)
    return text_digest(f"{name} {content(f'{path}/{name}')}" for name in matches(f"{path}//**/*"))


FINGERPRINTS = {"file": content, "exists": presence, "names": listing, "library": release}
"""By the kind of a read, what has to stay the same."""
