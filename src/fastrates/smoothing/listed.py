"""Window sums over rows that are listed for each query, in windows that each have a radius of their own.

A row has one response that may differ from 0, as with the indicators of classes. So the cost of a row does
not grow with the number of classes.
"""

import math

import numpy as np

from fastrates.arrays import Floats
from fastrates.compiled import kernel, read_only
from fastrates.smoothing.window import Integers, Window, factor_pairs, product_places

TILE = 256


def listed_sums(
    window: Window,
    sample: tuple[Floats, Integers, Floats, Floats],
    responses: int,
    queries: Floats,
    rows: Integers,
    starts: Integers,
    stops: Integers,
    radii: Floats,
    own: tuple[Integers, Floats],
    squared: bool = False,
) -> Floats:
    """What `window_sums` gives over `rows[q, starts[q] : stops[q]]`, with the same bandwidth all round.

    `sample` is X, the number and the value of each row's response, and the weights. The kernel is
    K(u/radius). The Gaussian is instead scaled to be 1 at that distance. `own` is a row for each query, and a
    weight to take off it. `squared` squares the kernel.
    """
    places, recipes = product_places(window.d, window.degree), factor_pairs(window.d, window.degree)
    sums = np.zeros((len(queries), places[-1, -1] + 1 + responses * len(places)))
    smooth, gaussian = window.kernel == "epanechnikov", window.kernel == "gaussian"
    flags = smooth, gaussian, window.kernel_form == "product" and not gaussian, squared
    scale = 1 / window.bandwidth[0]
    _add(*sample, queries, rows, starts, stops, radii, *own, scale, places, recipes, *flags, sums)
    return sums


@kernel(
    signature=f"void({read_only(2)}, Array(i8, 1, 'C', readonly=True), {read_only(1)}, {read_only(1)}, "
    "f8[:, ::1], Array(i8, 2, 'A', readonly=True), i8[:], i8[:], f8[:], i8[:], f8[:], f8, i8[:, ::1], "
    "i8[:, ::1], b1, b1, b1, b1, f8[:, ::1])",
    fastmath={"reassoc", "contract"},
)
def _add(
    X: Floats,
    columns: Integers,
    values: Floats,
    weights: Floats,
    queries: Floats,
    rows: Integers,
    starts: Integers,
    stops: Integers,
    radii: Floats,
    own: Integers,
    left_out: Floats,
    scale: float,
    places: Integers,
    recipes: Integers,
    smooth: bool,
    gaussian: bool,
    product: bool,
    squared: bool,
    sums: Floats,
) -> None:
    """Gather a tile of the basis. One matrix product then gives S and, for a single response, T."""
    d, p = X.shape[1], len(places)
    first = places[-1, -1] + 1
    several = sums.shape[1] > first + p
    basis, products, matrix = np.empty((TILE, p + 1)), np.empty((p + 1, p + 1)), np.empty(first)
    for q in range(len(sums)):
        count, inverse = 0, scale / radii[q]
        for place in range(starts[q], stops[q]):
            i, square, weight = np.uint64(rows[q, place]), 0.0, 1.0
            if product:
                for j in range(d):
                    u = (X[i, j] - queries[q, j]) * inverse
                    weight *= max(1 - u * u, 0.0) if smooth else abs(u) <= 1
            else:
                for j in range(d):
                    square += (X[i, j] - queries[q, j]) * (X[i, j] - queries[q, j])
                square *= inverse * inverse
                if gaussian:
                    weight = math.exp(min(0.5 * radii[q] * radii[q] * (1 - square), 1.0))
                else:
                    weight = 1 - square if smooth else square <= 1
            if weight > 0:
                weight *= weight if squared else 1.0
                weight *= weights[i] - left_out[q] if rows[q, place] == own[q] else weights[i]
                if p == 1:
                    sums[q, 0] += weight
                    sums[q, 1 + columns[i]] += weight * values[i]
                    continue
                root = basis[count, 0] = math.sqrt(weight)
                for j in range(d):
                    basis[count, 1 + j] = (X[i, j] - queries[q, j]) * (scale * root)
                for k in range(len(recipes) if root else 0):
                    left, right = np.uint64(recipes[k, 0]), np.uint64(recipes[k, 1])
                    basis[count, 1 + d + k] = basis[count, left] * (1 / root) * basis[count, right]
                basis[count, p] = root * values[i]
                target = sums[q, first + columns[i] * p :]
                for k in range(p if several and root else 0):
                    target[k] += basis[count, k] * basis[count, p]
                count += root > 0
            if count == TILE or (count and place == stops[q] - 1):
                np.dot(basis[:count].T, basis[:count], products)
                count = 0
                for j in range(p):
                    for k in range(j + 1):
                        matrix[places[j, k]] = products[j, k]
                    if not several:
                        sums[q, first + j] += products[p, j]
                for k in range(first):
                    sums[q, k] += matrix[k]
