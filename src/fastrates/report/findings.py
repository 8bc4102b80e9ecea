"""What a study found, in a few sentences."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from math import isnan

import numpy as np

from fastrates.report.subject import Subject, own_cell
from fastrates.report.tabulated_pairs import ratio_texts
from fastrates.report.wording import limit_text, listed, measured, rate, spelled
from fastrates.results.series import Series
from fastrates.results.wording import VERDICTS, footnotes

MOST_NAMED = 6
"""A study of more rows has its verdicts counted, and only this many of them named."""
_AGAINST = ("levels_off", "slower")
_JUDGEMENTS = {
    "agrees": "which agrees with {theory}",
    "preasymptotic": "and is on its way to {theory}",
    "faster": "which is faster than {theory}",
    "slower": "and is judged slower than {theory}",
    "inconclusive": "and the comparison with {theory} is inconclusive",
}
_THEORIES = {"theorem": "its theorem's {}", "minimax": "the minimax {}", "expect": "the expected {}"}


def findings(subject: Subject) -> Iterator[str]:
    series = [one for one in subject.series if not one.skipped]
    records = [subject.record(one) for one in series]
    if subject.partial:
        yield "These results are partial: some jobs have not finished."
    if failed := sum(subject.record(one)["failed"] for one in series if not subject.oracle_of(one)):
        yield f"{failed:,} replicate{'s' * (failed > 1)} failed, and the means rest on the others."
    if warned := [one for one in series if one.total("warnings").any()]:
        yield f"There were warnings from {listed(dict.fromkeys(map(subject.name, warned)))}."
    if skipped := len({one.cell for one in subject.series if one.skipped}):
        yield f"The family has no member in {skipped:,} of the cells."
    if len(series) > MOST_NAMED:
        counts = Counter(record["verdict"] for record in records)
        tally = ", ".join(f"{spelled(verdict)} {counts[verdict]}" for verdict in VERDICTS if counts[verdict])
        yield f"Verdicts on the {len(series)} curves of excess risk: {tally}."
        series = _notable(subject, series)
    for one in series[:MOST_NAMED]:
        yield " ".join([_of_row(subject, one), *footnotes(subject.record(one)["remarks"])])
    yield from _of_pairs(subject)


def _notable(subject: Subject, series: list[Series]) -> list[Series]:
    """The oracles and the user's own rules, a row of each in turn, and then what goes against the theory."""
    rows = defaultdict(list)
    for one in series:
        if subject.oracle_of(one) or (":" in one.entry.get("name", "") and "oracle" not in one.entry):
            rows[one.label].append(one)
    in_turn = [one for turn in zip_longest(*rows.values()) for one in turn if one is not None]
    against = (one for one in series if subject.record(one)["verdict"] in _AGAINST)
    return list(dict.fromkeys([*in_turn, *against]))


def _where(subject: Subject, *group: Series) -> str:
    return f" at {place}" if (place := subject.place(own_cell(*group))) else ""


def _of_row(subject: Subject, series: Series) -> str:
    record, means = subject.record(series), series.means("excess_risk")
    whose = f"The excess risk of {subject.name(series)}{_where(subject, series)}"
    if record["verdict"] == "levels_off":
        return f"{whose} does not tend to zero."
    if isnan(record["rate"]):
        if not len(known := np.flatnonzero(means.count)):
            return f"{whose} has no results."
        i = known[-1]
        return f"{whose} is {measured(means.value[i], means.error[i])} at n = {series['n'][i]:,}."
    value = f"{rate(record, 'rate')} (95% interval {rate(record, 'rate_low')} to {rate(record, 'rate_high')})"
    if record["model"] == "exponential":
        fit, theory = f"fits exp(−cn) with c = {value}", "an exponential rate"
    else:
        fit = f"has the exponent {value}"
        theory = _THEORIES.get(record["theory_source"], "the theory's {}").format(rate(record, "theory"))
    judgement = _JUDGEMENTS.get(record["verdict"], "and there is no theory to compare it with")
    limit = f" The exact limit of c is {rate(record, 'c_limit')}." * (record["c_limit"] > 0)
    return f"{whose} {fit}, {judgement.format(theory=theory)}.{limit}"


def _of_pairs(subject: Subject) -> Iterator[str]:
    """Every pair where there are few, or else those with a known limit. None is picked by its result."""
    pairs = subject.comparisons
    if len(pairs) > 3:
        pairs = [(pair, record) for pair, record in pairs if pair.ratios[-1]["limit"] > 0][:3]
    for pair, record in pairs:
        last, (ratio, low, high) = pair.ratios[-1], ratio_texts(pair.ratios[-1])
        limit = f" The ratio is expected to tend to {limit_text(last['limit'])}." * (last["limit"] > 0)
        apart = record["difference_low"] > 0 or record["difference_high"] < 0
        pace = f", and it falls significantly {'faster' if record['difference'] > 0 else 'slower'}" * apart
        along, where = pair.along, _where(subject, pair.top, pair.bottom)
        other = (
            f"at {subject.place(pair.bottom.cell, [along])}" if along else f"of {subject.name(pair.bottom)}"
        )
        yield (
            f"With n = {last['n']:,}, the excess risk of {subject.name(pair.top)}{where} is {ratio} times "
            f"that {other} (95% interval {low} to {high}){pace}.{limit}"
        )
