"""An image that was read from a file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._chunks import by_chunk
from .._core.arrays import Array
from .._core.immutable import Immutable
from ._raster import Raster


class ImageFile(Immutable):
    """What `read` returns: the pixels to work on, and all that `write` needs to put them back.

    Attributes
    ----------
    data : ndarray
        In the file's own type, without alpha. It is a masked array if the file names a no-data
        value other than NaN, and a Dask array if it comes from Zarr.
    axes : str
        A letter for each axis of `data`: T time, Z depth, Y rows, X columns, C channels and
        S the samples of a pixel, such as red, green and blue. Q and I are axes that the file does
        not explain.
    alpha : ndarray or None
        Shaped like `data` without the axis S.
    colour : str
        "grey", "rgb", "cmyk", or the name of another TIFF photometric interpretation.
    spacing : dict
        The distance between pixels in micrometres, for those of X, Y and Z that the file gives.
    nodata : float or None
        The value that marks missing pixels.
    profile : bytes or None
        The ICC colour profile.
    n_series : int
        How many separate images the file holds.

    Examples
    --------
    >>> import pathlib, skimage.data, sparsesig as ss
    >>> image = ss.io.read(pathlib.Path(skimage.data.__file__).with_name("logo.png"))
    >>> image
    <ImageFile: 500x500x3 (YXS) uint8, rgb, alpha>
    >>> image.channel_axis, image.alpha.shape
    (2, (500, 500))
    """

    def __init__(self, raster: Raster) -> None:
        self._raster = raster
        data, axes, alpha = raster.pixels, raster.axes, None
        if raster.alpha_index is not None:
            axis = axes.index("S")
            alpha = np.take(data, raster.alpha_index, axis)
            data = np.delete(data, raster.alpha_index, axis)
            if data.shape[axis] == 1:
                data, axes = data.squeeze(axis), axes.replace("S", "")
        if raster.nodata is not None and not np.isnan(raster.nodata):
            data = by_chunk(_masked, data, raster.nodata)
        self.data: Array = data
        self.axes: str = axes
        self.alpha: Array | None = alpha
        self.colour: str = raster.colour
        self.spacing: Mapping[str, float] = dict(raster.spacing)
        self.nodata: float | None = raster.nodata
        self.profile: bytes | None = raster.profile
        self.n_series: int = raster.n_series

    @property
    def channel_axis(self) -> int | None:
        """The axis S of `data`, or else C, to pass to a task."""
        return next((self.axes.index(letter) for letter in "SC" if letter in self.axes), None)

    def __repr__(self) -> str:
        return f"<ImageFile: {self._summary()}>"

    def _summary(self) -> str:
        parts: list[Any] = [
            f"{'x'.join(map(str, self.data.shape))} ({self.axes}) {self.data.dtype}",
            self.colour != "grey" and self.colour,
            self.alpha is not None and "alpha",
            self.nodata is not None and f"no-data {self.nodata:g}",
        ]
        return ", ".join(filter(None, parts))


def _masked(data: Array, nodata: float) -> Array:
    return np.ma.masked_array(data, data == nodata)
