"""The entries of a study: its families, its loss, its metrics, its estimators and its samples' settings."""

import dataclasses
import os
from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches
from functools import cache, cached_property
from pathlib import Path, PurePath
from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    Field,
    create_model,
)

from fastrates.arithmetic import STANDARD_NAMES
from fastrates.estimators import ESTIMATORS
from fastrates.estimators.base import Estimator
from fastrates.estimators.own import OwnEstimator
from fastrates.estimators.params import FamilyParams, OwnCode, paths, readable
from fastrates.families import FAMILIES
from fastrates.families.base import Family
from fastrates.families.own import OwnFamily
from fastrates.metrics import METRICS, STANDARD
from fastrates.metrics.own import OwnMetric
from fastrates.problems import LOSSES
from fastrates.problems.base import Problem
from fastrates.study import limits
from fastrates.study.cell import Cell
from fastrates.study.formulas import Entry, T
from fastrates.study.names import ResultName
from fastrates.typed import Extended, Number, Settings, keyword, listed, suggestion
from fastrates.usercode.fingerprints import text_digest
from fastrates.usercode.snapshot import UserClass, find_class


class NamedEntry(Entry[T]):
    """A name, or a mapping with a name and settings.

    A name with a colon is the user's own code, which Python may also give as a class, instance or function.
    """

    built_in: ClassVar[dict[str, Any]]
    method: ClassVar[str]
    """What an instance of the user's must have."""

    def __init__(self, value: Any, context: dict[str, Any]) -> None:
        written = {
            key: item if key in ("name", "params") else _plain(item)
            for key, item in (value if isinstance(value, dict) else {"name": value}).items()
        }
        name = reference = written.get("name")
        if not (isinstance(name, str) or callable(name) or hasattr(name, self.method)):
            live = "" if context["typed"] else f", a class, an object with a method {self.method}"
            raise ValueError(
                f"give one name, such as {next(iter(self.built_in))}{live}, or a mapping with a name"
            )
        self.code: UserClass | None = None
        if not isinstance(name, str) or ":" in name:
            self.code = self._piece(
                find_class(reference, context["folder"], paths(written.get("inputs", ()))), context
            )
            name = f"live:{self.code.name}" if self.code.live else name
        elif (name := keyword(name)) not in self.built_in:
            advice = suggestion(name, self.built_in)
            raise ValueError(f"{reference} is neither built in nor a file.py:Class; {advice}")
        super().__init__(written | {"name": name}, context | {"code": self.code})
        self.name = str(name)

    def _piece(self, code: UserClass, context: dict[str, Any]) -> UserClass:
        """The code as this run knows it.

        A file may be moved and keep its jobs. But two files with one text in one study file may read
        different data from beside them, so the later one is known by its place too.
        """
        place = os.path.relpath(Path(code.folder, code.module), context["folder"].resolve())
        if code.sources and context["places"].setdefault((code.name, code.digest), place) != place:
            code = replace(code, digest=text_digest([code.digest, place]))
        # A host holds one family at a time, so the family and that of `training` need one each.
        return replace(code, run=context["run"], role=id(self) if self.method == "sample_x" else 0)


def _plain(value: Any) -> Any:
    """Python's other ways to write a list, a number or a path."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, PurePath):
        return str(value)
    return value.tolist() if hasattr(value, "tolist") else value


class OwnFamilySettings(OwnCode):
    params: FamilyParams = Field(default_factory=dict)


def _keys_of(kind: Any, base: Any) -> dict[str, Any]:
    """The fields that a family or a loss adds to its base class are its keys in the study file."""
    added = dataclasses.fields(kind)[len(dataclasses.fields(base)) :]
    return {field.name: (field.type, field) for field in added if field.repr}


@cache
def _family_settings(name: str) -> type[Settings]:
    keys: dict[str, Any] = {"name": Literal[name]} | _keys_of(FAMILIES[name], Family)
    return create_model(FAMILIES[name].__name__, __base__=Settings, **keys)


@cache
def _loss_settings(name: str) -> type[Settings]:
    return create_model(LOSSES[name].__name__, __base__=Settings, **_keys_of(LOSSES[name], Problem))


class LossEntry(Entry[Problem]):
    """The name of a loss, or a mapping of settings, whose keys tell which loss it is."""

    spellings = tuple(map(_loss_settings, LOSSES))

    def _validate(self, written: Any) -> tuple[Problem, Any]:
        if is_mapping := isinstance(written, dict):
            name = max(LOSSES, key=lambda name: _likeness(written, _loss_settings(name).model_fields))
        elif (name := keyword(str(written))) not in LOSSES:
            advice = "write zero_one, squared or a mapping, such as {false_negative: 4} or {reject: 0.2}"
            raise ValueError(f"{written} is no loss; {advice}")
        settings = _loss_settings(name).model_validate(written if is_mapping else {})
        return LOSSES[name](**dict(settings)), settings if is_mapping else name


def _likeness(written: dict, keys: Iterable[str]) -> int:
    """How many of the written keys are among these, perhaps misspelt."""
    return sum(bool(get_close_matches(str(key), keys)) for key in written)


class MetricSettings(Settings):
    """An entry of `metrics`."""

    name: str
    """`log_loss`, or your own function as `file.py:function`."""
    label: ResultName | None = None
    """Its name in the results. By default it is that of the metric or the function."""
    expect: Extended | None = None
    """The exponent that its rate is compared with."""
    inputs: tuple[str, ...] | str | None = None
    """Files that the function reads where Python cannot see it."""


class MetricEntry(NamedEntry[MetricSettings]):
    built_in, method, spellings = METRICS, "__call__", [MetricSettings]
    model = MetricSettings

    def __init__(self, value: Any, context: dict[str, Any]) -> None:
        super().__init__(value, context)
        self.metric = OwnMetric(self.code) if self.code else METRICS[self.name]
        if self.name in STANDARD and len(self.written) > 1:
            raise ValueError(f"every study measures {self.name}, and it takes no settings; leave it out")
        self.written.setdefault("label", self.code.name if self.code else self.name)


def further_metrics(entries: tuple[MetricEntry, ...]) -> tuple[MetricEntry, ...] | None:
    """Without the standard ones, and in an order that leaves the keys of jobs alone."""
    return tuple(sorted((e for e in entries if e.name not in STANDARD), key=lambda e: e.name)) or None


class FamilyEntry(NamedEntry[dict[str, Any]]):
    built_in, method, spellings = FAMILIES, "sample_x", [OwnFamilySettings, *map(_family_settings, FAMILIES)]

    @property
    def kind(self) -> type[Family]:
        return OwnFamily if self.code else FAMILIES[self.name]

    def _validate(self, written: Any) -> tuple[dict[str, Any], Settings]:
        if self.code:
            own = OwnFamilySettings.model_validate(written, context=self.context)
            return {"code": own.code, "params": own.params}, own
        settings = _family_settings(self.name).model_validate(written)
        return {key: value for key, value in settings if key != "name"}, settings

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """Those of α and β that the family can do without. NaN means that it has none of its own."""
        axes = dataclasses.fields(self.kind)[:2]
        return {axis.name: axis.default for axis in axes if axis.default is not dataclasses.MISSING}

    def member(self, cell: Cell, n: int, loss: Problem, labelled: int | None) -> Family:
        """Built once for all the estimators and swept values that share it."""
        settings = self.at(values := cell.at(n))
        key = *map(values.get, STANDARD_NAMES + self.names), loss, labelled
        if not (member := self._members.get(key)):
            given = {name: values[name] for name in STANDARD_NAMES if name in values}
            member = self.kind(**self.defaults | given, **settings, problem=loss, labelled=labelled)
            if (problem := loss.with_classes(member.class_count)) != loss:
                member = replace(member, problem=problem)
            self._members[key] = member
        return member

    @cached_property
    def _members(self) -> dict[tuple[Any, ...], Family]:
        return {}


class EstimatorEntry(NamedEntry[Estimator]):
    built_in, method, spellings = ESTIMATORS, "fit", [OwnEstimator, *ESTIMATORS.values()]

    def __init__(self, value: Any, context: dict[str, Any]) -> None:
        super().__init__(value, context)
        self.model = OwnEstimator if self.code else ESTIMATORS[self.name]
        self.live_label: str | None = None
        """What to call a live object that was given no label."""
        if self.code and self.code.live and self.written.get("label") is None:
            self.live_label = readable(value["name"] if isinstance(value, dict) else value, self.code.name)


def label_live_objects(entries: tuple[EstimatorEntry, ...]) -> tuple[EstimatorEntry, ...]:
    """Those that would share a label, as two lambdas would, are numbered."""
    unlabelled = [entry for entry in entries if entry.live_label]
    for entry in unlabelled:
        alike = [other for other in unlabelled if other.live_label == entry.live_label]
        entry.written["label"] = (
            f"{entry.live_label} {alike.index(entry) + 1}" if alike[1:] else entry.live_label
        )
    return entries


class NoiseEntry(Entry[tuple[float, ...]]):
    """The chance that a label is flipped: one for all classes, or a list with that of class 0 first."""

    model = tuple[Annotated[Number, Field(ge=0, le=1)], ...]
    spellings = float, str, list[float | str]

    def __init__(self, value: Any, context: dict[str, Any]) -> None:
        if isinstance(value, dict) or len(listed(value)) not in (1, 2):
            raise ValueError("give one probability, or those of class 0 and class 1, as in [0.1, 0.3]")
        super().__init__(listed(value), context)


class AmountEntry(Entry[float]):
    """A number that is not negative, such as a size or a standard deviation."""

    model, spellings = Annotated[Number, Field(ge=0, le=limits.SAMPLE_SIZE)], [float]
