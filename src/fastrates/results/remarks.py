"""What a reader should know about a row beyond its verdict."""

from collections.abc import Iterator

import numpy as np

from fastrates.results.evidence import Evidence
from fastrates.results.verdicts import size

FREQUENT_FALLBACK = 0.05


def remarks(evidence: Evidence, verdict: str) -> Iterator[str]:
    series = evidence.series
    if series.skipped:
        return
    if verdict == "agrees":
        yield from _doubts(evidence)
    if (left_out := evidence.sparse & ~evidence.used).any():
        yield f"the fit leaves out n from {size(series.n[left_out][0])} up, for too few nonzero risks"
    if (zeros := (bounds := series.upper_bound(evidence.metric)) > 0).any():
        n, bound = size(series.n[zeros][0]), bounds[zeros][0]
        yield f"with only zeros at n = {n}, the mean there is below {bound:.2g}"
    fallbacks = np.nan_to_num(series.mean("fallback_share"))
    if fallbacks.max() > FREQUENT_FALLBACK:
        yield f"{fallbacks.max():.0%} of the fits fell back at n = {size(series.n[fallbacks.argmax()])}"
    if "floor" in series.values and evidence.metric == "excess_risk" and evidence.counts.any():
        yield f"it stands at {np.nanmean(series.position):z.2f} from the floor (0) to chance (1)"
        if abs(evidence.theory - (limit := series.exponent("excess_risk"))) > 2 * evidence.tolerance:
            yield f"the cells are so few that the floor's slope is far from its limit of {limit:.3f}"
    done = np.array([status.startswith("done") for status in series["status"].flat])
    if not done.all():
        yield f"partial, from {done.sum()} of {len(done)} jobs"


def _doubts(evidence: Evidence) -> Iterator[str]:
    """A slope can agree by accident."""
    assert evidence.fit
    if evidence.exponential:
        if (wins := evidence.fit.exponential_wins()) < 0.95:
            yield f"the exponential wins in only {wins:.0%} of the resamples, so more seeds would make sure"
        return
    rate, drift, tolerance = evidence.fit.rate, evidence.fit.drift, evidence.tolerance
    if rate.low <= 0:
        yield "the risk may not fall at all"
    if max(drift.low, -drift.high) > 2 * tolerance and "floor" not in evidence.series.values:
        yield f"the curve is far from straight, with a drift of {drift.value:.2f}"
    if abs(evidence.limit - evidence.theory) > tolerance:
        yield f"the predicted slope goes on to {evidence.limit:z.2f}"
