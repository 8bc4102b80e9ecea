"""Tables as CSV, at full precision."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

from fastrates.report.wording import Record

# A spreadsheet would run such a cell as a formula. A leading apostrophe marks it as text.
_FORMULA = re.compile(r"^(?='*[=+\-@])")


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return _FORMULA.sub("'", value)
    return "" if value != value else value


def csv_table(columns: Iterable[str], records: Iterable[Record]) -> str:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(map(_cell, record.values()) for record in records)
    return text.getvalue()
