"""Exact local polynomials as scikit-learn estimators.

Fitting keeps the sample and settles the bandwidth. Predicting takes the window sums at the queries and
solves them, with the engine that the simulations use. A classifier smooths the indicator of each class.
"""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_array, check_is_fitted, validate_data

from fastrates.arrays import Floats
from fastrates.smoothing.blocks import map_blocks
from fastrates.smoothing.selection import cross_validated_bandwidth
from fastrates.smoothing.slabs import Slabs
from fastrates.smoothing.solve import local_fit
from fastrates.smoothing.sums import window_sums
from fastrates.smoothing.window import Integers, Kernel, KernelForm, Window

LARGEST = 1e300


class _LocalPolynomial(BaseEstimator):
    def __init__(
        self,
        bandwidth: float | Sequence[float] | Literal["cv"] = "cv",
        degree: int = 1,
        kernel: Kernel = "epanechnikov",
        kernel_form: KernelForm = "product",
        n_jobs: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.degree = degree
        self.kernel = kernel
        self.kernel_form = kernel_form
        self.n_jobs = n_jobs

    def _fit(self, X: Floats, Y: Floats, sample_weight: ArrayLike | None, probabilities: bool) -> Self:
        weights = None
        if sample_weight is not None:
            weights = _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
            if not 1 <= weights.max() < 2**53:
                # A power of two brings the weights near 1 without rounding them. Counts stay as they are.
                weights = np.ldexp(weights, 1 - np.frexp(weights.max())[1])
            kept = weights > 0
            X, Y, weights = X[kept], Y[kept], weights[kept]
        # A large common offset in the response would cost the local solves their digits.
        self._offset = 0.0 if probabilities else float(np.median(Y[:: 1 + len(Y) // 1000]))
        X, Y = np.array(X, order="F"), np.asfortranarray(Y - self._offset)
        low, high = X.min(axis=0), X.max(axis=0)
        if max(-low.min(), high.max()) > LARGEST:
            raise ValueError(f"X holds a value beyond ±{LARGEST:g}, where distances would overflow")
        options = self.degree, self.kernel, self.kernel_form
        if isinstance(self.bandwidth, str) and self.bandwidth == "cv":
            threads = effective_n_jobs(self.n_jobs)
            bandwidth = cross_validated_bandwidth(X, Y, *options, weights, probabilities, threads)
        else:
            bandwidth = _per_feature(self.bandwidth, X.shape[1])
        self._sample = Slabs(Window(bandwidth, *options), (X, Y) if weights is None else (X, Y, weights))
        # Below this extent, u^(2·degree) is under 1e-250, and the solve would take its monomial for zero.
        least = np.multiply(bandwidth, 1e-125 ** (1 / self.degree) if self.degree else 0)
        if ((low < high) & (high - low < least)).any():
            raise ValueError(f"bandwidth {bandwidth} is so much wider than X that the powers of u underflow")
        self._mean, self._span = np.average(Y, axis=0, weights=weights), (Y.min(), Y.max())
        self.bandwidth_ = np.array(bandwidth)
        return self

    def _smooth(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "bandwidth_")
        queries = validate_data(self, X, dtype=np.float64, reset=False)
        window, chunks, n = self._sample.window, self._sample.near(queries), len(self._sample.chunk[0])

        def fit(block: Integers) -> Floats:
            sums = window_sums(window, queries[block], chunks)
            return local_fit(window, sums, self._mean, n, span=self._span)[0]

        threads = effective_n_jobs(self.n_jobs)
        return map_blocks(fit, window, queries, len(self._mean), threads) + self._offset


class LocalPolynomialRegressor(RegressorMixin, _LocalPolynomial):
    """At each query x, the value at x of a polynomial fitted by least squares with weights K((X − x)/h).

    Where the window does not determine the polynomial well, a lower degree answers. An empty window gives the
    mean response.

    Parameters
    ----------
    bandwidth : "cv", float or one float for each feature
        h, in the units of X. "cv" minimises the leave-one-out error over multiples of each feature's scale.
    degree : int
        The total degree of the polynomial.
    kernel : {"epanechnikov", "uniform", "gaussian"}
        1 − u² or 1 on |u| ≤ 1, or exp(−u²/2).
    kernel_form : {"product", "spherical"}
        A product over the features, or a function of the Euclidean length of u.
    n_jobs : int or None
        The number of threads, with −1 for all cores.

    Attributes
    ----------
    bandwidth_ : ndarray of shape (n_features,)
        The bandwidth in use.

    Examples
    --------
    >>> X = np.linspace(0, 1, 50)[:, None]
    >>> LocalPolynomialRegressor(bandwidth=0.2, degree=2).fit(X, X[:, 0] ** 2).predict([[0.5]]).round(9)
    array([0.25])
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Keep a copy of the sample and settle the bandwidth. A weight multiplies the row's kernel weight."""
        features, targets = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        # None and "nan" become NaN only on conversion.
        Y = check_array(targets[:, None], dtype=np.float64, input_name="y")
        return self._fit(features, Y, sample_weight, probabilities=False)

    def predict(self, X: ArrayLike) -> Floats:
        """The local fit at each row, unclipped."""
        return self._smooth(X)[:, 0]


class LocalPolynomialClassifier(ClassifierMixin, _LocalPolynomial):
    """The plug-in rule: the class whose probability, estimated by a local polynomial, is highest.

    The parameters and `bandwidth_` are those of `LocalPolynomialRegressor`. `classes_` holds the labels.

    Examples
    --------
    >>> X = np.linspace(0, 1, 50)[:, None]
    >>> LocalPolynomialClassifier().fit(X, np.where(X[:, 0] > 0.5, "yes", "no")).predict([[0.2], [0.9]])
    array(['no', 'yes'], dtype='<U3')
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Keep a copy of the sample and settle the bandwidth. A weight multiplies the row's kernel weight."""
        features, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        # Of two classes, one determines the other.
        smoothed = [1] if len(self.classes_) == 2 else np.arange(len(self.classes_))
        return self._fit(features, 1.0 * (codes[:, None] == smoothed), sample_weight, probabilities=True)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """A column for each of `classes_`: the local fits, clipped to [0, 1] and scaled to sum to 1."""
        fits = self._smooth(X).clip(0, 1)
        if len(self.classes_) == 2:
            return np.hstack([1 - fits, fits])
        return fits / fits.sum(axis=1, keepdims=True)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The most probable class, and the first of them in a tie."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]


def _per_feature(bandwidth: Any, d: int) -> tuple[float, ...]:
    values = np.asarray(bandwidth)
    if values.dtype.kind not in "iuf" or values.shape not in ((), (1,), (d,)):
        raise ValueError(
            f"bandwidth must be 'cv', a number, or {d} numbers (one a feature), got {bandwidth!r}"
        )
    return tuple(np.broadcast_to(values, d).astype(np.float64).tolist())
