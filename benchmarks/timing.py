"""What every benchmark shares."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from fastrates.simulation.streams import CHUNK

Rows = Iterator[dict[str, object]]


def seconds(work: Callable[[], object]) -> float:
    """CPU time, the best of up to five runs. The first may compile, so there are always two."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < 5 and sum(times[1:]) < 0.5):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def drawing_seconds(n: int, d: int) -> float:
    """The baseline: NumPy's default generator drawing n(d + 1) uniforms in chunks."""
    rng = np.random.default_rng(0)
    return seconds(lambda: [rng.random((d + 1, min(CHUNK, n - start))).size for start in range(0, n, CHUNK)])
