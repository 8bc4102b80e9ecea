"""The Dask graph of one job: many replicates run in parallel, and so do the chunks of a few large ones."""

import operator
from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from math import ceil
from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed, delayed
from threadpoolctl import threadpool_limits

from fastrates.simulation.prediction import predicted_curve
from fastrates.simulation.replicates import Simulator, tree_sum
from fastrates.study.jobs import Curve, Work

TASK_SECONDS = 0.1
"""The least work that is worth a task of its own."""
MOST_TASKS = 512


def graph(work: Work) -> list[Delayed]:
    """Tasks whose results, joined in order, are the work's array."""
    if isinstance(work, Curve):
        return [_task(predicted_curve, work)]
    simulator = Simulator(work)
    if len(simulator.spans) > 1 and work.replicates <= 64:
        return [split(simulator, index, _task) for index in range(work.replicates)]
    tasks = min(work.replicates, MOST_TASKS, ceil(work.seconds / TASK_SECONDS))
    edges = [work.replicates * task // tasks for task in range(tasks + 1)]
    return [_task(simulator.rows, range(*ends)) for ends in pairwise(edges)]


def split(simulator: Simulator, index: int, task: Callable[..., Delayed]) -> Delayed:
    """One replicate as many tasks, each a `task(function, *arguments)`. It has the bits of a single task."""

    def summed(*call: Any) -> Delayed:
        width = ceil(len(simulator.spans) / MOST_TASKS)
        return tree_sum(simulator.spans, width, partial(task, *call), partial(task, operator.add))

    total = summed(simulator.part, index)
    if not simulator.reads_twice:
        return task(simulator.finish, index, total)
    survey = task(simulator.survey, index, total)
    return task(simulator.finish, index, total, survey, summed(simulator.second_part, index, survey))


def _task(function: Callable[..., Any], *arguments: Any) -> Delayed:
    return delayed(partial(_single_threaded, function))(*arguments)


def _single_threaded(function: Callable[..., Any], *arguments: Any) -> Any:
    _limit_threads()
    return function(*arguments)


@cache
def _limit_threads() -> None:
    """Dask supplies the parallelism. More BLAS threads would oversubscribe, and change the rounding."""
    threadpool_limits(1)


def compute(work: Work, scheduler: Any = "synchronous") -> np.ndarray:
    return np.concatenate(dask.compute(*graph(work), scheduler=scheduler, optimize_graph=False))
