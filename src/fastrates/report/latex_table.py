"""Tables that need only the booktabs package, and fit the text of a plain article.

A table too wide takes smaller type, and then moves its leading columns into headings between the rows.
One too long for a page is cut into several, between which the page may break.
"""

import re
from collections.abc import Iterator
from itertools import groupby, product
from math import ceil
from string import ascii_lowercase

from fastrates.report.latex_text import latex_label, latex_number, latex_prose
from fastrates.report.table import Line, Table

TEXT_WIDTH = 345
"""Of the class `article`, in points, as are the other lengths."""
_CHARACTER = {r"\small": 4.65, r"\footnotesize": 4.3, r"\scriptsize": 4.0}
"""The width of a digit in each size."""
_GAP = 6
MOST_LINES = 42


def latex_table(table: Table) -> str:
    if not table.lines:
        return "% This study has no such table.\n"
    folded, size = _fitting(table)
    align = "".join("r" if right else "l" for right in table.flush_right[folded:])
    across = rf"\multicolumn{{{len(align)}}}{{@{{}}p{{\linewidth}}@{{}}}}"
    headings = [*map(_heading, table.headings)]
    headings[1 : 1 + len(table.lines[0].place)] = map(latex_prose, table.lines[0].place)
    head = ["\\toprule", " & ".join(headings[folded:]) + r" \\", "\\midrule"]

    footnotes, pages = table.footnotes, list(_pages(table, folded))
    bodies = [[*head, *_body(page, folded, footnotes, across), "\\bottomrule"] for page in pages]
    used = _height(pages[-1], folded)
    notes = [("", " ".join([f"{table.title}.", *table.terms]))]
    for mark, text in notes + [(_marks([number]), note) for note, number in footnotes.items()]:
        if (used := used + (height := 0.9 * ceil(len(text) / 85))) > MOST_LINES:
            bodies.append([])
            used = height
        bodies[-1].append(rf"{across}{{\footnotesize {mark}{latex_prose(text)}}} \\")

    opening = rf"\noindent{{{size}\setlength{{\tabcolsep}}{{{_GAP // 2}pt}}%"
    begin = rf"\begin{{tabular*}}{{\linewidth}}{{@{{\extracolsep{{\fill}}}}{align}@{{}}}}"
    parts = ("\n".join([opening, begin, *body, r"\end{tabular*}}"]) for body in bodies)
    return "% Needs \\usepackage{booktabs}.\n" + "\n\n\\medskip\n".join(parts) + "\n"


def _heading(name: str) -> str:
    return latex_prose(name[0].upper() + name[1:] if len(name.split()[0]) > 1 else name)


def _width(text: str) -> float:
    """In digits, and rather too much than too little."""
    narrow, wide = len(re.findall(r"[.,\[\] il⁻⁰¹²³⁴-⁹]", text)), len(re.findall(r"[A-Zmw−=±·×<%]", text))
    return (
        len(text) - 0.4 * narrow + 0.65 * wide + 7 * len(re.findall("[\u0400-\u1fff\u2300-\U0010ffff]", text))
    )


def _fitting(table: Table) -> tuple[int, str]:
    """How many leading columns become headings, and the size of the type."""
    widths = [max(map(_width, column)) for column in zip(table.headings, *table.cells, strict=True)]
    widths[-1] += 2 * max(len(line.notes) for line in table.lines)
    keys = 1 + len(table.lines[0].place)
    for folded, size in product(range(keys + 1), list(_CHARACTER)[:2]):
        if sum(width * _CHARACTER[size] + _GAP for width in widths[folded:]) - _GAP <= TEXT_WIDTH:
            return folded, size
    return keys, r"\scriptsize"


def _group(line: Line, folded: int) -> tuple[str, ...]:
    return (line.label, *(f"{name} = {value}" for name, value in line.place.items()))[:folded]


def _height(lines: list[Line], folded: int) -> float:
    groups = [group for group, _ in groupby(_group(line, folded or 1) for line in lines)]
    return len(lines) + sum(0.4 + bool(folded) * ceil(len(", ".join(group)) / 70) for group in groups)


def _pages(table: Table, folded: int) -> Iterator[list[Line]]:
    page: list[Line] = []
    for line in table.lines:
        if page and _height([*page, line], folded) > MOST_LINES:
            yield page
            page = []
        page.append(line)
    yield page


def _body(lines: list[Line], folded: int, footnotes: dict[str, int], across: str) -> Iterator[str]:
    several = len({line.label for line in lines}) < len(lines)
    for i, (group, members) in enumerate(groupby(lines, lambda line: _group(line, folded or 1))):
        if i and (folded or several):
            yield r"\addlinespace"
        if folded:
            names = ", ".join([latex_label(group[0]), *map(latex_prose, group[1:])])
            yield rf"{across}{{\raggedright {names}}} \\"
        for j, line in enumerate(members):
            cells = [latex_label(line.label) * (j == 0)]
            cells += map(latex_number, [*line.place.values(), *line.values.values()])
            cells[-1] += _marks([footnotes[note] for note in line.notes])
            yield " & ".join(cells[folded:]) + r" \\"


def _marks(numbers: list[int]) -> str:
    """Letters, since a raised digit would read as a power: a to z, then aa, bb and so on."""
    letters = (ascii_lowercase[(number - 1) % 26] * ceil(number / 26) for number in sorted(numbers))
    return rf"\textsuperscript{{{','.join(letters)}}}" * bool(numbers)
