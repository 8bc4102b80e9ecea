"""`results.zarr`: written beside its predecessor, swapped in when complete, and checked when opened."""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from fastrates.errors import DamagedResults
from fastrates.storage.checksums import is_unchanged, record
from fastrates.storage.output import check_format, draft_of

if TYPE_CHECKING:
    import xarray as xr

COMPLETE, PARTIAL = "results.zarr", "partial.zarr"
CHECKSUMS = ".checksums"


def write_results(dataset: "xr.Dataset", path: Path) -> None:
    for leftover in path.parent.glob(f".{path.name}.*.tmp"):
        shutil.rmtree(leftover, ignore_errors=True)
    draft, retired = draft_of(path), draft_of(path)
    try:
        # Zarr format 2 has variable-length text and consolidated metadata, so it opens without warnings.
        dataset.to_zarr(draft, mode="w-", zarr_format=2, consolidated=True)
        record(draft / CHECKSUMS, [file for file in sorted(draft.rglob("*")) if file.is_file()])
        if path.exists():
            path.rename(retired)
        draft.rename(path)
    finally:
        if retired.exists() and not path.exists():
            retired.rename(path)
        shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(retired, ignore_errors=True)


def check_archive_format(path: Path) -> None:
    """Refuse a later release's dataset, in either Zarr format, before reading or replacing it."""
    for name in (".zattrs", "zarr.json"):
        with suppress(OSError, LookupError, TypeError, ValueError):  # damage is found by the checksums
            metadata = json.loads((path / name).read_bytes())
            check_format((metadata if name == ".zattrs" else metadata["attributes"])["format_version"], path)


def open_results(path: str | Path) -> "xr.Dataset":
    """Load a study's dataset, given its folder or the path of its `results.zarr` or `partial.zarr`."""
    import xarray as xr

    path = Path(path).expanduser()
    if (path / COMPLETE).is_dir() or path.suffix != ".zarr":
        path /= COMPLETE
    if not path.is_dir():
        raise FileNotFoundError(
            f"there is no {path}; give a study's folder, such as results/fast, after a run"
        )
    check_archive_format(path)
    if not is_unchanged(path / CHECKSUMS):
        raise DamagedResults(f"{path} is damaged; `fastrates run` rebuilds it from the finished jobs")
    dataset = xr.open_zarr(path, chunks=None).load().drop_encoding()
    # NumPy's own text type has no missing value, which `where` and `reindex` need.
    text = {
        name: array.astype(object) for name, array in dataset.variables.items() if array.dtype.kind == "T"
    }
    return dataset.assign(text)
