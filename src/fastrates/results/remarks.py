"""What a reader should know about a row beyond its verdict, as codes with values."""

from collections.abc import Iterator

import numpy as np

from fastrates.results.evidence import FREQUENT_FALLBACK, Evidence
from fastrates.results.means import slope_weights
from fastrates.results.precision import estimated_counts, half_widths
from fastrates.results.verdicts import Remark, remark

LOG_POWERS = 0.2, 2.5
"""The sizes of the powers of log n that are offered as the cause of a miss."""
UNBOUNDED = 10**15


def remarks(evidence: Evidence, verdict: str) -> Iterator[Remark]:
    if evidence.series.skipped:
        return
    if evidence.fit and len(evidence.fit.n) > 2:
        yield from (_on_exponential if evidence.exponential else _on_power)(evidence, verdict)
    yield from _on_means(evidence)
    yield from _on_theory(evidence)
    yield from _on_running(evidence)


def _on_exponential(evidence: Evidence, verdict: str) -> Iterator[Remark]:
    assert evidence.fit
    if verdict == "agrees" and (wins := evidence.fit.exponential_wins()) < 0.95:
        yield remark("narrow_win", share=wins)


def _on_power(evidence: Evidence, verdict: str) -> Iterator[Remark]:
    """A slope can agree by accident, and miss for a plain reason."""
    assert evidence.fit
    fit, tolerance, miss = evidence.fit, evidence.tolerance, evidence.theory - evidence.rate.value
    if evidence.floor is not None or np.isnan(miss):
        return
    if verdict == "agrees":
        if evidence.rate.low <= 0:
            yield remark("may_not_fall")
        if max(fit.drift.low, -fit.drift.high) > 2 * tolerance:
            yield remark("bent", drift=fit.drift.value)
        if evidence.predicted_slope > evidence.exponent + tolerance:
            yield remark("predicted_slope", exponent=evidence.predicted_slope)
    least = evidence.known("least_exponent")
    if verdict in ("agrees", "faster") and least < evidence.exponent - tolerance and not evidence.forecast:
        yield remark("bias_may_bind", exponent=least)
    known = np.isfinite([evidence.known("greatest_exponent"), evidence.predicted_slope]).any()
    if verdict in ("slower", "faster", "inconclusive") and abs(miss) > evidence.rate.half + tolerance / 2:
        logs = np.log(fit.x)
        power = -miss / (slope_weights(fit.x) @ logs)
        lower, upper = map(fit.weights, fit.halves)
        # The logarithm has to account for the drift too.
        bends_alike = abs(fit.drift.value - power * (upper - lower) @ logs) <= fit.drift.half + tolerance / 2
        small = LOG_POWERS[0] <= abs(power) <= LOG_POWERS[1] and abs(miss) <= evidence.theory / 3
        if bends_alike and small and not known:
            yield remark("logarithm", power=power + evidence.series["log_power"])


def _on_means(evidence: Evidence) -> Iterator[Remark]:
    n = evidence.series.n
    if not np.isnan(evidence.mismatch):
        yield remark("self_check", ratio=evidence.mismatch)
    if evidence.widening:
        yield remark("approximation", error=evidence.approximation.max())
    if carried := [i for i in np.flatnonzero(evidence.firm & evidence.used) if _few_carry(evidence, i)]:
        yield remark("few_carry", n=n[carried[0]], sizes=len(carried))
    if (left_out := evidence.sparse & ~evidence.used).any():
        yield remark("left_out", n=n[left_out][0])
    if (zeros := (bounds := evidence.means.upper_bound) > 0).any():
        yield remark("only_zeros", n=n[zeros][0], bound=bounds[zeros][0])
    if evidence.fallbacks.max() > FREQUENT_FALLBACK:
        yield remark("fallbacks", share=evidence.fallbacks.max(), n=n[evidence.fallbacks.argmax()])


def _few_carry(evidence: Evidence, size: int) -> bool:
    """Whether so few replicates make up half of the mean that rarer, larger ones have probably been missed.

    Realised risks are skewed by nature, and the bootstrap allows for that. Conditional risks vary little
    unless rare samples of X carry them, and the tail is then much longer than it looks.
    """
    draws = evidence.draws[size]
    few = min((len(draws) + 10) // 20, 200 if evidence.conditional else 1)
    return few > 0 and np.partition(draws, -few)[-few:].sum() > draws.sum() / 2


def _on_theory(evidence: Evidence) -> Iterator[Remark]:
    series = evidence.series
    if evidence.metric != "excess_risk" or not evidence.counts.any():
        return
    if series.landmarks:
        yield remark("position", position=np.nanmean(series.position_of(evidence.means.value)))
    if evidence.floor is not None and abs(evidence.theory - evidence.exponent) > 2 * evidence.tolerance:
        yield remark("few_cells", exponent=evidence.exponent)
    if (edges := series["oracle_edge"]).any():
        yield remark("oracle_edge", name=series.entry["oracle"], sizes=np.count_nonzero(edges))
    if series["log_power"] and evidence.fit and not evidence.exponential:
        yield remark("with_logarithm", exponent=evidence.exponent, power=series["log_power"])
    if evidence.exponential and np.isfinite(series["exact_decay"]):
        yield remark("c_limit", c=series["exact_decay"])


def _on_running(evidence: Evidence) -> Iterator[Remark]:
    series = evidence.series
    if failed := series.total("failures").sum():
        yield remark("failures", failed=failed, tried=failed + np.isfinite(series.draws("excess_risk")).sum())
    # Format 1 has whole jobs that failed, and no count of their replicates.
    pending = (series["status"] == "pending") | ((series["status"] == "failed") & (series["failures"] == 0))
    if pending.any():
        yield remark("partial", done=np.sum(~pending), jobs=pending.size)
    if evidence.metric == "excess_risk":
        if warned := series.total("warnings").sum():
            yield remark("warnings", count=warned, text=series["warning"])
        if not pending.any():
            yield from _on_precision(evidence)


def _on_precision(evidence: Evidence) -> Iterator[Remark]:
    """What it would take to finish a row that met its cap."""
    series, study, sizes = evidence.series, evidence.series.rows.study, evidence.firm & evidence.used
    if "precision" not in study or not sizes.any() or series.total("wanted").max() < study["replicates"]:
        return
    fit = evidence.fit or evidence.firm_fit
    assert fit
    if (reached := half_widths(fit.means, fit.n, evidence.exponential).max()) <= study["precision"]:
        return
    sizes = np.isin(series.n, fit.n)
    seconds, counts = series.mean("seconds")[sizes].clip(1e-6), evidence.counts[sizes]
    wanted = (study["precision"], UNBOUNDED, evidence.exponential, evidence.conditional)
    needed = np.array(estimated_counts(fit.n, evidence.variations[sizes], seconds, *wanted))
    # Where heavy tails widen the interval beyond what the variances say, go by the interval.
    if (needed <= counts).all():
        needed = np.ceil(counts * (reached / study["precision"]) ** 2)
    more = (needed - counts).clip(0) @ seconds
    yield remark(
        "capped", reached=reached, precision=study["precision"], replicates=needed.max(), seconds=more
    )
