"""However a run is stopped, the same command carries on and ends with the numbers of an undisturbed one."""

import os
import re
import resource
import shutil
import signal

import loky
import numpy as np
import psutil
import pytest
from lab import CHECKOUT, METRICS, TALLIED, wait_until
from studying import fill

import fastrates
from fastrates.storage.output import Output
from fastrates.study.loading import load_project


def assert_resumes(lab):
    finished = lab.stores()
    lab("run")
    assert lab.stores().items() >= finished.items()
    undisturbed = fill(load_project(lab / "config.yaml").grids[0], Output(lab / "undisturbed"))
    for name in METRICS:
        np.testing.assert_array_equal(lab.numbers()[name], undisturbed[name])


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def held_run(lab, *words, **options):
    """A run that has finished all of its jobs but the one that is held."""
    if loky.cpu_count() < 2:
        pytest.skip("one job must be able to finish while another is held")
    lab.study(TALLIED | {"seed": 0})
    (lab / "hold").touch()
    run = lab.start(*words or ["run"], "--cores", "2", **options)
    worker = lab.held()
    wait_until(lambda: len(lab.stores()) == 2)
    return run, worker


@pytest.mark.parametrize(
    ("module", "words", "number"),
    [
        ("fastrates", ["run"], signal.SIGINT),
        ("snakemake", ["--snakefile", CHECKOUT / "Snakefile"], signal.SIGTERM),
    ],
    ids=["Ctrl-C", "SIGTERM to Snakemake"],
)
def test_a_signal_stops_the_run_at_once(lab, module, words, number):
    run, worker = held_run(lab, *words, module=module)
    (os.killpg if number == signal.SIGINT else os.kill)(run.pid, number)
    output = run.communicate()[0]
    assert run.returncode == 128 + number
    assert output.endswith("Stopped. The same command carries on from here.\n")
    wait_until(lambda: not is_alive(worker))
    (lab / "hold").unlink()
    assert_resumes(lab)


def test_a_live_run_keeps_its_lock_and_can_be_reported_on_and_kill_9_frees_it(lab):
    run, worker = held_run(lab)
    family = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
    assert not [connection for process in family for connection in process.net_connections("inet")]
    assert f"another run (process {run.pid} on" in lab("run", status=2)
    assert "PARTIAL" in lab("report")
    assert "results are partial" in (lab / "results/report.html").read_text()
    assert not (lab / "results/s/results.zarr").exists()

    run.kill()
    wait_until(lambda: not is_alive(worker))
    shutil.rmtree(lab / ".snakemake")
    (lab / "hold").unlink()
    assert_resumes(lab)
    assert "results are partial" not in (lab / "results/report.html").read_text()
    assert not (lab / "results/s/partial.zarr").exists()


def test_a_write_that_fails_and_a_damaged_store_are_both_made_good(lab):
    """A limit on the size of files stands in for a full disk, which only root can arrange."""
    lab.study(TALLIED | {"seed": 0, "n": [100, 200], "replicates": 1500})
    output = lab(
        "run", status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))
    )
    assert "File too large" in output
    assert "Traceback" not in output
    assert not list(lab.folder.glob("results/_jobs/*"))
    assert_resumes(lab)

    store = lab / "results/_jobs" / min(lab.stores())
    store.write_bytes(store.read_bytes()[:-50])
    before = lab.numbers()
    assert "1 of 1 jobs" in lab("run")
    assert lab.numbers().identical(before)


@pytest.mark.parametrize(
    ("marks", "cause"), [(["fail"], "ZeroDivisionError"), (["fail", "crash"], "the worker died")]
)
def test_a_failing_job_lets_the_others_finish_and_names_its_sample(lab, monkeypatch, marks, cause):
    lab.study(TALLIED | {"seed": 0})
    for mark in marks:
        (lab / mark).touch()
    output = lab("run", status=1)
    assert len(lab.stores()) == 2
    assert cause in output
    assert 'tally in study "s" at alpha=1.0, beta=1.0, d=1, n=401, seed=0, replicate=' in output
    assert cause in (lab / re.search(r"log: (.*)", output)[1]).read_text()
    assert fastrates.open_results(lab / "results/s/partial.zarr").status.sel(n=401).item() == "failed"

    monkeypatch.chdir(lab.folder)
    names = {"fastrates": fastrates}
    exec(re.search(r"its sample: (.*)", output)[1], names)
    assert (lab / f"failed-{names['X'][0, 0]}").exists()
    if marks == ["fail"]:
        (lab / "fail").unlink()
        assert_resumes(lab)
        assert [log.name for log in (lab / "results/_logs").iterdir()] == ["snakemake.log"]
