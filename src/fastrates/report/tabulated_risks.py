"""The Bayes, total and excess risks for people, with only sound digits."""

from dataclasses import replace
from math import isnan

import numpy as np

from fastrates.report.subject import Subject
from fastrates.report.table import Line, Table
from fastrates.report.tabulating import axis_cells, failed_text, notes_on_means, shared_terms, trimmed_table
from fastrates.report.wording import MISSING, Record, fixed, measured, significant
from fastrates.results.risks import stored_risks
from fastrates.results.series import Series

_FEW = "Too few replicates have a nonzero risk for the standard error to be trusted."
_ZEROS = "Every replicate has a risk of zero, so this is a 95% upper bound."


def tabulate_risks(subject: Subject, paper: bool = False) -> Table:
    distinct, lines = set(subject.series), []
    for record in stored_risks(subject.dataset).to_dict("records"):
        if (series := subject.find(record["estimator"], subject.cell_of(record))) in distinct:
            label = subject.name(series) if paper else series.label
            place = axis_cells(subject, series) | {"n": f"{record['n']:,}"}
            lines.append(Line({"estimator": label}, place, *_risk_values(subject, series, record)))
    terms = [
        "The total risk is the probability of a wrong label, the Bayes risk is its least possible value, and "
        "the excess risk is their difference. Entries are means over the replicates ± one standard error, "
        "which is left out where it is below the last digit.",
        *shared_terms(subject, [series for series in subject.series if not series.skipped]),
    ]
    return replace(trimmed_table(subject, "Risks", lines), terms=terms)


def _risk_values(subject: Subject, series: Series, record: Record) -> tuple[dict[str, str], tuple[str, ...]]:
    i, means = series["n"].tolist().index(record["n"]), series.means("excess_risk")
    notes = notes_on_means(subject, series, record["n"])
    excess = measured(record["excess_risk"], record["excess_risk_se"])
    total = measured(record["risk"], record["risk_se"])
    if (bound := means.upper_bound[i]) > 0:
        most, decimals = record["bayes_risk"] + bound, 1 - int(np.floor(np.log10(bound)))
        excess, total = f"< {significant(bound, 2)}", MISSING if isnan(most) else f"< {fixed(most, decimals)}"
        notes.append(_ZEROS)
    elif record["replicates"] and isnan(means.low[i]):
        notes.append(_FEW)
    values = {
        "replicates": f"{record['replicates']:,}",
        "failed": failed_text(record["failed"]),
        "Bayes risk": measured(record["bayes_risk"], series["bayes_risk_se"][i]),
        "total risk": total,
        "excess risk": excess,
    }
    return values, tuple(notes)
