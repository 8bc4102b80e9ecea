"""The shipped profile on a real Slurm: .ci/slurm python -m pytest -m slurm"""

import re
import signal
import subprocess

import pytest
from lab import CHECKOUT, SMALL, TALLIED, wait_until

pytestmark = pytest.mark.slurm

# The shipped profile, asking after its jobs more often.
SLURM = [
    *("--profile", CHECKOUT / "profiles/slurm"),
    *("--slurm-init-seconds-before-status-checks", "1", "--seconds-between-status-checks", "1"),
]


def allocations(states="all"):
    """The memory, time limit and state of each, by its number."""
    command = ["squeue", "--noheader", "--states", states, "--format", "%i %m %l %T"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return {int(line.split()[0]): line.split()[1:] for line in lines}


def test_200_short_jobs_share_at_most_10_allocations(lab):
    lab.study(SMALL | {"n": [100, 200], "seed": {"from": 1, "to": 100}})
    before = allocations()
    assert "200 of 200 jobs" in lab("run", *SLURM)
    assert 1 <= len(allocations()) - len(before) <= 10
    assert lab.numbers().excess_risk.notnull().all()


def test_a_cancelled_job_is_retried_with_more_and_the_numbers_are_those_of_one_core(lab):
    large = SMALL | {"name": "large", "n": 4_500_000, "replicates": 2}
    studies = [
        TALLIED | {"seed": 0},
        large,
        SMALL | {"name": "precise", "replicates": 999, "precision": 0.02},
    ]
    lab.study(*studies)
    (lab / "hold").touch()
    run = lab.start("run", *SLURM)
    lab.held()
    (lab / "config.yaml").write_text("a queued job must not mind: [")
    wait_until(lambda: len(allocations("running,pending")) == 1, seconds=180)
    ((victim, asked),) = allocations("running").items()
    subprocess.run(["scancel", str(victim)], check=True)
    wait_until(lambda: victim in allocations("cancelled"))
    (lab / "hold").unlink()
    assert run.wait() == 0, run.stdout.read()
    retried = allocations()[max(allocations())]
    assert (retried[0] != asked[0], retried[1] != asked[1], retried[2]) == (True, True, "COMPLETED")

    lab.study(*studies, output="local")
    lab("run", "--cores", "1")
    for study in ("s", "large", "precise"):
        assert lab.numbers(study).identical(lab.numbers(study, "local"))


def test_a_dry_run_shows_requests_within_the_limits_and_submits_nothing(lab):
    lab.study(SMALL | {"n": 10**12, "replicates": 2}, memory_gb=4)
    before = allocations()
    output = lab(
        "run",
        "--dry-run",
        *SLURM,
        "--resources",
        "runtime=30",
        "--set-threads",
        "simulate=16",
        "--cores",
        "16",
    )
    assert {*re.findall(r"runtime=(\d+)", output)} <= {*map(str, range(1, 31))}
    assert {*re.findall(r"mem_mb=(\d+)", output)} == {str(int(4e9 / 2**20))}
    assert (allocations(), (lab / "results").exists()) == (before, False)


def test_a_users_exception_is_not_retried_with_more(lab):
    lab.study(TALLIED)
    (lab / "fail").touch()
    before = allocations()
    assert "ZeroDivisionError" in lab("run", *SLURM, status=1)
    assert len(allocations()) - len(before) == 1


def test_a_refused_submission_shows_its_reason(lab):
    lab.study(SMALL)
    output = lab("run", *SLURM, "--retries", "0", "--set-resources", "simulate:mem_mb=9000", status=1)
    assert "sbatch: error: Batch job submission failed: Memory" in output


def test_sigterm_cancels_the_submitted_jobs(lab):
    lab.study(TALLIED)
    (lab / "hold").touch()
    run = lab.start("run", *SLURM)
    lab.held()
    (job,) = allocations("running")
    run.send_signal(signal.SIGTERM)
    assert "Stopped." in run.communicate()[0]
    wait_until(lambda: job in allocations("cancelled"))
