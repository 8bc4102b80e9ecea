"""The processes that compute: a warm local pool, which opens no port, or the user's Dask cluster."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor
from functools import cached_property, partial
from typing import Any

from fastrates.arrays import Floats
from fastrates.errors import Refusal
from fastrates.study.jobs import Job, Work

_THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
_QUIET_TRACKER = "ignore:resource_tracker"
_ENVIRONMENT = {
    **{f"{library}_NUM_THREADS": "1" for library in _THREAD_VARIABLES},
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONSAFEPATH": "1",  # or a user's random.py would hide the standard library's
    "LOKY_MAX_CPU_COUNT": "1",  # for a user's estimator with n_jobs=-1
}


def _start_worker(parent: int) -> None:
    """Leave Ctrl-C to the parent, and die with it, however it dies."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _pool(size: int) -> Executor:
    from loky import ProcessPoolExecutor

    # After a stop, loky's tracker frees the pool's semaphores, and need not say so.
    if _QUIET_TRACKER not in sys.warnoptions:
        sys.warnoptions.append(_QUIET_TRACKER)
    return ProcessPoolExecutor(size, initializer=_start_worker, initargs=(os.getpid(),), env=_ENVIRONMENT)


class Workers:
    """Shared by all the threads of a run, so that the cores are never oversubscribed."""

    def __init__(self, cores: int, memory: float, scheduler: str | None = None) -> None:
        self.cores, self.memory, self.scheduler = cores, memory, scheduler
        self.progress: dict[str, float] = {}
        """By key, the share of its graph that some work has behind it."""
        self._shared: Executor | None = None
        self._guard = threading.Lock()

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self._surviving(lambda pool: pool.submit(function, *arguments).result())

    def fitting(self, work: Work) -> int:
        """How many workers the memory can feed with this work."""
        return max(1, int(self.memory // work.memory))

    def compute(self, work: Work) -> Floats:
        from dask.local import get_async

        from fastrates.simulation.graph import compute

        if self.scheduler:
            return compute(work, self.client)
        # Unless memory is short, a second task waits for each worker, so that none is ever idle.
        at_once = fitting if (fitting := self.fitting(work)) < self.cores else 2 * self.cores

        def note(key: Any, result: Any, graph: Any, state: dict, worker: Any) -> None:
            self.progress[work.key] = len(state["finished"]) / len(graph)

        def on(pool: Executor) -> Floats:
            callbacks = [(None, None, None, note, None)]
            return compute(work, partial(get_async, pool.submit, at_once, callbacks=callbacks))

        try:
            return self._surviving(on)
        except BrokenExecutor:
            if not isinstance(work, Job):
                raise
            return _one_by_one(work)

    @cached_property
    def client(self) -> Any:
        try:
            from distributed import Client

            return Client(self.scheduler, set_as_default=False, timeout=30)
        except ImportError:
            raise Refusal("`scheduler` needs dask.distributed; install fastrates[distributed]") from None
        except (OSError, ValueError) as error:
            raise Refusal(
                f"no Dask scheduler answers at {self.scheduler}; check the address ({error})"
            ) from None

    def _surviving(self, use: Callable[[Executor], Any]) -> Any:
        """One death breaks the pool for all. Trying again alone tells the bystanders from the cause."""
        with self._guard:
            pool = self._shared = self._shared or _pool(self.cores)
        try:
            return use(pool)
        except BrokenExecutor:
            with self._guard:
                if self._shared is pool:
                    self._shared = None
        with _pool(self.cores) as own:
            return use(own)


def _one_by_one(job: Job) -> Floats:
    """Run a job that kills its worker slowly enough to learn which replicate does it."""
    import numpy as np

    from fastrates.simulation.replicates import ReplicateFailed, Simulator

    rows = []
    with _pool(1) as pool:
        for index in range(job.replicates):
            try:
                rows.append(pool.submit(Simulator(job).rows, range(index, index + 1)).result())
            except BrokenExecutor as error:
                cause = "the worker died, from a crash or for lack of memory"
                raise ReplicateFailed(index, cause, str(error)) from None
    return np.concatenate(rows)
