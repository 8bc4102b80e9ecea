"""What becomes of a task whose worker is lost, or which takes longer than was estimated."""

import os
import time
from functools import partial

import pytest
from dask.delayed import Delayed
from studying import grid_of, job_of

from fastrates.execution import computing
from fastrates.execution.computing import attempt_split, compute
from fastrates.execution.pilot import pilot
from fastrates.execution.tasks import Task
from fastrates.processes.workers import call, stop_workers


def rule_that(does):
    class Rule:
        def fit(self, X, y):
            does()

        def predict(self, X):
            return X[:, 0] > 0.6

    return Rule


@pytest.mark.parametrize(("crashes", "failures"), [(1, 0), (2, 1)])
def test_a_split_replicate_fails_only_if_it_loses_two_workers(crashes, failures):
    task, left = Task(job_of(n=4_500_000), range(1), 0), iter(range(crashes))

    def run(function, *arguments):
        if next(left, None) is not None:
            call(os._exit, 9)
        return function(*arguments)

    result = compute(task, partial(attempt_split, run, partial(Delayed.compute, scheduler="synchronous")))
    assert len(result.failures) == failures
    assert failures or result.block.row(0)["excess_risk"] == compute(task).block.row(0)["excess_risk"]


def test_a_timeout_that_outlasts_the_checkpoint_is_recorded(monkeypatch):
    monkeypatch.setattr(computing, "CHECKPOINT_SECONDS", 0)
    result = compute(Task(job_of(estimators=rule_that(lambda: time.sleep(1e6))), range(3, 8), 0, timeout=0.3))
    assert (result.block.replicates, result.block.timeouts) == (range(3, 4), {3: 0.3})


def test_a_task_that_outlasts_its_estimate_returns_early_to_be_stored(monkeypatch):
    monkeypatch.setattr(computing, "CHECKPOINT_SECONDS", 0)
    call(exec, "from fastrates.execution import computing; computing.CHECKPOINT_SECONDS = 0", {})
    try:
        assert compute(Task(job_of(estimators="erm"), range(3, 8), 0)).block.replicates == range(3, 4)
    finally:
        stop_workers()


def test_the_pilot_finds_the_cost_of_the_users_code():
    def work():
        end = time.process_time() + 0.1
        while time.process_time() < end:
            pass

    (row,) = grid_of(estimators=rule_that(work), n=100).rows
    assert pilot(row, 1, 1e10).seconds(row.jobs[0]) >= 0.1


def test_a_long_replicate_with_no_timeout_is_not_taken_for_a_worker_that_never_started(monkeypatch):
    monkeypatch.setattr("fastrates.processes.workers.LOADING_SECONDS", 0)
    result = compute(Task(job_of(n=10**7), range(1), 0))
    assert not result.failures
