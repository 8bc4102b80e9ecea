"""The law of a local polynomial at each query, given X, in two passes over the sample.

The first pass fits η as a second response, which gives each mean exactly, and a bound on each variance. The
survey drops the queries that are too far from a mistake to matter, and decides how much of its window each
other one needs. The second pass collects those weights. A subsample of a window is scaled so that its
Σ K·p² is that of the whole window, which the first pass knows.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fastrates.arrays import Floats
from fastrates.estimators.windowed import Totals, WindowFit
from fastrates.simulation.crossing import THRESHOLD, Crossings, Sums, crossing_chances, matters
from fastrates.simulation.streams import CHUNK, Replicate, chunk_count
from fastrates.simulation.window_terms import Terms, Windows, joined, no_terms, window_terms
from fastrates.smoothing.sums import CUTS

# Effective sizes of a window, for a risk in proportion to the variance of η̂. A steeper one gets more.
POOLED = 2**16
"""The second pass reads the sample until a window holds this."""
TAKEN = 256
"""A query with an average share of the risk takes this of them. Each takes its own, so the noise averages."""
LEAST_TAKEN = 64
GROUP_TERMS = 2**20
"""The terms that are collected at once from one chunk. Several chunks, which cost more to read, share four times that."""


class Survey:
    """The plan of the second pass, for the first queries. `stakes` and `g` have an entry for each of those."""

    def __init__(
        self, rule: WindowFit, totals: Totals, queries: Floats, stakes: Floats, g: Floats, seed: int
    ) -> None:
        from scipy.special import ndtr

        self.window, self.n = rule.window(queries.shape[1]), totals.n
        self.means, coefficients = rule.smoother(totals, self.window.d, len(g))
        norms, heights = coefficients[:, 0], totals.sums[: len(g), 0]
        self.empty = (norms == 0) & (self.means != 0)
        # No K is above 1 or above their sum, so this bounds Σℓ².
        squares = np.where(self.empty, 1 / self.n, norms * np.minimum(heights, 1))
        z = 2 * np.abs(self.means - THRESHOLD) / np.sqrt(np.maximum(squares, 1e-200))
        self.bounds, self.stakes = np.exp(-z * z / 2), stakes
        low_chances = np.where((self.means > THRESHOLD) == (g > 0), ndtr(-2 * z), 0.5)
        needed = matters(self.bounds, stakes, stakes @ low_chances)
        self.empty &= needed
        (self.active,) = (needed & ~self.empty).nonzero()
        self.groups: list[slice] = []
        if not len(self.active):
            return

        # The queries in one cell of a partition share a window.
        centres = rule.centres(queries, seed)
        rows, self.place = self.active, np.arange(len(self.active))
        if centres is not queries:
            keys = np.ascontiguousarray(centres[rows]).view(f"V{centres[0].nbytes}").ravel()
            _, firsts, self.place = np.unique(keys, return_index=True, return_inverse=True)
            rows = rows[firsts]
        reach = self._reach(heights[rows])
        order = reach.argsort(kind="stable")
        rows, reach, self.place = rows[order], reach[order], order.argsort()[self.place]
        self.rows, self.norms = rows, norms[rows]
        self.shared_stakes = np.array([np.bincount(self.place, row[self.active]) for row in stakes])

        shares = self.shared_stakes[0] * ndtr(-z[rows]) + 1e-300
        shares /= shares.sum()
        self.steepness = max(1.0, shares @ z[rows] ** 2 / 2)
        """How fast the risk grows with the variance of η̂, on logarithmic scales."""
        sizes = 1 / squares[rows]
        self.chunks = np.ceil(np.minimum(POOLED * self.steepness**2 / sizes, 1) * self.n / CHUNK)
        read = np.minimum(self.chunks * CHUNK / self.n, 1)
        taken = np.maximum(TAKEN * self.steepness * np.sqrt(shares * len(rows)), LEAST_TAKEN)
        strides = np.maximum(sizes * read / taken, 1)
        self.share_taken = read / strides

        points = np.minimum(np.maximum(heights[rows], 1) * self._points_per_height(reach), self.n)
        points *= self.share_taken
        phases = (seed / 2**32 + np.arange(len(rows)) * (5**0.5 - 1) / 2) % 1
        self.windows = Windows(
            centres[rows], coefficients[rows], reach, strides, phases, points / self.chunks
        )
        group = (points.cumsum() - points) // (GROUP_TERMS * min(chunk_count(self.n), 4))
        edges = [0, *(group[1:] != group[:-1]).nonzero()[0] + 1, len(rows)]
        self.groups = list(map(slice, edges, edges[1:]))

    def _reach(self, heights: Floats) -> Floats:
        """The Gaussian kernel is cut where what lies beyond is a millionth of the window's weight."""
        if self.window.kernel != "gaussian":
            return np.full(len(heights), CUTS[self.window.kernel])
        return np.sqrt(24 + 2 * self.window.d + 6 * self.window.degree - 2 * np.log(np.minimum(heights, 1)))

    def _points_per_height(self, reach: Floats) -> float:
        """The volume of a window over ∫K."""
        form = "spherical" if self.window.kernel == "gaussian" else self.window.kernel_form
        volume = replace(self.window, kernel="uniform", kernel_form=form).integral * reach[0] ** self.window.d
        return volume / self.window.integral

    def terms(self, group: int, replicate: Replicate, numbers: range) -> Terms:
        """The second pass over some chunks, for one group of queries."""
        rows = self.groups[group] if self.groups else None
        if rows is None:
            return no_terms(0)
        windows, chunks = Windows(*(part[rows] for part in self.windows)), self.chunks[rows]
        parts = [no_terms(len(chunks))]
        for number in range(numbers.start, min(numbers.stop, int(chunks.max()))):
            X, responses = replicate.chunk(number)
            strides = np.where(number < chunks, windows.strides, 0)
            asked = windows._replace(strides=strides, phases=(windows.phases + number * 2**0.5) % 1)
            parts.append(window_terms(self.window, asked, X, responses[:, 1]))
        return joined(parts)

    def crossings(self, replicate: Replicate, terms_of: Callable[[int], Terms]) -> Crossings:
        """`terms_of(group)` makes the second pass over the whole sample."""
        chances, errors = np.zeros(len(self.means)), self.bounds.copy()
        if self.groups:
            found = np.zeros((2, len(self.rows)))
            for group, rows in enumerate(self.groups):
                terms, share = terms_of(group), self.share_taken[rows]
                multiplicity = np.where(share < 1, self.norms[rows] / np.maximum(terms.norms, 1e-300), 1)
                starts = np.concatenate([[0], terms.counts.cumsum()])
                sums = Sums(starts, terms.weights, terms.eta, self.means[self.rows[rows]], multiplicity)
                found[:, rows] = crossing_chances(
                    sums, self.shared_stakes[:, rows], self.shared_stakes @ found[0]
                )
            chances[self.active], errors[self.active] = found[:, self.place]
        if self.empty.any():
            # An empty window answers with the mean of all the labels.
            eta = replicate.chunk(0)[1][:, 1]
            mean, multiplicity = self.means[self.empty][:1], np.array([self.n / len(eta)])
            sums = Sums(np.array([0, len(eta)]), np.full(len(eta), 1 / self.n), eta, mean, multiplicity)
            stake = self.stakes[:, self.empty].sum(axis=1, keepdims=True)
            chances[self.empty], errors[self.empty] = crossing_chances(sums, stake, self.stakes @ chances)
        return Crossings(self.means, chances, errors)
