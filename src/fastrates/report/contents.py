"""What the tables for people hold. A table for a paper spells names out, and leaves out advice on running."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import isnan, nan

import numpy as np

from fastrates.report.subject import Subject, own_cell
from fastrates.report.table import Line, Table
from fastrates.report.wording import (
    METRIC_NAMES,
    MISSING,
    SYMBOLS,
    Record,
    fixed,
    interval,
    limit_text,
    listed,
    measured,
    rate,
    significant,
    size_range,
    spelled,
)
from fastrates.results.risks import stored_risks
from fastrates.results.series import Series
from fastrates.results.wording import SOURCES, VERDICTS, reason, reservations, sentence

_ON_MEANS = ("self_check", "few_carry", "warnings", "partial", "oracle_edge")
"""The codes of the remarks that bear on a table of risks."""
_FEW = "Too few replicates have a nonzero risk for the standard error to be trusted."
_ZEROS = "Every replicate has a risk of zero, so this is a 95% upper bound."
DRIFT = "Drift is the rate on the upper half of the sample sizes less that on the lower half."


def _place(subject: Subject, *group: Series) -> dict[str, str]:
    """α, β and d are in the title where they have one value. A swept name always has its column."""
    cell, swept = own_cell(*group), subject.study.get("sweep", ())
    best = {subject.oracle_of(series) for series in group}
    return {
        SYMBOLS.get(name, name): (
            subject.text(name, cell[name]) if name in cell else "best" if name in best else "any"
        )
        for name in subject.axes
        if name in swept or name not in subject.constant
    }


def _table(subject: Subject, what: str, lines: list[Line]) -> Table:
    """Without the columns that would be empty."""
    table = Table(what, subject.setting + " (partial results)" * subject.partial, lines)
    if not lines:
        return table
    return table.without(*(name for name in lines[0].values if not table.distinct(name)))


def _failed(count: int) -> str:
    return f"{count:,}" if count else MISSING


def _formulas(subject: Subject, series: Sequence[Series]) -> Iterator[str]:
    """The settings that move with n or with the cell, which also says what a swept name stands for."""
    training = subject.study.get("training") or {}
    owners = {"The family": subject.study["family"], "The training family": training.get("family", {})}
    owners |= {f"“{subject.name(one)}”": one.entry for one in series if not subject.oracle_of(one)}
    for owner, entry in owners.items():
        if settings := [f"{key} = {formula}" for key, formula in subject.formulas(entry)]:
            yield f"{owner} has {listed(settings)}."


def _shared_terms(subject: Subject, series: Sequence[Series]) -> Iterator[str]:
    """The definitions that any table of these rows needs."""
    records = [subject.record(one) for one in series]
    yield from _formulas(subject, series)
    if any(record["failed"] for record in records):
        yield "Failed replicates gave no result and are left out."
    if any(record["basis"] == "conditional" for record in records):
        names = dict.fromkeys(
            subject.name(one) for one in series if subject.record(one)["basis"] != "conditional"
        )
        but = f", except in rows of {listed(names)}" if names else ""
        yield f"Each replicate's risk is its expectation over the labels given the sample of X{but}."
    if any(map(subject.oracle_of, series)):
        yield "An oracle takes the best of the values tried at each n, as chosen on other replicates."


def _rate_values(record: Record) -> dict[str, str]:
    exponential, facts = record["model"] == "exponential", {r["code"]: r for r in record["remarks"]}
    decay = "exp(−cn)" if isnan(record["c_limit"]) else f"c → {rate(record, 'c_limit')}"
    return {
        "rate": "c = " * (exponential and not isnan(record["rate"])) + rate(record, "rate"),
        "95% interval": interval(rate(record, "rate_low"), rate(record, "rate_high")),
        "drift": rate(record, "drift"),
        "theory": decay if exponential else rate(record, "theory"),
        "source": record["theory_source"] or MISSING,
        "regime": MISSING if record["regime"] == "none" else record["regime"],
        "position": fixed(facts.get("position", {}).get("position", nan), 2),
        "limit": significant(record["limit"], 2),
        "n": size_range([record]),
        "replicates": f"{record['replicates']:,}" if record["replicates"] else MISSING,
        "failed": _failed(record["failed"]),
        "verdict": record["verdict"],
    }


def rate_table(subject: Subject, metric: str = "excess_risk") -> Table:
    """Each row with its reason, less the part that only repeats `agrees`."""
    lines = []
    for series in subject.series:
        record = subject.record(series, metric)
        note = reason(record["remarks"][record["verdict"] == "agrees" :])
        lines.append(
            Line(
                {"estimator": series.label},
                _place(subject, series),
                _rate_values(record),
                (note,) * bool(note),
            )
        )
    table = _table(subject, f"Rates of the {METRIC_NAMES[metric]}", lines).without("position")
    counts = {count for series in subject.series for count in series.means(metric).count if count}
    for column, phrase in (
        ("n", "n = {}"),
        ("replicates", "at least " * (len(counts) > 1) + "{} replicates"),
    ):
        if len(values := table.distinct(column)) == 1:
            table = replace(table.without(column), extent=f"{table.extent}; {phrase.format(*values)}")
    return table


def paper_rate_table(subject: Subject) -> Table:
    series, lines = [one for one in subject.series if not one.skipped], []
    for one, record in zip(series, records := [subject.record(one) for one in series], strict=True):
        values = _rate_values(record) | {"verdict": spelled(record["verdict"])}
        notes = tuple(sentence(r) for r in reservations(record["remarks"]) if r["code"] != "capped")
        lines.append(Line({"estimator": subject.name(one)}, _place(subject, one), values, notes))
    table = _table(subject, "Rates of the excess risk", lines)
    terms = [*_rate_terms(subject, table, records), *_shared_terms(subject, series)]
    return replace(table.without("regime", "n", "replicates"), terms=terms)


def _extent(records: Sequence[Record]) -> str:
    fewest = min(record["replicates"] for record in records if record["n_max"])
    return f"n = {size_range(records)}, with at least {fewest:,} replicates at each n"


def _rate_terms(subject: Subject, table: Table, records: list[Record]) -> Iterator[str]:
    models = {record["model"] for record in records}
    if table.distinct("rate"):
        forms = ["γ in a fit of n^−γ"] * ("power" in models) + ["c in a fit of exp(−cn)"] * (
            "exponential" in models
        )
        yield f"The rate is {', or '.join(forms)} to the mean excess risk, over {_extent(records)}."
    if table.distinct("drift"):
        yield DRIFT
    if table.distinct("position"):
        yield "Theory is the slope of the minimax floor, and position runs from the floor (0) to chance (1)."
    if any(not isnan(record["c_limit"]) for record in records):
        yield "An arrow gives the exact limit of c as n grows."
    if sources := [f"“{name}” is {SOURCES[name]}" for name in SOURCES if name in table.distinct("source")]:
        yield f"Source of the theory: {'; '.join(sources)}."
    if "power" in models and table.distinct("theory"):
        yield f"The tolerance is ±{subject.tolerance:g}."
    if table.distinct("limit"):
        yield "Limit is the excess risk that remains as n grows."
    for verdict, meaning in VERDICTS.items():
        if {record["model"] for record in records if record["verdict"] == verdict} == {"exponential"}:
            meaning = EXPONENTIAL_VERDICTS.get(verdict, meaning)
        if spelled(verdict) in table.distinct("verdict"):
            yield f"“{spelled(verdict).capitalize()}”: {meaning[0].lower()}{meaning[1:]}"


EXPONENTIAL_VERDICTS = {
    "agrees": "The constant c is positive, and exp(−cn) fits better than a power law.",
    "slower": "The risk does not fall exponentially.",
}


def risk_table(subject: Subject, paper: bool = False) -> Table:
    distinct, lines = set(subject.series), []
    for record in stored_risks(subject.dataset).to_dict("records"):
        if (series := subject.find(record["estimator"], subject.cell_of(record))) in distinct:
            label = subject.name(series) if paper else series.label
            place = _place(subject, series) | {"n": f"{record['n']:,}"}
            lines.append(Line({"estimator": label}, place, *_risk_values(subject, series, record)))
    terms = [
        "The total risk is the probability of a wrong label, the Bayes risk is its least possible value, and "
        "the excess risk is their difference. Entries are means over the replicates ± one standard error, "
        "which is left out where it is below the last digit.",
        *_shared_terms(subject, [series for series in subject.series if not series.skipped]),
    ]
    return replace(_table(subject, "Risks", lines), terms=terms)


def _risk_values(subject: Subject, series: Series, record: Record) -> tuple[dict[str, str], tuple[str, ...]]:
    i, means = series["n"].tolist().index(record["n"]), series.means("excess_risk")
    remarks = subject.record(series, "excess_risk")["remarks"]
    notes = [sentence(r) for r in remarks if r["code"] in _ON_MEANS and r.get("n", 0) <= record["n"]]
    excess, total = (
        measured(record["excess_risk"], record["excess_risk_se"]),
        measured(record["risk"], record["risk_se"]),
    )
    if (bound := means.upper_bound[i]) > 0:
        most, decimals = record["bayes_risk"] + bound, 1 - int(np.floor(np.log10(bound)))
        excess, total = f"< {significant(bound, 2)}", MISSING if isnan(most) else f"< {fixed(most, decimals)}"
        notes.append(_ZEROS)
    elif record["replicates"] and isnan(means.low[i]):
        notes.append(_FEW)
    values = {
        "replicates": f"{record['replicates']:,}",
        "failed": _failed(record["failed"]),
        "Bayes risk": measured(record["bayes_risk"], series["bayes_risk_se"][i]),
        "total risk": total,
        "excess risk": excess,
    }
    return values, tuple(notes)


def difference_table(subject: Subject, paper: bool = False) -> Table:
    lines, pairs = [], subject.comparisons
    for pair, record in pairs:
        sides, last = (pair.top, pair.bottom), pair.ratios[-1]
        ratio, low, high = ratio_texts(last)
        values = {
            "difference": rate(record, "difference"),
            "95% interval": interval(rate(record, "difference_low"), rate(record, "difference_high")),
            "n": f"{last['n']:,}",
            "risk ratio": ratio,
            "its interval": interval(low, high),
            "limit": limit_text(last["limit"]),
            "failed": _failed(sum(subject.record(side)["failed"] for side in sides)),
        }
        top, bottom = (subject.name(side) if paper else side.label for side in sides)
        bottom = subject.place(pair.bottom.cell, [pair.along]) if pair.along else bottom
        lines.append(Line({"baseline": bottom, "estimator": top}, _place(subject, *sides), values))
    table, terms = _table(subject, "Paired comparisons", lines), []
    if table.distinct("difference"):
        terms.append(
            "The difference is the estimator's rate less the baseline's, and is positive where the "
            f"estimator's excess risk falls faster. Rates are fitted over {_extent([r for _, r in pairs])}."
        )
    where = "the n shown"
    if len(sizes := table.distinct("n")) == 1:
        table, where = table.without("n"), f"n = {sizes.pop()}"
    terms.append(
        f"The risk ratio is the estimator's mean excess risk over the baseline's, at {where}. The "
        "95% intervals are paired, replicate by replicate."
    )
    if any(pair.along for pair, _ in pairs):
        terms.append("A baseline given as a value is the same estimator at that value.")
    if table.distinct("limit"):
        terms.append("Limit is the ratio that is expected as n grows.")
    series = list(dict.fromkeys(side for pair, _ in pairs for side in (pair.top, pair.bottom)))
    return replace(table, terms=[*terms, *_shared_terms(subject, series)] * bool(lines))


def ratio_texts(record: Record) -> list[str]:
    """A ratio and the ends of its interval, with the digits that tell them apart."""
    width = max(record["ratio_high"] / record["ratio_low"] - 1, 1e-4)
    digits = int(np.clip(2 - np.floor(np.log10(width)), 3, 5))
    return [significant(record[column], digits) for column in ("ratio", "ratio_low", "ratio_high")]


def tuning_table(subject: Subject) -> Table:
    def tuning(series: Series, i: int) -> str:
        name, choice = subject.oracle_of(series), series["oracle_choice"][i]
        return f"{name} = {choice:g}" if name and not isnan(choice) else series["tuning"][i] or MISSING

    lines = [
        Line(
            {"estimator": s.label},
            _place(subject, s),
            {"at the smallest n": tuning(s, 0), "at the largest n": tuning(s, -1)},
        )
        for s in subject.series
        if not s.skipped
    ]
    return _table(subject, "Tunings", lines)
