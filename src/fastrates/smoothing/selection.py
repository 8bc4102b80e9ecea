"""Choose the degree, a bandwidth for each feature and the least number of rows in a window.

The search starts from a local average, with every feature in units of its own spread. It then tries the
scales that a pilot learns, higher degrees, and small changes to the winner. Whatever adds freedom must lower
the leave-one-out error by a margin of standard errors, which the noise of a small sample seldom does.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from fastrates.smoothing.contest import ALL_ROWS, CLEARLY, MOST_NEIGHBORS, Candidate, Contest
from fastrates.smoothing.neighbours import NeighbourSearch, search_cost
from fastrates.smoothing.outliers import without_outliers
from fastrates.smoothing.relevance import PILOT_NEIGHBORS, octaves_to_narrow
from fastrates.smoothing.sample import MergedSample, Sample
from fastrates.smoothing.smoother import FitSettings
from fastrates.smoothing.window import Scales

# The margins, in standard errors.
NARROWER, MORE_FEATURES, HIGHER_DEGREE, LEARNED_SCALES, OTHER_SCALE = 0.3, 1.25, 0.85, 1.0, 1.5

CARE = 3
"""A close call between degrees, or between the plain and the learned scales, may cost so many times more."""
MOST_COEFFICIENTS = 66
MANY_ROWS = 50_000
"""A larger sample is searched on a grid, if that halves it. A scored cell then speaks for all of its rows."""
CELLS_PER_ORTHANT = 12
"""So many cells fill a cube whose side is the radius of the best local average."""
WIDEST_PILOT = 0.25
"""That radius counts as at most so many standard deviations, so that a weak signal keeps a fine grid."""
FEW_FEATURES = 4
"""Up to so many, each feature's scale is also changed on its own."""
DEFAULTS: dict[str, Any] = {"degree": 0, "kernel_form": "spherical", "guard": "taper"}


def cross_validated(
    sample: Sample, probabilities: bool = False, threads: int = 1, **settings: Any
) -> FitSettings:
    """A tuning with the given `settings`, and the rest chosen. `probabilities` says that Y marks classes."""
    merged, given = sample.merged, FitSettings((1.0,) * sample.X.shape[1], **DEFAULTS | settings)
    if (merged.X[0] == merged.X).all() or (merged.Y[0] == merged.Y).all():
        return replace(given, bandwidth=tuple(np.abs(merged.X).max(axis=0).clip(1).tolist()))
    if not probabilities:
        Y = without_outliers(merged)
        # In units of the largest response, no square overflows or vanishes.
        merged = replace(merged, Y=np.ldexp(Y, 1 - np.frexp(np.abs(Y).max())[1]))
    template = replace(given, guard="degree") if given.guard == "paper" else given
    neighbors = 1 if given.kernel == "gaussian" else settings.get("neighbors")

    def search_on(rows: MergedSample) -> _Search:
        return _Search(Contest(rows, template, probabilities, threads), settings.get("degree"), neighbors)

    search = search_on(merged)
    if search.n > MANY_ROWS and merged.groups is None and 2 * len((cells := search.cells()).X) < search.n:
        search = search_on(cells)
    return replace(search.contest.tuning(search.best())[0], **settings)


class _Search:
    """`degree` and `neighbors` are None where they are to be chosen."""

    def __init__(self, contest: Contest, degree: int | None, neighbors: int | None) -> None:
        self.contest, self.degree, self.neighbors = contest, degree, neighbors
        self.n, self.copies = contest.n, float(contest.copies.mean())
        # Where only a part of the rows is scored, a standard error overstates the noise of the sample.
        self.caution = min(ALL_ROWS / self.n, 1) ** 0.25

    def best(self) -> Candidate:
        plain = self._best_average(tuple(self.contest.deviations.tolist()))
        learned = self._learned(plain)
        rival = self._best_degree(learned) if learned and self.contest.lead(learned, plain) > 0 else None
        best = self._winner(self._best_degree(plain, rival), [rival] if rival else [], LEARNED_SCALES, CARE)
        best = self._best_neighbors(best)
        for _ in range(3):
            if (rescaled := self._rescaled(best)) == best:
                break
            best = self._climb(rescaled, 1)
        return best if self.contest.is_costly(best) else self._climb(best, 0.5)

    def cells(self) -> MergedSample:
        """The sample, merged on a grid that is fine beside the window of the best local average.

        Higher degrees have wider windows still, so the grid hardly changes the error of any good tuning.
        The grid has an origin of its own, which no tuning depends on.
        """
        sample, scales = self.contest.sample, self.contest.deviations
        average = self._best_average(tuple(scales.tolist()))
        radius = min(self.contest.tuning(average)[1], WIDEST_PILOT)
        width = np.nan_to_num(scales, posinf=1) * radius / CELLS_PER_ORTHANT ** (1 / average.d)
        return Sample(
            NeighbourSearch(sample.X, width).points.round() * width, sample.Y, sample.weights
        ).merged

    def _best_average(self, scales: Scales) -> Candidate:
        """Degree 0, on a ladder of windows from the flat one down."""
        flat = self._candidate(scales, 0, self.contest.flat)
        top = min(self.n, MOST_NEIGHBORS) if self.contest.is_listed(flat.d) else self.n
        bottom = 0 if self.copies > 1 or self.n < 32 else 2
        ladder = [self._candidate(scales, 0, octave) for octave in range(bottom, top.bit_length(), 2)]
        return self._climb(self._winner(flat, reversed(ladder), NARROWER), 1)

    def _best_degree(self, average: Candidate, rival: Candidate | None = None) -> Candidate:
        """Raise the degree until that is clearly worse than a lower one, or than the `rival`."""
        best = last = average
        for degree in (1, 2) if self.degree is None else (self.degree,) if self.degree else ():
            p = math.comb(average.d + degree, degree)
            if self.degree is None and (p > MOST_COEFFICIENTS or 3 * p > self.n * self.copies):
                break
            local = self._candidate(average.scales, degree, max(last.octave + 1, math.ceil(math.log2(4 * p))))
            last = self._candidate(average.scales, degree, self.contest.flat)
            if self.contest.lead(local, last) > -1:
                last = self._winner(last, [self._climb(local, 1)], NARROWER)
            best = last if self.degree else self._winner(best, [last], HIGHER_DEGREE, CARE)
            if min(self.contest.lead(last, other) for other in (best, rival or best)) < -CLEARLY:
                break
        return best

    def _best_neighbors(self, best: Candidate) -> Candidate:
        """Trade windows of one width against windows of one number of rows."""
        shares = () if best.octave >= self.contest.flat else (1, 1 / 2, 1 / 4)
        others = (self._holding(best, best.rows * share * self.copies) for share in shares)
        return self._winner(best, others, NARROWER)

    def _learned(self, plain: Candidate) -> Candidate | None:
        """The best local average under the scales that a pilot learns, less the features it discounts."""
        if plain.d == 1 or self.n < 30:
            return None
        sample, scaled = self.contest.sample, self.contest.scaled(plain.scales)
        rows = self.contest.rows[: round(min(400 + self.n / 5, 20 * math.sqrt(self.n)))]
        cost = search_cost(len(rows), plain.d, PILOT_NEIGHBORS) + 2 * PILOT_NEIGHBORS * (plain.d + 20)
        groups = None if sample.groups is None else sample.groups[rows]
        pilot = Sample(scaled.X[rows], sample.Y[rows], sample.masses[rows], groups=groups)
        octaves = np.full(len(plain.scales), -math.inf)
        octaves[scaled.features] = octaves_to_narrow(
            pilot, scaled.scales, self.contest.affordable(cost / 3, len(rows))
        )
        octaves -= octaves.max()
        if (lowest := octaves[scaled.features].min()) > -0.5:
            return None
        # Keep the features that lead, those that rose above the crowd, all but those far behind, or all.
        cuts = -0.75, min(np.median(octaves[scaled.features]) + 0.5, -0.25), -2.25, lowest
        subsets = sorted({tuple(octaves >= cut) for cut in cuts}, key=sum)
        scales = (np.where(kept, plain.scales * 2**-octaves, np.inf).tolist() for kept in subsets)
        fewest, *others = (self._candidate(tuple(each), 0, min(plain.octave, 4)) for each in scales)
        return self._best_average(self._winner(fewest, others, MORE_FEATURES).scales)

    def _rescaled(self, best: Candidate) -> Candidate:
        """The best change to one feature's scale, if any wins."""
        if not 1 < best.d <= FEW_FEATURES:
            return best
        factors = (
            (math.inf,) if best.octave >= self.contest.flat else (2, math.inf) if best.d == 2 else (0.5, 2)
        )
        others = [
            best._replace(scales=(*best.scales[:j], best.scales[j] * factor, *best.scales[j + 1 :]))
            for j in np.flatnonzero(np.isfinite(best.scales))
            for factor in factors
        ]
        return self._winner(
            best, [max(others, key=lambda other: self.contest.lead(other, best))], OTHER_SCALE
        )

    def _climb(self, start: Candidate, octaves: float) -> Candidate:
        """Widen the window by `octaves` while that is hardly worse, or else narrow it while that wins."""
        best = start
        for step in (octaves, -octaves):
            while (octave := min(max(best.octave + step, 0), self.contest.flat)) != best.octave:
                other = self._holding(best._replace(octave=octave), best.neighbors * self.copies * 2**step)
                if self.contest.lead(other, best) <= self.caution * (-NARROWER if step > 0 else NARROWER):
                    break
                best = other
            if best != start:
                break
        return best

    def _winner(
        self, holder: Candidate, challengers: Iterable[Candidate], margin: float, effort: int = 1
    ) -> Candidate:
        for challenger in challengers:
            if self.contest.lead(challenger, holder, effort) > margin * self.caution:
                holder = challenger
        return holder

    def _candidate(self, scales: Scales, degree: int, octave: float) -> Candidate:
        """With lists of nearest rows, all windows hold the same number. Otherwise only thin ones widen."""
        candidate = Candidate(scales, degree, min(octave, self.contest.flat))
        if self.contest.is_listed(candidate.d):
            return self._holding(candidate, candidate.rows)
        least = 4 * math.comb(candidate.d + degree, degree)
        return self._holding(candidate, max(least, min(candidate.rows / 8, 32)))

    def _holding(self, candidate: Candidate, observations: float) -> Candidate:
        """The candidate with enough `neighbors` for so many observations, as far as they may be chosen."""
        chosen = round(min(observations / self.copies, candidate.rows, MOST_NEIGHBORS, self.n - 2))
        return candidate._replace(neighbors=max(chosen if self.neighbors is None else self.neighbors, 1))
