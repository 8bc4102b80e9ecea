"""The tasks of a job: draw, summarise, predict and measure.

A streamed replicate is cut into spans of chunks, whose summaries are added in a binary tree. The tree depends
on n alone, so a sum has the same bits whether one task computes it or a thousand do.
"""

import operator
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastrates.arrays import Floats
from fastrates.simulation.measurement import SECONDS, SHELL_COLUMNS, measure
from fastrates.simulation.streams import Replicate, chunk_count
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
    """The summary of some spans, with the CPU time that it took."""

    summary: Any
    seconds: float

    def __add__(self, other: "Part") -> "Part":
        return Part(self.summary + other.summary, self.seconds + other.seconds)


def tree_sum(spans: range, width: int, leaf: Callable[[range], Any], add: Callable[[Any, Any], Any]) -> Any:
    """Halve `spans` until at most `width` are left, and add up `leaf` of those."""
    if len(spans) <= width:
        return leaf(spans)
    half = len(spans) // 2
    return add(tree_sum(spans[:half], width, leaf, add), tree_sum(spans[half:], width, leaf, add))


@dataclass(frozen=True)
class Simulator:
    job: Job

    @property
    def spans(self) -> range:
        """The first chunk of each span."""
        chunks = chunk_count(self.job.family.n)
        return range(0, chunks, SPAN if self.job.rule.streamed else chunks)

    def rows(self, indices: range) -> Floats:
        """Whole replicates, one after the other."""
        rows = []
        for index in indices:
            with _blame(index):
                start = time.thread_time()
                replicate, queries = self._begin(index)
                rows.append(self._row(replicate, queries, self._summary(replicate, queries, self.spans)))
                rows[-1][SECONDS] = time.thread_time() - start
        return np.array(rows)

    def part(self, index: int, spans: range) -> Part:
        """A share of one large replicate."""
        with _blame(index):
            start = time.thread_time()
            return Part(self._summary(*self._begin(index), spans), time.thread_time() - start)

    def finish(self, index: int, total: Part) -> Floats:
        with _blame(index):
            row = self._row(*self._begin(index), total.summary)
        row[SECONDS] = total.seconds
        return row[None]

    @cached_property
    def _chosen(self) -> Floats:
        return np.array(self.job.points or [self.job.family.probe()])

    def _begin(self, index: int) -> tuple[Replicate, Floats]:
        replicate = Replicate(self.job.family, self.job.seed, index, self.job.training)
        points, replicate.weights = replicate.family.evaluation_design(replicate.rng, self.job.evaluation_points)
        return replicate, np.concatenate([points, self._chosen])

    def _summary(self, replicate: Replicate, queries: Floats, spans: range) -> Any:
        def summarise(span: range) -> Any:
            chunks = range(span.start, min(span.start + span.step, chunk_count(self.job.family.n)))
            return self.job.rule.summarise(replicate.chunks(chunks), queries, replicate.estimator_seed)

        return tree_sum(spans, 1, summarise, operator.add)

    def _row(self, replicate: Replicate, queries: Floats, summary: Any) -> Floats:
        prediction = self.job.rule.predict(summary, queries, replicate.estimator_seed)
        if prediction.eta is not None and np.isnan(prediction.eta).any():
            raise FloatingPointError("the fit gave NaN")
        row = measure(replicate.family, queries, replicate.weights, prediction)
        return np.r_[row, row[:2], 0, row[SHELL_COLUMNS]] if self.job.conditional else row


@contextmanager
def _blame(index: int) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise ReplicateFailed(index, f"{type(error).__name__}: {error}", traceback.format_exc()) from None
