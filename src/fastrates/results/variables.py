"""The variables that a dataset takes from its jobs. Every other one is computed from these.

A row of the dataset is one estimator in one cell, so its dimensions are `estimator` and the study's axes.
"""

import json
from math import nan
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastrates.simulation.measurement import SCALARS
from fastrates.study.grid import axes_of

if TYPE_CHECKING:
    import xarray as xr


class Variable(NamedTuple):
    dims: tuple[str, ...]
    """Those that follow the dimensions of its row or its cell."""
    blank: Any = nan
    """Its value where there is nothing to say. It also gives the type."""

    def full(self, shape: tuple[int, ...]) -> np.ndarray:
        return np.full(shape, self.blank, object if isinstance(self.blank, str) else None)


JOB = ("n", "seed")

OF_REPLICATES = {
    **dict.fromkeys(
        (*SCALARS, "conditional_risk", "conditional_disagreement", "conditional_error"),
        Variable((*JOB, "replicate")),
    ),
    "pointwise_error": Variable((*JOB, "replicate", "point")),
}
"""Variables of a row that may be lazy, and too large to load for all rows at once."""

OF_SHELLS = dict.fromkeys(("shell_risk", "conditional_shell_risk"), Variable((*JOB, "shell")))

DESCRIBED = {
    **dict.fromkeys(("known_limit", "least_exponent", "greatest_exponent"), Variable(("metric",))),
    "lasting_cause": Variable(("metric",), ""),
    **dict.fromkeys(("window_growth", "exact_decay", "design_spread", "theorem_1", "constant"), Variable(())),
    "log_power": Variable((), 0.0),
}
"""What is known of a row without simulating it."""

OF_ROWS = {
    **DESCRIBED,
    **OF_SHELLS,
    "status": Variable(JOB, ""),
    "wanted": Variable(JOB, 0),
    "failures": Variable(JOB, 0),
    "failure": Variable((), ""),
    "warnings": Variable(JOB, 0),
    "warning": Variable((), ""),
    "repeats": Variable((), False),
    "tuning": Variable(("n",), ""),
    "oracle_choice": Variable(("n",)),
    "oracle_edge": Variable(("n",), 0),
    "predicted_risk": Variable(("n",)),
    "extrapolated_risk": Variable(("n_far",)),
    "exponent": Variable(("metric",)),
    "regime": Variable(("metric",), "none"),
    "a_n": Variable(("n",)),
}

LANDMARKS = ("floor", "chance", "disagreement_floor")
"""Variables of a cell that a dataset has only if its family knows them."""

OF_CELLS = dict.fromkeys(("bayes_risk", "bayes_risk_se", *LANDMARKS), Variable(("n",)))


def row_dims(study: dict[str, Any]) -> tuple[str, ...]:
    return "estimator", *axes_of(study)


def variables_of(study: dict[str, Any]) -> dict[str, Variable]:
    """Each variable of a study's dataset, with all of its dimensions."""
    row = row_dims(study)
    return {
        **{name: Variable((*row, *dims), blank) for name, (dims, blank) in (OF_REPLICATES | OF_ROWS).items()},
        **{name: Variable((*row[1:], *dims), blank) for name, (dims, blank) in OF_CELLS.items()},
        "depends_on": Variable(("estimator",), ""),
    }


def upgraded(dataset: "xr.Dataset") -> "xr.Dataset":
    """A dataset of format 1, or a part of one, with blanks for the variables that it predates."""
    if dataset.attrs.get("format_version") != 1:
        return dataset
    study, added = json.loads(dataset.attrs["study"]), {}
    for name, variable in variables_of(study).items():
        if name not in dataset and name not in LANDMARKS:
            dims = [dim for dim in variable.dims if dim in dataset.dims]
            value = np.array(study["replicates"]) if name == "wanted" else variable.full(())
            added[name] = dims, np.broadcast_to(value, [dataset.sizes[dim] for dim in dims])
    return dataset.assign(added)
