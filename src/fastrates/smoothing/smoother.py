"""A local polynomial on a sample that is kept, with windows that widen where the data are thin.

A window with fewer than `neighbors` rows is stretched until the next row lies on its edge. With one neighbour
that would answer with the nearest row alone, and jump where another becomes the nearest. So an empty window
instead reaches past the nearest row by as much as it fell short, up to half a bandwidth, and averages.
A Gaussian window has no edge. Where its weights underflow, they are taken relative to the nearest row's.

The engine sums the windows that keep their bandwidth. The others are summed over lists of nearest rows.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastrates.arrays import Floats, Integers, Mask
from fastrates.smoothing.blocks import BLOCK_FLOATS, map_blocks
from fastrates.smoothing.neighbours import NearestRows
from fastrates.smoothing.sample import Sample
from fastrates.smoothing.scales import ScaledSample
from fastrates.smoothing.slabs import Slabs
from fastrates.smoothing.solve import EMPTY, AnyGuard, local_fit, local_polynomials
from fastrates.smoothing.sums import squared_kernel_sums, window_sums
from fastrates.smoothing.tiles import add_tiled, kernel_shape, tile_products
from fastrates.smoothing.window import (
    MAX_COEFFICIENTS,
    MAX_DEGREE,
    Kernel,
    KernelForm,
    Scales,
    Window,
    product_places,
    sums_length,
)

FEW_ROWS = 256
"""Up to this size, listing every row is quick, and spares a cross-validated fit the engine's compilation."""
FEW_PAIRS = 1 << 22
"""Up to so many rows times queries, standard errors are summed over lists, which need no new compilation."""
SPARE_ROWS = 8
"""Lists of nearest rows are so much longer than a window needs, for the sake of ties."""
CANCELLATION = 1e-3
"""Where the others weigh less than this share of a row's own weight, subtracting would lose their digits."""
FOLDS = 10
"""Groups are dealt into so many folds, and a row is predicted from the other folds."""
MOST_CLUSTERS = 128
"""For standard errors, groups are pooled into so many. That adds at most 6% of noise to a standard error."""
ROWS_PER_TERM, FEW_TERMS = 12, 35
"""A sample affords a basis with so many rows for each term, and no more terms than this."""
GAUSSIAN_REACH = 12.0
"""So many bandwidths, added in quadrature to the nearest row's distance, leave out weights under 1e-31."""


@dataclass(frozen=True)
class FitSettings:
    """All that decides a fit: the parameters of `LocalPolynomialRegressor`, with none left to choose."""

    bandwidth: Scales
    degree: int = 1
    kernel: Kernel = "epanechnikov"
    kernel_form: KernelForm = "product"
    neighbors: int = 1
    guard: AnyGuard = "degree"

    def __post_init__(self) -> None:
        if isinstance(self.neighbors, bool) or not isinstance(self.neighbors, Integral) or self.neighbors < 0:
            raise ValueError(f"neighbors must be a whole number from 0 up, got {self.neighbors!r}")
        if self.window.kernel == "gaussian" and self.neighbors > 1:
            raise ValueError(
                "neighbors must be 0 or 1 with the Gaussian kernel, whose window holds every row"
            )

    @cached_property
    def window(self) -> Window:
        """The window in the features that are not ignored."""
        finite = tuple(h for h in self.bandwidth if h != math.inf) or self.bandwidth
        return Window(finite, self.degree, self.kernel, self.kernel_form)


class _Queries(NamedTuple):
    """Where to fit, in the features in use, and what each fit leaves out of the sample."""

    points: Floats
    own: Integers
    """The row that lies at the query and is left out, or −1."""
    left_out: Floats
    """How much of that row's weight."""

    def at(self, chosen: Any) -> "_Queries":
        return _Queries(*(part[chosen] for part in self))


def is_small(sample: Sample) -> bool:
    """Whether lists of rows serve wide windows too. The engine's cost grows with the classes, theirs not."""
    return len(sample.X) <= FEW_ROWS * max(1, sample.Y.shape[1] / 8)


class Smoother:
    """The fits, slopes and standard errors of a sample under some settings. Queries have the shape (m, d).

    Smoothers whose bandwidths are multiples of one another can share a `scaled` sample, and so its search for
    neighbours. `unit` is then this bandwidth in its scales.
    """

    def __init__(
        self, sample: Sample, tuning: FitSettings, scaled: ScaledSample | None = None, unit: float = 1.0
    ) -> None:
        self.sample = sample.merged if tuning.neighbors > 1 else sample
        self.tuning, self.window, self.responses = tuning, tuning.window, sample.Y.shape[1]
        self._scaled, self._unit = scaled or ScaledSample(self.sample, tuning.bandwidth, self.window), unit
        self.features, self._slabs = self._scaled.features, Slabs(self.window, self._scaled.chunk)
        self._length = sums_length(self.window.d, self.window.degree, self.responses)
        self._list_length = tuning.neighbors + SPARE_ROWS
        # In a large sample, few queries at a time have a list of rows.
        self._floats_per_query = self._length + is_small(self.sample) * self._list_length

    def values(self, queries: Floats, threads: int = 1) -> Floats:
        """The fit of each response at each query, of shape (m, responses)."""
        return self._in_blocks(lambda block: self._fit(block)[0], queries, threads)

    def guarded(self, queries: Floats) -> tuple[Floats, Mask]:
        """The same in one block, with whether the guard changed each fit."""
        return self._fit(self._prepared(queries))

    def left_out(self, rows: Integers, near: NearestRows | None = None, threads: int = 1) -> Floats:
        """The fit at each of the merged `rows`, without it and its group. `near` may hold their nearest."""
        merged = self.sample.merged
        if merged.groups is not None:
            fits, folds = np.empty((len(rows), self.responses)), merged.groups % FOLDS
            for fold in np.unique(folds[rows]):
                others, held = merged.at(folds != fold), folds[rows] == fold
                fits[held] = Smoother(others, self.tuning).values(merged.X[rows[held]], threads)
            return fits
        queries = _Queries(self._scaled.X[rows], rows, merged.left_out[rows])

        def fit(block: Integers | slice) -> Floats:
            return self._fit(queries.at(block), near and near.at(block))[0]

        return map_blocks(fit, self.window, queries.points, threads, self._floats_per_query)

    def slopes(self, queries: Floats, threads: int = 1) -> Floats:
        """The gradient of each query's own polynomial, of shape (m, responses, d).

        A window that holds one level of a discrete feature shows no slope along it, so a wider one is used.
        """
        planar = self if self.tuning.degree else self._linear

        def linear_terms(block: _Queries) -> Floats:
            return planar._polynomials(planar._sums(block))[0][:, :, 1 : 1 + self.window.d]

        gradients = np.zeros((len(queries), self.responses, queries.shape[1]))
        gradients[:, :, self.features] = (
            planar._in_blocks(linear_terms, queries, threads) / self.window.bandwidth
        )
        if (narrow := self._steps >= 0.99 * np.array(self.tuning.bandwidth)).any():
            gradients[:, :, narrow] = self._across_steps.slopes(queries, threads)[:, :, narrow]
        return gradients

    def standard_errors(self, queries: Floats, threads: int = 1) -> Floats:
        """√Σ ℓ²e² of a single response, where the fit is Σ ℓ·Y and e is a row's leave-one-out residual.

        The terms ℓ·e of one group are added up before they are squared.
        """
        sample, n, window = self.sample.merged, len(self.sample.X), self.window
        if sample is not self.sample:
            return self._on_merged.standard_errors(queries, threads)
        if n == 1:
            return np.full(len(queries), np.nan)
        residuals, unit = self._residuals
        if sample.groups is not None:
            # A fit is linear in Y, so a group's sum is the fit to its residuals, with zeros elsewhere.
            clusters = sample.groups % MOST_CLUSTERS
            by_cluster = residuals[:, None] * (clusters[:, None] == np.arange(clusters.max() + 1))
            fits = Smoother(replace(sample, Y=by_cluster), self.tuning).values(queries, threads)
            return unit * np.linalg.norm(fits, axis=1)
        noise = residuals**2 * sample.masses * sample.left_out
        places = product_places(window.d, window.degree)
        swept = n * len(queries) > FEW_PAIRS and not is_small(sample)

        def errors(block: _Queries) -> Floats:
            # With no sums from the engine, every window counts as faint, and so is listed.
            sums, spread = np.zeros((2, len(block.points), self._length))
            if swept:
                sums = window_sums(window, block.points, [self._scaled.chunk])
                spread = squared_kernel_sums(window, block.points, (*self._scaled.chunk[:2], noise))
            for thin, near in self._thin(block, sums[:, 0], CANCELLATION * sample.heaviest):
                sums[thin] = self._listed(block.at(thin), near)
                spread[thin] = self._listed(block.at(thin), near, noise)
            a = self._polynomials(sums)[1]
            variances = sum(a[:, i] * np.vecdot(spread[:, row], a) for i, row in enumerate(places))
            of_mean = noise.sum() / sample.masses.sum() ** 2
            return unit * np.sqrt(np.where(sums[:, 0] > EMPTY, variances, of_mean).clip(0))

        return self._in_blocks(errors, queries, threads)

    def tuned_errors(self, queries: Floats, values: Floats, threads: int = 1) -> Floats:
        """The standard errors of the fitted `values`, for settings that this sample chose.

        Cross-validation balances bias against noise, so the bias counts too. The choice of d + 2 settings
        also flatters the residuals and adds noise of its own, by a share that falls as 1/n. The factor 2 in
        that share was set by simulation.
        """
        bias = values - self._less_biased.values(queries, threads)[:, 0]
        inflation = 1 + 2 * (self.window.d + 2) / self.sample.merged.observations
        return inflation * np.hypot(self.standard_errors(queries, threads), bias)

    @cached_property
    def _less_biased(self) -> "Smoother":
        """The same windows with a higher degree. The difference between the two fits estimates the bias.

        Inside the data, one more degree often leaves a fit as it was. So it is two where the sample affords
        them, and none where even one is beyond the limits of a basis.
        """
        d, degree, n = self.window.d, self.window.degree, len(self.sample.merged.X)
        for higher, most in (degree + 2, min(n / ROWS_PER_TERM, FEW_TERMS)), (degree + 1, MAX_COEFFICIENTS):
            if higher <= MAX_DEGREE and math.comb(d + higher, d) <= most:
                return self._with_degree(higher)
        return self

    def _in_blocks(self, work: Callable[[_Queries], Floats], queries: Floats, threads: int) -> Floats:
        asked = self._prepared(queries)
        return map_blocks(
            lambda block: work(asked.at(block)), self.window, asked.points, threads, self._floats_per_query
        )

    def _prepared(self, queries: Floats) -> _Queries:
        """Drop the ignored features. The guard "taper" also moves far queries toward the sample."""
        used = queries[:, self.features] if self.window.d < queries.shape[1] else queries
        points = used.clip(*self._box) if self.tuning.guard == "taper" else used
        return _Queries(points, np.broadcast_to(-1, len(used)), np.broadcast_to(0.0, len(used)))

    def _fit(self, queries: _Queries, near: NearestRows | None = None) -> tuple[Floats, Mask]:
        sample, sums = self.sample, self._sums(queries, near)
        return local_fit(self.window, sums, sample.mean, len(sample.X), self.tuning.guard, sample.span)

    def _polynomials(self, sums: Floats) -> tuple[Floats, Floats]:
        return local_polynomials(self.window, sums, self.responses, self.tuning.guard, self.sample.span)

    def _sums(self, queries: _Queries, near: NearestRows | None = None) -> Floats:
        """The sums of each query's window, widened if need be. Lists serve those that `near` covers."""
        if is_small(self.sample) and (self.tuning.neighbors > 1 or queries.left_out.any()):
            return self._listed(queries, near or self._nearest(queries))
        if near is None:
            return self._swept(queries)
        wide, sums = near.distances[:, -1] < self._unit, np.empty((len(near.rows), self._length))
        if not wide.any():
            return self._listed(queries, near)
        sums[wide], sums[~wide] = (
            self._swept(queries.at(wide)),
            self._listed(queries.at(~wide), near.at(~wide)),
        )
        return sums

    def _swept(self, queries: _Queries) -> Floats:
        """Sums from the engine, with those of thin windows done again over lists."""
        points, own, left_out = queries
        sums = window_sums(self.window, points, self._slabs.near(points))
        if left_out.any():
            # A row at the query has u = 0 and K = 1, so it adds to the constant terms alone.
            sums[:, self._constants] -= left_out[:, None] * np.insert(self.sample.Y[own], 0, 1, axis=1)
        if self.tuning.neighbors:
            for thin, near in self._thin(queries, sums[:, 0], np.maximum(CANCELLATION * left_out, EMPTY)):
                sums[thin] = self._listed(queries.at(thin), near)
        return sums

    def _thin(
        self, queries: _Queries, totals: Floats, faint: float | Floats
    ) -> Iterator[tuple[Integers, NearestRows]]:
        """The windows that widen or weigh at most `faint`, in groups, each with its nearest rows."""
        # No row weighs more than the heaviest, so a larger total shows that there are enough of them.
        enough = self.tuning.neighbors * self.sample.heaviest if self.tuning.neighbors > 1 else 0
        is_faint = totals <= faint
        doubtful, step = np.flatnonzero(is_faint | (totals <= enough)), 1 + BLOCK_FLOATS // self._list_length
        for start in range(0, len(doubtful), step):
            group = doubtful[start : start + step]
            near = self._nearest(queries.at(group))
            thin = is_faint[group] | (self._radii(queries.at(group), near) > 1)
            yield group[thin], near.at(thin)

    def _nearest(self, queries: _Queries) -> NearestRows:
        search = self._scaled.neighbours
        return search.nearest(search.scaled(queries.points), self._list_length)

    def _radii(self, queries: _Queries, near: NearestRows) -> Floats:
        """The radius of each window, in bandwidths. For the Gaussian, the distance where its weight is 1."""
        count, each, last = self.tuning.neighbors, np.arange(len(near.rows)), near.rows.shape[1] - 1
        gone = 1 * (queries.left_out == self.sample.masses[queries.own])  # the nearest row is left out whole
        nearest = near.distances[each, gone] / self._unit
        if self.window.kernel == "gaussian":
            empty = not count and nearest > math.sqrt(-2 * math.log(EMPTY))
            return np.where(empty, 1, np.maximum(nearest * (1 + 1e-14), 1))
        if not count:
            return np.ones(len(each))
        if count == 1:
            edge = nearest + np.minimum(nearest - 1, 0.5)
        else:
            edge = near.distances[each, np.minimum(count + gone, last)] * ((1 - 1e-10) / self._unit)
            edge *= 1 + (count + gone > last)
        # Rows that tie for nearest must not all lie on the edge.
        return np.maximum(np.maximum(edge, 1), nearest * (1 + 1e-9))

    def _listed(self, queries: _Queries, near: NearestRows, noise: Floats | None = None) -> Floats:
        """Sums over lists of rows. Any `noise` replaces the rows' weights, and squares the kernel."""
        radii, gaussian = self._radii(queries, near), self.window.kernel == "gaussian"
        reach = self._unit * (np.hypot(radii, GAUSSIAN_REACH) if gaussian else radii)
        (values, classes), d, search = self.sample.listed_responses, self.window.d, self._scaled.neighbours
        products = tile_products(d, self.window.degree, 0 if len(classes) else len(values))
        terms = kernel_shape(self.window), noise is not None, *products
        sample = values, classes, self.sample.masses if noise is None else noise
        points, sums = search.scaled(queries.points), np.zeros((len(radii), self._length))
        for group, listed, (runs, ends) in search.within(points, reach, near):
            lists = listed, radii[group], queries.own[group], queries.left_out[group]
            windows = points[group], np.full(d, self._unit), runs, ends[:-1], ends[1:], group
            add_tiled(*terms, *sample, *lists, search.points, *windows, sums)
        if self.tuning.neighbors == 1 and not gaussian:
            # A window that had to reach for its nearest row gives a weighted average.
            sums[np.ix_(radii > 1, np.delete(np.arange(self._length), self._constants))] = 0
        return sums

    @property
    def _constants(self) -> Integers:
        """The places in a row of sums of Σ K, and of Σ K·Y for each response."""
        d, degree = self.window.d, self.window.degree
        return np.append(0, sums_length(d, degree, 0) + math.comb(d + degree, d) * np.arange(self.responses))

    @cached_property
    def _box(self) -> tuple[Floats, Floats]:
        """One bandwidth beyond the sample. Nothing in it shows how a polynomial fares further out."""
        X = self._scaled.X
        return X.min(axis=0) - self.window.bandwidth, X.max(axis=0) + self.window.bandwidth

    @cached_property
    def _on_merged(self) -> "Smoother":
        return Smoother(self.sample.merged, self.tuning)

    @cached_property
    def _linear(self) -> "Smoother":
        return self._with_degree(1)

    def _with_degree(self, degree: int) -> "Smoother":
        """The same windows with another degree. Those that widen hold enough rows to determine it."""
        count, terms = self.tuning.neighbors, math.comb(self.window.d + degree, degree)
        count = max(count, 4 * terms) if count > 1 else count
        return Smoother(self.sample, replace(self.tuning, degree=degree, neighbors=count))

    @cached_property
    def _steps(self) -> Floats:
        """The usual gap between the values of each feature, or 0 where no window can end within one."""
        steps = np.zeros(len(self.tuning.bandwidth))
        for j in self.features if self.window.kernel != "gaussian" else ():
            gaps = np.diff(np.unique(self.sample.X[:, j]))
            steps[j] = np.median(gaps) if len(gaps) else 0
        return steps

    @cached_property
    def _across_steps(self) -> "Smoother":
        bandwidth = np.maximum(self.tuning.bandwidth, 1.5 * self._steps)
        return Smoother(self.sample, replace(self.tuning, bandwidth=tuple(bandwidth.tolist())))

    @cached_property
    def _residuals(self) -> tuple[Floats, float]:
        """Each merged row's leave-one-out residual, in a unit in which no square overflows, and that unit."""
        residuals = (self.sample.Y - self.left_out(np.arange(len(self.sample.X))))[:, 0]
        unit = np.abs(residuals).max() or 1.0
        return residuals / unit, unit
