"""Lists of files with their CRC-32, by which damage and edits are noticed."""

import json
import zlib
from collections.abc import Iterable
from pathlib import Path

from fastrates.storage.output import publish


def record(manifest: Path, files: Iterable[Path]) -> None:
    """List files that lie under the manifest's own folder."""
    folder = manifest.parent
    publish(manifest, json.dumps({file.relative_to(folder).as_posix(): checksum(file) for file in files}))


def is_unchanged(manifest: Path) -> bool:
    try:
        listed = dict(json.loads(manifest.read_bytes()))
        return bool(listed) and all(
            checksum(manifest.parent / name) == value for name, value in listed.items()
        )
    except (OSError, TypeError, ValueError):
        return False


def checksum(file: Path) -> int:
    return zlib.crc32(file.read_bytes())
