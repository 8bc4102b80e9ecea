"""Refuse dates and time spans, which would be read as counts of whatever unit they are stored in."""

import datetime
import re
from typing import Any

import numpy as np

TEMPORAL = re.compile(r"date|time|period|duration", re.IGNORECASE)
"""In the name of a column's type, in NumPy, pandas, Arrow and Polars."""
SCALARS = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


def refuse_dates(values: Any, name: str) -> None:
    """Raise a ValueError with the remedy, if an array, a frame or a list holds any date or time span."""
    if hasattr(values, "columns") and hasattr(values, "dtypes"):
        for label, dtype in zip(values.columns, values.dtypes, strict=True):
            if getattr(dtype, "kind", "O") not in "biuf" and _holds_dates(values[label]):
                raise _refusal(f"column {label!r} of {name}")
    elif _holds_dates(values):
        raise _refusal(name)


def _holds_dates(values: Any) -> bool:
    dtype = getattr(values, "dtype", None)
    if TEMPORAL.match(str(dtype)):
        return True
    if getattr(dtype, "kind", "O") != "O":
        return False
    array = np.asarray(values)
    kinds = set(map(type, array.flat)) if array.dtype == object else {array.dtype.type}
    return any(issubclass(kind, SCALARS) or kind.__name__ == "Period" for kind in kinds)


def _refusal(what: str) -> ValueError:
    return ValueError(
        f"{what} holds dates or time spans, which have no one value as numbers. Convert them, in the same "
        'way for fitting and predicting: (dates - start) / np.timedelta64(1, "D") gives days since a fixed '
        'start, and spans / np.timedelta64(1, "D") gives days'
    )
