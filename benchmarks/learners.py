"""Verdicts and intervals for rules of which nothing is known but their realised risks."""

from collections import Counter
from functools import partial
from itertools import cycle, product
from typing import Any

import numpy as np
import xarray as xr
from replicates import job_of
from timing import Rows

import fastrates
from fastrates.results.means import LogMeans, fittable, slope_weights
from fastrates.results.oracle import choose
from fastrates.results.precision import first_counts, next_counts

N = np.geomspace(250, 8000, 6).round()
LINE = {"family": "margin", "alpha": 1, "beta": 1, "d": 1, "n": N, "evaluation_points": 128}
TRIALS = 200
TAIL_SIZES = [250, 1000]
NONE = np.nan, np.nan
_CENTRED = np.log(N) - np.log(N).mean()
CURVES = {
    "2/3, the theory": N ** (-2 / 3),
    "1": 1 / N,
    "0.2 below the theory": N ** (0.2 - 2 / 3),
    "0": N**0,
    "2/3, falling by 0.2": N ** (-2 / 3) * np.exp(0.1 * _CENTRED**2 / np.ptp(_CENTRED)),
    "2/3, falling by 0.2 on the last step": N ** (-2 / 3) * np.r_[np.ones(5), 2**0.2],
}


class Stump:
    """The threshold with the fewest wrong labels. Its rate is 2/3."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        order = X[:, 0].argsort()
        self.cut = X[order[np.cumsum(y[order] - 0.5).argmin()], 0]

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X[:, 0] > self.cut


class Vote:
    """A vote of scale·n^power neighbours. Its rate is `power`, up to 2/3."""

    def __init__(self, power: float, scale: float = 1) -> None:
        self.power, self.scale = power, scale

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        order, self.k = X[:, 0].argsort(), int(self.scale * len(y) ** self.power) | 1
        self.switches = (X[order[: -self.k], 0] + X[order[self.k :], 0]) / 2
        self.ones = np.r_[0, y[order].cumsum()]

    def predict(self, X: np.ndarray) -> np.ndarray:
        first = self.switches.searchsorted(X[:, 0])
        return 2 * (self.ones[first + self.k] - self.ones[first]) > self.k


class LeastSquares:
    """Its rate is (1 + α)/2."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        design = np.c_[np.ones(len(X)), X]
        self.hat = np.linalg.solve(design.T @ design, design.T)
        self.coefficients = self.hat @ y

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.coefficients[0] + X @ self.coefficients[1:]


class LinearLeastSquares(LeastSquares):
    """The same rule with its weights, so that its conditional risk gives the truth."""

    def weights(self, X: np.ndarray) -> np.ndarray:
        return self.hat[0] + X @ self.hat[1:]


class Power:
    """X has the density (α/2)·|x|^(α − 1) on [−1, 1], and η = (1 + x)/2."""

    def __init__(self, alpha: float) -> None:
        self.alpha = alpha

    def sample_x(self, rng: np.random.Generator, n: int) -> np.ndarray:
        u = rng.uniform(-1, 1, (n, 1))
        return np.sign(u) * np.abs(u) ** (1 / self.alpha)

    def eta(self, X: np.ndarray) -> np.ndarray:
        return (1 + X[:, 0]) / 2


class PlacedPower(Power):
    def place(self, v: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.choice([-1, 1], len(v)) * v ** (1 / self.alpha)


def _verdict_on(template: xr.Dataset, risks: list[np.ndarray]) -> str:
    """That of a study like the template, had its replicates been these."""
    most = max(map(len, risks))
    padded = [np.r_[row, np.full(most - len(row), np.nan)] for row in risks]
    dataset = template.reindex(replicate=np.arange(most))
    dataset["excess_risk"] = dataset["excess_risk"].copy(
        data=np.reshape(padded, dataset["excess_risk"].shape)
    )
    return fastrates.fit_rates(dataset)["verdict"].item()


def _until_settled(draw: Any) -> list[np.ndarray]:
    """The replicates that `precision: verdict` asks for. `draw(i, count)` gives more at the size number i."""
    costs, risks = 1e-2 + 2e-6 * N, [np.empty(0)] * len(N)
    counts = first_counts(costs, 100_000, conditional=False)
    while counts != [len(row) for row in risks]:
        risks = [np.r_[row, draw(i, counts[i] - len(row))] for i, row in enumerate(risks)]
        counts = next_counts(N, risks, None, costs, 0.05, 100_000, False, theory=2 / 3)
    return risks


def _shares(draw: Any, template: xr.Dataset, trials: int) -> Rows:
    default = [[draw(i, 200) for i in range(len(N))] for _ in range(trials)]
    for effort, runs in ("200 replicates", default), ("verdict", [_until_settled(draw) for _ in default]):
        verdicts, fits = [_verdict_on(template, run) for run in runs], [sum(map(len, run)) for run in runs]
        cheap = np.mean((np.array(verdicts) == "agrees") & (np.array(fits) <= 25_000))
        shares = {verdict: count / trials for verdict, count in Counter(verdicts).most_common()}
        yield {"effort": effort, "median fits": int(np.median(fits)), "agrees in 25,000": cheap, **shares}


def _template() -> xr.Dataset:
    return fastrates.run(LINE | {"replicates": 2, "estimators": Stump}).sel(metric=["excess_risk"])


def chi_squared_verdicts() -> Rows:
    """The share of each verdict, for risks that are a curve times χ² with one degree of freedom."""
    template, rng = _template(), np.random.default_rng(0)
    for slope, curve in CURVES.items():

        def draw(i: int, count: int, curve: np.ndarray = curve) -> np.ndarray:
            return 1e-3 * curve[i] * rng.chisquare(1, count)

        yield from ({"slope": slope} | row for row in _shares(draw, template, TRIALS))


def learner_verdicts() -> Rows:
    """The same for real rules. Each trial resamples a pool of their replicates at each n.

    A right rule uses some 3,000 at each n. Its pool is far larger, or all trials would share the pool's
    noise.
    """
    rules = {
        "stump, 2/3": Stump,
        "vote, 2/3": Vote(2 / 3),
        "least squares, 1": LeastSquares,
        "vote, 0.467": Vote(0.467),
        "vote, 0": Vote(0, 51),
    }
    template, rng = _template(), np.random.default_rng(0)
    for name, rule in rules.items():
        study = LINE | {
            "replicates": 40_000 if "2/3" in name else 4000,
            "evaluation_points": 512,
            "estimators": rule,
        }
        pools = fastrates.run(study)["excess_risk"].values.reshape(len(N), -1)
        draw = partial(lambda pools, i, count: rng.choice(pools[i], count), pools)
        yield from ({"rule": name} | row for row in _shares(draw, template, TRIALS // 2))


def _coverage(risks: np.ndarray, truth: np.ndarray, alpha: float) -> dict[str, object]:
    """Over studies of 200 replicates. `risks` has a row for each of the sizes `TAIL_SIZES`."""
    weights, means, rates = slope_weights(np.log(TAIL_SIZES)), [], []
    for study in np.split(risks, risks.shape[1] // 200, axis=1):
        for row, exact in zip(study, truth, strict=True):
            means.append(LogMeans([row], 1 + alpha).each()[1:, 0] / exact if fittable([row])[0] else NONE)
        if fittable(study).all():
            rates.append(
                np.subtract(LogMeans(study, 1 + alpha).combine(weights)[1:], weights @ np.log(truth))
            )
    (low, high), (slowest, fastest) = np.transpose(means), np.transpose(rates or [NONE])
    return {
        "means with an interval": np.isfinite(low).mean(),
        "covered": np.sum((low <= 1) & (high >= 1)) / max(1, np.isfinite(low).sum()),
        "median high/low": np.nanmedian(high / low),
        "rates covered": np.mean((slowest <= 0) & (fastest >= 0)),
        "median ±": np.median(fastest - slowest) / 2,
    }


def heavy_tails() -> Rows:
    """The coverage and the width of default intervals, over 100 studies of least squares with d = α."""
    for alpha in (2, 4, 6, 8):
        study = {"family": "margin", "alpha": alpha, "beta": 1, "d": alpha, "n": TAIL_SIZES}
        exact = fastrates.run(study | {"estimators": LinearLeastSquares, "replicates": 100, "seed": 1})
        truth = exact["mean_value"].sel(metric="excess_risk").values.ravel()
        runs = fastrates.run(study | {"estimators": LeastSquares, "replicates": 20_000})
        yield {"α": alpha} | _coverage(runs["excess_risk"].values.reshape(2, -1), truth, alpha)


def heavy_tails_of_own_family() -> Rows:
    """The same on `Power`, over 100 studies. They share 200 sets of evaluation points, which are costly."""
    rng = np.random.default_rng(0)
    for family, alpha in product((Power, PlacedPower), (3, 5, 8)):
        risks, truth = [], []
        for n in TAIL_SIZES:
            job = job_of(family=family, alpha=alpha, n=n, estimators=LeastSquares)
            designs = [job.family.evaluation_design(rng, job.evaluation_points) for _ in range(200)]
            cuts = np.array([_least_squares_cut(Power(alpha), n, rng) for _ in range(200_000)])
            truth.append(np.mean(alpha * np.abs(cuts) ** (1 + alpha) / (2 + 2 * alpha)))
            pairs = zip(cuts[:20_000], cycle(designs), strict=False)
            risks.append(
                [weights @ (abs(X[:, 0]) * ((X[:, 0] > cut) != (X[:, 0] > 0))) for cut, (X, weights) in pairs]
            )
        yield {"family": family.__name__, "α": alpha} | _coverage(np.array(risks), np.array(truth), alpha)


def _least_squares_cut(family: Power, n: int, rng: np.random.Generator) -> float:
    x = family.sample_x(rng, n)[:, 0]
    y, centred = 2 * rng.random(n) < 1 + x, x - x.mean()
    return x.mean() + (0.5 - y.mean()) * (centred @ centred) / (centred @ y)


def oracle_coverage() -> Rows:
    """The share of an oracle's intervals that hold the best of five means, from 200 χ² replicates of each."""
    rng = np.random.default_rng(0)
    for step in (0, 0.03, 0.1, 0.3, 1):
        means, covered = 1 + step * np.arange(-2, 3) ** 2, []
        for _ in range(1000):
            choice = choose(risks := means[:, None] * rng.chisquare(1, (5, 200)))
            _, low, high = LogMeans([risks[choice.of_replicates, np.arange(200)]], excess=choice.gap).each()
            covered.append(low <= 1 <= high)
        yield {"second best over best": 1 + step, "covered": np.mean(covered)}


SECTIONS = [chi_squared_verdicts, learner_verdicts, heavy_tails, heavy_tails_of_own_family, oracle_coverage]
