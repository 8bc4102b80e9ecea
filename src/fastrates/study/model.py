"""The one model of a study file. The JSON schema is made from it."""

import json
import os
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError
from pydantic_core import ErrorDetails

from fastrates.estimators.base import Name
from fastrates.study import limits
from fastrates.study.axes import Alphas, Betas, Dimensions, SampleSizes, Seeds
from fastrates.study.document import Document, Place
from fastrates.study.entries import AnyEstimator, AnyFamily
from fastrates.typed import Number, Settings, Whole, listed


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


class Study(Settings):
    name: Name
    family: AnyFamily
    alpha: Alphas
    beta: Betas
    d: Dimensions
    n: SampleSizes
    seed: Seeds = (0,)
    replicates: Whole = Field(default=200, ge=1, le=limits.REPLICATES)
    evaluation_points: Whole = Field(default=512, ge=16, le=limits.EVALUATION_POINTS)
    tolerance: Number = Field(default=0.05, gt=0, le=1)
    points: Annotated[tuple[Point, ...], BeforeValidator(listed, json_schema_input_type=Any)] = Field(
        default=(), max_length=limits.POINTS
    )
    estimators: Annotated[
        tuple[AnyEstimator, ...],
        Field(min_length=1),
        BeforeValidator(listed, json_schema_input_type=list[AnyEstimator] | AnyEstimator),
    ] = Field(default=["local_polynomial"], validate_default=True)

    def resolved(self) -> dict[str, Any]:
        """Plain data that spells out every default, and is itself a valid study."""
        return json.loads(self.model_dump_json(exclude_none=True))


class StudyFile(Settings):
    studies: tuple[Study, ...] = Field(min_length=1)
    output: Annotated[str, Field(min_length=1), AfterValidator(_output)] = "results"
    scheduler: str | None = None
    memory_gb: Annotated[Number, Field(gt=0)] | None = None


def validate(document: Document, folder: Path) -> StudyFile:
    """Check a document against the model. Files of the user's are looked for in `folder`."""
    if not isinstance(document.data, dict):
        raise document.mistake((), "there are no studies; start the file with `studies:` and list them")
    # A key that only holds what the studies share is not a setting.
    holders = document.shared - set(StudyFile.model_fields)
    data = {key: value for key, value in document.data.items() if key not in holders | {"$schema"}}
    try:
        file = StudyFile.model_validate(data, context={"folder": folder})
    except ValidationError as error:
        raise document.mistake(*_explain(error.errors()[0])) from None

    _refuse_repeats(document, {("studies", i, "name"): s.name for i, s in enumerate(file.studies)}, "name")
    for i, study in enumerate(file.studies):
        titles = {("studies", i, "estimators", j): e.title for j, e in enumerate(study.estimators)}
        _refuse_repeats(document, titles, "label")
    return file


def _refuse_repeats(document: Document, names: dict[Any, str], noun: str) -> None:
    seen = set()
    for place, name in names.items():
        # Study names become folders, and many file systems ignore case.
        if (spelling := name.casefold() if noun == "name" else name) in seen:
            raise document.mistake(place, f'the {noun} "{name}" is used twice; give each its own {noun}')
        seen.add(spelling)


_REMEDIES = {
    "missing": "the key is missing; add it",
    "too_short": "the list is empty; give at least one value",
    "tuple_type": "this must be a list; start each entry with a dash",
    "model_type": "this must be a mapping; write `key: value` lines",
    "dict_type": "this must be a mapping; write it as {key: value}",
    "string_type": "this must be text; write one word or a quoted phrase",
    "string_too_short": "this is empty; write some text",
    "string_pattern_mismatch": "this has a line break or a control character; keep it to plain text",
    "greater_than": "{input} is too small; give more than {gt:g}",
    "greater_than_equal": "{input} is too small; give at least {ge:g}",
    "less_than": "{input} is too large; give less than {lt:g}",
    "less_than_equal": "{input} is over the limit; give at most {le:g}",
    "literal_error": "{input} is not a choice here; use {expected}",
}


def _explain(error: ErrorDetails) -> tuple[Place, str]:
    context = error.get("ctx", {})
    if error["type"] == "unknown_key":
        return (*error["loc"], context["key"]), error["msg"]
    if error["type"] == "value_error":
        return error["loc"], str(context["error"])
    remedy = _REMEDIES.get(error["type"], "")
    if "{input}" in remedy:
        remedy = remedy.format(input=error["input"], **context)
    return error["loc"], remedy or error["msg"]
