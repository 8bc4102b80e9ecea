"""A table for people, and how it is written for the terminal and in Markdown.

`latex.py` and the template `parts.html` write the same `Table`.
"""

import re
import textwrap
from collections.abc import Callable
from typing import NamedTuple

from tabulate import tabulate

from fastrates.report.view import StudyView
from fastrates.report.wording import MISSING, Record, joined, metric_name

LABELS = ("baseline", "estimator")
"""The columns that may hold a user's text."""
_FLUSH_LEFT = (*LABELS, "source", "regime", "verdict", "scope", "Bayes risk", "total risk", "excess risk")
"""The columns of words, and of numbers that differ in their count of decimals."""
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#!]|(?<![^\W_])_|_(?![^\W_])")
_INTERVAL = re.compile(r"\[[−\d.·∞⁻⁰¹²³⁴-⁹, ]+\]")


class Line(NamedTuple):
    """The texts of one line by column: the `keys` that say whose line it is, and then its `values`."""

    keys: dict[str, str]
    values: dict[str, str]
    notes: list[str]


class Table:
    """Lines with the same columns. A column of values that is empty on every line is left out.

    Parameters
    ----------
    definitions : dict
        A sentence about each of some columns. Only those of the columns that remain are shown.
    **phrases : str
        If a column of this name has just one text, that goes into the `{}` of the phrase, and the phrase
        ends the title in place of the column.

    Attributes
    ----------
    keys, columns
        The names of the columns of keys, and of those of the values that are shown.
    terms : list of str
        The sentences that stand below the table.
    extent : str
        What all lines share, such as "; 100 replicates". It ends the title.
    footnotes : dict
        Each different note of the lines, with its number.
    """

    def __init__(
        self, view: StudyView, name: str, lines: list[Line], definitions: Record, **phrases: str
    ) -> None:
        self.view, self.name, self.lines, self.extent = view, name, lines, ""
        self.keys, values, _ = lines[0] if lines else Line({}, {}, [])
        self.columns = []
        for column in values:
            texts = {line.values[column] for line in lines} - {MISSING}
            if len(texts) == 1 and column in phrases:
                self.extent += phrases[column].format(*texts)
            elif texts:
                self.columns.append(column)
        self.title = f"{name}: {view.setting}{' (partial results)' * view.partial}{self.extent}"
        self.headings = [*self.keys, *self.columns]
        flush_left = *_FLUSH_LEFT, *map(metric_name, view.further_metrics)
        self.alignment = ["left" if heading in flush_left else "right" for heading in self.headings]
        self.terms = [text for column, text in definitions.items() if column in self.columns]
        notes = dict.fromkeys(note for line in lines for note in line.notes)
        self.footnotes = {note: number for number, note in enumerate(notes, 1)}

    def cells(self, line: Line) -> list[str]:
        """The texts of a line under the headings."""
        return [*line.keys.values(), *(line.values[name] for name in self.columns)]


def plain_text(table: Table) -> str:
    """For the terminal: the title, the lines and their notes."""
    notes = (
        textwrap.fill(printable(note), 100, initial_indent=f"{number:3}. ", subsequent_indent=" " * 5)
        for note, number in table.footnotes.items()
    )
    return "\n".join([printable(table.title), _grid(table, printable, "simple"), *notes])


def markdown(view: StudyView, *tables: Table) -> str:
    """A document with a section for each table."""
    parts = [f"# {_escaped(view.study['name'])}"]
    for table in tables:
        notes = "\n".join(f"{number}. {_escaped(note)}" for note, number in table.footnotes.items())
        grid = _grid(table, _escaped, "pipe") if table.lines else "This study has none."
        parts += [f"## {_escaped(table.title)}", grid, _escaped(" ".join(table.terms)), notes]
    return "\n\n".join(filter(None, parts)) + "\n"


def _grid(table: Table, escaped: Callable[[str], str], style: str) -> str:
    """The cells, with a last column for the numbers of the notes."""
    headings, sides = table.headings, table.alignment
    rows = [list(map(escaped, table.cells(line))) for line in table.lines]
    if table.footnotes:
        headings, sides = [*headings, "notes"], [*sides, "left"]
        for row, line in zip(rows, table.lines, strict=True):
            row.append(joined(*map(str, sorted(table.footnotes[note] for note in line.notes))))
    return tabulate(rows, list(map(escaped, headings)), style, disable_numparse=True, colalign=sides)


def printable(text: str) -> str:
    """On one line, and with nothing that a terminal would take for a command."""
    return "".join(c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in text)


def _escaped(text: str) -> str:
    """With nothing that Markdown would take for markup."""
    return text if _INTERVAL.fullmatch(text) else _MARKUP.sub(r"\\\g<0>", printable(text))
