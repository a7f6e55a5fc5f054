"""The front door of writing."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._core.arrays import Array, as_numbers
from .._core.files import PathLike, replacing
from .._core.warnings import warn
from ._fitting import fitted_to, require_room
from ._formats import format_of_name
from ._image import ImageFile
from ._quantise import full_scale, nodata_for, quantise
from ._raster import Raster, as_axis_letters, plain_raster


def write(
    path: PathLike,
    data: ArrayLike,
    *,
    like: ImageFile | None = None,
    dtype: DTypeLike | None = None,
    axes: str | None = None,
) -> None:
    """Write an image in the format that the suffix names, replacing `path` only once complete.

    Parameters
    ----------
    path : str or path-like
        Ending in .tif, .tiff, .ome.tif, .png, .jpg, .jpeg, .bmp, .webp or .npy. Only JPEG is lossy.
    data : array
        NaN and masked entries are missing, and become the no-data value if there is one.
    like : ImageFile, optional
        The image that `data` was computed from. Its type, axes, spacing, tags, colour profile and
        alpha are written with `data`, which must have the shape of ``like.data``.
    dtype : dtype, optional
        The type to store; by default that of `like`, or else of `data`. Values are never rescaled:
        an integer type rounds and clips them.
    axes : str, optional
        Without `like`, the letters of the axes, as in `ImageFile`. By default the last two are rows
        and columns, unless the last has a length of 3 (RGB) or 4 (RGBA).

    Warns
    -----
    UserWarning
        With the share of values that were clipped, or the metadata that the format cannot hold.

    Raises
    ------
    ValueError
        If the format cannot hold the type, the shape or the alpha channel.

    Examples
    --------
    >>> import pathlib, tempfile, numpy as np, sparsesig as ss
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     first, second = pathlib.Path(folder, "a.tif"), pathlib.Path(folder, "b.tif")
    ...     ss.io.write(first, np.full((3, 8, 8), 1000, np.uint16), axes="TYX")
    ...     image = ss.io.read(first)
    ...     ss.io.write(second, image.data / 3, like=image)
    ...     ss.io.read(second)
    <ImageFile: 3x8x8 (TYX) uint16>
    """
    values = np.atleast_1d(as_numbers(data, "data"))
    missing = np.ma.getmask(data) if isinstance(data, np.ma.MaskedArray) else np.ma.nomask
    if like is None:
        letters = None if axes is None else as_axis_letters(axes, values.shape)
        source, alpha = plain_raster(values, letters), None
    else:
        _require_match(values, like, axes)
        source, alpha = like._raster, like.alpha
        if source.nodata is not None:
            missing = missing | (np.ma.getmask(like.data) & (values == source.nodata))
    stored = stored_dtype(path, source, dtype)
    nodata = nodata_for(source.nodata, stored)
    pixels = quantise(values, missing, stored, nodata)
    if alpha is not None:
        pixels = _with_alpha(pixels, alpha, source)
    kind = format_of_name(path)
    raster, lost = fitted_to(kind, replace(source, pixels=pixels, nodata=nodata))
    if lost:
        warn(f"{kind.name} cannot hold the image's {', '.join(lost)}")
    with replacing(path) as temporary:
        try:
            kind.write(temporary, raster)
        except ValueError as error:
            raise ValueError(f"cannot write {path}: {error}") from error
        except OSError as error:  # which would name the temporary file
            raise type(error)(f"cannot write {path}: {error.strerror or error}") from error


def stored_dtype(path: PathLike, source: Raster, dtype: DTypeLike | None) -> np.dtype[Any]:
    """The type to store `source` in, having checked that the format has room for it."""
    try:
        stored = np.dtype(source.pixels.dtype if dtype is None else dtype).newbyteorder("=")
    except TypeError:
        raise TypeError(f"dtype must be a NumPy type such as 'uint16', not {dtype!r}") from None
    if stored.kind not in "biufc":
        raise TypeError(f"dtype must be a type of numbers, not {stored}")
    require_room(path, format_of_name(path), source, stored)
    return stored


def _require_match(values: Array, like: ImageFile, axes: str | None) -> None:
    if not isinstance(like, ImageFile):
        raise TypeError(f"like must be what sparsesig.io.read returns, not {type(like).__name__}")
    if axes is not None:
        raise ValueError("axes cannot be given together with like, which has its own")
    if values.shape != like.data.shape:
        raise ValueError(f"data has shape {values.shape}, but like.data has {like.data.shape}")


def _with_alpha(pixels: Array, alpha: Array, source: Raster) -> Array:
    if alpha.dtype != pixels.dtype:  # opacity is a share of the type's range
        share = np.nan_to_num(alpha / full_scale(alpha.dtype)).clip(0, 1)
        alpha = quantise(share * full_scale(pixels.dtype), np.ma.nomask, pixels.dtype, None)
    axis = source.axes.index("S")
    if pixels.ndim == alpha.ndim:
        pixels = np.expand_dims(pixels, axis)
    assert source.alpha_index is not None
    return np.insert(pixels, source.alpha_index, alpha, axis)
