"""A mistake as a place in the study file and a remedy, and pydantic's findings in that form."""

from collections.abc import Callable

from pydantic import ValidationError

Place = tuple[str | int, ...]
"""The keys and positions that lead to a value."""

_REMEDIES = {
    "value_error": "{error}",
    "missing": "the key is missing; add it",
    "too_short": "the list is empty; give at least one value",
    "too_long": "the list is too long; give at most {max_length} values",
    "bool_parsing": "{input} is not a choice here; use true or false",
    "tuple_type": "this must be a list; start each entry with a dash",
    "model_type": "this must be a mapping; write `key: value` lines",
    "dict_type": "this must be a mapping; write it as {{key: value}}",
    "string_type": "this must be text; write one word or a quoted phrase",
    "string_too_short": "this is empty; write some text",
    "string_pattern_mismatch": "this has a line break or a control character; keep it to plain text",
    "greater_than": "{input} is too small; give more than {gt:g}",
    "greater_than_equal": "{input} is too small; give at least {ge:g}",
    "less_than": "{input} is too large; give less than {lt:g}",
    "less_than_equal": "{input} is over the limit; give at most {le:g}",
    "literal_error": "{input} is not a choice here; use {expected}",
}


class Mistake(ValueError):
    """What is wrong and how to mend it, at a place within the part that was being checked.

    Each caller that checks a larger part puts that part's place in front. `Document.mistake` adds the line.
    """

    def __init__(self, problem: str, *place: str | int) -> None:
        super().__init__(problem)
        self.place = place


def explained(failure: ValidationError, prefix: str = "") -> Mistake:
    """The first of pydantic's findings, with its remedy after the prefix."""
    error = failure.errors()[0]
    place = [part for part in error["loc"] if part != "[key]"]
    context = error.get("ctx", {})
    if error["type"] == "unknown_key":
        place.append(context["key"])
    remedy = _REMEDIES.get(error["type"], "").format(input=error["input"], **context)
    return Mistake(prefix + (remedy or error["msg"]), *place)


def refuse_repeats(names: dict[Place, str], noun: str, spelling: Callable[[str], str] = str) -> None:
    """Two names are the same if they have the same `spelling`."""
    seen = set()
    for place, name in names.items():
        if spelling(name) in seen:
            raise Mistake(f'the {noun} "{name}" is used twice; give each its own {noun}', *place)
        seen.add(spelling(name))
