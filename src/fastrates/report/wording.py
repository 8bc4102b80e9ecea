"""How names and numbers read, in every table and figure."""

from collections.abc import Iterable, Mapping
from math import floor, isinf, isnan, log10, nan
from typing import Any

from fastrates.results.wording import limit_digits

Record = Mapping[str, Any]

METRIC_NAMES = {
    "excess_risk": "excess risk",
    "disagreement": "disagreement",
    "l1_error": "L1 error",
    "squared_error": "squared error",
}
SYMBOLS = {"alpha": "α", "beta": "β"}
MISSING = "–"
RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
MOST_DIGITS = 6
_ABBREVIATIONS = {"knn": "k-NN", "erm": "ERM"}


def spelled(name: str) -> str:
    """A name of ours, as a paper would print it."""
    return _ABBREVIATIONS.get(name, name.replace("_", " "))


def listed(words: Iterable[str]) -> str:
    *most, last = words
    return f"{', '.join(most)} and {last}" if most else last


def shortened(label: str, length: int) -> str:
    half = (length - 1) // 2
    return label if len(label) <= length else f"{label[:half]}…{label[-half:]}"


def axis_texts(values: list[float]) -> dict[float, str]:
    """The values of an axis to four digits, or as many more as tell them apart."""

    def text(value: float, digits: int) -> str:
        whole = abs(value) < 1e7 and value == round(value)
        return "∞" if isinf(value) else f"{value:z,.0f}" if whole else significant(value, digits, trim=True)

    ways = ({value: text(value, digits) for value in values} for digits in range(4, 18))
    return next(texts for texts in ways if len(set(texts.values())) == len(texts))


def fixed(value: float, decimals: int = 3) -> str:
    return MISSING if isnan(value) else f"{value:z.{decimals}f}".replace("-", "−")


def _tens(exponent: int) -> str:
    return f"10{str(exponent).translate(RAISED)}"


def significant(value: float, digits: int = 3, trim: bool = False) -> str:
    """With a power of ten where it is very small or large. `trim` drops trailing zeros."""
    if isnan(value) or value == 0 or isinf(value):
        return "0" if value == 0 else "∞" if isinf(value) else MISSING
    mantissa, _, exponent = f"{value:{'' if trim else '#'}.{digits}g}".partition("e")
    return mantissa.replace("-", "−").rstrip(".") + (f"·{_tens(int(exponent))}" if exponent else "")


def power_of_ten(value: float) -> str:
    mantissa, exponent = f"{value:.5e}".split("e")
    return f"{float(mantissa):g}·" * (float(mantissa) != 1) + _tens(int(exponent))


def measured(value: float, error: float) -> str:
    """A value and its standard error, to the last place in which the error is at least 3 units.

    An error that would round to nothing beside MOST_DIGITS digits is left out.
    """
    if not value > 0 or isnan(error):
        return significant(value, 2)
    first = floor(log10(value))
    last = min(first, floor(log10(error / 3))) if error > 0 else first - MOST_DIGITS
    last, scale = max(last, first - MOST_DIGITS + 1), first * (first < -4)
    text, spread = (fixed(x / 10.0**scale, max(0, scale - last)) for x in (value, error))
    if float(spread):
        text = f"({text} ± {spread})" if scale else f"{text} ± {spread}"
    return f"{text}·{_tens(scale)}" if scale else text


def rate(record: Record, column: str) -> str:
    """An exponent to three decimals, or the small constant of exp(−cn) to three digits.

    An estimate and its interval get up to two more, where the ends would otherwise look alike.
    """
    written, name = significant if record["model"] == "exponential" else fixed, column.partition("_")[0]
    low, high = (record.get(f"{name}_{end}", nan) for end in ("low", "high"))
    digits = next((k for k in (3, 4, 5) if written(low, k) != written(high, k)), 3)
    return written(record[column], digits)


def risk_limit(record: Record) -> str:
    """Where an error levels off."""
    return significant(record["limit"], limit_digits(record["remarks"][0]))


def limit_text(limit: float) -> str:
    """The exact limit of a ratio."""
    return significant(limit, 5, trim=True)


def interval(low: str, high: str) -> str:
    return MISSING if low == MISSING else f"[{low}, {high}]"


def size_range(records: Iterable[Record]) -> str:
    """The sample sizes behind some fits."""
    if not (fitted := [record for record in records if record["n_max"]]):
        return MISSING
    low, high = min(record["n_min"] for record in fitted), max(record["n_max"] for record in fitted)
    return f"{low:,} to {high:,}" if low < high else f"{low:,}"
