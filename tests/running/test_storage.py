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
from fastrates.execution.tasks import Task, missing
from fastrates.results.dataset import assemble
from fastrates.storage.archive import write_results
from fastrates.storage.blocks import Block, read_block
from fastrates.storage.output import Output
from fastrates.storage.store import Store, listing

FORMAT_1 = Path(__file__).with_name("format-1.zip")


def block(start, stop, level=0.0, failed=()):
    values = np.arange(start, stop, dtype=float)[:, None] + level
    values[[index - start for index in failed]] = np.nan
    return Block(start, ["excess_risk"], values, dict.fromkeys(failed, "no"))


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    output, job = Output(tmp_path_factory.mktemp("stores")), job_of(replicates=3)
    Store(output).write(job, block(0, 3))
    (path,) = output.stores.iterdir()
    return output, job, path, path.read_bytes()


def test_a_block_is_plain_zarr(stored):
    _, _, path, content = stored
    path.write_bytes(content)
    array = zarr.open_array(zarr.storage.ZipStore(path, mode="r"), mode="r")
    assert (array[:, 0].tolist(), array.attrs["columns"]) == ([0, 1, 2], ["excess_risk"])


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 8))
def test_a_damaged_block_gives_its_numbers_or_nothing(stored, where, bit):
    """Bit 8 stands for cutting the file short."""
    output, job, path, content = stored
    at, damaged = int(where * len(content)), bytearray(content)
    damaged[at:] = b"" if bit == 8 else bytes([content[at] ^ 1 << bit]) + content[at + 1 :]
    path.write_bytes(damaged)
    read = [part.values[:, 0].tolist() for part in Store(output).read(job, 3)]
    assert read == [[0, 1, 2]] * len(Store(output).current(job))


def test_a_block_without_its_chunk_or_under_another_key_counts_for_nothing(stored):
    output, job, path, content = stored
    other = job_of(seed=1)
    (copy := path.with_name(path.name.replace(job.key, other.key))).write_bytes(content)
    with ZipFile(copy) as whole, ZipFile(path, "w") as hollow:
        hollow.writestr("zarr.json", whole.read("zarr.json"))
    assert (Store(output).current(job), Store(output).current(other)) == ({}, {})


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(1, 6), st.sets(st.integers(0, 5))), max_size=4))
def test_any_overlapping_blocks_read_and_merge_to_their_sound_replicates(tmp_path_factory, spans):
    store, job, expected = Store(Output(tmp_path_factory.mktemp("blocks"))), job_of(), {}
    for start, length, offsets in spans:
        failed = [start + offset for offset in offsets if offset < length]
        store.write(job, block(start, start + length, failed=failed))
        expected |= {i: expected.get(i, False) or i not in failed for i in range(start, start + length)}
    for _ in range(2):
        parts = list(Store(store.output).read(job, 15))
        found = {
            i: value == i
            for part in parts
            for i, value in zip(part.replicates, part.values[:, 0], strict=True)
        }
        assert found == {i: sound for i, sound in expected.items() if i < 15}
        assert {i for part in parts for i in part.failures} == {i for i, sound in found.items() if not sound}
        gaps = missing([Task(job, range(2, 15), 1)], Store(store.output))
        assert [i for gap in gaps for i in gap.replicates] == [i for i in range(2, 15) if not expected.get(i)]
        store.merge(job)
    assert len(listing(store.output)) == sum(i - 1 not in expected for i in expected)


def test_the_dataset_has_the_same_bits_wherever_the_blocks_were_cut(tmp_path):
    grid, store = grid_of(replicates=40, estimators="erm"), Store(Output(tmp_path / "cut"))
    whole = fill(grid, Output(tmp_path))
    (stored,) = Store(Output(tmp_path)).read(grid.jobs[0], 40)
    for part in (range(7), range(7, 29), range(29, 40)):
        store.write(grid.jobs[0], stored.part(part))
    assert assemble(grid, store).equals(whole)


def test_a_reader_follows_a_merge_by_another_process(tmp_path):
    writer, reader, job = Store(Output(tmp_path)), Store(Output(tmp_path)), job_of()
    for start in (0, 2, 4):
        writer.write(job, block(start, start + 2))
    parts = reader.read(job, 6)
    first = next(parts)
    writer.merge(job)
    assert np.concatenate([part.values[:, 0] for part in (first, *parts)]).tolist() == list(range(6))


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
    assert (data.attrs["format_version"], json.loads(data.attrs["study"])["tolerance"]) == (3, 0.05)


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
    monkeypatch.setattr("fastrates.storage.blocks.FORMAT_VERSION", 7)
    Store(output := Output(results.parent)).write(job := job_of(), block(0, 1))
    with pytest.raises(NewerFormat, match="format version 7"):
        Store(output).current(job)


def test_unfinished_jobs_are_marked_and_left_out_of_the_fit(tmp_path):
    fill(grid_of(n=[100, 200, 400]), Output(tmp_path))
    data = assemble(grid_of(n=[100, 200, 400, 800]), Store(Output(tmp_path)))
    assert (data.attrs["partial"], list(data.status.values.flat)) == (1, ["done"] * 3 + ["pending"])
    assert set(data.n_max.values.flat) == {400}
    assert "only 3 of its 4 jobs" in data.reason.values.flat[0]


def test_results_of_format_1_still_open_whole(tmp_path):
    """The archive was written by the first release. Never write it again."""
    shutil.unpack_archive(FORMAT_1, tmp_path)
    data = open_results(tmp_path / "results/tiny")
    np.testing.assert_allclose(fit_rates(data).rate, data.rate.values.ravel())
    blocks = [read_block(path) for path in (tmp_path / "results/_jobs").iterdir()]
    jobs = [part.values for part in blocks if part.columns[0] == "excess_risk"]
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
    output = Output(Path("out"))
    folders = [output.study(name) for name in [*names, "..", "../x", "_jobs", "report.html", "%2E.", "{x}"]]
    assert {folder.parent for folder in folders} == {output.root}
    assert (
        len({*folders, output.stores, output.root / "report.html"})
        == len({*names, "..", "../x", "_jobs", "report.html", "%2E.", "{x}"}) + 2
    )
    assert all(len(folder.name.encode()) <= 255 and not folder.name.startswith(".") for folder in folders)
