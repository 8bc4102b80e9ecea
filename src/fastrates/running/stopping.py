"""Stop on Ctrl-C or SIGTERM without waiting. Files are written atomically, and the workers follow."""

import os
import signal
from collections.abc import Callable
from functools import cache
from typing import Any

STOPPED = "\nStopped. The same command carries on from here.\n"


@cache
def _handler() -> Callable[[int, Any], None]:
    terminal = os.dup(2)  # as it is now, before anything is sent to a log

    def stop(number: int, frame: Any) -> None:
        try:
            os.write(terminal, STOPPED.encode())
        finally:
            os._exit(128 + number)

    return stop


def stop_at_once() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _handler())
