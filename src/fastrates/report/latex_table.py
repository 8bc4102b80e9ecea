"""Tables that need only the booktabs package, and fit the text of a plain article.

A table too wide takes smaller type, and then moves its leading columns into headings between the rows.
One too long for a page is cut into several, between which the page may break.
"""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise, product
from math import ceil
from string import ascii_lowercase

from fastrates.report.latex_text import latex_label, latex_number, latex_prose
from fastrates.report.table import Line, Table

TEXT_WIDTH = 345
"""Of the class `article`, in points, as are the other lengths."""
_CHARACTER = {r"\small": 4.65, r"\footnotesize": 4.3}
"""The width of a digit in each size."""
_GAP = 6
MOST_LINES = 42


def latex_table(table: Table) -> str:
    if not table.lines:
        return "% This study has no such table.\n"
    (folded, size), first = _fitting(table), table.lines[0]
    align = "".join("r" if right else "l" for right in table.flush_right[folded:])
    headings = [*map(_heading, first.labels), *map(latex_prose, first.place), *map(_heading, first.values)]
    head = [r"\toprule", " & ".join(headings[folded:]) + r" \\", r"\midrule"]

    footnotes, pages = table.footnotes, list(_pages(table, folded))
    bodies = [[*head, *_body(page, folded, footnotes), r"\bottomrule\addlinespace[2pt]"] for page in pages]
    used = _height(pages[-1], folded)
    notes = [("", " ".join([f"{table.title}.", *table.terms]))]
    for mark, text in notes + [(_marks([number]), note) for note, number in footnotes.items()]:
        if (used := used + (height := 0.9 * ceil(len(text) / 85))) > MOST_LINES:
            bodies.append([])
            used = height
        bodies[-1].append(_across(mark + latex_prose(text), r"\footnotesize"))

    opening = rf"\noindent{{{size}\setlength{{\tabcolsep}}{{{_GAP // 2}pt}}%"
    begin = rf"\begin{{tabular*}}{{\linewidth}}{{@{{\extracolsep{{\fill}}}}{align}@{{}}}}"
    parts = ("\n".join([opening, begin, *body, r"\end{tabular*}}"]) for body in bodies)
    return "% Needs \\usepackage{booktabs}.\n" + "\n\n\\medskip\n".join(parts) + "\n"


def _across(text: str, style: str) -> str:
    """A paragraph as wide as the table. As a cell it would push all the spare width into the last column."""
    return rf"\noalign{{\hbox{{\parbox{{\linewidth}}{{{style}\strut {text}\strut}}}}}}"


def _heading(name: str) -> str:
    return latex_prose(name[0].upper() + name[1:] if len(name.split()[0]) > 1 else name)


def _width(text: str) -> float:
    """In digits, and rather too much than too little."""
    narrow, wide = len(re.findall(r"[.,\[\] il⁻⁰¹²³⁴-⁹]", text)), len(re.findall(r"[A-Zmw−=±·×<%]", text))
    coded = len(re.findall("[\u0400-\u1fff\u2300-\U0010ffff]", text))
    return len(text) - 0.4 * narrow + 0.65 * wide + 7 * coded


def _fitting(table: Table) -> tuple[int, str]:
    """How many leading columns become headings, and the size of the type."""
    widths = [max(map(_width, column)) for column in zip(table.headings, *table.cells, strict=True)]
    widths[-1] += 2 * max(len(line.notes) for line in table.lines)
    keys = len(table.lines[0].labels) + len(table.lines[0].place)
    for folded, size in product(range(keys + 1), _CHARACTER):
        if sum(width * _CHARACTER[size] + _GAP for width in widths[folded:]) - _GAP <= TEXT_WIDTH:
            return folded, size
    return keys, r"\scriptsize"


def _group(line: Line, folded: int) -> tuple[str, ...]:
    """Its leading cells as parts of a heading. With none folded, its first label."""
    labels = (f"{name}: " * (len(line.labels) > 1) + text for name, text in line.labels.items())
    place = (f"{name} = {value}" for name, value in line.place.items())
    return (*labels, *place)[: folded or 1]


def _height(lines: list[Line], folded: int) -> float:
    groups = [group for group, _ in groupby(_group(line, folded) for line in lines)]
    return len(lines) + sum(0.4 + bool(folded) * ceil(len(", ".join(group)) / 70) for group in groups)


def _pages(table: Table, folded: int) -> Iterator[list[Line]]:
    page: list[Line] = []
    for line in table.lines:
        if page and _height([*page, line], folded) > MOST_LINES:
            yield page
            page = []
        page.append(line)
    yield page


def _body(lines: list[Line], folded: int, footnotes: dict[str, int]) -> Iterator[str]:
    """A label is not repeated on the next line."""
    groups = [(group, list(members)) for group, members in groupby(lines, lambda line: _group(line, folded))]
    count = len(lines[0].labels)
    for i, (group, members) in enumerate(groups):
        if i and (folded or len(groups) < len(lines)):
            yield r"\addlinespace"
        if folded:
            names = [*map(latex_label, group[:count]), *map(latex_prose, group[count:])]
            yield _across(("; " if count > 1 else ", ").join(names), r"\raggedright\itshape")
        for above, line in pairwise([None, *members]):
            assert line
            cells = [latex_label(t) * (not above or above.labels[k] != t) for k, t in line.labels.items()]
            cells += map(latex_number, [*line.place.values(), *line.values.values()])
            cells[-1] += _marks([footnotes[note] for note in line.notes])
            yield " & ".join(cells[folded:]) + r" \\"


def _marks(numbers: list[int]) -> str:
    """Letters, since a raised digit would read as a power: a to z, then aa, bb and so on."""
    letters = (ascii_lowercase[(number - 1) % 26] * ceil(number / 26) for number in sorted(numbers))
    return rf"\textsuperscript{{{','.join(letters)}}}" * bool(numbers)
