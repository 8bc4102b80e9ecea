import numpy as np
import pytest
from invented import excess, invented, values_of

from fastrates.results.selfcheck import choose_basis

# Each has mean 1.
RATIOS = {
    "chi-squared": lambda rng, size: rng.normal(size=size) ** 2,
    "ninth power of a half normal": lambda rng, size: rng.normal(size=size).clip(0) ** 9 / 153.19,
    "one mistake in 300": lambda rng, size: 300 * rng.exponential(1, size) * (rng.random(size) < 1 / 300),
    "lognormal": lambda rng, size: rng.lognormal(-2, 2, size),
    "Pareto": lambda rng, size: 0.5 * rng.pareto(1.5, size),
}


def passes(rng, ratios, replicates, factor=1.0):
    conditional = 1e-4 * rng.lognormal(0, 0.1, (5, replicates))
    return choose_basis(factor * conditional * ratios(rng, conditional.shape), conditional).conditional


@pytest.mark.parametrize("ratios", RATIOS.values(), ids=RATIOS)
def test_heavy_tails_and_zeros_raise_no_alarm(ratios):
    rng = np.random.default_rng(0)
    assert all(passes(rng, ratios, replicates) for replicates in (8, 16, 200, 3000) for _ in range(60))


@pytest.mark.parametrize(
    ("replicates", "factor"), [(16, 6), (200, 2), (200, 0.2), (3000, 1.15), (3000, 0.75)]
)
def test_a_real_fault_is_caught(replicates, factor):
    rng = np.random.default_rng(0)
    assert not any(passes(rng, RATIOS["chi-squared"], replicates, factor) for _ in range(20))


def test_zeros_refute_only_a_risk_that_would_have_shown():
    zeros, one = np.zeros((1, 1000)), np.eye(1, 1000)
    assert choose_basis(zeros, zeros + 1e-30).conditional
    assert choose_basis(zeros, zeros).conditional
    assert not choose_basis(zeros, zeros + 0.1).conditional
    assert not choose_basis(1e-3 * one, zeros + 1e-30).conditional


def test_rates_use_the_conditional_risk_unless_it_fails_the_check():
    data = invented(lambda n: n**-0.8, noise=1)
    sound = excess(data.assign(conditional_risk=data.excess_risk * 0 + data.n**-0.8))
    assert (sound.basis, sound.rate_low) == ("conditional", pytest.approx(0.8, abs=1e-9))
    faulty = excess(data.assign(conditional_risk=data.excess_risk * 0 + data.n**-0.8 / 2))
    assert (faulty.basis, faulty.rate) == ("realised", excess(data).rate)
    assert values_of(faulty, "self_check")["ratio"] == pytest.approx(2, rel=0.2)


@pytest.mark.parametrize(("error", "widened"), [(1e-6, False), (1e-2, True)])
def test_an_approximation_error_is_never_the_larger_part_of_an_interval_unnoticed(error, widened):
    data = invented(lambda n: n**-0.8)
    row = excess(data.assign(conditional_risk=data.excess_risk, conditional_error=error * data.excess_risk))
    assert ("approximation" in row.codes, row.rate_high - row.rate > 0.004) == (widened, widened)


@pytest.mark.parametrize(("sigma", "trusted"), [(1, True), (2.5, False)])
def test_an_interval_is_not_trusted_where_a_few_replicates_carry_the_mean(sigma, trusted):
    data = invented(lambda n: 1e-25 * n**-0.8, noise=sigma)
    row = excess(data.assign(conditional_risk=data.excess_risk, excess_risk=0 * data.excess_risk))
    assert (row.basis, "cannot be trusted" not in row.reason) == ("conditional", trusted)


@pytest.mark.parametrize("count", [1500, 3000])
def test_one_rare_mistake_among_unequal_blocks_is_no_mismatch(count):
    realised = np.zeros(count)
    realised[7] = 0.01
    assert choose_basis([realised], [np.full(count, 0.01 / count / 20)]).conditional
