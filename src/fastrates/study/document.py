"""From the bytes of a study file to plain data that remembers its lines.

Every scalar stays text until the model knows what it should be, so `name: 1e5` is a name and `n: 1e5` a
number. A file that is valid JSON is read as JSON, whatever its name, and any other as YAML.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from fastrates.errors import StudyError
from fastrates.study import limits
from fastrates.study.mistakes import Mistake, Place
from fastrates.typed import Quoted, Text, comma_advice

_EMPTY = ("", "~", "null", "Null", "NULL")
_TOO_DEEP = f"the file nests deeper than {limits.DEPTH} levels; flatten it"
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
    shared: set[str | int] = field(default_factory=set)
    """Top-level keys that hold an anchor which is used."""

    def mistake(self, problem: object, *place: str | int) -> StudyError:
        """An error that names the file, the line, the study and the key. With no lines, it counts entries."""
        where = [self.source]
        if lines := list(filter(None, (self.lines.get(place[: i + 1]) for i in range(len(place))))):
            where.append(f"line {lines[-1]}")
        match place:
            case "studies", int(index), *_:
                where.append(f"study {self._study_name(index)}")
                place = place[2:]
        match place:
            case "estimators", int(index), *_ if not self.lines:
                where.append(f"estimator {index + 1}")
        if key := ".".join(part for part in place if isinstance(part, str)):
            where.append(f'key "{key}"')
        return StudyError(f"{', '.join(where)}: {problem}")

    def _study_name(self, index: int) -> str:
        with suppress(LookupError, TypeError):
            if (name := self.data["studies"][index]["name"]) and str(name).isprintable():
                return f'"{name}"'
        return f"number {index + 1}"


def read_document(path: Path) -> Document:
    """A StudyError says why the file cannot be read."""
    document, root = Document(str(path)), _parsed(path)
    try:
        document.data = root and _Reader(document).read(root, ())
    except Mistake as error:
        with suppress(yaml.YAMLError, RecursionError):  # the data as it stands, for the name of the study
            document.data = yaml.constructor.BaseConstructor().construct_document(root)
        raise document.mistake(error, *error.place) from None
    return document


class _Loader(yaml.CBaseLoader):
    DEFAULT_SCALAR_TAG = ""  # which tells a plain scalar from one with !!str


def _parsed(path: Path) -> yaml.Node | None:
    """The nodes of a file, or None if it is empty."""
    json_mistake = ""
    try:
        with path.open("rb") as file:
            raw = file.read(limits.FILE_BYTES + 1)
        if len(raw) > limits.FILE_BYTES:
            raise StudyError(f"{path}: the file is over the limit of 1 MiB; write long lists as ranges")
        text = raw.decode(json.detect_encoding(raw))
        try:
            json.loads(text, parse_int=str)
            text = re.sub(r'("(?:[^"\\]|\\.)*")(?=(\s*:)?)|[,\t]', _as_yaml, text)
        except json.JSONDecodeError as error:
            if path.suffix.lower() == ".json":
                json_mistake = f"line {error.lineno}: {error.msg}; check the brackets, quotes and commas"
        # The parser yields its events without recursion, but deep nodes would overflow its stack.
        depth = 0
        for event in yaml.parse(text, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > limits.DEPTH:
                raise RecursionError
        return yaml.compose(text, _Loader)
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # newer builds of the parser meet their own limit first
            raise StudyError(f"{path}: {_TOO_DEEP}") from None
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = f"line {line}: {error.problem} {error.context or ''}".rstrip()
        problem += (
            "; check the brackets and quotes, indent with spaces, and put a plain space after each colon"
        )
        raise StudyError(f"{path}, {json_mistake or problem}") from None
    except OSError as error:
        problem = f"{error.strerror}; name a study file, or run `fastrates init`"
    except UnicodeEncodeError as error:
        problem = f"{error.object!a} holds half of an escaped pair; add the other half"
    except (UnicodeDecodeError, yaml.YAMLError):
        problem = "the file is not UTF-8 text; save it as UTF-8"
    except RecursionError:
        problem = _TOO_DEEP
    raise StudyError(f"{path}: {problem}")


def _as_yaml(token: re.Match[str]) -> str:
    """A string, a comma or a tab of JSON, spelt so that YAML reads it alike and on the same line.

    YAML escapes characters in Python's way. A key is marked with ?, since it may be long or stand apart
    from its colon. A comma gets a space, so that it is never taken for a decimal one.
    """
    if not token[1]:
        return token[0].strip() + " "
    (text := json.loads(token[1])).encode()  # fails on half of a pair
    escaped = text.encode("unicode_escape").decode().replace('"', r"\"")
    return f'? "{escaped}"' if token[2] else f'"{escaped}"'


class _Reader:
    """Makes plain data of nodes, and notes their lines and the anchors in use in the document."""

    def __init__(self, document: Document) -> None:
        self.lines, self.shared, self.values = document.lines, document.shared, 0
        self.first_places: dict[yaml.Node, Place] = {}

    def read(self, node: yaml.Node, place: Place, merges: int = 0) -> Any:
        self.values += 1
        if self.values > limits.VALUES:
            raise Mistake(f"the file expands past {limits.VALUES} values; use ranges")
        if len(place) + merges > limits.DEPTH:
            raise Mistake(_TOO_DEEP)
        if (first := self.first_places.setdefault(node, place)) != place:  # an alias has led here
            self.shared.update(first[:1])
        self.lines.setdefault(place, _line(node))
        tag = _tag(node, place)
        if isinstance(node, yaml.ScalarNode):
            return _scalar(node, tag, place)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node.value, place, merges)
        _refuse_ambiguous_commas(node.value, place)
        items = [self.read(item, (*place, i), merges) for i, item in enumerate(node.value)]
        return tuple(items) if tag == "!!python/tuple" and "params" in place else items

    def _mapping(self, pairs: list[Any], place: Place, merges: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        parents: list[yaml.Node] = []
        for (_, before), (after, _) in pairwise(pairs):
            if _joined(before, after):
                raise Mistake(comma_advice(f"{before.value},{after.value}"), *place)
        for key, value in pairs:
            if not isinstance(key, yaml.ScalarNode):
                raise Mistake("a key must be a word; remove the extra brackets", *place)
            if key.value == "<<" and not key.style:
                parents += value.value if isinstance(value, yaml.SequenceNode) else [value]
                continue
            first = self.lines.setdefault(here := (*place, key.value), _line(key))
            if key.value in own:
                self.lines[here] = _line(key)
                raise Mistake(f"the key is already set on line {first}; keep one of them", *here)
            _tag(key, here)
            own[key.value] = self.read(value, here, merges)
        for parent in parents:
            if not isinstance(parent, yaml.MappingNode):
                raise Mistake("<< can only merge a mapping; point it at one", *place)
            own = self.read(parent, place, merges + 1) | own
        return own


def _tag(node: yaml.Node, place: Place) -> str:
    """Its tag in the short form, which must be one that has a meaning in a study."""
    if (tag := node.tag.replace("tag:yaml.org,2002:", "!!")) not in _TAGS[type(node)]:
        advice = "write the plain value, or a range as {from: 0, to: 9}"
        raise Mistake(f"the tag {tag} has no meaning here; {advice}", *place)
    return tag


def _scalar(node: yaml.ScalarNode, tag: str, place: Place) -> str | None:
    if tag in _TEXT_TAGS:
        return Text(node.value)
    if tag not in _VALUE_TAGS:
        return Quoted(node.value) if node.style else None if node.value in _EMPTY else node.value
    try:
        value = yaml.constructor.SafeConstructor().construct_object(node)
    except (ValueError, LookupError):
        raise Mistake(f"{node.value!r} is no {tag}; remove the tag", *place) from None
    return None if value is None else str(value)


def _line(node: yaml.Node) -> int:
    return node.start_mark.line + 1


def _gap(left: yaml.Node, right: yaml.Node) -> int:
    """The characters from one node to the next."""
    return right.start_mark.index - left.end_mark.index


def _joined(left: yaml.Node, right: yaml.Node) -> bool:
    """Whether two nodes are unquoted digits with only a comma between them."""
    plain = all(isinstance(node, yaml.ScalarNode) and not node.style for node in (left, right))
    return plain and _gap(left, right) == 1 and left.value[-1:].isdigit() and right.value[:1].isdigit()


def _refuse_ambiguous_commas(items: list[yaml.Node], place: Place) -> None:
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
            raise Mistake(comma_advice(pair), *place)
