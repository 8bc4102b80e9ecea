"""A Dask cluster that the study file names as its `scheduler`."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from dask.graph_manipulation import clone

from fastrates.errors import Refusal

WORKERLESS_SECONDS = 60
RESUBMISSIONS = 5
"""How often a graph is sent again after Dask has given up on it, because workers died that had it."""


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A client of the Dask cluster at the address, once it has a worker, or None without an address."""
    if not address:
        yield None
        return
    try:
        from distributed import Client

        client = Client(address, set_as_default=False, timeout=30)
    except ImportError:
        raise Refusal("`scheduler` needs dask.distributed; install fastrates[distributed]") from None
    except (OSError, ValueError) as error:
        raise Refusal(f"no Dask scheduler answers at {address}; check the address ({error})") from None
    with client:
        threads_of(client)
        yield client


def threads_of(client: Any) -> int:
    """The threads of all workers together. If there are none, this waits a minute for some."""
    problem = f"the Dask cluster at {client.scheduler.address} has no workers"
    deadline = None
    while not (threads := sum(client.nthreads().values())):
        if not deadline:
            print(f"Waiting up to {WORKERLESS_SECONDS} s, since {problem}.", file=sys.stderr, flush=True)
            # A task wakes a cluster that scales with its load.
            deadline = time.monotonic() + WORKERLESS_SECONDS
            _waking = client.submit(time.time, pure=False)
        if time.monotonic() > deadline:
            raise Refusal(f"{problem}; start some, or wait until they leave the queue, and run again")
        time.sleep(0.1)
    return threads


def evaluate(client: Any, graph: Any) -> Any:
    """Our fits run in child processes, so a Dask worker that dies was not killed by the task that it had."""
    from distributed import KilledWorker

    for _ in range(RESUBMISSIONS):
        with suppress(KilledWorker):
            return graph.compute(scheduler=client, optimize_graph=False)
        graph = clone(graph)  # Dask remembers the failure of the old keys for a while
    raise Refusal("the workers of the Dask cluster keep dying; see their logs, and run again")
