"""Whether the realised values of a metric bear out the conditional ones, which have the same mean.

Realised risks are skewed and often zero, so their mean usually lies a little below the truth and now and then
far above it. A t-test would take either for a fault. Each side therefore has a test of its own, on the ratios
R of realised values to the conditional mean, which are never negative and average 1:

    too high   Π(1 + λ(R − 1)) has a mean of at most 1 for 0 ≤ λ ≤ 1, so Markov's inequality bounds it
    too low    P(mean R ≤ 1 − t) ≤ exp(−N t²/(2 E R²)), with a generous value for E R²

Both run at each n, and on all n together.
"""

from typing import NamedTuple

import numpy as np

from fastrates.results.means import Draws, block_sums, variation

FALSE_ALARM = 1e-5
SLACK = 0.01
"""The relative error that the approximations behind a conditional value may have."""
FEWEST_FOR_SHAPE = 30
"""With fewer nonzero values, all that is known of E R² is that a risk is bounded."""
UNSEEN_TAIL = 4
"""E R² is taken to be this many times what the replicates show."""
_STAKES = 0.9 * 0.5 ** np.arange(10)


class ValuesInUse(NamedTuple):
    """Those that means and rates use: conditional ones if they pass the self-check, else realised ones."""

    draws: Draws
    conditional: bool = False
    mismatch: float = np.nan
    """The realised mean over the conditional one, if they differ beyond chance."""


def choose_basis(realised: Draws, conditional: Draws | None, greatest: float = 1) -> ValuesInUse:
    """The conditional values, if there are any and they pass the check. Otherwise the realised ones.

    `greatest` is the most that one value can be.
    """
    if conditional is None or all(np.isnan(row).all() for row in conditional):
        return ValuesInUse(realised)
    # A replicate that has only a realised value keeps it, which is as unbiased.
    filled = [
        np.where(np.isnan(row), real, row) if np.isnan(row).any() else row
        for real, row in zip(realised, conditional, strict=True)
    ]
    mismatch = _mismatch(realised, filled, greatest)
    return ValuesInUse(filled, True) if np.isnan(mismatch) else ValuesInUse(realised, False, mismatch)


def _mismatch(realised: Draws, conditional: Draws, greatest: float) -> float:
    sizes = []
    for real, expected in zip(realised, conditional, strict=True):
        if (sound := ~np.isnan(real)).any():
            real, mean = real[sound], max(expected[sound].mean(), 1e-200)
            blocks = np.divide(*block_sums(real, 1024)) / mean
            gain = np.log1p(_STAKES[:, None] * (blocks / (1 + SLACK) - 1)).sum(axis=1)
            second_moment = np.clip(greatest / mean, 1, 1e200)
            if np.count_nonzero(real) >= FEWEST_FOR_SHAPE:
                second_moment = min(second_moment, UNSEEN_TAIL * (1 + variation(real) ** 2))
            sizes.append((real.mean() / mean, gain, len(real) / second_moment))
    ratio, gain, precision = map(np.array, zip(*sizes, strict=True))
    # The last entry of each is that of all n together.
    pooled = np.average(ratio, weights=precision)
    high = np.vstack([gain, gain.sum(axis=0)]).max(axis=1) - np.log(len(_STAKES))
    low = np.r_[precision, precision.sum()] * (1 - SLACK - np.r_[ratio, pooled]).clip(0) ** 2 / 2
    evidence = np.maximum(high, low)
    return (
        np.nan if evidence.max() < np.log(2 * len(evidence) / FALSE_ALARM) else ratio[evidence[:-1].argmax()]
    )
