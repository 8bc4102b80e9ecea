"""From a task to a block. A replicate that raises, crashes or hangs is recorded as failed."""

import time
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf
from signal import SIGKILL
from typing import Any, NamedTuple

import numpy as np

from fastrates.arrays import Floats
from fastrates.execution.tasks import Task, default_timeout
from fastrates.processes.hosts import heed_warnings
from fastrates.processes.pieces import witnesses
from fastrates.processes.workers import Lost, call, stream
from fastrates.simulation.measurement import columns
from fastrates.simulation.prediction import predicted_curve
from fastrates.simulation.replicates import ReplicateFailed, Simulator
from fastrates.simulation.streams import sample_checksum
from fastrates.storage.blocks import Block, joined
from fastrates.study.jobs import Curve, Job
from fastrates.usercode.hosting import observed, renew
from fastrates.usercode.tracking import merged

CHECKPOINT_SECONDS = 30
"""After this long a task returns what it has, however little, so that it can be stored."""
SAME_WITHIN = 1e-4
"""The relative difference up to which two results are the same. Processors differ in single precision."""


class Failure(NamedTuple):
    """Why one replicate gave no numbers."""

    cause: str
    trace: str
    """The traceback. There is none if the replicate crashed its worker or ran out of time."""
    out_of_memory: bool
    """Whether more memory might help."""
    timed_out: bool = False


class TaskResult(NamedTuple):
    """The block that was computed for the start of a task, with what the store does not keep."""

    block: Block
    failures: dict[int, Failure]
    unrepeatable: str = ""
    """Says so if a replicate came out differently in a second process."""
    printed: str = ""


def same_numbers(first: Mapping[str, float], second: Mapping[str, float]) -> bool:
    """Whether two results of one replicate agree, in all columns but their times and estimated errors."""
    names = first.keys() & second.keys() - {"seconds", "conditional_error"}
    left, right = ([row[name] for name in names] for row in (first, second))
    return np.allclose(left, right, SAME_WITHIN, 1e-15, equal_nan=True)


def attempt_in_worker(
    task: Task, known: dict[int, Any], announce: bool, printed: bytearray
) -> Iterator[int | TaskResult]:
    """Have one worker compute the task's replicates in order, for about half a minute at most.

    `known` holds the row or the Failure of any replicate whose outcome is already known. With `announce` the
    worker says which replicate it starts. That would slow the smallest down, so it waits for a need.
    """
    started = 0
    since = inf
    slowest = 0.0

    def timeout() -> float:
        """A few replicates tell better than the pilot how long the next may take."""
        measured = default_timeout(slowest) if started > 3 and task.job.own_code else inf
        return task.timeout or min(task.default_timeout, measured)

    for item in stream(partial(_replicates, task, known, announce or timeout() < inf), timeout, printed):
        if isinstance(item, int):
            started += 1
            slowest = max(slowest, time.monotonic() - since)
            since = time.monotonic()
        yield item


def attempt_split(
    run: Callable, evaluate: Callable, task: Task, known: dict[int, Any], *_: Any
) -> Iterator[TaskResult]:
    """Compute a task of one replicate, with its chunks shared out among the workers by a Dask graph.

    Each node calls its function through `run`, and `evaluate` computes a graph.
    """
    from dask.delayed import delayed

    from fastrates.simulation.graph import split

    job = task.job
    index = task.replicates.start
    before = dict[str, str]()
    assert isinstance(job, Job)
    in_worker = partial(call, _renewed, job.own_code, timeout=task.timeout or task.default_timeout)

    def node(function: Callable, *arguments: Any) -> Any:
        return delayed(partial(run, in_worker, function))(*arguments)

    if index not in known:
        # The parts run in many workers, so what they read must hold from the first to the last.
        before = evaluate(node(_reads, job)) if job.own_code else {}
        known = {index: _outcome(evaluate, split(Simulator(job), index, node))}
    result = evaluate(node(partial(_result, task, known)))
    result.block.reads.update(merged([before, result.block.reads]))
    yield result


def compute(task: Task, attempt: Callable[..., Iterator] = attempt_in_worker) -> TaskResult:
    """Compute the task's replicates in order, at least one and for about half a minute at most.

    This is the one place where a crash is retried. A worker may be killed from outside, so a replicate has to
    lose two before it is recorded as failed. One that runs out of time is recorded at once.
    """
    if isinstance(task.job, Curve):
        return TaskResult(Block(0, ["predicted_risk"], call(predicted_curve, task.job)[:, None]), {})
    known = dict[int, Failure]()
    suspects = set[int]()
    parts = list[TaskResult]()
    printed = bytearray()
    deadline = time.monotonic() + CHECKPOINT_SECONDS
    while task.replicates and (not parts or task.replicates[-1] in known or time.monotonic() < deadline):
        start = current = task.replicates.start
        stop = task.replicates.stop
        try:
            for item in attempt(task, known, bool(suspects), printed):
                if isinstance(item, int):
                    current = item
                else:
                    parts.append(item)
                    start = item.block.stop
        except Lost as lost:
            if current in known:
                raise
            timed_out = lost.status is None
            if timed_out or current in suspects:
                known[current] = Failure(str(lost), "", lost.status == -SIGKILL, timed_out)
                stop = current + 1
            suspects.add(current)
        task = task.over(start, stop)
    failures = {index: failure for part in parts for index, failure in part.failures.items()}
    timeouts = {index: task.timeout or 0.0 for index, failure in failures.items() if failure.timed_out}
    block = replace(joined([part.block for part in parts]), timeouts=timeouts)
    unrepeatable = max(part.unrepeatable for part in parts)
    return TaskResult(block, failures, unrepeatable, printed.decode(errors="replace"))


def _reads(job: Job) -> dict[str, str]:
    """What the user's code has read once it has drawn a sample."""
    with suppress(ValueError):  # the replicate itself reports the failure
        sample_checksum(job, 0)
    return observed(job.own_code)


def _renewed(codes: tuple, function: Callable[..., Any], *arguments: Any) -> Any:
    """In a worker: a node of a split replicate, with hosts that are fit for the user's code."""
    renew(codes)
    return function(*arguments)


def _result(task: Task, known: dict[int, Any]) -> Any:
    """In a worker: the block of a task of one replicate, whose outcome is known."""
    return next(_replicates(task, known, announce=False))


def _replicates(task: Task, known: dict[int, Any], announce: bool) -> Iterator[int | TaskResult]:
    """In a worker: a block about every half second, and with `announce` each number before its replicate."""
    job = task.job
    assert isinstance(job, Job)
    renew(job.own_code)
    simulator = Simulator(job)
    names = columns(job)
    run = job.own_code[0].run if job.own_code else ""
    samples: dict[int, int] = {}
    left = task.replicates
    deadline = time.monotonic() + CHECKPOINT_SECONDS
    with warnings.catch_warnings(record=True) as caught:
        heed_warnings()
        while left:
            rows = []
            failures = {}
            warned = {}
            unrepeatable = ""
            due = min(time.monotonic() + 0.5, deadline)
            for index in left:
                if announce:
                    yield index
                outcome = (
                    known[index] if index in known else _outcome(simulator.rows, range(index, index + 1))
                )
                if caught:
                    text = f"{caught[0].category.__name__}: {caught[0].message}"
                    warned[index] = text.splitlines()[0][:200]
                if isinstance(outcome, Failure):
                    failures[index] = outcome
                    outcome = np.full(len(names), np.nan)
                else:
                    samples = samples or {index: sample_checksum(job, index)}
                    if index in task.repeated and index not in known:
                        unrepeatable = yield from _repeat(
                            job, index, outcome, index == task.replicates[0], announce
                        )
                caught.clear()
                rows.append(outcome)
                if unrepeatable or index in known or time.monotonic() > due:
                    break
            reads = observed(job.own_code)
            if unrepeatable:  # perhaps a file was edited between the two, which the executor can tell
                with witnesses():
                    reads = merged([reads, observed(job.own_code)])
            causes = {index: failure.cause for index, failure in failures.items()}
            block = Block(left.start, names, np.array(rows), causes, {}, warned, samples, reads, run)
            yield TaskResult(block, failures, unrepeatable)
            if time.monotonic() > deadline:
                return
            left = left[len(rows) :]


def _outcome(compute_rows: Callable[[Any], Floats], replicate: Any) -> Floats | Failure:
    """The one row that a call computes, or why it gives none."""
    try:
        return compute_rows(replicate)[0]
    except ReplicateFailed as error:
        cause = error.cause.strip().splitlines()[0][:300]
        return Failure(cause, error.trace[-8000:], isinstance(error.__context__, MemoryError))


def _repeat(job: Job, index: int, row: Floats, is_first: bool, announce: bool) -> Generator[int, None, str]:
    """Compute a replicate again in the witnesses, and return what is wrong if it differs.

    State that leaks from one replicate to the next shows only if the two processes have run different ones
    before. So if the replicate was the first of its task, the witnesses start with one that no study has.
    """
    with witnesses():
        for other in [replace(job, seed=-2)] * is_first + [job]:
            if announce:
                yield index
            again = _outcome(Simulator(other).rows, range(index, index + 1))
        if isinstance(again, Failure) or same_numbers(
            *(dict(zip(columns(job), r, strict=True)) for r in (row, again))
        ):
            return ""
        sample = sample_checksum(job, index)
    blamed = (sample == sample_checksum(job, index) and job.rule.own_code) or [
        code for code in job.own_code if code not in job.rule.own_code
    ]
    return (
        f"{' or '.join(code.name for code in blamed)} cannot be reproduced: at n={job.family.n}, one "
        "replicate gave other numbers in a second process; seed every generator from the argument "
        "random_state, keep what a fit changes on self, and cache nothing that is random or depends on a "
        "sample"
    )
