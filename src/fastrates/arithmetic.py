"""The one parser of numbers and formulas, such as `1e5`, `2^10` and `odd(c * n^(4/(4+d)))`.

Python's own parser gives the precedence, and only the operations listed here are ever carried out. As in
Python, sums, products and powers of whole numbers stay whole, and a quotient does not. A power is taken
in floating point, so 9^9^9 overflows at once.
"""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

LONGEST = 300
"""Characters in a formula."""
EXAMPLES = "write one such as 2, 0.5, 1/2 or 1e5"
_FORMULA_EXAMPLES = "write one such as 2, 0.5 or 1/2, or a formula such as ceil(n^(4/5) / log(n))"

Values = Mapping[str, float]


def twelve_digits(value: float) -> float:
    """Drop the last bits, in which machines differ and by which 1000^(1/3) falls short of 10."""
    return value if isinstance(value, int) else float(f"{value:.12g}")


def _power(base: float, exponent: float) -> float:
    result = math.pow(base, exponent)
    return int(result) if isinstance(base, int) and isinstance(exponent, int) and exponent >= 0 else result


def _extreme(pick: Callable[..., float], *values: float) -> float:
    if any(map(math.isnan, values)):
        return math.nan
    return pick(values) if all(isinstance(value, int) for value in values) else float(pick(values))


FUNCTIONS: dict[str, Callable[..., float]] = {
    "log": math.log,
    "exp": math.exp,
    "sqrt": math.sqrt,
    "ceil": lambda x: math.ceil(twelve_digits(x)),
    "floor": lambda x: math.floor(twelve_digits(x)),
    "round": lambda x: round(twelve_digits(x)),
    "odd": lambda x: math.ceil(twelve_digits(x)) | 1,
    "min": partial(_extreme, min),
    "max": partial(_extreme, max),
}
CONSTANTS = {"inf": math.inf, "infinity": math.inf, "nan": math.nan}
STANDARD_NAMES = ("n", "alpha", "beta", "d")
"""These, the functions and the constants may be typed in any case. Other names are taken as they stand."""

_OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_SPELLINGS = str.maketrans({"^": "**", "−": "-", "·": "*", "×": "*", "∞": "inf", "α": "alpha", "β": "beta"})
_NAME = re.compile(r"(?<![\w.])(?:\.(?=(?i:inf)\b))?([^\W\d]\w*)")


class Formula(NamedTuple):
    names: tuple[str, ...]
    """The variables in it."""
    compute: Callable[[Values], float]

    def at(self, values: Values) -> float:
        """Its value, or NaN where it has none."""
        try:
            result = self.compute(values)
            float(result)  # a whole number may have outgrown floating point
        except (ArithmeticError, ValueError):
            return math.nan
        return twelve_digits(result) if "n" in self.names else result


@lru_cache(maxsize=4096)
def parse(text: str) -> Formula:
    """A ValueError says what keeps the text from being arithmetic."""
    if len(text) > LONGEST:
        raise ValueError(f"keep a formula to {LONGEST} characters")
    text = " ".join(text.translate(_SPELLINGS).split())
    if not re.fullmatch(r"[\w .,+*/()-]+", text):
        raise ValueError(_FORMULA_EXAMPLES)
    if text.count("(") > text.count(")"):
        raise ValueError("close its brackets; inside {…} or […], put a formula with a comma in quotes")
    if match := re.search(r"(?<![\w.])\d[\d.]*(?![eE][-+]?\d) *(?=[^\W\d_]|\()|\) *(?=[\w(])", text):
        raise ValueError(f"write a product with *, as in {match[0].strip()}*{text[match.end() :]}")
    names: list[str] = []

    def placeholder(match: re.Match[str]) -> str:
        """Python never sees a name, so `lambda` is as good as any other."""
        folded = match[1].lower()
        names.append(folded if folded in (*STANDARD_NAMES, *FUNCTIONS, *CONSTANTS) else match[1])
        return f"_{len(names) - 1}"

    try:
        compute = _compile(ast.parse(_NAME.sub(placeholder, text), mode="eval").body, names)
    except SyntaxError:
        raise ValueError(_FORMULA_EXAMPLES) from None
    variables = dict.fromkeys(name for name in names if name not in FUNCTIONS and name not in CONSTANTS)
    return Formula(tuple(variables), compute)


def _compile(node: ast.expr, names: list[str]) -> Callable[[Values], float]:
    function: Any = None
    match node:
        case ast.Constant(int() | float() as constant):
            return lambda values: constant
        case ast.Name(placeholder):
            if (name := names[int(placeholder[1:])]) in FUNCTIONS:
                raise ValueError(f"{name} is a function, so write {name}(…)")
            return (lambda values: CONSTANTS[name]) if name in CONSTANTS else operator.itemgetter(name)
        case ast.UnaryOp(sign, operand):
            function, operands = _OPERATORS.get(type(sign)), [operand]
        case ast.BinOp(left, sign, right):
            function, operands = _OPERATORS.get(type(sign)), [left, right]
        case ast.Call(ast.Name(placeholder), operands, []):
            if not (function := FUNCTIONS.get(name := names[int(placeholder[1:])])):
                raise ValueError(f"there is no function {name}; use one of {', '.join(FUNCTIONS)}")
            if not (len(operands) > 1 if (several := name in ("min", "max")) else len(operands) == 1):
                raise ValueError(f"{name} takes {'two or more values' if several else 'one value'}")
    if function is None:
        raise SyntaxError
    parts = [_compile(operand, names) for operand in operands]
    return lambda values: function(*[part(values) for part in parts])
