"""`knn`: the mean label of the exact k nearest neighbours, k = n^(2b/(2b+d)), b = min(β, 1).

With thousands of neighbours a tree spends its time keeping them in order, and the mean needs no order. So
sort the sample by x_1, take the slab about a query that holds a ball with k points, and find the ball's
radius by counting, which vectorises. Points that tie for the last place share it.
"""

from dataclasses import dataclass
from math import isinf

import numpy as np

from fastrates.arrays import Floats
from fastrates.compiled import kernel
from fastrates.estimators.base import LocalAverage, Prediction, Rule, WholeSampleRule, plug_in
from fastrates.estimators.sorting import sorted_columns
from fastrates.estimators.tuning import PositiveTuning, Tuned
from fastrates.families.base import Family


class Neighbours(LocalAverage):
    k: Tuned = PositiveTuning()

    def rule(self, family: Family) -> Rule:
        b = self.smoothness(family)
        default = (0.1, 1) if isinf(family.alpha) else (1, 2 * b / (2 * b + family.d))
        if (k := self.k.count(family, *default)) > family.n:
            raise ValueError(f"k = {k} is more than n = {family.n}; lower k or raise n")
        return NeighbourMean(k)


@dataclass(frozen=True)
class NeighbourMean(WholeSampleRule):
    k: int

    version = "neighbour_mean/1"

    def fit_predict(self, X: Floats, y: Floats, queries: Floats, seed: int) -> Prediction:
        columns = sorted_columns(X, y)
        return plug_in(_neighbour_means(columns[:-1], columns[-1], np.ascontiguousarray(queries), self.k))

    def seconds(self, n: int, d: int, queries: int) -> float:
        return 1e-9 * (n * (15 + 5 * d) + queries * (400 + n * (self.k / n) ** (1 / d) * (1 + d / 4)))


@kernel("f8[::1](f8[:, ::1], f8[::1], f8[:, ::1], i8)", fastmath={"reassoc"})
def _neighbour_means(x: Floats, y: Floats, queries: Floats, k: int) -> Floats:
    d, n = x.shape
    means, squares, labels = np.empty(len(queries)), np.empty(n), np.empty(n)
    half = min(n, k)  # the slab's half-width in points, carried over from the query before
    for q in range(len(queries)):
        query = queries[q]
        middle = np.searchsorted(x[0], query[0])
        while True:
            start, stop = max(0, middle - half), min(n, middle + half)
            # No point outside the slab is nearer than `outside`.
            below = (query[0] - x[0, start - 1]) ** 2 if start > 0 else np.inf
            outside = min(below, (x[0, stop] - query[0]) ** 2 if stop < n else np.inf)
            slab = squares[: stop - start]
            slab[:] = 0
            for j in range(d):
                coordinate, centre = x[j, start:stop], query[j]
                for i in range(len(slab)):
                    slab[i] += (coordinate[i] - centre) ** 2
            count = 0
            for i in range(len(slab)):
                count += slab[i] < outside
            if count >= k:
                break
            half += 1 + half // 2
        half = 1 + int(half * min(1.0, 1.3 * k / count) ** (1 / d))

        near, ones = slab, y[start:stop]
        if 2 * count < len(slab):
            kept = 0
            for i in range(len(slab)):
                if slab[i] < outside:
                    slab[kept], labels[kept] = slab[i], ones[i]
                    kept += 1
            near, ones = slab[:count], labels[:count]

        # Bisect the squared radius: fewer than k points lie below `low`, and at least k below `high`.
        low, high = 0.0, outside if outside < np.inf else np.nextafter(near.max(), np.inf)
        low_count = 0
        while count > k:
            radius = (low + high) / 2
            if radius in (low, high):
                break
            inside = 0
            for i in range(len(near)):
                inside += near[i] < radius
            if inside < k:
                low, low_count = radius, inside
            else:
                high, count = radius, inside
        low_ones = high_ones = 0.0
        for i in range(len(near)):
            low_ones += ones[i] if near[i] < low else 0.0
            high_ones += ones[i] if near[i] < high else 0.0
        tied = (high_ones - low_ones) * (k - low_count) / (count - low_count)
        means[q] = (high_ones if count == k else low_ones + tied) / k
    return means
