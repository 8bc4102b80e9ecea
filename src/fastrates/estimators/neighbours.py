"""Exact nearest neighbours, from a shallow tree whose leaves are scanned whole.

A replicate asks few queries of many points, and often for thousands of neighbours. A deep tree spends its
time on being built and on keeping neighbours in order. So the points are dealt in one pass into boxes of
about a hundred. The nearest few boxes bound the radius that holds k points, the boxes within that bound are
scanned, and the radius itself is found by counting, all of which vectorises. Points at equal distances share
the weights of the ranks that they occupy. Every distance here is squared.
"""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from fastrates.arrays import Floats
from fastrates.compiled import jit, kernel
from fastrates.smoothing.window import Integers

LEAF_POINTS = 128
MOST_LEVELS = 14

_TREE = "f8[:, ::1], f8[::1], i8[::1], f8[:, ::1], f8[:, ::1]"


def _helper(signature: str) -> Any:
    """Decorate a function that kernels call."""
    return partial(jit, signature=signature, fastmath={"reassoc"})


class Found(NamedTuple):
    sums: Floats
    """For each query, the weighted sum of its neighbours' labels."""
    counts: Integers
    places: Integers
    weights: Floats
    """The neighbours' places in the tree and their weights, query after query, if there was room for all."""


class Tree(NamedTuple):
    """A sample in the order of its leaves."""

    x: Floats
    """Shape (d, n)."""
    y: Floats
    starts: Integers
    lows: Floats
    highs: Floats
    """The corners of each leaf's box, of shape (d, leaves)."""
    order: Integers
    """The place of each point in the sample."""

    @classmethod
    def of(cls, X: Floats, y: Floats, k: int) -> Self:
        levels = min(MOST_LEVELS, (len(X) // max(LEAF_POINTS, k // 16)).bit_length())
        x, order = np.empty(X.shape[::-1]), np.empty(len(X), np.int64)
        starts = _deal(X, levels, x, order)
        lows, highs = (
            np.ascontiguousarray(f.reduceat(x, starts[:-1], axis=1)) for f in (np.minimum, np.maximum)
        )
        return cls(x, y.take(order).astype(float, copy=False), starts, lows, highs, order)

    def weigh(self, queries: Floats, totals: Floats, ranked: bool, radii: Floats, room: int) -> Found:
        """totals[i] is the weight of the first i ranks together. Unless `ranked`, the weights are equal.

        `radii` is filled with a distance just past each query's neighbours, which speeds up a second call.
        """
        sums, counts = np.empty(len(queries)), np.empty(len(queries), np.int64)
        found = Found(sums, counts, np.empty(room, np.int64), np.empty(room))
        _weigh(*self[:5], queries, totals, ranked, radii, *found)
        return found

    def left_out_errors(self, ks: Integers, steps: Floats, mix: Floats) -> Floats:
        """For each k, the sum of squared errors when each label is predicted from the other points.

        Rank i has the weight mix[0] + mix[1]·steps[i] in the column of `mix` that belongs to k.
        """
        return _left_out_errors(*self[:5], ks, steps, mix)


@kernel("i8[::1](f8[:, :], i8, f8[:, ::1], i8[::1])")
def _deal(X: Floats, levels: int, x: Floats, order: Integers) -> Integers:
    """Fill `x` and `order` leaf by leaf, and return where each leaf that has points starts, and then n."""
    n, d = X.shape
    # A few points for each leaf set the cuts: a median of their widest coordinate.
    leaves, some = 1 << levels, np.arange(4 << levels) * n // (4 << levels)
    axes, cuts, values = np.zeros(leaves, np.uint8), np.zeros(leaves), np.empty(len(some))
    for level in range(levels):
        size = len(some) >> level
        for node in range(1 << level, 2 << level):
            part, widest = some[(node - (1 << level)) * size :][:size], -1.0
            for j in range(d):
                width = 0.0
                for i in range(size):
                    width += abs(X[part[i], j] - X[part[i - 1], j])
                if width > widest:
                    widest, axes[node] = width, j
            for i in range(size):
                values[i] = X[part[i], axes[node]]
            _sort(values[:size], part, np.empty(size), np.empty(size, np.int64), np.empty(size + 2, np.int64))
            cuts[node] = values[size // 2 - 1] / 2 + values[size // 2] / 2

    leaf, free = np.ones(n, np.uint16), np.zeros(leaves + 1, np.int64)
    for first in range(0, n, 512):
        block, nodes = X[first : first + 512], leaf[first : first + 512]
        for _ in range(levels):
            for i in range(len(nodes)):
                nodes[i] = 2 * nodes[i] + (block[i, axes[nodes[i]]] > cuts[nodes[i]])
    for i in range(n):
        free[leaf[i] - leaves + 1] += 1
    starts, filled = np.zeros(leaves + 1, np.int64), 0
    for b in range(1, leaves + 1):
        free[b] += free[b - 1]
        filled += free[b] > free[b - 1]
        starts[filled] = free[b]
    for i in range(n):
        order[free[leaf[i] - leaves]] = i
        free[leaf[i] - leaves] += 1
    for j in range(d):
        for i in range(n):
            x[j, i] = X[order[i], j]
    return starts[: filled + 1]


@_helper("i8(f8[::1], f8)")
def _count_below(values: Floats, bound: float) -> int:
    count = 0
    for i in range(len(values)):
        count += values[i] < bound
    return count


@_helper("UniTuple(f8, 2)(f8[::1], i8, i8)")
def _bracket(values: Floats, k: int, spare: int) -> tuple[float, float]:
    """Fewer than k values lie below the first bound, and at least k below the second.

    At most k + spare lie below the second, unless all that lie between the two are equal.
    """
    low, low_count, count = 0.0, 0, len(values)
    bits = values.view(np.int64)  # ordered like the values, and their maximum vectorises
    largest = 0
    for i in range(len(bits)):
        largest = max(largest, bits[i])
    high, attempt = float(np.int64(largest + 1).view(np.float64)), 0
    if not high < np.inf:
        raise OverflowError("the distances between points are too large to square")
    while count > k + spare:
        attempt += 1
        share = (k + spare / 2 + 0.5 - low_count) / (count - low_count) if attempt % 3 else 0.5
        # Halving would take a thousand steps to find that the neighbours coincide with the query.
        radius = 5e-324 if attempt == 16 and low == 0 else low + share * (high - low)
        if radius <= low or radius >= high:
            radius = (low + high) / 2
        if radius in (low, high):
            break
        inside = _count_below(values, radius)
        if inside < k:
            low, low_count = radius, inside
        else:
            high, count = radius, inside
    return low, high


@_helper("void(f8[:, ::1], i8, f8[::1], f8[::1])")
def _distances(x: Floats, start: int, query: Floats, squares: Floats) -> None:
    squares[:] = 0
    for j in range(len(query)):
        coordinate, centre = x[j, start : start + len(squares)], query[j]
        for i in range(len(squares)):
            squares[i] += (coordinate[i] - centre) ** 2


@_helper(
    "Tuple((i8, f8, f8))(Tuple((f8[:, ::1], i8[::1], f8[:, ::1], f8[:, ::1])), "
    "f8[::1], i8, f8, f8[::1], f8[::1], i8[::1])"
)
def _find(
    tree: tuple, query: Floats, k: int, guess: float, gaps: Floats, squares: Floats, places: Integers
) -> tuple[int, float, float]:
    """Put the k nearest points, and any that tie with the last, at the start of `squares` and `places`.

    Return their number and the bracket of the last distance. A `guess` just past that saves a step.
    """
    x, starts, lows, highs = tree
    gaps[:] = 0
    for j in range(len(query)):
        below, above, centre = lows[j], highs[j], query[j]
        for b in range(len(gaps)):
            gaps[b] += max(below[b] - centre, centre - above[b], 0.0) ** 2

    bound, boxes, count = guess, 1 + (5 * k * len(gaps)) // (4 * x.shape[1]), 0
    while True:
        for b in range(len(gaps) if bound > 0 else 0):
            if gaps[b] < bound:
                start = starts[b]
                found = squares[count : count + starts[b + 1] - start]
                _distances(x, start, query, found)
                for i in range(len(found) if _count_below(found, bound) else 0):
                    square = found[i]
                    squares[np.uint64(count)], places[np.uint64(count)] = square, start + i
                    count += square < bound
        if count >= k:
            break
        count = 0
        while count < k:
            reach, count = _bracket(gaps, min(boxes, len(gaps)), boxes // 4)[1], 0
            for b in range(len(gaps)):
                if gaps[b] < reach:
                    _distances(x, starts[b], query, squares[count : count + starts[b + 1] - starts[b]])
                    count += starts[b + 1] - starts[b]
            boxes *= 2
        bound, count = _bracket(squares[:count], k, k // 16)[1], 0

    low, high = _bracket(squares[:count], k, 0)
    kept = 0
    for i in range(count):
        square = squares[i]
        squares[np.uint64(kept)], places[np.uint64(kept)] = square, places[i]
        kept += square < high
    return kept, low, high


@_helper("void(f8[::1], i8[::1], f8[::1], i8[::1], i8[::1])")
def _sort(values: Floats, places: Integers, spare: Floats, spare_places: Integers, ends: Integers) -> None:
    """Deal the values into as many buckets, and finish by insertion, in long strides first if one is full."""
    size, low, high = len(values), np.inf, -np.inf
    for i in range(size):
        low, high = min(low, values[i]), max(high, values[i])
        spare[i], spare_places[i] = values[i], places[i]
    scale = (size - 1) / (high - low) if 1e-290 < high - low < np.inf else 0.0
    ends[: size + 2] = 0
    for i in range(size):
        ends[np.uint64((spare[i] - low) * scale + 1 if scale else 1)] += 1
    fullest = 0
    for b in range(1, size + 2):
        fullest = max(fullest, ends[b])
        ends[b] += ends[b - 1]
    for i in range(size):
        bucket = np.uint64((spare[i] - low) * scale + 1 if scale else 1) - np.uint64(1)
        values[np.uint64(ends[bucket])], places[np.uint64(ends[bucket])] = spare[i], spare_places[i]
        ends[bucket] += 1
    stride = fullest // 2 if fullest**2 > 16 * size else 1
    while stride:
        for i in range(stride, size):
            value, place, j = values[i], places[i], i
            while j >= stride and values[j - stride] > value:
                values[j], places[j] = values[j - stride], places[j - stride]
                j -= stride
            values[j], places[j] = value, place
        stride = max(1, stride * 2 // 5) if stride > 1 else 0


@_helper("i8(f8[::1], i8, i8)")
def _end_of_tie(squares: Floats, first: int, count: int) -> int:
    last = first + 1
    while last < count and squares[last] == squares[first]:
        last += 1
    return last


@kernel(
    f"void({_TREE}, f8[:, ::1], f8[::1], b1, f8[::1], f8[::1], i8[::1], i8[::1], f8[::1])",
    fastmath={"reassoc"},
)
def _weigh(
    x: Floats,
    y: Floats,
    starts: Integers,
    lows: Floats,
    highs: Floats,
    queries: Floats,
    totals: Floats,
    ranked: bool,
    radii: Floats,
    sums: Floats,
    counts: Integers,
    all_places: Integers,
    all_weights: Floats,
) -> None:
    n, k, written = len(y), len(totals) - 1, 0
    gaps, squares, weights = np.empty(len(starts) - 1), np.empty(n), np.empty(n)
    places, spare, ends = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n + 2, np.int64)
    for q in range(len(queries)):
        count, low, radii[q] = _find((x, starts, lows, highs), queries[q], k, radii[q], gaps, squares, places)
        if ranked:
            _sort(squares[:count], places, weights, spare, ends)
            first = 0
            while first < count:
                last = _end_of_tie(squares, first, count)
                for i in range(first, last):
                    weights[i] = (totals[min(last, k)] - totals[first]) / (last - first)
                first = last
            total = 0.0
            for i in range(count):
                total += weights[i] * y[np.uint64(places[i])]
        else:
            # The whole numbers are added up first, so that an even vote is exactly even.
            nearer, inner, outer = _count_below(squares[:count], low), 0.0, 0.0
            for i in range(count):
                label = y[np.uint64(places[i])]
                inner += label if squares[i] < low else 0.0
                outer += label
                weights[i] = 1.0 if squares[i] < low else (k - nearer) / (count - nearer)
            total = outer if count == k else inner + (outer - inner) * (k - nearer) / (count - nearer)
        sums[q], counts[q] = total, count
        for i in range(count if written + count <= len(all_places) else 0):
            all_places[np.uint64(written + i)], all_weights[np.uint64(written + i)] = places[i], weights[i]
        written += count


@kernel(f"f8[::1]({_TREE}, i8[::1], f8[::1], f8[:, ::1])")
def _left_out_errors(
    x: Floats,
    y: Floats,
    starts: Integers,
    lows: Floats,
    highs: Floats,
    ks: Integers,
    steps: Floats,
    mix: Floats,
) -> Floats:
    d, n = x.shape
    gaps, squares, labels = np.empty(len(starts) - 1), np.empty(n), np.empty(n)
    places, spare, ends = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n + 2, np.int64)
    errors, query, radius = np.zeros(len(ks)), np.empty(d), 0.0
    for point in range(n):
        for j in range(d):
            query[j] = x[j, point]
        # The point before lies in the same leaf, so its radius is a good guess.
        count, _, radius = _find(
            (x, starts, lows, highs), query, ks[-1] + 1, 1.2 * radius, gaps, squares, places
        )
        _sort(squares[:count], places, labels, spare, ends)
        first = 0
        while first < count:
            # Rank 0 is the point's own, so it comes off the group at distance 0.
            last, ones = _end_of_tie(squares, first, count), 0.0 if first else -y[point]
            for i in range(first, last):
                ones += y[np.uint64(places[i])]
            for i in range(max(1, first), last):
                labels[i] = ones if last == first + 1 else ones / (last - max(1, first))
            first = last
        plain, stepped, rank = 0.0, 0.0, 0
        for g in range(len(ks)):
            for i in range(rank, ks[g]):
                plain += labels[i + 1]
                stepped += labels[i + 1] * steps[i]
            rank = ks[g]
            errors[g] += (mix[0, g] * plain + mix[1, g] * stepped - y[point]) ** 2
    return errors
