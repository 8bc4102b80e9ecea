"""Numba kernels that release the GIL, are cached on disk and import Numba on their first call."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


def jit(function: Callable[..., Any], **options: Any) -> Any:
    """Hand a function to Numba now. Without a writable cache folder, each process compiles it anew."""
    import numba

    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:
        return numba.njit(function, **options)


def kernel(**options: Any) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Decorate a function that Python calls. Checking a study file then never waits for Numba to load."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        compiled = cache(lambda: jit(function, **options))

        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            return compiled()(*args, **kwargs)

        return call

    return decorate
