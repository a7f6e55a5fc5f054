"""Tasks work on arrays of shape (channels, *spatial). This converts to that form and back."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, Shape
from .checks import as_axis
from .findings import report
from .warnings import InputWarning

_MANY_CHANNELS = 64


class Layout(NamedTuple):
    """Where an array kept its channels. The parts of a complex array count as channels."""

    channel_axis: int | None
    is_complex: bool

    def to_channels(self, array: Array) -> Array:
        """A view, unless the array is complex."""
        stack = (
            array[None] if self.channel_axis is None else np.moveaxis(array, self.channel_axis, 0)
        )
        return np.concatenate([stack.real, stack.imag]) if self.is_complex else stack

    def with_channels(self, box: tuple[slice, ...], shape: Shape = ()) -> tuple[slice, ...]:
        """A box of the other axes, with all the channels of an array, which may have this shape."""
        if (axis := self.channel_axis) is None or len(box) < axis:
            return box
        return (*box[:axis], slice(0, shape[axis]) if shape else slice(None), *box[axis:])

    def from_channels(self, stack: Array) -> Array:
        if self.is_complex:
            real, imaginary = np.split(stack, 2)
            stack = real + 1j * imaginary
        array = stack[0] if self.channel_axis is None else np.moveaxis(stack, 0, self.channel_axis)
        return np.ascontiguousarray(array)


def layout_of(array: Array, channel_axis: int | None, name: str) -> Layout:
    """Check that `array` is a signal, an image or a volume, with or without channels."""
    if channel_axis is not None:
        channel_axis = as_axis(channel_axis, array.ndim, "channel_axis")
        if advice := _advice_on_channels(array.shape, channel_axis):
            _report_axes(name, array.shape, f"{array.shape[channel_axis]} channels", advice)
    elif array.ndim == 3 and array.shape[-1] in (3, 4):
        _report_axes(name, array.shape, "a volume", "pass channel_axis=-1 if it is a colour image")
    if not 1 <= array.ndim - (channel_axis is not None) <= 3:
        raise ValueError(
            f"{name} has shape {array.shape}, but must have 1, 2 or 3 axes besides channel_axis"
        )
    return Layout(channel_axis, array.dtype.kind == "c")


def _report_axes(name: str, shape: Shape, meaning: str, advice: str) -> None:
    seen, done = f"{name} has shape {shape}", f"it is treated as {meaning}"
    report("axes", seen, done, advice=advice, warning=InputWarning)


def _advice_on_channels(shape: Shape, channel_axis: int) -> str | None:
    """What to do if `channel_axis` seems to name an axis of space."""
    if shape[channel_axis] < _MANY_CHANNELS:
        return None
    if len(shape) == 3 and channel_axis < 2 and shape[-1] in (3, 4):
        return "pass channel_axis=-1 if it is a colour image"
    if len(shape) == 2 and max(shape) <= 4 * min(shape):
        return "leave out channel_axis if it is a grey image"
    return None


def channel_basis(stack: Array) -> Array:
    """Rows are the principal components of the image's detail, strongest first."""
    if len(stack) == 1:
        return np.ones((1, 1))
    along = 1 + int(np.argmax(stack.shape[1:]))
    lines = np.moveaxis(stack, along, -1).reshape(len(stack), -1, stack.shape[along])
    detail = np.diff(lines[:, :: 1 + lines[0].size // 100_000].astype(float), axis=-1)
    detail = np.nan_to_num(detail).reshape(len(stack), -1)
    return np.linalg.eigh(np.einsum("ik,jk->ij", detail, detail))[1].T[::-1]


def mix_channels(matrix: Array, stack: Array) -> Array:
    return stack if len(stack) == 1 else np.einsum("ij,j...->i...", matrix.astype("f4"), stack)


def in_any_channel(masks: Array) -> Array:
    return np.asarray(masks.any(axis=0))


def like_input(result: Array, data: ArrayLike) -> Array:
    """`result`, masked where `data` is."""
    if isinstance(data, np.ma.MaskedArray):
        return np.ma.masked_array(result, np.ma.getmaskarray(data).copy())
    return result
