"""Where a study's files go, and whether someone else's are in the way."""

import json
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fastrates.errors import ForeignFile, Refusal, StudyError
from fastrates.report.catalogue import FIGURE_FILES, TABLES
from fastrates.shipped import PACKAGE
from fastrates.storage.archive import COMPLETE, DATASETS, PARTIAL, attributes, foreign_in
from fastrates.storage.ledger import KEPT, Ledger
from fastrates.storage.output import Output, checksum
from fastrates.storage.store import Store
from fastrates.study.document import read_document
from fastrates.study.grid import Grid
from fastrates.study.jobs import digest
from fastrates.study.names import caseless

PAGE = "report.html"
PARTIAL_PAGE = "partial.html"
_FILES = {"tables": TABLES, "figures": [f"figures/{name}" for name in FIGURE_FILES]}


@cache
def _reporting_code() -> list[int | None]:
    """A change to this code redraws the report. It reruns no job."""
    patterns = "theory", "families/", "problems/", "metrics/", "estimators/", "results/", "report/"
    return [checksum(file) for pattern in patterns for file in sorted(PACKAGE.glob(f"{pattern}*.*"))]


@dataclass(frozen=True)
class StudyFolder:
    """A study, and the folder `<output>/<name>` that holds its dataset, tables and figures."""

    grid: Grid
    output: Output
    origin: str
    """The path of its study file from the output folder, or nothing for a study given in Python."""

    @property
    def path(self) -> Path:
        return self.output.study(self.grid.name)

    @property
    def is_partial(self) -> bool:
        """Whether the latest dataset lacks some replicates."""
        return (self.path / PARTIAL).exists()

    @property
    def dataset(self) -> Path:
        """The latest dataset."""
        return self.path / (PARTIAL if self.is_partial else COMPLETE)

    @property
    def is_beside_finished(self) -> bool:
        """Whether the latest tables and figures go to the subfolder `partial`, to spare finished ones."""
        return self.is_partial and (self.path / COMPLETE).exists()

    def ledgers(self, in_subfolder: bool) -> list[Ledger]:
        """The ledgers of the tables and of the figures, in the folder itself or in `partial`."""
        folder, datasets = (self.path / "partial", f"../{PARTIAL}") if in_subfolder else (self.path, DATASETS)
        return [Ledger(folder, kind, names, datasets) for kind, names in _FILES.items()]

    @property
    def latest_ledgers(self) -> list[Ledger]:
        """The ledgers of the tables and of the figures that show the latest dataset."""
        return self.ledgers(self.is_beside_finished)

    def inputs(self, store: Store) -> str:
        """A hash of all that its files are to be made from: the study, its blocks and our code."""
        return digest(
            [self.grid.fingerprint, [list(store.current(job)) for job in self.grid.work], _reporting_code()]
        )

    def other_origin(self) -> str | None:
        """The origin of the finished dataset, if that holds other results than this study file's own."""
        found = attributes(self.path / COMPLETE)
        if not found or (self.origin and found.get("origin") == self.origin):
            return None
        is_live = any(code.live for job in self.grid.jobs for code in job.own_code)
        return found.get("origin", "") if is_live or json.loads(found["study"]) != self.grid.study else None


def page_ledger(output: Output) -> Ledger:
    """The ledger of the page that shows all studies."""
    return Ledger(output.root, "page", [PAGE, PARTIAL_PAGE], f"*/{DATASETS}")


def check_folders(output: Output, studies: list[StudyFolder]) -> None:
    """Refuse to go on if a file that is not ours, or another study file's results, might be replaced."""
    ledgers = [page := page_ledger(output)]
    was_used = output.stores.exists() or any(output.root.glob(".fastrates-*")) or page.was_used()
    foreign = [] if was_used else sorted(output.logs.glob("*.log"))
    for study in studies:
        ledgers += study.ledgers(False) + study.ledgers(True)
        folders = [study.path / name for name in ("", "figures", "partial", "partial/figures")]
        foreign += [path for path in folders if path.exists() and not path.is_dir()]
        foreign += foreign_in(study.path / COMPLETE) + foreign_in(study.path / PARTIAL)
        if study.origin and (other := study.other_origin()) and _has_study(output.root / other, study.grid):
            raise Refusal(
                f"{study.path} holds a study of the same name from {os.path.relpath(output.root / other)}; "
                "rename one of the two, or choose another output"
            )
    if foreign := foreign + [file for ledger in ledgers for file in ledger.foreign()]:
        raise ForeignFile(foreign)
    for folder in sorted({ledger.folder for ledger in ledgers if ledger.read()["unverified"]}):
        print(
            f"Some files in {folder} are on no record. Any that differ from their successors "
            f"will be moved to {folder / KEPT}.",
            file=sys.stderr,
        )


def _has_study(file: Path, grid: Grid) -> bool:
    """Whether a study file has a study of this name, in any spelling that may give the same folder."""
    with suppress(StudyError, LookupError, TypeError):
        studies = read_document(file).data["studies"]
        return any(caseless(str(study["name"]).strip()) == caseless(grid.name) for study in studies)
    return False
