"""Whether what an output folder shows still matches the study file.

A stamp is named by a hash of what went into some files, and lists their checksums. Nothing depends on
modification times or on Snakemake's records, so a folder can be moved or copied.
"""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from fastrates.report.catalogue import TABLES
from fastrates.shipped import PACKAGE
from fastrates.storage.archive import CHECKSUMS, COMPLETE, PARTIAL
from fastrates.storage.checksums import checksum, is_unchanged, record
from fastrates.storage.output import Output
from fastrates.study.grid import Grid
from fastrates.study.jobs import digest


@cache
def _reporting_code() -> list[int]:
    """A change to this code redraws the report. It reruns no job."""
    patterns = ("theory.py", "results/*.py", "report/*.py", "report/*.html")
    return [checksum(file) for pattern in patterns for file in sorted(PACKAGE.glob(pattern))]


def _stamp(folder: Path, grids: Iterable[Grid]) -> Path:
    return folder / f".stamp-{digest([[grid.fingerprint for grid in grids], _reporting_code()])}"


def _restamp(stamp: Path, files: Iterable[Path]) -> None:
    for outdated in stamp.parent.glob(".stamp-*"):
        outdated.unlink()
    record(stamp, files)


def stamp_study(grid: Grid, layout: Output, figures: list[Path]) -> None:
    folder = layout.study(grid.name)
    _restamp(_stamp(folder, [grid]), [folder / COMPLETE / CHECKSUMS, *figures])


def study_is_fresh(grid: Grid, layout: Output) -> bool:
    folder = layout.study(grid.name)
    manifests = _stamp(folder, [grid]), folder / COMPLETE / CHECKSUMS
    return all(map(is_unchanged, manifests)) and not (folder / PARTIAL).exists()


def report_files(grids: list[Grid], layout: Output) -> list[Path]:
    return [layout.page, *(layout.study(grid.name) / table for grid in grids for table in TABLES)]


def stamp_report(grids: list[Grid], layout: Output) -> None:
    stamps = [_stamp(layout.study(grid.name), [grid]) for grid in grids]
    _restamp(_stamp(layout.root, grids), [*report_files(grids, layout), *stamps])


def report_is_fresh(grids: list[Grid], layout: Output) -> bool:
    return is_unchanged(_stamp(layout.root, grids))
