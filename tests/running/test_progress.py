"""The progress bar follows the store, and the rounds that a `precision` asks for."""

from dataclasses import replace
from io import StringIO

from studying import LINEAR

from fastrates.execution.executor import execute
from fastrates.running.progress import progress
from fastrates.running.status import RunStatus
from fastrates.study.loading import load_project


def test_a_goal_that_outgrows_its_estimate_is_not_shown_as_done(tmp_path):
    study = LINEAR | {"n": [100, 400], "estimators": "erm", "replicates": 5000, "precision": 0.05}
    status = RunStatus(load_project(None, {"output": str(tmp_path), "studies": [study]}))
    batch = status.batch()
    first_round = batch.asked_by_goals(status.store, retry=False)
    batch = replace(batch, goals=[replace(batch.goals[0], tasks_by_row=[first_round])])
    with progress(batch, said := StringIO()):
        execute(replace(batch, tasks=first_round, goals=[]), cores=1)
    assert "100%" not in said.getvalue()

    with progress(batch, said := StringIO()):
        execute(batch, cores=1)
    *earlier, last = said.getvalue().splitlines()
    assert ("100%" in "".join(earlier), last.startswith("100% 2 of 2 jobs")) == (False, True)
