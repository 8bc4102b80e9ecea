"""From a task to a block. A replicate that raises, crashes or hangs is recorded as failed."""

import os
import resource
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any, NamedTuple

import numpy as np

from fastrates.arrays import Floats
from fastrates.execution.tasks import Task, patience
from fastrates.execution.workers import Lost, borrowed, call
from fastrates.simulation.measurement import columns
from fastrates.simulation.prediction import predicted_curve
from fastrates.simulation.replicates import ReplicateFailed, Simulator
from fastrates.simulation.streams import sample_checksum
from fastrates.storage.blocks import Block, joined
from fastrates.study.jobs import Curve, Job
from fastrates.usercode.tracking import merged, observed

CHECKPOINT_SECONDS = 30
"""After this long a task returns what it has, however little, so that it can be stored."""
_UNHEEDED = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)


class Failure(NamedTuple):
    cause: str
    trace: str = ""
    """Empty where the replicate cost its worker."""
    timed_out: bool = False
    starved: bool = False
    """Whether more memory might help."""


class Computed(NamedTuple):
    block: Block
    failures: dict[int, Failure]
    printed: str = ""
    loaded: bool = False
    """Whether some of the time went on imports or on Numba."""


def _failure(error: Lost | ReplicateFailed) -> Failure:
    if isinstance(error, Lost):
        return Failure(error.cause, timed_out=error.timed_out, starved=error.killed)
    starved = isinstance(error.__context__, MemoryError)
    return Failure(error.cause.strip().splitlines()[0][:300], error.trace[-8000:], starved=starved)


def compute(task: Task, known: dict[int, Any] | None = None) -> Computed:
    """Compute the task's replicates in order, at least one and for about half a minute at most.

    `known` holds the row or the Failure of any replicate whose outcome is already known.
    """
    if isinstance(task.job, Curve):
        return Computed(Block(0, ["predicted_risk"], call(predicted_curve, task.job)[:, None]), {})
    known, suspects, parts, printed, loaded = dict(known or {}), set[int](), list[Computed](), b"", False
    left, began, started, slowest = task.replicates, time.monotonic(), 0, 0.0

    def timeout() -> float:
        """A few replicates tell better than the pilot how long the next may take."""
        return task.timeout or min(
            task.patience, patience(slowest) if started > 3 and task.job.own_code else inf
        )

    while left and (not parts or left[-1] in known or time.monotonic() < began + CHECKPOINT_SECONDS):
        # Announcing each replicate would slow the smallest down, so it waits until there is a need.
        announce, current, since = bool(suspects or timeout() < inf), left.start, inf
        try:
            with borrowed() as worker:
                for item in worker.stream(_replicates, task.job, left, known, announce, timeout=timeout):
                    if isinstance(item, int):
                        started, slowest = started + 1, max(slowest, time.monotonic() - since)
                        current, since = item, time.monotonic()
                    else:
                        parts.append(item)
                        left = range(item.block.replicates.stop, left.stop)
        except Lost as lost:
            if current in known:
                raise
            # A worker may be killed from outside, so a replicate has to lose two before it takes the blame.
            if lost.timed_out or current in suspects:
                known[current], left = _failure(lost), range(left.start, current + 1)
            suspects.add(current)
        printed, loaded = printed + worker.printed, loaded or worker.loaded
    failures = {index: failure for part in parts for index, failure in part.failures.items()}
    timeouts = {index: task.timeout or 0.0 for index, failure in failures.items() if failure.timed_out}
    block = replace(joined([part.block for part in parts]), timeouts=timeouts)
    return Computed(block, failures, printed.decode(errors="replace"), loaded)


def compute_split(task: Task, evaluate: Callable[[Any], Any]) -> Computed:
    """The first replicate of the task, with its chunks shared out among the workers by a Dask graph."""
    from dask.delayed import delayed

    from fastrates.simulation.graph import split

    def node(function: Callable[..., Any], *arguments: Any) -> Any:
        return delayed(partial(_call_twice, function, task.timeout or task.patience))(*arguments)

    assert isinstance(task.job, Job)
    before: dict[str, str] = {}
    try:
        # The parts run in many workers, so what they read must hold from before the first to after the last.
        before = evaluate(node(_reads, task.job)) if task.job.own_code else {}
        outcome = evaluate(split(Simulator(task.job), task.replicates.start, node))[0]
    except (Lost, ReplicateFailed) as error:
        outcome = _failure(error)
    known = {task.replicates.start: outcome}
    done = evaluate(delayed(partial(compute, task._replace(replicates=task.replicates[:1]), known))())
    return done._replace(block=replace(done.block, reads=merged([before, done.block.reads])))


def _reads(job: Job) -> dict[str, str]:
    with suppress(Exception):  # the replicate itself reports the failure
        sample_checksum(job, 0)
    return observed(job.own_code)


def _call_twice(function: Callable[..., Any], timeout: float, *arguments: Any) -> Any:
    try:
        return call(function, *arguments, timeout=timeout)
    except Lost as lost:
        if lost.timed_out:
            raise
    return call(function, *arguments, timeout=timeout)


def _replicates(job: Job, indices: range, known: dict[int, Any], announce: bool) -> Iterator[int | Computed]:
    """In a worker: a block about every half second, and with `announce` each number before its replicate."""
    simulator, names, began = Simulator(job), columns(job), time.monotonic()
    rows, failures, warned = list[Floats](), dict[int, Failure](), dict[int, str]()
    samples, sent = dict[int, int](), began
    with warnings.catch_warnings(record=True, action="always") as caught:
        for category in _UNHEEDED:
            warnings.simplefilter("ignore", category)
        for index in indices:
            if announce:
                yield index
            outcome = known[index] if index in known else _replicate(simulator, index, names.index("seconds"))
            if isinstance(outcome, Failure):
                failures[index], outcome = outcome, np.full(len(names), np.nan)
            elif not samples:
                samples[index] = sample_checksum(job, index)
            if caught:
                warned[index] = f"{caught[0].category.__name__}: {caught[0].message}".splitlines()[0][:200]
                caught.clear()
            rows.append(outcome)
            last = index == indices[-1] or (now := time.monotonic()) > began + CHECKPOINT_SECONDS
            if last or index in known or now > sent + 0.5:
                causes = {number: failure.cause for number, failure in failures.items()}
                start, reads = index + 1 - len(rows), observed(job.own_code)
                yield Computed(
                    Block(start, names, np.array(rows), causes, {}, warned, samples, reads), failures
                )
                rows, failures, warned, sent = [], {}, {}, time.monotonic()
            if last:
                return


def _replicate(simulator: Simulator, index: int, seconds: int) -> Floats | Failure:
    clock = _cpu_with_children if simulator.job.own_code else time.process_time
    start = clock()
    try:
        (row,) = simulator.rows(range(index, index + 1))
    except ReplicateFailed as error:
        return _failure(error)
    row[seconds] = max(0, clock() - start)
    return row


def _cpu_with_children() -> float:
    seconds = time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with suppress(ChildProcessError, AttributeError):
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)  # raises at once if there is no child
        import psutil

        with suppress(psutil.Error):
            seconds += sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children(recursive=True))
    return seconds
