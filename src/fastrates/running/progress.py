"""One progress bar, weighted by the cost of the tasks. It watches the store, so it serves a cluster too."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from fastrates.execution.batches import Batch
from fastrates.execution.tasks import Task
from fastrates.storage.store import listing
from fastrates.study.jobs import Job

_BAR = "{percentage:3.0f}%|{bar}| {desc}, {elapsed} gone, {remaining} left"
_LINE = "{percentage:3.0f}% {desc}, {elapsed} gone, {remaining} left"
PLAIN_LINES = 10


def _share(task: Task, stored: list[range]) -> float:
    start, stop = task.replicates.start, task.replicates.stop
    done = sum(len(range(max(start, part.start), min(stop, part.stop))) for part in stored)
    return min(1.0, done / (stop - start)) if stop > start else 1.0


@contextmanager
def progress(batch: Batch, stream: TextIO, bar_anywhere: bool = False) -> Iterator[threading.Event]:
    """On a terminal a bar, and elsewhere a plain line at each tenth. Set the event when all is done."""
    from tqdm import tqdm

    tasks, known, stop = batch.all_tasks, set(listing(batch.output)), threading.Event()
    jobs = {task.job.key for task in tasks if isinstance(task.job, Job)}
    total, succeeded = batch.cost, threading.Event()

    def watch() -> None:
        bar = tqdm(
            total=total, file=stream, bar_format=_BAR, smoothing=0, disable=False if bar_anywhere else None
        )
        started, shown, last = time.monotonic(), -1, False
        while not last:
            last, stored = stop.wait(0.5 + len(tasks) / 10_000), defaultdict(list)
            for file in set(listing(batch.output)) - known:
                stored[file.key].append(file.replicates)
            shares = [1.0 if succeeded.is_set() else _share(task, stored[task.job.key]) for task in tasks]
            waiting = {task.job.key for task, share in zip(tasks, shares, strict=True) if share < 1}
            done = total - sum(task.cost * (1 - share) for task, share in zip(tasks, shares, strict=True))
            text = f"{len(jobs - waiting)} of {len(jobs)} jobs"
            step = min(int(PLAIN_LINES * done / total), PLAIN_LINES - 1) if waiting else PLAIN_LINES
            if not bar.disable:
                bar.n = max(0, done)
                bar.set_description_str(text if waiting or last else f"{text}, finishing")
            elif step > shown:
                shown, elapsed = step, time.monotonic() - started
                print(tqdm.format_meter(done, total, elapsed, prefix=text, bar_format=_LINE), file=stream)
        bar.close()

    (watcher := threading.Thread(target=watch if tasks else None, daemon=True)).start()
    try:
        yield succeeded
    finally:
        stop.set()
        watcher.join()
