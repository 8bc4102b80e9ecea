"""The errors that remain as n grows: from noise that stays, a bias that stays, or a sample that misleads.

A rule of fixed width tends to its noise-free fit, the one to the labels η(X). That is computed on many
independent samples. A bias stays where all of them err alike, while mistakes that come from the sampling of
X fall on either side of the boundary by turns.

Every function takes a job at a vast n, with one sample and a family that does not depend on n.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from math import ceil, exp, log, nan
from typing import Any, TypeAlias

import numpy as np
from numpy.random import default_rng

from fastrates.arrays import Floats
from fastrates.estimators.base import Asymptotics, Prediction
from fastrates.families.samples import PLAIN
from fastrates.problems.base import TIE
from fastrates.simulation.measurement import evaluate
from fastrates.study.costs import fit_cost
from fastrates.study.jobs import Job

SAMPLES = 24
SIZES = tuple(2**power for power in range(11, 19))
"""Each sample has the first of these that puts FILLED points in a window, within SECONDS for all of them."""
FILLED = 2000
SECONDS = 0.5
FEWEST = 10
"""With fewer points in a window, the samples say nothing of its bias."""
WIDE = 0.03
"""The share of the sample in a window whose bias can be seen."""
WIDEST = 100
"""A bandwidth of so many times the extent of the data stands for any wider one."""
QUERIES = 1024
PLAIN_QUERIES = 2**14
"""Where no fit is needed, many more points are cheap."""
SEEDS = 256
COMMON = 0.02
"""The least share of the noise-free error that has to be common to all samples."""
UNREACHED = 0.01
"""The least mass that counts as off the sample's support. Less may be a tail that larger samples reach."""
NO_ERROR = 1e-9
"""An estimate this close to η differs from it only by rounding."""

Known: TypeAlias = dict[str, Any]
"""Values of the dataset's variables for one row, by name."""


def _limits(job: Job, values: Any, cause: str, known: Any = True) -> Known:
    """The variables that hold each metric's limit, where its value is `known`, and why that is positive.

    One member of a random family can show that the limit is positive, but not what it is.
    """
    known = known & (not any(family.is_random for family in (job.family, *job.sources)))
    return {"known_limit": np.where(known, values, nan), "lasting_cause": np.where(values > 0, cause, "")}


class _Points:
    """Weighted points of the family that measures the risk."""

    def __init__(self, job: Job, count: int) -> None:
        family = replace(job.family, n=2**17, labelled=None)
        if family.problem.classes > 2:
            raise NotImplementedError("limits are simulated for one η")
        # The design resolves the band of mistakes of this n, which is far thinner than any that lasts.
        self.X, self.weights = family.evaluation_design(default_rng(0), count)
        self.g, self._metrics = job.family.g(self.X), job.all_metrics
        self._evaluate = partial(evaluate, family.problem, self.X, self.weights, self.g)

    def misses(self, fits: Iterable[Prediction]) -> Floats:
        """The regret, and η̂ − η, which is NaN for a rule with no η̂: shape (2, fits, points)."""
        found = np.stack([(fit.regret, fit.error) for fit in map(self._evaluate, fits)], axis=1)
        return found * ~(np.abs(found[1]) < NO_ERROR)

    def metrics(self, regrets: Floats, errors: Floats) -> Floats:
        """Each metric of the job, as a mean over some fits with these regrets and errors."""
        truth = self._evaluate(Prediction(self.g + 0.5))
        fits = [
            truth._replace(regret=r, estimate=self.g + e + 0.5, error=e)
            for r, e in zip(regrets, errors, strict=True)
        ]
        means = np.array([nan if m.own_code else np.mean(list(map(m.value, fits))) for m in self._metrics])
        return np.where(means < NO_ERROR**1.5, 0, means)


def _trained_eta(job: Job, X: Floats) -> Floats:
    """P(label 1 | X) in the sample."""
    return job.samples[0].noisy_eta(job.sources[0].g(X))


def _covers(job: Job) -> bool:
    """Whether the sample surely comes near every point at which the risk is measured."""
    return job.sources[0] is job.family or job.sources[0].smooth_density


def has_noise(job: Job) -> bool:
    """Whether X leaves the responses of the job's first sample open."""
    source, rng = job.sources[0].realise(default_rng(0)), default_rng(0)
    if not source.problem.actions:
        return source.least_losses(rng, QUERIES).max() > NO_ERROR**2
    return any(job.samples[0].label_noise) or np.abs(source.sample_x_and_g(rng, QUERIES)[1]).min() < 0.5


def of_few_labels(job: Job, declared: Asymptotics) -> Known:
    """A rule whose answers rest on a bounded number of labels. A plain vote of k neighbours is binomial."""
    from scipy.special import bdtr, bdtrc

    k, cuts = declared.neighbours, job.family.problem.cuts
    if not k or not cuts(np.zeros(1)):
        return {"lasting_cause": "variance" if has_noise(job) else ""}
    points = _Points(job, PLAIN_QUERIES)
    eta, decisions = _trained_eta(job, points.X).clip(0, 1), np.zeros(2)
    for cut in cuts(points.g, 0) + cuts(points.g, 1):  # the two seeds send a tie either way
        most_below = ceil((cut.threshold - TIE) * k) - 1
        wrong = np.where(cut.above, bdtr(most_below, k, eta), bdtrc(most_below, k, eta))
        decisions += cut.stakes @ (points.weights * wrong) / 2
    squared = points.weights @ (eta * (1 - eta) / k + (eta - 0.5 - points.g) ** 2)
    # Of the L1 error and of further metrics, only whether the limit is positive is known.
    values = np.r_[decisions, nan, squared, [nan] * len(job.metrics)]
    known = ~np.isnan(values) & (_covers(job) and declared.equal_weights)
    return _limits(job, np.nan_to_num(values, nan=squared), "variance", known)


def of_consistent_rule(job: Job, declared: Asymptotics) -> Known:
    """A rule that learns the η of its sample, wherever that sample has points."""
    if job.samples == PLAIN:
        return {"known_limit": 0.0}
    points = _Points(job, PLAIN_QUERIES if (covers := _covers(job)) else QUERIES)
    estimate = _trained_eta(job, points.X)
    if not covers:
        estimate = np.where(*_extrapolated(job, declared, points), estimate)
    return _limits(job, points.metrics(*points.misses([Prediction(estimate)])), "training", covers)


def _extrapolated(job: Job, declared: Asymptotics, points: _Points) -> tuple[Any, Any]:
    """The points that are off the sample's support, and the estimate there.

    A point is off it if 64 times as many draws come hardly any nearer. Neighbours then repeat its edge, and
    an empty window gives its mean label.
    """
    from scipy.spatial import KDTree

    *small, large = (job.sources[0].sample_x(default_rng(i), 2**9 if i < 6 else 2**15) for i in range(7))
    distance, nearest = KDTree(large).query(points.X)
    off = np.max([KDTree(X).query(points.X)[0] for X in small], axis=0) < 1.1 * distance
    off &= points.weights @ off > UNREACHED
    eta = _trained_eta(job, large)
    if declared.neighbours is not None:
        return off, eta[nearest]
    # Balanced classes leave the answer to chance, which errs on both sides of the boundary.
    balanced = abs(eta.mean() - 0.5) < 3 * eta.std() / np.sqrt(len(eta))
    return off, 0.5 - points.g if balanced else eta.mean()


def of_fixed_width(job: Job) -> Known:
    """A narrow window's bias may be too small to see. It counts as absent only if a wide one has none too."""
    extent = np.sqrt(12) * job.sources[0].sample_x(default_rng(0), QUERIES).std(axis=0).mean()
    declared = job.rule.asymptotics(job.family, extent)
    assert declared
    share = exp(declared.log_labels - log(job.family.n))
    values = _noise_free_limits(job, share, widened=min(1, WIDEST / exp(declared.log_width)))
    if share < WIDE and not values[0] > 0:
        wide = _noise_free_limits(job, WIDE, widened=(WIDE / share) ** (1 / job.family.d))
        values = np.select([values > 0, wide == 0], [values, 0], nan)
    return _limits(job, values, "bias")


def _noise_free_limits(job: Job, share: float, widened: float) -> Floats:
    """For each metric, where `share` is the part of a sample that lies in one window."""
    size = 0
    for larger in SIZES:
        rule = job.rule.resized(job.family, larger, widened)
        if (
            SAMPLES * fit_cost(rule, larger, job.family.d, QUERIES).seconds > SECONDS * (1 if size else 4)
            or share * size >= FILLED
        ):
            break
        size = larger
    if share * size < FEWEST:
        return np.full(len(job.all_metrics), nan)
    points = _Points(job, QUERIES)

    def misses(size: int, streams: int = SAMPLES, seeds: int = 1) -> Floats:
        rule = job.rule.resized(job.family, size, widened)
        samples = (
            [(X := job.sources[0].sample_x(default_rng(1 + i), size), _trained_eta(job, X))]
            for i in range(streams)
        )
        return points.misses(
            rule.predict(rule.summarise(sample, points.X, seed), points.X, seed)
            for sample in samples
            for seed in range(seeds)
        )

    if job.rule.is_random:  # as a shifted grid is, so its limit is a mean over its seeds
        return points.metrics(*misses(size, 1, SEEDS))

    regrets, errors = misses(size)
    typical, one_sided = points.metrics(regrets, errors), np.abs(np.sign(errors).mean(axis=0)) == 1
    common = points.metrics(regrets * regrets.all(axis=0), errors * one_sided)
    limits = points.metrics(np.quantile(regrets, [0.5], axis=0, method="lower"), errors.mean(axis=0)[None])
    # Where the limit of η̂ is exactly 1/2, the samples err by turns however large they are.
    fades = typical <= points.metrics(*misses(size // 16)) / 2
    return np.where(common > COMMON * typical, limits, np.where(fades, 0, nan))
