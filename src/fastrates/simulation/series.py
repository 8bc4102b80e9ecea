"""Edgeworth's series for a weighted sum of Bernoulli variables, to the sixth cumulant.

Tilting by t adds t·ℓ_i to each logit. With K the cumulant generating function of S less its mean,

    P(S − E S > gap) = exp(K(t) − t·gap) · E_t[exp(−t·(S − E S − gap)); S − E S > gap]

for any t. The series stands in for the tilted law. At t = 0 it is accurate near the mean, and at the
saddlepoint, where the tilted mean is on the threshold, it is accurate in proportion however far the tail.
"""

import math
from typing import TypeAlias

import numpy as np

from fastrates.arrays import Floats, Integers
from fastrates.compiled import kernel
from fastrates.smoothing.lanes import vector_exp

BernoulliSums: TypeAlias = tuple[Integers, Floats, Floats]
"""Where each sum starts, the weights ℓ and the chances η."""

# The columns of a table of cumulants. With v = η(1 − η), FOURTH is Σℓ⁴v and SQUARES is Σℓ². Where each ℓ may
# be near a whole number k of some step, the last three are Σk²v, Σkℓv and Σkη. Elsewhere they are 0.
LOG_MGF, SHIFT, K2, K3, K4, K5, K6, FOURTH, SQUARES, NOISE, NOISE_WEIGHT, ONES = range(12)
NEWTON_STEPS = 8
BLURRED = 0.7
"""A lattice leaves no trace once its points are blurred by this share of a step."""


def series(
    terms: BernoulliSums, multiplicity: Floats, gaps: Floats, thresholds: Floats
) -> tuple[Floats, ...]:
    """The chance that each sum passes its mean by its gap, the error, and the cumulants."""
    tilts = np.zeros(len(gaps))
    cumulants = _cumulants(*terms, multiplicity, np.arange(len(gaps)), tilts)
    return *_chances(cumulants, cumulants, tilts, multiplicity, gaps, thresholds), cumulants


def tilted_series(
    terms: BernoulliSums,
    multiplicity: Floats,
    gaps: Floats,
    thresholds: Floats,
    cumulants: Floats,
    rows: Integers,
) -> Floats:
    """The chances and errors of some sums, from within half a standard deviation of their saddlepoints."""
    plain, gaps = cumulants[rows], gaps[rows]
    tilted, tilts = plain.copy(), np.zeros(len(rows))
    # No step changes a typical logit by more than 2, as Newton's method would from a small variance.
    longest = 2 * np.sqrt(plain[:, K2] / plain[:, FOURTH])
    for _ in range(NEWTON_STEPS):
        miss, variance = gaps - tilted[:, SHIFT], tilted[:, K2]
        (far,) = ((4 * miss**2 > variance) & (variance > 0)).nonzero()
        if not len(far):
            break
        tilts[far] += (miss[far] / variance[far]).clip(-longest[far], longest[far])
        tilted[far] = _cumulants(*terms, multiplicity, rows[far], tilts[far])
    return _chances(plain, tilted, tilts, multiplicity[rows], gaps, thresholds[rows])


@kernel("f8[:, ::1](i8[::1], f8[::1], f8[::1], f8[::1], i8[::1], f8[::1])", fastmath={"reassoc", "contract"})
def _cumulants(
    starts: Integers, weights: Floats, eta: Floats, multiplicity: Floats, rows: Integers, tilts: Floats
) -> Floats:
    table = np.empty((len(rows), ONES + 1))
    for k in range(len(rows)):
        q = rows[k]
        w, p = weights[starts[q] : starts[q + 1]], eta[starts[q] : starts[q + 1]]
        log_mgf = shift = 0.0
        if tilts[k]:
            untilted, p, mgfs, product = p, np.empty(len(w)), np.empty(len(w)), 1.0
            for i in range(len(w)):
                logit = min(max(tilts[k] * w[i], -300.0), 300.0)
                odds = untilted[i] * vector_exp(logit)
                mgfs[i] = odds + (1 - untilted[i])
                p[i] = odds / mgfs[i]
                shift += w[i] * (p[i] - untilted[i])
                log_mgf -= logit * untilted[i]
            for mgf in mgfs:
                product *= mgf
                if not 1e-100 < product < 1e100:
                    log_mgf, product = log_mgf + math.log(product), 1.0
            log_mgf += math.log(product)
        k2 = k3 = k4 = k5 = k6 = third = fourth = squares = noise = noise_weight = ones = 0.0
        for i in range(len(w)):
            x, chance = w[i], p[i]
            v, square = chance * (1 - chance), x * x
            even, odd = square * v, square * v * x * (1 - 2 * chance)
            k2 += even
            k3 += odd
            k4 += even * square * (1 - 6 * v)
            k5 += odd * square * (1 - 12 * v)
            k6 += even * square * square * (1 - v * (30 - 120 * v))
            fourth += even * square
            squares += square
            third += even * x
        # Σℓ²(ℓ − step)²v is small if each weight is near the step or near 0.
        step = third / k2
        if not tilts[k] and multiplicity[q] * (fourth - step * third) < (BLURRED * step * step) ** 2:
            for i in range(len(w)):
                steps, v = np.rint(w[i] / step), p[i] * (1 - p[i])
                noise += steps * steps * v
                noise_weight += steps * w[i] * v
                ones += steps * p[i]
        found = log_mgf, shift, k2, k3, k4, k5, k6, fourth, squares, noise, noise_weight, ones
        for column in range(len(found)):
            table[k, column] = multiplicity[q] * found[column]
    return table


@kernel("f8[:, ::1](f8[:, ::1], f8[:, ::1], f8[::1], f8[::1], f8[::1], f8[::1])", fastmath={"contract"})
def _chances(
    plain: Floats, tilted: Floats, tilts: Floats, multiplicity: Floats, gaps: Floats, thresholds: Floats
) -> Floats:
    """A row of chances and a row of errors."""
    answer, c = np.zeros((2, len(gaps))), np.zeros(13)
    for q in range(len(gaps)):
        if not plain[q, K2] > 0:
            continue
        gap, side, variance = gaps[q], math.copysign(1.0, gaps[q]), tilted[q, K2]
        factor = math.exp(tilted[q, LOG_MGF] - tilts[q] * gap)
        bound = min(factor, math.exp(-2 * gap * gap / plain[q, SQUARES]))  # Chernoff's and Hoeffding's
        answer[1, q] = bound
        if not variance > 0:
            continue

        # The density is φ(z)·Σ c_k·He_k(z).
        unit = side / math.sqrt(variance)
        z, rate = (gap - tilted[q, SHIFT]) * unit, tilts[q] / unit
        a3, a4 = tilted[q, K3] * unit**3 / 6, tilted[q, K4] * unit**4 / 24
        a5, a6 = tilted[q, K5] * unit**5 / 120, tilted[q, K6] * unit**6 / 720
        c[3], c[4], c[5], c[6], c[7] = a3, a4, a5, a6 + a3 * a3 / 2, a3 * a4
        c[8], c[9], c[10], c[12] = a4 * a4 / 2 + a3 * a5, a3**3 / 6, a3 * a3 * a4 / 2, a3**4 / 24

        # I_k = ∫_z^∞ e^(−rate·(x − z))·He_k(x)·φ(x) dx is He_(k−1)(z)·φ(z) − rate·I_(k−1).
        phi, x = math.exp(-z * z / 2) / math.sqrt(2 * math.pi), z + rate
        if x < 30:
            integral = math.exp(rate * (z + rate / 2)) * math.erfc(x / math.sqrt(2)) / 2
        else:
            integral = phi / (x + 1 / (x + 2 / (x + 3 / (x + 4 / (x + 5 / x)))))
        chance, density, slope, before, hermite = integral, 1.0, z, 1.0, z
        for k in range(1, len(c)):
            integral = before * phi - rate * integral
            chance += c[k] * integral
            density += c[k] * hermite
            before, hermite = hermite, z * hermite - k * before
            slope += c[k] * hermite

        # The terms of order j in the series are about small^j, and the first that it leaves out has j = 5.
        spread = tilted[q, FOURTH] * unit**4
        small = spread * (1 + z**4 / 12) / 8 + a3 * a3 * (6 + z**6 / 2)
        error = (
            phi / (1 + abs(x)) * (0.2 * small**2.5 + 0.03 * math.exp(-0.7 / spread))
            if small < 0.5
            else np.inf
        )

        # Nearly equal weights put S near a lattice. Sum over its points, where the series integrates.
        step = plain[q, NOISE_WEIGHT] / plain[q, NOISE]
        blur = plain[q, K2] / step**2 - plain[q, NOISE]
        blur = math.sqrt(blur) if blur > 1e-12 * plain[q, NOISE] else 0.0
        if step > 0 and blur < BLURRED and (multiplicity[q] == 1 or not blur):
            place = plain[q, ONES] + gap / step if multiplicity[q] == 1 else thresholds[q] / step
            first, width = (-side * place) % 1, step * abs(unit)
            decay = (rate + slope / density) * width
            decay = math.copysign(max(abs(decay), 1e-5), decay)
            points = math.exp(-decay * (first + 4 * (blur > 0))) / -math.expm1(-decay)
            for j in range(-4, 4 if blur else -4):
                points += math.exp(-decay * (first + j)) * math.erfc(-(first + j) / blur / math.sqrt(2)) / 2
            chance += phi * density * width * (points * math.exp(-((decay * blur) ** 2) / 2) - 1 / decay)
            # The blur is not quite independent of the count, which shows in a short sum.
            short = 0 < blur < 0.5 and plain[q, NOISE] < 32
            error += phi * width**3 * (abs(decay) / 100 + short)

        if factor * error < bound and math.isfinite(chance):
            answer[0, q], answer[1, q] = min(max(factor * chance, 0.0), bound), factor * error
        else:
            answer[0, q] = min(math.erfc(abs(gap) / math.sqrt(2 * plain[q, K2])) / 2, bound)
    return answer
