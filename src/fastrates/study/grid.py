"""A study expanded into its jobs."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from math import isinf, prod
from typing import NamedTuple

from fastrates.families.base import Family, NoSuchMember
from fastrates.study import limits
from fastrates.study.document import Document
from fastrates.study.jobs import FAR_SIZES, Curve, Job, Work, digest
from fastrates.study.model import Study, StudyFile
from fastrates.theory import Exponents


class Cell(NamedTuple):
    alpha: float
    beta: float
    d: int

    def __str__(self) -> str:
        return f"alpha={self.alpha:g}, beta={self.beta:g}, d={self.d}"


@dataclass
class Row:
    """One estimator in one cell, which is one curve of risk against n."""

    place: tuple[int, int]
    """The positions of its study in the file, and of its estimator in the study."""
    label: str
    cell: Cell
    exponents: Exponents
    precision: float
    """The exponent of a_n in Lemma 1: the estimator's own theory has (η̂ − η)² of order 1/a_n."""
    jobs: list[Job]
    """In the order of n, and then of seed."""
    curve: Curve | None

    @property
    def work(self) -> list[Work]:
        return [*self.jobs, *([self.curve] if self.curve else [])]


@dataclass(eq=False)
class Grid:
    """A study's rows. It holds the study as plain data, so that it can be sent to another process."""

    study: dict
    rows: list[Row] = field(default_factory=list)
    skipped: dict[Cell, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.study["name"]

    def axis(self, name: str) -> list:
        """The values of alpha, beta, d, n or seed. JSON spells α = ∞ as text."""
        return [float(value) for value in self.study[name]] if name == "alpha" else self.study[name]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that goes into its dataset."""
        return digest([self.study, [work.key for work in self.work], list(self.skipped.values())])

    @property
    def jobs(self) -> list[Job]:
        return [job for row in self.rows for job in row.jobs]

    @property
    def work(self) -> list[Work]:
        return [work for row in self.rows for work in row.work]


def estimators_of(study: dict) -> dict[str, dict]:
    """The estimators of a resolved study, by label."""
    return {entry.get("label", entry["name"]): entry for entry in study["estimators"]}


def expand(file: StudyFile, document: Document) -> list[Grid]:
    total = 0
    for index, study in enumerate(file.studies):
        jobs = prod(map(len, (study.estimators, study.alpha, study.beta, study.d, study.n, study.seed)))
        if (total := total + jobs) > limits.JOBS:
            advice = "use fewer seeds with more replicates each, or split the file"
            raise document.mistake(
                ("studies", index), f"{total} jobs are over the limit of {limits.JOBS}; {advice}"
            )
        if (results := jobs * study.replicates) > limits.RESULTS:
            problem = f"{results} replicates in all are over the limit of {limits.RESULTS}; split the study"
            raise document.mistake(("studies", index, "replicates"), problem)
        if any(len(point) not in (1, d) for point in study.points for d in study.d):
            problem = "give each point d coordinates, or one number that stands for all of them"
            raise document.mistake(("studies", index, "points"), problem)
        if ":" not in study.family.name and not all(0 <= x <= 1 for point in study.points for x in point):
            problem = f"{study.family.name} lives on the unit cube; give coordinates from 0 to 1"
            raise document.mistake(("studies", index, "points"), problem)
    return [_grid(study, index, document) for index, study in enumerate(file.studies)]


def _grid(study: Study, index: int, document: Document) -> Grid:
    grid = Grid(study.resolved())
    for cell in map(Cell._make, product(study.alpha, study.beta, study.d)):
        try:
            members = [study.family.member(*cell, n) for n in study.n]
        except NoSuchMember as reason:
            grid.skipped[cell] = str(reason)
            continue
        except ValueError as error:
            raise document.mistake(("studies", index, "family"), f"at {cell}, {error}") from None
        for place in range(len(study.estimators)):
            try:
                grid.rows.append(_row(study, (index, place), cell, members))
            except ValueError as error:
                raise document.mistake(
                    ("studies", index, "estimators", place), f"at {cell}, {error}"
                ) from None
    return grid


def _row(study: Study, place: tuple[int, int], cell: Cell, members: list[Family]) -> Row:
    estimator = study.estimators[place[1]]
    fits = [(family, estimator.rule(family)) for family in members]
    points = tuple(point * (cell.d // len(point)) for point in study.points)
    jobs = [
        Job(family, rule, seed, study.replicates, study.evaluation_points, points)
        for family, rule in fits
        for seed in study.seed
    ]
    family, rule = fits[0]
    curve = None
    if family.has_density and not isinf(cell.alpha) and rule.is_predictable(cell.d):
        far = (study.family.member(*cell, n) for n in FAR_SIZES)
        curve = Curve((*fits, *((family, estimator.rule(family)) for family in far)))
    precision = estimator.theory(family).squared_error
    return Row(place, estimator.title, cell, estimator.exponents(family), precision, jobs, curve)
