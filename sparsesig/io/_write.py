"""The front door of writing."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._blocks import checked_lazy, in_memory, is_lazy
from .._core.arrays import Array, as_numbers
from .._core.files import PathLike, replacing
from ._fitting import fitted_to, require_room
from ._formats import ZARR, format_of_name
from ._image import ImageFile
from ._quantise import Losses, full_scale, nodata_for, quantise
from ._raster import Raster, as_axis_letters, plain_raster
from ._zarr import write_zarr


def write(
    path: PathLike,
    data: ArrayLike,
    *,
    like: ImageFile | None = None,
    dtype: DTypeLike | None = None,
    axes: str | None = None,
    progress: bool = False,
) -> None:
    """Write an image in the format that the suffix names, replacing `path` only once complete.

    Parameters
    ----------
    path : str or path-like
        Ending in .tif, .tiff, .ome.tif, .ome.tiff, .png, .jpg, .jpeg, .bmp, .webp, .npy or .zarr.
        Only JPEG is lossy.
    data : array_like
        NaN and masked entries are missing, and become the no-data value if there is one. A Dask
        array is computed: chunk by chunk into Zarr, and whole for the other formats.
    like : ImageFile, optional
        The image that `data` was computed from. Its type, axes, spacing, tags, colour profile and
        alpha are written with `data`, which must have the shape of ``like.data``.
    dtype : dtype, optional
        The type to store; by default that of `like`, or else of `data`. Values are never rescaled:
        an integer type rounds and clips them.
    axes : str, optional
        Without `like`, the letters of the axes, as in `ImageFile`. By default the last two are rows
        and columns, unless the last has a length of 3 (RGB) or 4 (RGBA).
    progress : bool
        Show a bar while a Dask array is computed.

    Warns
    -----
    UserWarning
        With the share of values that were clipped, or the metadata that the format cannot hold;
        or if values between 0 and 1 were rounded to a black picture. Slight clipping, of under 0.1%
        of the values and none far out of range, is only logged.

    Raises
    ------
    ValueError
        If the format cannot hold the type, the shape or the alpha channel.
    OSError
        If the file cannot be written. An earlier one stays as it was.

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
    kind = format_of_name(path)
    values = _as_values(data)
    if like is None:
        letters = None if axes is None else as_axis_letters(axes, values.shape)
        source = plain_raster(values, letters)
    else:
        _require_match(values, like, axes)
        source = like._raster
    stored = stored_dtype(path, source, dtype)
    nodata = nodata_for(source.nodata, stored)
    alpha = None if like is None else like.alpha
    holes = None if like is None or source.nodata is None else like.data
    encode = partial(_encoded, replace(source, pixels=np.empty(0)), stored)
    if kind is ZARR:
        raster = fitted_to(kind, replace(source, nodata=nodata))
        write_zarr(path, raster, stored, encode, [values, holes, alpha], progress).report(stored)
        return
    pixels, losses = encode(*(in_memory(part, progress) for part in (values, holes, alpha)))
    losses.report(stored)
    raster = fitted_to(kind, replace(source, pixels=pixels, nodata=nodata))
    assert kind.write is not None
    with replacing(path) as temporary:
        try:
            kind.write(temporary, raster)
        except ValueError as error:
            raise ValueError(f"cannot write {path}: {error}") from error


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


def _as_values(data: Any) -> Any:
    if is_lazy(data):
        return checked_lazy(data, "data")
    values = np.atleast_1d(as_numbers(data, "data"))
    return np.ma.masked_array(values, np.ma.getmask(data)) if np.ma.isMaskedArray(data) else values


def _encoded(
    source: Raster, stored: np.dtype[Any], data: Array, holes: Array | None, alpha: Array | None
) -> tuple[Array, Losses]:
    """The pixels to store, for a whole image or a chunk. `holes` is masked where no data was."""
    values, missing = np.ma.getdata(data), np.ma.getmask(data)
    if holes is not None:
        missing = missing | (np.ma.getmask(holes) & (values == source.nodata))
    pixels, losses = quantise(values, missing, stored, nodata_for(source.nodata, stored))
    return pixels if alpha is None else _with_alpha(pixels, alpha, source), losses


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
        alpha, _ = quantise(share * full_scale(pixels.dtype), np.ma.nomask, pixels.dtype, None)
    axis = source.axes.index("S")
    if pixels.ndim < len(source.axes):
        pixels = np.expand_dims(pixels, axis)
    assert source.alpha_index is not None
    return np.insert(pixels, source.alpha_index, alpha, axis)
