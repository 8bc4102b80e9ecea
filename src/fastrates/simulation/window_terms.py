"""The weights that a local polynomial gives to the points of one chunk of the sample.

The point X has the weight ℓ = K(u)·p(u) at a query, where u = (X − centre)/h and the polynomial p has the
coefficients S⁻¹e₀. A large window takes every so-manyth point of the sorted chunk, which spreads its
subsample evenly over it.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastrates.arrays import Floats, Integers
from fastrates.smoothing.binning import Binning, sorted_table, window_runs
from fastrates.smoothing.window import Window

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
        cursors += part.counts
        places = np.repeat(cursors - part.counts.cumsum(), part.counts) + np.arange(len(part.eta))
        weights[places], eta[places] = part.weights, part.eta
    return Terms(counts, weights, eta, np.sum([part.norms for part in parts], axis=0))


def window_terms(window: Window, windows: Windows, X: Floats, eta: Floats) -> Terms:
    """The terms that one chunk, X of shape (n, d) with the chances η of its labels, adds to each window."""
    from fastrates.smoothing.tiles import basis_recipes, kernel_shape, list_weights  # loads Numba

    bandwidth = np.array(window.bandwidth)
    coordinates = np.ascontiguousarray(X.T)
    binning = _binning(windows, bandwidth, coordinates)
    table, starts, _ = sorted_table(binning, [[coordinates, eta[None]]])

    shape, recipes = kernel_shape(window), basis_recipes(window.d, window.degree)
    # Windows are listed with those of about their own reach, which is from 5 to 40 for the Gaussian kernel.
    edges = np.unique(windows.reach.searchsorted(1.4 * windows.reach[0] * 2.0 ** np.arange(-1, 4)))
    room = int(2 * windows.expected.sum()) + len(X)
    while True:
        terms, used = no_terms(len(windows.reach), room), 0
        for first, stop in pairwise(edges):
            centres, reach = windows.centres[first:stop], windows.reach[stop - 1] * bandwidth
            for block, runs, _ in window_runs(binning, starts, centres, reach, window.spherical, False):
                rows = slice(first + block.start, first + block.stop)
                asked = (part[rows] for part in windows[:5])
                outputs = terms.counts[rows], terms.norms[rows], terms.weights, terms.eta
                used = list_weights(shape, recipes, table, bandwidth, *asked, *runs, *outputs, used)
        if used < room:
            return Terms(terms.counts, terms.weights[:used], terms.eta[:used], terms.norms)
        room *= 4


def _binning(windows: Windows, bandwidth: Floats, coordinates: Floats) -> Binning:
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
    return Binning(low, counts / extent, counts, axes)
