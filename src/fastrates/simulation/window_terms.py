"""The weights that a local polynomial gives to the points of one chunk of the sample.

The point X has the weight ℓ = K(u)·p(u) at a query, where u = (X − centre)/h and the polynomial p has the
coefficients S⁻¹e₀. A large window takes every so-manyth point of the sorted chunk, which spreads its
subsample evenly over it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastrates.arrays import Floats
from fastrates.compiled import kernel
from fastrates.smoothing.window import UNIT_BALL, Integers, Window, monomials

TILE = 256
BINNED_AXES = 5


class Windows(NamedTuple):
    """One entry of each array for each query, in rising order of `reach`."""

    centres: Floats
    coefficients: Floats
    reach: Floats
    """In bandwidths. Weights further out are zero or too small to matter."""
    strides: Floats
    """The query takes one point in so many, or none if this is 0."""
    phases: Floats
    """Where it starts, as a share of a stride."""
    expected: Floats
    """About how many points of a chunk it takes."""


@dataclass(frozen=True)
class Terms:
    """Query q has `counts[q]` terms, which follow those of the query before."""

    counts: Integers
    weights: Floats
    eta: Floats
    norms: Floats
    """Σ K·p² over the terms. Over a whole window this is p(0)."""

    def __add__(self, other: "Terms") -> "Terms":
        return joined([self, other])


def no_terms(queries: int, room: int = 0) -> Terms:
    return Terms(np.zeros(queries, dtype=np.int64), np.empty(room), np.empty(room), np.zeros(queries))


def joined(parts: list[Terms]) -> Terms:
    """The terms of several parts of the sample."""
    parts = [part for part in parts if len(part.eta)] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    counts = sum(part.counts for part in parts[1:]) + parts[0].counts
    cursors, weights, eta = counts.cumsum() - counts, *np.empty((2, counts.sum()))
    for part in parts:
        _deal(part.counts, part.weights, part.eta, cursors, weights, eta)
    return Terms(counts, weights, eta, np.sum([part.norms for part in parts], axis=0))


def window_terms(window: Window, windows: Windows, X: Floats, eta: Floats) -> Terms:
    from fastrates.smoothing.binning import Binning, sorted_table, window_runs

    bandwidth = np.array(window.bandwidth)
    coordinates = np.ascontiguousarray(X.T)
    binning = Binning(*_bins(windows, bandwidth, coordinates))
    table, starts, _ = sorted_table(binning, [[coordinates, eta[None]]])

    gaussian = window.kernel == "gaussian"
    spherical = gaussian or window.kernel_form == "spherical"
    shape = window.kernel == "epanechnikov", gaussian, spherical, UNIT_BALL
    weigh: Callable[..., int] = partial(_weigh, table, bandwidth, *shape, *_recipes(window.d, window.degree))
    # Windows are listed with those of about their own reach, which is from 5 to 40 for the Gaussian kernel.
    edges = np.unique(windows.reach.searchsorted(1.4 * windows.reach[0] * 2.0 ** np.arange(-1, 4)))
    room = int(2 * windows.expected.sum()) + len(X)
    while True:
        terms, used = no_terms(len(windows.reach), room), 0
        for first, stop in pairwise(edges):
            centres, reach = windows.centres[first:stop], windows.reach[stop - 1] * bandwidth
            for block, runs, _ in window_runs(binning, starts, centres, reach, spherical, False):
                rows = slice(first + block.start, first + block.stop)
                asked = (part[rows] for part in windows[:5])
                outputs = terms.counts[rows], terms.norms[rows], terms.weights, terms.eta
                used = weigh(*asked, *runs, *outputs, used)
        if used < room:
            return Terms(terms.counts, terms.weights[:used], terms.eta[:used], terms.norms)
        room *= 4


def _bins(
    windows: Windows, bandwidth: Floats, coordinates: Floats
) -> tuple[Floats, Floats, Integers, Integers]:
    """Bins over the windows: fine along the lines, and with a few taken points in each line."""
    columns, widest = np.ascontiguousarray(windows.centres.T), windows.reach[-1] * bandwidth
    low = np.maximum(columns.min(axis=1) - widest, coordinates.min(axis=1))
    high = np.minimum(columns.max(axis=1) + widest, coordinates.max(axis=1))
    extent, size = np.maximum(high - low, bandwidth / 1000) * (1 + 1e-9), coordinates.shape[1]
    spans = np.maximum(extent / (windows.reach[0] * bandwidth), 2)
    axes = spans.argsort(kind="stable")
    binned = axes[-BINNED_AXES:]
    lines = windows.expected.mean() / 3
    across = min(max(lines ** (1 / max(len(binned) - 1, 1)) / 2, 1), 12)
    shape = np.ones(len(low))
    shape[binned] = np.minimum(spans[binned] * across, size)
    shape[axes[-1]] *= 8
    shape[binned] /= max(shape.prod() / min(size, 2**14 * across), 1) ** (1 / len(binned))
    counts = np.maximum(shape, 1).astype(np.int64)
    return low, counts / extent, counts, axes


@cache
def _recipes(d: int, degree: int) -> tuple[Integers, Integers]:
    """Monomial k is the earlier one `parents[k]`, times the coordinate `factors[k]`."""
    basis = monomials(d, degree)
    factors, place = basis.argmax(axis=1), {row.tobytes(): k for k, row in enumerate(basis)}
    lowered = np.maximum(basis - np.eye(d, dtype=np.int64)[factors], 0)
    return np.array([place[row.tobytes()] for row in lowered]), factors


@kernel("void(i8[::1], f8[::1], f8[::1], i8[::1], f8[::1], f8[::1])")
def _deal(
    counts: Integers, weights: Floats, eta: Floats, cursors: Integers, to: Floats, eta_to: Floats
) -> None:
    source = np.uint64(0)
    for q in range(len(counts)):
        target, count = np.uint64(cursors[q]), np.uint64(counts[q])
        for i in range(count):
            to[target + i], eta_to[target + i] = weights[source + i], eta[source + i]
        cursors[q] += counts[q]
        source += count


@kernel(
    "i8(f8[:, ::1], f8[::1], b1, b1, b1, f8, i8[::1], i8[::1], f8[:, ::1], f8[:, ::1], "
    "f8[::1], f8[::1], f8[::1], i8[:, ::1], i8[::1], i8[::1], f8[::1], f8[::1], f8[::1], i8)",
    fastmath={"reassoc", "contract", "nnan", "nsz"},
)
def _weigh(
    table: Floats,
    bandwidth: Floats,
    smooth: bool,
    gaussian: bool,
    spherical: bool,
    unit_ball: float,
    parents: Integers,
    factors: Integers,
    centres: Floats,
    coefficients: Floats,
    reach: Floats,
    strides: Floats,
    phases: Floats,
    runs: Integers,
    ends: Integers,
    counts: Integers,
    norms: Floats,
    weights: Floats,
    eta: Floats,
    used: int,
) -> int:
    """Append each query's terms from `used` on, and return the new end, which is the room if that ran out."""
    d = len(bandwidth)
    taken, heights, squares, values = (
        np.empty(TILE, np.uint64),
        np.empty(TILE),
        np.empty(TILE),
        np.empty(TILE),
    )
    u, basis = np.empty((d, TILE + 8)), np.ones((len(parents), TILE + 8))
    for q in range(len(centres)):
        stride, run = strides[q], ends[q]
        position, limit = phases[q] * stride, reach[q] ** 2 if gaussian else unit_ball
        while stride and run < ends[q + 1]:
            # Take a tile of points. `position` is the next one's place in the present run.
            size = 0
            while size < TILE and run < ends[q + 1]:
                start, length = runs[run, 0], runs[run, 1] - runs[run, 0]
                while position < length and size < TILE:
                    taken[np.uint64(size)] = start + int(position)
                    size, position = size + 1, position + stride
                if position >= length:
                    run, position = run + 1, position - length
            if used + size >= len(weights):
                return len(weights)

            for i in range(size):
                heights[i], squares[i] = 1.0, 0.0
            for j in range(d):
                centre, h = centres[q, j], bandwidth[j]
                for i in range(size):
                    u[j, i] = table[j, taken[i]] - centre
                for i in range(size):
                    inside, x = abs(u[j, i]) <= h, u[j, i] * (1 / h)
                    u[j, i] = x
                    squares[i] += x * x
                    heights[i] *= inside * (1 - smooth * x * x)
            for i in range(size if spherical else 0):
                heights[i] = (squares[i] <= limit) * (1 - smooth * squares[i])
            for i in range(size if gaussian else 0):
                # exp(−x) as the 1024th power of a series, which vectorises.
                x, power = squares[i] * (0.5 / 1024), 1.0
                for k in range(12):
                    power = 1 - power * x * (1 / (12 - k))
                for _ in range(10):
                    power *= power
                heights[i] = power if heights[i] > 0 else 0.0

            for i in range(size):
                values[i] = coefficients[q, 0]
            for k in range(1, len(parents)):
                coefficient, parent, factor = coefficients[q, k], np.uint64(parents[k]), np.uint64(factors[k])
                for i in range(size):
                    basis[k, i] = basis[parent, i] * u[factor, i]
                    values[i] += coefficient * basis[k, i]
            norm, end = 0.0, np.uint64(used)
            for i in range(size):
                weight = heights[i] * values[i] if heights[i] > 0 else 0.0
                norm += weight * values[i] if heights[i] > 0 else 0.0
                values[i] = weight
            for i in range(size):
                weights[end], eta[end] = values[i], table[d, taken[i]]
                end += np.uint64(heights[i] > 0)
            kept = int(np.int64(end)) - used
            counts[q], norms[q], used = counts[q] + kept, norms[q] + norm, used + kept
    return used
