"""Call into the user's code, which runs in a host process of its own."""

from collections.abc import Callable
from typing import Any

from fastrates.processes.pieces import ask_host, dismiss
from fastrates.usercode.session import Session
from fastrates.usercode.snapshot import UserClass
from fastrates.usercode.tracking import merged, outdated, reads_of


def ask(code: UserClass, function: Callable[..., Any], *arguments: Any) -> Any:
    """The result of `function(session, *arguments)` in the class's host. It must be plain data."""
    return ask_host(code, Session, Session.run, function, *arguments)


def observed(codes: tuple[UserClass, ...]) -> dict[str, str]:
    """All that a job's classes have read or imported in their hosts so far, with its fingerprints."""
    return merged(ask(code, _reads, codes) for code in codes)


def _reads(session: Session, codes: tuple[UserClass, ...]) -> dict[str, str]:
    session.built.pop("model", None)  # a fitted model may be large, and its replicate is over
    return session.watcher.notice(reads_of, session, codes)


def renew(codes: tuple[UserClass, ...]) -> None:
    """In a worker, end those hosts of some classes that have read something which has changed since."""
    dismiss(codes, lambda host: outdated(host.call(_reads, codes).value or {}, codes))
