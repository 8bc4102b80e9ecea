"""What the tables for people share: the columns of the axes, the title, and common terms."""

from collections.abc import Iterator, Sequence

from fastrates.report.subject import Subject, own_cell
from fastrates.report.table import Line, Table
from fastrates.report.wording import MISSING, SYMBOLS, Record, listed, size_range
from fastrates.results.series import Series
from fastrates.results.wording import footnotes

_ON_MEANS = ("self_check", "few_carry", "rare_designs", "warnings", "partial", "oracle_edge")


def axis_cells(subject: Subject, *group: Series) -> dict[str, str]:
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


def trimmed_table(subject: Subject, what: str, lines: list[Line]) -> Table:
    """Without the columns that would be empty."""
    table = Table(what, subject.setting + " (partial results)" * subject.partial, lines)
    if not lines:
        return table
    return table.without(*(name for name in lines[0].values if not table.distinct(name)))


def failed_text(count: int) -> str:
    return f"{count:,}" if count else MISSING


def _formulas(subject: Subject, series: Sequence[Series]) -> Iterator[str]:
    """The settings that move with n or with the cell, which also says what a swept name stands for."""
    training = subject.study.get("training") or {}
    owners = {"The family": subject.study["family"], "The training family": training.get("family", {})}
    owners |= {f"“{subject.name(one)}”": one.entry for one in series if not subject.oracle_of(one)}
    for owner, entry in owners.items():
        if settings := [f"{key} = {formula}" for key, formula in subject.formulas(entry)]:
            yield f"{owner} has {listed(settings)}."


def shared_terms(subject: Subject, series: Sequence[Series]) -> Iterator[str]:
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


def fitted_over(records: Sequence[Record]) -> str:
    fewest = min(record["replicates"] for record in records if record["n_max"])
    return f"n = {size_range(records)}, with at least {fewest:,} replicates at each n"


def notes_on_means(subject: Subject, series: Series, n: int) -> list[str]:
    """The remarks that bear on a row's mean risk at this n, whatever its rate."""
    remarks = subject.record(series)["remarks"]
    return footnotes(
        [remark for remark in remarks if remark["code"] in _ON_MEANS and remark.get("n", 0) <= n]
    )
