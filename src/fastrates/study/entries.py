"""The `family` and `estimators` entries of a study: a name, or a mapping with a name and settings."""

import dataclasses
import operator
from functools import reduce
from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator, SerializeAsAny, ValidationInfo, create_model

from fastrates.estimators import ESTIMATORS
from fastrates.estimators.base import Estimator
from fastrates.estimators.own import OwnEstimator
from fastrates.estimators.params import FixedParams, OwnCode
from fastrates.families import FAMILIES
from fastrates.families.base import Family
from fastrates.families.own import OwnFamily
from fastrates.typed import Settings, keyword, suggestion


class FamilyEntry(Settings):
    name: str

    def member(self, alpha: float, beta: float, d: int, n: int) -> Family:
        settings = self.model_dump(exclude={"name"})
        return FAMILIES[self.name](alpha=alpha, beta=beta, d=d, n=n, **settings)


class OwnFamilyEntry(OwnCode, FamilyEntry):
    params: FixedParams = Field(default_factory=dict)

    def member(self, alpha: float, beta: float, d: int, n: int) -> Family:
        return OwnFamily(alpha=alpha, beta=beta, d=d, n=n, code=self.code, params=self.params)


def _family_entry(name: str, family: type[Family]) -> type[FamilyEntry]:
    """The fields that a family adds to the base class are its keys in the study file."""
    added = dataclasses.fields(family)[len(dataclasses.fields(Family)) :]
    keys: dict[str, Any] = {field.name: (field.type, field.default) for field in added if field.repr}
    keys["name"] = Literal[name]
    return create_model(family.__name__, __base__=FamilyEntry, **keys)


def _entry(built_in: dict[str, Any], own: type[Settings]) -> PlainValidator:
    def validate(value: Any, info: ValidationInfo) -> Settings:
        settings = value if isinstance(value, dict) else {"name": value}
        if not isinstance(name := settings.get("name"), str):
            raise ValueError(f"give one name, such as {next(iter(built_in))}, or a mapping with a name")
        if ":" in name:
            return own.model_validate(settings, context=info.context)
        if keyword(name) not in built_in:
            raise ValueError(f"{name} is neither built in nor a file.py:Class; {suggestion(name, built_in)}")
        return built_in[keyword(name)].model_validate(settings | {"name": keyword(name)})

    return PlainValidator(validate, json_schema_input_type=reduce(operator.or_, built_in.values(), own | str))


_FAMILY_ENTRIES = {name: _family_entry(name, family) for name, family in FAMILIES.items()}

AnyFamily = Annotated[FamilyEntry, _entry(_FAMILY_ENTRIES, OwnFamilyEntry), SerializeAsAny()]
AnyEstimator = Annotated[Estimator, _entry(ESTIMATORS, OwnEstimator), SerializeAsAny()]
