"""The rates for people, and the tunings behind them. For a paper, names are spelled out and terms defined."""

from collections.abc import Iterator
from dataclasses import replace
from math import isnan, nan

from fastrates.report.subject import Subject
from fastrates.report.table import Line, Table
from fastrates.report.tabulating import axis_cells, failed_text, fitted_over, shared_terms, trimmed_table
from fastrates.report.wording import (
    METRIC_NAMES,
    MISSING,
    Record,
    fixed,
    interval,
    rate,
    risk_limit,
    size_range,
    spelled,
)
from fastrates.results.evidence import tolerance_about
from fastrates.results.series import Series
from fastrates.results.wording import SOURCES, VERDICTS, footnotes, reason

_FORMS = {"power": "γ in a fit of n^−γ", "exponential": "c in a fit of exp(−cn)"}
DRIFT = "Drift is the rate on the upper half of the sample sizes less that on the lower half."
EXPONENTIAL_VERDICTS = {
    "agrees": "The constant c is positive, and exp(−cn) fits better than a power law.",
    "slower": "The risk does not fall exponentially.",
}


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
        "limit": risk_limit(record),
        "n": size_range([record]),
        "replicates": f"{record['replicates']:,}" if record["replicates"] else MISSING,
        "failed": failed_text(record["failed"]),
        "verdict": record["verdict"],
    }


def tabulate_rates(subject: Subject, metric: str = "excess_risk") -> Table:
    """Each row with its reason, less the part that only repeats `agrees`."""
    lines = []
    for series in subject.series:
        record = subject.record(series, metric)
        note = reason(record["remarks"][record["verdict"] == "agrees" :])
        place, values = axis_cells(subject, series), _rate_values(record)
        lines.append(Line({"estimator": series.label}, place, values, (note,) * bool(note)))
    table = trimmed_table(subject, f"Rates of the {METRIC_NAMES[metric]}", lines).without("position")
    counts = {count for series in subject.series for count in series.means(metric).count if count}
    replicates = "at least {} replicates" if len(counts) > 1 else "{} replicates"
    for column, phrase in (("n", "n = {}"), ("replicates", replicates)):
        if len(texts := table.distinct(column)) == 1:
            table = replace(table.without(column), extent=f"{table.extent}; {phrase.format(*texts)}")
    return table


def tabulate_rates_for_paper(subject: Subject) -> Table:
    series, lines = [one for one in subject.series if not one.skipped], []
    for one, record in zip(series, records := [subject.record(one) for one in series], strict=True):
        values = _rate_values(record) | {"verdict": spelled(record["verdict"])}
        notes = tuple(footnotes(record["remarks"]))
        lines.append(Line({"estimator": subject.name(one)}, axis_cells(subject, one), values, notes))
    table = trimmed_table(subject, "Rates of the excess risk", lines)
    terms = [*_rate_terms(subject, table, records), *shared_terms(subject, series)]
    return replace(table.without("regime", "n", "replicates"), terms=terms)


def _rate_terms(subject: Subject, table: Table, records: list[Record]) -> Iterator[str]:
    models = {record["model"] for record in records}
    if table.distinct("rate"):
        forms = ", or ".join(form for model, form in _FORMS.items() if model in models)
        yield f"The rate is {forms} to the mean excess risk, over {fitted_over(records)}."
    if table.distinct("drift"):
        yield DRIFT
    if table.distinct("position"):
        yield "Theory is the slope of the minimax floor, and position runs from the floor (0) to chance (1)."
    if any(not isnan(record["c_limit"]) for record in records):
        yield "An arrow gives the exact limit of c as n grows."
    if sources := [f"“{name}” is {SOURCES[name]}" for name in SOURCES if name in table.distinct("source")]:
        yield f"Source of the theory: {'; '.join(sources)}."
    if "power" in models and table.distinct("theory"):
        small = any(tolerance_about(r["theory"], subject.tolerance) < subject.tolerance for r in records)
        yield f"The tolerance is ±{subject.tolerance:g}{', or half the theory if that is less' * small}."
    if table.distinct("limit"):
        yield "Limit is the excess risk that remains as n grows."
    for verdict, meaning in VERDICTS.items():
        if {record["model"] for record in records if record["verdict"] == verdict} == {"exponential"}:
            meaning = EXPONENTIAL_VERDICTS.get(verdict, meaning)
        if spelled(verdict) in table.distinct("verdict"):
            yield f"“{spelled(verdict).capitalize()}”: {meaning[0].lower()}{meaning[1:]}"


def tabulate_tunings(subject: Subject) -> Table:
    def tuning(series: Series, i: int) -> str:
        name, choice = subject.oracle_of(series), series["oracle_choice"][i]
        return f"{name} = {choice:g}" if name and not isnan(choice) else series["tuning"][i] or MISSING

    lines = [
        Line(
            {"estimator": s.label},
            axis_cells(subject, s),
            {"at the smallest n": tuning(s, 0), "at the largest n": tuning(s, -1)},
        )
        for s in subject.series
        if not s.skipped
    ]
    return trimmed_table(subject, "Tunings", lines)
