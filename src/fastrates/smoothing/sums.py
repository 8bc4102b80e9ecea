"""Window sums by a plain scan of every point for every query."""

import numpy as np

from fastrates.arrays import Chunks, Floats
from fastrates.smoothing.window import Window, monomials, sums_length


def window_sums(window: Window, queries: Floats, chunks: Chunks) -> Floats:
    """One row of sums for each query. Sums over disjoint sets of chunks add."""
    exponents = monomials(window.d, 2 * window.degree)
    count, p = len(exponents), len(monomials(window.d, window.degree))
    sums = np.zeros((len(queries), sums_length(window.d, window.degree)))
    h = np.array(window.bandwidth)
    reach = np.inf if window.kernel == "gaussian" else h[0] * (1 + 1e-9)
    for X, y in chunks:
        order = np.argsort(X[:, 0])
        X, y = X[order], y[order]
        starts, stops = np.searchsorted(X[:, 0], [queries[:, 0] - reach, queries[:, 0] + reach])
        for row, query, start, stop in zip(sums, queries, starts, stops, strict=True):
            u = (X[start:stop] - query) / h
            weights = window.weights(u)
            inside = weights > 0
            terms = (u[inside, None, :] ** exponents).prod(axis=2)
            row[:count] += weights[inside] @ terms
            row[count:] += (weights * y[start:stop])[inside] @ terms[:, :p]
    return sums
