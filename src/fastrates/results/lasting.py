"""The errors that last as n grows without bound, for a rule whose noise or bias stays, or whose sample misleads.

A rule of fixed width tends to its noise-free fit, the one to the labels η(X). That is computed on many
independent samples. A bias stays where all of them err alike, while mistakes that come from the sampling of X
fall on either side of the boundary by turns.
"""

from math import nan
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from fastrates.arrays import Floats
from fastrates.estimators.base import Prediction, Rule
from fastrates.estimators.locality import averages, for_sample
from fastrates.families.base import Family
from fastrates.study.jobs import Job

SAMPLES = 24
SIZE = 2**13
QUERIES = 1024
PLAIN_QUERIES = 2**15
"""Where no fit is needed, many more points are cheap."""
SHIFTS = 256
SHARE = 0.02
"""The least share of the noise-free error that has to be common to all samples."""


class Limits(NamedTuple):
    """For each metric, its limit (NaN if unknown), and why that is positive (empty unless it is)."""

    values: Any
    causes: Any = ("",) * 4

    @property
    def variables(self) -> dict[str, Any]:
        return {"known_limit": self.values, "lasting_cause": self.causes}


UNKNOWN = Limits((nan,) * 4)


class _Points(NamedTuple):
    """Weighted points of the family that measures the risk."""

    X: Floats
    weights: Floats
    g: Floats

    def errors(self, wrong: Any, l1: Any, squared: Any) -> Floats:
        """The four metrics, from the chance of a mistake at each point and the mean errors of η̂ there."""
        losses = 2 * np.abs(self.g) * wrong, (self.g != 0) * wrong, l1, squared
        return np.array([np.sum(self.weights * loss) for loss in losses])

    def of_estimate(self, eta: Floats) -> Floats:
        error = np.abs(eta - 0.5 - self.g)
        return self.errors((eta >= 0.5) != (self.g > 0), error, error**2)


def _points(family: Family, count: int) -> _Points:
    X, weights = family.evaluation_design(_rng(0), count)
    return _Points(X, weights, family.g(X))


def _rng(stream: int) -> Generator:
    return np.random.default_rng(stream)


def _source(job: Job) -> Family:
    return (job.training and job.training.family) or job.family


def _trained_eta(job: Job, X: Floats) -> Floats:
    """P(label 1 | X) in the sample."""
    up, down = job.training.label_noise if job.training else (0, 0)
    return up + (1 - up - down) * (0.5 + _source(job).g(X))


def _positive(values: Floats, cause: str) -> Limits:
    lasts = values > 1e-14
    return Limits(np.where(lasts, values, 0), np.where(lasts, cause, ""))


def worst_risk(family: Family) -> float:
    """The excess risk of always being wrong."""
    return 1 - 2 * family.bayes_risk()


def of_few_labels(job: Job) -> Limits:
    """A rule whose answers rest on a bounded number of labels. A vote of k neighbours is binomial."""
    from scipy.stats import binom

    points, tuning = _points(job.family, PLAIN_QUERIES), job.rule.tuning
    eta = _trained_eta(job, points.X).clip(0, 1)
    if "k" not in tuning:
        return Limits(UNKNOWN.values, ("variance",) * 4)
    k = tuning["k"]
    wrong = np.where(points.g > 0, binom.cdf((k - 1) // 2, k, eta), binom.sf((k - 1) // 2, k, eta))
    squared = eta * (1 - eta) / k + (eta - 0.5 - points.g) ** 2
    values = points.errors(wrong, np.sqrt(squared), squared)
    exact = tuning.get("weights", "uniform") == "uniform" and not _unreached(job, points).any()
    causes = np.where(values > 0, "variance", "")
    return Limits(np.where(exact & np.array([True, True, False, True]), values, nan), causes)


def of_consistent_rule(job: Job) -> Limits:
    """A rule that learns the η of its sample, wherever that sample has points."""
    if not job.training:
        return Limits((0.0,) * 4)
    points = _points(job.family, PLAIN_QUERIES)
    unreached = _unreached(job, points)
    values = points._replace(weights=points.weights * ~unreached).of_estimate(_trained_eta(job, points.X))
    if not unreached.any():
        return _positive(values, "training")
    if "cv" in job.rule.tuning.values():
        return Limits(UNKNOWN.values, _positive(values, "training").causes)
    # Beyond the sample a rule extrapolates or falls back, which a thinned set of those points shows.
    step = 1 + unreached.sum() // QUERIES
    X, weights, g = (part[unreached][::step] for part in points)
    beyond = _Points(X, weights * points.weights[unreached].sum() / weights.sum(), g)
    labels, etas = _noise_free_fits(job, beyond.X)
    errors = np.abs(etas - 0.5 - g)
    wrong = (labels != (g > 0)).mean(axis=0)
    return _positive(
        values + beyond.errors(wrong, errors.mean(axis=0), np.mean(errors**2, axis=0)), "training"
    )


def of_growing_sieve(job: Job) -> Limits:
    """Thresholds in ever more columns can follow any boundary of the form x_1 = b(x_2 … x_d)."""
    if job.family.boundary_smoothness is None or (job.training and job.training.family):
        return UNKNOWN
    return of_consistent_rule(job)


def of_fixed_width(job: Job) -> Limits:
    points = _points(job.family, QUERIES)
    labels, etas = _noise_free_fits(job, points.X)
    wrong, errors = labels != (points.g > 0), etas - 0.5 - points.g
    biased = (errors > 1e-7).all(axis=0) | (errors < -1e-7).all(axis=0)
    l1, squared = np.abs(errors).mean(axis=0), np.mean(errors**2, axis=0)
    common = points.errors(wrong.all(axis=0), biased * l1, biased * squared)
    typical = points.errors(wrong.mean(axis=0), l1, squared)
    lasts = common > SHARE * typical

    error = np.abs(errors.mean(axis=0))
    values = points.errors(wrong.mean(axis=0) > 0.5, error, error**2)
    rule, sample = for_sample(job.rule, job.family.n, SIZE), _sample(job, 1, SIZE)
    if averages(rule) and not np.array_equal(_fit(rule, *sample, points.X, seed=1).eta, etas[0]):  # type: ignore[arg-type]
        # The rule is random in itself, as a shifted grid is, so its limit is a mean over its seeds.
        sample = _sample(job, 1, 4 * SIZE)
        fits = [_fit(rule, *sample, points.X, seed).eta for seed in range(SHIFTS)]
        values = np.mean([points.of_estimate(eta) for eta in fits if eta is not None], axis=0)
        lasts = values > 0
    # A window that these samples hardly fill says nothing of its bias.
    unknown = np.isnan(typical) | (job_labels(job) < 8)
    return Limits(np.where(unknown, nan, lasts * values), np.where(lasts & ~unknown, "bias", ""))


def job_labels(job: Job) -> float:
    from fastrates.estimators.locality import locality

    found = locality(job.rule, job.family)
    return found.labels * SIZE / job.family.n if found else nan


def _sample(job: Job, stream: int, size: int) -> tuple[Floats, Floats]:
    X = _source(job).sample_x(_rng(stream), size)
    return X, _trained_eta(job, X)


def _fit(rule: Rule, X: Floats, eta: Floats, queries: Floats, seed: int = 0) -> Prediction:
    return rule.predict(rule.summarise([(X, eta)], queries, seed), queries, seed)


def _noise_free_fits(job: Job, queries: Floats) -> tuple[Any, Floats]:
    """The answers and the estimates of η on each sample: two arrays of shape (samples, queries)."""
    rule = for_sample(job.rule, job.family.n, SIZE)
    fits = [_fit(rule, *_sample(job, 1 + i, SIZE), queries) for i in range(SAMPLES)]
    etas = [np.full(len(queries), nan) if fit.eta is None else fit.eta for fit in fits]
    return np.array([fit.labels for fit in fits]), np.array(etas)


def _unreached(job: Job, points: _Points) -> Any:
    """The points off the support of the sample: 64 times as many draws come hardly any nearer to them."""
    if not (job.training and job.training.family):
        return np.zeros(len(points.X), bool)
    from scipy.spatial import KDTree

    def distances(stream: int, size: int) -> Floats:
        return KDTree(_source(job).sample_x(_rng(stream), size)).query(points.X)[0]

    return np.max([distances(1 + i, 2**9) for i in range(6)], axis=0) < 1.25 * distances(7, 2**15)
