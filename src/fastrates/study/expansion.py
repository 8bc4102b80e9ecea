"""From checked settings to grids. This evaluates every formula, so no mistake outlives it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import product
from math import isinf

from fastrates.families.base import NoSuchMember
from fastrates.families.samples import PLAIN
from fastrates.study import limits
from fastrates.study.cell import Cell
from fastrates.study.entries import EstimatorEntry, FamilyEntry
from fastrates.study.grid import Grid, Row, oracle_label
from fastrates.study.jobs import FAR_SIZES, Curve
from fastrates.study.mistakes import Mistake, Place, refuse_repeats
from fastrates.study.model import Study, StudyFile
from fastrates.study.names import caseless
from fastrates.typed import suggestion


def expand(file: StudyFile) -> Iterator[Grid]:
    """The grid of each study. A `Mistake` has its place in the file."""
    # Study names become folders, and many file systems ignore case.
    refuse_repeats({("studies", i, "name"): s.name for i, s in enumerate(file.studies)}, "name", caseless)
    total = 0
    for index, study in enumerate(file.studies):
        with _within("studies", index):
            if (total := total + study.job_count) > limits.JOBS:
                advice = "sweep fewer values" if study.sweep else "use fewer seeds with more replicates each"
                raise Mistake(
                    f"{total} jobs are over the limit of {limits.JOBS}; {advice}, or split the file"
                )
            _check_axes(study)
            yield _grid(study, index)


@contextmanager
def _within(*place: str | int, cell: Cell | None = None) -> Iterator[None]:
    """Put this place in front of that of a mistake. In a cell, any other ValueError is a mistake here too."""
    try:
        yield
    except Mistake as error:
        error.place = place + error.place
        raise
    except ValueError as error:
        if not cell or isinstance(error, NoSuchMember):
            raise
        raise Mistake(f"at {cell}, {error}", *place) from None


def _check_axes(study: Study) -> None:
    for family in (entry for entry in study.data_entries.values() if isinstance(entry, FamilyEntry)):
        for axis in ("alpha", "beta"):
            if axis not in study.axes | family.defaults:
                raise Mistake(f"the key is missing, and {family.name} needs it; add it", axis)
        if not family.code and study.d[-1] > limits.BUILT_IN_DIMENSION:
            problem = f"{study.d[-1]} is over the limit of {limits.BUILT_IN_DIMENSION} for {family.name}"
            raise Mistake(f"{problem}; lower it, or write a family of your own", "d")
    if (results := study.job_count * study.replicate_count) > limits.RESULTS:
        problem = f"{results} replicates in all are over the limit of {limits.RESULTS}; split the study"
        raise Mistake(problem, "replicates")
    for point in study.points:
        if any(len(point) not in (1, d) for d in study.d):
            raise Mistake(
                "give each point d coordinates, or one number that stands for all of them", "points"
            )
        if study.family.kind.on_unit_cube and not all(0 <= x <= 1 for x in point):
            raise Mistake(
                f"{study.family.name} lives on the unit cube; give coordinates from 0 to 1", "points"
            )


def _grid(study: Study, index: int) -> Grid:
    cells = [Cell(zip(study.axes, values, strict=True)) for values in product(*study.axes.values())]
    rows, skipped = [], {}
    originals: dict[tuple[int, Cell], Row] = {}
    for cell in cells:
        try:
            _check_data(study, cell)
        except NoSuchMember as reason:
            skipped[cell] = str(reason)
            continue
        for position, entry in enumerate(study.estimators):
            with _within("estimators", position, cell=cell):
                entry.at(cell.at(study.n[0]))  # finds the names in its formulas
                used = {name for part in (entry, *study.data_entries.values()) for name in part.names}
                if (key := (position, cell.without(*study.sweep.keys() - used))) in originals:
                    rows.append(replace(originals[key], cell=cell, repeats=True))
                else:
                    swept = tuple(name for name in study.sweep if name in used)
                    originals[key] = row = Row(study, (index, position), cell, depends_on=swept)
                    _fill(row)
                    rows.append(row)
    _check_names(study, cells[0])
    return Grid(study.resolved(), rows, skipped)


def _check_data(study: Study, cell: Cell) -> None:
    """Work out, at every n, what the estimators of a cell share."""
    for place, entry in study.data_entries.items():
        with _within(*place, cell=cell):
            for n in study.n:
                if isinstance(entry, FamilyEntry):
                    study.member(entry, cell, n)
                else:
                    entry.at(cell.at(n))


def _fill(row: Row) -> None:
    """Give a row its jobs, and its predicted curve if it has one."""
    sizes, (first, *others) = row.settings.n, row.settings.seed
    jobs = [row.job(n, first) for n in sizes]
    row.jobs = [each for job in jobs for each in (job, *(replace(job, seed=seed) for seed in others))]
    if row.estimator_at(sizes[-1]).expect != row.estimator.expect:
        raise Mistake("an exponent cannot depend on n; write it like {exponent: 0.8, log: 1}", "expect")
    family = jobs[0].family
    predictable = family.has_density and not isinf(family.alpha)
    if predictable and all(job.rule.is_predictable(family.d) and job.samples == PLAIN for job in jobs):
        with suppress(ValueError):  # a formula need not hold far beyond the study's sizes
            row.curve = Curve(tuple((job.family, job.rule) for job in (*jobs, *map(row.job, FAR_SIZES))))


def _check_names(study: Study, cell: Cell) -> None:
    """What can be told only once the names in every formula are known."""
    estimators = {("estimators", i): entry for i, entry in enumerate(study.estimators)}
    entries = study.data_entries | estimators
    for place, entry in entries.items():
        with _within(*place, cell=cell):
            if entry.resolved is None:  # every cell was skipped
                entry.at(cell.at(study.n[0]))
    for name in study.sweep:
        if not any(name in entry.names for entry in entries.values()):
            example = f"write {name} in place of a number, or in params {{formula: {name}}}"
            raise Mistake(f"no formula uses {name}; {example}", "sweep", name)
    labels: dict[Place, str] = {}
    for place, entry in estimators.items():
        label = labels[place] = entry.resolved.get("label", entry.name)
        if name := entry.resolved.get("oracle"):
            with _within(*place, "oracle"):
                _check_oracle(study, entry, name)
            labels[*place, "oracle"] = oracle_label(label, name)
    refuse_repeats(labels, "label")
    taken = {*map(caseless, study.sweep)}
    for i, metric in enumerate(study.metrics or ()):
        if (label := caseless(metric.resolved["label"])) in taken:
            raise Mistake(f"another metric or a swept name is called {label}; add a label", "metrics", i)
        taken.add(label)


def _check_oracle(study: Study, entry: EstimatorEntry, name: str) -> None:
    if name not in study.sweep:
        advice = suggestion(name, study.sweep) if study.sweep else "list its values under sweep"
        raise Mistake(f"{name} is not a swept name; {advice}")
    if name not in entry.names:
        raise Mistake(f"this estimator does not depend on {name}; use it in a tuning")
    if study.replicate_count * len(study.seed) < 3:
        raise Mistake("an oracle chooses on some replicates and is measured on others; give it at least 3")
    if any(name in shared.names for shared in study.data_entries.values()):
        problem = f"{name} also changes the data, so its best value would only be the easiest problem"
        raise Mistake(f"{problem}; sweep the tuning under a name of its own")
