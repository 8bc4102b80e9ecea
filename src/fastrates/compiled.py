"""Numba kernels that release the GIL, are cached on disk and import Numba on their first call."""

from collections.abc import Callable
from functools import cache, wraps
from hashlib import sha256
from typing import Any, TypeVar

R = TypeVar("R")


@cache
def processor() -> str:
    """A short name for the machine code that Numba makes here."""
    from numba.core.registry import cpu_target

    return sha256(repr(cpu_target.target_context.codegen().magic_tuple()).encode()).hexdigest()[:8]


def jit(function: Callable[..., Any], signature: str, **options: Any) -> Any:
    """Hand a function to Numba now. Without a writable cache folder, each process compiles it anew.

    With a signature there is one compiled version, whatever the flags of the arrays passed. Processes that
    compile different versions at once can mix up the entries of Numba's cache, which takes no lock. So can
    the nodes of a cluster, so each kind of processor has files of its own.
    """
    import numba

    function.__qualname__ = f"{function.__qualname__.removesuffix(f'_{processor()}')}_{processor()}"
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return numba.njit(signature, cache=True, **options)(function)
    except RuntimeError:
        return numba.njit(signature, **options)(function)


def inner_kernel(function: Callable[..., R]) -> Callable[..., R]:
    """Decorate a function that only kernels of the same file call. It is compiled and cached with them."""
    import numba

    options: Any = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}, "no_cpython_wrapper": True}
    return numba.njit(**options)(function)


def read_only(dimensions: int, order: str = "C", dtype: str = "f8") -> str:
    """How a signature names an array that may be read-only, as a memory map is."""
    return f"Array({dtype}, {dimensions}, '{order}', readonly=True)"


def kernel(signature: str, **options: Any) -> Callable[[Callable[..., R]], Callable[..., R]]:
    """Decorate a function that Python calls. Checking a study file then never waits for Numba to load.

    Its arguments go by position, and Numba checks them against the `signature`.
    """

    def decorate(function: Callable[..., R]) -> Callable[..., R]:
        compiled = cache(lambda: jit(function, signature, **options))

        @wraps(function)
        def call(*arguments: Any) -> R:
            return compiled()(*arguments)

        return call

    return decorate
