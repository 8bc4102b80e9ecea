"""The three steps from stores to the report. Each takes whatever has finished.

`fastrates report` may take them while a run does, so each holds a lock and reads its inputs under it: whoever
comes last sees the latest.
"""

import shutil
from pathlib import Path

from filelock import FileLock

from fastrates.report.catalogue import FIGURE_FILES
from fastrates.running.freshness import stamp_report, stamp_study, study_is_fresh
from fastrates.storage.archive import COMPLETE, PARTIAL, open_results, write_results
from fastrates.storage.output import Output, publish
from fastrates.storage.store import Store
from fastrates.study.grid import Grid


def _turn(folder: Path) -> FileLock:
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / ".writing")


def _latest(folder: Path) -> Path:
    return folder / PARTIAL if (folder / PARTIAL).exists() else folder / COMPLETE


def aggregate(grid: Grid, layout: Output) -> None:
    """An incomplete study goes to `partial.zarr`, and leaves the last `results.zarr` as it is."""
    from fastrates.results.dataset import assemble

    with _turn(folder := layout.study(grid.name)):
        dataset = assemble(grid, Store(layout))
        write_results(dataset, folder / (PARTIAL if dataset.attrs["partial"] else COMPLETE))
        if not dataset.attrs["partial"]:
            shutil.rmtree(folder / PARTIAL, ignore_errors=True)


def draw(grid: Grid, layout: Output) -> None:
    from fastrates.report.figures import figure_files

    with _turn(folder := layout.study(grid.name)):
        dataset = open_results(_latest(folder))
        if dataset.attrs["inputs"] != grid.fingerprint:
            return  # another study file got in between, and the report will notice
        figures = []
        for name, content in figure_files(dataset, grid):
            figures.append(folder / "figures" / name)
            publish(figures[-1], content)
        for outdated in {folder / "figures" / name for name in FIGURE_FILES} - set(figures):
            outdated.unlink(missing_ok=True)
        if not dataset.attrs["partial"]:
            stamp_study(grid, layout, figures)


def report(grids: list[Grid], layout: Output) -> None:
    """First redoes any study that is incomplete, or that was last reported from another study file."""
    from fastrates.report.page import page
    from fastrates.report.tables import table_files

    with _turn(layout.root):
        studies = []
        for grid in grids:
            if not study_is_fresh(grid, layout):
                aggregate(grid, layout)
                draw(grid, layout)
            with _turn(folder := layout.study(grid.name)):
                dataset = open_results(_latest(folder))
                images = {file.name: file.read_bytes() for file in folder.glob("figures/*.png")}
            for name, text in table_files(dataset).items():
                publish(folder / name, text)
            studies.append((dataset, images))
        publish(layout.page, page(studies))
        if all(study_is_fresh(grid, layout) for grid in grids):
            stamp_report(grids, layout)
