"""What one user class has read in this process and in its children, and what it has written itself."""

import json
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fastrates.usercode.fingerprints import CHANGED, FINGERPRINTS, signature, text_digest, users_matches


class Reads:
    """A child process is given the `journal` of its parent, an open file to which it adds its notes."""

    def __init__(self, journal: int | None = None) -> None:
        self.notes: dict[str, dict[str, Any]] = defaultdict(dict)
        """By topic and then path. A kind of read has the first fingerprint, and the other topics are:

        signature   that of a file when it was first read
        relative    the code gave the path relative to the working directory
        written     the code made or changed it
        output      whether it seems to be written where Python cannot see it, as by C code or a program
        """
        self._call_ns: float = float("inf")
        self._updatable: set[str] = set()
        self._offset = 0
        self._owner = None if journal else os.getpid()
        self._file = os.fdopen(journal, "a+b") if journal else tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self.journal = self._file.fileno()

    def note(self, topic: str, path: str, value: Any = True) -> None:
        if self.notes[topic].get(path) != value:
            self.notes[topic][path] = value
            if os.getpid() != self._owner:
                os.write(self.journal, json.dumps([topic, path, value]).encode() + b"\n")

    def read(self, kind: str, path: str, updatable: bool = False) -> None:
        """`updatable` says that the code has opened the file in a way that lets it write too."""
        if self._is_written(path):
            return
        now = signature(path) if kind == "file" else []
        is_fresh = bool(now) and now[0] >= self._call_ns
        if path not in self.notes[kind]:
            self.note(kind, path, users_matches(path) if kind == "names" else FINGERPRINTS[kind](path))
            if kind == "file":
                self.note("signature", path, now)
                self.note("output", path, is_fresh)
            if updatable:
                self._updatable.add(path)
        elif kind == "file" and not (is_fresh or updatable):
            self.note("output", path, False)

    def _is_written(self, path: str) -> bool:
        """Whether the code made the path, or a folder above it."""
        while path and path not in self.notes["written"]:
            path = path.rpartition("/")[0]
        return bool(path)

    def start_call(self) -> None:
        """A file that changes from now on, and is only then read, was written by the code or by its
        programs.
        """
        os.utime(self.journal)  # Files have a clock of their own, which lags.
        self._call_ns = os.fstat(self.journal).st_ctime_ns
        self._updatable = set()

    def finish_call(self) -> None:
        for path in self._updatable:
            if self._has_changed(path):
                self.note("output", path)

    def _has_changed(self, path: str) -> bool:
        return signature(path) != self.notes["signature"].get(path)

    def inputs(self) -> Iterator[tuple[str, str, str]]:
        """The kind, the path and the fingerprint of each read that was not of the code's own making."""
        news = os.pread(self.journal, os.fstat(self.journal).st_size - self._offset, self._offset)
        for line in news.split(b"\n")[:-1]:
            self._offset += len(line) + 1
            topic, path, value = json.loads(line)
            self.notes[topic].setdefault(path, value)

        def is_own(path: str) -> bool:
            return self.notes["output"].get(path) or self._is_written(path)

        for kind in FINGERPRINTS:
            for path, value in list(self.notes[kind].items()):
                if kind == "names":
                    folder = path.rpartition("//")[0]
                    if not any(
                        is_own(str(Path(folder, name))) for name in [folder, *value, *users_matches(path)]
                    ):
                        yield kind, path, text_digest(value)
                elif not is_own(path):
                    yield kind, path, CHANGED if kind == "file" and self._has_changed(path) else value
