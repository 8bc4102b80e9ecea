"""What one Snakemake job does.

A task writes its stores and datasets itself, and Snakemake sees only an empty receipt. Snakemake deletes a
job's outputs before it starts and after it is interrupted, which must never happen to a finished result.
"""

import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from math import ceil

from fastrates.running.workers import Workers
from fastrates.storage.output import Output, publish
from fastrates.storage.store import is_finished, write_store
from fastrates.study.jobs import Job, Work

BASE_MEMORY = 2**29
"""What a process needs for the libraries alone."""


class JobsFailed(Exception):
    """Its message names every failed job of a batch."""


@dataclass(frozen=True)
class Order:
    """Work, with the names by which its user knows it."""

    work: Work
    source: str
    study: str
    label: str
    seconds: float

    def _where(self, replicate: int | None) -> str:
        """As the keywords of `redraw`."""
        family = self.work.family if isinstance(self.work, Job) else self.work.fits[0][0]
        cell = {"alpha": family.alpha, "beta": family.beta, "d": family.d}
        if isinstance(self.work, Job):
            cell |= {"n": family.n, "seed": self.work.seed} | (
                {} if replicate is None else {"replicate": replicate}
            )
        return ", ".join(f"{key}={value!r}" for key, value in cell.items()).replace("=inf", "='inf'")

    def title(self, replicate: int | None = None) -> str:
        return f'{self.label} in study "{self.study}" at {self._where(replicate)}'

    def failure(self, error: Exception, layout: Output) -> str:
        """A paragraph for the user, followed by the traceback."""
        replicate = getattr(error, "replicate", None)
        cause = getattr(error, "cause", f"{type(error).__name__}: {error}").strip().splitlines()[0]
        lines = [f"{self.title(replicate)} failed", cause, f"log: {layout.log(self.work.key)}"]
        if replicate is not None:
            call = f"fastrates.redraw({self.source!r}, {self.study!r}, {self._where(replicate)})"
            lines.append(f"its sample: X, y = {call}")
        trace = getattr(error, "trace", "".join(traceback.format_exception(error)))
        return "\n  ".join(lines) + f"\n\n{trace}"


@dataclass(frozen=True)
class Batch:
    orders: tuple[Order, ...]
    layout: Output
    threads: int

    def __call__(self, workers: Workers) -> None:
        """A failure lets the rest finish, and is never replaced by another draw."""
        failures = []
        for order in self.orders:
            key = order.work.key
            try:
                # An earlier attempt, or a cluster job that outlived its run, may have got there first.
                if not is_finished(self.layout, key):
                    write_store(self.layout, order.work, workers.compute(order.work))
                self.layout.log(key).unlink(missing_ok=True)
            except Exception as error:
                failure = order.failure(error, self.layout)
                failures.append(failure.partition("\n\n")[0])
                with suppress(OSError):  # on a full disk
                    publish(self.layout.log(key), failure)
        if failures:
            raise JobsFailed("\n".join(failures))

    def megabytes(self, attempt: int) -> int:
        worker = BASE_MEMORY + max(order.work.memory for order in self.orders)
        return ceil((BASE_MEMORY + self.threads * worker) * 2 ** (attempt - 1) / 1e6)

    def minutes(self, attempt: int) -> int:
        """Three times the estimate, and three times more with each retry."""
        return ceil((2 + sum(order.seconds for order in self.orders) / self.threads / 60) * 3**attempt)


@dataclass(frozen=True)
class Step:
    """A call in a worker, where Matplotlib need not share its state with other threads."""

    function: Callable[..., None]
    arguments: tuple

    def __call__(self, workers: Workers) -> None:
        workers.call(self.function, *self.arguments)
