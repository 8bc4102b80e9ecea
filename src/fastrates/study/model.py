"""The one model of a study file. The JSON schema is made from it."""

import json
import os
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from math import isnan, nan, prod
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, WrapValidator

from fastrates.estimators.base import Name
from fastrates.families.base import Family
from fastrates.families.samples import TARGET, Sample
from fastrates.problems.squared import Squared
from fastrates.problems.zero_one import ZERO_ONE
from fastrates.study import limits
from fastrates.study.axes import Alphas, Betas, Dimensions, SampleSizes, Seeds, SweptValues
from fastrates.study.cell import Cell
from fastrates.study.entries import (
    AmountEntry,
    EstimatorEntry,
    FamilyEntry,
    LossEntry,
    MetricEntry,
    NoiseEntry,
    further_metrics,
    label_live_objects,
)
from fastrates.study.formulas import Entry
from fastrates.study.mistakes import Place
from fastrates.study.names import SampleName, SweptName
from fastrates.typed import Number, Settings, Whole, keyword, listed


def _output(path: str) -> str:
    path = os.path.expandvars(os.path.expanduser(path))  # noqa: PTH111
    if unset := re.match(r"\$\w+|~[^/]*", path):
        raise ValueError(f"{unset[0]} names no folder here; set it, or write the path in full")
    if set(path) & set("{}\0\n"):
        raise ValueError("Snakemake cannot use a path with braces or line breaks; rename the folder")
    return path


Point = Annotated[
    tuple[Number, ...], Field(min_length=1), BeforeValidator(listed, json_schema_input_type=Any)
]


def _precision(value: Any, as_number: Callable[[Any], float]) -> float | str:
    if not isinstance(value, str) or not value.strip().isalpha():
        return as_number(value)
    if keyword(value) != "verdict":
        raise ValueError(f"{value} is not a choice here; give a half-width, such as 0.01, or verdict")
    return "verdict"


Precision = Annotated[
    Number, Field(gt=0, le=1), WrapValidator(_precision), PlainSerializer(lambda value: value)
]


class TrainingSettings(Settings):
    """How a sample differs from n points of the distribution that measures the risk."""

    n: AmountEntry | None = None
    """Its size, rounded to a whole number. It is a formula, `n` by default, and may be 0."""
    family: FamilyEntry | None = None
    """Another family to draw it from, with the study's α, β and d."""
    label_noise: NoiseEntry | None = None
    """The chance that a label is flipped, or a list of two: that in class 0 and that in class 1. With more
    classes, a flipped label is any other with equal chances.
    """


class SampleSettings(TrainingSettings):
    """A further sample."""

    labels: bool = True
    """With `false`, the sample has only X."""


class Study(Settings):
    name: Name
    """Required, and unique in the file whatever its case. It names the study's folder."""
    family: FamilyEntry
    """Required. The distribution that measures the risk: a name, or a mapping with `name` and settings."""
    alpha: Alphas = ()
    """The margin exponent, or `inf`. This key and the next four take one value or a list. Some families
    supply it.
    """
    beta: Betas = ()
    """The Hölder smoothness of η. Some families supply it."""
    d: Dimensions
    """Required. The dimension. `{from, to}` gives a range, with both ends."""
    n: SampleSizes
    """Required. The sizes that rates are fitted along. `{from, to, points}` gives a geometric range."""
    seed: Seeds = (0,)
    """Each seed is an independent block of replicates. The default is 0, and `{from, to}` gives a range."""
    sweep: dict[SweptName, SweptValues] = Field(default_factory=dict, max_length=limits.SWEPT_NAMES)
    """Further axes, under names of your choice."""
    loss: LossEntry | None = None
    """What a mistake costs. The default is `zero_one`."""
    noise: AmountEntry | None = None
    """With `loss: squared`, the σ for which Y = η(X) + σ·N(0, 1). Without it or `sample_y`, Y is a label."""
    metrics: Annotated[
        tuple[MetricEntry, ...] | None,
        Field(max_length=limits.METRICS),
        BeforeValidator(
            lambda value: listed(value or ()), json_schema_input_type=list[MetricEntry] | MetricEntry
        ),
        AfterValidator(further_metrics),
    ] = None
    """Further numbers to measure in each replicate."""
    training: TrainingSettings | None = None
    """How the study's own sample, named `target`, differs from n points of its family."""
    samples: Annotated[dict[SampleName, SampleSettings], Field(max_length=limits.SAMPLES)] | None = None
    """Further independent samples, by name."""
    replicates: Annotated[Whole, Field(ge=1, le=limits.REPLICATES)] | None = None
    """The samples drawn for each job, 200 by default. With `precision` it is a cap, by default 100,000 or as
    many as the limits allow.
    """
    precision: Precision | None = None
    """`verdict` adds replicates until the verdict on the excess risk is settled. A number adds them until the
    95% interval of its exponent is at most ± that. With one n, or an exponential rate, the number is the
    relative half-width of each mean. Where there is no exponent to judge, `verdict` stands for the tolerance.
    """
    conditional: bool = True
    """Whether to average a linear rule's risk over the labels by calculation. That keeps its mean, and
    removes most of its noise.
    """
    timeout: Annotated[Number, Field(gt=0)] | None = None
    """The seconds after which a replicate counts as failed. The default is generous."""
    evaluation_points: Annotated[Whole, Field(ge=16, le=limits.EVALUATION_POINTS)] | None = None
    """The points at which each fit is measured. The default is 512, or about 4·min(d, 4)·√n on `gaussian` and
    your own families. A rule that is not linear gets at least 256·2^α, and no default exceeds 8,192.
    """
    tolerance: Number = Field(default=0.05, gt=0, le=1)
    """How far from the theory a rate may lie and still agree. It is at most half of the theory's exponent."""
    points: Annotated[tuple[Point, ...], BeforeValidator(listed, json_schema_input_type=Any)] = Field(
        default=(), max_length=limits.POINTS
    )
    """Where η̂ − η is recorded. A point is a list of d coordinates, or one number for all of them. The
    default is one point, on the decision boundary if that is fixed.
    """
    estimators: Annotated[
        tuple[EstimatorEntry, ...],
        Field(min_length=1),
        BeforeValidator(listed, json_schema_input_type=list[EstimatorEntry] | EstimatorEntry),
        AfterValidator(label_live_objects),
    ] = Field(default=["local_polynomial"], validate_default=True)
    """A list of names, or of mappings with `name` and settings. The default is `local_polynomial`."""

    @cached_property
    def axes(self) -> dict[str, tuple[float, ...]]:
        """The values on each axis of a cell. The family may supply α and β, or do without them."""
        axes = {
            name: getattr(self, name) or (self.family.defaults.get(name, nan),) for name in ("alpha", "beta")
        }
        return {name: axis for name, axis in axes.items() if not isnan(axis[0])} | {"d": self.d} | self.sweep

    @cached_property
    def all_samples(self) -> dict[str, TrainingSettings]:
        """By name, with the study's own first and those without labels last."""
        named = {TARGET: self.training or TrainingSettings(), **(self.samples or {})}
        return dict(sorted(named.items(), key=lambda item: not getattr(item[1], "labels", True)))

    @cached_property
    def data_entries(self) -> dict[Place, Entry[Any]]:
        """The entries that all estimators share, by their places in the study."""
        entries: dict[Place, Any] = {("loss",): self.loss, ("noise",): self.noise}
        for key in ("n", "family", "label_noise"):
            entries |= {("family",): self.family} if key == "family" else {}
            for name, sample in self.all_samples.items():
                entries[*(("training",) if name == TARGET else ("samples", name)), key] = getattr(sample, key)
        entries |= {("metrics", i): entry for i, entry in enumerate(self.metrics or ())}
        return {place: entry for place, entry in entries.items() if entry}

    def layout(self, cell: Cell, n: int) -> list[tuple[str, int, bool]]:
        """The name of each sample, its size, and whether it has labels."""
        return [
            (name, round(sample.n.at(cell.at(n))) if sample.n else n, getattr(sample, "labels", True))
            for name, sample in self.all_samples.items()
        ]

    def member(self, entry: FamilyEntry, cell: Cell, n: int) -> Family:
        """One of the study's families in a cell, under the study's loss."""
        loss = self.loss.at(cell.at(n)) if self.loss else ZERO_ONE
        if self.noise and not isinstance(loss, Squared):
            raise ValueError(
                "noise makes the responses real; add loss: squared, or use label_noise in training"
            )
        loss = Squared(noise=self.noise.at(cell.at(n))) if self.noise else loss
        labelled = sum(size * labels for _, size, labels in self.layout(cell, n))
        return entry.member(cell, n, loss, None if labelled == n else labelled)

    def samples_at(self, cell: Cell, n: int) -> Iterator[Sample]:
        """In the order of `all_samples`."""
        problem = (own := self.member(self.family, cell, n)).problem
        for name, size, labels in self.layout(cell, n):
            settings = self.all_samples[name]
            family = self.member(settings.family, cell, n) if settings.family else None
            noise = settings.label_noise.at(cell.at(n)) if settings.label_noise else (0.0,)
            if family and family.problem != problem:
                raise ValueError(f"the sample {name} has other classes or responses than the study's family")
            if (any(noise) and not problem.actions) or (problem.classes > 2 and noise[0] != noise[-1]):
                raise ValueError(
                    "label_noise must be 0 under squared, and one number with more than two classes"
                )
            yield Sample(
                None if family == own and name != TARGET else family,
                (noise[0], noise[-1]),
                name,
                None if size == n else size,
                labels,
            )

    @property
    def job_count(self) -> int:
        """The jobs that the dataset has a place for, some of which may be skipped or shared."""
        return prod(map(len, (self.estimators, *self.axes.values(), self.n, self.seed)))

    @cached_property
    def replicate_count(self) -> int:
        """The replicates of each job, or under `precision` the most of them."""
        default = min(100_000, limits.RESULTS // self.job_count) if self.precision else 200
        return self.replicates or default

    def resolved(self) -> dict[str, Any]:
        """Plain data that spells out every default, and is itself a valid study."""
        defaults = {name: self.axes.get(name) for name in ("alpha", "beta")}
        whole = self.model_copy(update=defaults | {"replicates": self.replicate_count})
        return json.loads(whole.model_dump_json(exclude_none=True))


class StudyFile(Settings):
    studies: tuple[Study, ...] = Field(min_length=1)
    """Required. A list of studies."""
    output: Annotated[str, Field(min_length=1), AfterValidator(_output)] = "results"
    """The folder for results, relative to the working directory. `~` and `$VARIABLES` are expanded."""
    scheduler: str | None = None
    """The address of a Dask scheduler, to compute on its cluster."""
    memory_gb: Annotated[Number, Field(gt=0)] | None = None
    """The memory that a job may have, and the most that a cluster is asked for. The default is this
    machine's.
    """
