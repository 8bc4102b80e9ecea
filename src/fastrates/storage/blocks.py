"""A block of replicates, and its file: a zip that holds one Zarr array with a row for each replicate.

One zip file is written atomically and takes one inode. Its checksums also expose damage, where a folder with
a lost chunk would read as NaN.
"""

import json
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cache
from io import BytesIO
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np

from fastrates.arrays import Floats
from fastrates.storage.old_formats import block_attributes
from fastrates.storage.output import FORMAT_VERSION, check_format, write_whole
from fastrates.study.jobs import Work
from fastrates.usercode.tracking import merged

_PACKAGES = ("fastrates", "numpy", "scipy", "numba", "dask", "xarray", "zarr", "snakemake", "scikit-learn")
_NOTES = ("failures", "timeouts", "warned", "samples")
"""The fields of a block that go by replicate."""
_FACTS = ("start", "columns", "reads", "run", "versions", "key")
"""Its other fields, apart from the values. They are stored as they are."""


@cache
def software_versions() -> dict[str, str]:
    from importlib.metadata import version

    return {package: version(package) for package in _PACKAGES}


@dataclass(frozen=True)
class Block:
    """Consecutive replicates of one job, or the values of a predicted curve. Notes are by replicate."""

    start: int
    columns: list[str]
    values: Floats
    """A row for each replicate. That of a failed one is NaN."""
    failures: dict[int, str] = field(default_factory=dict)
    """The cause of each failure."""
    timeouts: dict[int, float] = field(default_factory=dict)
    """Of the failures that ran out of time, the study's `timeout`, or 0 for the default."""
    warned: dict[int, str] = field(default_factory=dict)
    """The first warning of each replicate that gave one."""
    samples: dict[int, int] = field(default_factory=dict)
    """A checksum of the sample, for the first replicate of each stretch that one process computed."""
    reads: dict[str, str] = field(default_factory=dict)
    """What the user's code read and imported."""
    run: str = ""
    """For the user's code, a random name of the run that computed it."""
    versions: dict[str, str] = field(default_factory=software_versions)
    key: str = ""
    """Of a block that was read from a file, the key of its job."""

    @property
    def stop(self) -> int:
        return self.start + len(self.values)

    @property
    def replicates(self) -> range:
        return range(self.start, self.stop)

    @property
    def by_column(self) -> dict[str, Floats]:
        """The values of all replicates, by the name of their column."""
        return dict(zip(self.columns, self.values.T, strict=True))

    def row(self, offset: int) -> dict[str, float]:
        """The values of one replicate, counted from the start of the block."""
        return dict(zip(self.columns, self.values[offset], strict=True))

    def leads_to(self, other: "Block") -> bool:
        """Whether the two can be joined."""
        alike = (self.columns, self.versions["numpy"]) == (other.columns, other.versions["numpy"])
        return alike and self.stop == other.start

    def part(self, kept: range) -> "Block":
        """The block with only these of its replicates."""
        notes: dict = {name: {i: v for i, v in getattr(self, name).items() if i in kept} for name in _NOTES}
        values = self.values[kept.start - self.start : kept.stop - self.start]
        return replace(self, start=kept.start, values=values, **notes)


def joined(blocks: list[Block]) -> Block:
    """One block from several that follow each other."""
    notes: dict = {
        name: {key: value for block in blocks for key, value in getattr(block, name).items()}
        for name in _NOTES
    }
    notes["reads"] = merged(block.reads for block in blocks)
    return replace(blocks[0], values=np.concatenate([block.values for block in blocks]), **notes)


def write_block(path: Path, job: Work, block: Block) -> None:
    import zarr
    from zarr.codecs import BytesCodec, ZstdCodec

    attributes = {name: getattr(block, name) for name in _FACTS}
    attributes.update(format_version=FORMAT_VERSION, key=job.key, settings=json.dumps(job.settings))
    for name in _NOTES:
        grouped = defaultdict(list)
        for index, note in getattr(block, name).items():
            grouped[note].append(index)
        attributes[name] = list(map(list, grouped.items()))
    entries: dict = {}
    zarr.create_array(
        zarr.storage.MemoryStore(entries),
        data=block.values,
        chunks=block.values.shape,
        serializer=BytesCodec(endian="little"),
        compressors=ZstdCodec(),
        fill_value=np.nan,
        attributes=attributes,
        config={"write_empty_chunks": True},
    )
    with ZipFile(zipped := BytesIO(), "w") as archive:
        for name, buffer in entries.items():
            archive.writestr(name, buffer.to_bytes())
    write_whole(path, zipped.getvalue())


def read_block(path: Path, values: bool = True) -> Block | None:
    """The block in a file, or None if that is damaged or gone.

    Without `values` the file is still checked in full, but its rows come back empty.
    """
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return None
    try:
        with ZipFile(BytesIO(content)) as archive:
            metadata = json.loads(archive.read("zarr.json"))
            attributes = metadata["attributes"]
            shape = metadata["shape"]
            check_format(attributes["format_version"], path)
            chunk = archive.read("c" + "/0" * len(shape))
    except (BadZipFile, EOFError, KeyError, OSError, OverflowError, RuntimeError, ValueError):
        return None
    rows = np.empty((shape[0], 0))
    if values:
        from numcodecs import Zstd

        # Zarr takes 30 times as long to open an array, which counts when there are 10,000 of them.
        rows = np.frombuffer(Zstd().decode(chunk), "<f8").reshape(shape[0], -1)
    notes: dict = {name: {i: v for v, at in attributes.get(name, ()) for i in at} for name in _NOTES}
    attributes = block_attributes(attributes)
    return Block(values=rows, **notes, **{name: attributes[name] for name in _FACTS})
