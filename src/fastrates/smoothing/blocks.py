"""Work through many queries in blocks, so that their sums fit in memory and threads can share them."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from fastrates.arrays import Floats
from fastrates.smoothing.window import Integers, Window, sums_length

BLOCK_FLOATS = 1 << 22
LEAST_PER_THREAD = 64


def map_blocks(
    fit: Callable[[Integers], Floats], window: Window, queries: Floats, responses: int, threads: int
) -> Floats:
    """`fit(indices)` for blocks of the queries, put back together as an array of shape (m, responses)."""
    m = len(queries)
    floats = m * sums_length(window.d, window.degree, responses)
    count = min(max(math.ceil(floats / BLOCK_FLOATS), min(threads, m // LEAST_PER_THREAD)), m)
    if count <= 1:
        return fit(np.arange(m))
    # A slab of queries reaches only a slab of the sample, and the rest need not be sorted for it.
    order = np.argsort(queries[:, (np.ptp(np.asfortranarray(queries), axis=0) / window.bandwidth).argmax()])
    values = np.empty((m, responses))
    with ThreadPoolExecutor(threads) as pool:
        values[order] = np.concatenate(list(pool.map(fit, np.array_split(order, count))))
    return values
