"""The dataset, from a store whose numbers are made up so that each one's place can be checked."""

import pickle
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
import xarray as xr
from studying import grid_of

from fastrates import compare_estimators, fit_rates, open_results
from fastrates.results.analysis import analysed
from fastrates.results.dataset import assemble
from fastrates.results.pairs import compare_rates
from fastrates.results.risks import risk_table
from fastrates.results.series import AllSeries
from fastrates.simulation.measurement import SHELLS, columns
from fastrates.storage.blocks import Block
from fastrates.variables import LANDMARKS, RESERVED, VARIABLES

SWEPT = {
    "n": [100, 400],
    "seed": [0, 1],
    "replicates": 12,
    "points": [0.3, 0.5],
    "sweep": {"k": [1, 3, 9], "a": [0.25, 0.5]},
    "family": {"name": "margin", "amplitude": "a"},
    "estimators": [{"name": "knn", "k": "k", "oracle": "k"}, "erm"],
}
CELL = {"alpha": 1, "beta": 2, "d": 1}


class MadeUp:
    """Blocks of five replicates, with their columns in reverse order."""

    def __init__(self, failing=(), missing=(), warned=()):
        self.failing, self.missing, self.warned, self.reads = failing, missing, warned, []

    def read(self, job, count):
        self.reads.append(job.key)
        names = [name for name in columns(job) if not name.startswith("conditional")][::-1]
        risks = np.random.default_rng(int(job.key, 16)).random(count) / job.family.n
        shares = [
            1 / SHELLS if "shell" in name else -1 if name == "pointwise_error_1" else 1 for name in names
        ]
        values = np.outer(risks, shares)
        values[list(self.failing)] = np.nan
        for start in set(range(0, count, 5)) - set(self.missing):
            failures = {number: "ValueError: no" for number in self.failing if start <= number < start + 5}
            warned = {number: "slow" for number in self.warned if start <= number < start + 5}
            yield Block(start, names, values[start : start + 5], failures, warned=warned)

    def curve(self, curve):
        return np.ones(len(curve.fits))


@pytest.fixture(scope="module")
def swept():
    return assemble(grid_of(**SWEPT), MadeUp())


def test_each_job_lands_at_its_labels_and_each_column_under_its_name(swept):
    for row in grid_of(**SWEPT).rows:
        for job in row.jobs:
            found = swept.sel(estimator=row.label, n=job.family.n, seed=job.seed, **row.cell)
            risks = np.random.default_rng(int(job.key, 16)).random(12) / job.family.n
            np.testing.assert_array_equal(found.excess_risk, risks)
            np.testing.assert_array_equal(found.pointwise_error.T, [risks, -risks])
            assert found.bayes_risk == pytest.approx(0.5 - row.cell["a"] / 2)
    assert swept.conditional_risk.isnull().all()
    assert (swept.attrs["partial"], set(swept.status.values.flat)) == (0, {"done"})


def test_a_row_that_ignores_a_name_is_read_once_and_marked_as_repeated(swept):
    assert swept.depends_on.values.tolist() == ["k a", "a", "a"]
    assert swept.repeats.sel(CELL).sel(a=0.5).values.tolist() == [[False] * 3, *[[False, True, True]] * 2]
    assemble(grid_of(**SWEPT | {"estimators": [{"name": "knn", "k": "k"}, "erm"]}), store := MadeUp())
    assert len(store.reads) == len(set(store.reads)) == 4 * (6 + 2)


def test_an_oracle_takes_all_of_a_replicate_from_one_candidate(swept):
    oracle, candidates = swept.sel(estimator="knn (oracle k)", k=1, drop=True), swept.sel(estimator="knn")
    taken = candidates.excess_risk == oracle.excess_risk
    assert (taken.sum("k") == 1).all()
    assert taken.any("replicate").sum("k").max() > 1
    for name in ("l1_error", "pointwise_error"):
        np.testing.assert_array_equal(candidates[name].where(taken).sum("k"), oracle[name])
    np.testing.assert_allclose(oracle.shell_risk.sum("shell"), oracle.excess_risk.mean("replicate"))
    best = candidates.excess_risk.mean(["seed", "replicate"]).idxmin("k")
    np.testing.assert_array_equal(oracle.oracle_choice, best)
    np.testing.assert_array_equal(oracle.oracle_edge, (best == 9) * 1 - (best == 1))


def test_an_oracle_chooses_on_the_conditional_risk():
    class Misleading(MadeUp):
        def read(self, job, count):
            risks = np.full((count, 2), [job.rule.k, 1 / job.rule.k]) / 20
            yield Block(0, ["excess_risk", "conditional_risk"], risks)

    grid = grid_of(sweep={"k": [1, 3]}, estimators={"name": "knn", "k": "k", "oracle": "k"})
    oracle = assemble(grid, Misleading()).sel(estimator="knn (oracle k)")
    assert (oracle.oracle_choice == 3).all()
    assert (oracle.excess_risk == 3 / 20).all()


def test_failures_and_warnings_are_counted_and_leave_the_study_complete():
    found = assemble(grid_of(**SWEPT), MadeUp(failing=[2, 11], warned=[0, 1, 7]))
    assert (found.attrs["partial"], set(found.status.values.flat)) == (0, {"done"})
    assert (found.failures == 2).all()
    assert (found.excess_risk.count("replicate") == 10).all()
    assert (found.warnings.sel(estimator="erm") == 3).all()
    assert (set(found.failure.values.flat), set(found.warning.values.flat)) == ({"ValueError: no"}, {"slow"})
    np.testing.assert_allclose(found.shell_risk.sum("shell"), found.excess_risk.mean("replicate"))


def test_a_job_with_nothing_but_failures_has_failed():
    found = assemble(grid_of(), MadeUp(failing=range(20)))
    assert (found.attrs["partial"], found.status.item(), found.failures.item()) == (0, "failed", 20)


def test_a_gap_leaves_its_job_pending_and_the_oracle_waiting():
    found = assemble(grid_of(**SWEPT), MadeUp(missing=[5]))
    assert (found.attrs["partial"], set(found.status.values.flat)) == (1, {"pending"})
    counts = found.excess_risk.count("replicate")
    assert [set(row.flat) for row in counts.values] == [{7}, {0}, {7}]


def test_jobs_may_differ_in_their_replicates_and_an_oracle_uses_those_that_all_have():
    grid = grid_of(**SWEPT)
    counts = {job.key: 4 + getattr(job.rule, "k", 0) + job.family.n // 100 for job in grid.jobs}
    found = assemble(grid, MadeUp(), counts)
    assert (found.sizes["replicate"], found.attrs["partial"]) == (17, 0)
    assert (found.excess_risk.count("replicate") == found.wanted).all()
    assert found.wanted.sel(CELL).sel(k=3, a=0.5, seed=0).values.tolist() == [[8, 11], [6, 9], [5, 8]]


def test_a_large_study_is_lazy_and_otherwise_the_same(swept, monkeypatch, tmp_path):
    monkeypatch.setattr("fastrates.results.gathering.IN_MEMORY", 0)
    monkeypatch.setattr("fastrates.results.spool.IN_MEMORY", 1)
    monkeypatch.setattr("fastrates.results.spool.CHUNK", 100)
    lazy = assemble(grid_of(**SWEPT), MadeUp(), scratch=tmp_path)
    assert lazy.excess_risk.chunks and not swept.excess_risk.chunks
    assert not list(tmp_path.iterdir())
    xr.testing.assert_identical(lazy, swept)
    part = {"estimator": 1, "n": [1, 0], "replicate": slice(3, 7)}
    xr.testing.assert_identical(
        pickle.loads(pickle.dumps(lazy.pointwise_error))[part], swept.pointwise_error[part]
    )


def test_a_skipped_cell_says_why_for_every_estimator():
    found = assemble(grid_of(**SWEPT | {"alpha": [0, 1], "seed": 0}), MadeUp())
    assert all(status.startswith("skipped: margin needs") for status in found.status.sel(alpha=0).values.flat)
    assert found.attrs["partial"] == 0


def test_no_swept_name_can_be_that_of_a_variable_or_a_column(swept):
    tables = fit_rates(swept), risk_table(swept), compare_estimators(swept), compare_rates(swept)
    names = {*swept.variables, *LANDMARKS, *(column for table in tables for column in table)}
    assert names - RESERVED == {*CELL, "n", *SWEPT["sweep"]}


def test_a_dataset_of_format_1_reads_as_if_it_had_every_later_variable(tmp_path):
    ZipFile(Path(__file__).parents[1] / "running/format-1.zip").extractall(tmp_path)
    old = open_results(tmp_path / "results/tiny")
    for part in (old, old.isel(d=0, n=0)):
        for series in AllSeries(analysed(part)):
            for name, variable in VARIABLES.items():
                assert np.shape(series[name]) == tuple(len(series[dim]) for dim in variable.dims)
            assert (series["wanted"] == np.isfinite(series["excess_risk"]).sum(axis=-1)).all()
    np.testing.assert_allclose(fit_rates(old).rate, old.rate.values.ravel(), rtol=1e-6)
