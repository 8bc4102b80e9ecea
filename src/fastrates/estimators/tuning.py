"""Tuning values: a number, or scale·n^exponent with an exponent that may be arithmetic in α, β and d."""

import math
from functools import lru_cache
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from fastrates.families.base import Family
from fastrates.typed import Number, Settings, comma_advice, has_comma, number

_SPELLINGS = str.maketrans({"^": "**", "−": "-", "α": "alpha", "β": "beta"})


@lru_cache(maxsize=4096)
def evaluate(formula: float | str, alpha: float, beta: float, d: int) -> float:
    if not isinstance(formula, str):
        return formula
    from simpleeval import simple_eval

    names = {"alpha": alpha, "beta": beta, "d": float(d)}
    try:
        value = float(simple_eval(formula, names=names, functions={"min": min, "max": max}))
    except ArithmeticError:
        value = math.nan
    if math.isnan(value):
        raise ValueError(f"{formula} has no value at alpha={alpha:g}, beta={beta:g}, d={d}; rewrite it")
    return value


def _formula(value: Any) -> float | str:
    if not isinstance(value, str):
        return number(value)
    if has_comma(value):
        raise ValueError(comma_advice(value))
    try:
        return number(value)
    except ValueError:
        formula = value.strip().lower().translate(_SPELLINGS)
    try:
        evaluate(formula, 0.7, 1.3, 3)
    except Exception as error:
        raise ValueError(
            f"{value!r} is not arithmetic in alpha, beta and d; write it like 2*beta/(2*beta+d)"
        ) from error
    return formula


Formula = Annotated[float | str, BeforeValidator(_formula)]


class Tuning(Settings):
    """scale·n^exponent. A built-in estimator fills in what is left out from its theory."""

    scale: Number | None = None
    exponent: Formula | None = None
    round: bool = Field(default=False, exclude_if=lambda asked: not asked)

    def at(self, family: Family, scale: float = 1, exponent: float = 0) -> float:
        if self.exponent is not None:
            exponent = evaluate(self.exponent, family.alpha, family.beta, family.d)
        if abs(exponent) > 10:
            raise ValueError(f"the exponent {exponent:g} is out of range; keep it between -10 and 10")
        # Twelve digits, so that machines whose `pow` differs in the last bit agree on a job's hash.
        value = float(f"{(scale if self.scale is None else self.scale) * family.n**exponent:.12g}")
        return max(1, round(value)) if self.round else value

    def count(self, family: Family, scale: float, exponent: float) -> int:
        return max(1, round(self.at(family, scale, exponent)))


class PositiveTuning(Tuning):
    scale: Annotated[Number, Field(ge=1e-12, le=1e12)] | None = None


def positive_tuning(value: Any) -> PositiveTuning:
    if isinstance(value, PositiveTuning | dict):
        return PositiveTuning.model_validate(value)
    if not 1e-12 <= (fixed := number(value)) <= 1e12:
        raise ValueError(f"{value} is out of range; give a positive number, between 1e-12 and 1e12")
    return PositiveTuning(scale=fixed, exponent=0)


Tuned = Annotated[
    PositiveTuning, BeforeValidator(positive_tuning, json_schema_input_type=PositiveTuning | float | str)
]


def width(tuning: Tuning, family: Family, smoothness: float, scale: float) -> float:
    """scale·n^(−1/(2·smoothness + d)), which balances bias and variance.

    Under α = ∞ a width must not shrink, and the default is 0.3·scale, which keeps the slabs of `gap` apart.
    """
    if math.isinf(family.alpha):
        return tuning.at(family, 0.3 * scale, 0)
    return tuning.at(family, scale, -1 / (2 * smoothness + family.d))
