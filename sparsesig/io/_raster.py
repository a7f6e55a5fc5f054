"""What every format's reader returns and every writer takes."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array, Shape
from .._core.imaging.samples import thinned
from ._packing import Packing

_ALPHA_SAMPLES = 1 << 16
_NAMED = "TZCYXS"  # every other axis is Q
_LETTERS = {name: name[0].upper() for name in ("t", "z", "c", "y", "x", "s", "time", "channel")}
_LETTERS |= {"band": "C", "lat": "Y", "latitude": "Y", "lon": "X", "longitude": "X"}


@dataclass(frozen=True, eq=False)
class Raster:
    """Pixels as they are stored, alpha included, and what the file says about them."""

    pixels: Array
    axes: str
    colour: str = "grey"  # or "rgb", "cmyk", or the name of another TIFF photometric
    alpha_index: int | None = None  # along the axis S
    premultiplied: bool = False
    spacing: Mapping[str, float] = field(default_factory=dict)  # in micrometres
    is_print_size: bool = False  # the spacing comes from a resolution, which may be made up
    affine: Array | None = None  # from (column, row, slice) to millimetres, as in NIfTI
    nodata: float | None = None
    valid: Array | None = None  # a mask that is stored apart, with a length of 1 along S
    packing: Packing | None = None  # how the file stored `pixels` as integers
    sample_rate: int | None = None
    profile: bytes | None = None
    exif: bytes | None = None
    orientation: int = 1  # as in TIFF: how a viewer should turn the pixels
    geo_tags: tuple[Any, ...] = ()
    n_series: int = 1
    n_alternatives: int = 0  # the other series that have planes in this very file
    files: tuple[Path, ...] = ()  # the files that it was read from
    left_behind: str = ""  # what else they hold, which writing over one of them would lose
    own_metadata: tuple[str, ...] = ()  # what is worth a warning if `native` is lost
    format: str = ""  # the name of their format
    native: Any = None  # the rest, which only that format understands
    enlargement: int = 1  # of rows and columns, since `native` was read
    history: str = ""  # what made it, for the writer to add to what `native` has

    @property
    def factors(self) -> list[int]:
        """The enlargement of each axis, from the last to the first, without the samples."""
        return [self.enlargement if a in "YX" else 1 for a in reversed(self.axes) if a != "S"]

    @property
    def n_samples(self) -> int:
        return self.pixels.shape[self.axes.index("S")] if "S" in self.axes else 1

    def per_length(self, micrometres: float) -> tuple[float, float] | None:
        """How many pixels span a length, across and down."""
        if "X" not in self.spacing or "Y" not in self.spacing:
            return None
        return micrometres / self.spacing["X"], micrometres / self.spacing["Y"]


class TooLargeError(ValueError):
    """A file's header announces more than the reader may take."""


class Request(NamedTuple):
    """What the caller of a reader asks for."""

    max_samples: int
    series: int | None = None
    axes: str = ""  # if the caller names them

    def admit(self, shape: Shape) -> None:
        if (count := math.prod(shape)) > self.max_samples:
            raise TooLargeError(
                f"holds {count:,} samples ({'x'.join(map(str, shape))}), past the limit of "
                f"{self.max_samples:,}: raise max_samples to read it"
            )


def plain_raster(pixels: Array, axes: str | None = None) -> Raster:
    """Read a bare array in the usual way: a last axis of 3 is RGB, and one of 4 is RGBA."""
    if axes is None:
        last = "YXS" if pixels.ndim > 2 and pixels.shape[-1] in (3, 4) else "YX"[-pixels.ndim :]
        axes = last.rjust(pixels.ndim, "Q")
    samples = pixels.shape[axes.index("S")] if "S" in axes else 1
    colour = "rgb" if samples in (3, 4) else "grey"
    return Raster(pixels, axes, colour, samples - 1 if samples in (2, 4) else None)


def unlabelled_raster(pixels: Array) -> Raster:
    """`plain_raster` of an array that was read, except that a fourth band of data is no alpha."""
    raster = plain_raster(pixels)
    if raster.alpha_index is None or pixels.dtype.kind not in "fc":
        return raster
    last = thinned(pixels[..., -1], _ALPHA_SAMPLES)
    if not last.size or (pixels.dtype.kind == "f" and last.min() >= 0 and last.max() <= 1):
        return raster
    # An opacity on another scale, such as 0 to 255, is still mostly full or nothing.
    is_opacity = np.mean((last == last.max()) | (last == 0)) > 0.5
    return raster if is_opacity else plain_raster(pixels, raster.axes.replace("S", "C"))


def in_this_byte_order(pixels: Array) -> Array:
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


def in_order(raster: Raster, order: str) -> Raster:
    """With its axes sorted as their letters are in `order`."""
    axes = known_letters(raster.axes)
    moved = sorted_axes(raster.pixels, axes, order)
    return replace(raster, pixels=moved, axes="".join(sorted(axes, key=order.index)))


def sorted_axes(array: Array, axes: str, order: str) -> Array:
    return array.transpose(sorted(range(len(axes)), key=lambda axis: order.index(axes[axis])))


def axes_named(names: Iterable[Any] | None) -> str | None:
    """The letters for the names of an array's dimensions, if they describe an image."""
    letters = "".join(_LETTERS.get(str(name).lower(), "Q") for name in names or ())
    return letters if _are_valid(letters) else None


def names_of_axes(axes: str) -> list[str]:
    return [f"q{index}" if letter == "Q" else letter.lower() for index, letter in enumerate(axes)]


def known_letters(axes: str) -> str:
    """The axes with Q for each of tifffile's further letters, which mean nothing to a task."""
    return "".join(letter if letter in _NAMED else "Q" for letter in axes)


def _are_valid(axes: str) -> bool:
    return "X" in axes and all(axes.count(letter) < 2 for letter in _NAMED)


def as_axis_letters(value: Any, shape: Shape) -> str:
    if not isinstance(value, str):
        raise TypeError(f"axes must be a string such as 'TYX', not {type(value).__name__}")
    axes = value.upper()
    if len(axes) != len(shape) or not set(axes) <= {*_NAMED, "Q"}:
        raise ValueError(
            f"axes must be one of the letters T, Z, C, Y, X, S and Q for each axis of shape "
            f"{shape}, not {value!r}"
        )
    if not _are_valid(axes):
        raise ValueError(f"axes must include X and repeat no letter but Q, not {value!r}")
    return axes


def finer_grid(factors: list[int]) -> Array:
    """The affine map from the indices of three enlarged axes to those of the coarse ones."""
    steps = 1 / np.array([*factors, 1, 1][:3])
    matrix = np.diag([*steps, 1])
    matrix[:3, 3] = (steps - 1) / 2
    return matrix


def spacing_from(counts: Any, micrometres: float) -> dict[str, float]:
    """The spacing of pixels of which `counts`, across and down, span a length."""
    pairs = zip("XY", map(float, counts), strict=False)
    return {axis: micrometres / count for axis, count in pairs if 0 < count < math.inf}
