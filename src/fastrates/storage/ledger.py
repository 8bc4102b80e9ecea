"""The record of the tables, figures and pages that fastrates wrote, and of what it made them from.

A file is ours only if its checksum is on record, so nobody else's file is replaced or deleted, and neither is
one of ours that was edited. Nothing depends on modification times, so a folder can be moved or copied.

If the record is lost from a folder that fastrates has written to, the files there are *unverified*: they are
probably ours, but may have been edited. Such a file does not stop a run. It is moved to the folder `_kept`,
unless its successor has the very same bytes.
"""

import json
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fastrates.errors import ForeignFile
from fastrates.storage.archive import DATASETS, is_dataset
from fastrates.storage.output import checksum, read_json, write_whole

KEPT = "_kept"


@dataclass(frozen=True)
class Ledger:
    """The record of one kind of file in one folder, through which such files are written."""

    folder: Path
    kind: str
    """Each kind of file has a record of its own, so that different steps never write the same one."""
    names: Collection[str] = ()
    """Every name that a file of this kind may have."""
    datasets: str = DATASETS
    """Where the datasets lie that the files are made from, as a pattern that starts at the folder."""

    @property
    def path(self) -> Path:
        return self.folder / f".fastrates-{self.kind}.json"

    def was_used(self) -> bool:
        """Whether fastrates has written here before. The lock of a run, `.fastrates-run.lock`, is no sign."""
        return any(self.folder.glob(".fastrates-[!r]*")) or any(
            map(is_dataset, self.folder.glob(self.datasets))
        )

    def read(self) -> dict[str, Any]:
        """The record, which for a folder that has none is empty.

        `current` names the files that were written last, and `inputs` is the hash of what they were made
        from. `checksums` has, for each name, those of the last file and of the one that it replaced.
        """
        record = read_json(self.path)
        unverified = [
            name
            for name in (self.names if not record and self.was_used() else ())
            if (file := self.folder / name).is_file() and not file.is_symlink()
        ]
        return {"inputs": None, "current": [], "checksums": {}, "unverified": unverified} | record

    def foreign(self) -> list[Path]:
        """The files that have one of our names, and are someone else's or were edited."""
        record = self.read()
        return [
            file
            for name in self.names
            if ((file := self.folder / name).exists() or file.is_symlink())
            and name not in record["unverified"]
            and checksum(file) not in record["checksums"].get(name, ())
        ]

    def inputs(self) -> str | None:
        """What the files were made from, provided that all of them are still as they were written."""
        record = self.read()
        unchanged = all(checksum(self.folder / n) == record["checksums"][n][0] for n in record["current"])
        return record["inputs"] if unchanged else None

    def write(self, inputs: str, files: Mapping[str, bytes | str], spared: Collection[str] = ()) -> None:
        """Write the files, and delete those of ours that are no longer made, unless they are `spared`.

        The record comes first and also lists the old checksums, so after a kill each file is still known.
        """
        record = self.read()
        if in_the_way := sorted({self.folder / name for name in files} & {*self.foreign()}):
            raise ForeignFile(in_the_way)
        contents = {name: text.encode() if isinstance(text, str) else text for name, text in files.items()}
        dropped = {*self.names} - {*files, *spared}
        for name in {*record["unverified"]} & {*files, *dropped}:
            record["unverified"].remove(name)
            if (file := self.folder / name).exists() and file.read_bytes() != contents.get(name):
                (self.folder / KEPT).mkdir(exist_ok=True)
                file.rename(self.folder / KEPT / f"{file.stem}-{checksum(file):08x}{file.suffix}")
        for name, content in contents.items():
            record["checksums"][name] = [new := zlib.crc32(content), checksum(self.folder / name) or new]
        write_whole(self.path, json.dumps(record | {"inputs": inputs, "current": list(files)}))
        for name, content in contents.items():
            write_whole(self.folder / name, content)
        for name in dropped:
            if checksum(self.folder / name) in record["checksums"].get(name, ()):
                (self.folder / name).unlink()
