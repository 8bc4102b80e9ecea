"""The best of several tunings at one n, measured without the bias of having picked it.

The replicates are dealt into folds, which stand in a ring. Each fold takes the tuning that did best on the
half of the ring before it. No replicate has a say in its own tuning, so the oracle gains nothing from
noise. And of any two folds at most one has a say in the other's, so their errors are uncorrelated and the
usual standard error holds. It would be too small if each fold chose on all the others.

Where noise hides the best tuning, some folds take a worse one, and the mean is too high. The least of the
candidates' own means is too low. So the interval is widened downward by the gap between the two.
"""

from statistics import median_high
from typing import NamedTuple

import numpy as np

from fastrates.arrays import Floats
from fastrates.results.verdicts import FAILING

FOLDS = 21


class OracleChoice(NamedTuple):
    """The candidate that each replicate takes, and the best overall, by their positions in the sweep."""

    of_replicates: np.ndarray
    best: int
    """The best on all the replicates."""
    edge: int
    """−1 or 1 if the first or the last candidate beats all others, so that a better one may lie beyond."""
    gap: float
    """The log of the mean of the chosen replicates over that of the best candidate, or 0 if it is less."""


def choose(risks: Floats) -> OracleChoice:
    """From the risks of the same replicates under each candidate, one to a row. A failed one is NaN."""
    count = risks.shape[1]
    folds = min(FOLDS, count)
    sums, sizes = np.empty((2, folds, len(risks)))
    for fold in range(folds):
        part = risks[:, fold::folds]
        sums[fold], sizes[fold] = np.nansum(part, axis=1), np.isfinite(part).sum(axis=1)
    # The survivors of a tuning that often fails may flatter it.
    sound = sizes.sum(axis=0) >= min((1 - FAILING) * count, sizes.sum(axis=0).max())

    def best_on(used: np.ndarray) -> np.ndarray:
        size = sizes[used].sum(axis=0)
        means = np.where(sound & (size > 0), sums[used].sum(axis=0) / size.clip(1), np.inf)
        return np.flatnonzero(means == means.min())

    # Of several that tie, the middle one is taken.
    of_folds = [median_high(best_on(fold - np.arange(1, (folds + 1) // 2))) for fold in range(folds)]
    tied = best_on(np.arange(folds))
    best, edge = median_high(tied), int(tied[0] == len(risks) - 1) - int(tied[-1] == 0)
    chosen = np.resize(of_folds, count)
    taken, least = np.nansum(risks[chosen, np.arange(count)]), np.nansum(risks[best])
    return OracleChoice(chosen, best, edge, np.log(taken / least) if taken > least > 0 else 0.0)
