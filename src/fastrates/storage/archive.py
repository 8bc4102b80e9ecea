"""`results.zarr`: written beside its predecessor, swapped in when complete, and checked when opened."""

import json
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastrates.errors import DamagedResults
from fastrates.storage.output import check_format, checksum, draft_of

if TYPE_CHECKING:
    import xarray as xr

COMPLETE, PARTIAL = "results.zarr", "partial.zarr"
CHECKSUMS, JOBS = ".checksums", ".jobs"


def _files(path: Path) -> dict[str, Path]:
    return {file.relative_to(path).as_posix(): file for file in sorted(path.rglob("*")) if file.is_file()}


def read_json(file: Path) -> dict[str, Any]:
    """The mapping in a file of ours. A missing or damaged file holds nothing."""
    with suppress(OSError, TypeError, ValueError):
        return dict(json.loads(file.read_bytes()))
    return {}


def write_results(dataset: "xr.Dataset", path: Path, keys: Iterable[str] = ()) -> None:
    """`keys` names the jobs that the dataset was made from."""
    import dask

    for leftover in path.parent.glob(f".{path.name}.{'[0-9a-f]' * 8}.tmp"):
        shutil.rmtree(leftover, ignore_errors=True)
    draft, retired = draft_of(path), draft_of(path)
    try:
        # Zarr format 2 has variable-length text and consolidated metadata, so it opens without warnings.
        with dask.config.set(scheduler="synchronous"):  # one chunk of a large dataset at a time
            dataset.to_zarr(draft, mode="w-", zarr_format=2, consolidated=True)
        (draft / JOBS).write_text(json.dumps({"keys": sorted(keys)}))
        (draft / CHECKSUMS).write_text(json.dumps({name: checksum(f) for name, f in _files(draft).items()}))
        if path.exists():
            path.rename(retired)
        draft.rename(path)
    finally:
        if retired.exists() and not path.exists():
            retired.rename(path)
        shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(retired, ignore_errors=True)


def attributes(path: Path) -> dict[str, Any]:
    """The attributes of a dataset in either Zarr format, or none. A later release's dataset is refused."""
    found = read_json(path / ".zattrs") or read_json(path / "zarr.json").get("attributes", {})
    if isinstance(version := found.get("format_version"), int):
        check_format(version, path)
    return found


def is_intact(path: Path) -> bool:
    listed = read_json(path / CHECKSUMS)
    return bool(listed) and all(checksum(path / name) == value for name, value in listed.items())


def foreign_in(path: Path) -> list[Path]:
    """What replacing a dataset would destroy of someone else's: all of it, or files that were added to it."""
    if listed := read_json(path / CHECKSUMS):
        return [file for name, file in _files(path).items() if name not in listed and file.name[0] != "."]
    return [path] if path.exists() and not attributes(path).keys() >= {"format_version", "inputs"} else []


def open_lazily(path: Path) -> "xr.Dataset":
    import xarray as xr

    attributes(path)
    if not is_intact(path):
        raise DamagedResults(f"{path} is damaged; `fastrates run` rebuilds it from the finished jobs")
    dataset = xr.open_zarr(path, chunks=None).drop_encoding()
    # NumPy's own text type has no missing value, which `where` and `reindex` need.
    text = {
        name: array.astype(object) for name, array in dataset.variables.items() if array.dtype.kind == "T"
    }
    return dataset.assign(text)
