"""The verdict on a fitted rate, with one sentence that says why and what would settle it."""

from math import ceil, log
from typing import NamedTuple

import numpy as np

from fastrates.arrays import Floats
from fastrates.results.fits import Fit

TRACKING = 0.25
"""How far a measured risk may lie from the predicted one, beyond its own interval, and still be tracked."""


class Verdict(NamedTuple):
    verdict: str
    reason: str


class Forecast(NamedTuple):
    """The predicted risk at the fitted sizes, and at each power of ten out to 1e12."""

    near: Floats
    far_n: Floats
    far: Floats


def size(n: float) -> str:
    return f"{n:.0f}" if n < 1e5 else f"{n:.2g}".replace("e+0", "e").replace("e+", "e")


def more_seeds(seeds: int, factor: float) -> str:
    """How many seeds multiply the replicates by `factor`."""
    more = max(1, ceil(float(f"{seeds * (factor - 1):.2g}")))
    return f"about {more} more seed{'s' * (more > 1)}"


def judge_power(fit: Fit, theory: float, tolerance: float, seeds: int, forecast: Forecast | None) -> Verdict:
    rate, target = fit.rate, f"{theory:.3f} ± {tolerance:g}"
    if theory - tolerance <= rate.low and rate.high <= theory + tolerance:
        return Verdict("agrees", f"the interval lies within {target}")
    if rate.high >= theory - tolerance and rate.low <= theory + tolerance:
        # The interval has to fit into the room between the estimate and the nearer end, with some to spare.
        room = max(abs(tolerance - abs(rate.value - theory)), tolerance / 4)
        needed = more_seeds(seeds, 1.5 * max(1, (rate.high - rate.value) / room) ** 2)
        return Verdict(
            "inconclusive", f"the interval straddles an end of {target}, and {needed} should settle it"
        )
    beyond = "faster" if rate.value > theory else "slower"
    early, why = (
        _by_forecast(fit, theory, tolerance, forecast) if forecast else _by_drift(fit, theory, tolerance)
    )
    side = f"the rate lies {'above' if beyond == 'faster' else 'below'} {target}"
    if early:
        return Verdict("preasymptotic", f"{side}, but {why}")
    return Verdict(beyond, f"{side}{', which an upper bound allows' * (beyond == 'faster')}, and {why}")


def _by_forecast(fit: Fit, theory: float, tolerance: float, forecast: Forecast) -> tuple[bool, str]:
    upper = fit.halves[1]
    _, low, high = fit.means.each()[:, upper] / forecast.near[upper]
    if (high < 1 - TRACKING).any() or (low > 1 / (1 - TRACKING)).any():
        return False, f"the predicted curve does not track it yet, so try n up to {size(100 * fit.n[-1])}"
    # Each slope spans two powers of ten, which halves the noise of the quadrature.
    slopes = np.log(forecast.far[:-2] / forecast.far[2:]) / np.log(forecast.far_n[2:] / forecast.far_n[:-2])
    outside = np.flatnonzero(np.abs(slopes - theory) > tolerance)
    if len(outside) and outside[-1] == len(slopes) - 1:
        return False, f"the predicted slope is {slopes[-1]:.3f} even at n = 1e12, so a larger n will not help"
    settled = max(forecast.far_n[outside[-1] + 1 if len(outside) else 0], fit.n[upper][0])
    sizes = f"n from {size(settled)} to {size(100 * settled)}"
    return True, f"the predicted curve tracks it and settles on the theory for {sizes}"


def _by_drift(fit: Fit, theory: float, tolerance: float) -> tuple[bool, str]:
    toward = fit.drift.high < 0 if fit.rate.value > theory else fit.drift.low > 0
    if not toward:
        return (
            False,
            f"it shows no drift toward the theory, which n up to {size(100 * fit.n[-1])} would confirm",
        )
    before, after = (fit.rate_on(half).value - theory for half in fit.halves)
    lower, upper = (fit.x[half].mean() for half in fit.halves)
    settled = fit.n[fit.halves[1]][0]
    if tolerance < abs(after) < abs(before) and before * after > 0:
        # The gap is taken to shrink by the same factor with each like step in log n.
        settled = np.exp(min(upper + (upper - lower) * log(tolerance / abs(after)) / log(after / before), 69))
    return True, f"it drifts toward the theory and should reach it from about n = {size(settled)}"


def judge_exponential(fit: Fit, seeds: int) -> Verdict:
    wins = fit.exponential_wins()
    if fit.rate.low > 0 and wins >= 0.95:
        return Verdict("agrees", "the constant c is positive, and exp(-cn) fits better than a power law")
    if fit.rate.high <= 0:
        return Verdict("slower", "the risk does not fall with n, so check the tuning")
    if fit.rate.low > 0 and wins <= 0.05:
        advice = f"so keep the bandwidth fixed, or try n up to {size(4 * fit.n[-1])}"
        return Verdict("slower", f"a power law fits better than exp(-cn), {advice}")
    return Verdict("inconclusive", f"noise hides which model fits, and {more_seeds(seeds, 4)} may settle it")
