"""Locks that the operating system holds, and lets go of when their owner dies.

So there is never a stale lock, and a copy of a folder is not locked. Locks only save work, since every
file is written atomically. A file system that has none is used without them.
"""

import fcntl
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fastrates.errors import Refusal
from fastrates.storage.output import Output


@contextmanager
def run_lock(output: Output) -> Iterator[None]:
    """Keep other runs out of the output folder, or refuse if one is there."""
    output.stores.mkdir(parents=True, exist_ok=True)
    with (output.root / ".fastrates-run.lock").open("a+") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.seek(0)
            advice = "wait for it, stop it, or choose another output"
            raise Refusal(f"another run ({file.read()}) is using {output.root}; {advice}") from None
        except OSError:  # each kind of file system without locks has an error of its own
            print(f"{output.root} cannot be locked, so start only one run at a time on it.", file=sys.stderr)
        file.truncate(0)
        print(f"process {os.getpid()} on {socket.gethostname()}", end="", file=file, flush=True)
        yield


@contextmanager
def writing_lock(folder: Path) -> Iterator[None]:
    """Wait for whoever else is writing to the folder, as `fastrates report` may be during a run."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".fastrates-writing.lock").open("a") as file:
        with suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX)
        yield
