"""The files that hold the tables of a study."""

import re
from collections.abc import Callable

import pandas as pd
import xarray as xr

from fastrates.report import tabulation
from fastrates.report.catalogue import SUMMARY
from fastrates.report.latex import latex_table
from fastrates.report.table import markdown, plain_text, printable
from fastrates.report.view import StudyView
from fastrates.results.risks import stored_risks

# A spreadsheet would run such a cell as a formula. A leading apostrophe marks it as text.
_FORMULA = re.compile(r"^(?='*[=+\-@\t\r])")


def table_files(dataset: xr.Dataset) -> dict[str, str]:
    """The text of each file in `catalogue.TABLES`, by its name."""
    view = StudyView(dataset)
    rates = [tabulation.tabulate_rates(view, metric) for metric in view.metrics]
    paper = tabulation.tabulate_rates_for_paper(view)
    risks, comparisons = tabulation.tabulate_risks(view), tabulation.tabulate_comparisons(view)
    rates[0].terms = paper.terms
    # With one or two sizes there is no verdict, and the risks are what the study was run for.
    summary = [rates[0], risks] if len(view.coords["n"]) < 3 and risks.lines else rates[:1]
    heading = printable(view.study["name"]) + " (PARTIAL)" * view.partial
    return {
        SUMMARY: heading + "\n" + "\n\n".join(map(plain_text, summary)) + "\n",
        "rates.csv": csv_table(view.rate_table.drop(columns="remarks")),
        "rates.md": markdown(view, *rates),
        "rates.tex": latex_table(paper),
        "risks.csv": csv_table(stored_risks(view.dataset)),
        "risks.md": markdown(view, risks),
        "risks.tex": latex_table(risks),
        "ratios.csv": _paired_csv(view, view.ratios),
        "differences.csv": _paired_csv(view, view.differences),
        "differences.md": markdown(view, comparisons),
        "differences.tex": latex_table(comparisons),
    }


def csv_table(table: pd.DataFrame) -> str:
    """With every digit. Every file has the columns alpha and beta, blank where the family has none."""
    columns = [name for name in table.columns if name not in ("alpha", "beta")]
    at = columns.index("d")
    table = table.reindex(columns=[*columns[:at], "alpha", "beta", *columns[at:]]).astype(object)
    return table.replace(_FORMULA, "'", regex=True).to_csv(index=False, lineterminator="\n")


def _paired_csv(view: StudyView, compare: Callable[[str | None], pd.DataFrame]) -> str:
    """The comparisons of the estimators, and then those along each swept name."""
    tables = [compare(along).assign(along=along).astype(object) for along in (None, *view.baselined)]
    return csv_table(pd.concat(tables))
