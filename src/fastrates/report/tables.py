"""The files that hold the tables of a study."""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd
import xarray as xr

from fastrates.report.catalogue import SUMMARY
from fastrates.report.csv_table import csv_table
from fastrates.report.latex_table import latex_table
from fastrates.report.subject import Subject
from fastrates.report.tabulated_pairs import tabulate_pairs
from fastrates.report.tabulated_rates import tabulate_rates, tabulate_rates_for_paper
from fastrates.report.tabulated_risks import tabulate_risks
from fastrates.report.text_tables import markdown, summary_of
from fastrates.report.wording import METRIC_NAMES
from fastrates.results.risks import stored_risks


def _comparisons(subject: Subject, compare: Callable[[str | None], pd.DataFrame]) -> str:
    """Those of the estimators, and then those along each swept name."""
    tables = [compare(along).assign(along=along or "") for along in (None, *subject.baselined)]
    return csv_table(pd.concat([table.astype(object) for table in tables]))


def table_files(dataset: xr.Dataset) -> dict[str, str]:
    """The text of each file in `catalogue.TABLES`."""
    subject = Subject(dataset)
    paper = tabulate_rates_for_paper(subject)
    first, *others = (tabulate_rates(subject, name) for name in METRIC_NAMES)
    return {
        SUMMARY: summary_of(subject) + "\n",
        "rates.csv": csv_table(subject.rates.drop(columns="remarks")),
        "rates.md": markdown(subject, replace(first, terms=paper.terms), *others),
        "rates.tex": latex_table(paper),
        "risks.csv": csv_table(stored_risks(subject.dataset)),
        "risks.md": markdown(subject, tabulate_risks(subject)),
        "risks.tex": latex_table(tabulate_risks(subject, paper=True)),
        "ratios.csv": _comparisons(subject, subject.ratios),
        "differences.csv": _comparisons(subject, subject.differences),
        "differences.md": markdown(subject, tabulate_pairs(subject)),
        "differences.tex": latex_table(tabulate_pairs(subject, paper=True)),
    }
