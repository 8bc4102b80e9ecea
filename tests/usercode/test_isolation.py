import numpy as np
import pytest
from studying import grid_of, job_of

from fastrates.simulation.replicates import Simulator
from fastrates.simulation.trials import isolation_problem
from fastrates.usercode.sessions import forget

RULE = """
import functools, itertools, random
import numpy as np
LIST, ARRAY, COUNT, RNG = [], np.zeros(1), 0, np.random.default_rng()
TICKS, kept = itertools.count(1), functools.cache(list)
DRAWN = np.random.rand()
def closure(seen=0):
    def count():
        nonlocal seen
        return (seen := seen + 1)
    return count
count = closure()
class Own:
    shared, fits = {{"sizes": []}}, 0
    def __init__(self, layers, default=[]): self.layers, self.default = layers, default
    def fit(self, X, y):
        global COUNT
        {}
    def predict(self, X): return X[:, 0] > 0.5 + 0.1 * self.at
"""
FAMILY = """
import itertools
TICKS = itertools.count()
class Own:
    def __init__(self, d, sizes):
        sizes.append(d)
        Own.d, self.sizes = d, sizes
    def sample_x(self, rng, n): return rng.random((n, self.d)) ** len(self.sizes)
    def eta(self, X):
        X[:, 0] = 1 - X[:, 0]
        return 1 - X[:, 0]
class Cut:
    def fit(self, X, y): self.at = X.mean()
    def predict(self, X): return X[:, 0] > self.at
"""


def rule_job(write, fit):
    write("mine.py", RULE.format(fit))
    return job_of(n=20, estimators={"name": "mine.py:Own", "params": {"layers": [[]]}})


def risks(job, indices):
    return Simulator(job).rows(indices)[:, 0]


@pytest.mark.parametrize(
    "fit",
    [
        *(
            f"{name}.append(1); self.at = len({name})"
            for name in ("self.layers[0]", "self.default", "self.shared['sizes']", "LIST")
        ),
        "Own.fits += 1; self.at = self.fits",
        "Own.new = self.at = getattr(self, 'new', 0) + 1",
        "COUNT += 1; self.at = COUNT",
        "ARRAY[0] += 1; self.at = ARRAY[0]",
        "self.at = count()",
        "import late; late.COUNT += 1; self.at = late.COUNT * len(LIST)",
    ],
)
def test_no_fit_sees_what_an_earlier_one_changed(write, fit):
    write("late.py", "from mine import LIST\nLIST.append(1)\nCOUNT = 0")
    # A cut at 0.6 has a risk of 0.01, and one at 0.7 has 0.04.
    assert risks(rule_job(write, fit), range(4)) == pytest.approx([0.01] * 4, rel=0.15)


def test_a_list_that_refuses_edits_is_left_alone(write):
    write("table.py", "import pandas as pd\nNAMES = pd.Index([1], name='x').names")
    job = rule_job(write, "import table; self.at = len(table.NAMES)")
    assert risks(job, range(4)) == pytest.approx([0.01] * 4, rel=0.15)


@pytest.mark.parametrize(
    "draw", ["RNG.random()", "np.random.rand()", "random.random()", "(DRAWN + random.random()) / 2"]
)
def test_a_shared_generator_gives_each_replicate_its_own_draws_in_any_order(write, draw):
    job = rule_job(write, f"self.at = 4 * {draw}")
    in_order = risks(job, range(6))
    forget(job.rule.code)
    assert risks(job, range(5, 6)) == in_order[5]
    assert np.ptp(in_order) > 0.01


@pytest.mark.parametrize(
    ("fit", "is_refused"),
    [
        ("self.at = next(TICKS)", True),
        ("kept().append(X[0, 0]); self.at = kept()[0]", True),
        ("kept(); LIST.append(1); self.at = len(LIST)", False),
        ("self.at = 4 * np.random.default_rng().random()", False),
    ],
)
def test_state_that_cannot_be_put_back_is_found_by_the_trial(write, fit, is_refused):
    assert ("Own carries state" in (isolation_problem(rule_job(write, fit)) or "")) == is_refused


def test_a_family_may_edit_its_params_its_class_and_its_arrays(write):
    write("mine.py", FAMILY)
    jobs = grid_of(
        family={"name": "mine.py:Own", "params": {"sizes": []}}, d=[1, 2], estimators="mine.py:Cut"
    ).jobs
    for job in jobs * 2:
        X = job.family.sample_x(np.random.default_rng(0), 5)
        np.testing.assert_allclose(job.family.g(X), X[:, 0] - 0.5)
        np.testing.assert_array_equal(X, np.random.default_rng(0).random((5, job.family.d)))
    assert isolation_problem(jobs[0]) is None


def test_a_family_whose_draws_change_it_is_found_by_the_trial(write):
    write("mine.py", FAMILY.replace("len(self.sizes)", "(1 + next(TICKS) / 10)"))
    job = job_of(family={"name": "mine.py:Own", "params": {"sizes": []}}, estimators="mine.py:Cut")
    assert "Own or Cut carries state" in isolation_problem(job)
