"""The results of a study as a notebook shows them."""

from html import escape

import xarray as xr

from fastrates.report.text_tables import terminal_summary


def results_html(dataset: xr.Dataset) -> str:
    return f"<pre>{escape(terminal_summary(dataset))}</pre>"
