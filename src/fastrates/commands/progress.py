"""One progress bar, weighted by the cost of the jobs. It watches the stores, so it serves a cluster too."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from tqdm import tqdm

from fastrates.running.campaign import Campaign

_BAR = "{percentage:3.0f}%|{bar}| {desc}, {elapsed} gone, {remaining} left"
_LINE = "{percentage:3.0f}% {desc}, {elapsed} gone, {remaining} left"
PLAIN_LINES = 10


@contextmanager
def progress(campaign: Campaign, stream: TextIO) -> Iterator[None]:
    """On a terminal a bar, and elsewhere a plain line at each tenth."""
    costs = {order.work.key: order.seconds for order in campaign.orders}
    jobs = {job.key for grid in campaign.project.grids for job in grid.jobs} & costs.keys()
    total, stop = sum(costs.values()), threading.Event()

    def watch() -> None:
        bar = tqdm(total=total, file=stream, bar_format=_BAR, smoothing=0, dynamic_ncols=True, disable=None)
        started, shown, last = time.monotonic(), -1, False
        while not last:
            last = stop.wait(0.5 + len(costs) / 10_000)
            finished = campaign.layout.stored_keys() & costs.keys()
            shares = campaign.workers.progress | dict.fromkeys(finished, 1.0)
            done = total - sum(cost * (1 - shares.get(key, 0)) for key, cost in costs.items())
            text = f"{len(finished & jobs)} of {len(jobs)} jobs"
            complete = len(finished) == len(costs)
            step = PLAIN_LINES if complete else min(int(PLAIN_LINES * done / total), PLAIN_LINES - 1)
            if not bar.disable:
                bar.n = max(0, done)
                bar.set_description_str(f"{text}, writing the report" if complete and not last else text)
            elif step > shown:
                shown, elapsed = step, time.monotonic() - started
                print(tqdm.format_meter(done, total, elapsed, prefix=text, bar_format=_LINE), file=stream)
        bar.close()

    if not costs:
        print("Every job has finished. Writing the report.", file=stream)
        yield
        return
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()
