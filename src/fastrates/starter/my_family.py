"""A family of your own needs only `sample_x` and `eta`."""

import numpy as np


class Wave:
    """X is uniform on the cube. η crosses 1/2 once, and P(|η − 1/2| ≤ t) is of order t^α."""

    def __init__(self, alpha: float, beta: float, d: int, amplitude: float = 0.4) -> None:
        self.alpha, self.d, self.amplitude = alpha, d, amplitude

    def sample_x(self, rng: np.random.Generator, n: int) -> np.ndarray:
        """n rows of d coordinates. Draw only from `rng`, so that every sample can be drawn again."""
        return rng.random((n, self.d))

    def eta(self, X: np.ndarray) -> np.ndarray:
        """P(Y = 1 | X) for each row."""
        wave = np.sin(np.pi * (X[:, 0] - 0.5))
        return 0.5 + self.amplitude * np.sign(wave) * np.abs(wave) ** (1 / self.alpha)
