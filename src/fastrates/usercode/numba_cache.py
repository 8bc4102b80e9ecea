"""Where `njit(cache=True)` keeps the user's compiled code.

Numba's own cache needs the source file on this machine, and watches that one file. Compiled code also holds
the functions and the numbers that it took from other files, so here it is valid only for the same reads.
Importing this module puts that cache in place.
"""

import tempfile
from pathlib import Path
from typing import Any, Self

from numba.core.caching import CacheImpl, _CacheLocator

from fastrates.compiled import processor
from fastrates.usercode.fingerprints import cache_folder, text_digest
from fastrates.usercode.hooks import Watcher


class _Locator(_CacheLocator):
    def __init__(self, watcher: Watcher, function: Any) -> None:
        self.stamp = watcher.reads.notes["file"]
        self.line = function.__code__.co_firstlineno
        self.folder = (
            cache_folder() / "numba" / text_digest([watcher.code.package, processor(), function.__module__])
        )
        try:
            self.ensure_cache_path()
        except OSError:
            self.folder = Path(tempfile.mkdtemp())

    def get_cache_path(self) -> str:
        return str(self.folder)

    def get_source_stamp(self) -> dict[str, str]:
        """The hashes of the files read. Numba keeps this very dict, so later reads count too."""
        return self.stamp

    def get_disambiguator(self) -> str:
        return str(self.line)

    @classmethod
    def from_function(cls, function: Any, file: str) -> Self | None:
        if (watcher := Watcher.current).is_users(function.__globals__):
            return cls(watcher, function)
        return None


CacheImpl._locator_classes.insert(0, _Locator)
