"""What results depend on beyond their job's key, as plain data, and whether it still holds.

A name is a kind and a place: `file:./cut.txt` is relative to the working directory, and
`names:<Rule>/data//*.csv` to the folder of the class Rule, so a project can be moved. In `library:sklearn`
the place is a top-level module.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from fastrates.usercode.fingerprints import CHANGED, FINGERPRINTS, tree_content
from fastrates.usercode.snapshot import UserClass

if TYPE_CHECKING:
    from fastrates.usercode.session import Session

_PATH_IN_QUOTES = re.compile(r"""["'](~?/[^"'{*\n]+)""")


def reads_of(session: "Session", codes: Iterable[UserClass]) -> dict[str, str]:
    """In a host: all that its class, which is one of a job's `codes`, has read or imported so far."""
    code = session.code
    found = {f"file:{path}": CHANGED for path, value in code.inputs if tree_content(path) != value}
    for kind, path, value in session.reads.inputs():
        for place in [path] if kind == "library" else _places(path, session, _anchors(codes)[code]):
            found[f"{kind}:{place}"] = value
    return found


def merged(observations: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """The reads of results that are joined. A name on which two of them differ has changed."""
    whole: dict[str, str] = {}
    for observation in observations:
        for name, value in observation.items():
            whole[name] = value if whole.get(name, value) == value else CHANGED
    return dict(sorted(whole.items()))


def outdated(observed: Mapping[str, str], codes: Iterable[UserClass]) -> list[str]:
    """The names whose fingerprints are different here and now."""
    folders = {anchor: code.folder for code, anchor in _anchors(codes).items()}

    def fingerprint(name: str) -> str:
        kind, _, place = name.partition(":")
        start, slash, rest = place.partition("/")
        path = (str(Path.cwd()) if start == "." else folders.get(start, start)) + slash + rest
        return FINGERPRINTS[kind](path)

    return [name for name, value in observed.items() if fingerprint(name) != value]


def _anchors(codes: Iterable[UserClass]) -> dict[UserClass, str]:
    """How each class's folder is written in a name."""
    names = [code.name for code in codes]
    return {
        code: f"<{code.name}{names[:i].count(code.name) * '+'}>" if code.folder else "."
        for i, code in enumerate(codes)
    }


def _places(search: str, session: "Session", anchor: str) -> Iterator[str]:
    """Where the code would look for a path after the project has moved. If that is unclear, both places."""
    path, slashes, pattern = search.partition("//")
    if path in session.reads.notes["relative"]:
        yield f"./{os.path.relpath(path, session.watcher.cwd)}{slashes}{pattern}"
        return
    folder, home = Path(session.code.folder or session.watcher.cwd), Path(os.path.expanduser("~"))  # noqa: PTH111
    common = Path(os.path.commonpath([folder, path]))
    text = "\n".join(session.code.sources.values())
    literals = {*session.arguments, *_PATH_IN_QUOTES.findall(text)}
    spelt = {Path(os.path.expanduser(literal)) for literal in literals}  # noqa: PTH111
    is_spelt_out = any(Path(path).is_relative_to(start) and start.is_relative_to(common) for start in spelt)
    follows_file = "__file__" in text and Path(path) not in spelt
    is_near = common == folder or (follows_file and not home.is_relative_to(common))
    if is_spelt_out or not is_near:
        yield search
    if is_near and (follows_file or not is_spelt_out):
        yield f"{anchor}/{os.path.relpath(path, folder)}{slashes}{pattern}"
