"""What a study found, in a few sentences."""

from collections import Counter
from collections.abc import Iterator
from math import isnan

from fastrates.estimators import ESTIMATORS
from fastrates.report.view import Comparison, Curve, StudyView
from fastrates.report.wording import (
    WHOSE,
    limit_text,
    listed,
    measured,
    rate_text,
    rate_texts,
    ratio_texts,
    size_range,
    spelled,
)
from fastrates.results.wording import VERDICTS, footnotes

MOST_CURVES = 6
"""A study of more curves has its verdicts counted, and only this many of them named."""
MOST_COMPARISONS = 3
"""Of more comparisons, only those with a known limit are told. None is picked by its result."""
_JUDGEMENTS = {
    "agrees": "which agrees with {theory}",
    "consistent": "which is consistent with {theory}",
    "preasymptotic": "and is on its way to {theory}",
    "faster": "which is faster than {theory}",
    "slower": "and is judged slower than {theory}",
    "inconclusive": "and the comparison with {theory} is inconclusive",
}


def findings(view: StudyView) -> Iterator[str]:
    """What went wrong in the run, and then how the excess risks fall and how they compare."""
    curves, pairs = view.live_curves, view.comparisons
    if view.partial:
        yield "These results are partial: some jobs have not finished."
    if failed := sum(curve.rate["failed"] for curve in curves if not curve.oracle):
        yield f"{failed:,} replicate{'s' * (failed > 1)} failed, and the means rest on the others."
    if warned := [curve.name for curve in curves if curve["warnings"].any()]:
        yield f"There were warnings from {listed(warned)}."
    if skipped := {curve.cell for curve in view.curves if curve.skipped}:
        yield f"The family has no member in {len(skipped):,} of the cells."
    if len(curves) > MOST_CURVES:
        counts = Counter(curve.rate["verdict"] for curve in curves)
        tally = ", ".join(f"{spelled(verdict)} {counts[verdict]}" for verdict in VERDICTS if counts[verdict])
        yield f"Verdicts on the {len(curves)} curves of excess risk: {tally}."
        curves = _notable(curves)
    for curve in curves[:MOST_CURVES]:
        yield " ".join([_of_curve(curve), *footnotes(curve.rate["remarks"])])
    if len(pairs) > MOST_COMPARISONS:
        pairs = [pair for pair in pairs if pair.limit]
    yield from map(_of_comparison, pairs[:MOST_COMPARISONS])


def _notable(curves: list[Curve]) -> list[Curve]:
    """The oracles and the user's own rules, cell by cell, and then what goes against the theory."""
    own = [
        c for c in curves if c.oracle or (c.entry.get("name") not in ESTIMATORS and "oracle" not in c.entry)
    ]
    against = [c for c in curves if c.rate["verdict"] in ("levels_off", "slower") and c not in own]
    return sorted(own, key=lambda curve: curve.at[1:]) + against


def _risk_of(curve: Curve) -> str:
    place = curve.view.place(curve.cell)
    return f"excess risk of {curve.name}" + f" at {place}" * bool(place)


def _of_curve(curve: Curve) -> str:
    record, means, risk = curve.rate, curve.metric_means, f"The {_risk_of(curve)}"
    if record["verdict"] == "levels_off":
        return f"{risk} {'does not tend to zero' if record['scope'] == 'limit' else 'stops falling'}."
    if not means.count.any():
        return f"{risk} has no results."
    if isnan(record["rate"]):
        i = means.count.nonzero()[0][-1]
        return f"{risk} is {measured(means.value[i], means.error[i])} at n = {curve['n'][i]:,}."
    value = "{} (95% interval {} to {})".format(*rate_texts(record))
    if record["model"] == "exponential":
        fit, theory = f"fits exp(−cn) with c = {value}", "an exponential rate"
    else:
        fit = f"has the exponent {value}"
        theory = f"the {rate_text(record, 'theory')} of the {WHOSE[record['theory_source']]}"
    judgement = _JUDGEMENTS.get(record["verdict"], "and there is no theory to compare it with")
    limit = f" The exact limit of c is {rate_text(record, 'c_limit')}." * (record["c_limit"] > 0)
    extent = f"Over n = {size_range([record])}, the" if record["scope"] == "range" else "The"
    return f"{extent} {_risk_of(curve)} {fit}, {judgement.format(theory=theory)}.{limit}"


def _of_comparison(pair: Comparison) -> str:
    record, last = pair.difference, pair.ratios[-1]
    ratio, low, high = ratio_texts(last)
    apart = record["difference_low"] > 0 or record["difference_high"] < 0
    pace = f", and it falls significantly {'faster' if record['difference'] > 0 else 'slower'}" * apart
    limit = f" The ratio is expected to tend to {limit_text(pair.limit)}." if pair.limit else ""
    return (
        f"With n = {last['n']:,}, the {_risk_of(pair)} is {ratio} times that {'at' if pair.along else 'of'} "
        f"{pair.baseline_name} (95% interval {low} to {high}){pace}.{limit}"
    )
