"""A user's code behind golden values. Any edit changes their keys."""

import numpy as np


class Slope:
    def __init__(self, alpha, beta, d):
        self.d = d

    def sample_x(self, rng, n):
        return rng.random((n, self.d))

    def eta(self, X):
        return X[:, 0]


class Line:
    def __init__(self, random_state=None):
        self.lift = np.random.default_rng(random_state).random() / 100

    def fit(self, X, y):
        self.line = np.polyfit(X[:, 0], y, 1)

    def predict(self, X):
        return np.polyval(self.line, X[:, 0]) + self.lift
