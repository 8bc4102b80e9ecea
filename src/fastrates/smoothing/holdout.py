"""Exact leave-one-out fits: a row's window sums, less its own weight and response.

Rows that are equal in every feature and response are merged into one, in an order that does not depend on
how they came. They are left out together, or each copy would predict the others perfectly and the bandwidth
would collapse. The exception is a discrete response on a discrete design, where equal rows are independent
observations, and one is left out at a time. A whole-number weight counts as that many rows, and a
factor that all the counts share is ignored.
"""

from dataclasses import dataclass

import numpy as np

from fastrates.arrays import Floats
from fastrates.smoothing.blocks import map_blocks
from fastrates.smoothing.solve import local_fit
from fastrates.smoothing.sums import window_sums
from fastrates.smoothing.window import Integers, Window, monomials

DISCRETE_SHARE = 0.1
"""Copies never disagree. Ties in X count as independent when the responses differ in this share of them."""
CANCELLATION = 1e-3
"""Where the others weigh less than this share of a row's own weight, subtracting would lose their digits."""


@dataclass(frozen=True)
class Holdout:
    """Merged rows, each with its weight, the part of that to leave out, and the number of its distinct X."""

    X: Floats
    Y: Floats
    weights: Floats
    left_out: Floats
    sites: Integers
    chunk: tuple[Floats, ...]
    span: tuple[float, float]

    @classmethod
    def of(cls, X: Floats, Y: Floats, weights: Floats | None = None) -> "Holdout":
        """Y has a column for each response, and the weights are positive and below 2^53."""
        order = _canonical_order(X, Y, weights)
        X, Y = X.T.take(order, axis=1).T, Y.T.take(order, axis=1).T
        weights = np.ones(len(X)) if weights is None else weights[order]
        copies = weights if (weights == weights.round()).all() else np.ones(len(X))
        new_site = np.append(True, (X[1:] != X[:-1]).any(axis=1))
        if not new_site.all():
            first = np.flatnonzero(new_site | np.append(True, (Y[1:] != Y[:-1]).any(axis=1)))
            X, Y, new_site = np.asfortranarray(X[first]), np.asfortranarray(Y[first]), new_site[first]
            weights, copies = np.add.reduceat(weights, first), np.add.reduceat(copies, first)
        left_out = weights
        if disagreements := np.count_nonzero(new_site[:-1] & ~new_site[1:]):
            copies = copies / np.gcd.reduce(copies.astype(np.int64))
            ties = np.count_nonzero(np.add.reduceat(copies, np.flatnonzero(new_site)) > 1)
            if disagreements >= DISCRETE_SHARE * ties and 2 * len(np.unique(Y, axis=0)) <= len(Y):
                left_out = weights / copies
        chunk = (X, Y) if (weights == 1).all() else (X, Y, weights)
        return cls(X, Y, weights, left_out, new_site.cumsum() - 1, chunk, (Y.min(), Y.max()))

    def fits(self, window: Window, rows: Integers, threads: int = 1) -> tuple[Floats, float]:
        """The fit at each of `rows` without that row, and the share of them whose window is then empty."""
        responses = self.Y.shape[1]
        fits = map_blocks(
            lambda block: self._fits(window, rows[block]), window, self.X[rows], responses, threads
        )
        empty = np.isnan(fits[:, 0])
        if empty.any():
            fits[empty] = self._other_means(rows[empty])
        return fits, float(empty.mean())

    def _other_means(self, rows: Integers) -> Floats:
        """The mean response without each row. The heaviest is set apart, as it may swamp all the rest."""
        top, rest = np.array([self.left_out.argmax()]), self.weights.copy()
        rest[top] -= self.left_out[top]
        swaps = self._constant_terms(top, self.left_out) - self._constant_terms(rows, self.left_out)
        others = np.append(rest.sum(), rest @ self.Y) + swaps
        return others[:, 1:] / others[:, :1]

    def _fits(self, window: Window, rows: Integers) -> Floats:
        # A point at the query has u = 0 and K = 1, so it adds to the constant terms alone.
        first, step = (len(monomials(window.d, degree)) for degree in (2 * window.degree, window.degree))
        sums, own = window_sums(window, self.X[rows], [self.chunk]), self.left_out[rows]
        sums[:, 0] -= own
        sums[:, first::step] -= own[:, None] * self.Y[rows]
        (faint,) = np.nonzero(sums[:, 0] < CANCELLATION * own)
        if len(faint):
            again = window_sums(window, self.X[rows[faint]], [self.chunk], punctured=True)
            again[:, np.r_[0, first : sums.shape[1] : step]] += self._companions(rows[faint])
            sums[faint] = again
        return local_fit(window, sums, np.full(self.Y.shape[1], np.nan), len(self.X), span=self.span)[0]

    def _constant_terms(self, rows: Integers, weights: Floats) -> Floats:
        return weights[rows, None] * np.column_stack([np.ones(len(rows)), self.Y[rows]])

    def _companions(self, rows: Integers) -> Floats | float:
        """The constant terms of all that stays at the same X as each row."""
        if self.sites[-1] == len(self.X) - 1:
            return 0.0
        everyone = self._constant_terms(np.arange(len(self.X)), self.weights)
        by_site = np.add.reduceat(everyone, np.flatnonzero(np.diff(self.sites, prepend=-1)))
        return by_site[self.sites[rows]] - self._constant_terms(rows, self.left_out)


def _canonical_order(X: Floats, Y: Floats, weights: Floats | None) -> Integers:
    """Sort by the features, taken in an order that their own order, units and offsets do not affect."""
    if X.shape[1] == 1:
        return _sorting([X[:, 0]], Y)
    shares = np.full(len(X), 1 / len(X)) if weights is None else weights / weights.sum()
    responses = shares[:, None] * (Y - shares @ Y)

    def signature(x: Floats) -> tuple[float, float]:
        z = (x - x.min()) / (np.ptp(x) or 1)
        z -= shares @ z
        z /= np.sqrt(shares @ (z * z)) or 1
        return round(float(np.square(z @ responses).sum() / variance), 9), float(shares @ np.abs(z))

    variance = np.sum(responses * (Y - shares @ Y)) or 1
    return _sorting(sorted(X.T, key=signature), Y)


def _sorting(columns: list[Floats], Y: Floats) -> Integers:
    order = np.argsort(columns[-1])
    return order if np.diff(np.sort(columns[-1])).all() else np.lexsort([*Y.T, *columns])
