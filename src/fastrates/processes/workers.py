"""Worker processes, each of which runs one call at a time for the thread that has borrowed it.

A pool would break as a whole when one process dies, and could not stop a call that hangs. Here a crash or a
timeout costs one process. The threads of a Dask worker borrow them too, so no two fits ever share a process.
"""

import atexit
import fcntl
import os
import pickle
import re
import signal
import site
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from math import inf
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import Any

LOG_BYTES = 100_000
LOADING_SECONDS = 900
"""How long imports and Numba's compiler may hold off a timeout."""
_LOADER = re.compile(r"^<frozen importlib|numba/core/dispatcher\.py$")
_ENVIRONMENT = {
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")},
    "VECLIB_MAXIMUM_THREADS": "1",
    "LOKY_MAX_CPU_COUNT": "1",  # for a user's estimator with n_jobs=-1
    "PYTHONHASHSEED": "0",  # a set of strings then has the same order in every process
    "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",  # or macOS ends a forked host that loads a system library
}
_alive: set["Worker"] = set()
_idle: list["Worker"] = []
_pulse: int | None = None
"""In a worker and its hosts, the pipe on which they say that they are loading. Elsewhere None."""


class Lost(Exception):
    """A process is gone. `status` is its exit status, or None if it ran out of time."""

    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status

    @classmethod
    def with_status(cls, status: int) -> "Lost":
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return cls(f"the worker died ({how}), from a crash or for lack of memory", status)


def _surroundings() -> tuple:
    """What a worker takes over when it starts. Once any of it has changed, the worker is replaced."""
    installed = [folder.stat().st_mtime_ns for folder in map(Path, site.getsitepackages()) if folder.exists()]
    return Path.cwd(), dict(os.environ), list(sys.path), installed


class Worker:
    """The caller's end of a worker process."""

    def __init__(self) -> None:
        self.surroundings = _surroundings()
        self.link, link = Pipe()
        lifeline, self.lifeline = Pipe(False)
        self.pulse, pulse = Pipe(False)
        ends = [end.fileno() for end in (link, lifeline, pulse)]
        # The caller's path comes last, or a user's random.py would hide the standard library's.
        start = "import sys; sys.path += sys.argv[4:]; from fastrates.processes.workers import serve; serve()"
        self.process = subprocess.Popen(
            [sys.executable, "-uPc", start, *map(str, ends + sys.path)],
            pass_fds=ends,
            env=os.environ | _ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        _alive.add(self)

    def answers(self, generator: Callable, timeout: Callable[[], float], printed: bytearray) -> Iterator:
        """Have the worker run a generator, and yield what it sends until that ends."""
        assert self.process.stdout
        printer = self.process.stdout.fileno()
        silence = 0.0
        limit = max(LOADING_SECONDS, timeout())  # until its first item, the worker may still be starting
        with suppress(EOFError, ConnectionError):
            self.link.send(generator)
            while self.process.poll() is None:
                if silence > limit:
                    raise Lost(f"it took more than {limit:.3g} s; a longer `timeout` tries it again")
                before = time.monotonic()
                ready = wait([printer, self.pulse, self.link], 0.2)
                silence += min(time.monotonic() - before, 0.5)  # leaves out time spent suspended
                if printer in ready:
                    printed += os.read(printer, 2**16)[: LOG_BYTES - len(printed)]
                if self.pulse in ready:
                    os.read(self.pulse.fileno(), 2**16)
                    silence = 0
                if self.link in ready:
                    answer = self.link.recv()
                    if answer is StopIteration:
                        return
                    if isinstance(answer, Exception):
                        raise answer
                    yield answer
                    silence = 0
                    limit = timeout()
        if self not in _alive:
            raise CancelledError
        raise Lost.with_status(self.kill())

    def kill(self) -> int:
        """End the process and whatever it has started, and return its exit status."""
        _alive.discard(self)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        return self.process.wait()


def _warm_or_new() -> Worker:
    with suppress(IndexError):
        while (worker := _idle.pop()).process.poll() is not None or worker.surroundings != _surroundings():
            worker.kill()
        return worker
    return Worker()


def stream(generator: Callable[[], Iterator], timeout: Callable[[], float], printed: bytearray) -> Iterator:
    """What a generator yields in a worker, which stays warm for the next caller unless the call fails.

    Two items may lie `timeout()` seconds apart. What the worker prints is added to `printed`.
    """
    worker = _warm_or_new()
    try:
        yield from worker.answers(generator, timeout, printed)
    except BaseException:
        worker.kill()
        raise
    _idle.append(worker)


def call(function: Callable[..., Any], *arguments: Any, timeout: float = inf) -> Any:
    """The result of a function, computed in a worker. If this process is one, it does so itself."""
    if _pulse is not None:
        return function(*arguments)
    _, result = stream(partial(_once, function, arguments), lambda: timeout, bytearray())
    return result


def _once(function: Callable[..., Any], arguments: tuple) -> Iterator:
    yield None  # starts the clock
    yield function(*arguments)


@atexit.register
def stop_workers() -> None:
    """End every worker. A thread that is waiting for one of them gets a CancelledError."""
    _idle.clear()
    for worker in list(_alive):
        worker.kill()


def serve() -> None:
    """The worker's side: answer calls until the caller is gone."""
    global _pulse
    descriptor, lifeline, _pulse = map(int, sys.argv[1:4])
    del sys.argv[1:]
    # When the caller dies its end closes, and SIGIO ends this process group, even while the GIL is held.
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)

    def end_with_caller() -> None:
        """For a caller that was gone already, and for systems that send no SIGIO on a pipe."""
        wait([lifeline])
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=end_with_caller, daemon=True).start()
    report_loading()
    link = Connection(descriptor)
    with suppress(EOFError):
        while message := link.recv_bytes():
            try:
                for item in pickle.loads(message)():
                    link.send(item)
                link.send(StopIteration)
            except Exception as error:
                error.add_note(traceback.format_exc())
                link.send(error)


def report_loading() -> None:
    """From now on, hold off the caller's timeout while this thread is importing or Numba is compiling."""

    def watch(thread: int, pulse: int) -> None:
        loading = 0.0
        while loading < LOADING_SECONDS:
            time.sleep(0.1)
            stack = traceback.walk_stack(sys._current_frames()[thread])
            if any(_LOADER.search(frame.f_code.co_filename) for frame, _ in stack):
                loading += 0.1
                os.write(pulse, b".")

    threading.Thread(target=watch, args=(threading.get_ident(), _pulse), daemon=True).start()
