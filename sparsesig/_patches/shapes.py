"""Which kind of patch an array has room for."""

from .._core.arrays import Array, Shape

_SMALLEST_IMAGE = 20
_SMALLEST_VOLUME = 8


def fits_patches(shape: Shape) -> bool:
    """Whether every patch of an array of spatial `shape` has enough others to be grouped with."""
    return is_solid(shape) or (len(shape) > 1 and min(shape[-2:]) >= _SMALLEST_IMAGE)


def is_solid(shape: Shape) -> bool:
    return len(shape) == 3 and min(shape) >= _SMALLEST_VOLUME


def as_volume(stack: Array) -> Array:
    return stack[:, None] if stack.ndim == 3 else stack


def without_thin_axes(stack: Array) -> Array:
    """A view without spatial axes of length 1, but with at least one."""
    single = tuple(axis for axis in range(1, stack.ndim) if stack.shape[axis] == 1)
    return stack.squeeze(single[: stack.ndim - 2])
