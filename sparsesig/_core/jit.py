"""The one way that this package compiles a function."""

import inspect
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough freedom to vectorise sums, while NaN and infinity keep their meaning.
_FAST_MATH = frozenset({"contract", "reassoc", "nsz", "arcp"})


def kernel(function: Function) -> Function:
    """Compile a serial kernel that releases the GIL, is cached on disk and may reorder sums."""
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
    # numba watches only a kernel's own file, so the name carries a digest of what it imports.
    function.__qualname__ += f"_{_digest_of_imports(function.__module__):08x}"
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    try:  # noqa: SIM105
        dispatcher.enable_caching()
    except RuntimeError:
        pass  # No folder is writable, so every process compiles for itself.
    return cast(Function, dispatcher)


@cache
def _digest_of_imports(module: str) -> int:
    """A checksum of this file and of the files whose kernels `module` imports, at any depth."""
    values = list(vars(sys.modules[module]).values())
    sources = {value.__module__ for value in values if type(value).__module__.startswith("numba.")}
    sources = {source for source in sources if source.startswith("sparsesig.")}
    digest = zlib.crc32(Path(__file__).read_bytes())
    for source in sorted(sources - {module}):
        text = Path(inspect.getfile(sys.modules[source])).read_bytes()
        digest = zlib.crc32(text, digest ^ _digest_of_imports(source))
    return digest
