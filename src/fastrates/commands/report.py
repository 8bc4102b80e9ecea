"""`fastrates report`: tables, figures and the page from whatever has finished, even while a run goes on."""

from fastrates.report.catalogue import SUMMARY
from fastrates.running.publishing import page_name
from fastrates.running.status import RunStatus
from fastrates.study.loading import Project


def main(project: Project) -> int:
    status = RunStatus(project)
    status.publish()
    print_tables(status)
    return 0


def print_tables(status: RunStatus) -> None:
    """Print the summary of each study, and where to find the rest."""
    for study in status.studies:
        print(f"\n{(study.latest_ledgers[0].folder / SUMMARY).read_text(encoding='utf-8').rstrip()}")
    print(f"\nThe other tables and the figures are in {status.output.root / page_name(status.studies)}")
