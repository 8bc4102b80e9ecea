"""Choose the bins of a sweep by their estimated cost. The choice affects only speed and rounding.

Fine bins leave fewer points to scan at a window's edge, but cost more to list, to fill and to shift. The
estimate takes points and queries to be spread evenly over a box, so a sweep of crowded points passes a
larger n. Its constants are nanoseconds, as measured on one machine, and only their ratios matter.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastrates.arrays import Floats
from fastrates.smoothing.binning import Binning
from fastrates.smoothing.lanes import WIDTH
from fastrates.smoothing.summand import QueryWindows, Summand
from fastrates.smoothing.terms import SERIES_DEGREE, Term, bin_moments
from fastrates.smoothing.window import MOST_BINNED_FEATURES

MAX_UNROLLED = 250
"""More terms than this take too long to compile."""
STREAM_BATCHES = 8
"""How many batches to plan for, when all that is known is that more will come."""
SLOWDOWN = 8 / WIDTH
"""Narrower vectors slow a whole sweep by about this factor, and the other steps of a transform far less."""
MAX_BINS = 1 << 20
MAX_BIN_FLOATS = 1 << 23


class SweepPlan(NamedTuple):
    binning: Binning
    whole_bins: bool
    """Whether the bins that lie wholly inside a window add their moments."""
    group: int
    """How many neighbouring bins to group into a larger one, or 0."""
    nanoseconds: float


def plan_binning(windows: QueryWindows, low: Floats, high: Floats, n: int, more: bool) -> SweepPlan:
    """A binning from `low` to `high` for a batch of n points, with or without more to come."""
    summand, bandwidth, cut, queries, *_ = windows
    extent = np.maximum(high - low, 1e-9 * bandwidth) * (1 + 1e-9)
    spans = tuple(rounded(min(span, 1e9)) for span in (extent / bandwidth / cut).tolist())
    shape, axes, *choices = _cheapest(summand, spans, *map(rounded, (cut, n, len(queries))), more)
    return SweepPlan(Binning(low, shape / extent, shape, axes), *choices)


def rounded(value: float, steps: int = 4) -> float:
    """Rounded up to one of `steps` values an octave, so that replicates of one design share a plan."""
    return 2 ** (math.ceil(steps * math.log2(value)) / steps)


def point_nanoseconds(summand: Summand) -> float:
    """The cost of one point at one query. A term costs more once the sums outnumber the registers."""
    spilled = max(summand.length - 22, 0)
    return 0.014 * (summand.length + 2 + 4 * summand.d + 24 * (summand.kernel == "gaussian") + 3 * spilled)


@lru_cache(maxsize=1024)
def _cheapest(
    summand: Summand, spans: tuple[float, ...], reach: float, n: float, m: float, more: bool
) -> tuple[Any, ...]:
    """The best shape and order of axes, then the rest of a `SweepPlan`.

    `spans` is the box in units of the window's reach, and `reach` is in bandwidths.
    """
    d, axes, span = summand.d, np.argsort(spans, kind="stable"), np.sort(spans)
    shapes = _candidates(span, min(n, MAX_BINS))
    bins = shapes.prod(axis=1)

    # The share of each axis that a window covers, and how many of its two edges fall within the box.
    clear = np.maximum(1 - 1 / span, 0)
    cover, edges = 1 - clear**2, np.maximum(2 * clear, 0.25)
    met, inside = np.minimum(cover + edges / 2 / shapes, 1), np.maximum(cover - edges / 2 / shapes, 0)
    lines, whole_lines = (met * shapes)[:, :-1].prod(axis=1), (inside * shapes)[:, :-1].prod(axis=1)

    point = point_nanoseconds(summand)
    run = 4 + 4 * point
    # Scattering slows down once the bins being filled outgrow the cache.
    sorting = 6 * bins + n * (d + 1) * bins / (bins + 4096)
    cost, whole_bins = sorting + m * (n * met.prod(axis=1) * point + lines * run), False

    groups = np.zeros(len(shapes))
    if terms := usable_moments(summand):
        moments, share = len(terms), inside.prod(axis=1)
        products = (
            SERIES_DEGREE * summand.length if summand.kernel == "gaussian" else sum(sum(a[:d]) for a in terms)
        )
        uncached = bins * moments / (bins * moments + 1e5)
        shift = 0.025 * (products + moments + 4 * d) * (1 + uncached)
        # In groups of √k, a run of k bins takes 2√k shifts, and a little more for being three runs.
        length = (inside * shapes)[:, -1]
        grouped = (length > max(20, 2 * summand.degree) ** 2) & (summand.kernel != "gaussian")
        groups = np.sqrt(length) * grouped
        filling = 3e4 + (0.027 * n * (1 + grouped) + 0.45 * bins) * moments
        shifting = (
            whole_lines
            * np.where(grouped, 2 * groups + 50, length + 4)
            * shift
            / (STREAM_BATCHES if more else 1)
        )
        with_bins = cost + filling + m * (shifting + 2 * whole_lines * run - share * n * point)
        # Moments of high order lose digits in a bin that spans most of the sample.
        coarse = ((shapes < 2 * summand.degree) & (span > 1e-8)).any(axis=1)
        if summand.kernel == "gaussian":
            coarse |= span * reach**2 > bins  # |vδ| could pass 1, where the series is no longer exact
        with_bins[coarse | (bins * moments > MAX_BIN_FLOATS)] = np.inf
        if with_bins.min() < cost.min():
            cost, whole_bins = with_bins, True
    best = cost.argmin()
    return shapes[best, axes.argsort()].astype(np.int64), axes, whole_bins, int(groups[best]), cost[best]


def _candidates(span: Floats, most: float) -> Floats:
    """Shapes with so many bins per reach on the widest few axes, and a multiple of that on the last."""
    rank = np.arange(len(span))[::-1]
    options = np.meshgrid(2 ** np.arange(0, 20, 0.25), [1, 2, 4, 16], np.arange(1, min(len(span), 10) + 1))
    count, stretch, divided = (option.reshape(-1, 1) for option in options)
    shapes = np.where(rank < divided, np.ceil(count * span / span[-1] * np.where(rank, 1, stretch)), 1)
    return shapes[shapes.prod(axis=1) <= most]


def usable_moments(summand: Summand) -> list[Term]:
    """A bin's moments, or none where bins cannot stand in for their points."""
    # The product Epanechnikov kernel alone has 3^d moments, and the Gaussian's series would have far more.
    most_features = 1 if summand.kernel == "gaussian" else MOST_BINNED_FEATURES
    if summand.d > most_features or summand.length > MAX_UNROLLED:
        return []
    terms = bin_moments(summand)
    return terms if len(terms) <= MAX_UNROLLED else []
