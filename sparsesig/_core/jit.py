"""The one way that this package compiles a function."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough freedom to vectorise sums, while NaN and infinity keep their meaning.
_FAST_MATH = frozenset({"contract", "reassoc", "nsz", "arcp"})


def kernel(function: Function) -> Function:
    """Compile a serial kernel that releases the GIL, is cached on disk and may reorder sums.

    The cache notices edits to the kernel's own file only, so keep its helpers beside it.
    """
    return _compile(function, fastmath=set(_FAST_MATH))


def exact_kernel(function: Function) -> Function:
    """Compile a kernel whose arithmetic must run in the order written."""
    return _compile(function)


def borrowing_kernel(function: Function) -> Function:
    """Compile a kernel that neither allocates nor returns arrays, and so counts no references.

    Counting is an atomic operation per array per call, which dominates short inner loops.
    """
    return _compile(function, fastmath=set(_FAST_MATH), _nrt=False)


def inlined(function: Function) -> Function:
    """Compile a small helper of kernels, which borrows its arrays, into each caller."""
    return _compile(function, fastmath=set(_FAST_MATH), forceinline=True, _nrt=False)


def _compile(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    try:  # noqa: SIM105
        dispatcher.enable_caching()
    except RuntimeError:
        pass  # No folder is writable, so every process compiles for itself.
    return cast(Function, dispatcher)
