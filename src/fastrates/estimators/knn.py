"""`knn`: a mean of the labels of the exact k nearest neighbours, k = n^(2b/(2b+d)), made odd.

b is min(β, 1), or min(β, 2) where the density is smooth. The weights are equal, or Samworth's, which minimise
the asymptotic excess risk. Rank i ≤ k then has

    w_i = (1 + d/2 − d·(i^(1+2/d) − (i−1)^(1+2/d)) / (2·k^(2/d))) / k.

Points at equal distances share the weights of their ranks equally, and an even vote goes to class 1.
"""

from dataclasses import dataclass, replace
from math import log2
from typing import Annotated, Any, Literal, Self

import numpy as np

from fastrates.arrays import Floats, Integers
from fastrates.estimators.base import Asymptotics, LocalAverage, Prediction, Rule, Weights, WholeSampleRule
from fastrates.estimators.local_polynomial import Bandwidth
from fastrates.estimators.sorted_line import SortedLine
from fastrates.estimators.tuning import PositiveTuning
from fastrates.families.base import Family
from fastrates.typed import AnyCase

Weighting = Literal["uniform", "optimal"]
KEPT_ENTRIES = 2**22
"""Up to this many neighbours of all queries together are kept, to save searching again for their weights."""


class NearestNeighbours(LocalAverage):
    k: Bandwidth = PositiveTuning()
    """By default n^(2b/(2b+d)), or `cv`. It is made odd unless you give it or its exponent."""
    weights: Annotated[Weighting, AnyCase] = "uniform"
    """Or Samworth's `optimal` ones, whose default k is (2(d+4)/(d+2))^(d/(d+4)) times as large."""

    centred = True

    def rule(self, family: Family) -> Rule:
        if self.k == "cv":
            return CrossValidatedNeighbours(self.weights)
        b, d = self.smoothness(family), family.d
        scale, exponent = (
            (0.1, 1)
            if family.has_gap
            else (min(family.width_factor(b) ** d, family.size ** (d / (2 * b + d))), 2 * b / (2 * b + d))
        )
        if self.weights == "optimal":
            scale *= (2 * (d + 4) / (d + 2)) ** (d / (d + 4))  # the ratio of the two best k
        if (k := self.k.count(family, scale, exponent)) > family.size:
            raise ValueError(f"k = {k} is more than n = {family.size}; lower k or raise n")
        if self.k.exponent is None and k % 2 == 0:  # an even vote would favour class 1
            k += 1 if k < family.size else -1
        return NeighbourMean(k, self.weights)


@dataclass(frozen=True)
class NeighbourMean(WholeSampleRule):
    k: int
    weights: Weighting = "uniform"

    version = "neighbour_mean/1"

    @property
    def is_linear(self) -> bool:
        return True

    def fit_predict(self, X: Floats, y: Floats, queries: Floats, seed: int) -> Prediction:
        # Of several classes, the last gets what the others leave.
        columns, queries = y.T[:-1] if y.ndim > 1 else y[None], np.ascontiguousarray(queries)
        means, weights = self._on_line(X, columns, queries) or self._in_tree(X, columns, queries)
        if y.ndim > 1:
            return Prediction(np.column_stack([*means, 1 - sum(means)]))
        return Prediction(means[0], weights=weights)

    def _on_line(self, X: Floats, columns: Floats, queries: Floats) -> tuple[list, Weights] | None:
        """The mean of each column of responses, and the weights. None unless neighbours are runs of X."""
        if X.shape[1] > 1 or self.weights != "uniform":
            return None
        line, k = SortedLine.of(X, columns[0]), self.k
        if (first := line.runs(queries[:, 0], k)) is None:
            return None

        def weights(part: slice) -> Any:
            places = np.lib.stride_tricks.sliding_window_view(line.order, k)[first[part]]
            return _matrix(np.full(places.size, 1 / k), places.ravel(), np.full(len(places), k), len(X))

        sums = line.ones, *(np.append(0, column.take(line.order).cumsum()) for column in columns[1:])
        return [(ones[first + k] - ones[first]) / k for ones in sums], weights

    def _in_tree(self, X: Floats, columns: Floats, queries: Floats) -> tuple[list, Weights]:
        """The same for any sample."""
        from fastrates.smoothing.tree import Tree

        tree, ranked = Tree.of(X, columns, self.k), self.weights == "optimal"
        ranks, d = np.arange(self.k + 1.0), X.shape[1]
        # Not yet scaled to 1, so that in d ≤ 2 they are exact, and so is an even vote.
        totals = ranks * ((1 + d / 2) * self.k ** (2 / d) - d / 2 * ranks ** (2 / d)) if ranked else ranks
        radii, entries = np.zeros(len(queries)), len(queries) * self.k
        room = entries * (len(columns) == 1 and entries <= KEPT_ENTRIES)
        sums, counts, kept_places, kept_values = tree.weigh(queries, totals, ranked, radii, room)

        def weights(part: slice) -> Any:
            size = counts[part].sum()
            if counts.sum() == room:
                start = counts[: part.start or 0].sum()
                places, values = kept_places[start:][:size], kept_values[start:][:size]
            else:
                *_, places, values = tree.weigh(queries[part], totals, ranked, radii[part], size)
            return _matrix(values / totals[-1], tree.order.take(places), counts[part], len(X))

        return list(sums / totals[-1]), weights

    def asymptotics(self, family: Family, extent: float = 1) -> Asymptotics:
        width, order = (self.k / family.n) ** (1 / family.d), 1 if family.on_unit_cube else 2
        return Asymptotics.of_average(
            family, width, order, neighbours=self.k, equal_weights=self.weights == "uniform"
        )

    def resized(self, family: Family, size: int, widened: float) -> Self:
        return replace(self, k=max(1, round(self.k / family.n * size * widened**family.d)))


@dataclass(frozen=True)
class CrossValidatedNeighbours(WholeSampleRule):
    """Takes the k with the least leave-one-out squared error, and the larger of two that tie."""

    weights: Weighting = "uniform"

    version = "cross_validated_neighbours/1"

    @property
    def tuning(self) -> dict[str, Any]:
        return {"k": "cv", **super().tuning}

    def fit_predict(self, X: Floats, y: Floats, queries: Floats, seed: int) -> Prediction:
        rule = NeighbourMean(self.best_k(X, y) if len(y) > 1 else 1, self.weights)
        return Prediction(rule.fit_predict(X, y, queries, seed).eta)  # no weights: k depends on the labels

    def best_k(self, X: Floats, y: Floats) -> int:
        """The cost grows with the largest k tried, so go further only if one of the last two is best."""
        grid, reach = candidates(*X.shape), first_reach(*X.shape)
        while True:
            ks = grid[grid <= reach]
            errors: Any = sum(self.left_out_errors(X, column, ks) for column in np.atleast_2d(y.T))
            best = int(ks[errors <= errors.min() * (1 + 1e-9) + 1e-9][-1])
            if best < ks[-2:][0] or len(ks) == len(grid):
                return best
            reach *= 2

    def left_out_errors(self, X: Floats, y: Floats, ks: Integers) -> Floats:
        from fastrates.smoothing.tree import Tree

        d = X.shape[1]
        if (
            d == 1
            and self.weights == "uniform"
            and (errors := SortedLine.of(X, y).left_out_errors(ks)) is not None
        ):
            return errors
        tilt = d / 2 if self.weights == "optimal" else 0
        mix = np.array([(1 + tilt) / ks, -tilt / ks ** (1 + 2 / d)])
        steps = np.diff(np.arange(ks[-1] + 1.0) ** (1 + 2 / d))
        return Tree.of(X, y, int(ks[-1])).left_out_errors(ks, steps, mix)

    def asymptotics(self, family: Family, extent: float = 1) -> Asymptotics:
        return Asymptotics(neighbours=0)


def candidates(n: int, d: int) -> Integers:
    """Odd k, four to each doubling, below n and up to 4 times the first reach of the search."""
    most = min(n - 1, 4 * first_reach(n, d))
    grid = np.unique(2 ** (np.arange(4 * log2(most) + 1) / 4) // 2 * 2 + 1).astype(np.int64)
    return grid[grid <= most]


def first_reach(n: int, d: int) -> int:
    """The largest k that cross-validation tries at first."""
    return max(512, round(2 * n ** (4 / (4 + d))))


def _matrix(values: Floats, places: Integers, counts: Integers, n: int) -> Any:
    from scipy.sparse import csr_array

    return csr_array((values, places, np.append(0, counts.cumsum())), shape=(len(counts), n)), 0
