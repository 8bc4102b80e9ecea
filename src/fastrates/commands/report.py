"""`fastrates report`: tables, figures and the page from whatever has finished, even while a run goes on."""

from fastrates.publishing.destinations import Destination
from fastrates.publishing.steps import page_name, publish
from fastrates.report.catalogue import SUMMARY
from fastrates.running.outlook import Outlook
from fastrates.study.loading import Project


def main(project: Project) -> int:
    publish(studies := Outlook(project).studies)
    print_tables(studies)
    return 0


def print_tables(studies: list[Destination]) -> None:
    for study in studies:
        print(f"\n{(study.ledger('tables').folder / SUMMARY).read_text(encoding='utf-8').rstrip()}")
    print(f"\nThe other tables and the figures are in {studies[0].output.root / page_name(studies)}")
