"""An estimator of your own is any class with `fit` and `predict`, in the manner of scikit-learn."""

import numpy as np


class Histogram:
    """The mean label in each bin of x_1. It predicts η, so fastrates compares its answers with 1/2."""

    def __init__(self, bins: int = 10, random_state: int | None = None) -> None:
        self.bins = bins
        self.shift = np.random.default_rng(random_state).random()  # fastrates passes each replicate's seed

    def _bin(self, X: np.ndarray) -> np.ndarray:
        return (X[:, 0] * self.bins + self.shift).clip(0, self.bins).astype(int)

    def fit(self, X: np.ndarray, y: np.ndarray) -> "Histogram":
        counts = np.bincount(self._bin(X), minlength=self.bins + 1)
        ones = np.bincount(self._bin(X), y, minlength=self.bins + 1)
        self.means = (ones + 0.5) / (counts + 1)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.means[self._bin(X)]
