"""One run at a time on an output folder.

The operating system holds the lock, and lets go of it exactly when its owner dies. So there is never a stale
lock to judge, and a copy of the folder is not locked.
"""

import os
import socket
from contextlib import suppress

from filelock import FileLock, Timeout

from fastrates.errors import Refusal
from fastrates.storage.output import Output


def claim(layout: Output) -> FileLock:
    """The lock, held until it is released or this process ends."""
    layout.root.mkdir(parents=True, exist_ok=True)
    lock, owner = FileLock(layout.root / ".lock", thread_local=False), layout.root / ".owner"
    try:
        lock.acquire(timeout=0)
    except Timeout:
        who = ""
        with suppress(OSError):
            who = f" ({owner.read_text()})"
        raise Refusal(
            f"another run{who} is using {layout.root}; wait for it, stop it, or choose another output"
        ) from None
    owner.write_text(f"process {os.getpid()} on {socket.gethostname()}")
    return lock
