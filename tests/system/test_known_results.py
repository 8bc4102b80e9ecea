"""The shipped studies that have published or known answers, at their cheaper sizes."""

from pathlib import Path

import numpy as np
import pytest
import yaml

import fastrates
from fastrates.results.risks import risk_table

pytestmark = pytest.mark.system
STUDIES = Path(__file__).parents[2] / "studies"
PUBLISHED = {
    "1-NN": [0.09639, 0.08053, 0.07299],
    "3-NN": [0.09472, 0.06677, 0.05741],
    "k-NN": [0.28055, 0.15712, 0.09613],
}


def run(file, name, **changes):
    (study,) = (s for s in yaml.safe_load((STUDIES / file).read_text())["studies"] if s["name"] == name)
    return fastrates.run(study | changes, cores=1)


def test_fifteen_lines_give_the_published_risks_within_three_standard_errors():
    assert len((STUDIES / "published.yaml").read_text().splitlines()) <= 15
    for label, rows in risk_table(run("published.yaml", "published-table", n=[500, 2500, 12_500])).groupby(
        "estimator"
    ):
        # Each published risk is a mean of 10 trials, with 10,000 test points in each.
        variance = rows.risk_se**2 * (1 + rows.replicates / 10) + rows.risk * (1 - rows.risk) / 1e5
        assert (np.abs(rows.risk - PUBLISHED[label]) < 3 * variance**0.5).all()


def test_label_noise_multiplies_the_risk_by_its_known_factor():
    ratios = fastrates.compare_estimators(run("tuning.yaml", "label-noise", n=2**14), along="p")
    np.testing.assert_allclose(ratios.limit, [1 / 0.8**2, 1 / 0.6**2, 1 / 0.4**2])
    np.testing.assert_allclose(ratios.ratio, ratios.limit, rtol=0.01)


def test_optimal_weights_gain_about_their_known_factor():
    ratios = fastrates.compare_estimators(run("tuning.yaml", "weighted-neighbours", d=2, n=2**16))
    best = ratios.dropna(subset="limit").iloc[0]
    assert best.ratio == pytest.approx(best.limit, abs=0.02)
    assert best.limit == pytest.approx(1.0817, abs=1e-4)
