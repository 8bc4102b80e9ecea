"""Where `njit(cache=True)` keeps the user's compiled code.

Numba's own cache needs the source file on this machine, and watches that one file. Compiled code also holds
the functions and the numbers that it took from other files, so here it is valid only for the same reads.
"""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from numba.core.caching import CacheImpl, _CacheLocator

from fastrates.compiled import processor
from fastrates.usercode.fingerprints import cache_folder, text_digest
from fastrates.usercode.hooks import Watcher


class _Locator(_CacheLocator):
    def __init__(self, watcher: Watcher, function: Any, folder: Path) -> None:
        self.stamp, self.line = watcher.reads.stamp, function.__code__.co_firstlineno
        self.folder = folder / watcher.code.package / text_digest([processor(), function.__module__])

    def get_cache_path(self) -> str:
        return str(self.folder)

    def get_source_stamp(self) -> dict[str, str]:
        """The hashes of the files read. Numba keeps this very dict, so later reads count too."""
        return self.stamp

    def get_disambiguator(self) -> str:
        return str(self.line)

    @classmethod
    def from_function(cls, function: Any, file: str) -> Self | None:
        if (watcher := Watcher.current) and watcher.is_users(function.__globals__):
            beside = [Path(file).parent / "__pycache__"] if Path(file).is_file() else []
            for folder in (*beside, cache_folder() / "numba", None):
                with suppress(OSError):
                    locator = cls(watcher, function, folder or Path(tempfile.mkdtemp()))
                    locator.ensure_cache_path()
                    return locator
        return None


def install() -> None:
    locators: list[Any] = CacheImpl._locator_classes
    if _Locator not in locators:
        locators.insert(0, _Locator)
