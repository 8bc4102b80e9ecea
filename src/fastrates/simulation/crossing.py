"""The chance that S = Σ ℓ_i·Y_i crosses 1/2: that it falls on the other side from its mean.

The Y_i are independent Bernoulli(η_i). Every sum first gets Edgeworth's series. Where that is not accurate
enough, a long sum gets the series about its saddlepoint, and a short one its exact law. No label is read, so
the choice of method cannot bias a mean.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastrates.arrays import Floats
from fastrates.simulation.convolution import convolved
from fastrates.simulation.series import series, tilted_series
from fastrates.smoothing.window import Integers

THRESHOLD = 0.5 - 1e-11
"""A tie is class 1, whichever way it is rounded."""
RELATIVE = 3e-4
"""The error that any one chance may have, as a share of it."""
NEGLIGIBLE = 1e-6
"""An error may be larger if it is below this share of the whole risk."""
SHORT = 64
"""Up to so many terms, a convolution is cheaper than a saddlepoint."""
GRIDS = (1, RELATIVE), (6, 2e-3), (36, 2e-3)
"""Each finer grid, and the relative error that calls for it. Errors of a grid average over queries."""


class Sums(NamedTuple):
    """Sum q has the mean `means[q]`, and the terms from `starts[q]` to `starts[q + 1]`."""

    starts: Integers
    weights: Floats
    eta: Floats
    means: Floats
    multiplicity: Floats
    """How many terms each one stands for. It is 1 unless they are a subsample."""


class Crossings(NamedTuple):
    """At each query: the mean of η̂, its chance of crossing, and an estimate of that chance's error."""

    means: Floats
    chances: Floats
    errors: Floats

    def settle(self, queries: Integers | slice, sums: Sums, stakes: Floats) -> None:
        """Fill in some queries. The more of the risk has been found before, the less accuracy they need."""
        self.means[queries] = sums.means
        self.chances[queries], self.errors[queries] = _chances(
            sums, stakes[:, queries], stakes @ self.chances
        )


def matters(errors: Floats, stakes: Floats, totals: Floats) -> NDArray[np.bool_]:
    """Which errors in the chances of a mistake are not negligible beside the risk or the disagreement.

    A row of `stakes` is what a mistake at each query adds to one of those two `totals`.
    """
    risk, disagreement = stakes * errors > NEGLIGIBLE * totals[:, None]
    return risk | disagreement


def _chances(sums: Sums, stakes: Floats, elsewhere: Floats) -> tuple[Floats, Floats]:
    """Each chance and its error. `elsewhere` is the part of the totals that other queries bring."""
    terms, gaps = (sums.starts, sums.weights, sums.eta), THRESHOLD - sums.means
    chances, errors, cumulants = series(terms, sums.multiplicity, gaps, THRESHOLD)
    fresh = np.ones(len(gaps), dtype=np.bool_)

    def rough(tolerance: float = RELATIVE) -> NDArray[np.bool_]:
        return (errors > tolerance * chances) & matters(errors, stakes, elsewhere + stakes @ chances)

    # Better chances may lower the risk, and so make further errors matter.
    while (chosen := rough() & fresh).any():
        fresh &= ~chosen
        whole = sums.multiplicity == 1
        (rows,) = (chosen & ((np.diff(sums.starts) > SHORT) | ~whole)).nonzero()
        if len(rows):
            chance, error = tilted_series(terms, sums.multiplicity, gaps, THRESHOLD, cumulants, rows)
            better = error < errors[rows]
            chances[rows[better]], errors[rows[better]] = chance[better], error[better]
        for fineness, tolerance in GRIDS:
            (rows,) = (chosen & whole & rough(tolerance)).nonzero()
            if not len(rows):
                break
            chances[rows], errors[rows] = convolved(*terms, gaps, rows, fineness)
    return chances, errors
