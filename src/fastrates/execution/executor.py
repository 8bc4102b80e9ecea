"""Run a batch on this machine's cores or on a Dask cluster, and store each block as it arrives."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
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
from fastrates.storage.blocks import Block
from fastrates.storage.store import LARGEST_BLOCK, Store
from fastrates.study.jobs import Job
from fastrates.usercode.tracking import outdated

ATTEMPTS = 3
"""How often in a row a block is computed, if what the user's code read has changed by the time it is done."""
BLOCK_SECONDS = 10
HOPELESS = 8
"""A job is given up for this run after so many replicates in a row have crashed or run out of time."""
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
            # A task also wakes a cluster that scales with its load.
            client.submit(time.time, pure=False).result(WORKERLESS_SECONDS)
        except TimeoutError:
            raise Refusal(
                f"{problem}; start some, or wait until they leave the queue, and run again"
            ) from None
    return max(1, sum(client.nthreads().values()))


def execute(batch: Batch, cores: int) -> bool:
    """Compute what the batch lacks, round by round. Returns whether a replicate was short of memory."""
    with connected(batch.scheduler) as client:
        executor = _Executor(batch, store := Store(batch.output), cores, client)
        executor.run(
            [*{t.job.key: t for t in batch.all_tasks if store.untracked(t.job)}.values()], executor.adopt
        )
        for task in (tasks := batch.missing(store)):
            if not any(block.timeouts for block in store.current(task.job).values()):
                batch.output.log(task.job.key).unlink(missing_ok=True)
        while tasks:
            executor.run(executor.cut(tasks), executor.finish)
            store.check_reads_again()
            asked = (task for goal in batch.goals for task in goal.tasks(store))
            tasks = [gap for task in asked for gap in missing(task, store, retry=False)]
    for task in batch.all_tasks:
        store.merge(task.job)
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
    lost: Counter[str] = field(default_factory=Counter)
    """By key, how many replicates in a row have cost their worker."""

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
                drivers = ThreadPoolExecutor(
                    max(2 * width, 64) if self.client else 2 * width
                )  # a cluster may grow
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
            self._keep(task, done)
            task = task._replace(replicates=range(done.block.replicates.stop, task.replicates.stop))
            if task.replicates and self.lost[task.job.key] >= HOPELESS:
                return self.store.write(task.job, _untried(task, done.block))
        return None

    def _keep(self, task: Task, done: Computed) -> None:
        """Store a block, unless it only repeats stored failures, and log those."""
        block, key = done.block, task.job.key
        all_failed = len(block.failures) == len(block.values)
        if not (
            all_failed
            and block.failures.items() <= self.store.failures(task.job, block.replicates.stop).items()
        ):
            self.store.write(task.job, block)
        for index in block.replicates if done.failures or self.lost[key] else ():
            self.lost[key] = (
                self.lost[key] + 1 if index in done.failures and not done.failures[index].trace else 0
            )
        self.starved |= any(failure.starved for failure in done.failures.values())
        self._log(task, done)

    def adopt(self, task: Task, evaluate: Callable[[Any], Any]) -> None:
        """Keep a block of unknown reads if the user's code still gives the numbers of its last replicates."""
        for name, block in self.store.untracked(task.job).items():
            again = evaluate(
                delayed(partial(compute, task._replace(replicates=block.replicates[-2:])))()
            ).block
            with suppress(FileNotFoundError):  # another batch has got there first
                before, numbers = self.store.load(name), np.array(block.columns) != "seconds"
                stored = before.part(again.replicates).values[:, numbers]
                if again.columns == block.columns and np.allclose(
                    again.values[:, numbers], stored, 1e-9, 0, True
                ):
                    self.store.write(task.job, replace(before, reads=again.reads))
                    self.store.delete(task.job.key, [name])

    def _log(self, task: Task, done: Computed) -> None:
        """Add the first failures and what was printed to the job's log, as far as it has room."""
        failures = list(done.failures.items())[:3]
        text = "".join(f"{task.failure(i, f.cause)}\n\n{f.trace}\n" for i, f in failures) + done.printed
        if text:
            (log := self.batch.output.log(task.job.key)).parent.mkdir(exist_ok=True)
            with log.open("ab") as file:
                file.write(text.encode()[: max(0, LOG_BYTES - file.tell())])


def _untried(task: Task, last: Block) -> Block:
    """The task's replicates as failures, which the next run treats like the last one that was tried."""
    cause = f"it was not tried, since {HOPELESS} replicates in a row had crashed or run out of time"
    values = np.full((len(task.replicates), len(last.columns)), np.nan)
    timeouts = dict.fromkeys(task.replicates, task.timeout or 0.0) if last.timeouts else {}
    failures = dict.fromkeys(task.replicates, cause)
    return Block(task.replicates.start, last.columns, values, failures, timeouts, reads=last.reads)


def _evaluate(options: dict[str, Any], graph: Any) -> Any:
    return dask.compute(graph, optimize_graph=False, **options)[0]
