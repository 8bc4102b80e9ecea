"""The entry of a user's class: its code, and arguments whose types only their spelling can tell."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, model_validator

from fastrates.estimators.tuning import Tuning
from fastrates.families.base import Family
from fastrates.typed import Quoted, Settings, comma_advice, has_comma, number
from fastrates.usercode.snapshot import UserClass, find_class

_WORDS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)


class OwnCode(Settings):
    name: str
    _code: UserClass

    def model_post_init(self, context: Any) -> None:
        self._code = find_class(self.name, context["folder"])

    @property
    def code(self) -> UserClass:
        return self._code


class ParamTuning(Tuning):
    @model_validator(mode="after")
    def _has_exponent(self) -> "ParamTuning":
        if self.exponent is None:
            raise ValueError("no theory gives this exponent; add one, or write a plain number")
        return self


def _literal(value: Any) -> Any:
    if isinstance(value, list):
        return [_literal(item) for item in value]
    if isinstance(value, dict):
        return {_literal(key): _literal(item) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    if isinstance(value, Quoted):
        # Quotes keep a word as text. A quoted number is still a number, unless it is padded like a code.
        if not re.match(r"[-+]?(?!0\d)[\d.]", value) or has_comma(value):
            return str(value)
    elif has_comma(value):
        raise ValueError(comma_advice(value))
    elif value.startswith("("):
        raise ValueError("YAML has no tuples; write a list, as in [10, 10], or put text in quotes")
    elif value == "None" or value.lower() in _WORDS:
        return _WORDS.get(value.lower())
    if re.fullmatch(r"[-+]?\d+", value):
        return int(value)
    try:
        result = number(value)
    except ValueError:
        return str(value)
    # `1e3` may count something, while `1.0` and `4/2` were written as fractions.
    return int(result) if result.is_integer() and not re.search(r"[./]", value) else result


def _param(value: Any) -> Any:
    if isinstance(value, dict) and value.keys() & {"scale", "exponent"}:
        return ParamTuning.model_validate(value)
    return _literal(value)


Params = dict[str, Annotated[Any, BeforeValidator(_param)]]
FixedParams = dict[str, Annotated[Any, BeforeValidator(_literal)]]


def params_at(params: dict[str, Any], family: Family) -> dict[str, Any]:
    return {key: value.at(family) if isinstance(value, Tuning) else value for key, value in params.items()}
