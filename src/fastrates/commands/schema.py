"""`fastrates schema`: the JSON schema of a study file, for editors."""

import json

from fastrates.study.model import StudyFile


def schema() -> str:
    # A further top-level key may hold anchors, which a schema cannot see.
    holders = {
        "additionalProperties": {"type": ["object", "array"]},
        "patternProperties": {r"^\$schema$": {}},
    }
    plain = json.loads(json.dumps(StudyFile.model_json_schema()), object_hook=_with_standard_bounds)
    return json.dumps(plain | holders, indent=1, ensure_ascii=False) + "\n"


def _with_standard_bounds(node: dict) -> dict:
    """Pydantic leaves bounds on a number that may be typed as text under its own names for them."""
    names = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
    return {names.get(key, key): value for key, value in node.items()}


def main() -> int:
    print(schema(), end="")
    return 0
