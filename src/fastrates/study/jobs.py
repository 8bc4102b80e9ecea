"""Units of work, each named by a hash of all that determines its numbers and nothing else."""

import hashlib
import json
from dataclasses import dataclass, fields, is_dataclass
from functools import cache, cached_property
from typing import Any

from fastrates.estimators.base import Rule
from fastrates.families.base import Family
from fastrates.families.samples import PLAIN, TARGET, Sample
from fastrates.metrics import METRICS, STANDARD
from fastrates.metrics.base import Metric
from fastrates.study.costs import prediction_seconds, replicate_cost
from fastrates.usercode.snapshot import UserClass

CHUNK = 2**17
"""The points of a sample that one random stream draws."""
FAR_SIZES = tuple(10**power for power in range(3, 13))
CONDITIONAL_VERSION = "conditional/1"
"""Covers the conditional columns, so that a change to them leaves all other jobs valid."""
_fields = cache(fields)


def identity(value: Any) -> Any:
    """Plain data that describes a part. Defaults are left out, so a new setting voids no old result."""
    if value is None or type(value) in (int, float, str, bool):
        return value
    if isinstance(value, UserClass):
        return {"class": value.name, "digest": value.digest}
    if isinstance(value, tuple | list):
        return [identity(item) for item in value]
    if isinstance(value, dict):
        return {str(key): identity(item) for key, item in value.items()}
    if not is_dataclass(value):
        return value
    part: Any = type(value)
    # A subclass that sets no version of its own is known by its name too, so it shares no store.
    subclass = "" if "version" in vars(part) else f" {part.__module__}.{part.__qualname__}"
    described = {"version": part.version + subclass}
    for field in _fields(part):
        if (item := getattr(value, field.name)) != field.default:
            described[field.name] = identity(item)
    return described


def digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Job:
    """The replicates of one seed, for one cell, sample size and estimator."""

    family: Family
    rule: Rule
    seed: int
    replicates: int
    evaluation_points: int
    points: tuple[tuple[float, ...], ...] = ()
    """Where η̂ − η is recorded. Empty means the family's own probe."""
    samples: tuple[Sample, ...] = PLAIN
    """Those that the rule gets, with the labelled ones first."""
    conditional: bool = False
    """Whether to measure the conditional risk. It is dropped for a rule that has none."""
    metrics: tuple[Metric, ...] = ()
    """Those beyond the standard ones."""

    version = "measurement/1"
    """Covers the random streams, the evaluation design and the metrics."""

    def __post_init__(self) -> None:
        # A setting that changes no number stays out of the key.
        object.__setattr__(
            self, "conditional", self.conditional and self.family.problem.classes <= 2 and self.rule.is_linear
        )

    @cached_property
    def key(self) -> str:
        return digest(self.settings)

    @property
    def settings(self) -> dict[str, Any]:
        """All that determines a replicate's numbers, which is not how many replicates there are.

        A method that only some jobs use is named in those alone, so that it leaves the others valid.
        """
        settings = identity(self)
        del settings["replicates"]
        if "samples" in settings and [sample.name for sample in self.samples] == [TARGET]:
            (settings["training"],) = settings.pop("samples")  # the key of a study file that describes it
        parts = {
            "conditional": self.conditional and CONDITIONAL_VERSION,
            "sifted_draws": self.family.sifted_draws(self.evaluation_points),
            "far_windows": self.rule.has_far_windows(self.family if self.samples == PLAIN else None),
        }
        return settings | {name: value for name, value in parts.items() if value}

    @property
    def streamed(self) -> bool:
        return self.rule.streamed

    @cached_property
    def own_code(self) -> tuple[UserClass, ...]:
        """The user's classes that the job runs."""
        parts: list = [self.family, self.rule, *self.metrics, *(s.family for s in self.samples if s.family)]
        return tuple(code for part in parts for code in part.own_code)

    @cached_property
    def all_metrics(self) -> list[Metric]:
        return [*(METRICS[name] for name in STANDARD), *self.metrics]

    @property
    def sources(self) -> list[Family]:
        """The family that draws each sample."""
        return [sample.family or self.family for sample in self.samples]

    @cached_property
    def sizes(self) -> list[int]:
        """The points in each sample."""
        return [self.family.n if sample.n is None else sample.n for sample in self.samples]

    @property
    def size(self) -> int:
        return sum(self.sizes)

    @property
    def labelled(self) -> int:
        """The points whose responses the rule sees. They come first."""
        return sum(size * sample.labels for size, sample in zip(self.sizes, self.samples, strict=True))

    @cached_property
    def chunks(self) -> int:
        return sum(-(-size // CHUNK) for size in self.sizes)

    @cached_property
    def further_points(self) -> int:
        """Evaluation points for the conditional risk alone. With none, it shares the usual ones."""
        family, usual = self.family, self.evaluation_points
        wanted = self.rule.worthwhile_queries(self.size, family.d) * family.on_unit_cube
        count = min(wanted, 8 * usual) if wanted >= 2 * usual else usual * self.rule.is_random
        return count * self.conditional

    @property
    def seconds(self) -> float:
        """A rough cost, for sharing out work."""
        return self.replicates * replicate_cost(self).seconds

    @property
    def memory(self) -> int:
        """The bytes that one worker needs for it."""
        return replicate_cost(self).memory


@dataclass(frozen=True)
class Curve:
    """The predicted risk of one local polynomial in one cell, at the study's sizes and the far ones."""

    fits: tuple[tuple[Family, Rule], ...]

    version = "prediction/1"
    memory = 2**27
    own_code = ()
    streamed = False

    @cached_property
    def key(self) -> str:
        return digest(self.settings)

    @property
    def settings(self) -> dict[str, Any]:
        return identity(self)

    @property
    def replicates(self) -> int:
        """It is stored like a job, with a row for each size."""
        return len(self.fits)

    @property
    def seconds(self) -> float:
        return sum(prediction_seconds(family.d) for family, _ in self.fits)


Work = Job | Curve
