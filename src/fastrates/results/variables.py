"""The dimensions of the dataset and of each of its variables."""

from fastrates.simulation.measurement import SCALARS

CELL = ("alpha", "beta", "d")
ROW = ("estimator", *CELL)
DRAWS = ("seed", "replicate")
JOB = (*ROW, "n", "seed")

GATHERED = {
    **dict.fromkeys(SCALARS, (*JOB, "replicate")),
    "pointwise_error": (*JOB, "replicate", "point"),
    "shell_risk": (*JOB, "shell"),
    "status": JOB,
    "tuning": (*ROW, "n"),
    "predicted_risk": (*ROW, "n"),
    "extrapolated_risk": (*ROW, "n_far"),
    "exponent": (*ROW, "metric"),
    "regime": (*ROW, "metric"),
    "a_n": (*ROW, "n"),
}
"""Filled in from the jobs. Every other variable is computed from these and the landmarks."""

LANDMARKS = dict.fromkeys(("floor", "chance", "disagreement_floor"), (*CELL, "n"))
