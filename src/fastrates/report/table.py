"""A table for people, before it is written as text, Markdown, LaTeX or HTML."""

from dataclasses import dataclass, field, replace

from fastrates.report.wording import MISSING

FLUSH_LEFT = ("source", "regime", "verdict", "Bayes risk", "total risk", "excess risk")
"""The columns of words, and of numbers that differ in their count of decimals."""


@dataclass(frozen=True)
class Line:
    labels: dict[str, str]
    """Whose line it is. These may be a user's text."""
    place: dict[str, str]
    """Its value on each axis."""
    values: dict[str, str]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Table:
    name: str
    setting: str
    """The family, and what else the whole study shares."""
    lines: list[Line]
    terms: list[str] = field(default_factory=list)
    """Sentences that define the columns."""
    extent: str = ""
    """What its own lines share."""

    @property
    def title(self) -> str:
        return f"{self.name}: {self.setting}{self.extent}"

    @property
    def headings(self) -> list[str]:
        first = self.lines[0]
        return [*first.labels, *first.place, *first.values]

    @property
    def cells(self) -> list[list[str]]:
        return [[*line.labels.values(), *line.place.values(), *line.values.values()] for line in self.lines]

    @property
    def flush_right(self) -> list[bool]:
        first = self.lines[0]
        keys = [False] * len(first.labels) + [True] * len(first.place)
        return keys + [name not in FLUSH_LEFT for name in first.values]

    @property
    def footnotes(self) -> dict[str, int]:
        """Each different note, with its number."""
        notes = dict.fromkeys(note for line in self.lines for note in line.notes)
        return {note: number for number, note in enumerate(notes, 1)}

    def distinct(self, column: str) -> set[str]:
        return {line.values.get(column, MISSING) for line in self.lines} - {MISSING}

    def without(self, *columns: str) -> "Table":
        def kept(line: Line) -> dict[str, str]:
            return {name: text for name, text in line.values.items() if name not in columns}

        return replace(self, lines=[replace(line, values=kept(line)) for line in self.lines])
