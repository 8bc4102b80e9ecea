from math import isnan

import numpy as np
import pytest
from scipy.stats import norm

import fastrates
from fastrates.simulation.replicates import Simulator
from fastrates.simulation.trials import family_problem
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


RARE = """
import numpy as np
class Rare:
    def place(self, v, rng): return rng.choice([-1, 1], len(v)) * v ** (1 / 8)
    def sample_x(self, rng, n): return rng.choice([-1, 1], n) * rng.random(n) ** (1 / 8)
    def eta(self, X): return (1 + X) / 2
class Teachers:
    def draw(self, rng): return Rare()
class Off:
    def fit(self, X, y): pass
    def predict(self, X): return X[:, 0] > 0.05
"""


def rare_job(folder, code=RARE, family="Rare", **study):
    (path := folder / "rare.py").write_text(code)
    study = {
        "name": "s",
        "family": f"{path}:{family}",
        "estimators": f"{path}:Off",
        "d": 1,
        "n": 1000,
    } | study
    return load_project(None, {"studies": [study]}).grids[0].jobs[0]


@pytest.mark.parametrize(
    "study", [{"alpha": 8}, {}, {"alpha": 8, "family": "Teachers"}, {"alpha": 8, "loss": {"reject": 0.5}}]
)
def test_place_measures_mistakes_that_no_draw_would_find(tmp_path, study):
    job = rare_job(tmp_path, **study)
    risks, exact = Simulator(job).rows(range(40))[:, 0], 4 / 9 * 0.05**9
    error = risks.std() / 40**0.5
    assert abs(risks.mean() - exact) < 4 * error < 0.25 * exact
    assert family_problem(job.family) is None


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("v ** (1 / 7.7)", "does not turn uniform levels into the law of sample_x"),
        ("np.sort(v) ** (1 / 8)", "does not keep the order of the levels"),
        ("(1 - v) ** (1 / 8)", "puts low levels far from the decision boundary"),
        ("np.random.choice([-1, 1], len(v)) * v ** (1 / 8)", "gave other points from the same generator"),
    ],
)
def test_a_place_that_would_give_wrong_or_useless_risks_is_refused(tmp_path, mistake, message):
    job = rare_job(tmp_path, RARE.replace("v ** (1 / 8)", mistake), alpha=8)
    assert f"Rare.place {message}" in family_problem(job.family)


def test_a_method_place_with_another_purpose_is_left_alone(tmp_path):
    assert not rare_job(
        tmp_path, RARE.replace("place(self, v, rng)", "place(self)"), alpha=8
    ).family.has_place
