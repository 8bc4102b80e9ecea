"""Run a batch on this machine's cores or on a Dask cluster, and store each block as it arrives."""

from collections import Counter
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from dask.delayed import Delayed, delayed

from fastrates.errors import Refusal
from fastrates.execution import cluster, machine
from fastrates.execution.batches import Batch
from fastrates.execution.capacity import run_on_dask_worker, run_when_room
from fastrates.execution.computing import TaskResult, attempt_split, compute
from fastrates.execution.tasks import Task, missing
from fastrates.processes.workers import LOG_BYTES, stop_workers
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


def execute(batch: Batch, cores: int) -> bool:
    """Compute what the batch lacks, round by round. Returns whether a replicate was short of memory."""
    store = Store(batch.output)
    with cluster.connected(batch.scheduler) as client:
        runner = _BatchRunner(batch, store, min(cores, machine.cpus()), client)
        tasks = missing(batch.tasks, store) + batch.asked_by_goals(store, retry=True)
        for task in tasks:
            if not any(block.timeouts for block in store.current(task.job).values()):
                batch.output.log(task.job.key).unlink(missing_ok=True)
        while tasks:
            runner.run(tasks)
            store.check_reads_again()
            tasks = batch.asked_by_goals(store, retry=False)
    for task in batch.all_tasks:
        store.merge(task.job)
    return runner.out_of_memory


@dataclass
class _BatchRunner:
    """Shares a batch's tasks out among the workers, and stores and logs what comes back."""

    batch: Batch
    store: Store
    cores: int
    client: Any
    """That of the Dask cluster, or None on this machine."""
    block_seconds: float = BLOCK_SECONDS
    out_of_memory: bool = False
    stopped: bool = False
    crashes_in_a_row: Counter[str] = field(default_factory=Counter)
    """By key, how many replicates in a row have crashed their worker or run out of time."""

    def run(self, tasks: list[Task]) -> None:
        """Give each piece a thread, which hands it to a worker and stores the result.

        It takes two threads to keep a worker busy.
        """
        self.cores = cluster.threads_of(self.client) if self.client else self.cores
        threads = ThreadPoolExecutor(max(2 * self.cores, 64 if self.client else 0))  # a cluster may grow
        try:
            futures = {threads.submit(self._finish, piece) for piece in self._pieces(tasks)}
            while futures:
                done, futures = wait(futures, 5, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                if self.client and futures:
                    cluster.threads_of(self.client)
        except BaseException:
            self.stopped = True
            stop_workers()
            raise
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def _pieces(self, tasks: list[Task]) -> list[Task]:
        """Short enough to keep all workers busy to the end.

        Those that cannot be cut so short come first. The rest keep each piece of the user's code together, so
        that a worker needs few hosts at a time.
        """
        share = sum(task.cost for task in tasks) / (4 * self.cores)
        self.block_seconds = min(BLOCK_SECONDS, max(0.05, share))
        pieces = [piece for task in tasks for piece in task.cut(self.block_seconds, LARGEST_BLOCK)]
        return sorted(
            pieces, key=lambda t: (-max(t.seconds, self.block_seconds), hash(t.job.own_code), -t.cost)
        )

    def _compute(self, task: Task) -> TaskResult:
        """A block from the start of the task. A replicate that is too long for one worker is split."""
        if self.client:
            run = partial(run_on_dask_worker, task.job.memory)
            evaluate = partial(cluster.evaluate, self.client)
        else:
            run = partial(run_when_room, task.job.memory, self.cores, self.batch.memory)
            evaluate = partial(
                Delayed.compute, scheduler="threads", num_workers=self.cores, optimize_graph=False
            )
        if (
            isinstance(task.job, Job)
            and task.seconds > self.block_seconds
            and len(Simulator(task.job).spans) > 1
        ):
            return compute(
                task._replace(replicates=task.replicates[:1]), partial(attempt_split, run, evaluate)
            )
        if self.client:
            return evaluate(delayed(partial(run, compute, task))())
        return run(self._unless_stopped, task)

    def _unless_stopped(self, task: Task) -> TaskResult:
        """The run may have been stopped while this thread waited for room."""
        if self.stopped:
            raise CancelledError
        return compute(task)

    def _finish(self, task: Task) -> None:
        """Compute and store the whole task, block by block."""
        discarded = 0
        while task.replicates and not self.stopped:
            done = self._compute(task)
            if changed := outdated(done.block.reads, task.job.own_code):
                if (discarded := discarded + 1) < ATTEMPTS:
                    continue
                raise Refusal(
                    f"{', '.join(changed)} keeps changing, or differs on a worker; "
                    "give every worker the same files and libraries, and leave them alone during the run"
                )
            if done.unrepeatable:
                self.store.set_aside(list(self.store.current(task.job)))
                raise Refusal(f'in study "{task.names.study}", {done.unrepeatable}')
            discarded = 0
            self._keep(task, done)
            task = task.over(done.block.stop, task.replicates.stop)
            if task.replicates and self.crashes_in_a_row[task.job.key] >= HOPELESS:
                self.store.write(task.job, _untried(task, done.block))
                break

    def _keep(self, task: Task, done: TaskResult) -> None:
        """Store a block. Its first failures and its prints go to the job's log, if that has room."""
        key = task.job.key
        self.store.write(task.job, done.block)
        crashed = {index for index, failure in done.failures.items() if not failure.trace}
        for index in done.block.replicates:
            self.crashes_in_a_row[key] = self.crashes_in_a_row[key] + 1 if index in crashed else 0
        self.out_of_memory |= any(failure.out_of_memory for failure in done.failures.values())
        failures = list(done.failures.items())[:3]
        text = (
            "".join(f"{task.describe_failure(i, f.cause)}\n\n{f.trace}\n" for i, f in failures) + done.printed
        )
        if text:
            (log := self.batch.output.log(key)).parent.mkdir(exist_ok=True)
            with log.open("ab") as file:
                file.write(text.encode()[: max(0, LOG_BYTES - file.tell())])


def _untried(task: Task, last: Block) -> Block:
    """The task's replicates as failures, which the next run treats like the last one that was tried."""
    cause = f"it was not tried, since {HOPELESS} replicates in a row had crashed or run out of time"
    values = np.full((len(task.replicates), len(last.columns)), np.nan)
    timeouts = dict.fromkeys(task.replicates, task.timeout or 0.0) if last.timeouts else {}
    failures = dict.fromkeys(task.replicates, cause)
    return Block(
        task.replicates.start, last.columns, values, failures, timeouts, reads=last.reads, run=last.run
    )
