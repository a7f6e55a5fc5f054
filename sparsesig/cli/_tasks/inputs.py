"""Read the files that a command names: images, and the PSFs and masks that serve them all."""

import argparse
import logging
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from ... import io
from ..._blocks import by_chunk
from ..._core.arrays import Array, Shape
from ...io._internal import MAX_SAMPLES, Request, format_of_content, raster_of, summary_of
from .._running.console import reporting

_logger = logging.getLogger(__name__)

_LONG_SOUND = 1 << 25  # samples, past which it is read and written in stretches
_COARSEST_RESOLUTION = 5.0  # in micrometres; a larger one is for print, like 300 dpi


def read_input(path: Path, options: argparse.Namespace) -> io.ImageFile:
    limit = options.max_samples or MAX_SAMPLES
    if find_spec("dask") and format_of_content(path).name in ("WAV", "FLAC"):
        limit = min(limit, _LONG_SOUND)
    image = io.read(path, axes=options.axes, series=options.series, max_samples=limit)
    _logger.info("read %s", summary_of(image))
    return image


def spacing_of(image: io.ImageFile, axes: str) -> list[float] | None:
    """In micrometres along these axes, if an instrument calibrated the file."""
    if not set(axes) <= set(image.spacing):
        return None
    sizes = [image.spacing[axis] for axis in axes]
    if raster_of(image).is_print_size and sizes[-1] > _COARSEST_RESOLUTION:
        return None
    _logger.info("pixels are %s micrometres", " x ".join(f"{size:.4g}" for size in sizes))
    return sizes


def require_memory(shape: Shape, options: argparse.Namespace) -> None:
    """Refuse to hold an array past --max-samples, which does not limit a lazy input."""
    Request(options.max_samples or MAX_SAMPLES, None).admit(shape)


def read_companion(path: Path, options: argparse.Namespace) -> io.ImageFile:
    """Read a file that serves all inputs, such as a PSF or a mask."""
    with reporting(path, options.quiet):
        return io.read(path, max_samples=options.max_samples or MAX_SAMPLES)


def read_psf(options: argparse.Namespace) -> Array:
    """The file of --psf, which must have one channel."""
    stack, _ = read_psfs(options.psf, options)
    if len(stack) > 1:
        raise ValueError(f"--psf {options.psf} must have one channel, not {len(stack)}")
    return np.asarray(stack[0])


def read_psfs(path: Path, options: argparse.Namespace) -> tuple[Array, dict[str, float]]:
    """A stack of (channels, *spatial) and its spacing. Grey saved as RGB counts as one channel."""
    psf = read_companion(path, options)
    require_memory(psf.data.shape, options)
    values, axis = np.asarray(psf.data), psf.channel_axis
    stack = values[None] if axis is None else np.moveaxis(values, axis, 0)
    return stack[:1] if (stack == stack[0]).all() else stack, dict(psf.spacing)


def read_mask(path: Path, options: argparse.Namespace) -> Array:
    """True where the file shows any colour but black."""
    image = read_companion(path, options)
    # A mask's no-data value is a value like any other.
    values = by_chunk(np.ma.getdata, image.data)
    # JPEG leaves ripples in the black around every mark.
    mask = values > values.max() / 2 if format_of_content(path).name == "JPEG" else values != 0
    if "S" in image.axes:
        mask = mask.any(axis=image.axes.index("S"))
    return mask if image.alpha is None else mask & (image.alpha != 0)
