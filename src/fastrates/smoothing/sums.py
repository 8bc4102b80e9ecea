"""Window sums of a sample that arrives in chunks, exactly and in memory that does not grow with it.

The Gaussian kernel has no edge. It is cut where the weight beyond, however the points lie, is below the
rounding of an ordinary window's total. A query whose total turns out too small for that is done again uncut.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from fastrates.arrays import Floats
from fastrates.smoothing.binning import Piece
from fastrates.smoothing.sweep import Task, sweep_batches
from fastrates.smoothing.terms import Summand
from fastrates.smoothing.window import Window, sums_length

BATCH_ROWS = 1 << 18
"""Enough points to fill the bins of a fine binning, and few enough to sort within the cache."""
CUTS = {"epanechnikov": 1 + 1e-9, "uniform": 1 + 1e-9, "gaussian": 38.0}
"""Beyond so many bandwidths, a weight is zero or underflows."""

# glibc keeps free memory up to twice the largest block that it has seen freed (of at most 32 MB). Without
# this one, it returns the batches to the system after every sample, and faulting them in doubles the time.
np.empty(30 << 20, dtype=np.uint8)


def window_sums(
    window: Window, queries: Floats, chunks: Iterable[tuple[Floats, ...]], punctured: bool = False
) -> Floats:
    """One row of sums for each query. Sums over disjoint sets of chunks add.

    A chunk is (X, y) or (X, y, weights), and y may have a column for each of several responses. A few chunks
    are held at once, so their source must not overwrite them. `punctured` leaves out of each window the
    points that coincide with its query.
    """
    queries = np.asarray(queries, dtype=np.float64)
    if queries.ndim != 2 or queries.shape[1] != window.d:
        raise ValueError(f"queries must have shape (m, {window.d}), got {queries.shape}")
    # A batch costs a little for every query, and more with the Gaussian, whose batches share no moments.
    rows = max(BATCH_ROWS, 32 * len(queries)) * (16 if window.kernel == "gaussian" else 1)
    batches = _batches(_sliced(chunks, rows), window.d)
    if (first := next(batches, None)) is None:
        return np.zeros((len(queries), sums_length(window.d, window.degree)))
    responses, *weights = map(len, first[0][0][1:])
    form = window.kernel_form if window.d > 1 and window.kernel != "gaussian" else "product"
    summand = Summand(window.d, window.degree, window.kernel, form, responses, bool(weights), punctured)
    if not len(queries):
        return np.zeros((0, summand.length))
    bandwidth = np.array(window.bandwidth, dtype=np.float64)
    task = Task(summand, bandwidth, CUTS[window.kernel], queries)
    batches = chain(iter([first]), batches)
    del first  # or it would stay in memory to the end of the stream
    return _gaussian_sums(task, batches) if window.kernel == "gaussian" else sweep_batches(task, batches)


def _gaussian_sums(task: Task, batches: Iterable[tuple[list[Piece], bool]]) -> Floats:
    summand, queries = task.summand, task.queries
    sums = np.zeros((len(queries), summand.length))
    for batch, _ in batches:
        n = sum(piece[0].shape[1] for piece in batch)
        mass = sum(piece[2].sum() for piece in batch) if summand.weighted else n
        cut = math.sqrt(2 * (math.log(n) + 44 + 5 * summand.degree))
        neglected = mass * math.exp(-(cut**2) / 2) * cut ** (2 * summand.degree)
        part = sweep_batches(task._replace(cut=cut), [(batch, False)])
        faint = (sums[:, 0] + part[:, 0]) * 2**-53 < neglected
        if faint.any():
            part[faint] = sweep_batches(task._replace(queries=queries[faint]), [(batch, False)])
        sums += part
    return sums


def _sliced(chunks: Iterable[tuple[Floats, ...]], rows: int) -> Iterator[tuple[Floats, ...]]:
    """Cut up long chunks, so that what is sorted and scanned at once stays in the cache."""
    for chunk in chunks:
        for start in range(0, max(map(len, chunk)), rows):
            yield tuple(part[start : start + rows] for part in chunk)


def _batches(chunks: Iterable[tuple[Floats, ...]], d: int) -> Iterator[tuple[list[Piece], bool]]:
    """Lists of chunks with about `BATCH_ROWS` points, each with whether more follow."""
    batch: list[Piece] = []
    rows, heights = 0, None
    for chunk in chunks:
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
