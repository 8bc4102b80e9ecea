"""A sample, and what cross-validation leaves out of it at a time.

Rows that share their noise must be left out together, or each would predict the others and the bandwidth
would collapse. So repeated readings at one x are merged into one row, with their total weight and their mean
response. That changes no window sum. The exception is a table of a few levels with many rows in each. There
the levels themselves are to be estimated, and one observation is left out at a time.

Merged rows come in an order that does not depend on how they came.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastrates.arrays import Floats, Integers, Mask

MOST_LEVELS = 31
"""A feature of a table has at most so many values, as the hour and the day of the month have."""


@dataclass(frozen=True)
class Sample:
    """Rows of features and responses.

    Attributes
    ----------
    X : ndarray of shape (n, d)
    Y : ndarray of shape (n, responses)
        One response, or a column that marks each class.
    weights : ndarray of shape (n,), optional
        Positive, and far from overflow. The weight of a row is that of all its `counts` together.
    counts : ndarray of shape (n,), optional
        How many equal rows each stands for.
    groups : ndarray of shape (n,), optional
        Codes from 0 up. Rows with one code share their noise, and no others do.
    """

    X: Floats
    Y: Floats
    weights: Floats | None = None
    counts: Floats | None = None
    groups: Integers | None = None

    @cached_property
    def masses(self) -> Floats:
        """The weight of each row, whether or not weights were given."""
        return np.ones(len(self.X)) if self.weights is None else self.weights

    @cached_property
    def heaviest(self) -> float:
        return self.masses.max()

    @cached_property
    def mean(self) -> Floats:
        return np.average(self.Y, axis=0, weights=self.weights)

    @cached_property
    def span(self) -> tuple[float, float]:
        return self.Y.min(), self.Y.max()

    @cached_property
    def listed_responses(self) -> tuple[Floats, Integers]:
        """Y as `add_tiled` takes it: each row's value and class if it has one class, or else all of Y."""
        if self.Y.shape[1] > 1 and np.count_nonzero(self.Y, axis=1).max() == 1:
            return self.Y.sum(axis=1)[None], np.abs(self.Y).argmax(axis=1)
        return np.ascontiguousarray(self.Y.T), np.empty(0, dtype=np.int64)

    @cached_property
    def merged(self) -> "MergedSample":
        return _merged(self)


@dataclass(frozen=True, kw_only=True)
class MergedSample(Sample):
    """Merged rows, each with the weight of one observation of it, which is what is left out."""

    left_out: Floats

    @property
    def merged(self) -> "MergedSample":
        return self

    @property
    def observations(self) -> float:
        """How many independent observations there are."""
        return (self.masses / self.left_out).sum() if self.groups is None else self.groups.max() + 1

    def at(self, rows: Mask) -> "MergedSample":
        """The rows that a mask picks, without their groups."""
        X, Y, weights = self.X[rows], self.Y[rows], self.masses[rows]
        return MergedSample(X, Y, weights, left_out=self.left_out[rows])


def _merged(sample: Sample) -> MergedSample:
    order = _canonical_order(sample.X, sample.Y, sample.masses)
    if (groups := sample.groups) is not None:
        order = order[np.argsort(groups[order], kind="stable")]
    X, Y = sample.X.T.take(order, axis=1).T, sample.Y.T.take(order, axis=1).T
    weights = sample.masses[order]
    copies = np.ones(len(X)) if sample.counts is None else sample.counts[order]
    new_site = _changes(X if groups is None else np.column_stack([X, groups[order]]))
    if groups is None and new_site.all() and copies.max() == 1:
        return MergedSample(X, Y, weights, left_out=weights)
    levels = [len(np.unique(x)) for x in X.T]
    is_table = max(levels) <= MOST_LEVELS and max(levels) * math.prod(levels) <= copies.sum()
    by_site = groups is not None or not is_table
    first = np.flatnonzero(new_site if by_site else new_site | _changes(Y))
    totals = np.add.reduceat(weights, first)
    means = np.add.reduceat(Y * weights[:, None], first) / totals[:, None]
    left_out = totals if by_site else totals / np.add.reduceat(copies, first)
    X, Y, groups = (
        np.asfortranarray(X[first]),
        np.asfortranarray(means),
        groups if groups is None else groups[order[first]],
    )
    return MergedSample(X, Y, totals, groups=groups, left_out=left_out)


def _changes(rows: Floats) -> Mask:
    """Whether each row differs from the one before."""
    return np.append(True, (rows[1:] != rows[:-1]).any(axis=1))


def _canonical_order(X: Floats, Y: Floats, weights: Floats) -> Integers:
    """Sort by the features, taken in an order that their own order, units and offsets do not affect."""
    shares, unit = weights / weights.sum(), np.ptp(Y) or 1

    def signature(x: Floats) -> tuple[float, float]:
        z = (x - x.min()) / (np.ptp(x) or 1)
        z -= shares @ z
        z /= np.sqrt(shares @ (z * z)) or 1
        return round(float(np.square((shares * z) @ Y / unit).sum()), 12), float(shares @ np.abs(z))

    columns = sorted(X.T, key=signature) if X.shape[1] > 1 else list(X.T)
    if np.diff(np.sort(columns[-1])).all():
        return np.argsort(columns[-1])
    return np.lexsort([Y @ np.arange(1, Y.shape[1] + 1), *columns])
