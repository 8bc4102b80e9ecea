"""How local a built-in rule is, which decides whether its bias and its variance vanish as n grows.

It is read from the rule's tuning. A new rule is understood if it calls that `bandwidth`, `width`, `k` or
`columns`, and is otherwise judged by its curve alone, as a user's rule is.
"""

from dataclasses import replace
from math import inf, log
from typing import Any, NamedTuple

from fastrates.estimators.base import Rule
from fastrates.families.base import Family


class Locality(NamedTuple):
    """Rough logarithms, of which mainly the growth with n counts."""

    width: float
    """Of the region whose labels decide one answer, in units of the data's extent."""
    labels: float
    """Of the number of labels in that region."""


def _tuning(rule: Rule) -> dict[str, Any]:
    return {} if hasattr(rule, "code") else rule.tuning


def locality(rule: Rule, family: Family, extent: float = 1) -> Locality | None:
    """None for a user's rule, and for one that the data tune. X fills a cube of side `extent`."""
    n, d = log(family.n), family.d
    match _tuning(rule):
        case {"bandwidth": float(side) | int(side)} | {"width": float(side) | int(side)}:
            width = log(side / extent)
            return Locality(width, n + d * min(width, 0))
        case {"k": int(k)}:
            return Locality((log(k) - n) / d, log(k))
        case {"columns": int(columns)}:
            return Locality(-log(columns), n - (d - 1) * log(columns))
    return None


def averages(rule: Rule) -> bool:
    """Whether it is a built-in rule that estimates η from nearby labels, however it is tuned."""
    return bool(_tuning(rule).keys() & {"bandwidth", "width", "k"})


def bias_order(rule: Rule, family: Family) -> float:
    """The power of the width that bounds the bias of such a rule. A user's density is taken to be smooth."""
    degree = getattr(rule, "degree", 0)
    # Odd terms cancel in a window that is symmetric about its query, if the density is smooth.
    symmetric = not family.on_unit_cube and degree % 2 == 0 and "width" not in rule.tuning
    return min(inf if family.smooth_density else family.beta, degree + 1 + symmetric)


def for_sample(rule: Any, family: Family, size: int, widened: float = 1) -> Rule:
    """The rule that, on a sample of this size, is as wide as the given one at the family's vast n."""
    if "k" in rule.tuning:
        return replace(rule, k=max(1, round(rule.k / family.n * size * widened**family.d)))
    if "columns" in rule.tuning:
        return replace(rule, columns=max(1, round(rule.columns / widened)))
    # The paper's guard lets every fit through in the limit.
    return replace(rule, bandwidth=rule.bandwidth * widened, guard="degree")
