"""The chance that S = Σ ℓ_i·Y_i crosses a threshold: that it falls on the other side from its mean.

The Y_i are independent Bernoulli(η_i). Every sum first gets Edgeworth's series. Where that is not accurate
enough, a long sum gets the series about its saddlepoint, and a short one its exact law. No label is read, so
the choice of method cannot bias a mean.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastrates.arrays import Floats, Integers
from fastrates.problems.base import TIE, Cut
from fastrates.simulation.convolution import convolved

SHORT = 64
"""Up to so many terms, a convolution is cheaper than a saddlepoint."""
FINER_GRIDS = 6, 36


class Tolerance(NamedTuple):
    """An error will do if it is within a share of its own chance, or else within a share of the whole."""

    of_chance: float
    of_whole: float

    def exceeded(self, chances: Floats, errors: Floats, stakes: Floats, wholes: Floats) -> NDArray[np.bool_]:
        """A row of `stakes` is what a mistake at each query adds to the whole risk, or disagreement."""
        risk, disagreement = stakes * errors > self.of_whole * wholes[:, None]
        return (risk | disagreement) & (errors > self.of_chance * chances)


SKIPPING = Tolerance(0, 1e-6)
SERIES = Tolerance(3e-4, 1e-5)
GRIDS = Tolerance(2e-3, 1e-4)
SURVIVING = 0.2
"""The errors of a grid take either sign, so only about this share of them is left in a sum over queries."""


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

    def settle(self, queries: Integers | slice, sums: Sums, cut: Cut) -> None:
        """Fill in some queries. The more of the risk has been found before, the less accuracy they need."""
        self.means[queries] = sums.means
        self.chances[queries], self.errors[queries] = _chances(
            sums,
            np.full(len(self.means), cut.threshold - TIE)[queries],
            cut.stakes[:, queries],
            cut.stakes @ self.chances,
        )


def _chances(sums: Sums, threshold: Floats, stakes: Floats, elsewhere: Floats) -> tuple[Floats, Floats]:
    """Each chance and its error. `elsewhere` is the risk and the disagreement at other queries."""
    from fastrates.simulation.series import series, tilted_series  # loads Numba

    terms, gaps = (sums.starts, sums.weights, sums.eta), threshold - sums.means
    chances, errors, cumulants = series(terms, sums.multiplicity, gaps, threshold)
    whole, fresh, surviving = sums.multiplicity == 1, np.ones(len(gaps), dtype=np.bool_), np.ones(len(gaps))

    def rough(tolerance: Tolerance) -> NDArray[np.bool_]:
        return tolerance.exceeded(chances, errors, stakes, elsewhere + stakes @ chances)

    # Better chances may lower the risk, and so make further errors matter.
    while (chosen := rough(SERIES) & fresh).any():
        fresh &= ~chosen
        (rows,) = (chosen & ((np.diff(sums.starts) > SHORT) | ~whole)).nonzero()
        if len(rows):
            chance, error = tilted_series(terms, sums.multiplicity, gaps, threshold, cumulants, rows)
            better = error < errors[rows]
            chances[rows[better]], errors[rows[better]] = chance[better], error[better]
        for fineness in (1, *FINER_GRIDS):
            (rows,) = (chosen & whole & rough(SERIES if fineness == 1 else GRIDS)).nonzero()
            if not len(rows):
                break
            chances[rows], errors[rows] = convolved(*terms, gaps, rows, fineness)
            surviving[rows] = SURVIVING
    return chances, errors * surviving
