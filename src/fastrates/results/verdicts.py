"""The verdict on a rate, as one ordered table of grounds. The first ground that holds decides.

Each ground is a function. It returns the values that its sentence needs, or nothing if it does not hold. Its
docstring is its line in docs/verdicts.md.

A verdict of scope `limit` says how the curve ends, and rests on a tuning, a prediction or a floor. One of
scope `range` says only what the curve does at the measured sizes.
"""

from collections.abc import Callable
from math import isnan
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastrates.metrics import METRICS
from fastrates.results.evidence import Evidence
from fastrates.results.means import FEWEST_NONZERO

FAILING = 0.01
"""The share of a row's replicates that may fail. At a single n it is ten times that."""
SLOWING = 0.15
"""The share by which c may fall between the halves of a curve that is not known to be exponential."""
DECISIVE = 0.95
"""The share of the resamples in which a power law has to beat exp(−cn)."""

Remark: TypeAlias = dict[str, Any]
"""A `code`, and the values that its sentence needs."""


class Ground(NamedTuple):
    """A line of the table. A value `scope` that its test returns replaces the usual scope."""

    verdict: str
    scope: str
    test: Callable[[Evidence], Any]


GROUNDS: dict[str, Ground] = {}


def remark(code: str, **values: Any) -> Remark:
    return {"code": code} | {name: np.asarray(value).item() for name, value in values.items()}


def judge(row: Evidence) -> tuple[str, str, Remark]:
    """The verdict, its scope and its ground."""
    band = {"theory": row.theory, "tolerance": row.tolerance} if np.isfinite(row.theory) else {}
    for code, (verdict, scope, test) in GROUNDS.items():
        if found := test(row):
            values = found if isinstance(found, dict) else {}
            return verdict, values.pop("scope", scope), remark(code, **values, **band)
    raise AssertionError("the last ground always holds")


def _ground(verdict: str, scope: str = "range") -> Callable[[Callable[[Evidence], Any]], Any]:
    return lambda test: GROUNDS.setdefault(test.__name__, Ground(verdict, scope, test))


def _scope(is_proven: Any) -> dict[str, Any]:
    return {"scope": "limit" if is_proven else "range"}


@_ground("skipped", "")
def no_member(row: Evidence) -> Any:
    """The family has no member with this α, β and d."""
    return row.series.skipped and {"why": row.series.skipped.rstrip(".")}


@_ground("inconclusive")
def too_many_failures(row: Evidence) -> Any:
    """Over 1% of the replicates failed, or over 10% at one n."""
    tried = row["wanted"].sum(axis=1) if row.is_absent else row.failed + row.counts
    return row.failed.sum() > FAILING * tried.sum() or (row.failed > 10 * FAILING * tried).any()


@_ground("levels_off", "limit")
def lasting_error(row: Evidence) -> Any:
    """The tuning or the training sample leaves an error that no n removes."""
    limit = {} if isnan(row["known_limit"]) else {"limit": row["known_limit"]}
    return row["lasting_cause"] and not row.is_absent and {"cause": row["lasting_cause"], **limit}


@_ground("levels_off")
def flat(row: Evidence) -> Any:
    """The error is not known to converge. Its rate on the upper half is below 0.04 and the tolerance, or its
    interval holds 0 and stays below 0.25 and half the theory.
    """
    should_fall = row.metric in METRICS or row.theory > 0
    judged = should_fall and not row.converges and row.fittable.sum() > 2 and not row.sparse.any()
    return judged and row.standing.is_flat and {"level": row.means.value[row.fittable][-1]}


@_ground("no_theory")
def no_exponent(row: Evidence) -> Any:
    """There is no exponent to compare with, or the rule gives no values of this metric."""
    return isnan(row.theory) or row.is_absent


@_ground("inconclusive")
def few_sizes(row: Evidence) -> Any:
    """Fewer than 3 sizes have results."""
    return (sizes := np.count_nonzero(row.counts)) < 3 and {"sizes": sizes}


@_ground("inconclusive")
def sparse(row: Evidence) -> Any:
    """A size that the fit needs has fewer than 5 nonzero replicates."""
    first = row.sparse.argmax()
    nonzero = np.count_nonzero(row.draws[first] > 0)
    needed = row.counts[first] * 4 * FEWEST_NONZERO / max(nonzero, 1)
    values = {"n": row.n[first], "nonzero": nonzero, "fewest": FEWEST_NONZERO, "replicates": needed}
    return (row.fit is None or len(row.fit.n) < 3) and values


@_ground("slower", "limit")
def shrinking_window(row: Evidence) -> Any:
    """The theory is exponential, and the rule's window shrinks."""
    return row.exponential and row["window_growth"] < 1


@_ground("slower")
def power_wins(row: Evidence) -> Any:
    """The theory is exponential. The risk rises, or a power law fits better in 95% of the resamples."""
    return row.exponential and (row.rate.high <= 0 or (row.rate.low > 0 and row.wins <= 1 - DECISIVE))


@_ground("inconclusive")
def unclear_decay(row: Evidence) -> Any:
    """The theory is exponential. Either c may be 0, or exp(−cn) fits better in at most half the resamples, or
    nothing proves the decay and c may fall by over 15% between the halves.
    """
    # exp(−c·n^0.7) also beats a power law, and so does an exponential that levels off.
    slows = row.fit and row.fit.drift.low < -SLOWING * row.rate.value and not row.decays
    return row.exponential and (row.rate.low <= 0 or row.wins <= 0.5 or slows)


@_ground("agrees")
def exponential_wins(row: Evidence) -> Any:
    """The theory is exponential. The scope is `limit` for a fixed window that is known to converge."""
    return row.exponential and _scope(row.decays)


@_ground("slower", "limit")
def slow_end(row: Evidence) -> Any:
    """The tuning or the prediction ends below the band, and the rate is not measured above it."""
    above = row.rate.low > row.theory + row.tolerance
    return row.ceiling < row.exponent - row.tolerance and not above and {"exponent": row.ceiling}


@_ground("inconclusive")
def may_slow(row: Evidence) -> Any:
    """The rate is not measured below the band, but the tuning or the prediction lets it end there."""
    least = np.fmin(np.fmax(row["least_exponent"], row.predicted_slope), row.ceiling)
    if row["window_growth"] == 1 and isnan(row["known_limit"]):
        least = 0  # a fixed window whose bias could not be measured
    return least < row.exponent - row.tolerance and not row.standing.is_below and {"exponent": least}


@_ground("preasymptotic", "limit")
def on_its_way(row: Evidence) -> Any:
    """The interval lies outside the band. But the prediction ends inside it, or the rule is rightly tuned and
    its slope drifts significantly toward the theory.
    """
    fit, forecast = row.standing.fit, row.forecast
    if not row.standing.is_outside or row.log_power:
        return None
    if forecast and not (outside := np.abs(forecast.slopes - row.exponent) > row.tolerance)[-1]:
        return {"n": max(forecast.n[np.flatnonzero(np.r_[True, outside])[-1]], 2 * fit.n[-1])}
    return row.rightly_tuned and fit.drift.value * np.sign(row.theory - row.rate.value) > fit.drift.half


@_ground("faster")
def above(row: Evidence) -> Any:
    """The interval lies above the band, and that of the upper half above the theory. The slope of the last
    step has not fallen significantly through the theory. The scope is `limit` if the prediction ends above
    the band too.
    """
    return row.standing.is_above and _scope(row.predicted_slope > row.exponent + row.tolerance)


@_ground("slower")
def below(row: Evidence) -> Any:
    """The interval lies outside the band. It, or that of the upper half, lies below the band, and the upper
    half has not surely risen into it.
    """
    return row.standing.is_below and {"upper": row.standing.fit.upper.value}


@_ground("inconclusive")
def bends(row: Evidence) -> Any:
    """The interval lies outside the band, and the drift is significant. Or nothing tells where the slope
    ends, and it changes significantly, by over twice the tolerance.
    """
    slopes = row.standing.fit.local_slopes()[0]
    first = max(slopes[:-1], key=lambda slope: abs(slope - slopes[-1]))
    return row.standing.bends and {"first": first, "last": slopes[-1]}


@_ground("agrees")
def within(row: Evidence) -> Any:
    """The interval lies in the band. If a floor, a right tuning or the prediction ends there too, the scope
    is `limit`. If not, a drift below minus twice the tolerance has to be ruled out with 95% confidence.
    """
    return row.standing.is_within and _scope(row.standing.end_is_known)


@_ground("consistent")
def holds_theory(row: Evidence) -> Any:
    """The interval holds the theory, and is at most twice the tolerance on each side. The drift is not
    significantly negative.
    """
    return row.standing.is_consistent and {"fall": max(0, row.standing.possible_fall)}


@_ground("inconclusive")
def too_wide(row: Evidence) -> Any:
    """None of the above."""
    return True
