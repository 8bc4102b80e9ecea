from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest
from studying import assert_mean, grid_of, job_of

from fastrates.estimators.base import Prediction, plug_in
from fastrates.simulation import graph
from fastrates.simulation.measurement import SCALARS, SECONDS, SHELL_COLUMNS, evaluation_points, measure
from fastrates.simulation.replicates import Simulator
from fastrates.simulation.streams import CHUNK, Replicate

CELLS = [
    {},
    {"alpha": 2, "beta": 3, "d": 2},
    {"family": "boundary", "alpha": 0.5, "beta": 1, "d": 2},
    {"family": "gap", "alpha": "inf"},
    {"family": "hypercube", "alpha": 0.5, "beta": 1},
]


def measured(family, estimate, rng):
    edges = family.strata(512)
    points = evaluation_points(family, edges, rng)
    return measure(family, points, np.diff(edges), plug_in(estimate(points)))


def test_a_mistake_in_a_band_of_one_millionth_is_measured_without_bias():
    """With η(x) = x, an estimate that is too high by δ errs on a band of mass δ, at a cost of δ²."""
    family, rng, shift = job_of(n=10**12).family, np.random.default_rng(0), 1e-6
    rows = np.array([measured(family, lambda X: X[:, 0] + shift, rng) for _ in range(500)])
    assert_mean(rows[:, 0], shift**2)
    assert_mean(rows[:, 1], shift)
    np.testing.assert_allclose(rows[:, 2:4].mean(axis=0), [shift, shift**2], rtol=1e-5)


@pytest.mark.parametrize("cell", CELLS, ids=str)
def test_all_four_metrics_match_plain_monte_carlo_for_an_arbitrary_rule(cell):
    family, rng = job_of(**cell).family, np.random.default_rng(0)

    def estimate(X):
        return 0.5 + 0.4 * np.sin(7 * X[:, 0] + 3 * X[:, -1])

    rows = np.array([measured(family, estimate, rng)[:4] for _ in range(300)])
    X = family.sample_x(rng, 400_000)
    g = family.g(X)
    error, wrong = estimate(X) - 0.5 - g, ((estimate(X) >= 0.5) != (g > 0)) & (g != 0)
    plain = np.array([2 * np.abs(g) * wrong, wrong, np.abs(error), error**2]).T
    errors = np.sqrt(rows.var(axis=0) / len(rows) + plain.var(axis=0) / len(plain))
    assert (np.abs(rows.mean(axis=0) - plain.mean(axis=0)) < 4 * errors).all()


@given(
    st.sampled_from(CELLS),
    st.integers(5, 3000),
    st.integers(0, 1000),
    st.sampled_from(["local_polynomial", "knn"]),
)
def test_the_inequalities_hold_and_the_shells_add_up_in_every_replicate(cell, n, seed, estimator):
    for row in Simulator(job_of(n=n, seed=seed, estimators=estimator, **cell)).rows(range(5)):
        value = dict(zip(SCALARS, row, strict=False))
        upper = [value["l1_bound"], value["l2_bound"], *[value["gap_bound"]] * (cell.get("family") == "gap")]
        assert value["margin_bound"] - 1e-12 <= value["excess_risk"] <= np.min(upper) + 1e-12
        assert row[SHELL_COLUMNS].sum() == pytest.approx(value["excess_risk"])


def test_the_bounds_are_their_formulas():
    family, rng = job_of().family, np.random.default_rng(0)
    x, weights, t = rng.random(200), rng.dirichlet(np.ones(200)), 0.5 ** np.arange(1, 25)
    estimate = (x + 0.2 * rng.normal(size=200)).clip(0, 1)
    value = dict(zip(SCALARS, measure(family, x[:, None], weights, plug_in(estimate)), strict=False))
    mass, norm = (np.abs(x - 0.5) <= t[:, None]) @ weights, np.sqrt(weights @ (estimate - x) ** 2)
    assert value["l2_bound"] == pytest.approx(np.min(2 * norm * np.sqrt(mass) + 2 * norm**2 / t))
    assert value["margin_bound"] == pytest.approx(np.max(2 * t * (value["disagreement"] - mass)))
    # A rule that decides against its own probabilities is not bounded by their error.
    contrary = measure(family, x[:, None], weights, Prediction(x < 0.5, x))
    assert np.isnan(contrary[SCALARS.index("l1_bound")])


def test_a_shell_holds_its_upper_edge():
    family = job_of().family
    row = measure(family, np.array([[1.0], [0.75], [0.76]]), np.array([0.1, 0.2, 0.7]), plug_in(np.zeros(3)))
    np.testing.assert_allclose(row[SHELL_COLUMNS][:3], [0.1 + 0.7 * 0.52, 0.2 * 0.5, 0])


def test_all_estimators_see_the_same_sample():
    first, second = grid_of(estimators=["knn", "erm"]).jobs
    np.testing.assert_array_equal(
        *(Replicate(job.family, job.seed, 3).sample()[0] for job in (first, second))
    )


def test_cells_sizes_seeds_replicates_and_chunks_draw_independently():
    jobs = grid_of(alpha=[0.25, 1], beta=[1, 2], n=[CHUNK + 50, CHUNK + 60], seed=[0, 1]).jobs
    draws = np.array(
        [
            X[:50, 0]
            for job in jobs
            for index in range(2)
            for X, _ in Replicate(job.family, job.seed, index).chunks()
        ]
    )
    assert len(np.unique(draws)) == draws.size
    assert kstest(np.corrcoef(draws)[np.triu_indices(len(draws), 1)] * 7, "norm").pvalue > 1e-3


def test_the_shape_of_the_graph_changes_no_bit(monkeypatch):
    monkeypatch.setattr("fastrates.simulation.replicates.SPAN", 1)
    job, results = job_of(n=7 * CHUNK - 5, replicates=3), []
    for most_tasks, scheduler in [(1, "synchronous"), (3, "threads"), (24, "threads"), (512, "threads")]:
        monkeypatch.setattr(graph, "MOST_TASKS", most_tasks)
        results.append(np.delete(graph.compute(job, scheduler), SECONDS, axis=1))
    for result in results[1:]:
        np.testing.assert_array_equal(result, results[0])


def test_a_graph_splits_a_large_replicate_and_groups_small_ones():
    (large,) = graph.graph(job_of(n=10**8, replicates=1))
    assert len(large.dask) > 24
    assert 2 <= len(graph.graph(job_of(n=256, replicates=10_000))) <= 100


def test_more_replicates_extend_fewer():
    job = job_of(replicates=5)
    np.testing.assert_array_equal(graph.compute(job)[:, 0], graph.compute(replace(job, replicates=9))[:5, 0])
