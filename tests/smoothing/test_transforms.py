"""The fast transforms, and the sweep that answers wherever they are not accurate enough."""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from naive import naive_fit, naive_sums
from numpy.polynomial.chebyshev import chebvander
from numpy.testing import assert_allclose, assert_array_equal

from fastrates.smoothing import accuracy, binning, gauss, sliding, sweep
from fastrates.smoothing.lowrank import factorise
from fastrates.smoothing.plan import SweepPlan
from fastrates.smoothing.solve import local_fit
from fastrates.smoothing.sums import window_sums
from fastrates.smoothing.window import Window, monomials

seeds = st.integers(0, 2**32)


@contextmanager
def watched():
    """Collects the share of its queries that each transform answered."""
    shares = []

    def is_accurate(summand, transformed):
        accurate = accuracy.is_accurate(summand, transformed)
        shares.append(accurate[transformed.places].mean())
        return accurate

    with patch.object(sweep, "is_accurate", is_accurate):
        yield shares


@contextmanager
def always_transformed(fineness=3):
    """Make sweeps look so slow that even a small sample is transformed."""
    with (
        patch.object(gauss, "point_nanoseconds", return_value=1e4),
        patch.object(sliding, "plan_binning", return_value=SweepPlan(None, False, 0, 1e99)),
        patch.multiple(sliding, LEAST_QUERIES=1, FINENESS=np.array([float(fineness)])),
        watched() as shares,
    ):
        yield shares


@settings(max_examples=15)
@given(width=st.floats(1e-6, 8), band=st.integers(0, 3), degree=st.integers(0, 4), seed=seeds)
def test_the_factors_give_the_kernel_within_their_stated_error(width, band, degree, seed):
    factors, (x, X) = factorise(width, band, degree), np.random.default_rng(seed).uniform(-1, 1, (2, 50))
    left, right = (chebvander(t, len(factors.point) - 1) for t in (x, X))
    for k, transfer, error in zip(range(-band, band + 1), factors.transfers, factors.errors, strict=True):
        u = width * (k + (X - x[:, None]) / 2)
        for a, (query, largest) in enumerate(zip(factors.query, factors.largest, strict=True)):
            product = left @ query @ transfer @ (right @ factors.point).T
            assert np.abs(product - np.exp(-u * u / 2) * u**a).max() <= (error + 1e-15) * largest
    assert factors.errors.max() < 1e-12


@pytest.mark.parametrize(
    ("d", "degree", "kernel"),
    [
        (2, 2, "gaussian"),
        (3, 0, "gaussian"),
        (1, 3, "epanechnikov"),
        (2, 2, "epanechnikov"),
        (3, 1, "epanechnikov"),
    ],
)
@settings(max_examples=12)
@given(seed=seeds, fineness=st.integers(2, 5), ties=st.sampled_from([2, 8, 2**40]), offset=st.booleans())
def test_a_transform_gives_the_naive_sums_wherever_the_queries_lie(
    d, degree, kernel, seed, fineness, ties, offset
):
    rng = np.random.default_rng(seed)
    X, queries = (
        1e9 * offset + np.round(ties * x) / ties
        for x in (rng.random((500, d)), rng.normal(0.5, 0.4, (24, d)))
    )
    y, window = rng.random(500), Window(tuple(2 ** rng.uniform(-2.5, -1.1, d)), degree, kernel)
    with always_transformed(fineness) as shares:
        actual = window_sums(window, queries, [(X[:200], y[:200]), (X[200:], y[200:])])
    assert shares[0] > 0 or ties < 100
    expected = naive_sums(window, queries, X, y)
    scale = np.abs(expected[:, : len(monomials(d, 2 * degree))]).max(axis=1, keepdims=True)
    assert (np.abs(actual - expected) <= 1e-11 * scale).all()


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_a_transform_takes_weights_and_several_responses(kernel):
    rng, window = np.random.default_rng(0), Window((0.3, 0.2), 1, kernel)
    X, Y, weights = rng.random((900, 2)), rng.random((900, 3)), rng.random(900)
    with always_transformed() as shares:
        actual = window_sums(window, X[:30], [(X, Y, weights)])
    assert shares == [1]
    assert_allclose(actual, naive_sums(window, X[:30], X, Y, weights), rtol=0, atol=1e-10)


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("room", [1, 2, 7])
def test_sliding_sums_do_not_depend_on_how_many_runs_are_listed_at_once(d, room):
    rng, window = np.random.default_rng(5), Window((0.4,) * d, 1)
    X, y = rng.random((900, d)), rng.random(900)
    with always_transformed() as shares, patch.object(binning, "RUNS_AT_ONCE", room):
        actual = window_sums(window, X, [(X, y)])
    assert shares == [1]
    assert_allclose(actual, naive_sums(window, X, X, y), rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    ("d", "degree", "h", "kernel"),
    [
        (2, 2, 0.15, "gaussian"),
        (2, 2, 40.0, "gaussian"),
        (3, 1, 0.3, "gaussian"),
        (2, 2, 0.2, "epanechnikov"),
    ],
)
def test_large_fits_are_transformed_and_within_1e_9_of_least_squares(d, degree, h, kernel):
    rng, window = np.random.default_rng(1), Window((h,) * d, degree, kernel)
    X, y = rng.random((30_000, d)), rng.random(30_000)
    queries = np.vstack([np.zeros(d), X])
    with watched() as shares:
        sums = window_sums(window, queries, [(X, y)])
    assert shares[0] > 0.95
    values, _ = local_fit(window, sums[:4], np.nan, len(X))
    assert_allclose(values, naive_fit(window, queries[:4], X, y)[0], rtol=0, atol=1e-9)


@pytest.mark.parametrize("law", ["standard_normal", "standard_cauchy", "lognormal"])
def test_gaussian_windows_in_thin_tails_and_far_away_are_exact_too(law):
    rng, window = np.random.default_rng(2), Window((0.3, 0.3), 2, "gaussian")
    X, y = getattr(rng, law)(size=(8000, 2)), rng.random(8000)
    ray = np.outer(np.linspace(0, 9, 19), [1, 0.5])
    with watched() as shares:
        sums = window_sums(window, np.vstack([ray, X]), [(X, y)])[: len(ray)]
    assert 0.5 < shares[0] < 1
    assert_allclose(sums[:, 0], naive_sums(window, ray, X, y)[:, 0], rtol=1e-11)
    values, fell_back = local_fit(window, sums, np.nan, len(X))
    assert (~fell_back).sum() >= 3
    assert_allclose(values[~fell_back], naive_fit(window, ray[~fell_back], X, y)[0], rtol=0, atol=1e-9)


def test_a_huge_response_does_not_leak_into_distant_gaussian_windows():
    rng, window = np.random.default_rng(3), Window((0.08, 0.08), 2, "gaussian")
    X, y, queries = rng.random((3000, 2)), rng.random(3000), 0.65 + 0.35 * rng.random((20, 2))
    X[1], y[1] = 0, 1e13
    with always_transformed() as shares:
        sums = window_sums(window, queries, [(X, y)])
    assert shares[0] < 1
    assert_allclose(sums, naive_sums(window, queries, X, y), rtol=0, atol=1e-10)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize(
    "second", [lambda x: x, lambda x: x + 1e-6 * np.sin(1e4 * x), lambda x: 9.0 * (x > 0.5)]
)
def test_collinear_and_tied_features_get_the_sums_of_a_sweep(kernel, second):
    x, window = np.random.default_rng(4).random(400), Window((0.2, 0.4), 2, kernel)
    X = np.column_stack([x, second(x)])
    with always_transformed() as shares:
        actual = window_sums(window, X[:40], [(X, x)])
    assert shares == [0]
    assert_array_equal(actual, window_sums(window, X[:40], [(X, x)]))
