"""The steps of one replicate: summarise its sample, predict, and measure the realised and conditional risks.

A streamed sample is cut into spans of chunks, whose summaries are added in a binary tree. The tree depends on
n alone, so a sum has the same bits whether one task computes it or a thousand do.
"""

import operator
from collections.abc import Callable
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np

from fastrates.arrays import Floats
from fastrates.estimators.base import Weights
from fastrates.estimators.windowed import WindowFit
from fastrates.simulation.conditional import conditional_columns, weighted_crossings
from fastrates.simulation.measurement import SCALARS, SHELLS, Queries, measure
from fastrates.simulation.second_pass import SecondPass
from fastrates.simulation.squared_risk import weighted_moments, window_moments
from fastrates.simulation.streams import Replicate
from fastrates.simulation.window_terms import Terms
from fastrates.study.jobs import Job


def tree_sum(spans: range, width: int, leaf: Callable[[range], Any], add: Callable[[Any, Any], Any]) -> Any:
    """Halve `spans` until at most `width` are left, and add up `leaf` of those."""
    if len(spans) <= width:
        return leaf(spans)
    half = len(spans) // 2
    return add(tree_sum(spans[:half], width, leaf, add), tree_sum(spans[half:], width, leaf, add))


class Fitting(Replicate):
    """A replicate with its rule. Each public method can be a task of its own.

    `chosen` are the points at which η̂ − η is recorded, and `spans` give the first chunk of each span.
    """

    def __init__(self, job: Job, index: int, chosen: Floats) -> None:
        super().__init__(job, index)
        self.chosen = chosen
        self.rule: Any = job.rule.averaged(job.further_points)

    @cached_property
    def queries(self) -> Queries:
        counts = filter(None, (self.job.evaluation_points, self.job.further_points))
        points, masses = zip(*(self.family.evaluation_design(self.rng, c) for c in counts), strict=True)
        X = np.concatenate([*points[::-1], self.chosen])
        g = self.family.g(X)
        return Queries(X, g, masses[0], masses[-1])

    def first_pass(self, spans: range) -> Any:
        """The rule's summary of a share of the sample."""
        draw = partial(map, self.chunk) if self.job.conditional else self.chunks
        return self._over(
            spans, lambda numbers: self.rule.summarise(draw(numbers), self.queries.X, self.estimator_seed)
        )

    def plan(self, summary: Any) -> SecondPass:
        """What a local polynomial has to read again for its conditional risk."""
        return SecondPass(self.rule, summary, self.queries, self._cuts, self)

    def second_pass(self, plan: SecondPass, spans: range, group: int = 0) -> Terms:
        """A share of that reading, for one group of queries. As a rule there is only one."""
        return self._over(spans, partial(plan.terms, group, self))

    def row(self, spans: range, summary: Any = None, plan: SecondPass | None = None, *done: Terms) -> Floats:
        """All of the replicate's columns, from such of the earlier steps as other tasks have taken."""
        summary = summary or self.first_pass(spans)
        if not self.job.conditional:
            return self._realised(summary)[0]
        problem: Any = self.family.problem
        g, masses = self.queries.first
        if isinstance(self.rule, WindowFit):
            row, _ = self._realised(summary.of_queries(self.job.further_points, len(self.queries.X)))
            if problem.actions:
                plan = plan or self.plan(summary)
                later = (self.second_pass(plan, spans, k) for k in range(len(done), len(plan.groups)))
                law = plan.crossings(self, chain(done, later))
            else:
                law = window_moments(self.rule, summary.of_queries(0, len(g)), self.queries.X, self)
        else:
            y, eta = np.concatenate([responses for _, responses in summary])[: self.job.labelled].T.copy()
            summary[:] = [(X, responses[:, 0]) for X, responses in summary]
            row, weights = self._realised(summary)
            if not weights:  # its realised mistakes have the same mean
                return np.concatenate([row, row[:2], [0], row[len(SCALARS) :][:SHELLS]])
            if problem.actions:
                law = weighted_crossings(weights, eta, self._cuts, problem.margin(g))
            else:
                law = weighted_moments(weights, eta, problem.variances(y, eta), len(g))
        if problem.actions:
            return np.concatenate([row, conditional_columns(problem.margin(g), self._cuts, law)])
        risk = masses @ (problem.regret(g, law[0]) + law[1])
        return np.concatenate([row, [risk, np.nan, 0, risk], np.zeros(SHELLS - 1)])

    @cached_property
    def _cuts(self) -> list:
        """The problem's thresholds at the first queries, with their weights in the stakes."""
        g, masses = self.queries.first
        cuts = self.family.problem.cuts(g, self.estimator_seed)
        return [cut._replace(stakes=cut.stakes * masses) for cut in cuts]

    def _over(self, spans: range, reduce: Callable[[range], Any]) -> Any:
        """The sum of `reduce` over the chunks of each span."""
        chunks = range(self.job.chunks)
        return tree_sum(spans, 1, lambda span: reduce(chunks[span.start :][: span.step]), operator.add)

    def _realised(self, summary: Any) -> tuple[Floats, Weights | None]:
        """The realised columns, and the weights of a rule that hands them over."""
        X, g = (values[self.job.further_points :] for values in self.queries[:2])
        prediction = self.job.rule.predict(summary, X, self.estimator_seed)
        if prediction.eta is not None and np.isnan(prediction.eta).any():
            raise FloatingPointError("the fit gave NaN")
        return measure(
            self.job, X, self.queries.masses, g, prediction, self.estimator_seed
        ), prediction.weights
