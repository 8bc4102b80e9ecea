"""Estimators compared on their shared samples, which removes the noise that they have in common."""

from collections import defaultdict
from itertools import combinations

import numpy as np
import pandas as pd
import xarray as xr

from fastrates.results.means import Estimate, fittable, paired_ratio
from fastrates.results.series import check_word, each_series
from fastrates.theory import METRICS

COLUMNS = [
    "estimator",
    "baseline",
    "alpha",
    "beta",
    "d",
    "n",
    "ratio",
    "ratio_low",
    "ratio_high",
    "replicates",
]


def compare_estimators(dataset: xr.Dataset, metric: str = "excess_risk") -> pd.DataFrame:
    """Each estimator's mean over that of each earlier one, at every cell and n, with a 95% interval."""
    check_word(metric, METRICS)
    cells = defaultdict(list)
    for series in each_series(dataset):
        if not series.skipped:
            cells[series.cell].append(series)
    rows = []
    for cell, rivals in cells.items():
        for baseline, other in combinations(rivals, 2):
            for n, *pair in zip(other["n"], other.draws(metric), baseline.draws(metric), strict=True):
                shared = np.array(pair)[:, ~np.isnan(pair).any(axis=0)]
                ratio = paired_ratio(*shared) if fittable(shared).all() else Estimate()
                rows.append((other.label, baseline.label, *cell.values(), n, *ratio, shared.shape[1]))
    return pd.DataFrame(rows, columns=COLUMNS)
