"""Ticks for logarithmic axes of any length, from a fraction of a decade to hundreds."""

from collections.abc import Sequence
from math import ceil, floor, log, log10

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, Formatter, LogLocator, MaxNLocator, NullLocator

from fastrates.arrays import Floats
from fastrates.report.wording import power_of_ten

_WITHIN_A_DECADE = ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3))
_STEPS = (1, 2, 5, 10)
_DECADES_APART = (1, 2, 3, 4, 5, 10, 20, 30, 50, 100, 200)


def log_ticks(low: float, high: float, most: int) -> Floats:
    """The most round numbers between the ends that stay within `most`, which is at least 5.

    Where it can, it leaves each tick a fair share of the axis.
    """
    decades = np.arange(floor(log10(low)), ceil(log10(high)) + 1)
    ladder = [np.outer(10.0**decades, steps).ravel() for steps in _WITHIN_A_DECADE]
    ladder += [10.0 ** decades[decades % apart == 0] for apart in _DECADES_APART]
    if high < 3 * low:
        ladder = [np.asarray(MaxNLocator(most, steps=_STEPS, min_n_ticks=3).tick_values(low, high))]
    inside = [ticks[(low <= ticks) & (ticks <= high)] for ticks in ladder]
    few = [ticks for ticks in inside if len(ticks) <= most]
    apart = [
        ticks for ticks in few if len(ticks) > 2 and np.diff(np.log(ticks)).min() * most >= log(high / low)
    ]
    return (apart or few)[0]


class _RoundNumbers(LogLocator):
    def __init__(self, most: int) -> None:
        super().__init__()
        self._most = most

    def __call__(self) -> Sequence[float]:
        assert self.axis
        low, high = sorted(self.axis.get_view_interval())
        return log_ticks(low, high, self._most).tolist()


class _Digits(Formatter):
    """Plain numbers where all of them are short, and otherwise powers of ten."""

    def __init__(self, plain_below: float) -> None:
        self._plain_below = plain_below

    def __call__(self, x: float, pos: int | None = None) -> str:
        return power_of_ten(x)

    def format_ticks(self, values: list[float]) -> list[str]:
        plain = all(0.000099 < value < self._plain_below for value in values)
        return [f"{value:,g}" if plain else self(value) for value in values]


def tidy_ticks(axes: Axes, across: int) -> list[str]:
    """Give the axes their ticks, with at most `across` along x, and return the labels along y."""
    for axis, most in ((axes.xaxis, across), (axes.yaxis, 7)):
        if isinstance(axis.get_major_locator(), FixedLocator):
            axis.set_minor_locator(NullLocator())
        elif axis.get_scale() == "log":
            axis.set_major_locator(_RoundNumbers(most))
            axis.set_minor_locator(NullLocator())
            axis.set_major_formatter(_Digits(99_000 if most > 5 else 9_900))
        elif isinstance(locator := axis.get_major_locator(), MaxNLocator):
            locator.set_params(nbins=most, steps=_STEPS, min_n_ticks=3)
            axis.set_major_formatter(lambda value, _: f"{value:z,.6g}".replace("-", "−"))
    return axes.yaxis.get_major_formatter().format_ticks(list(axes.yaxis.get_majorticklocs()))
