"""How work is packed, and what a cluster is asked for."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from studying import LINEAR

from fastrates.execution import machine
from fastrates.execution.planning import pending
from fastrates.storage.output import Output
from fastrates.storage.store import Store
from fastrates.study.loading import load_project


def packed(limit=240, memory_gb=64, **study):
    project = load_project(
        None, {"memory_gb": memory_gb, "studies": [LINEAR | {"estimators": "erm"} | study]}
    )
    batches = pending(project, project.grids, Store(Output(project.output / "absent"))).packed(limit)
    asked = sorted((t.job.key, t.replicates.start, t.replicates.stop) for b in batches for t in b.tasks)
    for job in project.grids[0].jobs:
        ends = [end for key, *span in asked if key == job.key for end in span]
        assert (ends[0], ends[1:-1:2], ends[-1]) == (0, ends[2::2], job.replicates)
    return batches


def test_short_jobs_share_an_allocation_and_a_long_job_is_spread_over_many():
    assert len(packed(seed={"from": 1, "to": 200})) == 1
    batches = packed(n=10**8, replicates=20_000)
    assert len(batches) > 20
    assert max(batch.cost for batch in batches) < 1300


@given(st.integers(3, 8), st.integers(1, 300), st.integers(5, 300), st.integers(8, 64), st.integers(1, 16))
def test_no_request_passes_the_limits_on_any_retry(power, replicates, limit, memory_gb, threads):
    for batch in packed(limit, memory_gb, n=10**power, replicates=replicates):
        minutes = [batch.minutes(threads, attempt, limit) for attempt in range(1, 6)]
        memory = [batch.mebibytes(threads, attempt) * 2**20 for attempt in range(1, 6)]
        assert (minutes, memory) == (sorted(minutes), sorted(memory))
        assert (minutes[-1] <= limit, memory[-1] <= 1e9 * memory_gb) == (True, True)


def test_requests_follow_the_threads_and_grow_with_a_retry():
    batch = packed(n=10**7, replicates=20_000)[0]
    assert batch.mebibytes(4, 1) > 2 * batch.mebibytes(1, 1) - 2 <= batch.mebibytes(1, 2)
    assert batch.minutes(4, 1, 240) < batch.minutes(1, 1, 240) < batch.minutes(1, 2, 240)


def test_one_huge_replicate_asks_for_several_cpus_if_memory_can_feed_them():
    assert [
        packed(memory_gb=gb, n=10**12, replicates=1, estimators="kernel")[0].cpus() > 1 for gb in (1, 64)
    ] == [False, True]


@pytest.mark.parametrize(
    ("lines", "files"),
    [
        ("0::/job/step", {"job/memory.max": "5000", "job/step/memory.max": "max", "job/cpu.max": "90 100"}),
        (
            "4:memory:/job\n2:cpu,cpuacct:/job",
            {"memory/memory.limit_in_bytes": "5000", "cpu,cpuacct/job/cpu.cfs_quota_us": "90"}
            | {"cpu,cpuacct/job/cpu.cfs_period_us": "100"},
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_the_limits_of_a_cgroup_or_its_parents_are_respected(tmp_path, lines, files):
    for name, text in {
        "proc/self/cgroup": lines,
        **{f"sys/fs/cgroup/{k}": v for k, v in files.items()},
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (machine.memory(tmp_path), machine.cpus(tmp_path)) == (5000, 1)
    assert machine.memory(tmp_path / "no cgroups") > 1e8
