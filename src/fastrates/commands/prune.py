"""`fastrates prune`: reclaim the space of jobs that the given study files no longer use."""

from fastrates.errors import Refusal
from fastrates.running.lock import claim
from fastrates.storage.output import Output
from fastrates.study.loading import Project


def main(projects: list[Project], delete: bool) -> int:
    if len({project.output.resolve() for project in projects}) > 1:
        raise Refusal("these study files have different outputs; prune each output on its own")
    layout = Output(projects[0].output)
    if not layout.stores.is_dir():
        raise Refusal(f"there are no stored jobs in {layout.root}; change into the folder of the run")
    with claim(layout):
        used = {work.key for project in projects for grid in project.grids for work in grid.work}
        superseded = [layout.store(key) for key in layout.stored_keys() - used]
        size = (
            f"{len(superseded)} superseded stores ({sum(p.stat().st_size for p in superseded) / 1e6:.1f} MB)"
        )
        if delete:
            logs = (log for log in layout.logs.glob("*.log") if len(log.stem) == 32 and log.stem not in used)
            for path in [*superseded, *logs, *layout.stores.glob(".*.tmp")]:
                path.unlink()
    print(f"Deleted {size}." if delete else f"Found {size}. Add --delete to remove them.")
    return 0
