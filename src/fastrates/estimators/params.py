"""The entry of a user's class: its code, and its arguments.

In a file, only the spelling of an argument can tell its type. Arguments from Python keep theirs.
"""

import re
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field, PlainSerializer, PlainValidator, ValidationInfo, model_validator

from fastrates.estimators.tuning import PowerOfN
from fastrates.families.base import Family
from fastrates.typed import DIGITS, Quoted, Settings, Text, comma_advice, evaluate, has_comma, listed, number
from fastrates.usercode.snapshot import UserClass, find_class

_WORDS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)
_SIGNED = rf"[-+−]?(?:{DIGITS}|\d+\.|\.?inf(?:inity)?|∞)"
# Any other arithmetic may be meant as text, as are 2027-10-12 and 1-10.
_NUMBER = re.compile(rf"{_SIGNED}(?: *(?:/|\^|\*\*) *{_SIGNED})?", re.IGNORECASE)


def paths(value: Any) -> tuple[str, ...]:
    if not all(isinstance(path, str) and path for path in listed(value)):
        raise ValueError("inputs must name files or folders, as in inputs: [table.bin]")
    return tuple(listed(value))


def readable(thing: Any, name: str) -> str:
    """How Python shows an object, as in SVC(C=10), where that is short and has no address. Else its name."""
    text = " ".join(repr(thing).split()).removesuffix("()")
    return text if 0 < len(text) <= 60 and "<" not in text and text.isprintable() else name[:60]


class OwnCode(Settings):
    name: str
    inputs: Annotated[tuple[str, ...], PlainValidator(paths, json_schema_input_type=list[str] | str)] = Field(
        default=(), exclude_if=lambda inputs: not inputs
    )
    """Files or folders that the code reads where Python cannot see it."""
    _code: UserClass

    def model_post_init(self, context: Any) -> None:
        self._code = context["code"]

    @property
    def code(self) -> UserClass:
        return self._code


class ParamTuning(PowerOfN):
    @model_validator(mode="after")
    def _has_exponent(self) -> "ParamTuning":
        if self.exponent is None:
            raise ValueError("no theory gives this exponent; add one, or write a plain number")
        return self


class ParamFormula(Settings):
    formula: Annotated[Any, AfterValidator(evaluate)]


def literal(text: str) -> Any:
    """The value that some text spells: a number, a truth value, None, or else the text itself."""
    if isinstance(text, Text):
        return str(text)
    if isinstance(text, Quoted):
        # Quotes keep a word as text. A quoted number is still a number, unless it is padded like a code.
        if not re.match(r"[-+]?(?!0\d)[\d.]", text) or has_comma(text):
            return str(text)
    elif has_comma(text):
        raise ValueError(comma_advice(text))
    elif text.startswith("("):
        raise ValueError("YAML has no tuples; write a list, as in [10, 10], or put text in quotes")
    elif text == "None" or text.lower() in _WORDS:
        return _WORDS.get(text.lower())
    if re.fullmatch(r"[-+]?\d+", text):
        return int(text)
    if not _NUMBER.fullmatch(text.strip()):
        return str(text)
    result = number(text)
    # `1e3` may count something, while `1.0` and `4/2` were written as fractions.
    return int(result) if result.is_integer() and not re.search(r"[./]", text) else result


def _argument(value: Any, info: ValidationInfo) -> Any:
    context: Any = info.context

    def spelt(item: Any) -> Any:
        return literal(item) if context["typed"] and isinstance(item, str) else item

    if type(value) in (list, tuple):
        return type(value)(_argument(item, info) for item in value)
    if type(value) is dict and "formula" in value:
        return ParamFormula.model_validate(value).formula
    if type(value) is dict and all(isinstance(key, str | int | float | None) for key in value):
        return {spelt(key): _argument(item, info) for key, item in value.items()}
    if isinstance(value, np.integer | np.floating | np.bool_):
        value = value.item()
    if value is None or type(value) in (bool, int, float) or isinstance(value, str):
        return spelt(value)
    # Any other object travels as a live one, whose jobs are never taken for another's.
    code = find_class(value, context["folder"])
    return replace(code, name=readable(value, type(value).__name__))


def shown(value: Any) -> Any:
    """An argument as plain data, with each live object in it by its name."""
    if isinstance(value, list | tuple):
        return type(value)(map(shown, value))
    if isinstance(value, dict):
        return {key: shown(item) for key, item in value.items()}
    return value.name if isinstance(value, UserClass) else value


def _param(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, dict) and value.keys() & {"scale", "exponent"}:
        return ParamTuning.model_validate(value)
    return _argument(value, info)


Params = dict[str, Annotated[Any, PlainValidator(_param), PlainSerializer(shown)]]
FamilyParams = dict[str, Annotated[Any, PlainValidator(_argument), PlainSerializer(shown)]]


def params_at(params: dict[str, Any], family: Family) -> dict[str, Any]:
    return {key: value.at(family) if isinstance(value, PowerOfN) else value for key, value in params.items()}
