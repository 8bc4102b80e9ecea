"""The law of a weighted sum of Bernoulli variables, term by term, where no series is accurate.

A few terms are enumerated, and equal weights are counted, both exactly. Other weights are rounded to a fine
grid. The sum is then its regression on the rounded sum, plus a small residual that is taken to be normal.
"""

import math

import numpy as np

from fastrates.arrays import Floats
from fastrates.compiled import kernel
from fastrates.smoothing.window import Integers

ENUMERATED = 12
GRID = 512
"""The steps of the grid up to the threshold, unless a typical weight then has fewer than LEAST_STEPS."""
LEAST_STEPS = 12
LARGEST_GRID = 1 << 15


@kernel(
    "void(i8[::1], f8[::1], f8[::1], f8[::1], i8[::1], f8[::1], f8[::1])", fastmath={"reassoc", "contract"}
)
def convolved(
    starts: Integers,
    weights: Floats,
    eta: Floats,
    gaps: Floats,
    rows: Integers,
    chances: Floats,
    errors: Floats,
) -> None:
    """For the sums in `rows`, write the chance of passing the mean by the gap, and its error."""
    longest = 0
    for q in rows:
        longest = max(longest, starts[q + 1] - starts[q])
    w, p, steps = np.empty(longest), np.empty(longest), np.empty(longest)
    old, new = np.empty(LARGEST_GRID), np.empty(LARGEST_GRID)
    for q in rows:
        # Turn each term so that the event is Σ w·B < limit, with w > 0 and B Bernoulli(p).
        count, limit, noise, first, second = 0, -abs(gaps[q]), 0.0, 0.0, 0.0
        for i in range(starts[q], starts[q + 1]):
            size, v = abs(weights[i]), eta[i] * (1 - eta[i])
            if size * v > 0:
                w[count], p[count] = size, 1 - eta[i] if weights[i] * gaps[q] > 0 else eta[i]
                limit += size * p[count]
                noise, first, second = noise + v, first + v * size, second + v * size * size
                count += 1
        chances[q] = errors[q] = chance = 0.0
        if limit <= 0:
            continue

        if count <= ENUMERATED:
            values, masses = old, new
            values[0], masses[0] = 0.0, 1.0
            for i in range(count):
                half, size, one = np.uint64(1 << i), w[i], p[i]
                for j in range(half):
                    values[half + j] = values[j] + size
                for j in range(half):
                    masses[half + j] = masses[j] * one
                for j in range(half):
                    masses[j] *= 1 - one
            for k in range(1 << count):
                chance += masses[k] if values[k] < limit else 0.0
            chances[q] = chance
            continue

        # A typical weight is a whole number of steps, and so many that nearly equal ones stay distinct.
        typical, spread = second / first, math.sqrt(abs(second * noise / first**2 - 1))
        per_weight = max(LEAST_STEPS, GRID * typical / limit, min(4 / spread, 8 * GRID * typical / limit))
        per_weight = math.ceil(min(per_weight, 8 * GRID)) if spread > 1e-6 else 1
        step = max(typical / per_weight, 2 * limit / LARGEST_GRID)
        covariance = variance = 0.0
        for i in range(count):
            steps[i] = np.rint(w[i] / step)
            covariance += p[i] * (1 - p[i]) * steps[i] * w[i]
            variance += p[i] * (1 - p[i]) * steps[i] ** 2
        step, residual = covariance / variance if variance else step, 0.0
        for i in range(count):
            limit -= p[i] * (w[i] - step * steps[i])
            residual += p[i] * (1 - p[i]) * (w[i] - step * steps[i]) ** 2
        centre, blur = limit / step, math.sqrt(residual) / step
        length = int(min(max(centre + 6 * blur + 1, 1), LARGEST_GRID))

        old[0], filled = 1.0, np.uint64(1)
        for i in range(count):
            if steps[i]:
                shift, one = np.uint64(min(steps[i], length)), p[i]
                grown = min(filled + shift, np.uint64(length))
                for j in range(filled, grown):
                    old[j] = 0.0
                for j in range(shift):
                    new[j] = (1 - one) * old[j]
                for j in range(grown - shift):
                    new[shift + j] = (1 - one) * old[shift + j] + one * old[j]
                old, new, filled = new, old, grown
        sure = min(np.uint64(max(math.ceil(centre - 6 * blur), 0)), filled)
        for j in range(sure):
            chance += old[j]
        for j in range(sure, filled if blur else sure):
            chance += old[j] * math.erfc((j - centre) / blur / math.sqrt(2)) / 2
        chances[q], errors[q] = chance, chance * residual / second
