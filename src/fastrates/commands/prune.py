"""`fastrates prune`: reclaim the space of jobs that no given study file and no dataset in the output uses."""

from fastrates.errors import Refusal
from fastrates.storage.archive import DATASETS, JOBS
from fastrates.storage.lock import run_lock
from fastrates.storage.old_formats import is_whole_job
from fastrates.storage.output import Output, read_json
from fastrates.storage.store import Store, listing
from fastrates.study.loading import Project


def main(*projects: Project, delete: bool) -> int:
    if len({project.output.resolve() for project in projects}) > 1:
        raise Refusal("these study files have different outputs; prune each output on its own")
    output = Output(projects[0].output)
    if not output.stores.is_dir():
        raise Refusal(f"there are no stored jobs in {output.root}; change into the folder of the run")
    with run_lock(output):
        store = Store(output)
        keys = {job.key for project in projects for grid in project.grids for job in grid.work}
        listed = [read_json(path / JOBS).get("keys") for path in output.root.glob(f"*/{DATASETS}")]
        keys.update(*filter(None, listed))
        used = {name for key in keys for name in store.names[key]} - store.aside
        if None in listed:  # a dataset of format 1 does not list its jobs, and may rest on any such file
            used.update(filter(is_whole_job, listing(output)))
        superseded = [output.stores / name for name in listing(output) if name not in used]
        size = (
            f"{len(superseded)} superseded stores ({sum(p.stat().st_size for p in superseded) / 1e6:.1f} MB)"
        )
        if delete:
            logs = (log for log in output.logs.glob(f"{'[0-9a-f]' * 32}.log") if log.stem not in keys)
            for path in [*superseded, *logs, *output.stores.glob(".*.zarr.zip.*.tmp")]:
                path.unlink()
            store.set_aside((), restored=store.aside)
    print(f"Deleted {size}." if delete else f"Found {size}. Add --delete to remove them.")
    return 0
