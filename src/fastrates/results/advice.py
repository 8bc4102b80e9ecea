"""The step that would settle a row, with its price in fits and in CPU time."""

from collections.abc import Iterator

import numpy as np

from fastrates.results.evidence import Evidence
from fastrates.results.precision import MARGIN, estimated_counts, half_widths
from fastrates.results.verdicts import Remark, remark

FURTHER = np.array([4, 16])
"""The further sizes that are advised, in multiples of the largest one."""
UNBOUNDED = 10**15


def advice(row: Evidence, ground: str) -> Iterator[Remark]:
    """For a row that has finished, and whose verdict has this ground."""
    seconds, study = np.nan_to_num(row.series.mean("seconds")).clip(1e-6), row.series.rows.study
    precision, replicates = study.get("precision"), row["wanted"].max()
    is_open = ground in ("holds_theory", "too_wide")
    if is_open and (shrinkage := row.standing.shrinkage) < 1:
        times = MARGIN / shrinkage**2
        price = {"fits": (times - 1) * row.counts.sum(), "seconds": (times - 1) * row.counts @ seconds}
        # The key `precision` speaks of the excess risk alone.
        if row.is_risk and precision != "verdict":
            yield remark("ask_for_verdict", **price)
        else:
            yield remark("more_replicates", replicates=times * replicates, **price)
    elif is_open or ground in ("bends", "may_slow", "power_wins", "unclear_decay"):
        *_, before, last = np.flatnonzero(row.used)
        growth = np.log(seconds[last] / seconds[before]) / np.log(row.n[last] / row.n[before])
        cost = row.counts[last] * seconds[last] * np.sum(FURTHER ** growth.clip(1, 3))
        yield remark(
            "larger_n", n=FURTHER[-1] * row.n[last], fits=len(FURTHER) * row.counts[last], seconds=cost
        )
    if row.is_risk and replicates >= study["replicates"] and isinstance(precision, float):
        yield from _on_cap(row, precision, seconds)


def _on_cap(row: Evidence, precision: float, seconds: np.ndarray) -> Iterator[Remark]:
    """What it would take to finish a row that met its cap."""
    fit = row.fit or row.power_fit
    if not fit or (reached := half_widths(fit.means, fit.n, row.exponential).max()) <= precision:
        return
    sizes = np.isin(row.n, fit.n)
    seconds, counts = seconds[sizes], row.counts[sizes]
    needed = np.array(
        estimated_counts(
            fit.n, row.variations[sizes], seconds, precision, UNBOUNDED, row.exponential, row.conditional
        )
    )
    # Where heavy tails widen the interval beyond what the variances say, go by the interval.
    if (needed <= counts).all():
        needed = np.ceil(counts * (reached / precision) ** 2)
    more = (needed - counts).clip(0) @ seconds
    cap = np.ceil(needed.max() / len(row["seed"]))
    yield remark("capped", reached=reached, precision=precision, replicates=cap, seconds=more)
