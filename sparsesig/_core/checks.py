"""Checks of small arguments. Each returns the clean value or names the argument at fault."""

import math
import numbers
from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, Shape, as_array, real_dtype

ShapeLike: TypeAlias = int | Sequence[int]
Axes: TypeAlias = int | Sequence[int] | None
RandomSource: TypeAlias = int | np.random.Generator | None


def as_number(value: Any, name: str) -> float:
    """A finite real number."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a real number, not {type(value).__name__}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, not {'NaN' if math.isnan(value) else value}")
    return float(value)


def as_nonnegative(value: Any, name: str) -> float:
    number = as_number(value, name)
    if number < 0:
        raise ValueError(f"{name} must not be negative, but it is {number:g}")
    return number


def as_positive(value: Any, name: str) -> float:
    number = as_number(value, name)
    if number <= 0:
        raise ValueError(f"{name} must be positive, but it is {number:g}")
    return number


def as_tolerance(tol: Any, like: Array) -> float:
    """A relative tolerance; for None, the default in the precision of `like`."""
    if tol is None:
        return 1e-6 if real_dtype(like).itemsize == 8 else 1e-4
    return as_nonnegative(tol, "tol")


def as_integer(value: Any, name: str, *, at_least: int | None = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if at_least is not None and int(value) < at_least:
        raise ValueError(f"{name} must be at least {at_least}, but it is {value}")
    return int(value)


def as_switch(value: Any, name: str, *, optional: bool = False) -> bool | None:
    """True or False, also as 1 or 0. Text such as "no" would otherwise count as true."""
    if value is None and optional:
        return None
    if not isinstance(value, np.bool_ | numbers.Integral) or value not in (0, 1):
        choices = "True, False or None" if optional else "True or False"
        raise TypeError(f"{name} must be {choices}, not {value!r}")
    return bool(value)


def is_on(value: Any, name: str) -> bool:
    """A switch for which None means off."""
    return value is not None and bool(as_switch(value, name))


def as_choice(value: Any, name: str, known: Collection[str]) -> str:
    if not isinstance(value, str) or value not in known:
        raise ValueError(f"unknown {name} {value!r}: choose from {', '.join(map(repr, known))}")
    return value


def as_shape(value: ShapeLike, name: str = "shape") -> Shape:
    sizes = _as_sequence(value)
    if not sizes:
        raise ValueError(f"{name} must have at least one axis")
    return tuple(as_integer(size, f"each size in {name}") for size in sizes)


def as_lengths(value: ArrayLike, name: str, d: int) -> Array:
    """One positive length for each of `d` axes."""
    lengths = as_array(value, name, real=True).astype(float)
    if lengths.shape not in ((), (1,), (d,)):
        raise ValueError(f"{name} must be one number or {d}, one per axis, not {lengths.size}")
    if (lengths <= 0).any():
        raise ValueError(f"{name} must be positive, but it is {lengths.tolist()}")
    return lengths * np.ones(d)


def as_axis(value: Any, ndim: int, name: str = "axis") -> int:
    """An axis counted from the front."""
    axis = as_integer(value, name, at_least=None)
    if not -ndim <= axis < ndim:
        raise ValueError(f"{name} {axis} does not exist in an array of {ndim} dimensions")
    return axis % ndim


def as_axes(value: Axes, ndim: int) -> tuple[int, ...]:
    """Distinct axes in the order given; all of them for None."""
    if value is None:
        return tuple(range(ndim))
    axes = tuple(as_axis(axis, ndim, "axes entry") for axis in _as_sequence(value))
    if not axes or len(set(axes)) < len(axes):
        raise ValueError(f"axes must name at least one axis, and each only once, not {value}")
    return axes


def _as_sequence(value: Any) -> list[Any]:
    return list(value) if np.iterable(value) else [value]
