"""The three steps from the store to the report: `aggregate`, `figures` and `report`.

Each takes whatever has finished. `fastrates report` may take them while a run does, so each waits for the
folder's lock and only then reads its inputs.
"""

import json
import shutil
from contextlib import suppress
from typing import TYPE_CHECKING

from fastrates.execution.goals import replicate_counts
from fastrates.running.folders import PAGE, PARTIAL_PAGE, StudyFolder, page_ledger
from fastrates.storage.archive import COMPLETE, PARTIAL, attributes, open_lazily, write_results
from fastrates.storage.lock import writing_lock
from fastrates.storage.old_formats import is_old
from fastrates.storage.store import Store

if TYPE_CHECKING:
    import xarray as xr


def dataset_of(study: StudyFolder) -> "xr.Dataset":
    """The study's dataset, from the blocks that are stored now."""
    from fastrates.results.dataset import assemble

    inputs = study.inputs(store := Store(study.output))
    return assemble(study.grid, store, replicate_counts(study.grid, store), study.output.root).assign_attrs(
        inputs=inputs, origin=study.origin
    )


def aggregate(study: StudyFolder) -> bool:
    """Write the study's dataset, and return whether it is complete.

    If not it goes to `partial.zarr`, and leaves `results.zarr` as it is. A study file may replace its own
    dataset. Any other, or one of an earlier format, is kept in a copy.
    """
    with writing_lock(study.path):
        dataset = dataset_of(study)
        target = study.path / (PARTIAL if dataset.attrs["partial"] else COMPLETE)
        for path in {target, study.path / PARTIAL}:
            if is_old(found := attributes(path)) or (
                path.name == COMPLETE and study.other_origin() is not None
            ):
                kept = path.with_stem(f"{path.stem}-{found['inputs'][:8]}")
                shutil.copytree(path, kept, dirs_exist_ok=True)
        write_results(dataset, target, {job.key for job in study.grid.work})
        if complete := target.name == COMPLETE:
            _clear_partial(study)
    return complete


def _clear_partial(study: StudyFolder) -> None:
    """Delete the partial dataset with its tables and figures, and their folders if nothing else is there."""
    for ledger in study.ledgers(in_subfolder=True):
        if ledger.was_used():
            ledger.write("", {})
            ledger.path.unlink()
            for folder in (ledger.folder / "figures", ledger.folder):
                with suppress(OSError):
                    folder.rmdir()
    shutil.rmtree(study.path / PARTIAL, ignore_errors=True)


def figures(study: StudyFolder) -> None:
    """Draw the figures of the study's latest dataset."""
    from fastrates.report.figures import figure_files

    with writing_lock(study.path):
        dataset = open_lazily(study.dataset)
        _, ledger = study.latest_ledgers
        if json.loads(dataset.attrs["study"]) == study.grid.study:  # or an edited study file got in between
            files = {f"figures/{name}": content for name, content in figure_files(dataset, study.grid)}
            ledger.write(dataset.attrs["inputs"], files)


def report(studies: list[StudyFolder]) -> None:
    """Write each study's tables, and the page. A page with partial results leaves a finished one in place."""
    from fastrates.report.page import page
    from fastrates.report.tables import table_files

    ledger = page_ledger(studies[0].output)
    sections = []
    with writing_lock(ledger.folder):
        for study in studies:
            with writing_lock(study.path):
                dataset = open_lazily(study.dataset)
                tables, drawn = study.latest_ledgers
                tables.write(dataset.attrs["inputs"], table_files(dataset))
                images = [drawn.folder / name for name in drawn.read()["current"] if name.endswith(".png")]
                sections.append((dataset, {file.name: file.read_bytes() for file in images}))
        inputs = " ".join(dataset.attrs["inputs"] for dataset, _ in sections)
        ledger.write(inputs, {page_name(studies): page(sections)}, spared=[PAGE])


def page_name(studies: list[StudyFolder]) -> str:
    """The name of the page that shows the latest datasets."""
    return PARTIAL_PAGE if any(study.is_beside_finished for study in studies) else PAGE
