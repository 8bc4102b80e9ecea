"""95% intervals for sums of log means, which stay honest when the replicates are heavy-tailed and often zero.

The theory is about the mean, so every fit is to the log of the mean, with the zeros kept. A sample that
lacks its rare large values has both a low mean and a low variance, so the normal interval is too short. The
symmetric bootstrap-t repairs that: it takes the critical value from resamples that are each divided by their
own standard error.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastrates.arrays import Floats

FEWEST_NONZERO = 5
RESAMPLES = 2000
BLOCKS = 256
"""Further replicates are resampled in blocks, so that the cost does not grow with their number."""


class Estimate(NamedTuple):
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan


def fittable(draws: Floats) -> Any:
    """For each row, whether its mean rests on enough nonzero replicates."""
    return np.sum(draws > 0, axis=-1) >= FEWEST_NONZERO


def slope_weights(x: Floats) -> Floats:
    """The weights whose sum with y is minus the least-squares slope of y on x."""
    centred = x - x.mean()
    return -centred / (centred @ centred)


class LogMeans:
    """The log of the mean of each row of independent draws, with its resamples. NaN draws are left out."""

    def __init__(self, draws: Floats) -> None:
        rows = [row[~np.isnan(row)] for row in draws]
        self.value = np.log([row.mean() for row in rows])
        shifts, variances = [], []
        for i, row in enumerate(rows):
            blocks = _relative_blocks(row)
            means, squares = _resample(blocks, blocks**2)
            # Each row reads the same resamples from another start, which makes the rows independent.
            order = np.r_[0, np.roll(np.arange(1, RESAMPLES + 1), i)]
            shifts.append(np.log(means[order]))
            variances.append((squares / means**2 - 1).clip(0, len(blocks))[order] / (len(blocks) - 1))
        self._shifts, self._variances = np.array(shifts), np.array(variances)

    @property
    def resampled(self) -> Floats:
        return self.value[:, None] + self._shifts[:, 1:]

    def combine(self, weights: Floats) -> Estimate:
        return _interval(weights @ self.value, weights @ self._shifts, weights**2 @ self._variances)

    def each(self) -> Floats:
        """The mean of each row, and the two ends of its interval: shape (3, rows)."""
        return np.exp([self.combine(weights) for weights in np.eye(len(self.value))]).T


def paired_ratio(top: Floats, bottom: Floats) -> Estimate:
    """mean(top)/mean(bottom), where the two were measured on the same samples."""
    a, b = _relative_blocks(top), _relative_blocks(bottom)
    mean_a, mean_b, aa, ab, bb = _resample(a, b, a * a, a * b, b * b)
    variances = (aa / mean_a**2 - 2 * ab / (mean_a * mean_b) + bb / mean_b**2).clip(0) / (len(a) - 1)
    return Estimate(
        *np.exp(_interval(np.log(top.mean() / bottom.mean()), np.log(mean_a / mean_b), variances))
    )


def _relative_blocks(values: Floats) -> Floats:
    """Block means over the overall mean. Centring first keeps unequal blocks from adding variance."""
    count = min(len(values), BLOCKS)
    starts = np.arange(count) * len(values) // count
    return 1 + np.add.reduceat(values / values.mean() - 1, starts) * count / len(values)


def _resample(*columns: Floats) -> Floats:
    """The mean of each column in the sample itself and then in every resample."""
    # The floor lets a resample of nothing but zeros count as a very large miss.
    return (np.array(columns) @ _shares(len(columns[0]))).clip(1e-9)


@lru_cache(maxsize=8)
def _shares(blocks: int) -> Floats:
    counts = np.random.default_rng(0).multinomial(blocks, np.full(blocks, 1 / blocks), RESAMPLES)
    return np.vstack([np.ones(blocks), counts]).T / blocks


def _interval(value: Any, shifts: Floats, variances: Floats) -> Estimate:
    """Entry 0 of the shifts and variances is the sample's own."""
    errors = np.sqrt(variances + 1e-24)
    half = np.quantile(np.abs(shifts[1:]) / errors[1:], 0.95) * errors[0]
    return Estimate(float(value), float(value - half), float(value + half))
