"""The stored replicates of all jobs in an output folder.

A file is named `<key>.<start>-<stop>.<time>.zarr.zip` and never changes, so writers need no lock. Where files
overlap, a sound replicate wins over a failed one, and otherwise the later file. When a job ends, its files
are merged.
"""

import os
import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property, lru_cache
from itertools import groupby
from typing import Any

from fastrates.arrays import Floats
from fastrates.storage.blocks import Block, joined, read_block, write_block
from fastrates.storage.old_formats import is_whole_job
from fastrates.storage.output import Output, sync, write_whole
from fastrates.study.jobs import Curve, Work
from fastrates.usercode.tracking import outdated

LARGEST_BLOCK = 2**16
"""Replicates in one file, which bounds the memory of whoever reads it."""
_ASIDE = "aside"
_NAME = re.compile(r"[0-9a-f]{32}(\.\d+-\d+\.[0-9a-f]+)?\.zarr\.zip")


def listing(output: Output) -> list[str]:
    """The names of the stored files, oldest first. Nothing is opened."""
    names = os.listdir(output.stores) if output.stores.is_dir() else []  # noqa: PTH208
    return sorted(
        filter(_NAME.fullmatch, names),
        key=lambda name: ("" if is_whole_job(name) else name.split(".")[2], name),
    )


def stretches(values: Iterable) -> Iterator[tuple[Any, range]]:
    """Each stretch over which a sequence is constant, as its value and its positions."""
    stop = 0
    for value, run in groupby(values):
        start = stop
        stop += len(list(run))
        yield value, range(start, stop)


class Store:
    """Reads and writes the blocks of an output folder.

    It knows the files as they were listed on first use, and those that it has written since.
    """

    def __init__(self, output: Output) -> None:
        self.output = output
        self._outdated = cache(lambda reads, codes: outdated(dict(reads), codes))
        self._header = cache(lambda name: read_block(output.stores / name, values=False))
        # Where replicates were tried again, the stretches of two files alternate.
        self.load = lru_cache(2)(lambda name: read_block(output.stores / name))
        """A file's block with its values, or None if it is damaged or gone."""

    @cached_property
    def names(self) -> dict[str, list[str]]:
        """The files of each key, oldest first."""
        names = defaultdict(list)
        for name in listing(self.output):
            header = self._header(name) if is_whole_job(name) else None
            names[header.key if header else name[:32]].append(name)
        return names

    def tracked(self, job: Work) -> dict[str, Block]:
        """By name, without their values, the sound files that nothing the user's code read has outdated."""
        if not all(
            self._header(name) or (self.output.stores / name).exists() for name in self.names[job.key]
        ):
            vars(self).pop("names", None)  # another process has merged them, so they are listed again
        return {
            name: block
            for name in self.names[job.key]
            if (block := self._header(name)) and block.key == job.key
            if not (block.reads and self._outdated(tuple(block.reads.items()), job.own_code))
        }

    def current(self, job: Work) -> dict[str, Block]:
        """Those of them that count, since they are not set aside."""
        return {name: block for name, block in self.tracked(job).items() if name not in self.aside}

    @cached_property
    def aside(self) -> set[str]:
        """The files whose replicates the user's code no longer gives.

        They are kept, since it may do so again.
        """
        return {marker.stem for marker in (self.output.stores / _ASIDE).glob("*.mark")}

    def set_aside(self, stale: Collection[str], restored: Collection[str] = (), record: bool = True) -> None:
        """Note which files no longer count, and which count again. With `record`, on disk too."""
        self.aside = {*self.aside, *stale} - {*restored}
        for name in stale if record else ():
            write_whole(self.output.stores / _ASIDE / f"{name}.mark", "")
        for name in restored if record else ():
            (self.output.stores / _ASIDE / f"{name}.mark").unlink(missing_ok=True)

    def check_reads_again(self) -> None:
        """Forget the fingerprints of what the user's code read, since time has passed."""
        self._outdated.cache_clear()

    def parts(self, job: Work, count: int) -> list[tuple[str, Block]]:
        """In order, the file that each stretch of the first `count` replicates comes from, without values."""
        files = self.current(job)
        owners = [""] * max((block.stop for block in files.values()), default=0)
        for name, block in files.items():
            sound = {i: old for i in block.failures if (old := owners[i]) and i not in files[old].failures}
            owners[block.start : block.stop] = [name] * len(block.values)
            for index, old in sound.items():
                owners[index] = old
        return [(name, files[name].part(run)) for name, run in stretches(owners[:count]) if name]

    def read(self, job: Work, count: int, start: int = 0) -> Iterator[Block]:
        """What is stored of the job's replicates from `start` up to `count`, in order, maybe with gaps."""
        for name, part in self.parts(job, count):
            if part.stop <= start:
                continue
            if not (block := self.load(name)):  # another process has merged the files
                self._header.cache_clear()
                self.load.cache_clear()
                yield from self.read(job, count, start)
                return
            yield block.part(range(max(start, part.start), part.stop))
            start = part.stop

    def curve(self, curve: Curve) -> Floats | None:
        """The values of a predicted curve, if they are stored."""
        return next((block.values[:, 0] for block in self.read(curve, curve.replicates)), None)

    def write(self, job: Work, block: Block) -> None:
        """Store a block in a new file."""
        name = f"{job.key}.{block.start}-{block.stop}.{time.time_ns():x}.zarr.zip"
        names = self.names[job.key]
        write_block(self.output.stores / name, job, block)
        names.append(name)

    def merge(self, job: Work) -> None:
        """Join the job's files, as far as they follow each other, and delete those that this replaces."""
        if len(self.names[job.key]) == 1:
            return
        files = self.current(job)
        spent = {name for name in self.names[job.key] if not self._header(name)} | files.keys()
        groups: list[list[tuple[str, Block]]] = []
        first = last = None
        for name, part in self.parts(job, 2**62):
            if not (first and last and last.leads_to(part) and part.stop - first.start <= LARGEST_BLOCK):
                groups.append([])
                first = part
            groups[-1].append((name, part))
            last = part
        for group in groups:
            (name, part), *others = group
            if not others and part.replicates == files[name].replicates:
                spent.discard(name)
                continue
            blocks = [block.part(part.replicates) for name, part in group if (block := self.load(name))]
            if len(blocks) < len(group):
                return  # another process is merging them, and will finish
            self.write(job, joined(blocks))
        if spent:  # they go only once the files that replace them are on disk
            self.names[job.key] = kept = [name for name in self.names[job.key] if name not in spent]
            sync(*(self.output.stores / name for name in kept), self.output.stores)
        for name in spent:
            (self.output.stores / name).unlink(missing_ok=True)
