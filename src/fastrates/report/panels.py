"""Which curves share a panel, and how each of them looks.

Without a sweep, a panel holds the estimators of one cell. With one, it holds an estimator at every value of
one swept name, in ordered colours, beside its oracle and the estimators that do not depend on that name.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fastrates.report.style import COLOURS, GREY, MARKERS, Look, look, ordered_look
from fastrates.report.subject import Pair, Subject, own_cell
from fastrates.report.wording import shortened
from fastrates.results.series import Series
from fastrates.study.cell import Cell

MOST_LISTED = 9
_BESIDE_A_SWEEP = (COLOURS[1], "black", COLOURS[3], COLOURS[4], GREY)
"""Colours that no swept value has."""


@dataclass(frozen=True, eq=False)
class Trace:
    """The curve of a row, or of its ratio to another row."""

    series: Series
    pair: Pair | None = None
    legend: str = ""
    look: Look = field(default_factory=dict)
    listed: bool = True
    """Whether it is in the legend, which names only some of a long sweep's values."""

    @property
    def label(self) -> str:
        return self.legend * self.listed

    @property
    def cell(self) -> Cell:
        return own_cell(self.series, self.pair.bottom) if self.pair else own_cell(self.series)


@dataclass(frozen=True)
class Group:
    title: str
    traces: list[Trace]
    along: str | None = None
    """The swept name that the colours stand for."""


def some_of(values: Sequence[Any], most: int) -> list[Any]:
    """Evenly spread, with the first and the last."""
    return [values[i] for i in np.unique(np.linspace(0, len(values) - 1, most).round().astype(int))]


def title_of(subject: Subject, series: Series, cell: Cell, more: str = "") -> str:
    return ", ".join(filter(None, [shortened(subject.name(series), 40) + more, subject.place(cell)]))


def estimator_look(subject: Subject, series: Series) -> Look:
    """By the order in the study, so that an estimator keeps its look in any selection."""
    return look(list(subject.rows.entries).index(series.label) if series.entry else 0)


def value_look(subject: Subject, name: str, value: float) -> Look:
    values = sorted(subject.rows.coords[name].tolist())
    return ordered_look(values.index(value), len(values))


def oracle_look(colour: str = _BESIDE_A_SWEEP[0]) -> Look:
    return {"color": colour, "marker": "*", "markersize": 7, "zorder": 3}


def _coloured(subject: Subject) -> str | None:
    """The name of an oracle, or else the swept name with the most values."""
    return max(
        subject.swept, key=lambda name: (name in subject.tuned, len(subject.rows.coords[name])), default=None
    )


def grouped(subject: Subject, traces: Iterable[Trace], along: str | None = None) -> list[Group]:
    along = along or _coloured(subject)
    moving: dict[tuple[str, Cell], list[Trace]] = defaultdict(list)
    fixed: dict[Cell, list[Trace]] = defaultdict(list)
    for trace in traces:
        if along and along in (cell := trace.cell):
            legend, style = subject.place(cell, [along]), value_look(subject, along, cell[along])
            listed = cell[along] in some_of(sorted(subject.rows.coords[along].tolist()), MOST_LISTED)
            shaded = replace(trace, legend=legend, look=style, listed=listed)
            moving[trace.series.label, cell.without(along)].append(shaded)
        else:
            fixed[trace.cell].append(trace)
    labels = list(dict.fromkeys(trace.series.label for own in fixed.values() for trace in own))

    def dressed(trace: Trace) -> Trace:
        style, i = estimator_look(subject, trace.series), labels.index(trace.series.label)
        if moving:
            colour = _BESIDE_A_SWEEP[i % len(_BESIDE_A_SWEEP)]
            plain = {"color": colour, "marker": MARKERS[-1 - i % len(MARKERS)]}
            style = oracle_look(colour) if subject.oracle_of(trace.series) else plain
        return replace(trace, legend=subject.name(trace.series), look=style)

    fixed = {cell: [dressed(trace) for trace in own] for cell, own in fixed.items()}

    shapes = {frozenset(cell) for cell in fixed}

    def parts_of(cell: Cell) -> set[Cell]:
        """It and the cells of the traces that depend on only some of its names."""
        return {cell.without(*cell.keys() - shape) for shape in shapes if shape <= cell.keys()}

    def fixed_in(cell: Cell) -> list[Trace]:
        inside = (trace for part in parts_of(cell) for trace in fixed.get(part, ()))
        return sorted(inside, key=lambda trace: trace.series.at)

    sweeps = []
    for (_, cell), own in moving.items():
        first = own[0].series
        beside = [
            trace
            for trace in fixed_in(cell)
            if subject.oracle_of(trace.series) != along or trace.series.entry == first.entry
        ]
        sweeps.append(Group(title_of(subject, first, cell), [*own, *beside], along))
    covered = {part for cell in fixed for part in parts_of(cell) if part != cell}
    cells = (Group(subject.place(cell), fixed_in(cell)) for cell in fixed if cell not in covered)
    shown = {frozenset(trace for trace in group.traces if along not in trace.cell) for group in sweeps}
    return [group for group in cells if frozenset(group.traces) not in shown] + sweeps
