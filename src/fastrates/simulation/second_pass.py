"""The law of a local polynomial at each query, given X, in two passes over the sample.

The first pass fits η as a second response, which gives each mean exactly, and a bound on each variance. The
plan drops the queries that are too far from a mistake to matter, and decides how much of its window each
other one needs. The second pass collects those weights. A subsample of a window is scaled so that its
Σ K·p² is that of the whole window, which the first pass knows.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastrates.arrays import Floats, Integers
from fastrates.estimators.far_windows import weights_of
from fastrates.estimators.windowed import Totals, WindowFit
from fastrates.problems.base import TIE, Cut
from fastrates.simulation.crossing import SKIPPING, Crossings, Sums
from fastrates.simulation.measurement import Queries
from fastrates.simulation.streams import CHUNK, Replicate
from fastrates.simulation.window_terms import Terms, Windows, joined, no_terms, window_terms
from fastrates.smoothing.sums import CUTS
from fastrates.smoothing.window import Window
from fastrates.study.jobs import Job

# Effective sizes 1/Σℓ², for a risk in proportion to the variance of η̂. A steeper risk gets more.
POOLED = 2**16
"""The second pass reads the sample until a window holds this."""
TAKEN = 72
"""A query with an average share of the risk takes this of them. Each takes its own, so the noise averages."""
LEAST_TAKEN = 40
LEAST_THINNED = 256
BIAS = 0.07
"""The relative bias of a variance from a plain subsample, times its effective size. An even one has less."""
GROUP_TERMS = 2**20
"""The terms that are collected at once, for each of the first four chunks that must be read to find them."""


class Group(NamedTuple):
    """Windows whose terms are collected together. Each array has an entry for each."""

    queries: Integers
    chunks: Floats
    """How many chunks it reads."""
    bias: Floats
    """The relative error that a subsample leaves in the mean of its chance, or 0 for a whole window."""
    windows: Windows


class SecondPass:
    """The plan of the second pass, for the first queries.

    With several thresholds each query stands once for each, so that one pass serves them all.
    """

    def __init__(
        self, rule: WindowFit, totals: Totals, queries: Queries, cuts: list[Cut], replicate: Replicate
    ) -> None:
        self.window, self.n, seed = rule.window(queries.X.shape[1]), totals.n, replicate.estimator_seed
        (g, masses), self.cuts = queries.first, len(cuts)
        totals, count = totals.of_queries(0, len(g)), len(g)
        query = np.tile(np.arange(count), len(cuts))
        thresholds, above, each_stakes = zip(*cuts, strict=True)
        cut = Cut(np.repeat(thresholds, count), np.concatenate(above), np.concatenate(each_stakes, axis=1))
        threshold, (means, coefficients) = cut.threshold - TIE, rule.smoother(totals, self.window.d)
        self.means, coefficients, heights = means[query], coefficients[query], totals.sums[query, 0]
        self.far = {
            start + i: terms for i, terms in totals.far.items() for start in range(0, len(query), count)
        }
        norms, far = coefficients[:, 0], np.zeros(len(query), bool)
        far[list(self.far)] = True
        empty = (norms == 0) & (self.means != 0) & ~far
        # No K is above 1 or above their sum, so this bounds Σℓ², and with it the chance (Hoeffding).
        squares = np.maximum(np.where(empty, 1 / self.n, norms * np.minimum(heights, 1)), 1e-200)
        z = 2 * np.abs(self.means - threshold) / np.sqrt(squares)
        self.bounds = np.exp(-z * z / 2)
        # The normal tail at 2z errs on the low side, and so skips too few queries rather than too many.
        low = np.where((self.means > threshold) == cut.above, np.square(self.bounds**2) / (2 + 5 * z), 0.5)
        needed = SKIPPING.exceeded(low, self.bounds, cut.stakes, cut.stakes @ low) | far

        centres = rule.centres(queries.X, seed)
        parts = (slice(start, start + count) for start in range(0, len(query), count))
        shared = None if centres is queries.X else centres
        self.leaders = np.concatenate(
            [part.start + _leaders(needed[part], empty[part], shared) for part in parts]
        )
        stakes = np.array([np.bincount(self.leaders, row * needed, len(query)) for row in cut.stakes], float)
        self.cut = cut._replace(stakes=stakes)
        leading = needed & ~far & (self.leaders == np.arange(len(query)))
        (self.empty,), (rows,) = (leading & empty).nonzero(), (leading & ~empty).nonzero()
        self.groups: list[Group] = []
        if not len(rows):
            return

        reach = _reach(self.window, heights[rows])
        order = reach.argsort(kind="stable")
        rows, reach = rows[order], reach[order]
        risks = stakes[0, rows] * self.bounds[rows] / (1 + z[rows])
        chunks, strides = _thinning(
            replicate.job, 1 / squares[rows], z[rows], risks, float(masses @ (1 - 4 * g * g))
        )
        points = np.minimum(np.maximum(heights[rows], 1) * _points_per_height(self.window, reach[0]), self.n)
        share = np.minimum(chunks * CHUNK / self.n, 1) / strides
        points *= share
        bias = BIAS * (1 - share) * (1 - 0.9 / chunks) * squares[rows] / share * (1 + z[rows] ** 2) / 2
        phases = seed / 2**32 + np.arange(len(rows)) * (5**0.5 - 1) / 2
        windows = centres[query[rows]], coefficients[rows], reach, strides, phases, points / chunks
        group = (points.cumsum() - points) // (GROUP_TERMS * min(replicate.job.chunks, 4))
        edges = [0, *(group[1:] != group[:-1]).nonzero()[0] + 1, len(rows)]
        for part in map(slice, edges, edges[1:]):
            self.groups.append(
                Group(rows[part], chunks[part], bias[part], Windows(*(array[part] for array in windows)))
            )

    def terms(self, group: int, replicate: Replicate, numbers: range) -> Terms:
        """The second pass over some chunks, for one group."""
        if not self.groups:
            return no_terms(0)
        _, chunks, _, windows = self.groups[group]
        parts = [no_terms(len(chunks))]
        for number in range(numbers.start, min(numbers.stop, int(chunks.max()))):
            X, responses = replicate.chunk(number)
            strides, phases = windows.strides * (number < chunks), (windows.phases + number * 2**0.5) % 1
            parts.append(
                window_terms(
                    self.window, windows._replace(strides=strides, phases=phases), X, responses[:, 1]
                )
            )
        return joined(parts)

    def crossings(self, replicate: Replicate, collected: Iterable[Terms]) -> Any:
        """The rows of `Crossings`, for each threshold. `collected` has each group's terms."""
        found = Crossings(self.means, np.zeros(len(self.means)), self.bounds.copy())

        def settle(
            rows: Integers, counts: Integers, weights: Floats, eta: Floats, multiplicity: Floats
        ) -> None:
            sums = Sums(np.append(0, counts.cumsum()), weights, eta, self.means[rows], multiplicity)
            found.settle(rows, sums, self.cut)

        for (rows, _, bias, windows), terms in zip(self.groups, collected, strict=False):
            multiplicity = np.where(bias > 0, windows.coefficients[:, 0] / np.maximum(terms.norms, 1e-300), 1)
            settle(rows, terms.counts, terms.weights, terms.eta, multiplicity)
            found.errors[rows] += bias * found.chances[rows]
        for query, near in self.far.items():
            settle(np.array([query]), np.array([len(near)]), weights_of(near), near[:, -1].copy(), np.ones(1))
        if len(self.empty):
            # An empty window answers with the mean of all the labels, for which the first chunks stand.
            share = min(1, CHUNK / max(replicate.job.sizes))
            eta = np.hstack([y[: round(share * size), 1] for _, y, size in replicate.first_chunks()])
            count = np.array([len(eta)])
            settle(self.empty, count, np.ones(len(eta)) / float(self.n), eta, np.array([self.n / len(eta)]))
        return np.array(found)[:, self.leaders].reshape(3, self.cuts, -1).swapaxes(0, 1)


def _leaders(needed: NDArray[np.bool_], empty: NDArray[np.bool_], centres: Floats | None) -> Integers:
    """For each query, the first that has the same fit: all empty windows do, and so do those of one cell."""
    leaders = np.arange(len(needed))
    (rows,) = (needed & empty).nonzero()
    leaders[rows] = rows[:1]
    if centres is not None:
        (rows,) = (needed & ~empty).nonzero()
        keys = np.ascontiguousarray(centres[rows]).view(f"V{centres[0].nbytes}").ravel()
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        leaders[rows] = rows[firsts[places]]
    return leaders


def _thinning(job: Job, sizes: Floats, z: Floats, risks: Floats, noise: float) -> tuple[Floats, Floats]:
    """How many chunks each window reads, and one point in how many it takes from them.

    `noise` is the mean of 4η(1 − η). Where it is small, z is too low and few points hold most of a variance.
    """
    shares = (risks + 1e-300) / (risks + 1e-300).sum()
    steepness = max(1.0, shares @ z**2 / 2)  # d log risk / d log variance
    chunks = np.ceil(np.minimum(POOLED * steepness**2 / sizes, 1) * job.size / CHUNK)
    if len(job.samples) > 1:  # the first chunks then do not stand for the rest
        chunks[:] = job.chunks
    taken = np.maximum(
        TAKEN * steepness / max(noise, 0.1) * np.sqrt(shares * min(max(len(shares), 300), 600)), LEAST_TAKEN
    )
    taken *= np.sqrt(np.minimum(chunks, 36))  # the few points from each of many chunks lie less evenly
    strides = sizes * np.minimum(chunks * CHUNK / job.size, 1) / taken
    return chunks, np.where((strides < 2) | (sizes < LEAST_THINNED), 1.0, strides)


def _reach(window: Window, heights: Floats) -> Floats:
    """The Gaussian kernel is cut where what lies beyond is about a millionth of the window's weight."""
    if window.kernel != "gaussian":
        return np.full(len(heights), CUTS[window.kernel])
    return np.sqrt(24 + 2 * window.d + 6 * window.degree - 2 * np.log(np.minimum(heights, 1)))


@lru_cache(maxsize=16)
def _points_per_height(window: Window, reach: float) -> float:
    """The volume of a window over ∫K."""
    form = "spherical" if window.kernel == "gaussian" else window.kernel_form
    return replace(window, kernel="uniform", kernel_form=form).integral * reach**window.d / window.integral
