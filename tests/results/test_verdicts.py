import re

import numpy as np
import pytest
from studying import dataset_of

from fastrates import compare_estimators, fit_rates
from fastrates.results.concentration import tail
from fastrates.results.evidence import Evidence
from fastrates.results.series import each_series

SIZES = [256, 1024, 4096, 16_384, 65_536]


@pytest.fixture(scope="module")
def linear():
    narrow = {"name": "local_polynomial", "label": "narrow", "bandwidth": {"scale": 1, "exponent": -0.5}}
    return dataset_of(
        alpha=[1, 2], n=SIZES, seed=[0, 1], replicates=400, estimators=["local_polynomial", narrow]
    )


def excess(dataset, **options):
    return fit_rates(dataset.sel(metric="excess_risk"), **options).iloc[0]


def invented(linear, mean, noise=0.1, **variables):
    """A dataset whose risks are noise about a given curve, with no prediction unless one is given."""
    data = linear.sel(estimator=["local_polynomial"], alpha=[1]).copy(deep=True)
    spread = np.random.default_rng(0).lognormal(0, noise, data.excess_risk.shape)
    data["excess_risk"] = (data.excess_risk * 0 + mean(data.n.astype(float))) * spread
    for name, value in ({"predicted_risk": np.nan} | variables).items():
        data[name] = data[name] * 0 + value
    return data


def test_the_theorys_tuning_agrees_and_a_narrow_bandwidth_is_slower(linear):
    table = fit_rates(linear).query("metric == 'excess_risk'")
    assert list(table.verdict) == ["agrees", "skipped", "slower", "skipped"]
    assert list(table.theory[::2]) == [0.8, 0.8]
    assert table.rate.iloc[2] == pytest.approx(0.5, abs=0.05)
    assert "margin needs" in table.reason.iloc[1]
    assert (table.iloc[0].n_min, table.iloc[0].n_max, table.iloc[0].replicates) == (256, 65_536, 800)


def test_degree_0_at_a_density_jump_is_slower():
    rule = {"name": "local_polynomial", "degree": 0, "bandwidth": {"scale": 1}}
    row = excess(
        dataset_of(family={"name": "margin", "positive_share": 0.75}, n=SIZES, replicates=60, estimators=rule)
    )
    assert row.verdict == "slower"
    assert "steadies at 0.4" in row.reason


def test_wide_windows_in_three_dimensions_are_preasymptotic():
    rule = {"name": "local_polynomial", "bandwidth": {"scale": 1}}
    row = excess(dataset_of(alpha=3, d=3, n=SIZES, replicates=200, estimators=rule))
    assert (row.verdict, row.regime) == ("preasymptotic", "super-fast")


def test_the_table_has_the_documented_columns_and_stands_in_the_dataset(linear):
    table = fit_rates(linear)
    assert ", ".join(table.columns) == (
        "study, family, estimator, alpha, beta, d, metric, model, rate, rate_low, rate_high, drift, theory, "
        "regime, verdict, reason, n_min, n_max, replicates"
    )
    row = table.query("estimator == 'narrow' and alpha == 1 and metric == 'l1_error'").iloc[0]
    assert linear.rate.sel(estimator="narrow", alpha=1, metric="l1_error").item() == row.rate


def test_any_selection_can_be_refitted(linear):
    part = linear.sel(estimator="narrow", alpha=1, beta=2, d=1, seed=1, n=[65_536, 1024, 4096])
    row, mean = excess(part), part.excess_risk.mean("replicate")
    assert row.rate == pytest.approx(-np.polyfit(np.log(part.n), np.log(mean), 1)[0])
    assert (row.estimator, row.n_min, row.replicates) == ("narrow", 1024, 400)
    assert fit_rates(linear.sel(metric="l1_error")).regime[0] == "fast"
    assert excess(linear.sel(n=[256, 1024])).verdict == "inconclusive"
    with pytest.raises(ValueError, match="no n left"):
        fit_rates(linear.sel(n=slice(1e9, None)).isel(n=[]))


@pytest.mark.parametrize(
    ("mean", "noise", "verdict", "advice"),
    [
        (lambda n: n**-0.84, 0.1, "agrees", "within 0.800 ± 0.05"),
        (lambda n: n**-0.9, 0.1, "faster", "an upper bound allows"),
        (lambda n: n**-0.6, 0.1, "slower", "no drift"),
        (lambda n: n**-0.8 + 30 * n**-1.3, 0.1, "preasymptotic", "reaches it from about n ="),
        (lambda n: n**-0.8 + 0.1 * n**-0.3, 0.1, "slower", "no drift toward"),
        (lambda n: 1 / (n**0.8 + 30 * n**0.3), 0.1, "preasymptotic", "below 0.800 ± 0.05, but it drifts"),
        (lambda n: n**-0.5 * np.exp(-0.002 * np.log(n) ** 2), 0.02, "slower", "too slowly"),
        (lambda n: n**-2.3 + 6e-8 * n**-0.3, 0.1, "faster", "through the theory and out again"),
        (lambda n: n**-0.6 * np.exp(-0.001 * np.log(n) ** 2), 0.7, "slower", "no drift"),
        (lambda n: n**-0.8 * np.exp(0.04 * np.log(n / 4096) ** 2), 0.1, "agrees", "far from straight"),
        (lambda n: n**-0.85, 1, "inconclusive", "more seeds"),
        (lambda n: n**-0.8 * (n < 5e4), 0.1, "inconclusive", "n = 65536 has 0"),
    ],
)
def test_each_verdict_comes_with_what_would_settle_it(linear, mean, noise, verdict, advice):
    row = excess(invented(linear, mean, noise))
    assert row.verdict == verdict
    assert advice in row.reason


@pytest.mark.parametrize(
    ("factor", "verdict"), [(0.8, "preasymptotic"), (1.3, "preasymptotic"), (0.7, "slower"), (1.4, "slower")]
)
def test_a_prediction_excuses_a_miss_only_if_it_tracks_within_a_quarter(linear, factor, verdict):
    assert (
        excess(invented(linear, lambda n: factor * n**-0.6, predicted_risk=linear.n**-0.6)).verdict == verdict
    )


def test_a_drift_within_the_noise_excuses_nothing(linear):
    data = invented(linear, lambda n: n**0, noise=1)
    # The means lie exactly on a slightly bent curve, and the replicates keep their spread.
    curve = data.n**-0.7 * np.exp(-0.005 * np.log(data.n / 4096) ** 2)
    data["excess_risk"] = data.excess_risk * curve / data.excess_risk.mean(["seed", "replicate"])
    drift = Evidence(next(each_series(data)), "excess_risk", 0.05, False).fit.drift
    assert drift.low < 0 < drift.value
    assert (excess(data).verdict, "shows no drift" in excess(data).reason) == ("slower", True)


def test_a_slope_that_agrees_by_accident_says_so(linear):
    assert (
        "the predicted slope goes on to 0.00"
        in excess(invented(linear, lambda n: n**-0.8, extrapolated_risk=1e-4)).reason
    )
    assert "may not fall at all" in excess(invented(linear, lambda n: n * 0 + 1, exponent=0.02)).reason


def test_following_the_advice_on_seeds_usually_settles_a_row(linear):
    data, settled = invented(linear, lambda n: n**-0.8).isel(seed=[0], replicate=slice(40)), []
    rng = np.random.default_rng(0)

    def with_seeds(seeds):
        grown = data.reindex(seed=range(seeds), method="nearest")
        return grown.assign(excess_risk=grown.excess_risk * rng.exponential(1, grown.excess_risk.shape))

    while len(settled) < 30:
        if advice := re.search(r"about (\d+) more", excess(with_seeds(1)).reason):
            assert int(advice[1]) < 100
            settled.append(excess(with_seeds(1 + int(advice[1]))).verdict == "agrees")
    assert np.mean(settled) >= 0.9


def test_the_tolerance_and_frequent_fallbacks_are_respected(linear):
    row = excess(invented(linear, lambda n: n**-0.9, fallback_share=0.4), tolerance=0.2)
    assert row.verdict == "agrees"
    assert "40% of the fits fell back" in row.reason


def test_an_exponential_rate_must_beat_a_power_law(linear):
    fast, slow = (
        excess(invented(linear, f, exponent=np.inf)) for f in (lambda n: np.exp(-n / 5000), lambda n: 1 / n)
    )
    assert (fast.verdict, fast.model, fast.rate) == ("agrees", "exponential", pytest.approx(2e-4, rel=0.01))
    assert np.isnan(fast.theory)
    assert slow.verdict == "slower"
    # Here the exponential fits a little better, but within the noise.
    between = invented(linear, lambda n: np.exp(-n / 60_000) * n**-0.165, noise=1.5, exponent=np.inf)
    evidence = Evidence(next(each_series(between)), "excess_risk", 0.05, False)
    assert 0.5 < evidence.fit.exponential_wins() < 0.95
    assert "of the resamples, so more seeds" in excess(between).reason
    assert "resamples" not in fast.reason


def test_a_size_with_only_zeros_gives_an_upper_bound():
    data = dataset_of(
        family="gap", alpha="inf", beta=1, n=[50, 200, 400, 700, 20_000], replicates=1500
    ).squeeze()
    row = excess(data)
    assert (row.verdict, row.regime, row.n_max) == ("agrees", "exponential", 700)
    assert "only zeros at n = 20000" in row.reason
    np.testing.assert_allclose(data.risk_upper_bound, [np.nan] * 4 + [3 / 1500], rtol=0.01)


def test_expect_replaces_the_exponent():
    data = dataset_of(estimators={"name": "knn", "expect": "beta/(d+3)"})
    assert data.theory.sel(metric="excess_risk").item() == 0.5
    assert data.verdict.sel(metric="l1_error").item() == "no_theory"


def test_estimators_are_compared_as_a_ratio_of_mean_risks(linear):
    pairs, mean = (
        compare_estimators(linear),
        linear.excess_risk.sel(alpha=1).mean(["seed", "replicate"]).squeeze(),
    )
    np.testing.assert_allclose(pairs.ratio, mean[1] / mean[0])
    assert (pairs.ratio_low > 1).all()
    assert set(zip(pairs.estimator, pairs.baseline, strict=True)) == {("narrow", "local_polynomial")}


def test_the_tails_fall_together_and_the_risk_moves_inward_like_the_root_of_a_n(linear):
    data = linear.sel(estimator="local_polynomial", alpha=1).squeeze()
    # The error is normal with variance 0.3/a_n, so C₂ lies within 3 standard errors of what that gives.
    normal = 0.3 * np.random.default_rng(0).normal(size=(200, data.pointwise_error.size)) ** 2
    slopes = [-np.polyfit(z[p <= 0.5], np.log(p[p <= 0.5]), 1)[0] for z, p in map(tail, normal)]
    assert data.concentration_c2.item() == pytest.approx(np.mean(slopes), abs=3 * np.std(slopes))
    assert 1 <= data.concentration_c1.item() < 1.5
    assert linear.concentration_c2.sel(estimator="narrow", alpha=1).isnull().all()
    scaled = (data.a_n * data.pointwise_error**2).mean(["seed", "replicate"])
    np.testing.assert_allclose(scaled, 0.3, rtol=3 * np.sqrt(2 / 800))
    np.testing.assert_allclose(data.shell_risk.sum("shell"), data.excess_risk.mean("replicate"))
    depth = (data.shell_risk * data.shell).sum(["seed", "shell"]) / data.shell_risk.sum(["seed", "shell"])
    assert np.polyfit(np.log2(data.a_n), depth, 1)[0] == pytest.approx(0.5, abs=0.05)


def test_partition_is_exponential_across_a_gap():
    data = dataset_of(
        family="gap", alpha="inf", n=[400, 1000, 2000, 3000], replicates=2000, estimators="partition"
    )
    assert (excess(data).verdict, data.tuning.values.flat[0]) == ("agrees", "width=0.3")


def test_guessing_stands_at_chance_whatever_its_slope():
    guess = {"name": "sklearn.dummy:DummyClassifier", "params": {"strategy": "constant", "constant": 1}}
    data = dataset_of(
        family="hypercube", alpha=0, beta=1, n=[512, 2048, 8192], replicates=150, estimators=guess
    )
    np.testing.assert_allclose(data.position.squeeze(), 1, atol=0.15)
    assert f"it stands at {data.position.mean():.2f} from the floor" in excess(data).reason
