import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastrates.typed import bound, evaluate, number, whole_number

VALUES = {"n": 1000, "alpha": 0.5, "beta": 2.0, "d": 4, "c": 0.1, "C": 7, "lambda": 3}


def value_of(text):
    with bound(VALUES):
        return evaluate(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *(("2*3^2", 18), ("2^3^2", 512), ("-2^2", -4), ("2^-1", 0.5), ("1+2^3/4", 3.0), ("2**3", 8)),
        *(("2*β/(2*Beta+D)", 0.5), ("−α", -0.5), ("C - lambda", 4), ("c", 0.1), ("1e-3*N", 1.0)),
        *(("log(exp(2))", 2.0), ("sqrt(d)", 2.0), ("min(d, 3, C)", 3), ("max(c, 1)", 1.0), ("1/.inf", 0.0)),
        *(("odd(4)", 5), ("odd(5)", 5), ("odd(5.1)", 7), ("odd(c)", 1), ("round(2.6)", 3)),
        # In floating point the first falls short of 10, and the second passes 3.
        *(("floor(n^(1/3))", 10), ("ceil((c + 0.2) * 10)", 3), ("n^(1/3)", 10.0)),
    ],
)
def test_a_formula_has_the_value_and_the_type_of_school_arithmetic(text, expected):
    assert repr(value_of(text)) == repr(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *((text, "is not a number") for text in ("9^9^9", "9^9^9^9^9", "(9^300)*(9^300)", "1/0", "nan")),
        *((text, "has no value") for text in ("n^n^n", "log(d-4)", "(-n)^0.5", "ceil(n*inf)")),
        *((text, "write one such as") for text in ("", "n.real", "'a'*9", "n if d else 1", "d # 2", "4//3")),
        ("2n", "write a product with *, as in 2*n"),
        ("(1+alpha)(2+d)", "write a product with *"),
        ("ln(n)", "there is no function ln; use one of log"),
        ("log(n, 2)", "log takes one value"),
        ("min(n)", "min takes two or more values"),
        ("sqrt", "sqrt is a function"),
        ("alhpa", "did you mean alpha?"),
        ("max(1", "put a formula with a comma in quotes"),
        ("0,5", "the comma in 0,5 is ambiguous"),
        ("1" + "+1" * 200, "keep a formula to 300 characters"),
    ],
)
def test_what_is_not_arithmetic_is_refused_with_a_remedy(text, message):
    with pytest.raises(ValueError) as caught:
        value_of(text)
    assert message in str(caught.value)


def test_names_have_values_only_while_they_are_bound():
    with bound(VALUES) as scope:
        assert number("c * n") == 100
    assert scope.names == {"c", "n"}
    with pytest.raises(ValueError, match="is not a number"):
        number("c * n")


@given(st.floats(allow_nan=False), st.integers(0, 10**12))
def test_numbers_survive_being_typed(real, whole):
    assert number(repr(real)) == evaluate(f"({real!r})") == real
    assert whole_number(f"{whole:_}") == whole_number(f"{whole}.0") == whole


TERMS = st.sampled_from(["2.0", "0.5", "3.0", "alpha", "-beta", "(1.0 + c)"])


@given(TERMS, st.lists(st.tuples(st.sampled_from("+-*/^"), TERMS), max_size=4))
def test_precedence_is_that_of_python(first, rest):
    text = first + "".join(sign + term for sign, term in rest)
    try:
        expected = eval(text.replace("^", "**"), dict(VALUES))
    except ArithmeticError:
        with pytest.raises(ValueError):
            value_of(text)
    else:
        assert value_of(text) == expected


@given(st.text(max_size=12) | st.text("n9e.()^*-/,_ logmin", max_size=20) | st.just("-" * 299 + "1"))
def test_any_text_gives_a_number_or_one_line_of_advice(text):
    try:
        assert not math.isnan(value_of(text))
    except ValueError as error:
        assert "; " in str(error)
        assert "\n" not in str(error)
