"""What a reader should know about a row beyond its verdict, as codes with values."""

from collections.abc import Iterator

import numpy as np

from fastrates.arrays import Floats
from fastrates.results.advice import advice
from fastrates.results.evidence import FREQUENT_FALLBACK, Evidence
from fastrates.results.verdicts import DECISIVE, Remark, remark

GREATEST_LOG_POWER = 2.5
"""The greatest power of log n that is offered as the cause of a miss."""
NO_LOG_POWER = 0.05
"""A power nearer to 0 than this is no logarithm at all, as where one was expected in vain."""


def remarks(row: Evidence, ground: str) -> Iterator[Remark]:
    """Those on a row whose verdict has this ground."""
    if ground == "no_member":
        return
    if row.is_absent:
        yield remark("no_probabilities")
    elif ground == "no_exponent" and row.is_risk:
        yield remark("set_expect")
    if not row.pending.any():
        yield from advice(row, ground)
    if ground == "exponential_wins" and row.wins < DECISIVE:
        yield remark("narrow_win", share=row.wins)
    if row.floor is None:
        yield from _on_power(row, ground)
    yield from _on_means(row)
    if row.is_risk and row.counts.any():
        yield from _on_theory(row)
    yield from _on_running(row)


def _on_power(row: Evidence, ground: str) -> Iterator[Remark]:
    """A slope can agree by accident, and miss for a plain reason."""
    if ground == "above" and row["hardness"] == "easier" and row.source != "expect":
        yield remark("easy_family")
    if ground == "within":
        if abs((drift := row.standing.fit.drift).value) - drift.half > 2 * row.tolerance:
            yield remark("bent", drift=drift.value)
        if row.predicted_slope > row.exponent + row.tolerance:
            yield remark("predicted_slope", exponent=row.predicted_slope)
    if ground in ("above", "below", "bends", "too_wide"):
        yield from _on_logarithm(row)


def _on_logarithm(row: Evidence) -> Iterator[Remark]:
    """The power of log n that accounts for a small miss and a measured bend, if no other cause is known."""
    ends = row["least_exponent"], row["greatest_exponent"], row.predicted_slope
    if any(abs(end - row.exponent) > row.tolerance for end in ends) or row["window_growth"] == 1:
        return
    fit, miss = row.standing.fit, row.theory - row.rate.value
    logs, drift = np.log(fit.x), fit.drift
    power = row.log_power - miss / (fit.weights() @ logs)
    # The drift has to differ from that of a plain power law, and to be that of the logarithm.
    bends_alike = abs(drift.value - power * fit.drift_weights @ logs) <= drift.half < abs(drift.value)
    is_small = row.rate.half + row.tolerance / 2 < abs(miss) <= row.theory / 3
    if is_small and (abs(power) < NO_LOG_POWER or (bends_alike and 0 < power <= GREATEST_LOG_POWER)):
        yield remark("logarithm", power=power)


def _on_means(row: Evidence) -> Iterator[Remark]:
    if not np.isnan(row.mismatch):
        yield remark("self_check", ratio=row.mismatch)
    if row.widening:
        yield remark("approximation", error=row.approximation.max())
    if carried := [
        row.n[i] for i in np.flatnonzero(row.fittable & row.used) if _few_carry(row.draws[i], row.conditional)
    ]:
        yield remark("few_carry", n=carried[0], others=len(carried) - 1)
    elif row.conditional and row.exponential:
        # So many replicates make the true standard error of a mean a quarter of it. Fewer can look tame, and
        # still have missed most of the mean.
        wanted = 16 * (row.means.value.clip(1e-300) ** -row["design_spread"] - 1)
        if (short := row.used & (row.counts < wanted)).any():
            yield remark("rare_designs", n=row.n[short][-1], wanted=float(f"{wanted[short][-1]:.1g}"))
    if len(left_out := row.n[row.sparse & ~row.used]):
        yield remark("left_out", n=left_out[0])
    if (zeros := row.means.upper_bound > 0).any():
        yield remark("only_zeros", n=row.n[zeros][0], bound=row.means.upper_bound[zeros][0])
    if (share := row.fallbacks.max()) > FREQUENT_FALLBACK:
        yield remark("fallbacks", share=share, n=row.n[row.fallbacks.argmax()])


def _few_carry(draws: Floats, conditional: bool) -> bool:
    """Whether so few replicates make up half of the mean that rarer, larger ones have probably been missed.

    Realised risks are skewed by nature, and the bootstrap allows for that. Conditional risks vary little
    unless rare samples of X carry them, and the tail is then much longer than it looks.
    """
    few = min((len(draws) + 10) // 20, 200 if conditional else 1)
    return few > 0 and np.partition(draws, -few)[-few:].sum() > draws.sum() / 2


def _on_theory(row: Evidence) -> Iterator[Remark]:
    if row.series.landmarks:
        yield remark("position", position=np.nanmean(row.position))
    if row.floor is not None and abs(row.theory - row.exponent) > 2 * row.tolerance:
        yield remark("few_cells", exponent=row.exponent)
    if len(edges := row.n[row["oracle_edge"] != 0]):
        yield remark("oracle_edge", name=row.series.entry["oracle"], n=edges[0], others=len(edges) - 1)
    if row.log_power and row.fit and not row.exponential:
        yield remark("with_logarithm", exponent=row.exponent, power=row.log_power)
    if row.exponential and np.isfinite(row["exact_decay"]):
        yield remark("c_limit", c=row["exact_decay"])


def _on_running(row: Evidence) -> Iterator[Remark]:
    if row.failed.any():
        yield remark("failures", failed=row.failed.sum(), tried=row["wanted"].sum(), cause=row["failure"])
        if row.fit and not row.exponential:
            # A replicate may fail just where it would have done badly. Where a metric has no bound, a failed
            # one is taken to have at most a hundred times the largest value that was seen.
            worst = np.nan_to_num(row.means.greatest, posinf=100 * np.concatenate(row.draws).max())
            share = row.failed / (row.failed + row.counts).clip(1)
            least = (1 - share) * row.means.value
            ends = row.fit.weights() * np.log([least[row.used], (least + share * worst)[row.used]])
            yield remark("failures_could_move", low=ends.min(axis=0).sum(), high=ends.max(axis=0).sum())
    if row.pending.any():
        yield remark("partial", done=np.sum(~row.pending), jobs=row.pending.size)
    if row.is_risk and (warned := row["warnings"].sum()):
        yield remark("warnings", count=warned, text=row["warning"])
