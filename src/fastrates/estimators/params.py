"""The entry of a user's class: its code, and its arguments.

In a file, only the spelling of an argument can tell its type. Arguments from Python keep theirs.
"""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, PlainValidator, ValidationInfo, model_validator

from fastrates.estimators.tuning import Tuning
from fastrates.families.base import Family
from fastrates.typed import DIGITS, Quoted, Settings, Text, comma_advice, evaluate, has_comma, number
from fastrates.usercode.snapshot import UserClass

_WORDS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)
_SIGNED = rf"[-+−]?(?:{DIGITS}|\d+\.|\.?inf(?:inity)?|∞)"
# Any other arithmetic may be meant as text, as are 2027-10-12 and 1-10.
_NUMBER = re.compile(rf"{_SIGNED}(?: *(?:/|\^|\*\*) *{_SIGNED})?", re.IGNORECASE)


class OwnCode(Settings):
    name: str
    _code: UserClass

    def model_post_init(self, context: Any) -> None:
        self._code = context["code"]

    @property
    def code(self) -> UserClass:
        return self._code


class ParamTuning(Tuning):
    @model_validator(mode="after")
    def _has_exponent(self) -> "ParamTuning":
        if self.exponent is None:
            raise ValueError("no theory gives this exponent; add one, or write a plain number")
        return self


class ParamFormula(Settings):
    formula: Annotated[Any, AfterValidator(evaluate)]


def _literal(text: str) -> Any:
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


def _argument(value: Any, typed: bool) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_argument(item, typed) for item in value)
    if type(value) is dict:
        if "formula" in value:
            return ParamFormula.model_validate(value).formula
        return {_argument(key, typed): _argument(item, typed) for key, item in value.items()}
    return _literal(value) if typed and isinstance(value, str) else value


def _family_param(value: Any, info: ValidationInfo) -> Any:
    return _argument(value, (info.context or {})["typed"])


def _param(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, dict) and value.keys() & {"scale", "exponent"}:
        return ParamTuning.model_validate(value)
    return _family_param(value, info)


Params = dict[str, Annotated[Any, PlainValidator(_param)]]
FamilyParams = dict[str, Annotated[Any, PlainValidator(_family_param)]]


def params_at(params: dict[str, Any], family: Family) -> dict[str, Any]:
    return {key: value.at(family) if isinstance(value, Tuning) else value for key, value in params.items()}
