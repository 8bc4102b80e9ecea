import json
import shutil
import warnings
from itertools import count
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
import xarray as xr
import zarr
from hypothesis import given
from hypothesis import strategies as st
from studying import fill, grid_of, job_of

from fastrates import fit_rates, open_results
from fastrates.errors import DamagedResults, NewerFormat
from fastrates.results.dataset import assemble
from fastrates.simulation.graph import compute
from fastrates.storage import store
from fastrates.storage.archive import write_results
from fastrates.storage.output import Output

FORMAT_1 = Path(__file__).with_name("format-1.zip")


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    layout, job = Output(tmp_path_factory.mktemp("stores")), job_of(replicates=3)
    store.write_store(layout, job, values := compute(job))
    return layout, job, values, layout.store(job.key).read_bytes()


def test_a_job_store_is_plain_zarr(stored):
    layout, job, values, content = stored
    layout.store(job.key).write_bytes(content)
    array = zarr.open_array(zarr.storage.ZipStore(layout.store(job.key), mode="r"), mode="r")
    np.testing.assert_array_equal(array[:], values)
    assert array.attrs["columns"][0] == "excess_risk"


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 8))
def test_a_damaged_store_gives_its_numbers_or_nothing(stored, where, bit):
    """Bit 8 stands for cutting the file short."""
    layout, job, values, content = stored
    at, damaged = int(where * len(content)), bytearray(content)
    damaged[at:] = b"" if bit == 8 else bytes([content[at] ^ 1 << bit]) + content[at + 1 :]
    layout.store(job.key).write_bytes(damaged)
    (read,) = store.read_stores(layout, [job.key])
    assert store.is_finished(layout, job.key) == (read is not None)
    assert read is None or np.array_equal(read, values, equal_nan=True)


def test_a_store_without_its_chunk_or_under_another_key_is_not_finished(stored):
    layout, job, _, content = stored
    layout.store("other").write_bytes(content)
    with ZipFile(layout.store("other")) as whole, ZipFile(layout.store(job.key), "w") as hollow:
        hollow.writestr("zarr.json", whole.read("zarr.json"))
    assert not store.is_finished(layout, "other")
    assert not store.is_finished(layout, job.key)


@pytest.fixture
def results(tmp_path):
    grid = grid_of(
        family="hypercube", alpha=[0.5, 2], beta=1, n=[100, 200], replicates=8, estimators=["erm", "knn"]
    )
    write_results(fill(grid, Output(tmp_path)), tmp_path / "results.zarr")
    return tmp_path / "results.zarr"


def test_plain_xarray_opens_the_results_without_warnings_and_every_nan_has_a_reason(results):
    with warnings.catch_warnings(action="error"):
        data = xr.open_zarr(results).load()
    assert data.excess_risk.dims == ("estimator", "alpha", "beta", "d", "n", "seed", "replicate")
    assert (data.status == "done").equals(data.l1_error.notnull().all("replicate"))
    assert data.status.sel(alpha=2).values.flat[0] == "skipped: hypercube needs alpha*beta <= d"
    assert (data.attrs["format_version"], json.loads(data.attrs["study"])["tolerance"]) == (1, 0.05)


def test_opened_results_can_be_masked_like_any_dataset(results):
    data = open_results(results)
    assert list(data.where(data.n > 100, drop=True).n) == [200]


def test_a_lost_chunk_is_an_error_and_not_a_nan(results):
    next((results / "excess_risk").glob("0*")).unlink()
    with pytest.raises(DamagedResults, match="fastrates run"):
        open_results(results.parent)


def test_a_failed_write_leaves_the_previous_results(results):
    before = open_results(results)
    with pytest.raises(TypeError):
        write_results(before.assign_attrs(broken=object()), results)
    assert open_results(results).identical(before)
    assert sorted(path.name for path in results.parent.iterdir()) == ["_jobs", "results.zarr"]


def test_a_failed_swap_puts_the_previous_results_back(results, monkeypatch):
    before, rename, calls = open_results(results), Path.rename, count()

    def second_fails(path, target):
        if next(calls) == 1:
            raise OSError("no space left")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", second_fails)
    with pytest.raises(OSError, match="no space left"):
        write_results(before.assign_attrs(partial=1), results)
    assert open_results(results).identical(before)


def test_a_newer_format_is_refused_by_name(results, monkeypatch):
    write_results(open_results(results).assign_attrs(format_version=7), results)
    with pytest.raises(NewerFormat, match="format version 7"):
        open_results(results)
    monkeypatch.setattr(store, "FORMAT_VERSION", 7)
    store.write_store(layout := Output(results.parent), job := job_of(replicates=1), compute(job))
    with pytest.raises(NewerFormat, match="format version 7"):
        store.is_finished(layout, job.key)


def test_unfinished_jobs_are_marked_and_left_out_of_the_fit(tmp_path):
    fill(grid_of(n=[100, 200, 400]), Output(tmp_path))
    data = assemble(grid_of(n=[100, 200, 400, 800]), store.Store(Output(tmp_path)))
    assert (data.attrs["partial"], list(data.status.values.flat)) == (1, ["done"] * 3 + ["pending"])
    assert set(data.n_max.values.flat) == {400}
    assert "partial, from 3 of 4 jobs" in data.reason.values.flat[0]


def test_results_of_format_1_still_open_whole(tmp_path):
    """The archive was written by the first release. Never write it again."""
    shutil.unpack_archive(FORMAT_1, tmp_path)
    data, layout = open_results(tmp_path / "results/tiny"), Output(tmp_path / "results")
    np.testing.assert_allclose(fit_rates(data).rate, data.rate.values.ravel())
    jobs = [values for values in store.read_stores(layout, sorted(layout.stored_keys())) if values.ndim == 2]
    assert sorted(values[:, 0].sum() for values in jobs) == pytest.approx(
        sorted(data.excess_risk.sum("replicate").values.flat)
    )
    assert len(jobs) == 3


@given(
    st.lists(
        st.text(st.characters(min_codepoint=32, codec="utf-8"), min_size=1, max_size=80),
        unique=True,
        min_size=2,
        max_size=2,
    )
)
def test_a_study_name_gives_one_folder_of_its_own(names):
    layout = Output(Path("out"))
    folders = [layout.study(name) for name in [*names, "..", "../x", "_jobs", "report.html", "%2E.", "{x}"]]
    assert {folder.parent for folder in folders} == {layout.root}
    assert (
        len({*folders, layout.stores, layout.page})
        == len({*names, "..", "../x", "_jobs", "report.html", "%2E.", "{x}"}) + 2
    )
    assert all(len(folder.name.encode()) <= 255 and not folder.name.startswith(".") for folder in folders)
