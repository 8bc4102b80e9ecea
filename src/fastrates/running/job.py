"""One Snakemake job: python -m fastrates.running.job RULE MANIFEST [THREADS [remote]]"""

import os
import sys

from fastrates.errors import Refusal
from fastrates.running.stopping import follow_parent


def main(rule: str, manifest: str, threads: str = "1", remote: str = "") -> str | None:
    """What went wrong, if anything. A failed replicate is a result, and fails no job."""
    from fastrates.execution import machine
    from fastrates.publishing import steps
    from fastrates.running.agenda import read_manifest

    content = read_manifest(manifest)
    if rule == "simulate":
        from fastrates.execution.executor import execute

        starved = execute(content, min(int(threads), machine.cpus()))
        return "a replicate ran out of memory, so the job asks for more" if starved and remote else None
    if getattr(steps, rule)(content) is False:
        return (
            f'study "{content.grid.name}" lacks replicates, so a file that your code reads may have changed'
        )
    return None


if __name__ == "__main__":
    follow_parent()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        problem = main(*sys.argv[1:])
    except (Refusal, OSError) as error:
        problem = str(error)
    sys.exit(problem and f"error: {problem}")
