"""Which curves share a panel, and how each of them looks.

Without a sweep, a panel holds the estimators of one cell. With one, it holds an estimator at every value of
one swept name, in ordered colours, beside its oracle and the estimators that do not depend on that name.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps

from fastrates.report.canvas import COLOURS, GREY, KEY, Style
from fastrates.report.view import Curve, StudyView
from fastrates.report.wording import listed

MOST_LISTED = 9
"""The values of a swept name that a legend names."""
_MARKERS = "os^DPX<>p"
_BESIDE_A_SWEEP = (GREY, COLOURS[4], "black", COLOURS[1], COLOURS[3])
"""Colours that no swept value has. They and their markers are taken from the end."""


def some_of(values: Sequence[Any], most: int) -> list[Any]:
    """Evenly spread, with the first and the last."""
    return [values[i] for i in np.unique(np.linspace(0, len(values) - 1, most).round().astype(int))]


def nth_style(index: int, colours: Sequence[str] = COLOURS) -> Style:
    """A colour and a marker that differ from those of the indices nearby."""
    return {"color": colours[index % len(colours)], "marker": _MARKERS[index % len(_MARKERS)]}


def value_style(ordered: list[Any], value: Any) -> Style:
    """From light for the first of the values to dark for the last."""
    index = ordered.index(value)
    return nth_style(index) | {"color": colormaps["viridis"](np.linspace(0.85, 0, len(ordered))[index])}


class Group(NamedTuple):
    """The curves of one panel. `along` is the swept name that its colours stand for, if any."""

    view: StudyView
    title: str
    curves: list[Any]
    along: str = ""

    def name(self, curve: Curve) -> str:
        """Its swept value, or else its estimator."""
        return self.view.place(curve.cell, [self.along]) or curve.name

    def style(self, curve: Curve) -> Style:
        """Its colour, marker and label. The legend names only some values of a long sweep."""
        if self.along in curve.cell:
            values, value = list(self.view.texts[self.along]), curve.cell[self.along]
            return value_style(values, value) | {
                "label": self.name(curve) * (value in some_of(values, MOST_LISTED))
            }
        # By the order in the study, so that an estimator keeps its look in any selection.
        index = [*self.view.entries, curve.label].index(curve.label)
        style = nth_style(-1 - index, _BESIDE_A_SWEEP) if self.view.swept else nth_style(index)
        return style | {"label": curve.name} | ({"marker": "*", "markersize": 7} if curve.oracle else {})

    def shared_lines(self, value_of: Callable[[Any], Any]) -> Iterator[tuple[Any, list[Curve], str, Style]]:
        """A reference line for each value other than None that some curves have, such as an exponent.

        It comes with those curves, their names, and a style for the key: black if the curves are several.
        An estimator whose swept values all have the value is named once.
        """
        owners = defaultdict(list)
        for curve in self.curves:
            if value := value_of(curve):
                owners[value].append(curve)
        for i, (value, own) in enumerate(owners.items()):
            others = {curve.label for curve in self.curves if curve not in own}
            names = listed(self.name(curve) if curve.label in others else curve.name for curve in own)
            colour = "black" if own[1:] else self.style(own[0])["color"]
            style = {"color": colour, "dashes": (4, 1.6, *(1, 1.6) * i), "gid": KEY}
            yield value, own, "all curves" if own[1:] and not others else names, style


def grouped(view: StudyView, curves: Iterable[Curve], along: str | None = None) -> list[Group]:
    """The panels of these curves. The colours go to `along`, to an oracle's name, or to the longest sweep."""
    along = along or max(view.swept, key=lambda name: (name in view.tuned, len(view.texts[name])), default="")
    moving, fixed = defaultdict[tuple, list](list), defaultdict[frozenset, list](list)
    for curve in curves:
        cell = frozenset(curve.cell.without(along).items())
        (moving[curve.label, cell] if along in curve.cell else fixed[cell]).append(curve)

    def fixed_in(cell: frozenset) -> list[Curve]:
        """With the curves that depend on only some of the cell's names."""
        return [curve for part, own in fixed.items() if part <= cell for curve in own]

    sweeps = []
    for (_, cell), own in moving.items():
        beside = [curve for curve in fixed_in(cell) if curve.oracle != along or curve.entry == own[0].entry]
        sweeps.append(Group(view, own[0].title(along), own + beside, along))
    cells = [cell for cell in fixed if not any(cell < other for other in fixed)]
    plain = (Group(view, view.place(dict(cell)), fixed_in(cell)) for cell in cells)
    return [group for group in plain if not any({*group.curves} <= {*s.curves} for s in sweeps)] + sweeps
