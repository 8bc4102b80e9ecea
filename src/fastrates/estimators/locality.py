"""How local a built-in rule is, which decides whether its bias and its variance vanish as n grows."""

from dataclasses import replace
from typing import NamedTuple

from fastrates.estimators.base import Rule
from fastrates.families.base import Family


class Locality(NamedTuple):
    """Both are orders of magnitude: only their growth with n counts."""

    width: float
    """Of the region whose labels decide one answer."""
    labels: float
    """How many labels lie in it."""


def locality(rule: Rule, family: Family) -> Locality | None:
    """None for a user's rule, and for one that the data tune."""
    n, d = family.n, family.d
    if hasattr(rule, "code"):
        return None
    match rule.tuning:
        case {"bandwidth": float() | int() as width} | {"width": float() | int() as width}:
            return Locality(width, n * min(width, 1e3 * family.length_scale) ** d)
        case {"k": int() as k}:
            return Locality((k / n) ** (1 / d), k)
        case {"columns": int() as columns}:
            return Locality(1 / columns, n / columns ** (d - 1))
    return None


def averages(rule: Rule) -> bool:
    """Whether it is a built-in rule that estimates η from nearby labels, however it is tuned."""
    return not hasattr(rule, "code") and bool(rule.tuning.keys() & {"bandwidth", "width", "k"})


def bias_order(rule: Rule, family: Family) -> float:
    """The power of the width that bounds the bias of such a rule."""
    degree = getattr(rule, "degree", 0)
    # Odd terms cancel in a window that is symmetric about its query, if the density is smooth.
    symmetric = family.smooth_density and degree % 2 == 0 and "width" not in rule.tuning
    return min(family.beta, degree + 1 + symmetric)


def for_sample(rule: Rule, n: int, size: int) -> Rule:
    """The rule that is as local on a sample of this size as the given one is on n points."""
    k = rule.tuning.get("k")
    return replace(rule, k=max(1, round(k * size / n))) if k else rule  # type: ignore[call-arg]
