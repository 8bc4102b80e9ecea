"""The verdict on a rate, with its ground as a code and values.

What is known comes first: a tuning that levels off or cannot reach the exponent, then a predicted curve that
tracks the measurements. Where only the curve is known, the verdict speaks of the measured sizes, and a slope
that may still be falling gets no credit.
"""

from math import inf, isnan, log
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastrates.results.evidence import Evidence
from fastrates.results.fits import Fit
from fastrates.results.means import FEWEST_NONZERO
from fastrates.study.limits import SAMPLE_SIZE

FAILING = 0.01
"""The share of a row's replicates that may fail. At a single n it is ten times that."""
FLAT = 0.02
"""A curve whose slope is within this of zero, and surely within twice this, has stopped falling."""
SLOWING = 0.15
"""The share by which c may fall between the halves of a curve that is not known to be exponential."""
ONE_SIDED = 1.645 / 1.96
FURTHER = 100
"""How many times the largest measured n a reason suggests."""

Remark: TypeAlias = dict[str, Any]
"""A `code`, and the values that its sentence needs."""


class Verdict(NamedTuple):
    verdict: str
    ground: Remark
    limit: float = np.nan
    """Where the error levels off, if that is known."""


def remark(code: str, **values: Any) -> Remark:
    return {"code": code} | {name: np.asarray(value).item() for name, value in values.items()}


def _verdict(verdict: str, code: str, **values: Any) -> Verdict:
    return Verdict(verdict, remark(code, **values), values.get("limit", np.nan))


def judge(evidence: Evidence) -> Verdict:
    series, fit = evidence.series, evidence.fit
    if series.skipped:
        return _verdict("skipped", "no_member", why=series.skipped.rstrip("."))
    if not evidence.counts.any() and any(status.startswith("done") for status in series["status"].flat):
        return _verdict("no_theory", "no_probabilities")
    failed = series.total("failures")
    tried = failed + evidence.counts
    if failed.sum() > FAILING * tried.sum() or (failed > 10 * FAILING * tried).any():
        return _verdict("inconclusive", "too_many_failures")
    if cause := evidence.known("lasting_cause"):
        limit = {} if isnan(evidence.known("known_limit")) else {"limit": evidence.known("known_limit")}
        return _verdict("levels_off", f"lasting_{cause}", **limit)
    if flat := _flat(evidence):
        return flat
    if isnan(evidence.theory):
        return _verdict(
            "no_theory", "no_exponent" if evidence.metric == "excess_risk" else "no_such_exponent"
        )
    if (sizes := np.count_nonzero(evidence.counts)) < 3:
        return _verdict("inconclusive", "few_sizes", sizes=sizes)
    if fit is None or len(fit.n) < 3:
        return _too_sparse(evidence)
    return (_judge_exponential if evidence.exponential else _judge_power)(evidence, fit)


def _flat(evidence: Evidence) -> Verdict | None:
    """A curve that has stopped falling, unless it is known to converge or the theory is as flat."""
    fit = evidence.firm_fit
    if evidence.converges or evidence.theory <= 4 * FLAT:
        return None
    if not fit or len(fit.n) < 3 or evidence.sparse.any():
        return None
    upper = fit.rate_on(fit.halves[1])
    if abs(upper.value) > FLAT or abs(upper.value) + upper.half > 2 * FLAT:
        return None
    return _verdict("levels_off", "flat", n=fit.n[fit.halves[1]][0], limit=np.exp(fit.means.value[-1]))


def _too_sparse(evidence: Evidence) -> Verdict:
    if not any(row.any() for row in evidence.draws):
        return _verdict("inconclusive", "all_zero")
    first = evidence.sparse.argmax()
    nonzero = np.count_nonzero(evidence.draws[first])
    needed = evidence.counts[first] * 4 * FEWEST_NONZERO / max(nonzero, 1)
    counts = {"nonzero": nonzero, "fewest": FEWEST_NONZERO, "replicates": needed}
    return _verdict("inconclusive", "sparse", n=evidence.series.n[first], **counts)


def _judge_power(evidence: Evidence, fit: Fit) -> Verdict:
    """What the tuning and the prediction say of the end overrules the measured rate."""
    rate, theory, tolerance = evidence.rate, evidence.theory, evidence.tolerance
    band = {"theory": theory, "tolerance": tolerance}
    ceilings = {"tuning": evidence.known("greatest_exponent"), "prediction": evidence.predicted_slope}
    for source, ceiling in ceilings.items():
        if ceiling < evidence.exponent - tolerance:
            verdict = "inconclusive" if rate.low > theory + tolerance else "slower"
            return _verdict(verdict, f"slow_{source}", exponent=ceiling, **band)
    if evidence.series["window_growth"] == 1 and isnan(evidence.known("known_limit")):
        return _verdict("inconclusive", "bias_unseen")
    measured, least = _by_rate(evidence, fit, band), evidence.known("least_exponent")
    if (
        measured.verdict != "slower"
        and np.fmax(least, evidence.predicted_slope) < evidence.exponent - tolerance
    ):
        return _verdict("inconclusive", "bias_may_bind", exponent=least)
    return measured


def _by_rate(evidence: Evidence, fit: Fit, band: dict[str, Any]) -> Verdict:
    rate, theory, tolerance = evidence.rate, evidence.theory, evidence.tolerance
    distance, above = abs(rate.value - theory), rate.value > theory
    if distance + rate.half <= tolerance:
        return _unsettled(evidence, fit) or _verdict("agrees", "within", **band)
    if distance - rate.half <= tolerance:
        # The interval has to fit between the true rate and the nearer end of the tolerance. While it still
        # holds the theory, the estimate says little about that room.
        room = tolerance / 2 if distance < rate.half else max(abs(tolerance - distance), tolerance / 4)
        return _verdict("inconclusive", "straddles", **_remedy(evidence, fit, min(room, tolerance)), **band)

    band = band | {"above": above}
    if (forecast := evidence.forecast) and not evidence.series["log_power"]:
        outside = np.abs(forecast.slopes - evidence.exponent) > tolerance
        if not outside[-1]:
            settled = forecast.n[np.flatnonzero(np.r_[True, outside])[-1]]
            return _verdict("preasymptotic", "predicted", n=max(settled, 2 * fit.n[-1]), **band)
        if above and evidence.predicted_slope > theory:
            return _verdict("faster", "fast_prediction", exponent=evidence.predicted_slope, **band)
    return _by_drift(evidence, fit, band)


def _further(fit: Fit) -> float:
    return FURTHER * fit.n[-1]


def _unsettled(evidence: Evidence, fit: Fit) -> Verdict | None:
    """Withhold credit from a slope that falls by over twice the tolerance across the sizes.

    Where the error is known to converge, that fall has to be measured. Where only the curve is known, it
    has to be ruled out, and a slope that rises through the theory does not agree with it either. A floor
    bends the curve by itself, and a right tuning tells where the slope ends.
    """
    settles = abs(evidence.predicted_slope - evidence.exponent) <= evidence.tolerance
    if evidence.floor is not None or evidence.rightly_tuned or settles:
        return None
    fall, most, slopes = fit.fall, 2 * evidence.tolerance, fit.local_slopes()[0]
    moved = {"first": slopes[0], "last": slopes[-1], "n": _further(fit)}
    if fall.value > most and fall.low > 0:
        return _verdict("inconclusive", "moving", **moved)
    if evidence.converges:
        return None
    # A slope may rise before it falls. Two neighbouring sizes see only a part of that fall.
    if (lows := fit.falls_to_last()[1]).max() > 0.75 * most:
        return _verdict("inconclusive", "moving", **moved | {"first": slopes[lows.argmax()]})
    # A bend that has only just begun is several times as deep at the last size as it looks on the last step.
    latest, earlier = slopes[-2] - slopes[-1], slopes[0] - slopes[-2]
    if lows[-1] > 0 and latest > max(most / 4, 2 * earlier):
        return _verdict("inconclusive", "moving", **moved | {"first": slopes[-2]})
    if fall.high < -most and evidence.rate.value < evidence.theory + evidence.tolerance:
        return _verdict("inconclusive", "moving", **moved)
    if (possible := max(f.value + ONE_SIDED * f.half for f in (fall, fit.late_fall))) > most:
        return _verdict("inconclusive", "may_be_falling", fall=possible, **_remedy(evidence, fit))
    return None


def _remedy(evidence: Evidence, fit: Fit, needed: float = inf) -> dict[str, float]:
    """What brings the rate's half-width under `needed`, and lets a curve alone rule out a falling slope."""
    most, half = 2 * evidence.tolerance, evidence.rate.half + 1e-12
    for fall in () if evidence.converges else (fit.fall, fit.late_fall):
        room = most / 2 if fall.low < 0 else max(most - fall.value, most / 4)
        needed = min(needed, half * room / (ONE_SIDED * fall.half + 1e-12))
    precision = 0.8 * min(needed, half)
    # The key `precision` speaks of the excess risk alone.
    return (
        {"precision": precision} if evidence.metric == "excess_risk" else {"times": (half / precision) ** 2}
    )


def _by_drift(evidence: Evidence, fit: Fit, band: dict[str, Any]) -> Verdict:
    """A rate beyond the tolerance, which no prediction accounts for."""
    theory, tolerance, side = evidence.theory, evidence.tolerance, 1 if band["above"] else -1
    drift, further = fit.drift, _further(fit)
    approaching = max(side * drift.low, side * drift.high) < 0
    if evidence.rightly_tuned:
        verdict, code = ("preasymptotic", "tuned") if approaching else ("inconclusive", "tuned_but_apart")
        return _verdict(verdict, code, n=further, **band)
    if approaching:
        end, upper = fit.destination(), fit.rate_on(fit.halves[1])
        if theory - tolerance <= end.low and end.high <= theory + tolerance:
            return _verdict("preasymptotic", "dying_drift", slope=end.value, n=further, **band)
        if upper.high < theory - tolerance and band["above"]:
            return _verdict("slower", "fallen_through", slope=upper.value, n=further, **band)
        # The drift matters if it would close the gap by the largest n that a study can have.
        gap = side * (upper.value - theory) - tolerance
        reach = abs(drift.value) / fit.stride * (log(SAMPLE_SIZE) - fit.x[fit.halves[1]].mean())
        ends_beyond = min(side * (end.low - theory), side * (end.high - theory)) > tolerance
        if gap < reach and not ends_beyond:
            return _verdict("inconclusive", "approaching", drift=drift.value, n=further, **band)
    if band["above"] and (ceiling := evidence.known("greatest_exponent")) <= evidence.exponent + tolerance:
        return _verdict("inconclusive", "above_its_noise", exponent=ceiling, n=further, **band)
    if band["above"] and (unsettled := _unsettled(evidence, fit)):
        return unsettled
    if abs(fit.fall.value) <= tolerance:
        code = "steady"
    elif drift.low < 0 < drift.high:
        code = "noisy_drift"
    else:
        code = "short_drift" if approaching else "receding"
    return _verdict("faster" if band["above"] else "slower", code, drift=drift.value, **band)


def _judge_exponential(evidence: Evidence, fit: Fit) -> Verdict:
    wins, rate = fit.exponential_wins(), evidence.rate
    if (growth := evidence.series["window_growth"]) < 1:
        return _verdict("slower", "shrinking_window")
    if rate.high <= 0:
        return _verdict("slower", "not_falling")
    if rate.low > 0 and wins <= 0.05:
        return _verdict("slower", "power_wins", n=4 * fit.n[-1])
    if rate.low <= 0 or wins <= 0.5:
        return _verdict("inconclusive", "either_model")
    # exp(−c·n^0.7) also beats a power law, and so does an exponential that levels off.
    if not (growth == 1 and evidence.converges) and fit.drift.low < -SLOWING * rate.value:
        return _verdict("inconclusive", "decay_slows", n=4 * fit.n[-1])
    return _verdict("agrees", "exponential_wins")
