"""The rates of the excess risk as a tabular that needs only the booktabs package."""

import re
from math import isnan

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
    headings, rows, kept = _HEADINGS | ({"position": "Position"} if positions else {}), [], []
    for i, record in enumerate(record for record in records if record["metric"] == "excess_risk"):
        if record["verdict"] != "skipped":
            position = (
                MISSING if not positions or isnan(positions[i]) else f"{round(positions[i], 2) + 0.0:.2f}"
            )
            row = readable(record) | {"position": position}
            # The position has a column. Any other remark could change how a reader takes the verdict.
            marked = any(not remark.startswith("it stands") for remark in record["reason"].split("; ")[1:])
            rows.append(
                [_cell(key, row[key]) + r"$^\dagger$" * (marked and key == "verdict") for key in headings]
            )
            kept.append(record)

    notes = ["Partial results."] * partial
    if fitted := [record for record in kept if record["n_max"]]:
        low, high = min(r["n_min"] for r in fitted), max(r["n_max"] for r in fitted)
        replicates = min(record["replicates"] for record in fitted)
        notes.append(
            f"Excess risk for $n$ from {low:,} to {high:,}, with at least {replicates:,} replicates each."
        )
    if positions:
        notes.append(
            "Theory is the slope of the minimax floor. Position runs from the floor (0) to chance (1)."
        )
    if any("dagger" in cell for row in rows for cell in row[1:]):
        notes.append(r"$^\dagger$With a reservation, which the full table states.")
    lines = [" & ".join(row) + r" \\" for row in [list(headings.values()), *rows]]
    footer = [rf"\multicolumn{{{len(headings)}}}{{l}}{{\footnotesize {note}}} \\" for note in notes]
    begin = rf"\begin{{tabular}}{{lrrrrcrrl{'r' * bool(positions)}}}"
    parts = [
        r"% Needs \usepackage{booktabs}.",
        begin,
        r"\toprule",
        lines[0],
        r"\midrule",
        *lines[1:],
        r"\bottomrule",
    ]
    return "\n".join([*parts, *footer, r"\end{tabular}", ""])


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
