"""What one user class has read in this process and in its children, and what it has written itself."""

import json
import os
import tempfile
import time
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fastrates.usercode.fingerprints import (
    CHANGED,
    FINGERPRINTS,
    MISSING,
    Signature,
    signature,
    text_digest,
    users_matches,
)
from fastrates.usercode.libraries import release

_STARTED_NS = time.time_ns()
_versions: dict[str, str] = {}
"""The libraries as this process has them in memory, whatever has been installed since."""


class Reads:
    def __init__(self, journal: int | None = None) -> None:
        """A child process is given the journal of its parent, an open file to which it adds its notes."""
        self.seen: dict[tuple[str, str], tuple[Any, Signature]] = {}
        """By kind and path, the first fingerprint, with the signature that a file then had."""
        self.relative: set[str] = set()
        """The paths that the code gave relative to the working directory."""
        self.written: set[str] = set()
        self.outputs: set[str] = set()
        """Files that seem to be written where Python cannot see it: by a program, a database or in place."""
        self.stamp: dict[str, str] = {}
        """The hashes of the files read so far."""
        self._program_ns: int | None = None
        self._updatable: set[str] = set()
        self._offset, self._owner = 0, os.getpid() if journal is None else None
        if journal is None:
            with tempfile.TemporaryFile("a+b") as file:
                journal = os.dup(file.fileno())
            weakref.finalize(self, os.close, journal)
        self.journal = journal

    def read(self, kind: str, path: str, updatable: bool = False) -> None:
        if self.is_written(path):
            return
        now = signature(path) if kind == "file" else ()
        is_fresh = bool(now) and self._program_ns is not None and now[0] >= self._program_ns
        if (kind, path) not in self.seen:
            value = users_matches(path) if kind == "names" else FINGERPRINTS[kind](path)
            self._note("_saw", kind, path, value, now)
            if is_fresh:
                self._note("_is_output", path, True)
            elif updatable:
                self._updatable.add(path)
        elif path in self.outputs and kind == "file" and not (is_fresh or updatable):
            self._note("_is_output", path, False)

    def imported(self, library: str, was_loaded: bool) -> None:
        if ("library", library) not in self.seen:
            version, installed_ns = release(library)
            if not was_loaded or _versions.get(library) == MISSING:
                _versions[library] = version
            known = _versions.setdefault(library, CHANGED if installed_ns > _STARTED_NS else version)
            self._note("_saw", "library", library, known, ())

    def was_relative(self, path: str) -> None:
        if path not in self.relative:
            self._note("_was_relative", path)

    def wrote(self, path: str) -> None:
        if not self.is_written(path):
            self._note("_wrote", path)

    def is_written(self, path: str) -> bool:
        """Whether the code made the path, or a folder above it."""
        while path and self.written and path not in self.written:
            path = path.rpartition("/")[0]
        return path in self.written

    def started_program(self) -> None:
        if self._program_ns is None:
            os.utime(self.journal)  # Files have a clock of their own, which lags.
            self._program_ns = os.fstat(self.journal).st_ctime_ns

    def finish_call(self) -> None:
        for path in self._updatable:
            if signature(path) != self.seen["file", path][1]:
                self._note("_is_output", path, True)
        self._program_ns, self._updatable = None, set()

    def inputs(self) -> Iterator[tuple[str, str, str]]:
        """The kind, the path and the fingerprint of each read that was not of the code's own making."""
        self._hear_children()

        def is_own(path: str) -> bool:
            return path in self.outputs or self.is_written(path)

        for (kind, path), (value, first) in list(self.seen.items()):
            if kind == "names":
                folder = path.rpartition("//")[0]
                names = {folder, *value, *users_matches(path)}
                if not any(is_own(str(Path(folder, name))) for name in names):
                    yield kind, path, text_digest(value)
            elif not is_own(path):
                yield kind, path, CHANGED if kind == "file" and signature(path) != first else value

    def _note(self, method: str, *arguments: Any) -> None:
        """Call a method here, and in a child process also record the call for the parent."""
        getattr(self, method)(*arguments)
        if os.getpid() != self._owner:
            os.write(self.journal, json.dumps([method, *arguments]).encode() + b"\n")

    def _hear_children(self) -> None:
        """Apply the notes that child processes have added to the journal."""
        news = os.pread(self.journal, os.fstat(self.journal).st_size - self._offset, self._offset)
        for line in news.split(b"\n")[:-1]:
            self._offset += len(line) + 1
            method, *arguments = json.loads(line)
            getattr(self, method)(*arguments)

    def _saw(self, kind: str, path: str, value: Any, now: Signature) -> None:
        self.seen.setdefault((kind, path), (value, tuple(now)))
        if kind == "file":
            self.stamp.setdefault(path, value)

    def _was_relative(self, path: str) -> None:
        self.relative.add(path)

    def _wrote(self, path: str) -> None:
        self.written.add(path)

    def _is_output(self, path: str, seems_so: bool) -> None:
        (self.outputs.add if seems_so else self.outputs.discard)(path)
        self.seen.pop(("exists", path), None)
