"""The errors that last as n grows: from noise that stays, a bias that stays, or a sample that misleads.

A rule of fixed width tends to its noise-free fit, the one to the labels η(X). That is computed on many
independent samples. A bias stays where all of them err alike, while mistakes that come from the sampling of
X fall on either side of the boundary by turns.

Every function takes a job at a vast n, whose family does not depend on n.
"""

from collections.abc import Iterable
from dataclasses import replace
from math import exp, log, nan
from typing import Any, NamedTuple

import numpy as np
from numpy.random import default_rng

from fastrates.arrays import Floats
from fastrates.estimators.base import Prediction
from fastrates.estimators.locality import for_sample, locality
from fastrates.families.base import Family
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
ROUNDING = 1e-9


class Limits(NamedTuple):
    """For each metric, its limit, which is NaN if unknown, and why that is positive, if it is."""

    known_limit: Any
    lasting_cause: Any = ""


UNKNOWN = Limits(nan)


class _Points(NamedTuple):
    """Weighted points of the family that measures the risk."""

    X: Floats
    weights: Floats
    g: Floats

    def errors(self, wrong: Any, l1: Any, squared: Any) -> Floats:
        """The four metrics, from the chance of a mistake at each point and the mean errors of η̂ there."""
        losses = 2 * np.abs(self.g) * wrong, (self.g != 0) * wrong, l1, squared
        return np.array([np.sum(self.weights * loss) for loss in losses])

    def misses(self, fits: list[Prediction]) -> tuple[Any, Floats]:
        """For each fit and point, whether it errs, and η̂ − η, which is NaN for a rule with no η̂."""
        errors = np.array([(nan if fit.eta is None else fit.eta) - 0.5 - self.g for fit in fits])
        errors[np.abs(errors) < ROUNDING] = 0
        return (np.array([fit.labels for fit in fits]) != (self.g > 0)) & (errors != 0), errors

    def typical(self, wrong: Any, errors: Floats) -> Floats:
        """The four metrics, as a mean over those fits."""
        return self.errors(wrong.mean(axis=0), np.abs(errors).mean(axis=0), np.mean(errors**2, axis=0))

    def errors_of(self, estimate: Floats) -> Floats:
        """The four metrics of an estimate of g."""
        estimate = np.where(np.abs(estimate - self.g) < ROUNDING, self.g, estimate)
        error = np.abs(estimate - self.g)
        return self.errors((estimate >= 0) != (self.g > 0), error, error**2)


def _points(job: Job, count: int) -> _Points:
    # The design resolves the band of mistakes of this n, which is far thinner than any that lasts.
    X, weights = replace(job.family, n=2**17).evaluation_design(default_rng(0), count)
    return _Points(X, weights, job.family.g(X))


def source(job: Job) -> Family:
    """The family that draws the sample."""
    return (job.training and job.training.family) or job.family


def _trained_g(job: Job, X: Floats) -> Floats:
    """P(label 1 | X) − 1/2 in the sample."""
    up, down = job.training.label_noise if job.training else (0, 0)
    return (1 - up - down) * source(job).g(X) + (up - down) / 2


def _covers(job: Job) -> bool:
    """Whether the sample surely comes near every point at which the risk is measured."""
    return source(job) is job.family or source(job).smooth_density


def _causes(values: Floats, cause: str) -> Any:
    return np.where(values > 0, cause, "")


def of_few_labels(job: Job) -> Limits:
    """A rule whose answers rest on a bounded number of labels. A plain vote of k neighbours is binomial."""
    from scipy.special import bdtr, bdtrc

    if (k := job.rule.tuning.get("k")) is None:
        return Limits(nan, "variance")
    points = _points(job, PLAIN_QUERIES)
    eta = (0.5 + _trained_g(job, points.X)).clip(0, 1)
    wrong = np.where(points.g > 0, bdtr((k - 1) // 2, k, eta), bdtrc((k - 1) // 2, k, eta))
    squared = eta * (1 - eta) / k + (eta - 0.5 - points.g) ** 2
    values = points.errors(wrong, np.sqrt(squared), squared)
    exact = _covers(job) and job.rule.tuning.get("weights", "uniform") == "uniform"
    return Limits(np.where([exact, exact, False, exact], values, nan), _causes(values, "variance"))


def of_consistent_rule(job: Job) -> Limits:
    """A rule that learns the η of its sample, wherever that sample has points."""
    if not job.training:
        return Limits(0.0)
    points = _points(job, PLAIN_QUERIES if _covers(job) else QUERIES)
    estimate = _trained_g(job, points.X)
    if not _covers(job):
        estimate = _extrapolated(job, points, estimate)
    values = points.errors_of(estimate)
    return Limits(values if _covers(job) else nan, _causes(values, "training"))


def _extrapolated(job: Job, points: _Points, estimate: Floats) -> Floats:
    """Off the sample's support, neighbours repeat its edge and an empty window gives its mean label.

    A point is off it if 64 times as many draws come hardly any nearer.
    """
    from scipy.spatial import KDTree

    *small, large = (source(job).sample_x(default_rng(i), 2**9 if i < 6 else 2**15) for i in range(7))
    distance, nearest = KDTree(large).query(points.X)
    off = np.max([KDTree(X).query(points.X)[0] for X in small], axis=0) < 1.1 * distance
    off &= points.weights @ off > UNREACHED
    g = _trained_g(job, large)
    if "k" in job.rule.tuning:
        return np.where(off, g[nearest], estimate)
    # Balanced classes leave the answer to chance, which errs on both sides of the boundary.
    balanced = abs(g.mean()) < 3 * g.std() / np.sqrt(len(g))
    return np.where(off, -points.g if balanced else g.mean(), estimate)


def of_growing_sieve(job: Job) -> Limits:
    """Thresholds in ever more columns can follow any boundary of the form x_1 = b(x_2 … x_d)."""
    follows = job.family.boundary_smoothness is not None and source(job) is job.family
    return of_consistent_rule(job) if follows else UNKNOWN


def of_fixed_width(job: Job) -> Limits:
    """A narrow window's bias may be too small to see. It counts as absent only if a wide one has none too."""
    extent = np.sqrt(12) * source(job).sample_x(default_rng(0), QUERIES).std(axis=0).mean()
    width, labels = locality(job.rule, job.family, extent) or (nan, nan)
    share = exp(labels - log(job.family.n))
    values = _noise_free_limits(job, share, widened=min(1, WIDEST / exp(width)))
    if share < WIDE and not values[0] > 0:
        wide = _noise_free_limits(job, WIDE, widened=(WIDE / share) ** (1 / job.family.d))
        values = np.where(values > 0, values, np.where(wide == 0, 0, nan))
    return Limits(values, _causes(values, "bias"))


def _noise_free_limits(job: Job, share: float, widened: float) -> Floats:
    """For each metric, where `share` is the part of a sample that lies in one window."""
    if share * (size := _sample_size(job, share, widened)) < FEWEST:
        return np.full(4, nan)
    points = _points(job, QUERIES)

    def fits(size: int, stream: int, seeds: Iterable[int] = (0,)) -> list[Prediction]:
        rule, X = (
            for_sample(job.rule, job.family, size, widened),
            source(job).sample_x(default_rng(stream), size),
        )
        sample = [(X, 0.5 + _trained_g(job, X))]
        return [rule.predict(rule.summarise(sample, points.X, seed), points.X, seed) for seed in seeds]

    if np.ptp(points.misses(fits(size, 1, seeds=(0, 1)))[1], axis=0).max() > 0:
        # The rule is random in itself, as a shifted grid is, so its limit is a mean over its seeds.
        return points.typical(*points.misses(fits(size, 1, range(SEEDS))))

    wrong, errors = points.misses([fit for i in range(SAMPLES) for fit in fits(size, 1 + i)])
    one_sided = np.abs(np.sign(errors).mean(axis=0)) == 1
    typical, common = (
        points.typical(wrong, errors),
        points.typical(wrong & wrong.all(axis=0), errors * one_sided),
    )
    bias = np.abs(errors.mean(axis=0))
    limits = points.errors(wrong.mean(axis=0) > 0.5, bias, bias**2)
    # Where the limit of η̂ is exactly 1/2, the samples err by turns however large they are.
    smaller = points.misses([fit for i in range(SAMPLES) for fit in fits(size // 16, 1 + i)])
    return np.where(
        common > COMMON * typical, limits, np.where(typical <= points.typical(*smaller) / 2, 0, nan)
    )


def _sample_size(job: Job, share: float, widened: float) -> int:
    """0 if even the smallest samples would take too long."""
    size = 0
    for larger in SIZES:
        seconds = for_sample(job.rule, job.family, larger, widened).seconds(larger, job.family.d, QUERIES)
        if SAMPLES * seconds > SECONDS * (1 if size else 4) or share * size >= FILLED:
            break
        size = larger
    return size
