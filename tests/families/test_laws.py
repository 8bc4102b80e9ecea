from math import gamma, inf

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, ks_2samp

from fastrates import NoSuchMember
from fastrates.families.boundary import Boundary
from fastrates.families.gap import Gap
from fastrates.families.hypercube import Hypercube, wrong_vote
from fastrates.families.jump import Jump
from fastrates.families.margin import Margin

DRAWS = 200_000
MEMBERS = [
    Margin(alpha=1, beta=2, d=1, n=1000, positive_share=0.75),
    Margin(alpha=0.5, beta=3, d=3, n=1000),
    Margin(alpha=3, beta=2, d=3, n=1000, positive_share=0.3),
    Boundary(alpha=2, beta=0.25, d=3, n=1000),
    Gap(alpha=inf, beta=1, d=2, n=1000),
    Hypercube(alpha=0.8, beta=1, d=2, n=1000, salt=7),
    Jump(d=2, n=1000, kappa=0.5),
    Jump(d=1, n=1000),
]


def distances(family):
    return np.abs(family.g(family.sample_x(np.random.default_rng(0), DRAWS)))


def assert_share(events, probability):
    """Within about four standard errors."""
    assert binomtest(int(events.sum()), len(events), probability).pvalue > 1e-4


@pytest.mark.parametrize(
    ("alpha", "beta", "d", "k"),
    [(1, 5, 1, 1), (0.5, 2, 1, 1), (2, 0.5, 2, 1), (2, 3, 2, 2), (1.5, 2, 3, 3), (3, 2, 4, 3)],
)
@pytest.mark.parametrize(("share", "amplitude"), [(0.5, 0.5), (0.8, 0.3)])
def test_margin_has_its_closed_form_law(alpha, beta, d, k, share, amplitude):
    family = Margin(alpha=alpha, beta=beta, d=d, n=100, positive_share=share, amplitude=amplitude)
    assert family.k == k
    for t in np.array([1, 0.5, 0.1]) * amplitude / k:
        law = (k * t / amplitude) ** alpha * gamma(1 + alpha / k) ** k / gamma(1 + alpha)
        assert_share(distances(family) <= t, min(1, law))
    assert_share(family.g(family.sample_x(np.random.default_rng(1), DRAWS)) > 0, share)


def test_margin_with_the_defaults_in_one_dimension_is_the_identity():
    x = np.linspace(0, 1, 11)
    np.testing.assert_allclose(0.5 + Margin(alpha=1, beta=2, d=1, n=100).g(x[:, None]), x, atol=1e-15)


@given(st.floats(0.05, 6), st.floats(0.05, 6), st.integers(1, 6))
def test_margin_covers_the_minimax_range_and_every_whole_alpha(alpha, beta, d):
    assert Margin(alpha=min(alpha, d / beta), beta=beta, d=d, n=100).k >= 1
    assert Margin(alpha=min(d, np.ceil(alpha)), beta=beta, d=d, n=100).k >= 1


@pytest.mark.parametrize(
    ("family", "alpha", "beta", "d"),
    [
        *[(Margin, 2, 1, 1), (Margin, 0, 1, 1), (Margin, inf, 1, 1), (Gap, 1, 1, 1), (Jump, 1, 1, 1)],
        *[
            (Boundary, 1, 1, 1),
            (Boundary, 2, 1, 2),
            (Boundary, 0, 1, 2),
            (Hypercube, 2, 1, 1),
            (Hypercube, inf, 1, 1),
        ],
    ],
)
def test_a_cell_without_a_member_says_what_the_family_needs(family, alpha, beta, d):
    with pytest.raises(NoSuchMember, match="needs"):
        family(alpha=alpha, beta=beta, d=d, n=100)


@pytest.mark.parametrize(("alpha", "beta", "d"), [(1, 0.5, 2), (1, 2, 3), (2, 0.4, 2), (0.5, 1, 2)])
def test_boundary_has_its_margin_law(alpha, beta, d):
    for share in (0.5, 0.1, 0.01):
        t = 0.5 * (share / 2) ** (1 / alpha)
        assert_share(distances(Boundary(alpha=alpha, beta=beta, d=d, n=100)) <= t, share)


@pytest.mark.parametrize(
    ("alpha", "beta"), [(1, 0.3), (1, 0.5), (1, 1), (1, 1.5), (1, 2), (2, 0.25), (0.5, 0.7)]
)
def test_boundary_is_exactly_as_smooth_as_it_declares(alpha, beta):
    """The third differences of a function with Hölder exponent κ < 3, and no more, are of order step^κ."""
    family, t = (
        Boundary(alpha=alpha, beta=beta, d=2, n=100),
        np.random.default_rng(0).uniform(0.1, 0.9, 20_000),
    )
    steps = 2.0 ** -np.arange(8, 17)
    b = np.array([[family.b((t + k * step)[None]) for k in range(4)] for step in steps])
    modulus = np.abs(np.diff(b, 3, axis=1)).max(axis=(1, 2))
    assert np.polyfit(np.log(steps), np.log(modulus), 1)[0] == pytest.approx(beta * max(1, alpha), abs=0.03)
    assert 0.25 <= b.min() < b.max() <= 0.75


def test_boundary_is_the_series_in_its_docstring():
    t, j = np.linspace(0, 1, 101), np.arange(24)[:, None]
    series = 0.5 + (1 - 2**-0.5) / 4 * np.sum(
        2 ** (-0.5 * j) * np.cos(2.0 ** (j + 2) * np.arccos(t - 0.5)), axis=0
    )
    np.testing.assert_allclose(Boundary(alpha=1, beta=0.5, d=2, n=100).b(t[None]), series, atol=1e-6)


def test_gap_keeps_eta_away_from_one_half_on_two_slabs():
    family = Gap(alpha=inf, beta=1, d=2, n=100, t0=0.05)
    X = family.sample_x(np.random.default_rng(0), DRAWS)
    assert np.abs(X[:, 0] - 0.5).min() >= 0.15 - 1e-15
    assert_share(X[:, 0] < 0.175, 0.25)
    np.testing.assert_array_equal(family.g(X), np.where(X[:, 0] > 0.5, 0.05, -0.05))


def test_eta_jumps_at_a_flat_boundary_or_at_that_of_the_boundary_family():
    X = np.random.default_rng(0).random((1000, 3))
    np.testing.assert_array_equal(Jump(d=3, n=100, t0=0.1).g(X), np.where(X[:, 0] > 0.5, 0.1, -0.1))
    rough = Boundary(alpha=1, beta=0.5, d=3, n=100).g(X)
    np.testing.assert_array_equal(Jump(d=3, n=100, kappa=0.5).g(X), np.sign(rough) / 4)


@pytest.mark.parametrize(("alpha", "beta", "d", "n"), [(0, 1, 1, 1000), (0.5, 1, 1, 64**3), (1, 1, 2, 10**4)])
def test_hypercube_puts_the_mass_of_its_margin_law_at_one_height(alpha, beta, d, n):
    family = Hypercube(alpha=alpha, beta=beta, d=d, n=n)
    height, found = family.q**-beta, distances(family)
    assert set(found) <= {0, height / 2}
    assert_share(found > 0, height**alpha)
    within = family.sample_x(np.random.default_rng(0), 1000) * family.q % 1
    assert np.abs(within - 0.5).max() <= 0.25 + 1e-9


def test_hypercube_draws_independent_fair_signs_for_each_replicate():
    family, rng = Hypercube(alpha=0, beta=1, d=1, n=1000), np.random.default_rng(0)
    centres = (np.arange(family.q)[:, None] + 0.5) / family.q
    signs = np.sign([family.realise(rng).g(centres) for _ in range(4000)])
    moments = np.r_[signs.mean(axis=0), (signs.T @ signs / 4000)[np.triu_indices(family.q, 1)]]
    assert np.abs(moments).max() < 4 / np.sqrt(4000)


def test_the_vote_is_wrong_with_the_known_probability():
    assert wrong_vote(1000, 0.01, 0.1) == pytest.approx(0.37729, abs=5e-6)


@pytest.mark.parametrize("family", MEMBERS, ids=repr)
def test_a_uniform_level_places_a_draw_of_x(family):
    rng = np.random.default_rng(0)
    placed = np.concatenate([family.place(rng.random(4), rng) for _ in range(1500)])
    drawn = family.sample_x(rng, 50_000)
    for view in (family.g, lambda X: X[:, 0], lambda X: X[:, -1], lambda X: X.prod(axis=1)):
        assert ks_2samp(view(placed), view(drawn)).pvalue > 1e-4


@pytest.mark.parametrize("family", MEMBERS, ids=repr)
def test_labels_are_one_with_probability_eta(family):
    X, y, _ = family.sample(np.random.default_rng(0), DRAWS)
    g = family.g(X)
    for weight in (np.ones(DRAWS), g):
        score = weight * (y - 0.5 - g)
        assert abs(score.mean()) < 4 * score.std() / np.sqrt(DRAWS)


@given(st.sampled_from(MEMBERS), st.integers(16, 3000))
def test_strata_cover_all_levels_once(family, count):
    edges = family.strata(count)
    assert (len(edges), edges[0], edges[-1]) == (count + 1, 0, 1)
    assert (np.diff(edges) > 0).all()
