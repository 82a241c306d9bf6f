"""Compiling kernels with numba."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile a function on first use, cache it on disk, and release the GIL while it runs.

    `options` go to ``numba.njit``. Kernels are serial: callers spread them over threads, which compiles faster than
    ``parallel=True`` and is safe to fork.
    """
    options = {"nogil": True, "error_model": "numpy", **options}

    def compile_later(function: Callable[..., Any]) -> Callable[..., Any]:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # neither the install nor the user's cache folder is writable
            return numba.njit(**options)(function)

    return compile_later


def helper(function: Function) -> Function:
    """Let kernels call a function that neither makes nor returns an array. From Python it stays a plain function.

    LLVM inlines it, which compiles faster than numba's ``inline="always"``. It counts no references (``_nrt``, an
    option that numba does not document), since counting them for each array passed makes annotation five times slower.
    numba's cache watches only a kernel's own file: after editing a helper in another, delete the ``*.nbi`` files.
    """
    return register_jitable(error_model="numpy", forceinline=True, _nrt=False)(function)


def cores() -> int:
    """Return the number of cores to use: those this process may run on, or ``NUMBA_NUM_THREADS``."""
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
