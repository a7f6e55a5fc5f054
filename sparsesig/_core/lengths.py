"""Sizes that a user gives for all axes or for each."""

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, as_array


def as_lengths(value: ArrayLike, name: str, d: int) -> Array:
    """One positive length for each of `d` axes."""
    lengths = as_array(value, name, real=True).astype(float)
    if lengths.shape not in ((), (1,), (d,)):
        raise ValueError(f"{name} must be one number or {d}, one per axis, not {lengths.size}")
    if (lengths <= 0).any():
        raise ValueError(f"{name} must be positive, but it is {lengths.tolist()}")
    return lengths * np.ones(d)
