"""Compiled code in fresh processes, each with a cache of its own."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import numpy as np
from fastrates.smoothing import lanes, sweep
from fastrates.smoothing.sums import window_sums
from fastrates.smoothing.terms import Layout, PointTerms
from fastrates.smoothing.window import Window

X = np.linspace(0, 1, 37)[:, None]
total = window_sums(Window((0.1,), 0, "gaussian"), np.zeros((1, 1)), [(X, X[:, 0])])[0, 0]
loop = sweep._compiled(PointTerms, Layout(1, 0, "gaussian", "product", 1, False, False))
print(total / np.exp(-50 * X**2).sum(), len(loop.stats.cache_hits), lanes.WIDTH)
"""


def run(**environment):
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], env=os.environ | environment)
    ratio, cache_hits, width = map(float, output.split())
    assert ratio == pytest.approx(1, abs=1e-14)
    return cache_hits, width


def test_a_processor_without_wide_vectors_compiles_once_and_later_processes_reuse_it(tmp_path):
    environment = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_ENABLE_AVX": "0"}
    assert [run(**environment), run(**environment)] == [(0, 4), (1, 4)]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    only_folder = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    assert run(NUMBA_CACHE_DIR=str(tmp_path / "file" / "cache"), **only_folder)[0] == 0
