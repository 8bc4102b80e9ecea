"""95% intervals for sums of log means, which stay honest when the replicates are heavy-tailed and often zero.

The theory is about the mean, so every fit is to the log of the mean, with the zeros kept. A sample that
lacks its rare large values has both a low mean and a low variance, so the normal interval is too short. The
symmetric bootstrap-t repairs that: it takes the critical value from resamples that are each divided by their
own standard error. All of it works on values relative to their mean, so their scale does not matter.

No resample holds a value larger than those that were seen. Where the margin exponent says that the tail is
very long, the interval is widened further, for what one such value would add to the mean.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastrates.arrays import Floats

FEWEST_NONZERO = 5
RESAMPLES = 2000
BLOCKS = 256
"""Further replicates are resampled in blocks, so that the cost does not grow with their number."""
UNSEEN = 12
"""A mean allows for one value so large that it takes this many times the replicates to meet it.

With 8, the intervals of least squares at α = 6 only just cover 90% of the time.
"""

Draws: TypeAlias = Sequence[Floats]
"""An array of replicates for each n. They may differ in length, and NaN marks one that has no result."""


class Interval(NamedTuple):
    """An estimate, with the ends of its 95% interval."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan

    @property
    def half(self) -> float:
        return (self.high - self.low) / 2


def finished(values: Floats) -> Floats:
    missing = np.isnan(values)
    return values[~missing] if missing.any() else values


def fittable(draws: Draws) -> NDArray[np.bool_]:
    """For each n, whether its mean rests on enough nonzero replicates, and is surely positive."""
    return np.array(
        [
            np.count_nonzero(row > 0) >= FEWEST_NONZERO
            and (not (row < 0).any() or np.nanmean(row) > 3 * np.nanstd(row) / len(row) ** 0.5)
            for row in draws
        ],
        bool,
    )


def variation(values: Floats) -> float:
    """The coefficient of variation of one replicate, or NaN if the values do not show it."""
    values = finished(values)
    return float(np.std(values / values.mean(), ddof=1)) if len(values) > 1 and values.any() else np.nan


def unseen_tail(values: Floats, power: float) -> float:
    """What a value beyond the largest one might add to the log of the mean.

    The realised risk of a regular rule is like |Z|^power, with Z normal and power = 1 + α. That holds only
    while its mistakes stay near the boundary, and the rare fits that stray further have a much longer tail.
    So the largest values are extrapolated as if the power were squared, on the scale where that tail is
    exponential. Up to the power 2, the bootstrap needs no help.
    """
    if not 2 < power < np.inf:
        return 0.0
    count = min(max(len(values) // 10, 3), 20, int(np.count_nonzero(values)) - 1)
    start, *top = np.sort(values / values.mean())[-count - 1 :] ** power**-2
    reach = start + (np.mean(top) - start) * np.log(count * UNSEEN)
    beyond, largest = np.exp(np.minimum(power**2 * np.log([reach, top[-1]]), 700))
    return float(np.log1p(max(0, beyond - largest) / len(values)))


def slope_weights(x: Floats) -> Floats:
    """The weights whose sum with y is minus the least-squares slope of y on x."""
    centred = x - x.mean()
    return -centred / (centred @ centred)


def block_sums(values: Floats, most: int) -> tuple[Floats, NDArray[np.intp]]:
    """The sums and the sizes of at most so many blocks of nearly equal size."""
    count = min(len(values), most)
    starts = np.arange(count) * len(values) // count
    return np.add.reduceat(values, starts), np.diff(starts, append=len(values))


def relative_blocks(values: Floats) -> Floats:
    """Block means over the overall mean, less 1. Centring first keeps unequal blocks from adding variance."""
    sums, sizes = block_sums(values, BLOCKS)
    return (sums / values.mean() - sizes) * len(sizes) / len(values)


class Ratio(NamedTuple):
    """The mean of some replicates over that of others, with no NaN in either."""

    top: Floats
    bottom: Floats
    paired: bool
    """Whether they are of the same samples, one by one. Otherwise they are resampled apart."""

    @property
    def variance(self) -> float:
        """That of its logarithm, or infinity if too few replicates are nonzero."""
        if not fittable([self.top, self.bottom]).all():
            return np.inf
        top, bottom = self.top / self.top.mean(), self.bottom / self.bottom.mean()
        parts = [top - bottom] if self.paired else [top, bottom]
        return float(sum(part.var(ddof=1) / len(part) for part in parts))

    def logged(self) -> tuple[float, Floats, Floats]:
        if self.paired:
            return _log_mean(self.top, self.bottom)
        (top, shifts, variances), (bottom, *others) = _log_mean(self.top), _log_mean(self.bottom)
        # The second reads the resamples in reverse, which makes the two independent.
        other_shifts, other_variances = (np.r_[values[0], values[:0:-1]] for values in others)
        return top - bottom, shifts - other_shifts, variances + other_variances


class LogMeans:
    """The log of the mean at each n, with its resamples.

    Parameters
    ----------
    draws : sequence of arrays
        The replicates at each n. An n that has a `Ratio` in their place gets the log of that ratio of means.
    tail_power : float, optional
        The p for which a replicate may be as heavy-tailed as |Z|^p.
    excess : float or array, optional
        How far each log mean may lie above the truth, beyond its noise.
    """

    def __init__(self, draws: Sequence[Floats | Ratio], tail_power: float = 0, excess: Any = 0) -> None:
        self._doubts = np.zeros((2, len(draws)))
        """How much further each interval has to reach, downward and upward."""
        for i, row in enumerate(draws):
            if isinstance(row, Ratio):
                self._doubts[:, i] = unseen_tail(row.bottom, tail_power), unseen_tail(row.top, tail_power)
            else:
                self._doubts[1, i] = unseen_tail(finished(row), tail_power)
        self._doubts[0] += excess
        rows = [row.logged() if isinstance(row, Ratio) else _log_mean(finished(row)) for row in draws]
        # Each row reads the same resamples from another start, which makes the rows independent.
        order = 1 + (np.arange(-1, RESAMPLES) - np.arange(len(rows))[:, None]) % RESAMPLES
        order[:, 0] = 0
        self.value, shifts, variances = map(np.array, zip(*rows, strict=True))
        self._shifts, self._variances = (np.take_along_axis(a, order, 1) for a in (shifts, variances))

    @property
    def resampled(self) -> Floats:
        return self.value[:, None] + self._shifts[:, 1:]

    def _half_widths(self, weights: Floats) -> Floats:
        # Column 0 is the sample's own. The small term is the rounding of a sum, for values that never vary.
        errors = np.sqrt(weights**2 @ self._variances + 1e-30)
        ratios = np.abs(weights @ self._shifts[:, 1:]) / errors[:, 1:]
        return np.quantile(ratios, 0.95, axis=1) * errors[:, 0]

    def intervals(self, weights: Floats) -> Floats:
        """The sum for each row of weights, and the two ends of its interval: shape (3, rows)."""
        doubt = np.linalg.norm(weights * self._doubts.max(axis=0), axis=1)
        value, half = weights @ self.value, np.hypot(self._half_widths(weights), doubt)
        return np.array([value, value - half, value + half])

    def combine(self, weights: Floats) -> Interval:
        return Interval(*self.intervals(weights[None])[:, 0].tolist())

    def each(self) -> Floats:
        """The mean at each n, and the two ends of its interval: shape (3, sizes)."""
        down, up = np.hypot(self._half_widths(np.eye(len(self.value))), self._doubts)
        with np.errstate(over="ignore"):
            return np.exp([self.value, self.value - down, self.value + up])


def _log_mean(values: Floats, baseline: Floats | None = None) -> tuple[float, Floats, Floats]:
    """The log mean. Then its shift and its variance, in the sample itself and in every resample."""
    a = relative_blocks(values)
    b = 0 * a if baseline is None else relative_blocks(baseline)
    da, db, aa, ab, bb = np.array([a, b, a * a, a * b, b * b]) @ _shares(len(a))
    # The floor lets a resample of nothing but zeros count as a very large miss.
    mean_a, mean_b = (1 + da).clip(1e-9), (1 + db).clip(1e-9)
    spread = (aa - da**2) / mean_a**2 - 2 * (ab - da * db) / (mean_a * mean_b) + (bb - db**2) / mean_b**2
    value = np.log(values.mean()) - (0 if baseline is None else np.log(baseline.mean()))
    return value, np.log(mean_a / mean_b), spread.clip(0, 2 * len(a)) / (len(a) - 1)


@lru_cache(maxsize=32)
def _shares(blocks: int) -> Floats:
    counts = np.random.default_rng(0).multinomial(blocks, np.full(blocks, 1 / blocks), RESAMPLES)
    return np.vstack([np.ones(blocks), counts]).T / blocks
