"""Where things live in an output folder, and how they get there whole."""

import errno
import json
import os
import re
import zlib
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any
from uuid import uuid4

from fastrates.errors import NewerFormat

FORMAT_VERSION = 3

# Characters that a path or Snakemake would interpret, and beginnings and ends that our own files have.
_UNSAFE = re.compile(r'[/\\:*?"<>|{}%]|^[._]|\.$|\.(?=html$)', re.IGNORECASE)


def check_format(version: int, path: Path) -> None:
    """Refuse a file that a later release wrote."""
    if version > FORMAT_VERSION:
        raise NewerFormat(
            f"{path} has format version {version}, and this fastrates reads up to version {FORMAT_VERSION}; "
            "upgrade fastrates"
        )


class Output:
    """The layout of an output folder: its store of blocks, its logs, and a folder for each study."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.stores = root / "_jobs"
        self.logs = root / "_logs"
        self.run_log = self.logs / "snakemake.log"

    def log(self, key: str) -> Path:
        return self.logs / f"{key}.log"

    def study(self, name: str) -> Path:
        """A study's folder, which is its name with unsafe characters written as %XX."""
        folder = _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", name)
        if len(folder.encode()) > 200:
            folder = f"{folder[:40]}-{sha256(name.encode()).hexdigest()[:12]}"
        return self.root / folder


def draft_of(path: Path) -> Path:
    """A name beside `path` that no other writer will use."""
    return path.with_name(f".{path.name}.{uuid4().hex[:8]}.tmp")


def sync(*paths: Path) -> None:
    """Wait until these files and folders are on disk, so that what they replace can safely be deleted.

    This is slow, so it is not done for a file that replaces nothing. It raises only where data was lost: some
    file systems cannot sync, and a file that is gone has been replaced by another process, which synced too.
    """
    for path in paths:
        try:
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        except OSError as error:
            if error.errno in (errno.EIO, errno.ENOSPC, errno.EDQUOT):
                raise


def write_whole(path: Path, content: bytes | str) -> None:
    """Write a file so that readers, and other writers, see all of it or none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_of(path)
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        if path.exists():
            sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_json(file: Path) -> dict[str, Any]:
    """The mapping in a file of ours. A missing or damaged file holds nothing."""
    with suppress(OSError, TypeError, ValueError):
        return dict(json.loads(file.read_bytes()))
    return {}


def checksum(file: Path) -> int | None:
    """The CRC-32 of a file, or None if there is no such file to read."""
    try:
        return zlib.crc32(file.read_bytes())
    except OSError:
        return None
