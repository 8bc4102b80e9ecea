"""How a row of the rate table reads, in every format."""

from collections.abc import Mapping
from math import isinf, isnan
from typing import Any

Record = Mapping[str, Any]

METRIC_NAMES = {
    "excess_risk": "excess risk",
    "disagreement": "disagreement",
    "l1_error": "L1 error",
    "squared_error": "squared error",
}
MISSING = "–"


def cell_title(alpha: float, beta: float, d: int) -> str:
    return f"α = {parameter(alpha)}, β = {parameter(beta)}, d = {d}"


def shortened(label: str) -> str:
    """Short enough for the title of a panel."""
    return label if len(label) <= 26 else f"{label[:12]}…{label[-12:]}"


def parameter(value: float) -> str:
    return "∞" if isinf(value) else f"{value:.4g}"


def rate(record: Record, column: str) -> str:
    """An exponent to three decimals, or the small constant of exp(−cn) to three digits."""
    if isnan(value := record[column]):
        return MISSING
    return f"{value:.3g}" if record["model"] == "exponential" else f"{value:z.3f}"


def note(record: Record) -> str:
    """The reason, less the part that only repeats `agrees`."""
    remarks = record["reason"].partition("; ")[2]
    return remarks[:1].upper() + remarks[1:] if record["verdict"] == "agrees" else record["reason"]


def readable(record: Record) -> dict[str, str]:
    fitted, exponential = not isnan(record["rate"]), record["model"] == "exponential"
    return {
        "estimator": record["estimator"],
        "α": parameter(record["alpha"]),
        "β": parameter(record["beta"]),
        "d": str(record["d"]),
        "rate": "c = " * (fitted and exponential) + rate(record, "rate"),
        "95% interval": f"[{rate(record, 'rate_low')}, {rate(record, 'rate_high')}]" if fitted else MISSING,
        "drift": rate(record, "drift"),
        "theory": "exp(−cn)" if exponential else rate(record, "theory"),
        "regime": MISSING if record["regime"] == "none" else record["regime"],
        "verdict": record["verdict"],
        "n": f"{record['n_min']:,} to {record['n_max']:,}" if record["n_max"] else MISSING,
        "replicates": f"{record['replicates']:,}" if record["replicates"] else MISSING,
    }
