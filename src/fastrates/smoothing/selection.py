"""The bandwidth that minimises the leave-one-out squared error."""

import numpy as np

from fastrates.arrays import Floats
from fastrates.smoothing.solve import local_fit
from fastrates.smoothing.sums import window_sums
from fastrates.smoothing.window import Kernel, KernelForm, Window, monomials


def cross_validated_bandwidth(
    X: Floats, y: Floats, degree: int, kernel: Kernel, kernel_form: KernelForm
) -> tuple[float, ...]:
    """The best multiple of the features' standard deviations."""
    n, d = X.shape
    held = slice(0, 500)

    def error(window: Window) -> float:
        sums = window_sums(window, X[held], [(X, y)])
        sums[:, 0] -= 1
        sums[:, len(monomials(d, 2 * degree))] -= y[held]
        return float(np.mean((local_fit(window, sums, y.mean(), n)[0] - y[held]) ** 2))

    scales = X.std(axis=0)
    windows = [
        Window(tuple((factor * scales).tolist()), degree, kernel, kernel_form)
        for factor in np.geomspace(4, 4 * n ** (-1 / d), 10)
    ]
    return min(windows, key=error).bandwidth
