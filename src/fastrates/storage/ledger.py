"""The record of the tables, figures and pages that fastrates wrote, and of what it made them from.

A file is ours only if its checksum is on record, so nobody else's file is replaced or deleted, and neither is
one of ours that was edited. Nothing depends on modification times, so a folder can be moved or copied.
"""

import json
import re
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fastrates.errors import ForeignFile
from fastrates.storage.archive import COMPLETE, PARTIAL, attributes, read_json
from fastrates.storage.output import checksum, write_whole

REMEMBERED = 4
"""Checksums kept for each name. The record is written first, so a kill can leave an earlier file behind."""
_FORMAT_1_NAMES = re.compile(
    r"report\.html|rates\.(csv|md|tex)|ratios\.csv|figures/(risk(-\d+)?|local_slopes(-\d)?|exponents"
    r"|prediction|regimes|concentration|peeling|inequalities|sample)\.(pdf|png)"
)


@dataclass(frozen=True)
class Ledger:
    folder: Path
    kind: str
    """Each kind of file has a record of its own, so that different steps never write the same one."""

    @property
    def path(self) -> Path:
        return self.folder / f".fastrates-{self.kind}.json"

    def foreign(self, names: Iterable[str]) -> list[Path]:
        """Of the files of these names, those that exist and are not ours."""
        return self._foreign(names, read_json(self.path))

    def _foreign(self, names: Iterable[str], record: dict[str, Any]) -> list[Path]:
        def is_ours(name: str) -> bool:
            if known := record.get("checksums", {}).get(name):
                return checksum(self.folder / name) in known
            return not record and self._is_of_format_1(name)

        files = {name: self.folder / name for name in names}
        return [
            file for name, file in files.items() if (file.exists() or file.is_symlink()) and not is_ours(name)
        ]

    def _is_of_format_1(self, name: str) -> bool:
        """Whether the first release wrote a file. Its stamps list those of the last complete run."""
        pattern = "*/{}" if self.kind == "page" else "{}"
        found = (
            path for dataset in (COMPLETE, PARTIAL) for path in self.folder.glob(pattern.format(dataset))
        )
        datasets = {path.name for path in found if attributes(path).get("format_version") == 1}
        if not (datasets and _FORMAT_1_NAMES.fullmatch(name)):
            return False
        # Tables were stamped in the folder above, where the run of another study file replaced the stamp.
        folder, key = (
            (self.folder.parent, f"{self.folder.name}/{name}")
            if self.kind == "tables"
            else (self.folder, name)
        )
        stamps = [read_json(stamp) for stamp in folder.glob(f".stamp-{'?' * 32}")]
        listed = [stamp.get(key) for stamp in stamps if key in stamp or self.kind != "tables"]
        return PARTIAL in datasets or not listed or checksum(self.folder / name) in listed

    def adopt(self, names: Iterable[str]) -> None:
        """Put the first release's files on record, while its dataset is still there to vouch for them."""
        if not self.path.exists():
            ours = {name: [checksum(self.folder / name)] for name in names if self._is_of_format_1(name)}
            write_whole(
                self.path,
                json.dumps({"checksums": {n: known for n, known in ours.items() if known != [None]}}),
            )

    def current(self) -> list[str]:
        """The names of the files that were written last."""
        return read_json(self.path).get("current", [])

    def inputs(self) -> str | None:
        """What the files were made from, provided that all of them are still as they were written."""
        record = read_json(self.path)
        unchanged = all(
            checksum(self.folder / n) == record["checksums"][n][0] for n in record.get("current", ())
        )
        return record.get("inputs") if unchanged else None

    def write(self, inputs: str, files: Mapping[str, bytes | str], possible: Iterable[str]) -> None:
        """Write the files, and delete those of ours, among the `possible` names, that are no longer made."""
        record, possible = read_json(self.path), {*possible, *files}
        foreign = self._foreign(possible, record)
        if in_the_way := [file for name in files if (file := self.folder / name) in foreign]:
            raise ForeignFile(in_the_way)
        contents = {name: text.encode() if isinstance(text, str) else text for name, text in files.items()}
        ours = {
            name for name in possible if (self.folder / name).exists() and self.folder / name not in foreign
        }
        checksums = {
            name: known for name, known in record.get("checksums", {}).items() if name not in possible
        }
        for name in ours | contents.keys():
            new = [zlib.crc32(contents[name])] if name in contents else []
            old = [checksum(self.folder / name)] * (name in ours) + record.get("checksums", {}).get(name, [])
            checksums[name] = list(dict.fromkeys(new + old))[:REMEMBERED]
        write_whole(self.path, json.dumps({"inputs": inputs, "current": list(files), "checksums": checksums}))
        for name, content in contents.items():
            write_whole(self.folder / name, content)
        for name in ours - contents.keys():
            (self.folder / name).unlink()
