"""The memory and the CPUs that this process may use, which a container or a cluster job limits by cgroup."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from math import ceil
from operator import truediv
from pathlib import Path

import psutil


def _limits(root: Path, *names: str) -> Iterator[float]:
    """The limit that some files set, in each cgroup from this process's own up. Two numbers give a ratio."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                folder = root / "sys/fs/cgroup" / controllers / group
                with suppress(OSError, ValueError):  # "max" is no limit
                    words = " ".join((folder / name).read_text() for name in names).split()
                    yield reduce(truediv, map(float, words))


def memory(root: Path = Path("/")) -> float:
    present = psutil.virtual_memory().total
    return min([present, *_limits(root, "memory.max"), *_limits(root, "memory.limit_in_bytes")])


def cpus(root: Path = Path("/")) -> int:
    quotas = [*_limits(root, "cpu.max"), *_limits(root, "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    present = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([present, *(ceil(quota) for quota in quotas if quota > 0)])
