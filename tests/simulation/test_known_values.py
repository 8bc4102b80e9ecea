"""Risks whose level is known. Tolerances are three standard errors unless a test says otherwise."""

import numpy as np
import pytest
from scipy.stats import kstest
from studying import assert_mean, compute, dataset_of, grid_of, job_of, mean_and_error, named

from fastrates.estimators.cell_vote import CellVote
from fastrates.families.hypercube import Hypercube
from fastrates.study.jobs import Job


@pytest.mark.parametrize("degree", [pytest.param(0, marks=pytest.mark.system), 1])
def test_the_identity_has_excess_risk_and_variance_of_0_15_over_nh(degree):
    n, h = 10_000, 0.04
    rule = {"name": "local_polynomial", "degree": degree, "bandwidth": h}
    rows = compute(job_of(n=n, replicates=6000, estimators=rule, conditional=False))
    assert_mean(n * h * rows[:, 0], 0.15)
    assert mean_and_error(n * h * rows[:, 0])[1] < 0.02 * 0.15
    assert_mean(n * h * rows[:, -1] ** 2, 0.15)
    assert kstest(rows[:, -1] / np.sqrt(0.15 / (n * h)), "norm").pvalue > 0.003


@pytest.mark.system
def test_a_threshold_has_the_variance_of_chernoffs_law():
    n = 30_000
    assert_mean(n ** (2 / 3) * compute(job_of(n=n, replicates=2500, estimators="erm"))[:, 0], 0.26356)


@pytest.mark.parametrize(
    ("n", "risk"), [(100, 2.499e-2), pytest.param(400, 2.407e-3, marks=pytest.mark.system)]
)
def test_the_gap_has_the_risk_of_its_binomial_sum(n, risk):
    rule = {"name": "local_polynomial", "kernel": "uniform", "degree": 0, "bandwidth": 0.15}
    job = job_of(family="gap", alpha="inf", n=n, replicates=8000, estimators=rule, conditional=False)
    assert_mean(compute(job)[:, 0], risk)


def test_the_vote_on_the_hypercube_is_wrong_with_the_known_probability():
    """n = 1000, β = 1/2 and d = 1, with the cells of a larger n: w = 0.01 and B = 0.1."""

    class HundredCells(Hypercube):
        q = 100

    family = HundredCells(alpha=0, beta=0.5, d=1, n=1000)
    job = Job(family, CellVote(name="cell_vote").rule(family), seed=0, replicates=2000, evaluation_points=512)
    assert_mean(compute(job)[:, 1], 0.37729)


@pytest.mark.system
def test_on_the_hypercube_the_vote_meets_the_floor_and_nothing_goes_below():
    rivals = ["cell_vote", "local_polynomial", "kernel", "knn", "partition", "erm"]
    cell = {"family": "hypercube", "alpha": 0.5, "beta": 1, "d": 1}
    data = dataset_of(**cell, n=[300, 1500, 8000], replicates=500, estimators=rivals, conditional=False)
    risk = data.excess_risk.squeeze()
    mean, error = risk.mean("replicate"), risk.std("replicate") / np.sqrt(500)
    above_floor = (mean - data.floor) / error
    assert (abs(above_floor.sel(estimator="cell_vote")) < 3).all()
    assert (above_floor > -3).all()
    assert (((data.chance - mean) / error).sel(estimator="local_polynomial") > 3).all()
    multiple = (mean / data.floor).sel(estimator="local_polynomial")
    assert multiple.max() / multiple.min() < 1.25
    assert data.theory.sel(metric="excess_risk", estimator="erm").item() == pytest.approx(
        -np.polyfit(np.log(data.n), np.log(data.floor.squeeze()), 1)[0]
    )


@pytest.mark.parametrize(
    "cell",
    [
        {
            "alpha": 1,
            "beta": 2,
            "d": 3,
            "estimators": {"name": "local_polynomial", "bandwidth": {"scale": 1}},
        },
        {"alpha": 2, "beta": 3, "d": 2},
        {
            "family": {"name": "margin", "positive_share": 0.75},
            "estimators": {"name": "local_polynomial", "degree": 0},
        },
        {"family": "boundary", "beta": 1, "d": 2, "estimators": "kernel"},
    ],
    ids=str,
)
def test_the_predicted_risk_is_within_a_quarter_of_the_measured_one(cell):
    job, curve = grid_of(n=2**16, replicates=12, **cell).work
    (mean, error), predicted = mean_and_error(named(job)["conditional_risk"]), compute(curve)[0]
    assert abs(predicted - mean) < 0.25 * mean
    assert error < 0.08 * mean


def test_the_prediction_for_the_identity_is_0_15_over_nh_far_out():
    curve = grid_of().rows[0].curve
    scaled = [family.n * rule.bandwidth for family, rule in curve.fits] * compute(curve)
    np.testing.assert_allclose(scaled[-6:], 0.15, rtol=0.01)


def test_the_prediction_has_no_bias_of_its_own_where_the_cube_cuts_a_window():
    """A fixed window has no bias on the boundary of a linear η, so the risk falls like 1/n for ever."""
    curve = (
        grid_of(d=2, estimators={"name": "local_polynomial", "degree": 0, "bandwidth": 0.05}).rows[0].curve
    )
    scaled = np.array([family.n for family, _ in curve.fits]) * compute(curve)
    np.testing.assert_allclose(scaled[-6:], scaled[-6], rtol=0.05)
