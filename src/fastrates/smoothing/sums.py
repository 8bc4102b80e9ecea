"""Window sums of a sample that arrives in chunks, exact to rounding and in memory that does not grow with it.

The Gaussian kernel has no edge. It is cut where the weight beyond, however the points lie, is below the
rounding of an ordinary window's total. A query whose total turns out too small for that is done again uncut.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from fastrates.arrays import Floats
from fastrates.smoothing.summand import Pieces, QueryWindows, Summand, batch_size
from fastrates.smoothing.sweep import add_batches
from fastrates.smoothing.window import BATCH_ROWS, Chunk, Window, monomials, sums_length

CUTS = {"epanechnikov": 1 + 1e-9, "uniform": 1 + 1e-9, "gaussian": 38.0}
"""Beyond so many bandwidths, a weight is zero or underflows."""

# glibc keeps free memory up to twice the largest block that it has seen freed (of at most 32 MB). Without
# this one, it returns the batches to the system after every sample, and faulting them in doubles the time.
np.empty(30 << 20, dtype=np.uint8)


def window_sums(window: Window, queries: Floats, chunks: Iterable[Chunk], squared: bool = False) -> Floats:
    """One row of sums for each query. Sums over disjoint sets of chunks add.

    Parameters
    ----------
    window : Window
        The kernel, the bandwidth and the degree.
    queries : ndarray of shape (m, d)
        The centres of the windows.
    chunks : iterable of (X, y) or (X, y, weights)
        X has the shape (rows, d), and y the shape (rows,) or (rows, responses). A few chunks are held at
        once, so their source must not overwrite them.
    squared : bool
        Whether to square the Epanechnikov kernel. `squared_kernel_sums` serves every kernel.

    Returns
    -------
    ndarray of shape (m, sums_length(d, degree, responses))
        Σ K(u)·u^a up to twice the degree, then Σ K(u)·u^a·y up to the degree for each response.
    """
    queries = np.asarray(queries, dtype=np.float64, order="F")
    if queries.ndim != 2 or queries.shape[1] != window.d:
        raise ValueError(f"queries must have shape (m, {window.d}), got {queries.shape}")
    # A batch costs a little for every query, and more with the Gaussian, whose batches share no moments.
    rows = max(BATCH_ROWS, 32 * len(queries)) * (16 if window.kernel == "gaussian" else 1)
    batches = _batches(chunks, rows, window.d)
    if (first := next(batches, None)) is None:
        return np.zeros((len(queries), sums_length(window.d, window.degree)))
    responses, *weights = map(len, first[0][0][1:])
    spherical = window.spherical and (window.d > 1 or window.kernel == "gaussian")
    summand = Summand(window.d, window.degree, window.kernel, spherical, responses, bool(weights), squared)
    sums, bandwidth = np.zeros((len(queries), summand.length)), np.array(window.bandwidth, dtype=np.float64)
    if not len(queries):
        return sums
    windows = QueryWindows(summand, bandwidth, CUTS[window.kernel], queries, np.arange(len(queries)), sums)
    batches = chain(iter([first]), batches)
    del first  # or it would stay in memory to the end of the stream
    (_add_gaussian if window.kernel == "gaussian" else add_batches)(windows, batches)
    return sums


def squared_kernel_sums(window: Window, queries: Floats, chunk: Chunk) -> Floats:
    """Sums whose moments are Σ K(u)²·u^a·weight, as standard errors need. Ignore those of the responses."""
    if window.kernel != "gaussian":
        return window_sums(window, queries, [chunk], squared=window.kernel == "epanechnikov")
    # The square of a Gaussian is a narrower Gaussian.
    narrower = replace(window, bandwidth=tuple(h / math.sqrt(2) for h in window.bandwidth))
    sums, powers = window_sums(narrower, queries, [chunk]), monomials(window.d, 2 * window.degree).sum(axis=1)
    sums[:, : len(powers)] /= math.sqrt(2) ** powers
    return sums


def _add_gaussian(windows: QueryWindows, batches: Iterable[tuple[Pieces, bool]]) -> None:
    """Add each batch with the kernel cut short, and again uncut where a window's total is too small."""
    summand, sums = windows.summand, windows.sums
    for index, (batch, _) in enumerate(batches):
        n = batch_size(batch)
        mass = sum(piece[2].sum() for piece in batch) if summand.weighted else n
        cut = math.sqrt(2 * (math.log(n) + 44 + 5 * summand.degree))
        neglected = mass * math.exp(-(cut**2) / 2) * cut ** (2 * summand.degree)
        earlier = sums.copy() if index else np.broadcast_to(0.0, sums.shape)
        add_batches(windows._replace(cut=cut), [(batch, False)])
        if (faint := sums[:, 0] * 2**-53 < neglected).any():
            np.copyto(sums, earlier, where=faint[:, None])
            add_batches(windows.at(np.flatnonzero(faint))._replace(transforms=False), [(batch, False)])


def _batches(chunks: Iterable[Chunk], most: int, d: int) -> Iterator[tuple[Pieces, bool]]:
    """Lists of chunks with about `BATCH_ROWS` points, each with whether more follow.

    A chunk of over `most` rows is cut up, so that what is sorted and scanned at once stays in the cache.
    """
    slices = (
        [part[start : start + most] for part in chunk]
        for chunk in chunks
        for start in range(0, max(map(len, chunk)), most)
    )
    batch: Pieces = []
    rows, heights = 0, None
    for chunk in slices:
        size = len(chunk[0])
        piece = [np.ascontiguousarray(np.atleast_2d(part.T), dtype=np.float64) for part in chunk]
        # The compiled loops check no bounds.
        heights = heights or [d, len(piece[1]), 1][: len(piece)]
        if [part.shape for part in piece] != [(height, size) for height in heights]:
            shapes = [part.shape for part in chunk]
            raise ValueError(f"chunks must be alike, with {d} features and rows that match, got {shapes}")
        if rows >= BATCH_ROWS:
            yield batch, True
            batch, rows = [], 0
        batch.append(piece)
        rows += size
    if batch:
        yield batch, False
