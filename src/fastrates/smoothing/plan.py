"""Choose a grid by estimating what each would cost. The choice affects only speed and rounding.

Fine cells leave fewer points to scan at a window's edge, but cost more to list, to fill and to shift. The
estimate takes points and queries to be spread evenly over a box. Its constants are nanoseconds, as measured
on one machine, and only their ratios matter.
"""

import math
from functools import lru_cache

import numpy as np

from fastrates.arrays import Floats
from fastrates.smoothing.grid import Grid
from fastrates.smoothing.terms import SERIES_DEGREE, Layout, moment_exponents
from fastrates.smoothing.window import Integers

MAX_UNROLLED = 250
"""More terms than this take too long to compile."""
MAX_CELLS = 1 << 20
MAX_CELL_FLOATS = 1 << 23


def plan_grid(
    layout: Layout, low: Floats, high: Floats, bandwidth: Floats, reach: float, n: int, m: int, batches: int
) -> tuple[Grid, bool, int]:
    """A grid from `low` to `high` for batches of n points and m queries.

    With it come whether to use whole cells, and how many neighbours to group into a larger cell, or 0.
    """
    extent = np.maximum(high - low, 1e-9 * bandwidth) * (1 + 1e-9)
    spans = tuple(_rounded(min(span / reach, 1e9)) for span in (extent / bandwidth).tolist())
    shape, axes, whole_cells, group = _cheapest(layout, spans, *map(_rounded, (reach, n, m)), batches)
    return Grid(low, shape / extent, shape, axes), whole_cells, group


def _rounded(value: float) -> float:
    """Rounded up to a few values, so that replicates of one design share a plan."""
    return 2 ** (math.ceil(4 * math.log2(value)) / 4)


@lru_cache(maxsize=1024)
def _cheapest(
    layout: Layout, spans: tuple[float, ...], reach: float, n: float, m: float, batches: int
) -> tuple[Integers, Integers, bool, int]:
    """`spans` is the box in units of the window's reach, and `reach` is in bandwidths."""
    d = layout.d
    axes = np.argsort(spans, kind="stable")
    span = np.array(spans)[axes]
    shapes = _candidates(span, min(n, MAX_CELLS))
    cells = shapes.prod(axis=1)

    # The share of each axis that a window covers, and how many of its two edges fall within the box.
    clear = np.maximum(1 - 1 / span, 0)
    cover, edges = 1 - clear**2, np.maximum(2 * clear, 0.25)
    met, inside = np.minimum(cover + edges / 2 / shapes, 1), np.maximum(cover - edges / 2 / shapes, 0)
    lines, whole_lines = (met * shapes)[:, :-1].prod(axis=1), (inside * shapes)[:, :-1].prod(axis=1)

    # A term costs more once the accumulators outnumber the registers.
    spilled = max(layout.length - 22, 0)
    point = 0.014 * (layout.length + 2 + 4 * d + 24 * (layout.kernel == "gaussian") + 3 * spilled)
    run = 4 + 4 * point
    # Scattering slows down once the cells being filled outgrow the cache.
    sorting = 6 * cells + n * (d + 1) * cells / (cells + 4096)
    cost, whole_cells = sorting + m * (n * met.prod(axis=1) * point + lines * run), False

    groups = np.zeros(len(shapes))
    if exponents := _usable_moments(layout):
        moments, share = len(exponents), inside.prod(axis=1)
        products = SERIES_DEGREE * layout.length if layout.kernel == "gaussian" else sum(map(sum, exponents))
        uncached = cells * moments / (cells * moments + 1e5)
        shift = 0.025 * (products + moments + 4 * d) * (1 + uncached)
        # In groups of √k, a run of k cells takes 2√k shifts, and a little more for being three runs.
        length = (inside * shapes)[:, -1]
        grouped = (length > max(20, 2 * layout.degree) ** 2) & (layout.kernel != "gaussian")
        groups = np.sqrt(length) * grouped
        filling = 3e4 + (0.027 * n * (1 + grouped) + 0.45 * cells) * moments
        shifting = whole_lines * np.where(grouped, 2 * groups + 50, length + 4) * shift / batches
        with_cells = cost + filling + m * (shifting + 2 * whole_lines * run - share * n * point)
        # Moments of high order lose digits in a cell that spans most of the sample.
        coarse = ((shapes < 2 * layout.degree) & (span > 1e-8)).any(axis=1)
        if layout.kernel == "gaussian":
            coarse |= span * reach**2 > cells  # |vδ| could pass 1, where the series is no longer exact
        with_cells[coarse | (cells * moments > MAX_CELL_FLOATS)] = np.inf
        if with_cells.min() < cost.min():
            cost, whole_cells = with_cells, True
    shape = np.empty(d, dtype=np.int64)
    shape[axes] = shapes[cost.argmin()]
    return shape, axes, whole_cells, int(groups[cost.argmin()])


def _candidates(span: Floats, most: float) -> Floats:
    """Shapes with so many cells per reach on the widest few axes, and a multiple of that on the last."""
    rank = np.arange(len(span))[::-1]
    options = np.meshgrid(2 ** np.arange(0, 20, 0.25), [1, 2, 4, 16], np.arange(1, min(len(span), 10) + 1))
    count, stretch, divided = (option.reshape(-1, 1) for option in options)
    shapes = np.where(rank < divided, np.ceil(count * span / span[-1] * np.where(rank, 1, stretch)), 1)
    return shapes[shapes.prod(axis=1) <= most]


def _usable_moments(layout: Layout) -> list[tuple[int, ...]]:
    # The product Epanechnikov kernel alone has 3^d moments, and the Gaussian's series would have far more.
    most_features = 1 if layout.kernel == "gaussian" else 6
    if layout.punctured or layout.d > most_features or layout.length > MAX_UNROLLED:
        return []
    exponents = [a for part in moment_exponents(layout) for a in part]
    return exponents if len(exponents) <= MAX_UNROLLED else []
