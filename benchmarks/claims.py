"""Statistical checks that take too long for the tests."""

import yaml
from timing import Rows

import fastrates
from workflow import CHECKOUT


def fresh_seeds() -> Rows:
    """The slow, fast and super-fast studies of config.yaml on the ten seeds that follow its own."""
    studies = yaml.safe_load((CHECKOUT / "config.yaml").read_text())["studies"][:3]
    for seed in range(1, 11):
        results = (fastrates.run(study | {"seed": seed}).sel(metric="excess_risk") for study in studies)
        rows = [row for dataset in results for row in fastrates.fit_rates(dataset).itertuples()]
        yield {
            "seed": seed,
            **{f"{r.study}, β = {r.beta:g}": f"{r.rate:.4f} ± {r.rate_high - r.rate:.4f}" for r in rows},
            "all agree": all(row.verdict == "agrees" for row in rows) and rows[-1].rate_low > 1,
        }


SECTIONS = [fresh_seeds]
