from math import isnan

import numpy as np
import pytest
from scipy.stats import norm

import fastrates
from fastrates.study.loading import load_project

APART = """
import numpy as np
class Apart:
    def sample_x(self, rng, n): return rng.normal(size=n) + 4 * rng.integers(2, size=n)
    def eta(self, X): return 1 / (1 + np.exp(8 - 4 * X))
"""


@pytest.fixture
def apart(tmp_path):
    (tmp_path / "mine.py").write_text(APART)
    return f"{tmp_path}/mine.py:Apart"


def test_without_alpha_and_beta_every_rule_has_a_default_tuning_and_no_theory(apart):
    rules = ["local_polynomial", "kernel", "knn", "partition", "erm"]
    study = {"name": "s", "family": apart, "d": 1, "n": 10**5, "estimators": rules}
    rows = load_project(None, {"studies": [study]}).grids[0].rows
    assert all(isnan(exponent) for row in rows for exponent in row.exponents)
    assert (rows[0].jobs[0].rule.degree, rows[0].jobs[0].rule.bandwidth) == (1, 0.05)


@pytest.mark.system
def test_mistakes_in_thin_tails_give_a_usable_rate_and_the_risks_of_the_built_in_twin(apart):
    rule = {"name": "local_polynomial", "bandwidth": {"scale": 2}}
    own, twin = (
        fastrates.run({"family": family, "d": 1, "n": [1000, 4000, 16_000], "estimators": rule}, cores=1)
        for family in (apart, {"name": "gaussian", "class_1": {"mean": 4}})
    )
    rate = fastrates.fit_rates(own).query("metric == 'excess_risk'").iloc[0]
    assert rate.rate_high - rate.rate_low < 0.2
    ours, theirs = (results.conditional_risk.values.reshape(3, -1) for results in (own, twin))
    error = np.sqrt((ours.var(axis=1) + theirs.var(axis=1)) / ours.shape[1])
    assert (np.abs(ours.mean(axis=1) - theirs.mean(axis=1)) < 4 * error).all()
    assert np.abs(own.bayes_risk - norm.cdf(-2)).max() < 4 * own.bayes_risk_se.max()
