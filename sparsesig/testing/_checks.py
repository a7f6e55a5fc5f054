"""What the conformance checks share."""

import pickle
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from .._core.arrays import Array, Shape

Checked = TypeVar("Checked")


def require(holds: Any, message: str) -> None:
    if not holds:
        raise AssertionError(message)


def require_close(found: Array, expected: Array, tolerance: float, message: str) -> None:
    error, scale = np.linalg.norm(np.ravel(found - expected)), np.linalg.norm(np.ravel(expected))
    require(error <= tolerance * scale, f"{message} (off by {error:.3g} in {scale:.3g})")


def random_array(rng: np.random.Generator, shape: Shape, dtype: DTypeLike) -> Array:
    real, imaginary = rng.standard_normal((2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def call_untouched(function: Callable[[Array], Any], argument: Array, name: str) -> Any:
    given = argument.copy()
    result = function(given)
    require(np.array_equal(given, argument), f"{name} changes its argument")
    return result


def unpickled(original: Checked) -> Checked:
    try:
        return pickle.loads(pickle.dumps(original))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise AssertionError(
            f"it cannot be pickled ({error}); pass pickling=False if it need not be"
        ) from error
