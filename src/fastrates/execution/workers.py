"""Worker processes, each of which runs one call at a time for the thread that has borrowed it.

A pool would break as a whole when one process dies, and could not stop a call that hangs. Here a crash or a
timeout costs one process. The threads of a Dask worker borrow them too, so no two fits ever share a process.
"""

import atexit
import fcntl
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from math import inf
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any

from fastrates.usercode.tracking import refresh

LOG_BYTES = 100_000
LOADING_SECONDS = 900
"""How long imports and Numba's compiler may hold off a timeout."""
_ENVIRONMENT = {
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")},
    "VECLIB_MAXIMUM_THREADS": "1",
    "LOKY_MAX_CPU_COUNT": "1",  # for a user's estimator with n_jobs=-1
}
_idle: list["Worker"] = []
_busy: set["Worker"] = set()


class Lost(Exception):
    """The worker is gone: it ran out of time, or died with an exit status."""

    def __init__(self, cause: str, status: int | None) -> None:
        super().__init__(cause, status)
        self.cause, self.timed_out, self.killed = cause, status is None, status == -signal.SIGKILL


def _surroundings() -> tuple:
    return os.getcwd(), dict(os.environ), list(sys.path)  # noqa: PTH109


class Worker:
    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        self.surroundings, self.printed, self.cancelled = _surroundings(), b"", False
        self.loaded = True
        """Whether the present borrower has had to wait for imports or for Numba."""
        (self._link, link), (lifeline, self._lifeline) = Pipe(), Pipe(duplex=False)
        # The caller's path comes last, or a user's random.py would hide the standard library's.
        start = "import sys; sys.path += sys.argv[3:]; from fastrates.execution.workers import serve; serve()"
        self.process = subprocess.Popen(
            [sys.executable, "-uPc", start, str(link.fileno()), str(lifeline.fileno()), *map(str, sys.path)],
            pass_fds=(link.fileno(), lifeline.fileno()),
            env=os.environ | _ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def stream(
        self, function: Callable[..., Iterator], *arguments: Any, timeout: Callable[[], float]
    ) -> Iterator:
        """What a generator yields in the worker, with at most `timeout()` seconds between two items."""
        assert self.process.stdout
        printer, status = self.process.stdout.fileno(), None
        silence, limit = 0.0, float(LOADING_SECONDS)
        with suppress(EOFError, ConnectionError):
            self._link.send((function, arguments))
            while silence <= limit and (status := self.process.poll()) is None:
                before, ready = time.monotonic(), wait([printer, self._link], 0.2)
                silence += min(
                    time.monotonic() - before, 0.5
                )  # time in which this process was suspended is left out
                if printer in ready:
                    self.printed += os.read(printer, 2**16)[: LOG_BYTES - len(self.printed)]
                if self._link in ready:
                    kind, content = self._link.recv()
                    if kind == "end":
                        return
                    if kind == "outdated":
                        self.kill()
                        self._start()
                        yield from self.stream(function, *arguments, timeout=timeout)
                        return
                    if kind == "error":
                        raise content
                    if kind == "item":
                        yield content
                    self.loaded |= kind == "loading"
                    silence, limit = 0, timeout()
            if status is None:
                raise Lost(f"it took more than {limit:.3g} s; a longer `timeout` tries it again", None)
        if self.cancelled:
            raise CancelledError
        self.kill()
        status = self.process.returncode
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        raise Lost(f"the worker died ({how}), from a crash or for lack of memory", status)

    def kill(self) -> None:
        """End the process, and whatever it has started."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def _warm_or_new() -> Worker:
    with suppress(IndexError):
        while (worker := _idle.pop()).process.poll() is not None or worker.surroundings != _surroundings():
            worker.kill()
        worker.printed, worker.loaded = b"", False
        return worker
    return Worker()


@contextmanager
def borrowed() -> Iterator[Worker]:
    """A worker that stays warm for the next caller, unless the call fails."""
    _busy.add(worker := _warm_or_new())
    try:
        yield worker
        _idle.append(worker)
    except BaseException:
        worker.kill()
        raise
    finally:
        _busy.discard(worker)


def call(function: Callable[..., Any], *arguments: Any, timeout: float = inf) -> Any:
    with borrowed() as worker:
        return [*worker.stream(_once, function, arguments, timeout=lambda: timeout)][-1]


def _once(function: Callable[..., Any], arguments: tuple) -> Iterator:
    yield None  # starts the clock
    yield function(*arguments)


@atexit.register
def stop_workers() -> None:
    """End every worker. A thread that is waiting for one of them gets a CancelledError."""
    workers = [*_idle, *_busy]
    _idle.clear()
    for worker in workers:
        worker.cancelled = True
        worker.kill()


def serve() -> None:
    """The worker's side."""
    link, lifeline, sending = Connection(int(sys.argv[1])), int(sys.argv[2]), threading.Lock()
    del sys.argv[1:]
    # When the caller dies its end closes, and SIGIO ends this process group, even while the GIL is held.
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)

    def send(kind: str, content: Any = None) -> None:
        with sending:
            link.send((kind, content))

    def watch() -> None:
        loading = 0.0
        while not wait([lifeline], 0.1):
            frames = traceback.walk_stack(sys._current_frames()[threading.main_thread().ident or 0])
            if loading < LOADING_SECONDS and any(_is_loading(f.f_code.co_filename) for f, _ in frames):
                loading += 0.1
                send("loading")
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
    with suppress(EOFError):
        while message := link.recv_bytes():
            if not refresh():
                # Something that the user's code read has changed, and any module may have cached it.
                send("outdated")
                continue
            try:
                function, arguments = pickle.loads(message)
                for item in function(*arguments):
                    send("item", item)
                send("end")
            except Exception as error:
                error.add_note(traceback.format_exc())
                send("error", error)


def _is_loading(file: str) -> bool:
    return file.startswith("<frozen importlib") or file.endswith("numba/core/dispatcher.py")
