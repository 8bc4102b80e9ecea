"""The bandwidth that minimises the leave-one-out squared error.

A bandwidth is one factor times each feature's own scale. The factor is halved, from a window that covers the
data to one that is mostly empty, and the best is then refined to a quarter of an octave. The scale is the
standard deviation. Where some features have much longer tails than others, the range is tried as well, since
it leaves fewer windows empty in those tails.

A large sample is scored on m of its rows, against all the others. Noise then costs about σ²/m of squared
error, so m grows as n^(2b/(2b+d)), with b = degree + 1, to keep up with the best rate of the estimator.
Windows race: each round drops those that are clearly worse, and scores the rest on more rows. Every score
costs a pass over the sample, so there are at most three rounds.
"""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from fastrates.arrays import Floats
from fastrates.smoothing.holdout import Holdout
from fastrates.smoothing.window import Integers, Kernel, KernelForm, Window

ALL_ROWS = 4000
"""Up to this many distinct rows, every one is scored."""
FACTORS = 32 / 2.0 ** np.arange(40)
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
    shape = Window((1.0,) * X.shape[1], degree, kernel, kernel_form)
    # In units of the largest response, no square overflows or vanishes.
    Y = y if probabilities else np.ldexp(y, 1 - np.frexp(np.abs(y).max())[1])
    sample = Holdout.of(X, Y.reshape(len(X), -1), weights)
    n, smoothness = len(sample.X), degree + 1
    most = min(n, max(ALL_ROWS, round(2 * n ** (2 * smoothness / (2 * smoothness + shape.d)))))
    rows = np.random.default_rng(0).choice(n, most, replace=False)
    held, variance = sample.weights[rows], sample.Y[rows].var(axis=0).sum()
    # A rare feature can be constant on the scored rows alone.
    spreads = [
        _spreads(x[rows], held) if np.ptp(x[rows]) else _spreads(x, sample.weights) for x in sample.X.T
    ]
    deviations, ranges, gaps = np.array(spreads).T
    # A window must span the space between tied values, or queries there would find it empty.
    # A Gaussian window has the variance of an Epanechnikov one that is √5 times as wide.
    floors = gaps * (0.99 / math.sqrt(5) if kernel == "gaussian" else 0.99)

    def window(bandwidth: Floats) -> Window:
        return replace(shape, bandwidth=tuple(np.maximum(bandwidth, floors).tolist()))

    @cache
    def scored(size: int) -> tuple[Integers, Floats, Floats]:
        """The first rows, in the order of memory, with their responses and their shares of the weight."""
        first = np.sort(rows[:size])
        return first, sample.Y[first], sample.weights[first] / held[:size].sum()

    @cache
    def score(window: Window, size: int) -> tuple[Floats, float]:
        """Each row's part in the mean squared error, and the share of empty windows."""
        first, responses, shares = scored(size)
        fits, empty = sample.fits(window, first, threads)
        residuals = (fits.clip(0, 1) if probabilities else fits) - responses
        return np.square(residuals).sum(axis=1) * shares, empty

    def best(windows: list[Window], size: int) -> Window:
        """The first of those that only rounding separates."""
        errors = np.array([score(window, size)[0].sum() for window in windows])
        return windows[np.argmax(errors <= errors.min() * (1 + 1e-9) + 1e-18 * variance)]

    def contends(window: Window, leader: Window, size: int) -> bool:
        excess = score(window, size)[0] - score(leader, size)[0]
        return window == leader or excess.sum() < CLEARLY_WORSE * math.sqrt(size) * excess.std()

    def search(scales: Floats) -> Window:
        size = min(most, ALL_ROWS)
        bandwidths: dict[Window, Floats] = {}
        for bandwidth in FACTORS[:, None] * scales:
            if bandwidths and np.square(ranges / bandwidth)[gaps > 0].sum() < 1:
                continue  # nearly flat over the whole sample, as the first was
            bandwidths[window(bandwidth)] = bandwidth
            if score(window(bandwidth), size)[1] >= 0.9 or (bandwidth <= floors)[gaps > 0].all():
                break
        windows = list(bandwidths)
        while size < most and len(windows) > 1:
            leader = best(windows, size)
            windows = [window for window in windows if contends(window, leader, size)]
            size = most // 8 if most // 8 > 2 * size else most
        winner = best(windows, size)
        for step in (2**0.5, 2**0.25) if winner != next(iter(bandwidths)) else ():
            nearby = {window(bandwidths[winner] * s): bandwidths[winner] * s for s in (step, 1, 1 / step)}
            winner, bandwidths = best(list(nearby), most), nearby
        return winner

    if not variance:
        return window(FACTORS[0] * deviations).bandwidth
    chosen, tails = search(deviations), ranges / deviations
    if tails.max() > 2 * tails[gaps > 0].min(initial=np.inf):
        chosen = best([chosen, search(ranges / 4)], most)
    return chosen.bandwidth


def _spreads(x: Floats, weights: Floats) -> tuple[float, float, float]:
    """A feature's standard deviation, its range, and the usual gap between its values.

    Far gaps are closed up, so that neither an outlier nor the distance between clusters hides their scale.
    """
    values, places = np.unique(x, return_inverse=True)
    if len(values) == 1:
        size = max(abs(values[0]), 1.0)
        return size, size, 0.0
    masses, gaps = np.bincount(places, weights), np.diff(values)
    # The levels are irrational, so that none falls on a step, where rounding would decide.
    levels = (np.arange(64) + 2**-0.5) / 64
    steps = np.diff(np.quantile(values, levels, weights=masses, method="inverted_cdf"))
    deviation = gap = float(np.quantile(gaps, 0.5, method="lower"))
    if steps.any():
        usual = np.median(steps[steps > 0])
        deviation = usual * np.append(0, np.minimum(steps, 20 * usual) / usual).cumsum().std()
    return deviation, np.minimum(gaps, 4 * deviation).sum(), gap
