"""Gaussian windows that lie so far from every point of the sample that their weights underflow.

Such a window still has a mean, since only the ratios of its weights matter. So it keeps the logarithms of the
weights of its nearest points, and answers with their weighted mean.
"""

from typing import TypeAlias

import numpy as np

from fastrates.arrays import Floats

UNDERFLOW = 1e-280
"""A window whose weights add up to less is far. That is about 36 bandwidths from the nearest point."""
KEPT = 30
"""A weight below e^−KEPT times the largest one is dropped."""

FarTerms: TypeAlias = dict[int, Floats]
"""By query, a row for each of its nearest points: the log of its weight, and then its responses."""


def far_terms(bandwidth: float, queries: Floats, heights: Floats, chunks: list) -> FarTerms:
    """For those queries whose weights in these chunks add up to the `heights` of a far window."""
    if not len(far := np.flatnonzero(heights < UNDERFLOW)):
        return {}
    from scipy.spatial import KDTree

    X, y = map(np.concatenate, zip(*chunks, strict=True))
    tree, terms = KDTree(X, balanced_tree=False), {}
    radii = np.hypot(tree.query(queries[far])[0], bandwidth * (2 * KEPT) ** 0.5) * (1 + 1e-12)
    for query, near in zip(far.tolist(), tree.query_ball_point(queries[far], radii), strict=True):
        terms[query] = np.c_[-np.sum((X[near] - queries[query]) ** 2, axis=1) / (2 * bandwidth**2), y[near]]
    return terms


def merged(first: FarTerms, second: FarTerms) -> FarTerms:
    """A window is far from two parts of a sample together only if it is far from each."""
    return {query: np.vstack([first[query], second[query]]) for query in first if query in second}


def weights_of(terms: Floats) -> Floats:
    """Those of one window, which add up to 1."""
    weights = np.exp(terms[:, 0] - terms[:, 0].max())
    return weights / weights.sum()
