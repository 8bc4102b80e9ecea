"""From the bytes of a study file to plain data that remembers its lines.

Every scalar stays text until the model knows what it should be, so `name: 1e5` is a name and `n: 1e5` a
number. JSON is read as the YAML that it is.
"""

from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from fastrates.errors import StudyError
from fastrates.study import limits
from fastrates.typed import Quoted, comma_advice, keyword

Place = tuple[str | int, ...]
_EMPTY = ("", "~", "null", "Null", "NULL")


@dataclass
class Document:
    source: str
    data: Any = None
    lines: dict[Place, int] = field(default_factory=dict)
    shared: set[str] = field(default_factory=set)
    """Top-level keys that hold an anchor which is used."""

    def mistake(self, place: Place, problem: str) -> StudyError:
        """An error that names the file, the line, the study and the key."""
        where = [self.source]
        known = (self.lines[place[:end]] for end in range(len(place), 0, -1) if place[:end] in self.lines)
        if line := next(known, None):
            where.append(f"line {line}")
        if place[:1] == ("studies",) and len(place) > 1 and isinstance(place[1], int):
            where.append(f"study {self._study_name(place[1])}")
            place = place[2:]
        if key := ".".join(part for part in place if isinstance(part, str)):
            where.append(f'key "{key}"')
        return StudyError(f"{', '.join(where)}: {problem}")

    def _study_name(self, index: int) -> str:
        try:
            return f'"{self.data["studies"][index]["name"]}"'
        except (LookupError, TypeError):
            return f"number {index + 1}"


def read_document(path: Path) -> Document:
    document = Document(str(path))
    try:
        with path.open("rb") as file:
            raw = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise document.mistake((), f"{error.strerror}; name a study file, or run `fastrates init`") from None
    if len(raw) > limits.FILE_BYTES:
        raise document.mistake((), "the file is over the limit of 1 MiB; write long lists as ranges")
    try:
        _survey(raw, document)
        root = yaml.compose(raw, Loader=yaml.CBaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise StudyError(
            f"{path}, line {line}: {error.problem} {error.context or ''}".rstrip()
            + "; check the brackets and quotes, indent with spaces, and put a space after each colon"
        ) from None
    except yaml.YAMLError:
        raise document.mistake((), "the file is not UTF-8 text; save it as UTF-8") from None
    reader = _Reader(document)
    document.data = None if root is None else reader.read(root, ())
    if reader.mistakes:
        raise document.mistake(*reader.mistakes[0])
    return document


def _survey(raw: bytes, document: Document) -> None:
    """Note the top-level anchors, and refuse nesting that would overflow the parser's stack."""
    depth, key, holders = 0, "", {}
    for event in yaml.parse(raw, Loader=yaml.CBaseLoader):
        if isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent) and event.anchor:
            holders[event.anchor] = key
        if isinstance(event, yaml.AliasEvent) and event.anchor in holders:
            document.shared.add(holders[event.anchor])
        if isinstance(event, yaml.ScalarEvent) and depth == 1:
            key = event.value
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > limits.DEPTH:
            raise document.mistake((), f"the file nests deeper than {limits.DEPTH} levels; flatten it")


class _Reader:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.values = 0
        # Raised only at the end, when the name of the study is known.
        self.mistakes: list[tuple[Place, str]] = []

    def read(self, node: yaml.Node, place: Place, merges: int = 0) -> Any:
        self.values += 1
        if self.values > limits.VALUES or len(place) + merges > limits.DEPTH:
            raise self.document.mistake((), f"the file expands past {limits.VALUES} values; use ranges")
        self.document.lines.setdefault(place, _line(node))
        if isinstance(node, yaml.ScalarNode):
            return Quoted(node.value) if node.style else None if node.value in _EMPTY else node.value
        if isinstance(node, yaml.SequenceNode):
            self._check_commas(node.value, place)
            return [self.read(item, (*place, i), merges) for i, item in enumerate(node.value)]
        return self._mapping(node, place, merges)

    def _mapping(self, node: yaml.Node, place: Place, merges: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        parents: list[yaml.Node] = []
        for (_, before), (after, _) in pairwise(node.value):
            if _joined(before, after):
                self.mistakes.append((place, comma_advice(f"{before.value},{after.value}")))
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                self.mistakes.append((place, "a key must be a word; remove the extra brackets"))
            elif key.value == "<<":
                parents += value.value if isinstance(value, yaml.SequenceNode) else [value]
            else:
                here = (*place, key.value)
                if key.value in own:
                    first = self.document.lines[here]
                    self.mistakes.append((here, f"the key is already set on line {first}; keep one of them"))
                if key.value in own or here not in self.document.lines:
                    self.document.lines[here] = _line(key)
                own[key.value] = self.read(value, here, merges)
        for parent in parents:
            if isinstance(inherited := self.read(parent, place, merges + 1), dict):
                own = inherited | own
            else:
                self.mistakes.append((place, "<< can only merge a mapping; point it at one"))
        return own

    def _check_commas(self, items: list[yaml.Node], place: Place) -> None:
        """`[1,2,3]` is a list, but `[0,5, 1]`, `[0,5]` and `[1,000]` may hold decimals or thousands."""
        joined = [(left.value, right.value) for left, right in pairwise(items) if _joined(left, right)]
        spaced = any(_gap(left, right) > 1 for left, right in pairwise(items))
        fractional = bool(place) and keyword(place[-1]) in ("alpha", "beta", "points")
        for left, right in joined:
            padded = len(right) > 1 and right[0] == "0" and right.isdigit()
            padded |= place[-1:] == ("n",) and (len(left), len(right)) == (1, 3)
            decimal = fractional and right.isdigit() and (left == "0" or right in ("5", "25", "75"))
            if padded or ((spaced or decimal) and "." not in left + right and place[-1:] != ("seed",)):
                self.mistakes.append((place, comma_advice(f"{left},{right}")))


def _line(node: yaml.Node) -> int:
    return node.start_mark.line + 1


def _gap(left: yaml.Node, right: yaml.Node) -> int:
    """The characters between two nodes on one line."""
    return right.start_mark.column - left.end_mark.column if _line(left) == _line(right) else 0


def _joined(left: yaml.Node, right: yaml.Node) -> bool:
    """Whether two nodes are unquoted digits with only a comma between them."""
    plain = all(isinstance(node, yaml.ScalarNode) and not node.style for node in (left, right))
    return plain and _gap(left, right) == 1 and left.value[-1:].isdigit() and right.value[:1].isdigit()
