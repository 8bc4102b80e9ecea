"""The rate table for the terminal and in Markdown."""

import re
import textwrap
from collections import defaultdict

import xarray as xr
from tabulate import tabulate

from fastrates.report.wording import METRIC_NAMES, MISSING, Record, cell_title, note, readable
from fastrates.results.rates import fit_rates

_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#!]|(?<![^\W_])_|_(?![^\W_])")


def terminal_summary(dataset: xr.Dataset) -> str:
    """The excess risk, and the reason behind each row that needs one."""
    partial = dataset.attrs["partial"]
    records = [
        record for record in fit_rates(dataset).to_dict("records") if record["metric"] == "excess_risk"
    ]
    rows = list(map(readable, records))
    heading = f"{records[0]['study']} ({records[0]['family']}), excess risk{', PARTIAL' if partial else ''}"
    # What every row has in common moves to the heading, which keeps the table narrow.
    for key, phrase in (("n", ", n from {}"), ("replicates", ", {} replicates")):
        if len(values := {row[key] for row in rows} - {MISSING}) <= 1:
            heading += "".join(map(phrase.format, values))
            rows = [{name: text for name, text in row.items() if name != key} for row in rows]
    # A skipped cell has the same reason for every estimator.
    notes = dict.fromkeys(
        f"{'' if record['verdict'] == 'skipped' else record['estimator'] + ' at '}"
        f"{cell_title(record['alpha'], record['beta'], record['d'])}: {note(record)}"
        for record in records
        if note(record)
    )
    wrapped = (textwrap.fill(text, 100, initial_indent="  * ", subsequent_indent="    ") for text in notes)
    return "\n".join([heading, tabulate(rows, "keys", disable_numparse=True), *wrapped])


def markdown_table(records: list[Record], partial: bool) -> str:
    by_metric = defaultdict(list)
    for record in records:
        row = readable(record) | {"reason": record["reason"]}
        by_metric[record["metric"]].append({key: _escaped(text) for key, text in row.items()})
    parts = [
        f"# {_escaped(records[0]['study'])}{' (partial)' * partial}",
        f"Family: {_escaped(records[0]['family'])}",
    ]
    for metric, rows in by_metric.items():
        parts += [
            f"## Rate of the {METRIC_NAMES[metric]}",
            tabulate(rows, "keys", "github", disable_numparse=True),
        ]
    return "\n\n".join(parts) + "\n"


def _escaped(text: str) -> str:
    return text if re.fullmatch(r"\[[-\d.e, ]+\]", text) else _MARKUP.sub(r"\\\g<0>", text)
