"""Real runs of Snakemake."""

import os
import shutil
import signal

import pytest
from lab import CHECKOUT, SMALL, TALLIED, Lab

from fastrates import open_results

MIXED = SMALL | {"n": [100, 200, 4_500_000], "replicates": 3, "estimators": ["local_polynomial", "partition"]}


def test_a_study_grows_shrinks_and_moves_without_repeating_a_job(lab, tmp_path):
    lab.study(TALLIED | {"alpha": [1, 2]})
    output = lab("run")
    assert "6 of 6 jobs" in output
    assert "No such member" in output
    assert "\r" not in output
    assert "\x1b" not in output
    first, stores, fits = lab.numbers(), lab.stores(), lab.fits()
    assert len(stores) == 6
    assert "Nothing to do" in lab("run")

    lab.study(TALLIED | {"seed": [2, 1], "estimators": [{"name": "tally.py:Tally", "label": "renamed"}]})
    assert "s        3            3" in lab("plan")
    (lab / "fits.txt").unlink()
    shutil.rmtree(lab / ".snakemake")
    lab("run", "--cores", "1")
    assert lab.stores().items() > stores.items()
    assert len(lab.stores()) == 9
    assert not {fit for fit in lab.fits() if fit.startswith("401")} & set(fits)
    assert list(lab.numbers().seed) == [1, 2]
    assert (
        lab.numbers().excess_risk.sel(seed=1).values == first.excess_risk.sel(seed=1, alpha=[1]).values
    ).all()
    assert "renamed" in (lab / "results/s/rates.csv").read_text()

    with Lab(shutil.copytree(lab.folder, tmp_path / "elsewhere", copy_function=shutil.copyfile)) as moved:
        assert "Nothing to do" in moved("run")
        assert "Found 3 superseded" in moved("prune")
        assert len(moved.stores()) == 9
        moved("prune", "--delete")
        assert len(moved.stores()) == 6
        assert "Nothing to do" in moved("run")


def test_one_core_two_cores_and_a_dask_cluster_that_loses_a_worker_give_the_same_numbers(lab):
    distributed = pytest.importorskip("distributed")
    studies = [MIXED, TALLIED | {"name": "own"}]
    lab.study(*studies)
    lab("run", "--cores", "2")
    lab("--snakefile", CHECKOUT / "Snakefile", "--cores", "1", "--config", "output=one", module="snakemake")

    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        lab.study(*studies, output="dask", scheduler=cluster.scheduler_address)
        (lab / "hold").touch()
        run = lab.start("run")
        victim = lab.held()
        assert victim in [worker.pid for worker in cluster.workers.values()]
        os.kill(victim, signal.SIGKILL)
        (lab / "hold").unlink()
        assert run.wait() == 0, run.stdout.read()
    for output in ("one", "dask"):
        assert lab.numbers("s", output).identical(lab.numbers("s"))
        assert lab.numbers("own", output).identical(lab.numbers("own"))


def test_another_snakefile_uses_ours_as_a_module(lab):
    lab.study(SMALL | {"n": 100, "estimators": "erm"})
    (lab / "Snakefile").write_text(
        """
import fastrates

rule paper:
    input: "results/s/rates.tex"
    output: "paper.tex"
    shell: "cp {input} {output}"

module rates:
    snakefile: fastrates.snakefile()
    config: {"study_file": "config.yaml"}

use rule * from rates as rates_*
"""
    )
    lab("--cores", "2", "paper", module="snakemake")
    assert "erm" in (lab / "paper.tex").read_text()
    assert "Nothing to be done" in lab("--cores", "2", "paper", module="snakemake")
    assert open_results(lab / "results/s").status.item().startswith("done")


def test_a_users_file_inherits_no_study_and_a_dry_run_writes_no_result(lab):
    lab.study(SMALL | {"name": "default"})
    (lab / "mine.yaml").write_text(
        "studies: [{name: mine, family: margin, alpha: 1, beta: 1, d: 1, n: [1e2, 1e3]}]"
    )
    output = lab("--snakefile", CHECKOUT / "Snakefile", "-n", "--configfile", "mine.yaml", module="snakemake")
    assert "results/mine/rates.csv" in output
    assert "results/default" not in output
    assert output.count("rule simulate:") == 3  # two jobs, and the predicted curve
    assert not (lab / "results").exists()


def test_a_run_that_stops_short_never_shows_the_table_of_an_earlier_study(lab):
    lab.study(SMALL | {"n": 100, "estimators": "erm"})
    assert "8 replicates" in lab("run")
    lab.study(SMALL | {"n": 100, "estimators": "erm", "replicates": 9})
    assert "9 replicates" in lab("run", "--until", "simulate", status=1)


def test_a_job_that_needs_too_much_memory_is_refused_at_once(lab):
    lab.study(SMALL | {"n": 1e9, "estimators": ["local_polynomial", "knn"]}, memory_gb=8)
    assert "n=1000000000 needs about 72 GB and a job has 8" in lab("run", status=2)
    assert not lab.stores()


def test_init_refuses_to_overwrite(lab):
    (lab / "config.yaml").write_text("mine")
    assert "would overwrite config.yaml" in lab("init", status=2)
    assert [(path.name, path.read_text()) for path in lab.folder.iterdir()] == [("config.yaml", "mine")]
