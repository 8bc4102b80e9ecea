"""Tables as CSV, at full precision."""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from fastrates.report.wording import Record

# A spreadsheet would run such a cell as a formula. A leading apostrophe marks it as text.
_FORMULA = re.compile(r"^(?='*[=+\-@])")
_NUMBERS = dict.fromkeys(("alpha", "beta", "rate", "rate_low", "rate_high", "drift", "theory"), float) | (
    dict.fromkeys(("d", "n_min", "n_max", "replicates"), int)
)


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return _FORMULA.sub("'", value)
    return "" if value != value else value


def csv_table(columns: Iterable[str], records: Iterable[Record]) -> str:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(map(_cell, record.values()) for record in records)
    return text.getvalue()


def read_rates(path: Path) -> list[Record]:
    def value(column: str, text: str) -> Any:
        return _NUMBERS[column](text or "nan") if column in _NUMBERS else re.sub(r"^'(?='*[=+\-@])", "", text)

    with path.open(encoding="utf-8", newline="") as file:
        return [{column: value(column, text) for column, text in row.items()} for row in csv.DictReader(file)]
