import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from invented import invented

from fastrates.results.analysis import analysed
from fastrates.results.fits import Fit
from fastrates.results.means import LogMeans, Ratio

N = np.geomspace(1e3, 1e6, 7)
SHARE = np.geomspace(0.8, 0.08, 7)[:, None]
NOISE = {
    "lognormal with 70% zeros": lambda rng, shape: rng.lognormal(0, 1.5, shape) * (rng.random(shape) < 0.3),
    "Pareto with 60% zeros": lambda rng, shape: rng.pareto(2.5, shape) * (rng.random(shape) < 0.4),
    "ever more zeros": lambda rng, shape: rng.exponential(1, shape) * (rng.random(shape) < SHARE) / SHARE,
    "fourth power of a half normal": lambda rng, shape: rng.normal(size=shape).clip(0) ** 4,
}


@pytest.mark.parametrize(
    ("noise", "replicates"),
    [
        *(pytest.param(noise, 200, id=name) for name, noise in NOISE.items()),
        pytest.param(NOISE["Pareto with 60% zeros"], 700, id="in blocks", marks=pytest.mark.system),
        pytest.param(lambda rng, shape: rng.lognormal(0, 0.1, shape), 8, id="few conditional risks"),
    ],
)
def test_the_interval_covers_a_known_slope_92_to_98_percent_of_the_time(noise, replicates):
    rng = np.random.default_rng(0)
    rates = [
        Fit(N, LogMeans(N[:, None] ** -0.8 * noise(rng, (7, replicates))), False).rate for _ in range(400)
    ]
    assert 0.92 <= np.mean([rate.low <= 0.8 <= rate.high for rate in rates]) <= 0.98


def test_a_paired_ratio_covers_the_truth_and_gains_from_the_pairing():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(600):
        shared = rng.lognormal(0, 1, 300) * (rng.random(300) < 0.5)
        ratios.append(LogMeans([Ratio(2 * shared * rng.uniform(0.5, 1.5, 300), shared, True)]).each()[:, 0])
    _, low, high = np.transpose(ratios)
    assert 0.92 <= np.mean((low <= 2) & (high >= 2)) <= 0.98
    assert np.median(high / low) < 1.2  # unpaired, it would be 1.9


@given(st.integers(0, 1000), st.sampled_from([1e-300, 1e-30, 1e-9, 1e3]), st.integers(10, 900))
def test_the_rate_is_the_unweighted_slope_of_the_log_of_the_mean_at_any_scale(seed, scale, replicates):
    draws = np.random.default_rng(seed).exponential(1, (7, replicates)).round() + np.eye(7, replicates)
    fit, scaled = Fit(N, LogMeans(draws), False), Fit(N, LogMeans(scale * draws), False)
    slope = [
        -np.polyfit(np.log(N[part]), np.log(draws.mean(axis=1))[part], 1)[0] for part in np.s_[:, :4, 3:]
    ]
    assert (fit.rate.value, fit.drift.value) == pytest.approx((slope[0], slope[2] - slope[1]), abs=1e-9)
    assert scaled.rate == pytest.approx(fit.rate, abs=1e-9)


def test_unequal_blocks_add_no_variance():
    draws = 1 + 0.01 * np.random.default_rng(0).normal(size=(1, 300))
    _, low, high = LogMeans(draws).each()
    assert (high - low)[0] == pytest.approx(2 * 1.96 * 0.01 / np.sqrt(300), rel=0.15)


@pytest.mark.parametrize("spread", [1e-3, 1e-8, 1e-12])
def test_an_interval_is_as_narrow_as_the_replicates_are_alike(spread):
    draws = 1e-30 * (1 + spread * np.random.default_rng(0).normal(size=(1, 200)))
    assert LogMeans(draws).combine(np.ones(1)).half == pytest.approx(1.96 * spread / np.sqrt(200), rel=0.15)


def test_replicates_that_never_vary_give_an_interval_of_no_width():
    rate = Fit(N, LogMeans(np.ones((7, 16)) / N[:, None]), False).rate
    assert rate == pytest.approx((1, 1, 1), abs=1e-12)


def test_an_unpaired_ratio_is_covered():
    rng = np.random.default_rng(0)
    ratios = (Ratio(rng.exponential(2, 300), rng.gamma(16, 1 / 16, 16), False) for _ in range(600))
    _, low, high = np.hstack([LogMeans([ratio]).each() for ratio in ratios])
    assert 0.92 <= np.mean((low <= 2) & (high >= 2)) <= 0.98


@pytest.mark.parametrize(("power", "moment"), [(5, 8), (9, 384)])
def test_intervals_of_means_and_rates_cover_nine_times_in_ten_however_long_the_tail(power, moment):
    rng, mean = np.random.default_rng(0), moment * np.sqrt(2 / np.pi)
    trials = [LogMeans(np.abs(rng.normal(size=(3, 200))) ** power, power) for _ in range(300)]
    _, low, high = np.hstack([means.each() for means in trials])
    rates = [Fit(N[:3], means, False).rate for means in trials]
    assert np.mean((low <= mean) & (mean <= high)) >= 0.9
    assert np.mean([rate.low <= 0 <= rate.high for rate in rates]) >= 0.9


def test_intervals_hold_where_rare_fits_make_the_tail_longer_than_alpha_says():
    # At α = 6, least squares has about the upper quantiles of |Z|^13.
    rng, mean = np.random.default_rng(0), 46_080 * np.sqrt(2 / np.pi)
    _, low, high = LogMeans(np.abs(rng.normal(size=(500, 200))) ** 13, tail_power=7).each()
    assert np.mean((low <= mean) & (mean <= high)) >= 0.9


def test_no_interval_leaves_the_range_of_a_risk():
    data = invented(lambda n: 0.002 * n**0, 0.05, {"replicates": 20})
    data["excess_risk"][..., 0] = 0.09
    means = analysed(data).sel(metric="excess_risk")
    # Always being wrong costs 1/2 here.
    assert (means.mean_low >= means.mean_value / 40).all() and (means.mean_high <= 0.5).all()
