"""`write`, which converts the values, fits them to a format and calls its writer."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._blocks import checked_lazy, in_memory, is_lazy
from .._core.arrays import Array, as_numbers, with_numpy_mask
from .._core.checks import as_integer
from .._core.files import PathLike, replacing
from .._core.progress import progress_bar
from ._fitting import fitted_to, require_room
from ._formats import HDF5, ZARR, format_of_name
from ._hdf5.write import require_place_for_dataset, write_hdf5
from ._image import ImageFile
from ._libraries import import_library
from ._packing import Packing
from ._quantise import Losses, full_scale, nodata_for, quantise
from ._raster import Raster, as_axis_letters, plain_raster
from ._sound import write_sound
from ._zarr.arrays import becomes_ome, write_zarr
from ._zarr.ome import ome_names
from ._zarr.stores import require_replaceable

_STRETCH = 1 << 23  # frames of a lazy sound that are computed at once
_OME_ZARR = ZARR._replace(name="OME-Zarr", arranged=lambda raster, _: ome_names(raster.axes))


def write(
    path: PathLike,
    data: ArrayLike,
    *,
    like: ImageFile | None = None,
    dtype: DTypeLike | None = None,
    axes: str | None = None,
    sample_rate: int | None = None,
    history: str = "",
    progress: bool = False,
) -> None:
    """Write an image in the format that the suffix names, replacing `path` only once complete.

    Parameters
    ----------
    path : str or path-like
        Ending in .tif, .ome.tif, .png, .jpg, .bmp, .webp, .npy, .zarr, .ome.zarr, .fits, .nii,
        .nii.gz, .mrc, .h5, .wav, .flac or a variant of these; or a dataset in an HDF5 file, as in
        "scan.h5/clean", whose other contents stay. Only JPEG is lossy.
    data : array_like
        NaN and masked entries are missing, and become the no-data value if there is one. A Dask
        array is computed: chunk by chunk into Zarr, WAV and FLAC, and whole for the other formats.
    like : ImageFile, optional
        The image that `data` was computed from. Its type, axes, spacing, tags, colour profile and
        alpha are written with `data`, which must have the shape of ``like.data``.
    dtype : dtype, optional
        The type to store; by default that of `like`, or else of `data`. Values are never rescaled:
        an integer type rounds and clips them.
    axes : str, optional
        Without `like`, the letters of the axes, as in `ImageFile`. By default the last two are rows
        and columns, unless the last has a length of 3 (RGB) or 4 (RGBA).
    sample_rate : int, optional
        The samples in a second, for WAV and FLAC. By default that of `like`.
    history : str
        What made `data`, such as ``plan.methods()``. It is added to the format's own record, such
        as FITS's HISTORY. BMP and ``.npy`` have none.
    progress : bool
        Show a bar while a Dask array is computed.

    Warns
    -----
    FileWarning
        With the share of values that were clipped, or the metadata that the format cannot hold;
        or if values between 0 and 1 were rounded to a black picture. Slight clipping, of under 0.1%
        of the values and none far out of range, is only logged.

    Raises
    ------
    ValueError
        If the format cannot hold the type, the shape or the alpha channel; or if `path` is the
        file of `like` and holds more than that image.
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
    if sample_rate is not None:
        source = replace(source, sample_rate=as_integer(sample_rate, "sample_rate"))
    if not isinstance(history, str):
        raise TypeError(f"history must be text, not {type(history).__name__}")
    stored = stored_dtype(path, source, dtype)
    is_alike = dtype is None and kind.name == source.format and not becomes_ome(path, source)
    packing = source.packing if is_alike and source.native is not None else None
    nodata = packing.blank if packing else nodata_for(source.nodata, stored)
    stored = packing.dtype if packing else stored
    has_holes = source.nodata is not None or source.valid is not None
    parts = [values, like.data if like and has_holes else None, like.alpha if like else None]
    encode = partial(_encoded, stored, nodata, packing, source.alpha_index)
    # Every format's record takes printable ASCII.
    text = " ".join(history.split()).encode("ascii", "backslashreplace").decode()
    text = "".join(filter(str.isprintable, text))
    source = replace(source, nodata=nodata, packing=packing, history=text)
    if kind is ZARR:
        write_zarr(path, fitted_to(kind, source), stored, encode, parts, progress).report(stored)
        return
    is_signal = source.axes in ("X", "XC") and not has_holes and stored.kind != "b"
    if kind.write is write_sound and is_lazy(values) and is_signal:
        blank = np.broadcast_to(np.zeros((), stored), values.shape)
        blocks = _stretches(values, partial(encode, source.axes), stored, progress)
        _write_file(
            path,
            partial(write_sound, blocks=blocks),
            fitted_to(kind, replace(source, pixels=blank)),
        )
        return
    values, holes, alpha = (in_memory(part, progress) for part in parts)
    if source.valid is not None and "mask" in kind.holds:
        values, valid = _with_mask_apart(values, holes, source)
        source, holes = replace(source, valid=valid), None
    pixels, losses = encode(source.axes, values, holes, alpha)
    losses.report(stored)
    raster = fitted_to(kind, replace(source, pixels=pixels))
    if kind.write is None:
        write_hdf5(path, raster)
    else:
        _write_file(path, kind.write, raster)


def _write_file(path: PathLike, writer: Callable[[Path, Raster], None], raster: Raster) -> None:
    with replacing(path) as temporary:
        try:
            writer(temporary, raster)
        except ValueError as error:
            raise ValueError(f"cannot write {path}: {error}") from error


def _stretches(
    values: Any, encode: Callable[..., tuple[Array, Losses]], stored: np.dtype[Any], progress: bool
) -> Iterator[Array]:
    starts, losses = range(0, len(values), _STRETCH), []
    with progress_bar(progress, "write", len(starts), "stretch") as bar:
        for start in starts:
            block, lost = encode(in_memory(values[start : start + _STRETCH]), None, None)
            losses.append(lost)
            yield block
            bar.update()
    Losses.total(losses).report(stored)


def is_streamed(path: PathLike) -> bool:
    """Whether a Dask array is written there without being held whole."""
    return (kind := format_of_name(path)) is ZARR or kind.write is write_sound


def stored_dtype(path: PathLike, source: Raster, dtype: DTypeLike | None) -> np.dtype[Any]:
    """The type to store `source` in, having checked that `path` can take it and loses nothing."""
    try:
        stored = np.dtype(source.pixels.dtype if dtype is None else dtype).newbyteorder("=")
    except TypeError:
        raise TypeError(f"dtype must be a NumPy type such as 'uint16', not {dtype!r}") from None
    if stored.kind not in "biufc":
        raise TypeError(f"dtype must be a type of numbers, not {stored}")
    kind = format_of_name(path)
    if kind.library is not None:
        import_library(kind.library, kind.name)
    is_ome_zarr = kind is ZARR and becomes_ome(path, source)
    require_room(path, _OME_ZARR if is_ome_zarr else kind, source, stored)
    is_carried = kind.name == source.format == "FITS"  # its writer copies the rest
    at_stake = (
        source.files if source.left_behind and not is_carried and os.path.exists(path) else ()
    )
    if any(file.exists() and file.samefile(path) for file in at_stake):
        raise ValueError(f"cannot write {path}: replacing it would lose {source.left_behind}")
    if kind is ZARR:
        require_replaceable(path)
    elif kind is HDF5:
        require_place_for_dataset(path, source)
    return stored


def _as_values(data: Any) -> Any:
    if is_lazy(data):
        return checked_lazy(data, "data")
    values = np.atleast_1d(as_numbers(data := with_numpy_mask(data), "data"))
    return np.ma.masked_array(values, np.ma.getmask(data)) if np.ma.isMaskedArray(data) else values


def _encoded(
    stored: np.dtype[Any],
    nodata: float | None,
    packing: Packing | None,
    alpha_index: int | None,
    axes: str,
    data: Array,
    holes: Array | None,
    alpha: Array | None,
) -> tuple[Array, Losses]:
    """The pixels to store, for a whole image or a chunk."""
    values = packing.steps(np.ma.getdata(data)) if packing else np.ma.getdata(data)
    pixels, losses = quantise(values, _missing(data, holes), stored, nodata)
    if packing:
        losses = losses._replace(flattened=0)
    if alpha is None or alpha_index is None:
        return pixels, losses
    return _with_alpha(pixels, alpha, axes, alpha_index), losses


def _missing(data: Array, holes: Array | None) -> Any:
    """Masked entries, and those that were masked in the image `holes` and are still the same."""
    if holes is None:
        return np.ma.getmask(data)
    is_same = np.ma.getdata(data) == np.ma.getdata(holes)
    return np.ma.getmask(data) | (np.ma.getmask(holes) & is_same)


def _with_mask_apart(data: Array, holes: Array, source: Raster) -> tuple[Array, Array]:
    """The values to store, and which pixels are valid. The others keep what they held."""
    assert source.valid is not None
    values, before = np.ma.getdata(data), np.ma.getdata(holes)
    missing = _missing(data, holes) | np.isnan(values)
    has_samples = "S" in source.axes and values.ndim == len(source.axes)
    hidden = missing.all(source.axes.index("S"), keepdims=True) if has_samples else missing
    if source.nodata is None:
        values, missing = np.where(hidden, before, values), missing & ~hidden
    return np.ma.masked_array(values, missing), ~hidden.reshape(source.valid.shape)


def _require_match(values: Array, like: ImageFile, axes: str | None) -> None:
    if not isinstance(like, ImageFile):
        raise TypeError(f"like must be what sparsesig.io.read returns, not {type(like).__name__}")
    if axes is not None:
        raise ValueError("axes cannot be given together with like, which has its own")
    if values.shape != like.data.shape:
        raise ValueError(f"data has shape {values.shape}, but like.data has {like.data.shape}")


def _with_alpha(pixels: Array, alpha: Array, axes: str, index: int) -> Array:
    if alpha.dtype.kind in "fc" and pixels.dtype.kind in "fc":
        alpha = alpha.astype(pixels.dtype)
    elif alpha.dtype != pixels.dtype:  # opacity is a share of the type's range
        share = np.nan_to_num(alpha / full_scale(alpha.dtype)).clip(0, 1)
        alpha, _ = quantise(share * full_scale(pixels.dtype), np.ma.nomask, pixels.dtype, None)
    axis = axes.index("S")
    if pixels.ndim < len(axes):
        pixels = np.expand_dims(pixels, axis)
    return np.insert(pixels, index, alpha, axis)
