"""One progress bar, weighted by the cost of the tasks. It watches the store, so it serves a cluster too."""

import re
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO
from typing import TextIO

from fastrates.execution.batches import Batch
from fastrates.execution.tasks import OVERHEAD
from fastrates.storage.store import Store, listing
from fastrates.study.jobs import Job

_BAR = "{percentage:3.0f}%|{bar}| {desc}, {elapsed} gone, {remaining} left"
_LINE = "{percentage:3.0f}% {desc}, {elapsed} gone, {remaining} left"
PLAIN_LINES = 10


@contextmanager
def progress(batch: Batch, stream: TextIO, bar_anywhere: bool = False) -> Iterator[threading.Event]:
    """On a terminal a bar, and elsewhere a plain line at each tenth. Set the event when all is done."""
    from tqdm import tqdm

    known = set(listing(batch.output))
    asked = Counter[str]()
    cost = {}
    for task in (tasks := batch.all_tasks):
        asked[task.job.key] += len(task.replicates)
        cost[task.job.key] = task.seconds + OVERHEAD / max(1, len(task.replicates))
    jobs = {task.job.key for task in tasks if isinstance(task.job, Job)}
    stop = threading.Event()
    succeeded = threading.Event()

    def watch() -> None:
        is_bar = bar_anywhere or stream.isatty()
        bar = tqdm(
            file=stream if is_bar else StringIO(), bar_format=_BAR if is_bar else _LINE, smoothing=0, total=1
        )
        shown = -1
        last = False
        may_grow = True
        while not last:
            last = stop.wait(0.5 + len(tasks) / 10_000)
            stored = Counter[str]()
            for name in set(listing(batch.output)) - known:
                key, first, end, _ = re.split("[.-]", name, maxsplit=3)
                stored[key] += int(end) - int(first)
            # A goal may outgrow its estimate. Asking it reads many files, so that gets 1% of a core.
            if may_grow and (stored >= asked or 100 * time.thread_time() < bar.format_dict["elapsed"]):
                lacking = batch.asked_by_goals(Store(batch.output), retry=False)
                may_grow = bool(lacking)
                for task in lacking:
                    key = task.job.key
                    asked[key] = max(asked[key], stored[key] + len(task.replicates))
            waiting = Counter() if succeeded.is_set() else asked - stored
            left, total = (sum(cost[key] * counts[key] for key in counts) for counts in (waiting, asked))
            bar.n = min(0.99, 1 - left / total) if waiting else 1
            text = f"{len(jobs - waiting.keys())} of {len(jobs)} jobs"
            bar.set_description_str(text if waiting or last or not is_bar else f"{text}, finishing")
            if not is_bar and int(PLAIN_LINES * bar.n) > shown:
                shown = int(PLAIN_LINES * bar.n)
                print(bar, file=stream)
        bar.close()

    (watcher := threading.Thread(target=watch if tasks else None, daemon=True)).start()
    try:
        yield succeeded
    finally:
        stop.set()
        watcher.join()
