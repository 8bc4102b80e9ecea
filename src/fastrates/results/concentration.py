"""The constants of Theorem 1, P(|η̂(x) − η(x)| ≥ δ) ≤ C₁ exp(−C₂ a_n δ²), fitted to the recorded errors."""

import numpy as np

from fastrates.arrays import Floats
from fastrates.results.series import Series

FEWEST_BEYOND = 10
"""The tail is followed only as far as this many errors lie beyond."""
MOST_ERRORS = 100_000
"""The replicates at each n that are read."""
TOGETHER = 4
"""The largest ratio between the means of a_n (η̂ − η)² at two sample sizes."""


def theorem_applies(series: Series) -> bool:
    """Whether the row is a local polynomial with the bandwidth of Theorem 1. Format 1 tells only its name."""
    applies = series["theorem_1"]
    return series.entry.get("name") == "local_polynomial" if np.isnan(applies) else bool(applies)


def scaled_errors(series: Series, point: int) -> Floats:
    """a_n (η̂ − η)² at one of the chosen points, of shape (n, draws)."""
    part = {"point": slice(point, point + 1), "replicate": slice(1 + MOST_ERRORS // len(series["seed"]))}
    errors = series.rows.read("pointwise_error", series.at, **part)
    return series["a_n"][:, None] * errors.reshape(len(series.n), -1) ** 2


def tail(errors: Floats) -> tuple[Floats, Floats]:
    """Thresholds, and the share of the errors at or beyond each, evenly spaced in the log of that share."""
    errors = errors[~np.isnan(errors)]
    if len(errors) < 4 * FEWEST_BEYOND:
        return np.empty(0), np.empty(0)
    shares = np.geomspace(1, FEWEST_BEYOND / len(errors), 40)
    return np.quantile(errors, 1 - shares), shares


def fit_concentration(series: Series, point: int) -> tuple[float, float]:
    """With all n pooled, C₂ is the slope of the log tail beyond the median, and C₁ lifts it to a bound.

    Both are NaN where the theorem does not apply, or where the tails do not fall together.
    """
    if not theorem_applies(series):
        return np.nan, np.nan
    errors = scaled_errors(series, point)
    thresholds, shares = tail(errors.ravel())
    known, outer = np.ma.masked_invalid(errors), shares <= 0.5
    levels, spreads = known.mean(axis=1).compressed(), known.std(axis=1).compressed()
    # Errors that never vary have no tail.
    has_tail = len(set(thresholds[outer])) > 1 and (spreads > 1e-9 * levels).all()
    if not has_tail or levels.max() > TOGETHER * levels.min():
        return np.nan, np.nan
    c2 = -np.polyfit(thresholds[outer], np.log(shares[outer]), 1)[0]
    return np.exp(min(700, max(np.log(shares) + c2 * thresholds))), c2
