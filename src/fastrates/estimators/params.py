"""The arguments of a user's class, whose types only their spelling can tell."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, model_validator

from fastrates.estimators.tuning import Tuning
from fastrates.families.base import Family
from fastrates.typed import comma_advice, has_comma, number

_WORDS = {"true": True, "false": False, "yes": True, "no": False, "None": None}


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
    if has_comma(value):
        raise ValueError(comma_advice(value))
    if (word := value if value == "None" else value.lower()) in _WORDS:
        return _WORDS[word]
    if re.fullmatch(r"[-+]?\d+", value):
        return int(value)
    try:
        result = number(value)
    except ValueError:
        return value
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
