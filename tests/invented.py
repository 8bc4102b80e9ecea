"""Datasets whose risks are noise about a given curve, with no simulation behind them."""

import json
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from studying import grid_of

from fastrates import fit_rates
from fastrates.results.dataset import assemble
from fastrates.storage.output import Output
from fastrates.storage.store import Store

SIZES = [256, 1024, 4096, 16_384, 65_536]
OWN = {"name": "sklearn.dummy:DummyClassifier", "label": "own"}
"""Nothing is known of it but its curve. Its theory is 0.8."""


@cache
def _empty(study):
    with tempfile.TemporaryDirectory() as folder:
        return assemble(grid_of(**json.loads(study)), Store(Output(Path(folder))))


def unrun(**study):
    """A dataset with all that is known before any job has run."""
    return _empty(json.dumps({"n": SIZES, "replicates": 400, "estimators": OWN} | study)).copy(deep=True)


def invented(mean, noise=0.01, study=None, **variables):
    data = unrun(**study or {})
    spread = np.random.default_rng(0).lognormal(-(noise**2) / 2, noise, data.excess_risk.shape)
    data["excess_risk"] = (data.excess_risk.fillna(0) + mean(data.n.astype(float))) * spread
    data["status"].values[...] = "done"
    for name, value in variables.items():
        data[name] = data[name].fillna(0) * 0 + value
    return data


def excess(dataset, **options):
    """The first row of the rate table for the excess risk, with the codes of its remarks."""
    row = fit_rates(dataset.sel(metric="excess_risk"), **options).iloc[0].copy()
    row["codes"] = [remark["code"] for remark in row.remarks]
    return row


def values_of(row, code):
    return next(remark for remark in row.remarks if remark["code"] == code)
