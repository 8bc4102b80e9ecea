"""Settings as people type them: `1e5`, `100_000`, `1/2`, `2^10`, `.inf`, `Local_Polynomial`."""

import math
import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator
from pydantic_core import PydanticCustomError

_OPERATION = re.compile(r"([^/^*]+)(/|\^|\*\*)([^/^*]+)")
_COMMA = re.compile(r"[-+]?[\d.]*\d,\d[\d,.e+-]*", re.IGNORECASE)


class Quoted(str):
    """Text that stood in quotes."""


def comma_advice(text: str) -> str:
    return (
        f"the comma in {text} is ambiguous; write a decimal as 0.5, a large number as 100_000, "
        "and a list as [1, 2] with a space after each comma"
    )


def has_comma(text: str) -> bool:
    """Whether text is a number with a decimal comma or with commas between its thousands."""
    return bool(_COMMA.fullmatch(text.strip()))


def _read(text: str) -> float:
    text = text.strip().lower().replace("−", "-").replace(".inf", "inf").replace("∞", "inf")
    if match := _OPERATION.fullmatch(text):
        left, right = float(match[1]), float(match[3])
        return left / right if match[2] == "/" else math.pow(left, right)
    return float(text)


def number(value: Any) -> float:
    if isinstance(value, str) and has_comma(value):
        raise ValueError(comma_advice(value))
    try:
        result = _read(str(value))
    except (ValueError, ArithmeticError):
        result = math.nan
    if math.isnan(result):
        shown = "an empty value" if value is None else repr(value)
        raise ValueError(f"{shown} is not a number; write one such as 2, 0.5, 1/2 or 1e5")
    return result + 0.0  # turns −0 into 0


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
    """One value stands for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def suggestion(word: str, known: Iterable[str]) -> str:
    known = list(known)
    close = get_close_matches(keyword(word), known, n=1)
    return f"did you mean {close[0]}?" if close else f"use one of {', '.join(known)}"


Number = Annotated[float, BeforeValidator(finite_number, json_schema_input_type=float | str)]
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
                context = {"key": key, "advice": advice}
                raise PydanticCustomError("unknown_key", "there is no such key; {advice}", context)
        return data
