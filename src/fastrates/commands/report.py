"""`fastrates report`: tables, figures and the page from whatever has finished, even while a run goes on."""

from fastrates.report.catalogue import SUMMARY
from fastrates.running import publishing
from fastrates.running.campaign import Campaign
from fastrates.study.loading import Project


def main(project: Project) -> int:
    campaign = Campaign(project)
    if not campaign.is_done:
        publishing.report(project.grids, campaign.layout)
    print_tables(campaign)
    return 0


def print_tables(campaign: Campaign) -> None:
    for grid in campaign.project.grids:
        print("\n" + (campaign.layout.study(grid.name) / SUMMARY).read_text(encoding="utf-8"), end="")
    print(f"\nThe other metrics and the figures are in {campaign.layout.page}")
