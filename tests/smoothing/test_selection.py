import numpy as np
import pytest
from naive import naive_fit, naive_sums
from numpy.testing import assert_allclose

from fastrates.smoothing.holdout import Holdout
from fastrates.smoothing.selection import cross_validated_bandwidth
from fastrates.smoothing.solve import local_fit
from fastrates.smoothing.window import Window


def select(X, y):
    return np.array(cross_validated_bandwidth(X, y, 1, "epanechnikov", "product"))


def wave(n, d=1, seed=0, frequency=6):
    rng = np.random.default_rng(seed)
    X = rng.random((n, d))
    return X, np.sin(frequency * X[:, 0]) + 0.5 * rng.standard_normal(n)


@pytest.mark.parametrize(
    ("kernel", "h", "discrete"),
    [("epanechnikov", 0.3, False), ("epanechnikov", 0.02, False), ("gaussian", 0.01, False)]
    + [("epanechnikov", h, True) for h in (0.05, 0.3)],
)
def test_leave_one_out_equals_refitting_without_the_row(kernel, h, discrete):
    X, y = wave(120, 2)
    if discrete:
        X, y = X.round(1), 1.0 * (y > 0)
    window, sample = Window((h, h), 1, kernel), Holdout.of(X, y[:, None])
    fits, _ = sample.fits(window, np.arange(len(sample.X)))
    for x, (response,), (value,) in zip(sample.X, sample.Y, fits, strict=True):
        rest = np.arange(120) != np.argmax((x == X).all(axis=1) & (y == response))
        sums = naive_sums(window, [x], X[rest], y[rest])
        refit = local_fit(window, sums, y[rest].mean(), 119, span=sample.span)[0][0]
        assert value == pytest.approx(refit, abs=1e-9)


def test_the_choice_has_less_leave_one_out_error_than_its_neighbours():
    X, y = wave(150)

    def error(h):
        window, others = Window((h,), 1), ~np.eye(150, dtype=bool)
        fits = [naive_fit(window, X[[i]], X[rest], y[rest])[0][0] for i, rest in enumerate(others)]
        return np.mean((fits - y) ** 2)

    (h,) = select(X, y)
    assert error(h) < min(error(h * 2**0.25), error(h / 2**0.25), error(2 * h), error(10.0))


@pytest.mark.parametrize(("n", "frequency"), [(1000, 6), (30_000, 6), (300_000, 6), (30_000, 2000)])
def test_the_choice_is_within_a_factor_of_two_of_the_asymptotic_optimum(n, frequency):
    """h⁵ = 15σ²/(n·∫f″²) for the Epanechnikov kernel."""
    optimum = (15 * 0.25 / (n * frequency**4 / 2)) ** 0.2
    assert 0.5 < select(*wave(n, frequency=frequency))[0] / optimum < 2


@pytest.mark.parametrize("decimals", [15, 2])
def test_a_subsampled_choice_follows_the_order_units_and_origin_of_the_data(decimals):
    X, y = wave(6000, 2)
    X, order, units = X.round(decimals), np.random.default_rng(1).permutation(6000), np.array([1e-6, 1e6])
    moved = ((X + 1000) * units)[order, ::-1]
    assert_allclose(select(moved, y[order])[::-1] / units, select(X, y), rtol=1e-9)


@pytest.mark.parametrize("labels", [False, True])
def test_copies_of_the_rows_change_nothing(labels):
    X, y = wave(300, 2)
    y = 1.0 * (y > 0) if labels else y
    assert_allclose(select(np.tile(X, (3, 1)), np.tile(y, 3)), select(X, y), rtol=1e-12)


def test_a_bootstrap_sample_does_not_collapse_the_bandwidth():
    X, y = wave(500)
    rows = np.random.default_rng(2).integers(500, size=500)
    assert select(X[rows], y[rows]) > select(X, y) / 2


@pytest.mark.parametrize("labels", [False, True])
def test_unrelated_levels_get_a_window_that_just_spans_their_spacing(labels):
    rng = np.random.default_rng(3)
    X = rng.integers(6, size=(2000, 1)).astype(float)
    y = X[:, 0] % 2 + 0.5 * rng.standard_normal(2000)
    assert 0.9 < select(X, 1.0 * (y > 0.5) if labels else y)[0] < 1.5


def test_a_far_outlier_or_a_second_cluster_leaves_the_bandwidth_about_as_it_was():
    X, y = wave(600)
    other, responses = wave(600, seed=1)
    with_outlier = select(np.vstack([X, [1e9]]), np.append(y, 0))
    with_cluster = select(np.vstack([X, other + 1e9]), np.append(y, responses))
    assert_allclose(np.log2([with_outlier, with_cluster] / select(X, y)), 0, atol=1)


def test_a_feature_that_is_rarely_set_keeps_its_own_units():
    X, y = wave(30_000, 2)
    X[:, 1] = np.arange(len(X)) == 7
    assert_allclose(select(X * [1, 1e-6], y) * [1, 1e6], select(X, y), rtol=1e-9)


def test_a_row_that_outweighs_all_others_is_predicted_from_them_alone():
    X, y = np.arange(4.0)[:, None], np.array([[9.0], [1], [2], [6]])
    sample = Holdout.of(X, y, np.array([1.5, 1e-20, 1e-20, 1e-20]))
    assert_allclose(sample.fits(Window((0.5,), 1), np.arange(4))[0][:, 0], [3, 9, 9, 9])
