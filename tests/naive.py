"""Local polynomials straight from their definition, to check the fast engine against."""

import numpy as np

from fastrates.smoothing.window import Window, monomials


def design(u, degree):
    powers = u.T[:, None] ** np.arange(degree + 1)[:, None]
    return powers[np.arange(len(powers)), monomials(len(powers), degree)].prod(axis=1).T


def naive_sums(window: Window, queries, X, y, weights=1.0):
    rows = []
    for query in queries:
        u = (X - query) / window.bandwidth
        k = window.weights(u) * weights
        moments = k @ design(u, 2 * window.degree)
        products = (k * y.reshape(len(X), -1).T) @ design(u, window.degree)
        rows.append(np.concatenate([moments, products.ravel()]))
    return np.array(rows)


def naive_fit(window: Window, queries, X, y, weights=1.0):
    """The intercept of a weighted least-squares fit at each query, and the condition number of its design."""
    values, conditions = [], []
    for query in queries:
        u = (X - query) / window.bandwidth
        root = np.sqrt(window.weights(u) * weights)
        basis = root[:, None] * design(u, window.degree)
        coefficients, _, rank, singular = np.linalg.lstsq(basis, root * y)
        values.append(coefficients[0])
        conditions.append(singular[0] / singular[-1] if rank == basis.shape[1] else np.inf)
    return np.array(values), np.array(conditions)
