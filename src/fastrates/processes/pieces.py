"""Which host runs which piece of the user's code.

Each worker has up to two for a piece. One computes. The other, its *witness*, computes a few replicates a
second time. The two have run different replicates before, so they agree only if no state leaks between those.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from pickle import dumps
from typing import Any

from fastrates.processes.hosts import Host, Reply
from fastrates.processes.workers import call

MOST_HOSTS = 12
"""For each worker. The one that has been idle the longest makes way for a new one."""
LONGEST_CALL = 600
"""The seconds allowed to a call outside any replicate, such as the one that builds a family."""
_SHARED_LIBRARY = re.compile(rb"(?:sklearn|scipy)(?:\.[a-z]\w*)?")

_hosts: dict[tuple[Any, bool], Host] = {}
"""By the piece, and whether it is the witness. They stand in the order of their last use."""
_asking_witnesses = False


def ask_host(piece: Any, start: Callable[[Any], Any], *work: Any) -> Any:
    """The result of a call in the piece's host, which keeps `start(piece)` as the call's first argument.

    Only a worker has hosts, so any other process asks through one.
    """
    return call(_reply, (piece, _asking_witnesses), start, work, timeout=LONGEST_CALL).result()


@contextmanager
def witnesses() -> Iterator[None]:
    """Within this block every call goes to the witness of its piece."""
    global _asking_witnesses
    _asking_witnesses = True
    try:
        yield
    finally:
        _asking_witnesses = False


def dismiss(pieces: tuple, is_spent: Callable[[Host], Any]) -> None:
    """End those hosts of some pieces that are of no further use. The next call gets a new one."""
    for key in list(_hosts):
        if key[0] in pieces:
            host = _hosts.pop(key)  # if it dies, it stays off the list
            if is_spent(host):
                host.close()
            else:
                _hosts[key] = host


def _reply(key: tuple[Any, bool], start: Callable[[Any], Any], work: tuple) -> Reply:
    if not (host := _hosts.pop(key, None)):
        if len(_hosts) >= MOST_HOSTS:
            _hosts.pop(next(iter(_hosts))).close()
        # These libraries are slow to import. Once the worker has them, all of its hosts share one copy.
        for name in {*_SHARED_LIBRARY.findall(dumps(key)[: 2**20])}:
            with suppress(ImportError):
                import_module(name.decode())
        host = Host(partial(start, key[0]))
    reply = host.call(*work)  # if it dies, it stays off the list
    _hosts[key] = host
    return reply
