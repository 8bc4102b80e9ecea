"""Host processes, each of which runs one piece of the user's code for a worker.

Whatever the code changes in its process, such as a warning filter or the working directory, stays there, as
it would in a script of its own. A host is forked from its worker, which has never run any code of the user's.
So it starts clean within milliseconds, prints to the worker's log, and ends when the worker does.
"""

import gc
import os
import pickle
import resource
import socket
import stat
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from io import BufferedRWPair
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from fastrates.errors import CodeError, described
from fastrates.processes.workers import Lost, report_loading


def heed_warnings() -> None:
    """Give every warning each time, except those that say nothing about a replicate's numbers."""
    warnings.simplefilter("always")
    for category in (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning):
        warnings.simplefilter("ignore", category)


class Reply(NamedTuple):
    """What came of a call. It is plain data, so reading it imports none of the user's modules."""

    value: Any
    error: Exception | None
    warned: dict[str, str]
    """By the name of its category, the text of the first warning."""
    seconds: float
    """The CPU time of the host and its children since the reply before."""

    def result(self) -> Any:
        """Give the call's warnings in this process, and then raise its error or return its value."""
        for category, text in self.warned.items():
            warnings.warn(text, _category(category), stacklevel=1)
        if self.error:
            raise self.error
        return self.value


@cache
def _category(name: str) -> type[Warning]:
    return type(name, (UserWarning,), {})


class Host:
    """The worker's end of a host, which keeps the object that `start()` returns there."""

    seconds = 0.0
    """The CPU time that all hosts of this worker have reported."""

    def __init__(self, start: Callable[[], Any]) -> None:
        ours, theirs = socket.socketpair()
        with warnings.catch_warnings(action="ignore"):  # of the worker's other threads, which hold no lock
            self.pid = os.fork()
        if not self.pid:
            try:
                _serve(theirs, cache(start))
            finally:
                os._exit(1)
        with ours, theirs:
            self._link = ours.makefile("rwb")

    def call(self, function: Callable[..., Any], *arguments: Any) -> Reply:
        """Run `function(its object, *arguments)` in the host."""
        try:
            _send(self._link, (function, arguments))
            reply = pickle.load(self._link)
        except (EOFError, ConnectionError, pickle.UnpicklingError):
            raise Lost.with_status(self.close()) from None
        Host.seconds += reply.seconds
        return reply

    def close(self) -> int:
        """End the process and those that it has started, and return its exit status."""
        for process in [host := psutil.Process(self.pid), *host.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()
        with suppress(OSError):
            self._link.close()
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


def cpu_seconds() -> float:
    """A clock of the CPU time that this thread has used, itself and through hosts."""
    return time.thread_time() + Host.seconds


def _send(link: BufferedRWPair, message: Any) -> None:
    pickle.dump(message, link, protocol=5)  # which writes a large array without copying it
    link.flush()


def _serve(connection: socket.socket, state: Callable[[], Any]) -> None:
    """The host's side: answer calls until the worker ends this process."""

    def hang_up() -> None:
        """A child that kept the connection open would hide a crash of the host."""
        with suppress(OSError):
            os.close(connection.detach())

    os.register_at_fork(after_in_child=hang_up)
    _start_afresh(connection.fileno())
    warned: dict[str, str] = {}

    def hear(message: Any, category: type, *place: Any) -> None:
        warned.setdefault(category.__name__, str(message))

    warnings.showwarning = hear  # type: ignore[assignment]
    link = connection.makefile("rwb")
    clock = _cpu_with_children()
    while True:
        function, arguments = pickle.load(link)
        value = error = None
        try:
            value = function(state(), *arguments)
        except BaseException as raised:
            error = (
                MemoryError(str(raised)) if isinstance(raised, MemoryError) else CodeError(described(raised))
            )
            error.add_note(traceback.format_exc())
        before = clock
        clock = _cpu_with_children()
        _send(link, Reply(value, error, warned, max(0, clock - before)))
        warned.clear()
        del arguments, value  # a large sample is not kept while the host waits


def _start_afresh(link: int) -> None:
    """Undo what the worker was in the middle of when it forked, such as holding a file's lock."""
    with Path(os.devnull).open() as nothing:
        for descriptor in set(map(int, os.listdir("/dev/fd"))) - {link}:  # noqa: PTH208
            with suppress(OSError):  # the pipes, which lead to the worker's caller, stay
                if not stat.S_ISFIFO(os.fstat(descriptor).st_mode):
                    os.dup2(nothing.fileno(), descriptor)
    gc.freeze()  # the worker's objects then stay in pages that the two processes share
    gc.enable()
    np.seterr(all="warn", under="ignore")
    warnings.resetwarnings()
    heed_warnings()
    report_loading()


def _cpu_with_children() -> float:
    seconds = time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with suppress(ChildProcessError, AttributeError, psutil.Error):
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)  # raises at once if there is no child
        seconds += sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children(recursive=True))
    return seconds
