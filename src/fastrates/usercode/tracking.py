"""What results depend on beyond their job's key, as plain data, and whether it still holds.

A name is a kind and a place: `file:./cut.txt` is relative to the working directory, and
`names:<Rule>/data//*.csv` to the folder of the class Rule, so a project can be moved. In `library:sklearn`
the place is a top-level module.
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from fastrates.usercode.fingerprints import CHANGED, FINGERPRINTS, tree_content
from fastrates.usercode.libraries import release
from fastrates.usercode.snapshot import UserClass

if TYPE_CHECKING:
    from fastrates.usercode.sessions import Session

_PATH_IN_QUOTES = re.compile(r"""["'](~?/[^"'{*\n]+)""")


def observed(codes: Iterable[UserClass]) -> dict[str, str]:
    """All that some classes have read or imported in this process so far, with its fingerprints."""
    found = []
    for code, anchor in _anchors(codes).items():
        found += [{f"file:{path}": CHANGED} for path, value in code.inputs if tree_content(path) != value]
        if session := _sessions().get(code):
            for kind, path, value in session.reads.inputs():
                places = [path] if kind == "library" else _places(path, session, anchor)
                found.append({f"{kind}:{place}": value for place in places})
    return merged(found)


def merged(observations: Iterable[Mapping[str, str] | None]) -> dict[str, str]:
    """The reads of results that are joined. A name on which two of them differ has changed."""
    whole: dict[str, str] = {}
    for observation in observations:
        for name, value in (observation or {}).items():
            whole[name] = value if whole.get(name, value) == value else CHANGED
    return dict(sorted(whole.items()))


def outdated(observed: Mapping[str, str], codes: Iterable[UserClass]) -> list[str]:
    """The names whose fingerprints are different here and now."""
    folders = {anchor: code.folder for code, anchor in _anchors(codes).items()}

    def fingerprint(name: str) -> str | None:
        kind, _, place = name.partition(":")
        if kind == "library":
            return release(place).version
        start, slash, rest = place.partition("/")
        path = (str(Path.cwd()) if start == "." else folders.get(start, start)) + slash + rest
        return FINGERPRINTS[kind](path) if kind in FINGERPRINTS else None

    return [name for name, value in observed.items() if fingerprint(name) != value]


def refresh(codes: Iterable[UserClass] = ()) -> bool:
    """Forget the classes whose reads are outdated, so that they are loaded again. With no codes, check all.

    Returns whether all were current. If not, libraries may still hold what is old, so a worker should end.
    """
    stale = [code for code in list(codes) or list(_sessions()) if outdated(observed([code]), [code])]
    for code in stale:
        _sessions().pop(code, None)
    return not stale


def generation(code: UserClass) -> int:
    """A number that changes whenever the class is loaded again, for the keys of caches."""
    from fastrates.usercode.sessions import session_of

    return session_of(code).number


def _sessions() -> "dict[UserClass, Session]":
    """A process that only checks results never imports the module, and has no sessions."""
    return getattr(sys.modules.get("fastrates.usercode.sessions"), "SESSIONS", {})


def _anchors(codes: Iterable[UserClass]) -> dict[UserClass, str]:
    """How each class's folder is written in a name."""
    anchors: dict[UserClass, str] = {}
    for code in dict.fromkeys(codes):
        earlier = sum(other.name == code.name for other in anchors)
        anchors[code] = f"<{code.name}{earlier * '+'}>" if code.folder else "."
    return anchors


def _places(search: str, session: "Session", anchor: str) -> Iterator[str]:
    """Where the code would look for a path after the project has moved. If that is unclear, both places."""
    path, slashes, pattern = search.partition("//")
    if path in session.reads.relative:
        yield f"./{os.path.relpath(path, session.watcher.cwd)}{slashes}{pattern}"
        return
    folder, home = Path(session.code.folder or session.watcher.cwd), Path(os.path.expanduser("~"))  # noqa: PTH111
    common, texts = Path(os.path.commonpath([folder, path])), session.code.sources.values()
    literals = {*session.arguments, *(found for text in texts for found in _PATH_IN_QUOTES.findall(text))}
    spelt = {Path(os.path.expanduser(literal)) for literal in literals}  # noqa: PTH111
    is_spelt_out = any(Path(path).is_relative_to(start) and start.is_relative_to(common) for start in spelt)
    follows_file = any("__file__" in text for text in texts) and Path(path) not in spelt
    is_near = common == folder or (follows_file and not home.is_relative_to(common))
    if is_spelt_out or not is_near:
        yield search
    if is_near and (follows_file or not is_spelt_out):
        yield f"{anchor}/{os.path.relpath(path, folder)}{slashes}{pattern}"
