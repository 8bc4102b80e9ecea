"""Rows compared on their shared samples, which removes the noise that they have in common."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import combinations, compress, product
from math import nan
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fastrates.arrays import Floats
from fastrates.results.fits import Fit, sizes_in_fit
from fastrates.results.means import Interval, LogMeans, Ratio, finished
from fastrates.results.series import AllSeries, Series, check_word
from fastrates.study.grid import metrics_of

APART = 0.5
"""Two means are compared unpaired where that leaves less than this share of the paired variance."""


class _Pair:
    """Two curves on shared samples.

    Attributes
    ----------
    names : tuple
        The estimator, the baseline and the values of the cell.
    counts, usable
        At each n, the replicates behind the ratio of their means, and whether it has an interval.
    """

    def __init__(
        self, other: Series, baseline: Series, metric: str, along: str | None, basis: Callable
    ) -> None:
        sides = other, baseline
        self.names = other.label, baseline.cell[along] if along else baseline.label, *other.cell.values()
        self.limit = other["constant"] / baseline["constant"] if metric == "excess_risk" else nan
        self.exponential = all(np.inf in side["exponent"][side["metric"] == metric] for side in sides)
        own, conditional, _ = zip(*map(basis, sides), strict=True)
        # A conditional risk shares little noise with a realised one, so then both are realised.
        shared = own if conditional[0] == conditional[1] else [side.replicates(metric) for side in sides]
        self._ratios, self._tail_power = list(map(_ratio, *shared, *own)), other.tail_power(metric)
        self.counts = np.array([min(len(ratio.top), len(ratio.bottom)) for ratio in self._ratios])
        self.usable = np.isfinite([ratio.variance for ratio in self._ratios])

    def log_ratios(self, sizes: np.ndarray) -> LogMeans:
        return LogMeans(list(compress(self._ratios, sizes)), self._tail_power)


def compare_estimators(
    dataset: xr.Dataset, metric: str = "excess_risk", along: str | None = None
) -> pd.DataFrame:
    """Compare each estimator's mean with that of each earlier one, on the same samples.

    Parameters
    ----------
    dataset : xarray.Dataset
        The results of `run` or `open_results`, or any part of them selected with `.sel`.
    metric : str, default "excess_risk"
        The metric to compare.
    along : str, optional
        A swept name. Each of its values is then compared with the first, which `baseline` holds.

    Returns
    -------
    pandas.DataFrame
        A line for each pair, cell and n, with the `ratio` of the means and its paired 95% interval. `limit`
        is what the ratio tends to as n grows, where the study gives each a `constant`.

    Examples
    --------
    >>> fastrates.compare_estimators(results)[["n", "ratio", "ratio_low", "ratio_high"]]  # doctest: +SKIP
    """
    rows, lines = AllSeries(dataset), []
    for pair in _pairs(rows, metric, along):
        ratios = np.full((3, len(n := rows.coords["n"])), nan)
        if pair.usable.any():
            ratios[:, pair.usable] = pair.log_ratios(pair.usable).each()
        lines += [(*pair.names, *line, pair.limit) for line in zip(n, *ratios, pair.counts, strict=True)]
    return _table(rows, lines, "n", "ratio", "ratio_low", "ratio_high", "replicates", "limit")


def compare_rates(dataset: xr.Dataset, metric: str = "excess_risk", along: str | None = None) -> pd.DataFrame:
    """Compare each estimator's rate with that of each earlier one, on the same samples.

    Parameters
    ----------
    dataset : xarray.Dataset
        The results of `run` or `open_results`, or any part of them selected with `.sel`.
    metric : str, default "excess_risk"
        The metric to compare.
    along : str, optional
        A swept name. Each of its values is then compared with the first, which `baseline` holds.

    Returns
    -------
    pandas.DataFrame
        A line for each pair and cell, with the `difference` of the rates and its paired 95% interval. It is
        positive where the estimator's error falls faster than the baseline's.

    Examples
    --------
    >>> fastrates.compare_rates(results, along="c")  # doctest: +SKIP
    """
    rows, lines = AllSeries(dataset), []
    for pair in _pairs(rows, metric, along):
        used = sizes_in_fit(pair.counts, pair.usable, pair.exponential)
        difference, n = Interval(), rows.coords["n"][used]
        if len(n) > 1 and pair.usable[used].all():
            difference = Fit(n, pair.log_ratios(used), pair.exponential).rate
        extent = min(n, default=0), max(n, default=0), min(pair.counts[used], default=0)
        lines.append((*pair.names, "exponential" if pair.exponential else "power", *difference, *extent))
    return _table(
        rows,
        lines,
        "model",
        "difference",
        "difference_low",
        "difference_high",
        "n_min",
        "n_max",
        "replicates",
    )


def _table(rows: AllSeries, lines: list[tuple[Any, ...]], *columns: str) -> pd.DataFrame:
    return pd.DataFrame(lines, columns=["estimator", "baseline", *rows.dims[1:], *columns])


def _pairs(rows: AllSeries, metric: str, along: str | None) -> Iterator[_Pair]:
    """Each pair once: not again along a swept name that neither of the two depends on."""
    check_word(metric, metrics_of(rows.study))
    if along is not None:
        check_word(along, rows.study.get("sweep", ()))
    groups, seen = defaultdict(list), set()
    for series in rows:
        if not series.skipped and along not in series.ignored:
            groups[(series.label, series.cell.without(along)) if along else series.cell].append(series)
    for group in groups.values():
        basis = cache(lambda series: series.basis(metric))
        for baseline, other in product(group[:1], group[1:]) if along else combinations(group, 2):
            key = other.label, baseline.label, other.cell.without(*baseline.ignored & other.ignored)
            if key not in seen:
                seen.add(key)
                yield _Pair(other, baseline, metric, along, basis)


def _ratio(top: Floats, bottom: Floats, own_top: Floats, own_bottom: Floats) -> Ratio:
    """Paired on the replicates that both have, unless the values behind each row's own mean tell far more.

    Under `precision`, one row may have 16 conditional risks and the other thousands of realised ones.
    """
    shared = ~np.isnan(top + bottom)
    paired = Ratio(top[shared], bottom[shared], True)
    apart = Ratio(finished(own_top), finished(own_bottom), False)
    return apart if apart.variance < APART * paired.variance else paired
