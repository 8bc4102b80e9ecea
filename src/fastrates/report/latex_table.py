"""The rates of the excess risk as a tabular that needs only the booktabs package."""

import re
from collections.abc import Iterable, Iterator
from math import isnan, nan

from pylatexenc.latexencode import unicode_to_latex

from fastrates.report.wording import MISSING, Record, readable

_HEADINGS = {
    "estimator": "Estimator",
    "α": r"$\alpha$",
    "β": r"$\beta$",
    "d": "$d$",
    "rate": "Rate",
    "95% interval": r"95\% interval",
    "drift": "Drift",
    "theory": "Theory",
    "verdict": "Verdict",
}
_MATH = {"∞": r"\infty", "exp(−cn)": "e^{-cn}"}


def latex_table(records: list[Record], positions: list[float], partial: bool) -> str:
    """With `positions`, one for each curve, the theory is a floor's slope and the table says so."""
    headings = _HEADINGS | ({"position": "Position"} if positions else {})
    risks = [record for record in records if record["metric"] == "excess_risk"]
    curves = zip(risks, positions or [nan] * len(risks), strict=True)
    shown = [(record, position) for record, position in curves if record["verdict"] != "skipped"]
    notes = _notes([record for record, _ in shown], bool(positions), partial)
    lines = [
        r"% Needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{lrrrrcrrl{'r' if positions else ''}}}",
        r"\toprule",
        " & ".join(headings.values()) + r" \\",
        r"\midrule",
        *(" & ".join(_row(record, position, headings)) + r" \\" for record, position in shown),
        r"\bottomrule",
        *(rf"\multicolumn{{{len(headings)}}}{{l}}{{\footnotesize {note}}} \\" for note in notes),
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _has_reservation(record: Record) -> bool:
    """The position has a column. Any other remark could change how a reader takes the verdict."""
    return any(not remark.startswith("it stands") for remark in record["reason"].split("; ")[1:])


def _row(record: Record, position: float, keys: Iterable[str]) -> list[str]:
    texts = readable(record) | {"position": MISSING if isnan(position) else f"{position:z.2f}"}
    cells = {key: _cell(key, texts[key]) for key in keys}
    if _has_reservation(record):
        cells["verdict"] += r"$^\dagger$"
    return list(cells.values())


def _notes(records: list[Record], has_floor: bool, partial: bool) -> Iterator[str]:
    if partial:
        yield "Partial results."
    if fitted := [record for record in records if record["n_max"]]:
        low, high = min(r["n_min"] for r in fitted), max(r["n_max"] for r in fitted)
        replicates = min(record["replicates"] for record in fitted)
        yield f"Excess risk for $n$ from {low:,} to {high:,}, with at least {replicates:,} replicates each."
    if has_floor:
        yield "Theory is the slope of the minimax floor. Position runs from the floor (0) to chance (1)."
    if any(map(_has_reservation, records)):
        yield r"$^\dagger$With a reservation, which the full table states."


def _cell(key: str, text: str) -> str:
    if key == "verdict":
        return text.replace("_", " ")
    if key == "estimator":
        # The braces keep a leading [ or * from being read as part of the line break before it.
        return "{" + "".join(map(_character, text)) + "}"
    if text == MISSING:
        return "--"
    math = _MATH.get(text) or re.sub(r"e(-?)\+?0*(\d+)", r"\\cdot10^{\1\2}", text)
    return f"${math}$"


def _character(character: str) -> str:
    """Latin, Greek and common symbols print as they are. Other scripts would need fonts, and are coded."""
    code = unicode_to_latex(character, unknown_char_policy="unihex", unknown_char_warning=False)
    return f"[U+{ord(character):04X}]" if "\u0400" <= character < "\u2000" or code.startswith(r"\k") else code
