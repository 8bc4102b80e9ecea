"""The Dask graph of one large replicate, whose spans of chunks run in parallel."""

import operator
from collections.abc import Callable
from functools import partial
from math import ceil
from typing import Any

from dask.delayed import Delayed

from fastrates.simulation.fitting import Fitting, tree_sum
from fastrates.simulation.replicates import Simulator

MOST_TASKS = 512
"""For each pass over the sample."""


def split(simulator: Simulator, index: int, task: Callable[..., Delayed]) -> Delayed:
    """One replicate as many tasks, each a `task(function, *arguments)`. It has the bits of a single task."""

    step, width = partial(task, simulator.step, index), ceil(len(simulator.spans) / MOST_TASKS)

    def summed(method: Callable[..., Any], *parts: Delayed) -> Delayed:
        return tree_sum(simulator.spans, width, partial(step, method, *parts), partial(task, operator.add))

    total = summed(Fitting.first_pass)
    if not simulator.reads_twice:
        return task(simulator.finish, index, total)
    plan = step(Fitting.plan, total)
    return task(simulator.finish, index, total, plan, summed(Fitting.second_pass, plan))
