"""`fastrates schema`: the JSON schema of a study file, for editors."""

import json
from typing import Any

from fastrates.study.model import StudyFile


def schema() -> str:
    # A further top-level key may hold anchors, which a schema cannot see.
    holders = {
        "additionalProperties": {"type": ["object", "array"]},
        "patternProperties": {r"^\$schema$": {}},
    }
    return (
        json.dumps(_typed_loosely(StudyFile.model_json_schema()) | holders, indent=1, ensure_ascii=False)
        + "\n"
    )


def _typed_loosely(node: Any) -> Any:
    """Pydantic leaves bounds on a number that may be typed as text under its own names for them."""
    names = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
    if isinstance(node, dict):
        return {names.get(key, key): _typed_loosely(value) for key, value in node.items()}
    return [_typed_loosely(item) for item in node] if isinstance(node, list) else node


def main() -> int:
    print(schema(), end="")
    return 0
