"""How the pending work is shared out among Snakemake's jobs."""

from fastrates.running.campaign import Campaign, Mode
from fastrates.running.tasks import Batch, Order
from fastrates.running.workers import Workers

MOST_JOBS = 500
"""Snakemake looks at every waiting job whenever one ends, so its own cost grows with their square."""
ALLOCATION_SECONDS = 600
FEWEST_ALLOCATIONS = 4
LARGE_JOB_THREADS = 8


def batches(campaign: Campaign, mode: Mode) -> list[Batch]:
    """With warm workers each job stands alone. Where a job has to start a process, short ones share it."""
    orders = campaign.orders
    total = sum(order.seconds for order in orders)
    if mode.warm:
        target = total / MOST_JOBS if len(orders) > MOST_JOBS else 0
    else:
        target = min(
            ALLOCATION_SECONDS,
            total / max(FEWEST_ALLOCATIONS, 0 if mode.on_cluster else campaign.workers.cores),
        )

    groups: list[list[Order]] = []
    load = target
    # The longest come first, so each stands alone and the short ones fill batches together.
    for order in sorted(orders, key=lambda order: -order.seconds):
        if load >= target:
            groups.append([])
            load = 0
        groups[-1].append(order)
        load += order.seconds
    return [Batch(tuple(group), campaign.layout, _threads(group, campaign.workers, mode)) for group in groups]


def _threads(group: list[Order], workers: Workers, mode: Mode) -> int:
    at_once = min(workers.fitting(order.work) for order in group)
    if mode.on_cluster:
        wanted = int(group[0].seconds // ALLOCATION_SECONDS)
        return max(1, min(wanted, LARGE_JOB_THREADS, at_once))
    # Any job can spread over the whole pool. One that is short of memory claims every core, to run alone.
    return workers.cores if at_once < workers.cores else 1
