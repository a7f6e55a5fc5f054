"""`read`, which finds a file's format and calls its reader."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .._core.checks import as_integer
from .._core.files import PathLike
from ._formats import format_of_content
from ._image import ImageFile
from ._logs import warn
from ._raster import Raster, Request, TooLargeError, as_axis_letters, plain_raster

MAX_SAMPLES = 500_000_000


def read(
    path: PathLike,
    *,
    axes: str | None = None,
    series: int | None = None,
    max_samples: int = MAX_SAMPLES,
) -> ImageFile:
    """Read an image, a volume or a sound at its full bit depth, with what the file says about it.

    The formats are TIFF, PNG, JPEG, BMP, WebP, ``.npy``, WAV and FLAC; FITS, NIfTI, MRC, HDF5 and
    DICOM with the extra ``formats``; and Zarr with the extra ``dask``, which gives a lazy Dask
    array. The format is taken from the file's first bytes, whatever its name. Palettes are
    expanded, photographs are turned upright, and scaled integers become the values that they stand
    for.

    Parameters
    ----------
    path : str or path-like
        A file, the folder of a Zarr store or of a DICOM series, or a dataset in an HDF5 file, as
        in "scan.h5/entry/raw".
    axes : str, optional
        What the axes are, such as "ZYX", if the file does not say or is wrong. The letters are
        those of `ImageFile`, and an alpha channel lies along S.
    series : int, optional
        Which image of a TIFF or FITS file that holds several, from 0. By default the first that
        the file holds, with a warning if it holds more. Of several DICOM series, one must be named.
    max_samples : int
        A file whose header announces more values than this, over all channels and planes, is
        refused before any is decoded. For Zarr, this limits one chunk. A longer sound is read as a
        Dask array.

    Returns
    -------
    ImageFile
        The pixels as ``data``, and what the file says about them.

    Raises
    ------
    ValueError
        If the file is damaged, too large or of another format. The message starts with `path`.
    OSError
        If the file cannot be opened.
    ImportError
        If the format needs an extra that is not installed.

    Examples
    --------
    >>> import pathlib, skimage.data, sparsesig as ss
    >>> image = ss.io.read(pathlib.Path(skimage.data.__file__).with_name("camera.png"))
    >>> image.data.shape, image.axes, image.data.dtype.name
    ((512, 512), 'YX', 'uint8')
    """
    request = Request(
        as_integer(max_samples, "max_samples"),
        None if series is None else as_integer(series, "series", at_least=0),
        axes.upper() if isinstance(axes, str) else "",
    )
    file, kind = Path(path), format_of_content(path)
    try:
        raster = kind.read(file, request)
    except TooLargeError as error:
        raise ValueError(f"{path} {error}") from None
    except (MemoryError, ImportError):
        raise
    except Exception as error:  # decoders meet damage with every kind of error
        cause = str(error) or type(error).__name__
        raise ValueError(f"{path} cannot be read as {kind.name}: {cause}") from error
    if raster.pixels.size == 0:
        raise ValueError(f"{path} holds no pixels: its shape is {raster.pixels.shape}")
    raster = replace(raster, format=kind.name, files=raster.files or (file.resolve(),))
    if series is None and raster.n_alternatives:
        count = raster.n_alternatives + 1
        warn(f"{path} holds {count} images, and only the first was read: set series")
    elif series is not None and series >= raster.n_series:
        raise ValueError(f"{path} has no series {series}: it holds {raster.n_series}")
    return ImageFile(raster if axes is None else _relabelled(raster, axes))


def _relabelled(raster: Raster, letters: str) -> Raster:
    axes = as_axis_letters(letters, raster.pixels.shape)
    if axes.find("S") == raster.axes.find("S"):
        return replace(raster, axes=axes)
    plain = plain_raster(raster.pixels, axes)
    if raster.valid is not None:
        valid: Any = np.broadcast_to(raster.valid, raster.pixels.shape)
        samples = tuple(axis for axis, letter in enumerate(axes) if letter == "S")
        raster = replace(raster, valid=valid.any(axis=samples, keepdims=True))
    return replace(
        raster, axes=axes, colour=plain.colour, alpha_index=plain.alpha_index, premultiplied=False
    )
