"""The table of risks: one row for each estimator, cell and n."""

import numpy as np
import pandas as pd
import xarray as xr

from fastrates.metrics import STANDARD
from fastrates.results.analysis import analysed, summarised, table_of
from fastrates.results.series import AllSeries, check_word


def risk_table(dataset: xr.Dataset) -> pd.DataFrame:
    """Tabulate the excess, Bayes and total risks of a dataset.

    Parameters
    ----------
    dataset : xarray.Dataset
        The results of `run` or `open_results`, or any part of them selected with `.sel`.

    Returns
    -------
    pandas.DataFrame
        A line for each estimator, cell and n, with the columns of `risks.csv`.

    Examples
    --------
    >>> fastrates.risk_table(results.sel(estimator="knn"))  # doctest: +SKIP
    """
    return stored_risks(analysed(dataset))


def stored_risks(dataset: xr.Dataset) -> pd.DataFrame:
    """The risks that were averaged when the dataset was made. Skipped cells are left out."""
    rows = AllSeries(summarised(dataset))
    check_word("excess_risk", rows.coords["metric"])
    curves = list(rows)

    def of(name: str, metric: str = "excess_risk") -> np.ndarray:
        return np.array([series.of(metric, name) for series in curves])

    excess, error, bayes = map(of, ("mean_value", "mean_error", "bayes_risk"))
    columns = {
        "excess_risk": excess,
        "excess_risk_se": error,
        "bayes_risk": bayes,
        "risk": bayes + excess,
        "risk_se": np.hypot(error, of("bayes_risk_se")),
        "replicates": of("mean_count"),
        "failed": of("failures").sum(axis=-1),
    }
    for metric in rows.coords["metric"]:
        if metric not in STANDARD:
            columns[metric], columns[f"{metric}_se"] = of("mean_value", metric), of("mean_error", metric)
    kept = np.repeat([not series.skipped for series in curves], excess.shape[1])
    return table_of(rows, "n", columns)[kept].reset_index(drop=True)
