"""The bandwidth that minimises the leave-one-out squared error.

A bandwidth is one factor times each feature's own scale. The factor is halved, from a window that covers the
data to one that is mostly empty, and the best is then refined to a quarter of an octave.

A large sample is scored on m of its rows, against all the others. Noise then costs about σ²/m of squared
error, so m grows as n^(2b/(2b+d)), with b = degree + 1, to keep up with the best rate of the estimator.
Factors race: each round drops those that are clearly worse, and scores the rest on four times as many rows.
"""

import math
from functools import cache

import numpy as np

from fastrates.arrays import Floats
from fastrates.smoothing.holdout import Holdout
from fastrates.smoothing.window import Kernel, KernelForm, Window

ALL_ROWS = 4000
"""Up to this many distinct rows, every one is scored."""
WIDEST = 32.0
MOST_HALVINGS = 40
CLEARLY_WORSE = 3.0
"""In standard errors of a paired difference."""


def cross_validated_bandwidth(
    X: Floats,
    y: Floats,
    degree: int,
    kernel: Kernel,
    kernel_form: KernelForm,
    weights: Floats | None = None,
    probabilities: bool = False,
    threads: int = 1,
) -> tuple[float, ...]:
    """A bandwidth for each feature. With `probabilities`, fits are clipped to [0, 1] to be scored."""
    d = X.shape[1]
    Window((1.0,) * d, degree, kernel, kernel_form)
    sample = Holdout.of(X, y.reshape(len(X), -1), weights)
    n = len(sample.X)
    most = min(n, max(ALL_ROWS, round(2 * n ** ((2 * degree + 2) / (2 * degree + 2 + d)))))
    rows = np.random.default_rng(0).choice(n, most, replace=False)
    held = sample.weights[rows]
    scales, gaps = np.array([_scale_and_gap(x, held) for x in sample.X[rows].T]).T
    # A window must span the space between tied values, or queries there would find it empty.
    # A Gaussian window has the variance of an Epanechnikov one that is √5 times as wide.
    floors = gaps * (0.99 / math.sqrt(5) if kernel == "gaussian" else 0.99)

    def window(factor: float) -> Window:
        return Window(tuple(np.maximum(factor * scales, floors).tolist()), degree, kernel, kernel_form)

    @cache
    def score(factor: float, size: int) -> tuple[Floats, float]:
        """Each row's part in the mean squared error, and the share of empty windows."""
        fits, empty = sample.fits(window(factor), rows[:size], threads)
        residuals = (fits.clip(0, 1) if probabilities else fits) - sample.Y[rows[:size]]
        return np.square(residuals).sum(axis=1) * held[:size] / held[:size].sum(), empty

    def best(factors: list[float], size: int) -> float:
        """The widest of those that only rounding separates."""
        errors = {factor: score(factor, size)[0].sum() for factor in factors}
        enough = min(errors.values()) * (1 + 1e-9) + 1e-18 * variance
        return max(factor for factor, error in errors.items() if error <= enough)

    def contends(factor: float, leader: float, size: int) -> bool:
        excess = score(factor, size)[0] - score(leader, size)[0]
        return factor == leader or excess.sum() < CLEARLY_WORSE * math.sqrt(size) * excess.std()

    variance = sample.Y[rows].var(axis=0).sum()
    if not variance:
        return window(WIDEST).bandwidth
    size, factors = min(most, ALL_ROWS), [WIDEST]
    while len(factors) < MOST_HALVINGS and score(factors[-1], size)[1] < 0.9:
        if (factors[-1] * scales <= floors)[gaps > 0].all():
            break
        factors.append(factors[-1] / 2)
    while size < most and len(factors) > 1:
        leader = best(factors, size)
        factors = [factor for factor in factors if contends(factor, leader, size)]
        size = min(4 * size, most)
    factor = best(factors, size)
    for step in (2**0.5, 2**0.25) if factor < WIDEST else ():
        factor = best([factor / step, factor, factor * step], most)
    return window(factor).bandwidth


def _scale_and_gap(x: Floats, weights: Floats) -> tuple[float, float]:
    """A feature's standard deviation with its far gaps closed up, and the usual gap between its values.

    Neither an outlier nor the distance between clusters then hides the scale within them.
    """
    values, places = np.unique(x, return_inverse=True)
    if len(values) == 1:
        return max(abs(values[0]), 1.0), 0.0
    masses = np.bincount(places, weights)
    # The levels are irrational, so that none falls on a step, where rounding would decide.
    levels = (np.arange(64) + 2**-0.5) / 64
    steps = np.diff(np.quantile(values, levels, weights=masses, method="inverted_cdf"))
    gap = float(np.quantile(np.diff(values), 0.5, method="lower"))
    if not steps.any():
        return gap, gap
    return float(np.append(0, np.minimum(steps, 20 * np.median(steps[steps > 0]))).cumsum().std()), gap
