"""Exact nearest neighbours, from a shallow tree whose leaves are scanned whole.

A replicate asks few queries of many points, and often for thousands of neighbours. A deep tree spends its
time on being built and on keeping neighbours in order. So the points are dealt in one pass into boxes of
about a hundred. The nearest few boxes bound the radius that holds k points, the boxes within that bound are
scanned, and the radius itself is found by counting, all of which vectorises. Points at equal distances share
the weights of the ranks that they occupy. Every distance here is squared.

Both `knn` and the windows that widen search with this tree.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from fastrates.arrays import Floats, Integers
from fastrates.compiled import inner_kernel, kernel, read_only
from fastrates.smoothing.binning import Bins, Runs, sort_points

LEAF_POINTS = 128
MOST_LEVELS = 14

_LEAVES = f"Tuple(({read_only(2)}, {read_only(1, dtype='i8')}, {read_only(2)}, {read_only(2)}, b1))"


class Leaves(NamedTuple):
    """What the compiled loops read of a tree. They get it as a plain tuple."""

    table: Floats
    """A column for each point, leaf by leaf: its coordinates, and then any responses."""
    starts: Integers
    """The column where each leaf starts, and then n."""
    lows: Floats
    highs: Floats
    """The corners of each leaf's box, of shape (d, leaves)."""
    cubes: bool
    """Whether a distance is the largest over the features, and not Euclidean."""


class Votes(NamedTuple):
    """The neighbours of some queries, and what their labels add up to."""

    sums: Floats
    """Shape (responses, m): the weighted sum over each query's neighbours."""
    counts: Integers
    places: Integers
    weights: Floats
    """The neighbours' places in the tree and their weights, query after query, if there was room for all."""


@dataclass(frozen=True)
class Tree:
    """A sample, dealt into the leaves of a k-d tree."""

    leaves: Leaves
    places: Bins
    """The column of each row of the sample."""

    @classmethod
    def of(cls, X: Floats, y: Floats | None = None, k: int = 1, cubes: bool = False) -> Self:
        """Build the tree of a sample.

        Parameters
        ----------
        X : ndarray of shape (n, d)
        y : ndarray of shape (n,) or (responses, n), optional
            The responses, which `weigh` needs. `left_out_errors` takes just one.
        k : int
            About how many neighbours will be asked for. It affects only speed.
        cubes : bool
            Whether a distance is the largest over the features, and not Euclidean.

        Examples
        --------
        >>> Tree.of(np.array([[0.0], [3.0], [1.0]])).nearest(np.array([[2.5]]), k=2)
        (array([[1, 2]]), array([[0.25, 2.25]]))
        """
        levels = min(MOST_LEVELS, (len(X) // max(LEAF_POINTS, k // 16)).bit_length())
        columns, places = np.ascontiguousarray(X.T), np.ones(len(X), np.uint32)
        counts = _descend(columns, levels, places)
        labels = [] if y is None else [np.ascontiguousarray(np.atleast_2d(y), dtype=np.float64)]
        table, starts = sort_points([[columns, *labels]], [places], counts)
        starts = np.unique(starts)
        lows, highs = (
            np.ascontiguousarray(extreme.reduceat(table[: len(columns), : len(X)], starts[:-1], axis=1))
            for extreme in (np.minimum, np.maximum)
        )
        return cls(Leaves(table, starts, lows, highs, cubes), places)

    @cached_property
    def order(self) -> Integers:
        """The row of the sample in each column."""
        order = np.empty(len(self.places), np.int64)
        order[self.places] = np.arange(len(order))
        return order

    def nearest(self, queries: Floats, k: int) -> tuple[Integers, Floats]:
        """The rows of the k nearest points and their distances, nearest first, both of shape (m, k)."""
        places, squares = _nearest(tuple(self.leaves), queries, k)
        return self.order.take(places), squares

    def runs_within(self, queries: Floats, squares: Floats) -> Runs:
        """The columns of every leaf that comes within a distance of each query."""
        asked, leaves = (_gaps(tuple(self.leaves), queries) <= squares[:, None]).nonzero()
        bounds = self.leaves.starts[leaves[:, None] + np.arange(2)]
        return Runs(bounds, asked.searchsorted(np.arange(len(queries) + 1)))

    def weigh(self, queries: Floats, totals: Floats, ranked: bool, radii: Floats, room: int) -> Votes:
        """Find the k nearest points to each query, and add up their responses.

        Parameters
        ----------
        queries : C-ordered ndarray of shape (m, d)
        totals : ndarray of shape (k + 1,)
            Entry i is the weight of the first i ranks together.
        ranked : bool
            Whether the ranks differ in weight. Otherwise each weighs 1.
        radii : ndarray of shape (m,)
            Zeros at first. It is filled with a distance just past each query's neighbours, which speeds up a
            second call.
        room : int
            How many places and weights of neighbours to keep, over all queries.
        """
        m, d = queries.shape
        sums, counts = np.empty((len(self.leaves.table) - d, m)), np.empty(m, np.int64)
        votes = Votes(sums, counts, np.empty(room, np.int64), np.empty(room))
        _weigh(tuple(self.leaves), queries, totals, ranked, radii, *votes)
        return votes

    def left_out_errors(self, ks: Integers, steps: Floats, mix: Floats) -> Floats:
        """For each k, the sum of squared errors when each label is predicted from the other points.

        Rank i has the weight mix[0] + mix[1]·steps[i] in the column of `mix` that belongs to k.
        """
        return _left_out_errors(tuple(self.leaves), ks, steps, mix)


@kernel(f"i8[::1]({read_only(2)}, i8, u4[::1])")
def _descend(columns: Floats, levels: int, nodes: Bins) -> Integers:
    """Take each point from the root to the number of its leaf, and count the points of each leaf.

    The root is node 1, and node i has the children 2i and 2i + 1.
    """
    # A few points for each leaf set the cuts: a median of their widest coordinate.
    leaves, some, values = 1 << levels, np.empty(4 << levels, np.int64), np.empty(4 << levels)
    axes, cuts, counts = np.empty(leaves, np.uint32), np.empty(leaves), np.zeros(leaves + 1, np.int64)
    for i in range(len(some)):
        some[i] = i * len(nodes) // len(some)
    for level in range(levels):
        size = len(some) >> level
        for node in range(1 << level, 2 << level):
            part, widest = some[(node * size) % len(some) :][:size], -1.0
            for j in range(len(columns)):
                width = 0.0
                for i in range(size):
                    width += abs(columns[j, part[i]] - columns[j, part[i - 1]])
                if width > widest:
                    widest, axes[node] = width, j
            for i in range(size):
                values[i] = columns[axes[node], part[i]]
            _sort(values[:size], part)
            cuts[node] = values[size // 2 - 1] / 2 + values[size // 2] / 2

    for first in range(0, len(nodes), 512):
        block = nodes[first : first + 512]
        for _ in range(levels):
            for i in range(len(block)):
                block[i] = 2 * block[i] + (columns[axes[block[i]], np.uint64(first + i)] > cuts[block[i]])
        for i in range(len(block)):
            block[i] -= leaves
            counts[block[i]] += 1
    return counts


@inner_kernel
def _count_below(values: Floats, bound: float) -> int:
    count = 0
    for i in range(len(values)):
        count += values[i] < bound
    return count


@inner_kernel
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


@inner_kernel
def _distances(leaves: Leaves, start: int, query: Floats, squares: Floats) -> None:
    """Fill `squares` with the distances to the points from column `start` on."""
    table, _, _, _, cubes = leaves
    squares[:] = 0
    for j in range(len(query)):
        coordinate, centre = table[j, start:], query[j]
        for i in range(len(squares)):
            square = (coordinate[i] - centre) ** 2
            squares[i] = max(squares[i], square) if cubes else squares[i] + square


@inner_kernel
def _box_distances(leaves: Leaves, query: Floats, gaps: Floats) -> None:
    """Fill `gaps` with the distance to the box of each leaf."""
    _, _, lows, highs, cubes = leaves
    gaps[:] = 0
    for j in range(len(query)):
        below, above, centre = lows[j], highs[j], query[j]
        for b in range(len(gaps)):
            square = max(below[b] - centre, centre - above[b], 0.0) ** 2
            gaps[b] = max(gaps[b], square) if cubes else gaps[b] + square


@inner_kernel
def _find(
    leaves: Leaves, query: Floats, k: int, guess: float, squares: Floats, places: Integers
) -> tuple[int, float, float]:
    """Put the k nearest points, and any that tie with the last, at the start of `squares` and `places`.

    Return their number and the bracket of the last distance. A `guess` just past that saves a step.
    """
    starts = leaves[1]
    gaps = np.empty(len(starts) - 1)
    _box_distances(leaves, query, gaps)
    bound, boxes, count = guess, 1 + (5 * k * len(gaps)) // (4 * starts[-1]), 0
    while True:
        for b in range(len(gaps) if bound > 0 else 0):
            if gaps[b] < bound:
                start = starts[b]
                found = squares[count : count + starts[b + 1] - start]
                _distances(leaves, start, query, found)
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
                    _distances(leaves, starts[b], query, squares[count : count + starts[b + 1] - starts[b]])
                    count += starts[b + 1] - starts[b]
            boxes *= 2
        bound, count = _bracket(squares[:count], k, k // 16)[1], 0

    low, high = _bracket(squares[:count], k, np.int64(0))
    kept = 0
    for i in range(count):
        square = squares[i]
        squares[np.uint64(kept)], places[np.uint64(kept)] = square, places[i]
        kept += square < high
    return kept, low, high


@inner_kernel
def _sort(values: Floats, places: Integers) -> None:
    """Deal the values into as many buckets, and finish by insertion, in long strides first if one is full."""
    size, low, high = len(values), np.inf, -np.inf
    spare, spare_places, ends = np.empty(size), np.empty(size, np.int64), np.zeros(size + 2, np.int64)
    for i in range(size):
        low, high = min(low, values[i]), max(high, values[i])
        spare[i], spare_places[i] = values[i], places[i]
    scale = (size - 1) / (high - low) if 1e-290 < high - low < np.inf else 0.0
    for i in range(size):
        ends[np.uint64((spare[i] - low) * scale if scale else 0) + np.uint64(1)] += 1
    fullest = 0
    for b in range(1, size + 2):
        fullest = max(fullest, ends[b])
        ends[b] += ends[b - 1]
    for i in range(size):
        bucket = np.uint64((spare[i] - low) * scale if scale else 0)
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


@inner_kernel
def _share_among_ties(squares: Floats, values: Floats) -> None:
    """Replace the values of each group at one distance by their mean. `squares` is sorted."""
    first, total = 0, 0.0
    for i in range(len(squares)):
        total += values[i]
        if i + 1 == len(squares) or squares[i + 1] != squares[i]:
            if i > first:
                values[first : i + 1] = total / (i + 1 - first)
            first, total = i + 1, 0.0


@kernel(f"f8[:, ::1]({_LEAVES}, {read_only(2)})")
def _gaps(leaves: Leaves, queries: Floats) -> Floats:
    gaps = np.empty((len(queries), len(leaves[1]) - 1))
    for q in range(len(queries)):
        _box_distances(leaves, queries[q], gaps[q])
    return gaps


@kernel(f"Tuple((i8[:, ::1], f8[:, ::1]))({_LEAVES}, {read_only(2)}, i8)")
def _nearest(leaves: Leaves, queries: Floats, k: int) -> tuple[Integers, Floats]:
    squares, places = np.empty(leaves[1][-1]), np.empty(leaves[1][-1], np.int64)
    nearest, distances = np.empty((len(queries), k), np.int64), np.empty((len(queries), k))
    for q in range(len(queries)):
        count = _find(leaves, queries[q], k, 0.0, squares, places)[0]
        _sort(squares[:count], places)
        for i in range(k):
            nearest[q, i], distances[q, i] = places[i], squares[i]
    return nearest, distances


@kernel(
    f"void({_LEAVES}, {read_only(2)}, f8[::1], b1, f8[::1], f8[:, ::1], i8[::1], i8[::1], f8[::1])",
    fastmath={"reassoc"},
)
def _weigh(
    leaves: Leaves,
    queries: Floats,
    totals: Floats,
    ranked: bool,
    radii: Floats,
    sums: Floats,
    counts: Integers,
    all_places: Integers,
    all_weights: Floats,
) -> None:
    responses, n, k, written = leaves[0][queries.shape[1] :], leaves[1][-1], len(totals) - 1, 0
    squares, weights, places = np.empty(n), np.empty(n), np.empty(n, np.int64)
    for q in range(len(queries)):
        count, low, radii[q] = _find(leaves, queries[q], k, radii[q], squares, places)
        if ranked:
            _sort(squares[:count], places)
            for i in range(count):
                weights[i] = totals[i + 1] - totals[i] if i < k else 0.0
            _share_among_ties(squares[:count], weights)
        else:
            nearer = _count_below(squares[:count], low)
            for i in range(count):
                weights[i] = 1.0 if squares[i] < low else (k - nearer) / (count - nearer)
        counts[q] = count
        for r in range(len(responses)):
            y, total = responses[r], 0.0
            for i in range(count):
                total += weights[i] * y[np.uint64(places[i])]
            sums[r, q] = total
        for i in range(count if written + count <= len(all_places) else 0):
            all_places[np.uint64(written + i)], all_weights[np.uint64(written + i)] = places[i], weights[i]
        written += count


@kernel(f"f8[::1]({_LEAVES}, i8[::1], f8[::1], f8[:, ::1])")
def _left_out_errors(leaves: Leaves, ks: Integers, steps: Floats, mix: Floats) -> Floats:
    table, n = leaves[0], leaves[1][-1]
    squares, labels, places = np.empty(n), np.empty(n), np.empty(n, np.int64)
    y, errors, radius = table[-1], np.zeros(len(ks)), 0.0
    for point in range(n):
        # The point before lies in the same leaf, so its radius is a good guess.
        count, _, radius = _find(leaves, table[:-1, point].copy(), ks[-1] + 1, 1.2 * radius, squares, places)
        _sort(squares[:count], places)
        # Rank 0 is left out. If a point that coincides with this one holds it, they trade places.
        for i in range(count):
            labels[i] = y[np.uint64(places[0 if places[i] == point else i])]
        _share_among_ties(squares[1:count], labels[1:])
        plain, stepped, rank = 0.0, 0.0, 0
        for g in range(len(ks)):
            for i in range(rank, ks[g]):
                plain += labels[i + 1]
                stepped += labels[i + 1] * steps[i]
            rank = ks[g]
            errors[g] += (mix[0, g] * plain + mix[1, g] * stepped - y[point]) ** 2
    return errors
