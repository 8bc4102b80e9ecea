"""Compiled code in fresh processes, each with a cache of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fastrates

SCRIPT = """
import numpy as np
from fastrates.smoothing import lanes, summand, terms

add = terms.point_summation(summand.Summand(1, 0, "gaussian", True, 1, False))
table, sums, zero = np.tile(np.linspace(0, 1, 48), (2, 1)), np.zeros((1, 2)), np.arange(1)
add(table, np.zeros((1, 1)), np.array([0.3]), np.array([[0, 37]]), zero, zero + 1, zero, sums)
print(sums[0, 0] / np.exp(-((table[0, :37] / 0.3) ** 2) / 2).sum(), len(add.stats.cache_hits), lanes.WIDTH)
"""

EDIT = """
import pathlib
import numpy as np
from fastrates.smoothing import terms, tiles, window

source = pathlib.Path(window.__file__)
source.write_text(source.read_text() + "UNIT_BALL = 9.0\\n")
summand = terms.Summand(1, 0, "uniform", True, 1, False)
for add in terms.point_summation(summand), tiles.tiled_summation(summand):
    table, sums, zero = np.tile(2.0 * np.arange(10), (2, 1)), np.zeros((1, 2)), np.arange(1)
    add(table, np.zeros((1, 1)), np.ones(1), np.array([[0, 2]]), zero, zero + 1, zero, sums)
    print(sums[0, 0])
"""


def run(**environment):
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], env=os.environ | environment)
    ratio, cache_hits, width = map(float, output.split())
    assert ratio == pytest.approx(1, abs=1e-14)
    return cache_hits, width


def test_a_processor_without_wide_vectors_compiles_once_and_later_processes_reuse_it(tmp_path):
    environment = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_CPU_NAME": "generic"}
    assert [run(**environment), run(**environment)] == [(0, 4), (1, 4)]


def test_an_edit_made_while_a_process_runs_reaches_the_next_process(tmp_path):
    shutil.copytree(Path(fastrates.__file__).parent, tmp_path / "fastrates")
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    counts = [
        subprocess.check_output([sys.executable, "-c", EDIT], env=environment).split() for _ in range(2)
    ]
    assert counts == [[b"1.0", b"1.0"], [b"2.0", b"2.0"]]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    only_folder = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    assert run(NUMBA_CACHE_DIR=str(tmp_path / "file" / "cache"), **only_folder)[0] == 0
