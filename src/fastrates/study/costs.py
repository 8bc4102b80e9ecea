"""Rough models of the CPU time and the memory that a job needs, for sharing out work and refusing what cannot
fit.

A pilot replaces the times wherever it runs. Under `precision` they also decide how many replicates each n
gets, so a change to them changes those counts. A rule with no model of its own is charged like a user's.
"""

from math import ceil, comb, log2
from typing import TYPE_CHECKING, NamedTuple

from fastrates.estimators.base import Rule
from fastrates.estimators.cross_validated import CrossValidatedFit
from fastrates.estimators.erm import Thresholds
from fastrates.estimators.knn import KEPT_ENTRIES, CrossValidatedNeighbours, NeighbourMean, first_reach
from fastrates.estimators.windowed import WindowFit
from fastrates.smoothing.window import sums_length, working_bytes

if TYPE_CHECKING:
    from fastrates.study.jobs import Job


class Cost(NamedTuple):
    seconds: float
    memory: int
    """A generous estimate, in bytes."""
    conditional_seconds: float = 0
    """What the conditional risk adds to the time."""


def replicate_cost(job: "Job") -> Cost:
    """To draw, fit and measure once. Its `seconds` include the conditional risk, if the job asks for it."""
    family, n, d, queries = job.family, job.size, job.family.d, job.evaluation_points + job.further_points
    fit, pool = fit_cost(job.rule, n, d, queries, family.length_scale), family.pool(queries)
    drawing = n * (d + 1) * (1.5e-9 if job.sources[0].on_unit_cube else 7e-9)
    seconds, memory = 1.5e-4 + drawing + 5e-8 * pool + fit.seconds, fit.memory + 8 * pool * (4 * d + 8)
    seconds += 2e-8 * d * family.sifted_draws(queries)
    if job.conditional:
        seconds += 2e-4 + 6e-7 * queries + fit.conditional_seconds
        # A block of weights, the start of the sample, and each η of a sample that is held whole.
        memory += 48 * min(queries * n, 2**22) + 8 * min(n * (d + 2), 2**23) + 24 * n * (not job.streamed)
    return Cost(seconds, memory)


def prediction_seconds(d: int) -> float:
    """For one size of a predicted curve."""
    return 0.005 * 3 ** min(d - 1, 3)


def fit_cost(rule: Rule, n: int, d: int, queries: int, extent: float = 1) -> Cost:
    """To fit n points in d dimensions, which fill a cube of side `extent`, and to answer the queries."""
    held = 8 * n * (3 * d + 6)  # the bytes of a sample that is held whole
    match rule:
        case WindowFit():
            return _of_windows(rule, n, d, queries, extent)
        case CrossValidatedFit():
            seconds = min(d, 3) * (6e-3 + 3e-6 * min(n, 10_000) + 4e-6 * n) * max(d / 3, 1)
            return Cost(seconds, 8 * n * (10 * d + 20) + (50 << 20))
        case NeighbourMean(k=k):
            seconds = 1e-9 * (20 * n + 100 * queries)
            if d > 1 or rule.weights != "uniform":
                seconds = 1e-9 * n * (20 + 5 * d) + queries * _search_seconds(
                    n, d, k, rule.weights == "optimal"
                )
            memory = held + 32 * n + 32 * min(queries * k, KEPT_ENTRIES)
            return Cost(seconds, memory, 4e-9 * queries * k + 0.4 * seconds)
        case CrossValidatedNeighbours():
            seconds = 1e-3 + 1e-7 * n * log2(n)
            if d > 1 or rule.weights != "uniform":
                seconds = (n + queries) * _search_seconds(n, d, min(n, first_reach(n, d)), ranked=True)
            return Cost(seconds, fit_cost(NeighbourMean(n), n, d, queries).memory)
        case Thresholds():
            seconds = rule.slopes ** (d - 1) * (4e-5 + 1e-9 * n * (15 + 3 * d))
            return Cost(seconds, held + 32 * n + 48 * rule.columns ** (d - 1))
    seconds = 1e-2 + 2e-6 * n * d
    return Cost(seconds, held + 8 * n * (d + 1), seconds)  # a host has a copy of the sample


def _of_windows(rule: WindowFit, n: int, d: int, queries: int, extent: float) -> Cost:
    gaussian = rule.kernel == "gaussian" and d > 1  # in one dimension it has cell moments too
    pairs = n * queries * rule.covered(d, 8 if gaussian else 1, extent)
    sums, terms = sums_length(d, rule.degree), comb(d + rule.degree, d)
    scanned = pairs if gaussian else pairs * min(1.0, 4 * d / (1 + pairs / queries) ** (0.5 / d))
    summing = scanned * (gaussian + 0.04 * (sums + 4 * d))
    if gaussian:
        summing = min(summing, (n + 3 * queries) * 2.5 * 10**d)  # the fast Gauss transform
    seconds = 1e-9 * (n * (2 + d) + summing + queries * 20 * sums)

    points, effective = n * rule.covered(d, 4, extent), n * rule.covered(d, 1.8, extent) / terms
    reread, taken = n * min(1.0, 1e5 / (1 + effective)), points * min(1.0, 150 / (1 + effective))
    second_pass = reread * (4 + 3 * d) + queries * (
        terms**3 * min(1.0, points) / 3 + taken * (1 + d + terms / 6)
    )

    # A long sample has sums on each level of the tree that adds them.
    levels = max(0, ceil(log2(n) - 21)) * 8 * queries * sums_length(d, rule.degree, 2)
    memory = (
        working_bytes(d, rule.degree, n, queries, 2)
        + levels
        + 40 * queries * terms
        + 2**26 * (rule.guard == "paper")
    )
    return Cost(seconds, memory, 0.3 * seconds + 1e-9 * (2 * n + second_pass))


def _search_seconds(n: int, d: int, k: int, ranked: bool) -> float:
    scanned = min(n, (k ** (1 / d) + 1.2 * 100 ** (1 / d)) ** min(d, 100))
    return 1e-9 * (300 + 0.3 * (d + 2) * (scanned + n / 100) + k * (12 if ranked else 3))
