"""Compare two candidate tunings by their exact leave-one-out errors.

At most `ALL_ROWS` rows are scored, each against all the others.
A costly candidate is scored on fewer rows, and two candidates are compared on the rows that they share.
Costs are counted in rough nanoseconds, from sizes alone. No clock is read, so a choice can be repeated.
"""

import math
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from fastrates.arrays import Floats, Integers
from fastrates.smoothing.neighbours import NearestRows, search_cost
from fastrates.smoothing.sample import MergedSample
from fastrates.smoothing.scales import ScaledSample, spreads
from fastrates.smoothing.smoother import FEW_ROWS, SPARE_ROWS, FitSettings, Smoother, is_small
from fastrates.smoothing.solve import fit_range
from fastrates.smoothing.window import Scales, monomials, sums_length

ALL_ROWS = 4000
"""Up to this many distinct rows, every one is scored where that is cheap."""
LEAST_ROWS = 100
MOST_NEIGHBORS = 128
SWEPT_FEATURES, SWEPT_CLASSES = 4, 8
"""Beyond so many, lists of nearest rows are quicker than the engine for all but wide windows."""
CLEARLY = 3.0
"""In standard errors of a paired difference."""


class Candidate(NamedTuple):
    """A typical window holds 2^`octave` rows, and each at least `neighbors`. Far above n rows, it is flat."""

    scales: Scales
    degree: int
    octave: float
    neighbors: int = 1

    @property
    def rows(self) -> float:
        return 2**self.octave

    @property
    def d(self) -> int:
        return len(self.scales) - self.scales.count(math.inf)


class Contest:
    """`template` has the settings that all candidates share. `probabilities` says that Y marks classes."""

    def __init__(
        self, sample: MergedSample, template: FitSettings, probabilities: bool, threads: int
    ) -> None:
        self.sample, self.template = sample, template
        self.probabilities, self.threads = probabilities, threads
        self.n, self.flat = len(sample.X), math.floor(math.log2(len(sample.X))) + 3
        self.rows = np.random.default_rng(0).permutation(self.n)
        self.deviations, self._ranges = spreads(sample, self.rows[:ALL_ROWS])
        self.copies = sample.masses / sample.left_out
        d = min(int(np.isfinite(self.deviations).sum()), 16)
        self._budget = 7e5 + self.n * (400 + 50 * d * min(self.n / 3000, 1))
        self._errors: dict[Candidate, Floats] = {}
        self._rounding = 1e-18 * sample.Y[self.rows[:ALL_ROWS]].var(axis=0).sum() * sample.masses.mean()
        # Of a large sample only the last two are kept, as each may hold copies of it.
        self.scaled = lru_cache(1 + max(1, 10**6 // sample.X.size))(
            partial(ScaledSample, sample, window=template.window, rows=self.rows)
        )
        self._lists: dict[Scales, NearestRows] = {}

    def lead(self, challenger: Candidate, holder: Candidate, effort: int = 1) -> float:
        """By how many standard errors the challenger's error is lower: 0 if only rounding separates them.

        A close call is scored on more rows, at up to `effort` times the usual cost.
        """
        for times in sorted({1, effort}):
            size = min(self._size(challenger, times), self._size(holder, times))
            errors, copies = self.errors(holder, size), self.copies[self.rows[:size]]
            gains = errors - self.errors(challenger, size)
            gain, lead = gains.sum(), 0.0
            if abs(gain) > 1e-9 * errors.sum() + size * self._rounding:
                if self.sample.groups is not None:
                    gains = np.bincount(self.sample.groups[self.rows[:size]], gains).astype(np.float64)
                    copies = np.ones(len(gains))
                variance = gains @ (gains / copies) - gain**2 / copies.sum()
                lead = gain / math.sqrt(max(variance, 1e-12 * gain**2))
            if abs(lead) > CLEARLY:
                break
        return lead

    def errors(self, candidate: Candidate, size: int) -> Floats:
        """The weighted squared errors of the first `size` rows. Probabilities are clipped first."""
        known = self._errors.get(candidate, np.empty(0))
        if len(known) < size:
            part = slice(len(known), max(size, self._size(candidate)))
            rows, fits = self.rows[part], self._fits(candidate, part)
            losses = _squared_norms((fits.clip(0, 1) if self.probabilities else fits) - self.sample.Y[rows])
            known = self._errors[candidate] = np.append(known, losses * self.sample.masses[rows])
        return known[:size]

    def tuning(self, candidate: Candidate) -> tuple[FitSettings, float]:
        """The candidate's settings, and its bandwidth in units of its scales."""
        scales, degree, octave, neighbors = candidate
        if octave >= self.flat:
            radius = 32 * float(np.linalg.norm(self._ranges / scales))
        else:
            radius = self.scaled(scales).radius(candidate.rows, dense=neighbors >= 0.9 * candidate.rows)
        # A Gaussian window has the variance of an Epanechnikov one that is √(d + 4) times as wide.
        radius /= math.sqrt(candidate.d + 4) if self.template.kernel == "gaussian" else 1
        bandwidth = tuple(radius * scale for scale in scales)
        return replace(self.template, bandwidth=bandwidth, degree=degree, neighbors=neighbors), radius

    def is_listed(self, d: int) -> bool:
        """Whether candidates in d features share lists of nearest rows, for all but wide windows."""
        many = d > SWEPT_FEATURES or self.sample.Y.shape[1] > SWEPT_CLASSES
        return self.n <= FEW_ROWS or (many and self.template.kernel != "gaussian")

    def is_costly(self, candidate: Candidate) -> bool:
        """Whether the budget pays for no more than the fewest rows that are ever scored."""
        return self._size(candidate) == self.affordable(math.inf) < self.n

    def affordable(self, cost: float, most: int = ALL_ROWS) -> int:
        """How many rows the budget of one score pays for, at that cost for each."""
        return int(min(max(self._budget / cost, LEAST_ROWS, 2 * math.sqrt(self.n)), most, self.n))

    def _near(self, scales: Scales) -> NearestRows:
        if scales not in self._lists:
            neighbours = self.scaled(scales).neighbours
            count = self.n if self.n <= FEW_ROWS else MOST_NEIGHBORS + SPARE_ROWS
            # Several candidates share this cost.
            size = self.affordable(search_cost(self.n, neighbours.points.shape[1], count) / 4)
            self._lists[scales] = neighbours.nearest(neighbours.points[self.rows[:size]], count)
        return self._lists[scales]

    def _fits(self, candidate: Candidate, part: slice) -> Floats:
        scaled, (tuning, radius) = self.scaled(candidate.scales), self.tuning(candidate)
        if self._is_global(candidate):
            points = scaled.neighbours.points.clip(-radius, radius) if candidate.degree else scaled.X
            return _global_fits(self.sample, points, candidate.degree, self.rows[part])
        near = self._near(candidate.scales).at(part) if self.is_listed(candidate.d) else None
        return Smoother(self.sample, tuning, scaled, radius).left_out(self.rows[part], near, self.threads)

    def _is_global(self, candidate: Candidate) -> bool:
        is_flat = candidate.octave >= self.flat and self.sample.groups is None
        return is_flat and (not candidate.degree or self.is_listed(candidate.d))

    def _size(self, candidate: Candidate, effort: int = 1) -> int:
        """On how many rows the candidate can be scored."""
        (n, responses), d, degree = self.sample.Y.shape, candidate.d, candidate.degree
        count = min(candidate.rows, n)
        if self._is_global(candidate):
            return self.affordable(responses * 20 / effort)
        p = math.comb(d + degree, d)
        listing = 4 + d / 4 + (p > 1) * (5 + p + p * p / 30)
        pairs = min(n, 8 * 2 ** (min(d, 40) / 2) * count ** (1 - 1 / d))
        sweeping = (n if self.template.kernel == "gaussian" and d > 1 else pairs) * 0.06
        sweeping *= sums_length(d, degree, responses) + d
        cost = 100 + p**3 / 6 + responses * p * (p / 2 + 8)
        if self.is_listed(d):
            if n <= FEW_ROWS or count <= MOST_NEIGHBORS:
                cost += count * listing
            else:
                cost += n * (2 + d / 4) + 2 * count * listing if is_small(self.sample) else sweeping
            return self.affordable(cost / effort, len(self._near(candidate.scales).rows))
        k = candidate.neighbors
        thin = min(1, k * (d + 2) / 3 / count)
        cost += sweeping + thin * (search_cost(n, d, k) + k * listing)
        return self.affordable(cost / effort)


def _global_fits(sample: MergedSample, points: Floats, degree: int, rows: Integers) -> Floats:
    """A flat window gives one least-squares fit, whose leave-one-out residuals follow from its leverages."""
    exponents = monomials(points.shape[1], degree)
    basis = np.ones((len(exponents), len(points)))
    for k, j in zip(*exponents.nonzero(), strict=True):
        basis[k] *= points[:, j] ** int(exponents[k, j])
    basis /= np.sqrt(_squared_norms(basis))[:, None] + 1e-300
    weighted, scored, Y = basis * sample.masses, basis[:, rows].T, sample.Y[rows]
    solved = scored @ np.linalg.pinv(weighted @ basis.T, rcond=1e-11, hermitian=True)
    leverages = sample.left_out[rows] * np.einsum("ij,ij->i", solved, scored)
    fits = Y - (Y - solved @ (weighted @ sample.Y)) / np.maximum(1 - leverages, 1e-9)[:, None]
    return fits.clip(*fit_range(sample.span))


def _squared_norms(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)
