"""The memory and the CPUs that this process may use, which a container or a cluster job limits by cgroup."""

import os
from collections.abc import Iterator
from contextlib import suppress
from math import ceil
from pathlib import Path


def _limits(root: Path, controller: str, *names: str) -> Iterator[list[float]]:
    """The numbers in some files, for each cgroup from this process's own up, that sets them."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(path.lstrip("/"))
                for group in (root / "sys/fs/cgroup" / controllers / part for part in (own, *own.parents)):
                    with suppress(OSError, ValueError):  # "max" is no limit
                        yield [float(word) for name in names for word in (group / name).read_text().split()]


def memory(root: Path = Path("/")) -> float:
    limits = [*_limits(root, "memory", "memory.max"), *_limits(root, "memory", "memory.limit_in_bytes")]
    return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *(limit for (limit,) in limits)])


def cpus(root: Path = Path("/")) -> int:
    quotas = [
        *_limits(root, "cpu", "cpu.max"),
        *_limits(root, "cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    present = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([present, *(ceil(quota / period) for quota, period in quotas if quota > 0)])
