"""`results.zarr`: written beside its predecessor, swapped in when complete, and checked when opened."""

import json
import shutil
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastrates.errors import DamagedResults
from fastrates.storage.old_formats import dataset_attributes
from fastrates.storage.output import check_format, checksum, draft_of, read_json, sync

if TYPE_CHECKING:
    import xarray as xr

COMPLETE = "results.zarr"
PARTIAL = "partial.zarr"
DATASETS = "*.zarr"
"""Those two, and the earlier datasets that are kept beside them."""
CHECKSUMS = ".checksums"
JOBS = ".jobs"


def _files(path: Path) -> dict[str, Path]:
    return {file.relative_to(path).as_posix(): file for file in sorted(path.rglob("*")) if file.is_file()}


def _stored_names(names: Iterable[str]) -> dict[str, str]:
    """The name on disk of each variable. It is that of a folder, and many file systems ignore case.

    Of names that differ only in case, the lower-case one stays and each further one gets one more leading
    underscore: `c` and `_C`. No variable has one of its own.
    """
    alike = groupby(sorted(names, key=lambda name: (name.lower(), name.swapcase())), str.lower)
    return {name: "_" * i + name for _, group in alike for i, name in enumerate(group) if i}


def write_results(dataset: "xr.Dataset", path: Path, keys: Iterable[str] = ()) -> None:
    """Put a dataset in place of any at `path`. `keys` names the jobs that it was made from."""
    import dask

    for leftover in path.parent.glob(f".{path.name}.{'[0-9a-f]' * 8}.tmp"):
        shutil.rmtree(leftover, ignore_errors=True)
    dataset = dataset.rename(_stored_names(map(str, dataset.variables)))
    # A reader fills in a missing chunk with NaN. Other types have no such value, so they need every chunk.
    encoding = {name: {"write_empty_chunks": v.dtype.kind != "f"} for name, v in dataset.variables.items()}
    draft = draft_of(path)
    retired = draft_of(path)
    try:
        # Zarr format 2 has variable-length text and consolidated metadata, so it opens without warnings.
        with dask.config.set(scheduler="synchronous"):  # one chunk of a large dataset at a time
            dataset.to_zarr(draft, mode="w-", zarr_format=2, consolidated=True, encoding=encoding)
        (draft / JOBS).write_text(json.dumps({"keys": sorted(keys)}))
        (draft / CHECKSUMS).write_text(json.dumps({name: checksum(f) for name, f in _files(draft).items()}))
        if earlier := set(path.parent.glob(DATASETS)):  # one is about to go, and another may be its copy
            for folder in {draft, *earlier} - {path}:
                sync(*folder.rglob("*"), folder)
        if path.exists():
            path.rename(retired)
        draft.rename(path)
        sync(path.parent)
    finally:
        if retired.exists() and not path.exists():
            retired.rename(path)
        shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(retired, ignore_errors=True)


def attributes(path: Path) -> dict[str, Any]:
    """The attributes of a dataset, or none. A later release's dataset is refused."""
    found = read_json(path / ".zattrs") or dataset_attributes(path)
    if isinstance(version := found.get("format_version"), int):
        check_format(version, path)
    return found


def is_dataset(path: Path) -> bool:
    """Whether fastrates wrote a dataset here."""
    return attributes(path).keys() >= {"format_version", "inputs"}


def is_intact(path: Path) -> bool:
    """Whether every file of a dataset is as it was written."""
    listed = read_json(path / CHECKSUMS)
    return bool(listed) and all(checksum(path / name) == value for name, value in listed.items())


def foreign_in(path: Path) -> list[Path]:
    """What replacing a dataset would destroy of someone else's: all of it, or files that were added to it."""
    if listed := read_json(path / CHECKSUMS):
        return [file for name, file in _files(path).items() if name not in listed and file.name[0] != "."]
    return [path] if path.exists() and not is_dataset(path) else []


def open_lazily(path: Path) -> "xr.Dataset":
    """Open a dataset without loading its values, once its files have been checked."""
    import xarray as xr

    attributes(path)
    if not is_intact(path):
        raise DamagedResults(f"{path} is damaged; `fastrates run` rebuilds it from the finished jobs")
    dataset = xr.open_zarr(path, chunks=None).drop_encoding()
    # NumPy's own text type has no missing value, which `where` and `reindex` need.
    text = {
        name: array.astype(object) for name, array in dataset.variables.items() if array.dtype.kind == "T"
    }
    return dataset.assign(text).rename({name: str(name).lstrip("_") for name in dataset.variables})
