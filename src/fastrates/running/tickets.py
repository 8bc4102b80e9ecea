"""Tasks on their way to the Snakemake job that performs them.

A job in the run's own process finds its task in memory. Any other reads a ticket that the run wrote when it
began, so editing the study file cannot change or break a job that is waiting in a queue.
"""

import pickle
import sys
from functools import lru_cache
from pathlib import Path
from typing import Any

from fastrates.running.workers import Workers
from fastrates.storage.output import publish

_ISSUED: dict[str, tuple[Any, Workers]] = {}


def ticket_of(receipt: str) -> Path:
    return Path(receipt).with_suffix(".ticket")


def issue(receipt: str, task: Any, workers: Workers, written: bool) -> None:
    _ISSUED[receipt] = task, workers
    if written:
        publish(ticket_of(receipt), pickle.dumps((task, workers.memory, workers.scheduler)))


@lru_cache(maxsize=1)
def _read(receipt: str) -> tuple[Any, float, str | None]:
    return pickle.loads(ticket_of(receipt).read_bytes())


def task_of(receipt: str) -> Any:
    return (_ISSUED.get(receipt) or _read(receipt))[0]


def perform(receipt: str, threads: int = 1) -> None:
    if receipt in _ISSUED:
        task, workers = _ISSUED[receipt]
    else:
        task, memory, scheduler = _read(receipt)
        workers = Workers(threads, memory, scheduler)
    task(workers)


if __name__ == "__main__":
    step = task_of(sys.argv[1])
    step.function(*step.arguments)
