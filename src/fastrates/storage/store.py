"""The store of one job: a zipped Zarr array with a row for each replicate.

One zip file is published atomically and takes one inode. Its checksums also expose damage, where a folder
with a lost chunk would read as NaN.
"""

import asyncio
import json
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from io import BytesIO
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile

import numpy as np

from fastrates.arrays import Floats
from fastrates.simulation.measurement import columns
from fastrates.storage.output import FORMAT_VERSION, Output, check_format, publish
from fastrates.study.jobs import Curve, Job, Work, identity

_PACKAGES = ("fastrates", "numpy", "scipy", "numba", "dask", "xarray", "zarr", "snakemake", "scikit-learn")


@cache
def software_versions() -> dict[str, str]:
    return {package: version(package) for package in _PACKAGES}


def write_store(layout: Output, work: Work, values: Floats) -> None:
    import zarr

    attributes: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "key": work.key,
        "columns": columns(work) if isinstance(work, Job) else ["predicted_risk"],
        "settings": json.dumps(identity(work)),
        "versions": software_versions(),
    }
    entries: dict = {}
    zarr.create_array(
        zarr.storage.MemoryStore(entries),
        data=values,
        chunks=values.shape,
        fill_value=np.nan,
        attributes=attributes,
        config={"write_empty_chunks": True},
    )
    with ZipFile(zipped := BytesIO(), "w") as archive:
        for name, buffer in entries.items():
            archive.writestr(name, buffer.to_bytes())
    publish(layout.store(work.key), zipped.getvalue())


def _entries(layout: Output, key: str) -> dict[str, bytes] | None:
    """The files of a store, or None if it is missing, damaged or another job's."""
    path = layout.store(key)
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return None
    try:
        with ZipFile(BytesIO(content)) as archive:
            entries = {name: archive.read(name) for name in archive.namelist()}
        metadata = json.loads(entries["zarr.json"])
        check_format(metadata["attributes"]["format_version"], path)
        whole = metadata["attributes"]["key"] == key and "c" + "/0" * len(metadata["shape"]) in entries
    except (BadZipFile, EOFError, KeyError, OSError, OverflowError, RuntimeError, ValueError):
        return None
    return entries if whole else None


class Block(NamedTuple):
    """Consecutive replicates of one job, or the values of a predicted curve."""

    start: int
    columns: list[str]
    values: Floats
    """A row for each replicate. That of a failed one is NaN."""
    failures: dict[int, str]
    """The cause of each failure, by the number of its replicate."""
    warnings: dict[str, int]
    """How many replicates gave each warning."""


class Store(NamedTuple):
    output: Output

    def read(self, job: Job, count: int) -> Iterator[Block]:
        """What has been stored of the job's first `count` replicates, in order, and maybe with gaps."""
        if (values := read_stores(self.output, [job.key])[0]) is not None:
            yield Block(0, columns(job), values[:count], {}, {})

    def curve(self, curve: Curve) -> Floats | None:
        return read_stores(self.output, [curve.key])[0]


def is_finished(layout: Output, key: str) -> bool:
    return _entries(layout, key) is not None


def read_stores(layout: Output, keys: list[str]) -> list[Floats | None]:
    """The array of each finished job. One event loop serves them all, which halves Zarr's overhead."""
    from zarr.api.asynchronous import open_array
    from zarr.buffer.cpu import Buffer
    from zarr.storage import MemoryStore

    async def read(key: str) -> Floats | None:
        if (entries := _entries(layout, key)) is None:
            return None
        store = MemoryStore({name: Buffer.from_bytes(data) for name, data in entries.items()}, read_only=True)
        return np.asarray(await (await open_array(store=store, zarr_format=3)).getitem(...))

    async def read_all() -> list[Floats | None]:
        return [await read(key) for key in keys]

    return asyncio.run(read_all())
