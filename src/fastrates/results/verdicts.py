"""The verdict on a rate, with one sentence that says why and what would settle it."""

from math import ceil, isnan, log
from typing import NamedTuple

import numpy as np

from fastrates.results.evidence import Evidence
from fastrates.results.fits import Fit
from fastrates.results.means import FEWEST_NONZERO
from fastrates.study.limits import SAMPLE_SIZE

TRACKING = 0.25
"""How far a measured risk may lie from the predicted one, beyond its own interval, and still be tracked."""


class Verdict(NamedTuple):
    verdict: str
    reason: str


class _Outlook(NamedTuple):
    """Whether a larger n brings a rate to the theory, and how that is known."""

    settles: bool
    why: str


def size(n: float) -> str:
    return f"{n:.0f}" if n < 1e5 else f"{n:.2g}".replace("e+0", "e").replace("e+", "e")


def _more_seeds(evidence: Evidence, factor: float) -> str:
    """How many seeds multiply the replicates by `factor`."""
    more = max(1, ceil(float(f"{len(evidence.series['seed']) * (factor - 1):.2g}")))
    return f"about {more} more seed{'s' * (more > 1)}"


def judge(evidence: Evidence) -> Verdict:
    series, metric = evidence.series, evidence.metric
    if series.skipped:
        return Verdict("skipped", f"no such member: {series.skipped.rstrip('.')}")
    if not evidence.counts.any() and not np.isnan(series["excess_risk"]).all():
        return Verdict("no_theory", "the rule gives no probabilities, so it has no such error")
    if isnan(evidence.theory):
        advice = ", which `expect` would set" * (metric == "excess_risk")
        return Verdict("no_theory", f"there is no exponent to compare with{advice}")
    if (sizes := np.count_nonzero(evidence.counts)) < 3:
        return Verdict("inconclusive", f"a verdict needs 3 sample sizes, and there are results at {sizes}")
    if evidence.fit is None or evidence.used.sum() < 3:
        return Verdict("inconclusive", _too_sparse(evidence))
    return (_judge_exponential if evidence.exponential else _judge_power)(evidence, evidence.fit)


def _too_sparse(evidence: Evidence) -> str:
    if not (evidence.draws > 0).any():
        return "every replicate is zero, so there is no rate to fit unless a smaller n gives mistakes"
    first = int(evidence.sparse.argmax())
    nonzero = int(np.sum(evidence.draws[first] > 0))
    problem = (
        f"a fit needs {FEWEST_NONZERO} nonzero risks and n = {size(evidence.series.n[first])} has {nonzero}"
    )
    return f"{problem}, so use smaller n or {_more_seeds(evidence, 4 * FEWEST_NONZERO / max(nonzero, 1))}"


def _judge_power(evidence: Evidence, fit: Fit) -> Verdict:
    rate, theory, tolerance = fit.rate, evidence.theory, evidence.tolerance
    distance, half, target = abs(rate.value - theory), rate.high - rate.value, f"{theory:.3f} ± {tolerance:g}"
    if distance + half <= tolerance:
        return Verdict("agrees", f"the interval lies within {target}")
    if distance - half <= tolerance:
        # The interval has to fit between the true rate and the nearer end of the tolerance. While it still
        # holds the theory, the estimate says little about that room.
        room = tolerance / 2 if distance < half else max(abs(tolerance - distance), tolerance / 4)
        needed = _more_seeds(evidence, 1.5 * max(1, half / room) ** 2)
        reason = f"the interval straddles an end of {target}, and {needed} would probably settle it"
        return Verdict("inconclusive", reason)
    outlook = _by_forecast(evidence, fit) or _by_drift(fit, theory, tolerance)
    side = f"the rate lies {'above' if rate.value > theory else 'below'} {target}"
    if outlook.settles:
        return Verdict("preasymptotic", f"{side}, but {outlook.why}")
    if rate.value > theory:
        return Verdict("faster", f"{side}, which an upper bound allows, and {outlook.why}")
    return Verdict("slower", f"{side}, and {outlook.why}")


def _by_forecast(evidence: Evidence, fit: Fit) -> _Outlook | None:
    """None where there is no prediction, it misses the measurements, or it is still on the move far out."""
    forecast, upper = evidence.forecast, fit.halves[1]
    with np.errstate(divide="ignore"):
        _, low, high = fit.means.each()[:, upper] / evidence.series["predicted_risk"][evidence.used][upper]
    if forecast is None or not ((high >= 1 - TRACKING) & (low <= 1 / (1 - TRACKING))).all():
        return None
    outside = np.abs(forecast.slopes - evidence.theory) > evidence.tolerance
    if not outside[-1]:
        settled = max(forecast.n[np.flatnonzero(np.r_[True, outside])[-1]], fit.n[upper][0])
        sizes = f"n from {size(settled)} to {size(100 * settled)}"
        return _Outlook(True, f"the predicted curve tracks it and settles on the theory for {sizes}")
    if isnan(evidence.limit):
        return None
    where = f"{evidence.limit:.3f} by n = {size(100 * forecast.n[-1])}"
    return _Outlook(False, f"the predicted slope steadies at {where}, so no larger n brings it to the theory")


def _by_drift(fit: Fit, theory: float, tolerance: float) -> _Outlook:
    side, further = np.sign(fit.rate.value - theory), f"n up to {size(100 * fit.n[-1])}"
    if max(side * fit.drift.low, side * fit.drift.high) >= 0:
        return _Outlook(False, f"it shows no drift toward the theory, which {further} would test")
    lower, upper = (fit.rate_on(half) for half in fit.halves)
    if max(side * (upper.low - theory), side * (upper.high - theory)) < -tolerance:
        return _Outlook(False, f"it drifts through the theory and out again, which {further} would test")
    before, after, settled = (
        side * (lower.value - theory),
        side * (upper.value - theory),
        fit.n[fit.halves[1]][0],
    )
    if after > tolerance:
        # The gap is taken to shrink by the same factor with each like step in log n.
        start, end = (fit.x[half].mean() for half in fit.halves)
        reached = end + (end - start) * log(tolerance / after) / log(after / before)
        if reached > log(SAMPLE_SIZE):
            return _Outlook(False, f"it drifts too slowly to reach the theory by n = {size(SAMPLE_SIZE)}")
        settled = np.exp(reached)
    return _Outlook(
        True, f"it drifts toward the theory, and if that goes on reaches it from about n = {size(settled)}"
    )


def _judge_exponential(evidence: Evidence, fit: Fit) -> Verdict:
    wins = fit.exponential_wins()
    if fit.rate.low > 0 and wins > 0.5:
        return Verdict("agrees", "the constant c is positive, and exp(-cn) fits better than a power law")
    if fit.rate.high <= 0:
        return Verdict("slower", "the risk does not fall with n, so check the tuning")
    if fit.rate.low > 0 and wins <= 0.05:
        advice = f"so check that the window does not shrink, or try n up to {size(4 * fit.n[-1])}"
        return Verdict("slower", f"a power law fits better than exp(-cn), {advice}")
    return Verdict(
        "inconclusive", f"noise hides which model fits, and {_more_seeds(evidence, 4)} may settle it"
    )
