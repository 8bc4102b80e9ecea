"""The tasks of a job, each of which is a whole replicate or one step of a large one."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastrates.arrays import Floats
from fastrates.errors import described
from fastrates.estimators.windowed import WindowFit
from fastrates.processes.hosts import cpu_seconds
from fastrates.processes.workers import Lost
from fastrates.simulation.fitting import Fitting
from fastrates.simulation.measurement import SECONDS
from fastrates.study.jobs import Job

SPAN = 32
"""Chunks that are summarised in one go."""


class ReplicateFailed(Exception):
    """Carries plain text, because the user's own exception may not survive the trip from a worker."""

    def __init__(self, replicate: int, cause: str, trace: str) -> None:
        super().__init__(replicate, cause, trace)
        self.replicate, self.cause, self.trace = replicate, cause, trace


@dataclass(frozen=True)
class Part:
    """The result of a step, with the CPU time that it took."""

    result: Any
    seconds: float

    def __add__(self, other: "Part") -> "Part":
        return Part(self.result + other.result, self.seconds + other.seconds)


@dataclass(frozen=True)
class Simulator:
    """Computes the replicates of one job, each whole or as the parts of a graph."""

    job: Job

    @cached_property
    def spans(self) -> range:
        """The first chunk of each span."""
        return range(0, self.job.chunks, SPAN if self.job.rule.streamed else self.job.chunks)

    @property
    def reads_twice(self) -> bool:
        job = self.job
        return bool(job.conditional and isinstance(job.rule, WindowFit) and job.family.problem.actions)

    @cached_property
    def _chosen(self) -> Floats:
        return np.array(self.job.points or [self.job.family.realise(np.random.default_rng(0)).probe()])

    def rows(self, indices: range) -> Floats:
        """Whole replicates, one after the other."""
        return np.concatenate([self.finish(index) for index in indices])

    def finish(self, index: int, *parts: Part) -> Floats:
        """The row, from whichever of the first pass, the plan and the second pass other tasks have done."""
        last = self.step(index, Fitting.row, self.spans, *parts)
        last.result[SECONDS] = sum(part.seconds for part in (*parts, last))
        return last.result[None]

    def step(self, index: int, method: Callable[..., Any], *given: Part | range) -> Part:
        """Call a method of `Fitting`, on spans and on the results of earlier steps.

        The replicate takes the blame for any exception.
        """
        start, arguments = cpu_seconds(), [part.result if isinstance(part, Part) else part for part in given]
        try:
            result = method(Fitting(self.job, index, self._chosen), *arguments)
        except Lost:
            raise
        except Exception as error:
            raise ReplicateFailed(index, described(error), traceback.format_exc()) from None
        return Part(result, cpu_seconds() - start)
