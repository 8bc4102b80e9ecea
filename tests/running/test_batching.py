from studying import LINEAR

from fastrates.running.batching import MOST_JOBS, batches
from fastrates.running.campaign import Campaign, Mode
from fastrates.study.loading import load_project

CLUSTER = Mode(on_cluster=True, warm=False)


def shared_out(tmp_path, mode, memory_gb=64, **study):
    settings = {
        "output": str(tmp_path),
        "memory_gb": memory_gb,
        "studies": [LINEAR | {"estimators": "knn"} | study],
    }
    campaign = Campaign(load_project(None, settings), cores=2)
    found = batches(campaign, mode)
    assert sorted(order.work.key for batch in found for order in batch.orders) == sorted(campaign.pending)
    return found


def test_each_job_stands_alone_until_there_are_very_many(tmp_path):
    assert len(shared_out(tmp_path, Mode(), seed={"from": 1, "to": 200})) == 200
    assert len(shared_out(tmp_path, Mode(), seed={"from": 1, "to": 3000})) <= MOST_JOBS + 1


def test_short_jobs_share_an_allocation_and_a_long_one_asks_for_more(tmp_path):
    assert len(shared_out(tmp_path, CLUSTER, seed={"from": 1, "to": 200})) <= 5
    large, small = shared_out(tmp_path, CLUSTER, n=[100, 200, 10**8], replicates=2000)
    assert (len(large.orders), len(small.orders)) == (1, 2)
    assert large.threads > small.threads == 1
    assert large.megabytes(1) > 10 * small.megabytes(1)
    assert large.minutes(1) > small.minutes(1)
    assert small.megabytes(2) > small.megabytes(1)
    assert small.minutes(2) > small.minutes(1)


def test_a_job_that_is_short_of_memory_asks_for_no_more_cpus_than_it_can_feed(tmp_path):
    (batch,) = shared_out(tmp_path, CLUSTER, memory_gb=10, n=10**8, replicates=2000)
    assert batch.threads == 1
