"""Small studies that the tests of the report share. Each is simulated once."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from studying import LINEAR, fill

from fastrates.storage.output import Output
from fastrates.study.loading import load_project

NAME, LABEL = "<script>alert(1)</script>", "=_a|b $x^$ & 50% <b>"
SIZES = [100, 200, 400]
STUDIES = {
    "awkward": {"name": NAME, "replicates": 40, "estimators": [{"name": "kernel", "label": LABEL}, "erm"]},
    "swept": {
        "sweep": {"c": [0.5, 1, 2]},
        "estimators": [
            {"name": "kernel", "bandwidth": "c * n^(-1/3)", "oracle": "c", "constant": 1},
            {"name": "knn", "k": 1, "constant": 2},
        ],
    },
    "noisy": {
        "sweep": {"p": [0, 0.25]},
        "training": {"label_noise": "p"},
        "estimators": [{"name": "local_polynomial", "constant": "1/(1-2*p)^2"}],
    },
    "exponential": {
        "family": "gap",
        "alpha": "inf",
        "beta": 1,
        "n": [400, 3200, 6400, 14_000],
        "estimators": [{"name": "local_polynomial", "kernel": "uniform", "bandwidth": 0.15}],
    },
    "zeros": {"family": "gap", "alpha": "inf", "n": [50, 100, 20_000], "conditional": False},
    "skipped": {"alpha": 4, "beta": 2},
}


def simulated(**settings):
    """A setting of None is left out."""
    keys = LINEAR | {"n": SIZES, "evaluation_points": 128} | settings
    grid = load_project(None, {"studies": [{k: v for k, v in keys.items() if v is not None}]}).grids[0]
    with TemporaryDirectory() as folder:
        return fill(grid, Output(Path(folder))), grid


@cache
def study(name):
    """Its dataset and its grid."""
    return simulated(**STUDIES[name])
