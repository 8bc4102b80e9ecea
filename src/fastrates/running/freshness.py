"""Whether what an output folder shows still matches the study file.

A stamp holds a hash of what went into some files, and their checksums. Nothing depends on modification times
or on Snakemake's records, so a folder can be moved or copied.
"""

import json
import zlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from fastrates.results.archive import CHECKSUMS, COMPLETE, PARTIAL, is_intact
from fastrates.results.layout import Layout, publish
from fastrates.study.grid import Grid
from fastrates.study.jobs import digest

TABLES = ("rates.csv", "rates.md", "rates.tex", "ratios.csv")
_STAMP = ".stamp"


@cache
def _reporting_code() -> list[int]:
    """A change to this code redraws the report. It reruns no job."""
    package = Path(__file__).parents[1]
    files = [*package.glob("re[ps]*/*.py"), *package.glob("report/*.html"), package / "theory.py"]
    return [zlib.crc32(file.read_bytes()) for file in sorted(files)]


def _fingerprint(grids: Iterable[Grid]) -> str:
    inputs = [(grid.study, [work.key for work in grid.work], list(grid.skipped.values())) for grid in grids]
    return digest([inputs, _reporting_code()])


def _stamp(folder: Path, fingerprint: str, files: Iterable[Path]) -> None:
    checksums = {file.relative_to(folder).as_posix(): zlib.crc32(file.read_bytes()) for file in files}
    publish(folder / _STAMP, json.dumps({"fingerprint": fingerprint, "files": checksums}))


def _is_stamped(folder: Path, fingerprint: str) -> bool:
    try:
        stamp = json.loads((folder / _STAMP).read_bytes())
        unchanged = (
            zlib.crc32((folder / name).read_bytes()) == value for name, value in stamp["files"].items()
        )
        return stamp["fingerprint"] == fingerprint and all(unchanged)
    except (OSError, ValueError):
        return False


def stamp_study(grid: Grid, layout: Layout, figures: list[Path]) -> None:
    folder = layout.study(grid.name)
    _stamp(folder, _fingerprint([grid]), [folder / COMPLETE / CHECKSUMS, *figures])


def study_is_fresh(grid: Grid, layout: Layout) -> bool:
    folder = layout.study(grid.name)
    stamped = _is_stamped(folder, _fingerprint([grid]))
    return stamped and is_intact(folder / COMPLETE) and not (folder / PARTIAL).exists()


def report_files(grids: list[Grid], layout: Layout) -> list[Path]:
    return [layout.page, *(layout.study(grid.name) / table for grid in grids for table in TABLES)]


def stamp_report(grids: list[Grid], layout: Layout) -> None:
    stamps = [layout.study(grid.name) / _STAMP for grid in grids]
    _stamp(layout.root, _fingerprint(grids), [*report_files(grids, layout), *stamps])


def report_is_fresh(grids: list[Grid], layout: Layout) -> bool:
    return _is_stamped(layout.root, _fingerprint(grids))
