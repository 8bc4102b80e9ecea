"""Statistical checks that take too long for the tests."""

import numpy as np
import yaml
from timing import Rows

from fastrates import fit_rates, open_results
from workflow import CHECKOUT, lab, measured

RAREST_RISK = 2.273e-6


def rarest_gap() -> Rows:
    """`gap` at n = 1600 and h = 0.15, where few of 300,000 replicates err, against its binomial sum."""
    rule = {"name": "local_polynomial", "kernel": "uniform", "degree": 0, "bandwidth": 0.15}
    with lab(
        {"family": "gap", "alpha": "inf", "n": 1600, "replicates": 300_000, "estimators": rule}
    ) as folder:
        measured(folder, "run")
        risks = open_results(folder / "results/b").excess_risk.values.ravel()
    error = risks.std() / np.sqrt(len(risks))
    yield {"exact": RAREST_RISK, "measured": risks.mean(), "error": error, "nonzero": np.count_nonzero(risks)}


def fresh_seeds() -> Rows:
    """The slow, fast and super-fast studies of config.yaml on the ten sets of seeds that follow its own."""
    studies = yaml.safe_load((CHECKOUT / "config.yaml").read_text())["studies"][:3]
    for first in range(4, 44, 4):
        with lab(*(study | {"seed": {"from": first, "to": first + 3}} for study in studies)) as folder:
            measured(folder, "run")
            tables = [
                fit_rates(open_results(folder / "results" / s["name"]).sel(metric="excess_risk"))
                for s in studies
            ]
        rows = [row for table in tables for row in table.itertuples()]
        yield {
            "seeds from": first,
            **{
                f"{row.study}, β = {row.beta:g}": f"{row.rate:.3f} ± {row.rate_high - row.rate:.3f}"
                for row in rows
            },
            "all agree": all(row.verdict == "agrees" for row in rows) and rows[-1].rate_low > 1,
        }


SECTIONS = [rarest_gap, fresh_seeds]
