"""`fastrates report`: tables, figures and the page from whatever has finished, even while a run goes on."""

from fastrates.report.csv_table import read_rates
from fastrates.report.text_tables import terminal_table
from fastrates.running import publishing
from fastrates.running.campaign import Campaign
from fastrates.storage.archive import PARTIAL
from fastrates.study.loading import Project


def main(project: Project) -> int:
    campaign = Campaign(project)
    if not campaign.is_done:
        publishing.report(project.grids, campaign.layout)
    print_tables(campaign)
    return 0


def print_tables(campaign: Campaign) -> None:
    for grid in campaign.project.grids:
        folder = campaign.layout.study(grid.name)
        print(f"\n{terminal_table(read_rates(folder / 'rates.csv'), (folder / PARTIAL).exists())}")
    print(f"\nThe other metrics and the figures are in {campaign.layout.page}")
