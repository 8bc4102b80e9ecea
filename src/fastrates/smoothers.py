"""Exact local polynomials as scikit-learn estimators.

Fitting keeps the sample and settles the tuning. Predicting takes the window sums at the queries and
solves them, with the engine that the simulations use. A classifier smooths the indicator of each class.
"""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_array, check_is_fitted, validate_data

from fastrates.arrays import Floats, Integers
from fastrates.smoothing.dates import refuse_dates
from fastrates.smoothing.sample import Sample
from fastrates.smoothing.selection import cross_validated
from fastrates.smoothing.smoother import FitSettings, Smoother
from fastrates.smoothing.window import Kernel, KernelForm, Scales

LARGEST = 1e300


class _LocalPolynomial(BaseEstimator):
    def __init__(
        self,
        bandwidth: float | Sequence[float] | Literal["cv"] = "cv",
        degree: int | None = None,
        kernel: Kernel = "epanechnikov",
        kernel_form: KernelForm | None = None,
        n_jobs: int | None = None,
        *,
        neighbors: int | None = None,
        guard: Literal["degree", "taper"] | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.degree = degree
        self.kernel = kernel
        self.kernel_form = kernel_form
        self.n_jobs = n_jobs
        self.neighbors = neighbors
        self.guard = guard

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        counts: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Keep a copy of the sample and settle the tuning.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional
            Multiplies each row's kernel weight. Only the ratios matter, and a row stays one observation.
        counts : array-like of shape (n,), optional
            How many times each row occurred. The result is that of repeating the rows.
        groups : array-like of shape (n,), optional
            Labels of rows that share their noise, such as a subject's. Cross-validation and standard errors
            treat a group as one observation. Without them, rows at one x are taken for a group.
        """
        refuse_dates(X, "X")
        (X, Y), probabilities = self._checked(X, y), isinstance(self, ClassifierMixin)
        weights, copies, codes = None, None, None if groups is None else _group_codes(groups, X)
        if sample_weight is not None or counts is not None:
            weights, copies = _per_row(sample_weight, "sample_weight", X), _per_row(counts, "counts", X)
            if (copies % 1).any() or copies.sum() >= 2**53:
                raise ValueError("counts must be whole numbers below 2^53: pass others as sample_weight")
            # A power of two brings the weights near 1 without rounding them.
            weights = copies * np.ldexp(weights, 1 - np.frexp(weights.max())[1])
            if not (kept := weights > 0).any():
                raise ValueError("every row has a sample_weight or a count of zero")
            X, Y, weights, copies = X[kept], Y[kept], weights[kept], copies[kept]
            codes = None if codes is None else _group_codes(codes[kept], X)
        for name, values in ("X", X), ("y", Y):
            if max(-values.min(), values.max()) > LARGEST:
                raise ValueError(f"{name} holds a value beyond ±{LARGEST:g}, where sums would overflow")
        # A large common offset in the response would cost the local solves their digits.
        self._offset = 0.0 if probabilities else float(np.median(Y[:: 1 + len(Y) // 1000]))
        sample = Sample(np.array(X, order="F"), np.asfortranarray(Y - self._offset), weights, copies, codes)
        self._observations = len(X) if copies is None else copies.sum()
        tuning = self._tuning(sample, probabilities)
        # Below this extent, u^(2·degree) is under 1e-250, and the solve would take its monomial for zero.
        least = np.multiply(tuning.window.bandwidth, 1e-125 ** (1 / tuning.degree) if tuning.degree else 0)
        extent = np.ptp(sample.X, axis=0)[np.isfinite(tuning.bandwidth)]
        if ((extent > 0) & (extent < least)).any():
            raise ValueError(
                f"bandwidth {tuning.bandwidth} is so much wider than X that the powers of u underflow"
            )
        self._smoother, self.tuning_ = Smoother(sample, tuning), asdict(tuning)
        self.bandwidth_, self.degree_ = np.array(tuning.bandwidth), tuning.degree
        return self

    def _tuning(self, sample: Sample, probabilities: bool) -> FitSettings:
        if self.guard not in (None, "degree", "taper"):
            raise ValueError(f"guard must be 'degree' or 'taper', got {self.guard!r}")
        names = "degree", "kernel_form", "neighbors", "guard"
        given = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        if isinstance(self.bandwidth, str) and self.bandwidth == "cv":
            threads = effective_n_jobs(self.n_jobs)
            return cross_validated(sample, probabilities, threads, kernel=self.kernel, **given)
        return FitSettings(_per_feature(self.bandwidth, sample.X.shape[1]), kernel=self.kernel, **given)

    def _queries(self, X: ArrayLike) -> tuple[Floats, int]:
        """The checked rows, and the number of threads for them."""
        check_is_fitted(self, "bandwidth_")
        refuse_dates(X, "X")
        return validate_data(self, X, dtype=np.float64, reset=False), effective_n_jobs(self.n_jobs)


class LocalPolynomialRegressor(RegressorMixin, _LocalPolynomial):
    """At each query x, the value at x of a polynomial fitted by least squares with weights K((X − x)/h).

    A window with too few rows widens to the nearest ones. Where it does not determine the polynomial well, a
    lower degree takes over. A parameter left as None depends on whether the bandwidth is "cv" or given.

    Parameters
    ----------
    bandwidth : "cv", float or one float for each feature
        h, in the units of X. Infinity ignores a feature. "cv" chooses each by the leave-one-out error.
    degree : int or None
        The total degree of the polynomial: by default 1, or with "cv" the best of 0, 1 and 2.
    kernel : {"epanechnikov", "uniform", "gaussian"}
        1 − u² or 1 on ‖u‖ ≤ 1, or exp(−u²/2).
    kernel_form : {"product", "spherical"} or None
        A product over the features, or (the default with "cv") a function of the Euclidean length of u.
    n_jobs : int or None
        The number of threads, with −1 for all cores.
    neighbors : int or None
        A window widens until it holds so many distinct rows: by default 1, or with "cv" a chosen number. With
        0, an empty window gives the mean response.
    guard : {"degree", "taper"} or None
        Whether a degree that the window does not determine is dropped, or (the default with "cv") fades out.

    Attributes
    ----------
    bandwidth_ : ndarray of shape (n_features,)
        The bandwidth in use, before any widening.
    degree_ : int
        The degree in use.
    tuning_ : dict
        All the parameters in use. An estimator made with them repeats the fit without cross-validation.

    Examples
    --------
    >>> X = np.linspace(0, 1, 50)[:, None]
    >>> LocalPolynomialRegressor(bandwidth=0.2, degree=2).fit(X, X[:, 0] ** 2).predict([[0.5]]).round(9)
    array([0.25])
    """

    def _checked(self, X: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        """The features, and the responses as a column."""
        refuse_dates(y, "y")
        features, targets = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        # None and "nan" become NaN only on conversion.
        return features, check_array(targets[:, None], dtype=np.float64, input_name="y")

    def predict(self, X: ArrayLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """The local fit at each row, unclipped, and with `return_std` also its standard error.

        With a given bandwidth, that is the noise of the fit, under any variance of the responses. A
        cross-validated fit has about as much bias as noise, so there it includes an estimate of the bias,
        and an allowance for the tuning. Neither includes the noise of a new response.
        """
        queries, threads = self._queries(X)
        values = self._smoother.values(queries, threads)[:, 0]
        fits = values + self._offset
        if not return_std:
            return fits
        if isinstance(self.bandwidth, str):
            return fits, self._smoother.tuned_errors(queries, values, threads)
        return fits, self._smoother.standard_errors(queries, threads)

    def gradient(self, X: ArrayLike) -> Floats:
        """The slope of each row's own polynomial along each feature. Degree 0 takes that of a local plane."""
        queries = self._queries(X)
        return self._smoother.slopes(*queries)[:, 0]


class LocalPolynomialClassifier(ClassifierMixin, _LocalPolynomial):
    """The plug-in rule: the class whose probability, estimated by a local polynomial, is highest.

    The parameters and attributes are those of `LocalPolynomialRegressor`. `classes_` holds the labels.

    Examples
    --------
    >>> X = np.linspace(0, 1, 50)[:, None]
    >>> LocalPolynomialClassifier().fit(X, np.where(X[:, 0] > 0.5, "yes", "no")).predict([[0.2], [0.9]])
    array(['no', 'yes'], dtype='<U3')
    """

    def _checked(self, X: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        """The features, and a column that marks each class."""
        features, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        # Of two classes, one determines the other.
        smoothed = [1] if len(self.classes_) == 2 else np.arange(len(self.classes_))
        return features, 1.0 * (codes[:, None] == smoothed)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """A column for each of `classes_`: the local fits, clipped to [0, 1] and scaled to sum to 1.

        They are then mixed with one more observation, shared equally among the classes. So none is 0, since
        n rows cannot show that a class is much rarer than 1 in n, and their order is kept.
        """
        queries = self._queries(X)
        fits = self._smoother.values(*queries).clip(0, 1)
        fits = np.hstack([1 - fits, fits]) if len(self.classes_) == 2 else fits / fits.sum(axis=1)[:, None]
        return (self._observations * fits + 1 / len(self.classes_)) / (self._observations + 1)

    def gradient(self, X: ArrayLike) -> Floats:
        """The slopes of each class's unclipped fit, of shape (n_queries, n_classes, n_features)."""
        queries = self._queries(X)
        slopes = self._smoother.slopes(*queries)
        return np.hstack([-slopes, slopes]) if len(self.classes_) == 2 else slopes

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The most probable class, and the first of them in a tie."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]


def _per_row(values: ArrayLike | None, name: str, X: Floats) -> Floats:
    """Weights or counts, checked as scikit-learn checks weights. They are all 1 if none were given."""
    refuse_dates(values, name)
    try:
        return _check_sample_weight(values, X, dtype=np.float64, ensure_non_negative=True)
    except ValueError as error:
        raise ValueError(f"bad {name}: {str(error).replace('sample_weight', name)}") from None


def _group_codes(groups: ArrayLike, X: Floats) -> Integers:
    """Number the groups from 0, in the order of their labels."""
    labels = np.asarray(groups)
    if labels.shape != (len(X),) or pd.isna(labels).any():
        raise ValueError(f"groups must hold a label for each of the {len(X)} rows, with none missing")
    names, codes = np.unique(labels, return_inverse=True)
    if len(names) < 2:
        raise ValueError("groups must name at least two groups, so that one can be left out")
    return codes


def _per_feature(bandwidth: Any, d: int) -> Scales:
    values = np.asarray(bandwidth)
    if values.dtype.kind not in "iuf" or values.shape not in ((), (1,), (d,)):
        raise ValueError(
            f"bandwidth must be 'cv', a number, or {d} numbers (one a feature), got {bandwidth!r}"
        )
    return tuple(np.broadcast_to(values, d).astype(np.float64).tolist())
