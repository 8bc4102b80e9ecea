"""The three steps from the store to the report. Each takes whatever has finished.

`fastrates report` may take them while a run does, so each waits its turn and only then reads its inputs.
"""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from fastrates.execution.planning import counts_of
from fastrates.publishing.destinations import (
    FILES,
    PAGE,
    PARTIAL_FOLDER,
    PARTIAL_PAGE,
    Destination,
    page_inputs,
)
from fastrates.storage.archive import COMPLETE, PARTIAL, attributes, open_lazily, write_results
from fastrates.storage.ledger import Ledger
from fastrates.storage.lock import turn
from fastrates.storage.output import FORMAT_VERSION
from fastrates.storage.store import Store

if TYPE_CHECKING:
    import xarray as xr


def dataset_of(study: Destination) -> "xr.Dataset":
    from fastrates.results.dataset import assemble

    inputs = study.inputs(store := Store(study.output))
    return assemble(study.grid, store, counts_of(study.grid, store), study.output.root).assign_attrs(
        inputs=inputs, origin=study.origin
    )


def aggregate(study: Destination) -> bool:
    """Whether the study is complete. If not it goes to `partial.zarr`, and leaves `results.zarr` as it is."""
    with turn(study.folder):
        dataset = dataset_of(study)
        complete = not dataset.attrs["partial"]
        for name in (COMPLETE, PARTIAL) if complete else (PARTIAL,):
            _preserve(study, study.folder / name)
        write_results(
            dataset, study.folder / (COMPLETE if complete else PARTIAL), {job.key for job in study.grid.work}
        )
        if complete:
            shutil.rmtree(study.folder / PARTIAL, ignore_errors=True)
            _clear_partial(study)
    return complete


def _preserve(study: Destination, dataset: Path) -> None:
    """A study file may replace its own dataset. Any other, or one of an earlier format, is kept in a copy."""
    found = attributes(dataset)
    if is_old := found.get("format_version", FORMAT_VERSION) < FORMAT_VERSION:
        Ledger(study.output.root, "page").adopt([PAGE])
        for kind, names in FILES.items():
            Ledger(study.folder, kind).adopt(names)
    if is_old or (dataset.name == COMPLETE and study.displaces() is not None):
        shutil.copytree(
            dataset, dataset.with_stem(f"{dataset.stem}-{found['inputs'][:8]}"), dirs_exist_ok=True
        )


def _clear_partial(study: Destination) -> None:
    folder = study.folder / PARTIAL_FOLDER
    for kind, names in FILES.items():
        if (ledger := Ledger(folder, kind)).path.exists():
            ledger.write("", {}, names)
            ledger.path.unlink()
            for empty in (folder / "figures", folder):
                with suppress(OSError):
                    empty.rmdir()


def figures(study: Destination) -> None:
    from fastrates.report.figures import figure_files

    with turn(study.folder):
        dataset = open_lazily(study.dataset)
        if json.loads(dataset.attrs["study"]) == study.grid.study:  # or an edited study file got in between
            files = {f"figures/{name}": content for name, content in figure_files(dataset, study.grid)}
            study.ledger("figures").write(dataset.attrs["inputs"], files, FILES["figures"])


def report(studies: list[Destination]) -> None:
    """The tables of each study, and the page. A page with partial results leaves a finished one in place."""
    from fastrates.report.page import page
    from fastrates.report.tables import table_files

    root, sections = studies[0].output.root, []
    with turn(root):
        for study in studies:
            with turn(study.folder):
                dataset, drawn = open_lazily(study.dataset), study.ledger("figures")
                study.ledger("tables").write(dataset.attrs["inputs"], table_files(dataset), FILES["tables"])
                images = [drawn.folder / name for name in drawn.current() if name.endswith(".png")]
                sections.append((dataset, {file.name: file.read_bytes() for file in images}))
        name = page_name(studies)
        Ledger(root, "page").write(page_inputs(studies), {name: page(sections)}, [PARTIAL_PAGE])


def page_name(studies: list[Destination]) -> str:
    return PAGE if all(study.ledger("tables").folder == study.folder for study in studies) else PARTIAL_PAGE


def stale(studies: list[Destination], store: Store) -> list[Destination]:
    return [study for study in studies if not study.is_fresh(store)]


def page_is_fresh(studies: list[Destination]) -> bool:
    return Ledger(studies[0].output.root, "page").inputs() == page_inputs(studies)


def publish(studies: list[Destination]) -> bool:
    """Take whichever steps are due, in this process. Returns whether every study is complete."""
    for study in (due := stale(studies, Store(studies[0].output))):
        aggregate(study)
        figures(study)
    if due or not page_is_fresh(studies):
        report(studies)
    return all(study.dataset.name == COMPLETE for study in studies)
