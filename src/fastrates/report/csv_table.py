"""Tables as CSV, at full precision."""

import csv
import io
import re
from typing import Any

import pandas as pd

# A spreadsheet would run such a cell as a formula. A leading apostrophe marks it as text.
_FORMULA = re.compile(r"^(?='*[=+\-@\t\r])")


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return _FORMULA.sub("'", value)
    return "" if value != value else value


def csv_table(table: pd.DataFrame) -> str:
    """Every file has the columns alpha and beta, which are blank where the family has none."""
    columns = [name for name in table.columns if name not in ("alpha", "beta")]
    at = columns.index("d")
    table = table.reindex(columns=[*columns[:at], "alpha", "beta", *columns[at:]])
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(table.columns)
    writer.writerows(map(_cell, row) for row in table.itertuples(index=False))
    return text.getvalue()
