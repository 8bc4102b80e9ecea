"""Stop on Ctrl-C or SIGTERM without waiting for the running jobs, as every result is written atomically."""

import multiprocessing
import os
import signal
from collections.abc import Callable
from functools import cache
from typing import Any


@cache
def _handler() -> Callable[[int, Any], None]:
    terminal = os.dup(2)  # as it is now, before anything is sent to a log

    def stop(number: int, frame: Any) -> None:
        for worker in multiprocessing.active_children():
            os.kill(worker.pid or os.getpid(), signal.SIGKILL)
        try:
            os.write(terminal, b"\nStopped. The same command carries on from here.\n")
        finally:
            os._exit(128 + number)

    return stop


def stop_at_once() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _handler())


def stop_in_order() -> None:
    """Leave Ctrl-C to Snakemake again, which cancels its cluster jobs first."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
