"""The law of a weighted sum of Bernoulli variables, term by term, where no series is accurate.

A few terms are enumerated, and equal weights are counted, both exactly. Other weights are rounded to a fine
grid. The sum is then its regression on the rounded sum, plus a small residual that is taken to be normal.
"""

import math

import numpy as np

from fastrates.arrays import Floats, Integers
from fastrates.compiled import kernel

ENUMERATED = 12
GRID = 256
"""The steps of the coarsest grid up to the threshold. A typical weight has at least LEAST_STEPS."""
LEAST_STEPS = 12
LARGEST_GRID = 1 << 18
NO_MASS = 1e-80


@kernel("f8[:, ::1](i8[::1], f8[::1], f8[::1], f8[::1], i8[::1], i8)", fastmath={"reassoc", "contract"})
def convolved(
    starts: Integers, weights: Floats, eta: Floats, gaps: Floats, rows: Integers, fineness: int
) -> Floats:
    """For the sums in `rows`: a row of their chances of passing the mean by the gap, and a row of errors."""
    longest = 0
    for q in rows:
        longest = max(longest, starts[q + 1] - starts[q])
    w, p, steps = np.empty(longest), np.empty(longest), np.empty(longest)
    old, new, answer = np.empty(LARGEST_GRID), np.empty(LARGEST_GRID), np.zeros((2, len(rows)))
    for row, q in enumerate(rows):
        # Turn each term so that the event is Σ w·B < limit, with w > 0 and B Bernoulli(p).
        count, limit, largest, second, third, fourth = 0, -abs(gaps[q]), 0.0, 0.0, 0.0, 0.0
        for i in range(starts[q], starts[q + 1]):
            size, v = abs(weights[i]), eta[i] * (1 - eta[i])
            if size * v > 0:
                w[count], p[count] = size, 1 - eta[i] if weights[i] * gaps[q] > 0 else eta[i]
                limit, largest = limit + size * p[count], max(largest, size)
                second, third, fourth = second + v * size**2, third + v * size**3, fourth + v * size**4
                count += 1
        chance = 0.0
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
            answer[0, row] = chance
            continue

        # A typical weight is a whole number of steps, and so many that nearly equal ones stay distinct.
        typical, spread = third / second, math.sqrt(abs(second * fourth / third**2 - 1))
        per_weight = max(LEAST_STEPS, GRID * typical / limit, min(4 / spread, 8 * GRID * typical / limit))
        per_weight = fineness * math.ceil(min(per_weight, 8 * GRID)) if spread > 1e-6 else 1
        step = max(typical / per_weight, 4 * min(limit, 40 * math.sqrt(second) + 80 * largest) / LARGEST_GRID)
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

        # `old[low + j]` is the chance of the rounded sum `base` + j. Ends that have no mass are dropped.
        old[0], base, low, filled, atom = 1.0, 0, np.uint64(0), np.uint64(1), 1.0
        for i in range(count):
            if steps[i] and filled:
                room = min(max(centre + 6 * blur + 1 - base, 1), LARGEST_GRID // 2)
                shift, one = np.uint64(min(steps[i], room)), p[i]
                grown = min(filled + shift, np.uint64(room))
                for j in range(filled, grown):
                    old[low + j] = 0.0
                for j in range(shift):
                    new[j] = (1 - one) * old[low + j]
                for j in range(grown - shift):
                    new[shift + j] = (1 - one) * old[low + shift + j] + one * old[low + j]
                first_live, live = 0, np.int64(grown)
                while live and new[live - 1] < NO_MASS:
                    live -= 1
                while first_live < live and new[first_live] < NO_MASS:
                    first_live += 1
                old, new, base = new, old, base + first_live
                low, filled = np.uint64(first_live), np.uint64(live - first_live)
                atom *= max(one, 1 - one) if steps[i] > blur else 1.0

        masses, centre, doubtful = old[low : low + filled], centre - base, 0.0
        sure = int(min(max(np.ceil(centre - 6 * blur), 0), len(masses)))
        for k in range(sure):
            chance += masses[k]
        for k in range(sure, len(masses) if blur else sure):
            share = math.erfc((k - centre) / blur / math.sqrt(2)) / 2
            chance += masses[k] * share
            doubtful += masses[k] * share * (1 - share)
        # The outcomes near the threshold may be few and heavy, and a steep tail distorts the residual.
        answer[0, row] = chance
        answer[1, row] = math.sqrt(doubtful * min(doubtful, atom)) / 2 + doubtful**2 / max(chance, 1e-300)
    return answer
