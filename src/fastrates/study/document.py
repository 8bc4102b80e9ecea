"""From the bytes of a study file to plain data that remembers its lines.

Every scalar stays text until the model knows what it should be, so `name: 1e5` is a name and `n: 1e5` a
number. A file that is valid JSON is read as JSON, whatever its name, and any other as YAML.
"""

import json
import re
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from fastrates.errors import StudyError
from fastrates.study import limits
from fastrates.typed import Quoted, Text, comma_advice

Place = tuple[str | int, ...]
_EMPTY = ("", "~", "null", "Null", "NULL")
_TOO_DEEP = f"the file nests deeper than {limits.DEPTH} levels; flatten it"
_STANDARD = "tag:yaml.org,2002:"
_TEXT_TAGS = ("!!str", "!!python/str")
_VALUE_TAGS = ("!!int", "!!float", "!!bool", "!!null")
_TAGS = {
    yaml.ScalarNode: ("", *_TEXT_TAGS, *_VALUE_TAGS),
    yaml.SequenceNode: ("!!seq", "!!python/list", "!!python/tuple"),
    yaml.MappingNode: ("!!map", "!!python/dict"),
}
_ONE_VALUE: dict[str | int, str] = {
    "n": r"\d,\d{3}",
    **dict.fromkeys(("alpha", "beta", "points", "sweep", "label_noise"), r"0,\d+|\d+,[27]?5"),
}
"""By key, the pairs of list items that look like a single value of it, such as n = 1,500 or beta = 2,5."""


@dataclass
class Document:
    source: str
    data: Any = None
    lines: dict[Place, int] = field(default_factory=dict)
    shared: set[str] = field(default_factory=set)
    """Top-level keys that hold an anchor which is used."""

    def mistake(self, place: Place, problem: str) -> StudyError:
        """An error that names the file, the line, the study and the key. With no lines, it counts entries."""
        where = [self.source]
        known = (self.lines[place[:end]] for end in range(len(place), 0, -1) if place[:end] in self.lines)
        if line := next(known, None):
            where.append(f"line {line}")
        if place[:1] == ("studies",) and len(place) > 1 and isinstance(place[1], int):
            where.append(f"study {self._study_name(place[1])}")
            place = place[2:]
        if not self.lines and place[:1] == ("estimators",) and place[1:] and isinstance(place[1], int):
            where.append(f"estimator {place[1] + 1}")
        if key := ".".join(part for part in place if isinstance(part, str)):
            where.append(f'key "{key}"')
        return StudyError(f"{', '.join(where)}: {problem}")

    def _study_name(self, index: int) -> str:
        with suppress(LookupError, TypeError):
            if (name := self.data["studies"][index]["name"]) and str(name).isprintable():
                return f'"{name}"'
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
        reader: _Reader = _JsonReader(document, raw)
    except RecursionError:
        raise document.mistake((), _TOO_DEEP) from None
    except ValueError as not_json:
        try:
            reader = _YamlReader(document, raw)
        except yaml.MarkedYAMLError as error:
            if path.suffix.lower() == ".json" and isinstance(not_json, json.JSONDecodeError):
                line, problem = not_json.lineno, f"{not_json.msg}; check the brackets, quotes and commas"
            else:
                line = error.problem_mark.line + 1 if error.problem_mark else 1
                problem = f"{error.problem} {error.context or ''}".rstrip()
                problem += "; check the brackets and quotes, indent with spaces, "
                problem += "and put a plain space after each colon"
            raise StudyError(f"{path}, line {line}: {problem}") from None
        except yaml.YAMLError:
            raise document.mistake((), "the file is not UTF-8 text; save it as UTF-8") from None
    document.data = None if reader.root is None else reader.read(reader.root, ())
    if reader.mistakes:
        raise document.mistake(*reader.mistakes[0])
    return document


class _Reader(ABC):
    root: Any

    def __init__(self, document: Document) -> None:
        self.document = document
        self.values = 0
        # Raised only at the end, when the name of the study is known.
        self.mistakes: list[tuple[Place, str]] = []

    @abstractmethod
    def read(self, node: Any, place: Place) -> Any: ...

    def count(self, depth: int) -> None:
        self.values += 1
        if self.values > limits.VALUES:
            raise self.document.mistake((), f"the file expands past {limits.VALUES} values; use ranges")
        self.check_depth(depth)

    def check_depth(self, depth: int) -> None:
        if depth > limits.DEPTH:
            raise self.document.mistake((), _TOO_DEEP)

    def note_key(self, place: Place, line: int, is_repeat: bool) -> None:
        first = self.document.lines.setdefault(place, line)
        if is_repeat:
            self.mistakes.append((place, f"the key is already set on line {first}; keep one of them"))
            self.document.lines[place] = line


class _JsonReader(_Reader):
    def __init__(self, document: Document, raw: bytes) -> None:
        super().__init__(document)
        text = raw.decode(json.detect_encoding(raw))
        # Numbers stay as they are spelt, and an object becomes the tuple of its pairs.
        spelt: dict[str, Any] = dict.fromkeys(("parse_int", "parse_float", "parse_constant"), str.encode)
        self.root = json.loads(text, object_pairs_hook=tuple, **spelt)
        # The parser tells no lines, but strings are met in the order in which they stand in the text.
        self.lines = (
            number
            for number, line in enumerate(text.split("\n"), 1)
            for _ in re.finditer(r'"(?:[^"\\]|\\.)*"', line)
        )

    def read(self, node: Any, place: Place) -> Any:
        self.count(len(place))
        if isinstance(node, tuple):
            own: dict[str, Any] = {}
            for key, value in node:
                self.note_key((*place, key), self._line(key, place), key in own)
                own[key] = self.read(value, (*place, key))
            return own
        if isinstance(node, list):
            return [self.read(item, (*place, i)) for i, item in enumerate(node)]
        if isinstance(node, str):
            self._line(node, place)
            return Quoted(node)
        return node.decode() if isinstance(node, bytes) else None if node is None else json.dumps(node)

    def _line(self, text: str, place: Place) -> int:
        """The line of the next string."""
        if re.search("[\ud800-\udfff]", text):
            raise self.document.mistake(place, f"{text!a} holds half of an escaped pair; add the other half")
        return next(self.lines)


class _Loader(yaml.CBaseLoader):
    DEFAULT_SCALAR_TAG = ""  # which tells a plain scalar from one with !!str


class _YamlReader(_Reader):
    def __init__(self, document: Document, raw: bytes) -> None:
        super().__init__(document)
        self._survey(raw)
        self.root = yaml.compose(raw, Loader=_Loader)

    def _survey(self, raw: bytes) -> None:
        """Note the top-level anchors, and refuse nesting that would overflow the parser's stack."""
        depth, key, holders = 0, "", {}
        for event in yaml.parse(raw, Loader=_Loader):
            if isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent) and event.anchor:
                holders[event.anchor] = key
            if isinstance(event, yaml.AliasEvent) and event.anchor in holders:
                self.document.shared.add(holders[event.anchor])
            if isinstance(event, yaml.ScalarEvent) and depth == 1:
                key = event.value
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            self.check_depth(depth)

    def read(self, node: yaml.Node, place: Place, merges: int = 0) -> Any:
        self.count(len(place) + merges)
        self.document.lines.setdefault(place, _line(node))
        tag = self._tag(node, place)
        if isinstance(node, yaml.ScalarNode):
            return self._scalar(node, tag, place)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place, merges)
        if pair := _ambiguous_comma(node.value, place):
            self.mistakes.append((place, comma_advice(pair)))
        items = [self.read(item, (*place, i), merges) for i, item in enumerate(node.value)]
        return tuple(items) if tag == "!!python/tuple" and "params" in place else items

    def _tag(self, node: yaml.Node, place: Place) -> str:
        if (tag := node.tag.replace(_STANDARD, "!!")) not in _TAGS[type(node)]:
            advice = "write the plain value, or a range as {from: 0, to: 9}"
            self.mistakes.append((place, f"the tag {tag} has no meaning here; {advice}"))
        return tag

    def _scalar(self, node: yaml.ScalarNode, tag: str, place: Place) -> str | None:
        if tag in _TEXT_TAGS:
            return Text(node.value)
        if tag in _VALUE_TAGS:
            try:
                value = yaml.constructor.SafeConstructor().construct_object(node)
                return None if value is None else str(value)
            except (ValueError, LookupError):
                self.mistakes.append((place, f"{node.value!r} is no {tag}; remove the tag"))
        return Quoted(node.value) if node.style else None if node.value in _EMPTY else node.value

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
                self._tag(key, here := (*place, key.value))
                self.note_key(here, _line(key), key.value in own)
                own[key.value] = self.read(value, here, merges)
        for parent in parents:
            if isinstance(inherited := self.read(parent, place, merges + 1), dict):
                own = inherited | own
            else:
                self.mistakes.append((place, "<< can only merge a mapping; point it at one"))
        return own


def _line(node: yaml.Node) -> int:
    return node.start_mark.line + 1


def _gap(left: yaml.Node, right: yaml.Node) -> int:
    """The characters from one node to the next."""
    return right.start_mark.index - left.end_mark.index


def _joined(left: yaml.Node, right: yaml.Node) -> bool:
    """Whether two nodes are unquoted digits with only a comma between them."""
    plain = all(isinstance(node, yaml.ScalarNode) and not node.style for node in (left, right))
    return plain and _gap(left, right) == 1 and left.value[-1:].isdigit() and right.value[:1].isdigit()


def _ambiguous_comma(items: list[yaml.Node], place: Place) -> str | None:
    """Two whole numbers of a list that may be one, with a decimal comma or a comma after its thousands.

    It takes a leading zero, as in `1,000`, or two of three signs: the pair looks like one value of its key,
    other commas have a space after them, and the list is not a rising one of three or more.
    """
    pairs = [f"{left.value},{right.value}" for left, right in pairwise(items) if _joined(left, right)]
    texts = (item.value for item in items if isinstance(item, yaml.ScalarNode))
    wholes = [float(text) for text in texts if text.isdecimal()]
    rising = len(items) > 2 and wholes == sorted(set(wholes))
    spaced = any(_gap(left, right) > 1 for left, right in pairwise(items)) and place[-1:] != ("seed",)
    looks = next((_ONE_VALUE[key] for key in place[-2:] if key in _ONE_VALUE), "")
    for pair in pairs:
        signs = bool(re.fullmatch(looks, pair)) + spaced + (not rising)
        if re.fullmatch(r".*,0\d+", pair) or (signs >= 2 and "." not in pair):
            return pair
    return None
