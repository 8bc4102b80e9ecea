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
    check_word("excess_risk", metrics := list(rows.coords["metric"]))
    value, error, count = (
        dict(zip(metrics, np.moveaxis(rows.whole(name), -2, 0), strict=True))
        for name in ("mean_value", "mean_error", "mean_count")
    )
    columns = {
        "excess_risk": value["excess_risk"],
        "excess_risk_se": error["excess_risk"],
        "bayes_risk": rows.whole("bayes_risk"),
        "risk": rows.whole("bayes_risk") + value["excess_risk"],
        "risk_se": np.hypot(error["excess_risk"], rows.whole("bayes_risk_se")),
        "replicates": count["excess_risk"],
        "failed": rows.whole("failures").sum(axis=-1),
    }
    for metric in metrics:
        if metric not in STANDARD:
            columns[metric], columns[f"{metric}_se"] = value[metric], error[metric]
    kept = np.repeat([not series.skipped for series in rows], len(rows.coords["n"]))
    return table_of(rows, "n", columns)[kept].reset_index(drop=True)
