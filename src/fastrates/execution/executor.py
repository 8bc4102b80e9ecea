"""Run a batch on this machine's cores or on a Dask cluster, and store each block as it arrives."""

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import dask
import numpy as np
from dask.delayed import delayed

from fastrates.errors import Refusal
from fastrates.execution.batches import Batch
from fastrates.execution.computing import Computed, compute, compute_split
from fastrates.execution.tasks import Task, missing
from fastrates.execution.workers import LOG_BYTES, stop_workers
from fastrates.simulation.replicates import Simulator
from fastrates.storage.store import LARGEST_BLOCK, Store
from fastrates.study.jobs import Job
from fastrates.usercode.tracking import outdated

ATTEMPTS = 3
"""How often in a row a block is computed, if what the user's code read has changed by the time it is done."""
BLOCK_SECONDS = 10
WORKERLESS_SECONDS = 60


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A client of the Dask cluster at the address, once it has a worker, or None without an address."""
    if not address:
        yield None
        return
    try:
        from distributed import Client

        client = Client(address, set_as_default=False, timeout=30)
    except ImportError:
        raise Refusal("`scheduler` needs dask.distributed; install fastrates[distributed]") from None
    except (OSError, ValueError) as error:
        raise Refusal(f"no Dask scheduler answers at {address}; check the address ({error})") from None
    with client:
        _threads_of(client)
        yield client


def _threads_of(client: Any) -> int:
    if not client.nthreads():
        problem = f"the Dask cluster at {client.scheduler.address} has no workers"
        print(f"Waiting up to {WORKERLESS_SECONDS} s, since {problem}.", file=sys.stderr, flush=True)
        try:
            client.submit(time.time, pure=False).result(
                WORKERLESS_SECONDS
            )  # a task wakes an adaptive cluster
        except TimeoutError:
            raise Refusal(
                f"{problem}; start some, or wait until they leave the queue, and run again"
            ) from None
    return max(1, sum(client.nthreads().values()))


def execute(batch: Batch, cores: int) -> bool:
    """Compute what the batch lacks, round by round. Returns whether a replicate was short of memory."""
    with connected(batch.scheduler) as client:
        executor = _Executor(batch, Store(batch.output), cores, client)
        executor.run([task for task in batch.all_tasks if executor.store.untracked(task.job)], executor.adopt)
        for task in (tasks := batch.missing(executor.store)):
            batch.output.log(task.job.key).unlink(missing_ok=True)
        while tasks:
            executor.run(executor.cut(tasks), executor.finish)
            asked = (task for goal in batch.goals for task in goal.tasks(executor.store))
            tasks = [gap for task in asked for gap in missing(task, executor.store, retry=False)]
    for task in batch.all_tasks:
        executor.store.merge(task.job)
    return executor.starved


@dataclass
class _Executor:
    batch: Batch
    store: Store
    cores: int
    client: Any
    block_seconds: float = BLOCK_SECONDS
    starved: bool = False
    stopped: bool = False

    def _width(self, task: Task) -> int:
        """How many workers take such tasks at once. Here, memory may not feed them all."""
        return (
            self.cores if self.client else min(self.cores, max(1, int(self.batch.memory // task.job.memory)))
        )

    def cut(self, tasks: list[Task]) -> list[Task]:
        """Pieces that are short enough to keep all workers busy to the end, with the longest first."""
        self.cores = _threads_of(self.client) if self.client else self.cores
        share = sum(task.cost for task in tasks) / (4 * self.cores)
        self.block_seconds = min(BLOCK_SECONDS, max(0.05, share))
        pieces = [piece for task in tasks for piece in task.cut(self.block_seconds, LARGEST_BLOCK)]
        return sorted(pieces, key=lambda piece: -piece.cost)

    def run(self, tasks: list[Task], action: Callable[[Task, Callable[[Any], Any]], None]) -> None:
        """Act on each task in a thread that hands its graphs to Dask. Two for each worker keep it busy."""
        for width, group in groupby(sorted(tasks, key=self._width), key=self._width):
            with ExitStack() as stack:
                drivers = ThreadPoolExecutor(max(2 * width, 64 * bool(self.client)))
                pool = ThreadPoolExecutor(width)
                options = (
                    {"scheduler": self.client} if self.client else {"scheduler": "threads", "pool": pool}
                )
                for threads in (pool, drivers):
                    stack.callback(threads.shutdown, wait=False, cancel_futures=True)
                self._await({drivers.submit(action, task, partial(_evaluate, options)) for task in group})

    def _await(self, futures: set) -> None:
        try:
            while futures:
                done, futures = wait(futures, 5, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                if self.client and futures:
                    _threads_of(self.client)
        except BaseException:
            self.stopped = True
            stop_workers()
            raise

    def finish(self, task: Task, evaluate: Callable[[Any], Any]) -> None:
        splits = (
            isinstance(task.job, Job)
            and task.seconds > self.block_seconds
            and len(Simulator(task.job).spans) > 1
        )
        discarded = 0
        while task.replicates:
            if self.stopped:
                raise CancelledError
            done = compute_split(task, evaluate) if splits else evaluate(delayed(partial(compute, task))())
            if changed := outdated(done.block.reads or {}, task.job.own_code):
                if (discarded := discarded + 1) < ATTEMPTS:
                    continue
                raise Refusal(
                    f"{', '.join(changed)} keeps changing, or differs on a worker; "
                    "give every worker the same files and libraries, and leave them alone during the run"
                )
            discarded = 0
            self.store.write(task.job, done.block)
            self._log(task, done)
            self.starved |= any(failure.starved for failure in done.failures.values())
            task = task._replace(replicates=range(done.block.replicates.stop, task.replicates.stop))

    def adopt(self, task: Task, evaluate: Callable[[Any], Any]) -> None:
        """Keep a block of unknown reads if the user's code still gives the numbers of its last replicates."""
        for name, block in self.store.untracked(task.job).items():
            again = evaluate(
                delayed(partial(compute, task._replace(replicates=block.replicates[-2:])))()
            ).block
            numbers = np.array(block.columns) != "seconds"
            before = self.store.load(name)
            if again.columns == block.columns and np.allclose(
                again.values[:, numbers], before.part(again.replicates).values[:, numbers], 1e-9, 0, True
            ):
                self.store.write(task.job, replace(before, reads=again.reads, samples=again.samples))
                self.store.delete(task.job.key, [name])

    def _log(self, task: Task, done: Computed) -> None:
        """Add the first failures and what was printed to the job's log, as far as it has room."""
        failures = list(done.failures.items())[:3]
        text = "".join(f"{task.failure(i, f.cause)}\n\n{f.trace}\n" for i, f in failures) + done.printed
        if text:
            (log := self.batch.output.log(task.job.key)).parent.mkdir(exist_ok=True)
            with log.open("ab") as file:
                file.write(text.encode()[: max(0, LOG_BYTES - file.tell())])


def _evaluate(options: dict[str, Any], graph: Any) -> Any:
    return dask.compute(graph, optimize_graph=False, **options)[0]
