"""Whether the user's code still gives the replicates that are stored for it.

Tracking sees the files and libraries that the code uses. It cannot see an environment variable, a package
that was reinstalled under the same version, or a program that the code starts. Computing a stored replicate
again sees them all. The blocks that one run stored for one row were made under the same conditions, so they
stand or fall together.
"""

from collections import defaultdict

import numpy as np

from fastrates.execution.computing import compute, same_numbers
from fastrates.execution.tasks import Task, default_timeout
from fastrates.storage.blocks import Block
from fastrates.storage.store import Store
from fastrates.study.grid import Row
from fastrates.study.jobs import Job

FURTHER_SECONDS = 0.5
"""Each run's blocks in a row are tried at their smallest n. This much time in all goes to larger ones."""


def stale_blocks(rows: list[Row], store: Store) -> tuple[set[str], set[str]]:
    """The files of the user's code that no longer come out the same, and those that were found to."""
    groups: dict[tuple, dict[str, Job]] = defaultdict(dict)
    for number, row in enumerate(rows):
        for job in row.jobs if row.jobs[0].own_code and not row.repeats else ():
            for name, block in store.tracked(job).items():
                if len(block.failures) < len(block.values):
                    groups[number, block.run][name] = job
    trials = []
    for files in groups.values():
        # Of one block for each n: two replicates at the smallest, which are free, and one at each other.
        by_n = {job.family.n: (job, name) for name, job in reversed(files.items())}
        for n, (job, name) in by_n.items():
            is_further = n > min(by_n)
            for stored, index in _riskiest_replicates(store.load(name), 1 if is_further else 2):
                trials.append((is_further * (stored["seconds"] + 0.002), job, index, stored, files.keys()))
    stale = set[str]()
    tried = set[str]()
    spent = 0.0
    for seconds, job, index, stored, names in sorted(trials, key=lambda trial: trial[0]):
        spent += seconds
        tried.update(names)
        if spent <= FURTHER_SECONDS and not stale >= names and not _comes_out_the_same(job, index, stored):
            stale.update(names)
    return stale, tried - stale


def _riskiest_replicates(block: Block | None, count: int) -> list[tuple[dict, int]]:
    """The numbers and the index of the sound replicates that have the largest risks.

    Those tell the most, since a risk of 0 can come from different fits. There is no block if another run is
    merging it.
    """
    if not block:
        return []
    offsets = np.argsort(-block.by_column["excess_risk"], kind="stable")[:count].tolist()
    return [(block.row(i), block.start + i) for i in offsets if block.start + i not in block.failures]


def _comes_out_the_same(job: Job, index: int, stored: dict[str, float]) -> bool:
    """A crash or a timeout says nothing of the numbers, and may come from this machine's limits."""
    result = compute(Task(job, range(index, index + 1), 0, None, default_timeout(stored["seconds"])))
    if any(failure.out_of_memory or not failure.trace for failure in result.failures.values()):
        return True
    return same_numbers(stored, result.block.row(0))
