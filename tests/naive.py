"""Local polynomials straight from their definition, to check the fast engine against."""

from dataclasses import replace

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


def naive_widened(tuning, query, X):
    """The window at one query, stretched to hold `tuning.neighbors` of the distinct rows X."""
    window, u = tuning.window, np.abs(X - query) / tuning.bandwidth
    distances = np.sort(np.linalg.norm(u, axis=1) if tuning.window.spherical else u.max(axis=1))
    if tuning.neighbors > 1:
        stretch = distances[tuning.neighbors] * (1 - 1e-10)
    else:
        stretch = distances[0] + min(distances[0] - 1, 0.5)
        window = replace(window, degree=0) if stretch > 1 else window
    return replace(window, bandwidth=tuple(max(stretch, 1) * h for h in window.bandwidth))


def naive_weights(window: Window, query, X, weights=1.0):
    """The matrix whose product with y gives the coefficients of the local polynomial in u."""
    u = (X - query) / window.bandwidth
    root = np.sqrt(window.weights(u) * weights)
    return np.linalg.pinv(root[:, None] * design(u, window.degree)) * root
