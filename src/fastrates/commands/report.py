"""`fastrates report`: tables, figures and the page from whatever has finished, even while a run goes on."""

from pathlib import Path
from typing import TYPE_CHECKING

from fastrates.study.loading import load_project

if TYPE_CHECKING:
    from fastrates.running.campaign import Campaign
    from fastrates.running.workers import Workers


def main(file: Path | None) -> int:
    project = load_project(file or "config.yaml")

    from fastrates.running.campaign import Campaign

    campaign = Campaign(project)
    write_partial(campaign, campaign.workers)
    print_tables(campaign)
    return 0


def write_partial(campaign: "Campaign", workers: "Workers") -> None:
    from fastrates.running import publishing

    for grid in campaign.stale:
        workers.call(publishing.aggregate, grid, campaign.layout)
        workers.call(publishing.draw, grid, campaign.layout)
    if not campaign.is_done:
        workers.call(publishing.report, campaign.project.grids, campaign.layout)


def print_tables(campaign: "Campaign") -> None:
    from fastrates.report.csv_table import read_rates
    from fastrates.report.text_tables import terminal_table
    from fastrates.results.archive import PARTIAL

    for grid in campaign.project.grids:
        folder = campaign.layout.study(grid.name)
        print(f"\n{terminal_table(read_rates(folder / 'rates.csv'), (folder / PARTIAL).exists())}")
    print(f"\nThe other metrics and the figures are in {campaign.layout.page}")
