"""Refuse dates and time spans, which would be read as counts of whatever unit they are stored in."""

import re
from typing import Any

import numpy as np

TEMPORAL = re.compile(r"date|time|period|duration", re.IGNORECASE)
"""How the name of a column's or a value's type starts, in Python, NumPy, pandas, Arrow and Polars."""


def refuse_dates(values: Any, name: str) -> None:
    """Raise a ValueError with the remedy, if an array, a frame or a list holds any date or time span."""
    parts = {name: values}
    if hasattr(values, "columns") and hasattr(values, "dtypes"):
        parts = {
            f"column {label!r} of {name}": values[label]
            for label, dtype in zip(values.columns, values.dtypes, strict=True)
            if getattr(dtype, "kind", "O") not in "biuf"
        }
    for what, part in parts.items():
        array = np.asarray(part)
        types = set(map(type, array.flat)) if array.dtype == object else {array.dtype.type}
        if any(map(TEMPORAL.match, [str(getattr(part, "dtype", "")), *(kind.__name__ for kind in types)])):
            raise ValueError(
                f"{what} holds dates or time spans, which have no one value as numbers. Convert them, in the "
                'same way for fitting and predicting: (dates - start) / np.timedelta64(1, "D") gives days '
                'since a fixed start, and spans / np.timedelta64(1, "D") gives days'
            )
