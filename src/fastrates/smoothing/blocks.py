"""Work through many queries in blocks, so that their sums fit in memory and threads can share them."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from fastrates.arrays import Floats, Integers
from fastrates.smoothing.window import Window

BLOCK_FLOATS = 1 << 22
LEAST_PER_THREAD = 64


def map_blocks(
    fit: Callable[[Integers | slice], Floats],
    window: Window,
    queries: Floats,
    threads: int,
    floats: int,
) -> Floats:
    """`fit(indices)` for blocks of the queries, put back together along the first axis.

    The work on one query takes about so many `floats`.
    """
    m = len(queries)
    count = min(max(math.ceil(m * floats / BLOCK_FLOATS), min(threads, m // LEAST_PER_THREAD)), m)
    if count <= 1:
        return fit(slice(None))
    # A slab of queries reaches only a slab of the sample, and the rest need not be sorted for it.
    order = np.argsort(queries[:, (np.ptp(np.asfortranarray(queries), axis=0) / window.bandwidth).argmax()])
    with ThreadPoolExecutor(threads) as pool:
        in_order = np.concatenate(list(pool.map(fit, np.array_split(order, count))))
    values = np.empty_like(in_order)
    values[order] = in_order
    return values
