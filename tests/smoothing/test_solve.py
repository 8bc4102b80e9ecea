import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from naive import naive_fit, naive_sums
from numpy.testing import assert_allclose

from fastrates.smoothing.solve import local_fit, local_polynomials
from fastrates.smoothing.sums import window_sums
from fastrates.smoothing.window import Window


def fit(window, queries, X, y, **options):
    return local_fit(window, naive_sums(window, np.array(queries), X, y), y.mean(), len(X), **options)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 2**32), d=st.integers(1, 3), degree=st.integers(0, 3), n=st.integers(1, 150))
def test_the_fit_is_least_squares_of_the_full_degree_or_else_of_a_lower_one(seed, d, degree, n):
    rng = np.random.default_rng(seed)
    X, y, query = rng.random((n, d)), rng.random(n), rng.random((1, d))
    (value,), (fell_back,) = fit(Window((0.6,) * d, degree), query, X, y)
    *lower, full = (naive_fit(Window((0.6,) * d, k), query, X, y)[0][0] for k in range(degree + 1))
    assert np.abs(value - np.array([*lower, y.mean()] if fell_back else [full])).min() < 1e-9


@pytest.mark.parametrize("kernel", ["epanechnikov", "uniform", "gaussian"])
@pytest.mark.parametrize("form", ["product", "spherical"])
@pytest.mark.parametrize("d", [1, 2, 3])
def test_the_guard_leaves_well_filled_edges_and_corners_alone(kernel, form, d):
    X = np.random.default_rng(0).random((600, d))
    queries = np.tril(np.ones((d + 1, d)), -1) / 2
    for degree in (1, 2, 3):
        window = Window((0.3 if kernel == "gaussian" else 1.0,) * d, degree, kernel, form)
        assert not fit(window, queries, X, X[:, 0])[1].any()


def test_the_degree_drops_with_the_number_of_distinct_points_and_an_empty_window_gives_the_mean():
    X, y = np.array([[0.0], [0.2], [0.2], [5.0]]), np.array([0.0, 1.0, 1.0, 4.0])
    values, fell_back = fit(Window((0.5,), 2), [[0.05], [5.1], [3.0]], X, y)
    assert_allclose(values, [0.25, 4, 1.5])
    assert fell_back.all()


def test_two_nearly_equal_points_are_not_extrapolated():
    X, y = np.array([[0.0], [1e-4]]), np.array([0.0, 1.0])
    assert fit(Window((1.0,), 1, "uniform"), [[0.3]], X, y)[0] == 0.5


def test_a_fit_far_beyond_the_span_of_the_responses_is_dropped():
    X, y, window = np.array([[0.0], [0.1]]), np.array([0.0, 1.0]), Window((1.0,), 1, "uniform")
    assert_allclose(fit(window, [[0.15], [0.25]], X, y)[0], [1.5, 2.5])
    assert_allclose(fit(window, [[0.15], [0.25]], X, y, span=(0, 1))[0], [1.5, 0.5])


def test_a_tie_of_labels_is_exactly_one_half():
    X = np.repeat(np.random.default_rng(1).random((20_000, 1)), 2, axis=0)
    window, y = Window((0.3,), 0, "uniform"), np.arange(len(X)) % 2.0
    assert (local_fit(window, window_sums(window, X[:4000], [(X, y)]), 0.1, len(X))[0] == 0.5).all()


@pytest.mark.parametrize(("n", "expected"), [(140, [0, 0]), (160, [0.5, 0]), (10**5, [0.5, 0])])
def test_the_paper_guard_passes_a_line_from_n_of_e_to_the_5_and_never_at_an_edge(n, expected):
    """Inside the support the least eigenvalue is ∫u²K = 1/5, which exceeds 1/log n from n = 149."""
    X = (np.arange(n)[:, None] + 0.5) / n
    values, fell_back = fit(Window((0.25,), 1), [[0.5], [0.0]], X, X[:, 0], guard="paper")
    assert_allclose(values, expected)
    assert fell_back.tolist() == [value == 0 for value in expected]


def test_sums_of_another_window_are_refused():
    with pytest.raises(ValueError, match="do not belong"):
        local_fit(Window((1.0,), 2), np.ones((3, 5)), 0.5, 10)


def test_the_taper_follows_a_line_to_its_limit_and_then_holds_its_value():
    """The limits are 10 and 40, so a line may add an inflation of 30: √30 standard deviations."""
    X = np.array([[-1.0], [1.0]])
    values, tapered = fit(Window((100.0,), 1, "uniform"), [[3.0], [6.0], [50.0]], X, X[:, 0], guard="taper")
    assert_allclose(values, [3, 30**0.5, 30**0.5])
    assert tapered.tolist() == [False, True, True]


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 2**32), n=st.integers(1, 40), guard=st.sampled_from(["degree", "taper"]))
def test_the_coefficients_and_the_weights_reproduce_the_guarded_fit(seed, n, guard):
    rng = np.random.default_rng(seed)
    X, y, queries, window = rng.random((n, 2)), rng.random(n), 1.3 * rng.random((9, 2)), Window((0.6, 0.6), 2)
    sums = naive_sums(window, queries, X, y)
    polynomials, a = local_polynomials(window, sums, 1, guard)
    values = local_fit(window, sums, 0.0, n, guard)[0]
    assert_allclose([polynomials[:, 0, 0], (a * sums[:, -6:]).sum(axis=1)], [values] * 2, atol=1e-6)
