"""The rates of the excess risk as a tabular that needs only the booktabs package."""

import re

from pylatexenc.latexencode import unicode_to_latex

from fastrates.report.wording import MISSING, Record, readable

_HEADINGS = {
    "estimator": "Estimator",
    "α": r"$\alpha$",
    "β": r"$\beta$",
    "d": "$d$",
    "rate": "Rate",
    "95% interval": r"95\% interval",
    "theory": "Theory",
    "verdict": "Verdict",
}
_MATH = {"∞": r"\infty", "exp(−cn)": "e^{-cn}"}


def latex_table(records: list[Record], partial: bool) -> str:
    records = [r for r in records if r["metric"] == "excess_risk" and r["verdict"] != "skipped"]
    body = [" & ".join(_cell(key, row[key]) for key in _HEADINGS) + r" \\" for row in map(readable, records)]
    notes = ["Partial results."] * partial
    if fitted := [record for record in records if record["n_max"]]:
        low, high = min(r["n_min"] for r in fitted), max(r["n_max"] for r in fitted)
        replicates = min(record["replicates"] for record in fitted)
        notes.append(
            f"Excess risk for $n$ from {low:,} to {high:,}, with at least {replicates:,} replicates each."
        )
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs}.",
            r"\begin{tabular}{lrrrrcrl}",
            r"\toprule",
            " & ".join(_HEADINGS.values()) + r" \\",
            r"\midrule",
            *body,
            r"\bottomrule",
            rf"\multicolumn{{{len(_HEADINGS)}}}{{l}}{{\footnotesize {' '.join(notes)}}}",
            r"\end{tabular}",
            "",
        ]
    )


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
