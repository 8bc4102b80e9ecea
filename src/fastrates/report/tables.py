"""The files that hold the tables of a study."""

import xarray as xr

from fastrates.report.catalogue import SUMMARY
from fastrates.report.csv_table import csv_table
from fastrates.report.latex_table import latex_table
from fastrates.report.text_tables import markdown_table, terminal_summary
from fastrates.results.pairs import compare_estimators
from fastrates.results.rates import fit_rates


def table_files(dataset: xr.Dataset) -> dict[str, str]:
    """The text of each file in `catalogue.TABLES`."""
    rates, partial = fit_rates(dataset).drop(columns="remarks"), bool(dataset.attrs["partial"])
    pairs = compare_estimators(dataset)
    records = rates.to_dict("records")
    positions = dataset["position"].mean("n").values.ravel().tolist() if "position" in dataset else []
    return {
        SUMMARY: terminal_summary(dataset) + "\n",
        "rates.csv": csv_table(rates.columns, records),
        "rates.md": markdown_table(records, partial),
        "rates.tex": latex_table(records, positions, partial),
        "ratios.csv": csv_table(pairs.columns, pairs.to_dict("records")),
    }
