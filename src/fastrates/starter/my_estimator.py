"""An estimator of your own is any class with `fit` and `predict`, in the manner of scikit-learn."""

import numpy as np
from scipy.sparse import csr_array


class Histogram:
    """The mean label in each bin of x_1. It predicts η, so fastrates compares its answers with 1/2."""

    def __init__(self, bins: int = 10, random_state: int | None = None) -> None:
        self.bins = bins
        self.shift = np.random.default_rng(random_state).random()  # fastrates passes each replicate's seed

    def _bin(self, X: np.ndarray) -> np.ndarray:
        return (X[:, 0] * self.bins + self.shift).clip(0, self.bins).astype(int)

    def fit(self, X: np.ndarray, y: np.ndarray) -> "Histogram":
        bins, points = self._bin(X), np.arange(len(X))
        self.averages = csr_array((1 / np.bincount(bins)[bins], (bins, points)), (self.bins + 1, len(X)))
        self.means = self.averages @ y
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.means[self._bin(X)]

    def weights(self, X: np.ndarray) -> csr_array:
        """Optional, for a rule with predict(X) = weights(X) @ y. It then needs far fewer replicates."""
        return self.averages[self._bin(X)]
