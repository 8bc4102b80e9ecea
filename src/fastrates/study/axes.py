"""The axes of a grid: one value, a list or a range, kept sorted and without repeats."""

import re
from collections.abc import Callable, Iterator, Set
from itertools import islice
from math import inf
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, WrapValidator

from fastrates.arithmetic import CONSTANTS, twelve_digits
from fastrates.study import limits
from fastrates.typed import DIGITS, Number, Settings, Whole, has_comma, listed, number


class Range(Settings):
    """Every whole number between the two ends, inclusive."""

    start: Whole = Field(alias="from", ge=0)
    stop: Whole = Field(alias="to")


class GeometricRange(Range):
    """Sample sizes in a constant ratio, rounded to whole numbers."""

    start: Whole = Field(alias="from", ge=2)
    points: Whole = Field(ge=2, le=1000)


class SweptRange(Settings):
    """Every whole number between the two ends, or with `points` that many values in a constant ratio."""

    start: Number = Field(alias="from")
    stop: Number = Field(alias="to")
    points: Annotated[Whole, Field(ge=2, le=1000)] | None = None


def _values_of_range(start: float, stop: float, points: int | None = None) -> list[float]:
    """Those of any kind of range. They are rounded if its ends are of the type int."""
    if stop < start:
        raise ValueError(f"the range runs down from {start:.12g} to {stop:.12g}; swap its ends")
    if points and start > 0:
        # Twelve digits, so that a finer or a longer range passes through the very same values.
        values = [twelve_digits(start * (stop / start) ** (i / (points - 1))) for i in range(points)]
        return list(map(round, values)) if isinstance(start, int) else values
    if points or start % 1 or stop % 1:
        raise ValueError("give a range two whole ends, or two positive ends and its number of points")
    if stop - start >= limits.AXIS:
        raise ValueError(f"the range is over the limit of {limits.AXIS} values; shorten it")
    return list(range(int(start), int(stop) + 1))


def _refuse_other_spellings(text: str, spread: Any) -> None:
    """`1-10` is arithmetic too, but on an axis it is meant as a range."""
    end = rf"({DIGITS}(?:/{DIGITS})?)"
    if ends := re.fullmatch(rf"{end} *(?:[-–—−:]|\.\.+|…|to) *{end}", text):
        points = ", points: 5" if spread is GeometricRange or re.search("[./]", ends[1] + ends[2]) else ""
        spelling = f"{{from: {ends[1]}, to: {ends[2]}{points}}}" if spread else f"[{ends[1]}, {ends[2]}]"
        raise ValueError(f"{text} is not how to write several values; write {spelling}")
    if re.fullmatch(rf"{DIGITS}(?:(?:[,;] *| +){DIGITS})+,?", text) and not has_comma(text):
        values = ", ".join(re.findall(DIGITS, text))
        raise ValueError(f"{text} is not how to write several values; write [{values}]")


def _axis(item: Any, spread: type[Settings] | None = None) -> Any:
    def spread_out(value: Any) -> Any:
        if isinstance(value, dict) and spread:
            return _values_of_range(**dict(spread.model_validate(value)))
        values = (
            list(islice(value, limits.AXIS + 1))
            if isinstance(value, range | Set | Iterator)
            else listed(value)
        )
        for text in values:
            if isinstance(text, str):
                _refuse_other_spellings(text.strip(), spread)
        return values

    typed: Any = float | str | list[float | str]
    return Annotated[
        tuple[item, ...],
        Field(min_length=1, max_length=limits.AXIS),
        BeforeValidator(spread_out, json_schema_input_type=typed | spread if spread else typed),
        AfterValidator(lambda values: tuple(sorted(set(values)))),
    ]


def _whole_if_all_are(values: tuple[float, ...]) -> tuple[float, ...]:
    whole = all(value.is_integer() and abs(value) < 2**53 for value in values)
    return tuple(map(int, values)) if whole else values


def _words_or_numbers(value: Any, as_numbers: Callable[[Any], Any]) -> Any:
    """If any value is a word, all are kept as text, in the order in which they were written."""
    texts = [str(item).strip() for item in listed(value) if isinstance(item, str | int | float | None)]
    if not any(re.fullmatch(r"[^\W\d][\w -]*", text) and text.lower() not in CONSTANTS for text in texts):
        return as_numbers(value)
    if len(texts) < len(listed(value)) or not all(re.fullmatch(r"[\w .+/-]{1,60}", text) for text in texts):
        raise ValueError("a swept word has up to 60 letters, digits, spaces and hyphens; keep to those")
    return tuple(dict.fromkeys(texts))


def _alpha(value: Any) -> float:
    if not (0 <= (alpha := number(value)) <= limits.ALPHA or alpha == inf):
        raise ValueError(f"{value} is out of range; give a number from 0 to {limits.ALPHA}, or inf")
    return alpha


Alphas: Any = _axis(Annotated[float, BeforeValidator(_alpha)])
Betas: Any = _axis(Annotated[Number, Field(ge=0.01, le=limits.BETA)])
Dimensions: Any = _axis(Annotated[Whole, Field(ge=1, le=limits.DIMENSION)], Range)
SampleSizes: Any = _axis(Annotated[Whole, Field(ge=2, le=limits.SAMPLE_SIZE)], GeometricRange)
Seeds: Any = _axis(Annotated[Whole, Field(ge=0, lt=2**53)], Range)
SweptValues: Any = Annotated[
    _axis(Number, SweptRange),
    AfterValidator(_whole_if_all_are),
    WrapValidator(_words_or_numbers),
    PlainSerializer(list, return_type=list),
]
