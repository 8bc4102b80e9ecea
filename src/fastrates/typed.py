"""Settings as people type them: `1e5`, `100_000`, `1/2`, `2^10`, `.inf`, `Local_Polynomial`."""

import math
import re
import reprlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator
from pydantic_core import PydanticCustomError

from fastrates.arithmetic import EXAMPLES, Values, parse

DIGITS = r"(?:\d[\d_]*(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
"""The pattern of a number with no sign and no arithmetic."""
_COMMA = re.compile(r"[-+]?[\d.]*\d,\d[\d,.e+-]*", re.IGNORECASE)


class Quoted(str):
    """Text that stood in quotes."""


class Text(str):
    """Text that YAML's tag !!str marks as such, even if it spells a number."""


def comma_advice(text: str) -> str:
    return (
        f"the comma in {text} is ambiguous; write a decimal as 0.5, a large number as 100_000, "
        "and a list as [1, 2] with a space after each comma"
    )


def has_comma(text: str) -> bool:
    """Whether text is a number with a decimal comma or with commas between its thousands."""
    return bool(_COMMA.fullmatch(text.strip()))


@dataclass
class Scope:
    """The values of the names that formulas may use, and a record of what was used."""

    values: Values
    names: set[str] = field(default_factory=set)
    formulas: set[str] = field(default_factory=set)


_UNBOUND = Scope({})
"""It has no names, so nothing is ever recorded in it."""
_scope = ContextVar("scope", default=_UNBOUND)


@contextmanager
def bound(values: Values) -> Iterator[Scope]:
    """Within this block, every number that is validated, however deeply nested, may be a formula."""
    token = _scope.set(scope := Scope(values))
    try:
        yield scope
    finally:
        _scope.reset(token)


def bound_size() -> float:
    """The sample size at which formulas are being evaluated, or 0."""
    return _scope.get().values.get("n", 0)


def evaluate(value: Any) -> float:
    """The value of a number or a formula, which is an int where the arithmetic keeps it whole."""
    text, shown = str(value).strip(), "an empty value" if value is None else reprlib.repr(value)
    if isinstance(value, str) and has_comma(text):
        raise ValueError(comma_advice(text))
    scope = _scope.get()
    if scope.values and isinstance(value, list | tuple):
        raise ValueError("give one number; to try several, list them under sweep and write their name here")
    try:
        formula = parse(text)
    except ValueError as error:
        raise ValueError(f"{shown} is not a number; {error if scope.values else EXAMPLES}") from None
    for name in formula.names:
        if name not in scope.values:
            advice = f"{name} has no value here; {suggestion(name, scope.values)}"
            advice += "" if advice.endswith("?") else f", or list the values of {name} under sweep"
            raise ValueError(f"{shown} is not a number; {advice if scope.values else EXAMPLES}")
        if isinstance(scope.values[name], str):
            raise ValueError(f"{name} takes words, so it cannot be part of a formula; write it alone")
        scope.names.add(name)
        scope.formulas.add(value)
    if math.isnan(result := formula.at(scope.values)):
        problem = "has no value; rewrite it" if formula.names else f"is not a number; {EXAMPLES}"
        raise ValueError(f"{shown} {problem}")
    return result


def number(value: Any) -> float:
    with suppress(ValueError):
        if not math.isnan(plain := float(str(value))):  # most numbers need no parser
            return plain + 0.0  # turns −0 into 0
    return evaluate(value) + 0.0


def finite_number(value: Any) -> float:
    if math.isinf(result := number(value)):
        raise ValueError(f"{value} is not finite; write a finite number")
    return result


def whole_number(value: Any) -> int:
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", value.strip()):
        raise ValueError(f"the point in {value} is ambiguous; write a whole number as 10000 or 10_000")
    if not (result := finite_number(value)).is_integer():
        raise ValueError(f"{value} is not a whole number; round it")
    return int(result)


def keyword(value: Any) -> Any:
    """Spell one of our own names in its usual form."""
    return re.sub(r"[-\s]", "_", value.strip().lower()) if isinstance(value, str) else value


def listed(value: Any) -> Any:
    """One value stands for a list of one, and an array for the list of its values."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return value if isinstance(value, list | tuple) else [value]


def suggestion(word: str, known: Iterable[str]) -> str:
    known = list(known)
    spellings = {name.lower(): name for name in known}
    close = get_close_matches(keyword(word), spellings, n=1)
    return f"did you mean {spellings[close[0]]}?" if close else f"use one of {', '.join(known)}"


Number = Annotated[float, BeforeValidator(finite_number, json_schema_input_type=float | str)]
Extended = Annotated[float, BeforeValidator(number, json_schema_input_type=float | str)]
"""A number that may be infinite."""
Whole = Annotated[int, BeforeValidator(whole_number, json_schema_input_type=int | str)]
AnyCase = BeforeValidator(keyword)


class Settings(BaseModel):
    """A mapping in a study file. It is frozen, and a key that it does not know is a mistake."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, ser_json_inf_nan="strings")

    @model_validator(mode="before")
    @classmethod
    def _know_every_key(cls, data: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data if isinstance(data, dict) else ():
            if key not in known:
                advice = suggestion(str(key), known)
                if "params" in known and not advice.endswith("?"):
                    advice = "put the arguments of your class under params"
                if key == "formula":
                    advice = "outside params a formula stands alone, as in k: sqrt(n)"
                if str(key).count(")") > str(key).count("("):
                    advice = "a comma has cut a formula in two, so put the formula in quotes"
                context = {"key": key, "advice": advice}
                raise PydanticCustomError("unknown_key", "there is no such key; {advice}", context)
        return data
