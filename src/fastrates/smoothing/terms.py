"""What a point, or a whole bin of points, adds to the window sums.

Inside a window the Epanechnikov and uniform kernels are polynomials. A bin that lies wholly inside therefore
adds a linear function of its own moments Σ v^a, where v = (X − anchor)/h: with δ = (anchor − x)/h, expand
u^a = (v + δ)^a. The anchor is one of the bin's points. That keeps v small, so that few digits are lost, and
keeps it exactly 0 along a tied coordinate. A table of bins has a row for each coordinate of the anchor, then
one for each moment.

In one dimension the Gaussian kernel does the same: K(v + δ) = K(δ)·K(v)·e^(−vδ), so the moments carry K(v),
and e^(−vδ) is its power series, which is exact to rounding for |vδ| ≤ 1.
"""

from collections.abc import Callable
from functools import cache, partial, reduce
from operator import add, mul, sub
from typing import Any, TypeAlias

from fastrates.smoothing.lanes import WIDTH, Entries, Lanes, PlacedTerms, Summation, summation
from fastrates.smoothing.summand import Summand
from fastrates.smoothing.window import UNIT_BALL, monomials

Term: TypeAlias = tuple[int, ...]
"""The exponent of each feature, and then which response the term carries, from 1 up or 0 for none."""
Moments: TypeAlias = Callable[[Term], Lanes]

SERIES_DEGREE = 18
ACCUMULATORS = 24
WEIGHTLESS = 1e4
"""A value of u² at which no kernel has any weight."""


@cache
def point_summation(summand: Summand) -> Summation:
    """Sums K(u)·u^a and K(u)·u^a·Y over a table of points."""
    # In many dimensions, most points of the bins that a window meets lie outside it.
    sparse = summand.d > 5 and summand.degree > 0 and summand.kernel != "gaussian"
    return summation(_point_terms, summand, [range(summand.length)], sparse=sparse)


@cache
def moment_summation(summand: Summand) -> Summation:
    """Sums v^a and v^a·Y over a table of points, with the anchor of a bin as the query."""
    # A few moments a pass keep their sums in registers. Reading a bin again costs little.
    places = range(len(bin_moments(summand)))
    return summation(_moment_terms, summand, [places[k : k + ACCUMULATORS] for k in places[::ACCUMULATORS]])


@cache
def bin_summation(summand: Summand, width: int = WIDTH) -> Summation:
    """The sums of `point_summation`, from a table of bins. Runs of one bin are faster with a `width` of 1."""
    return summation(_bin_terms, summand, [range(summand.length)], width)


@cache
def bin_moments(summand: Summand) -> list[Term]:
    """The moments that a bin needs: the terms of the sums, raised by the powers in the kernel."""
    terms = set(_summed_terms(summand))
    if summand.kernel == "gaussian":
        terms = {(a + step, part) for a, part in terms for step in range(SERIES_DEGREE + 1)}
    for features in _kernel_factors(summand):
        terms |= {_raised(a, j, step) for a in terms for j in features for step in (1, 2)}
    return sorted(terms, key=_by_response)


def _by_response(a: Term) -> Any:
    return a[-1], a


def _summed_terms(summand: Summand) -> list[Term]:
    """The terms in a row of sums."""
    degrees = [2 * summand.degree] + [summand.degree] * summand.responses
    return [(*a, part) for part, top in enumerate(degrees) for a in monomials(summand.d, top).tolist()]


def _kernel_factors(summand: Summand) -> list[list[int]]:
    """The features in each factor 1 − Σu² of the kernel."""
    features = list(range(summand.d))
    return summand.power * ([features] if summand.spherical else [[j] for j in features])


def _point_terms(summand: Summand, entries: Entries) -> PlacedTerms:
    u, weight = _scaled(entries), entries.live.like(1)
    squares = [x * x for x in u]
    if summand.spherical:
        squares = [reduce(add, squares)]
    if summand.kernel == "gaussian":
        weight = (squares[0] * -0.5).exp()
    elif summand.kernel == "epanechnikov":
        factors = [weight - square for square in squares] * summand.power
        weight = reduce(mul, ((factor > 0).select(factor, 0) for factor in factors))
    elif summand.spherical:
        weight = (squares[0] > UNIT_BALL).select(0, weight)
    else:
        for offset, h in zip(entries.offsets, entries.bandwidth, strict=True):
            weight = (abs(offset) > h).select(0, weight)
    return _powers(summand, entries, u, weight, _summed_terms(summand))


def _moment_terms(summand: Summand, entries: Entries) -> PlacedTerms:
    v = _scaled(entries)
    weight = (v[0] * v[0] * -0.5).exp() if summand.kernel == "gaussian" else 1
    return _powers(summand, entries, v, weight, bin_moments(summand))


def _powers(
    summand: Summand, entries: Entries, u: list[Lanes], kernel: Lanes | float, wanted: list[Term]
) -> PlacedTerms:
    """Each term times the kernel and the point's own weight.

    A term is an earlier one times a coordinate or its square, which saves registers.
    """
    d, row = summand.d, entries.row
    weight = entries.live.select(row(d + summand.responses) * kernel if summand.weighted else kernel, 0)
    # With squares, most terms are a factor of no other, and their product fuses with their addition.
    # At a far point a square could overflow, and a weight of zero would not cancel it.
    factors = {1: u, 2: [(x * x > WEIGHTLESS).select(WEIGHTLESS, x * x) for x in u]}

    @cache
    def term(a: Term) -> Lanes:
        if not any(a[:d]):
            return weight * row(d + a[d] - 1) if a[d] else weight
        j = max(j for j in range(d) if a[j])
        step = 2 if a[j] % 2 == 0 and summand.degree > 1 else 1
        return term(_raised(a, j, -step)) * factors[step][j]

    return ((wanted.index(each), term(each)) for each in sorted(wanted, key=_by_response))


def _bin_terms(summand: Summand, entries: Entries) -> PlacedTerms:
    moments: Moments = {
        term: entries.row(k) for k, term in enumerate(bin_moments(summand), summand.d)
    }.__getitem__
    for j, delta in enumerate(_scaled(entries)):
        if summand.kernel == "gaussian":
            moments = {term: _tilted(moments, delta, term) for term in _summed_terms(summand)}.__getitem__
        moments = _shifted(moments, j, delta)
        # A factor is applied once all its features are shifted, which leaves fewer moments to shift.
        for features in _kernel_factors(summand):
            if features[-1] == j:
                moments = cache(partial(_times_factor, moments, features))
    return enumerate([entries.live.select(moments(term), 0) for term in _summed_terms(summand)])


def _shifted(moments: Moments, j: int, delta: Lanes) -> Moments:
    """The moments with v_j + δ in place of v_j. It expands the powers by Pascal's triangle."""

    @cache
    def shifted(a: Term, times: int) -> Lanes:
        """With so many of the factors v_j replaced."""
        return shifted(a, times - 1) + delta * shifted(_raised(a, j, -1), times - 1) if times else moments(a)

    return lambda a: shifted(a, a[j])


def _times_factor(moments: Moments, features: list[int], a: Term) -> Lanes:
    """A moment with a further weight 1 − Σu²."""
    return reduce(sub, (moments(_raised(a, j, 2)) for j in features), moments(a))


def _tilted(moments: Moments, delta: Lanes, a: Term) -> Lanes:
    """Σ K(v + δ)·v^a from the moments Σ K(v)·v^b, by Horner's rule."""
    series = moments(_raised(a, 0, SERIES_DEGREE))
    for k in range(SERIES_DEGREE, 0, -1):
        series = moments(_raised(a, 0, k - 1)) + series * (delta * (-1 / k))
    return series * (delta * delta * -0.5).exp()


def _raised(a: Term, j: int, step: int) -> Term:
    return (*a[:j], a[j] + step, *a[j + 1 :])


def _scaled(entries: Entries) -> list[Lanes]:
    # The reciprocal is rounded up, so that 1 − u² is not positive at a distance of exactly h.
    return [x * (h.like(1 + 2**-52) / h) for x, h in zip(entries.offsets, entries.bandwidth, strict=True)]
