"""The variables that the analysis adds to a dataset."""

RATE_COLUMNS = (
    *("model", "rate", "rate_low", "rate_high", "drift", "theory", "regime", "verdict", "reason"),
    *("n_min", "n_max", "replicates", "failed", "theory_source", "basis", "limit", "c_limit", "remarks"),
)
MEANS = ("mean_value", "mean_low", "mean_high", "mean_error", "mean_count")
SLOPES = ("slope_value", "slope_low", "slope_high")

SUMMARIES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(RATE_COLUMNS, ("metric",)),
    **dict.fromkeys((*MEANS, *SLOPES), ("metric", "n")),
    **dict.fromkeys(("risk_upper_bound", "position"), ("n",)),
    **dict.fromkeys(("concentration_c1", "concentration_c2"), ("point",)),
}
"""The dimensions of each, after those of its row."""
