"""A coarser grid, as a camera's pixels or a resizing program make it."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, sparse

from .._core.arrays import Array, Shape, real_dtype
from .._core.checks import Axes, ShapeLike, as_axes, as_choice, as_integer, as_shape
from ._base import Operator
from ._blur import Blur
from ._fourier import DCT
from ._spectrum import Spectrum


def _cubic(distances: Array) -> Array:
    near, far = (1.5 * distances - 2.5) * distances**2 + 1, (2 - distances) ** 2 * (1 - distances)
    return np.where(distances < 1, near, far / 2)


# How far each filter reaches, in coarse pixels, and its shape.
KERNELS: dict[str, tuple[float, Callable[[Array], Array]]] = {
    "point": (0.0, np.ones_like),
    "box": (0.5, np.ones_like),
    "linear": (1.0, lambda distances: 1 - distances),
    "cubic": (2.0, _cubic),
    "lanczos": (3.0, lambda distances: np.sinc(distances) * np.sinc(distances / 3)),
}


class Downsample(Operator):
    """Weighted means on a grid that is `factor` times coarser.

    The two grids cover the same area, so a coarse pixel is centred on its block of fine ones.
    Beyond the edge, the array is reflected.

    Parameters
    ----------
    shape : int or tuple of int
        Of the fine array. Each of `axes` must be a multiple of its factor.
    factor : int, or one int for each of `axes`
    kernel : {"box", "linear", "cubic", "lanczos", "point"}
        "box" takes the mean of each block, as a sensor does. The others are the antialiasing
        filters of Pillow's ``BILINEAR``, ``BICUBIC`` and ``LANCZOS``. "point" takes the middle of
        each block, which aliases.
    psf : array, optional
        A blur on the fine grid that comes first, as for `Blur`.
    axes : int or tuple of int, optional
        The axes to shrink, which `psf` spans; all by default.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.operators.Downsample(6, 2)([1.0, 3.0, 0.0, 0.0, 4.0, 5.0])
    array([2. , 0. , 4.5])
    """

    def __init__(
        self,
        shape: ShapeLike,
        factor: int | Sequence[int],
        *,
        kernel: str = "box",
        psf: ArrayLike | None = None,
        axes: Axes = None,
    ) -> None:
        self.in_shape = as_shape(shape)
        self.axes = as_axes(axes, len(self.in_shape))
        self.factors = as_factors(factor, len(self.axes))
        self.kernel = as_choice(kernel, "kernel", KERNELS)
        steps = dict(zip(self.axes, self.factors, strict=True))
        if any(self.in_shape[axis] % step for axis, step in steps.items()):
            raise ValueError(
                f"shape {self.in_shape} is no multiple of factor {factor} along axes {self.axes}: "
                "crop it, or name the axes to shrink with axes="
            )
        self.out_shape = tuple(n // steps.get(axis, 1) for axis, n in enumerate(self.in_shape))
        self._blur = None if psf is None else Blur(self.in_shape, psf, axes=self.axes)
        self._taps = [_taps(self.kernel, step) for step in self.factors]
        # The first axis goes first: it is the cheapest to filter, and leaves less for the others.
        self._matrices = {
            axis: _matrix(taps, self.in_shape[axis], step)
            for axis, step, taps in sorted(zip(self.axes, self.factors, self._taps, strict=True))
        }

    def _forward(self, x: Array) -> Array:
        x = x if self._blur is None else self._blur._forward(x)
        for axis, matrix in self._matrices.items():
            x = _along(axis, matrix, x)
        return np.ascontiguousarray(x)

    def _adjoint(self, y: Array) -> Array:
        for axis, matrix in reversed(self._matrices.items()):
            y = _along(axis, matrix.T, y)
        y = np.ascontiguousarray(y)
        return y if self._blur is None else self._blur._adjoint(y)

    def _norm_bound(self) -> float:
        bound = float(np.sqrt(np.max(self._spectrum(np.ones((1,) * len(self.axes))).values)))
        return bound if self._blur is None else bound * self._blur._norm_bound()

    def _outer_spectrum(self) -> Spectrum | None:
        is_symmetric = self._blur is None or self._blur._normal_spectrum() is not None
        return self._nearby_spectrum() if is_symmetric else None

    def _nearby_spectrum(self) -> Spectrum:
        return self._spectrum(
            np.ones((1,) * len(self.axes)) if self._blur is None else self._blur.psf
        )

    def _spectrum(self, psf: Array) -> Spectrum:
        """The cosine transform of the whole filter's autocorrelation, at the coarse lags."""
        taps = reduce(np.multiply.outer, self._taps)
        sizes = [2 * (m + n) - 3 for m, n in zip(taps.shape, psf.shape, strict=True)]
        power = np.abs(fft.fftn(taps, sizes) * fft.fftn(psf, sizes)) ** 2
        values = fft.ifftn(power).real
        for place, (axis, step) in enumerate(zip(self.axes, self.factors, strict=True)):
            reach, n = sizes[place] // 2 // step, self.out_shape[axis]
            lags = np.arange(-reach, reach + 1)
            waves = np.cos(np.pi / n * np.outer(np.arange(n), lags))
            values = _along(place, waves, values.take(lags * step, place))
        values = values.reshape(values.shape + (1,) * (len(self.in_shape) - values.ndim))
        values = np.moveaxis(values, range(len(self.axes)), self.axes)
        return Spectrum(np.maximum(values, 0, order="C"), DCT(self.out_shape, axes=self.axes))


def as_factors(factor: int | Sequence[int], count: int) -> Shape:
    given = list(factor) if np.iterable(factor) else [factor] * count
    if len(given) != count:
        raise ValueError(f"factor must be one integer, or one for each of {count} axes: {factor}")
    return tuple(as_integer(step, "factor") for step in given)


def _taps(kernel: str, step: int) -> Array:
    """Symmetric about the middle of a block."""
    reach, weight = KERNELS[kernel]
    reach = max(reach, 0.75 / step)  # the middle pixel or two
    beyond = max(int(np.ceil((reach - 0.5) * step)), 0)
    distances = np.abs(np.arange(-beyond, step + beyond) - (step - 1) / 2) / step
    taps = weight(distances[distances < reach])
    return taps / taps.sum()


def _matrix(taps: Array, size: int, step: int) -> sparse.csr_array:
    rows, offsets = np.indices((size // step, len(taps)))
    places = (rows * step + offsets - (len(taps) - step) // 2) % (2 * size)
    columns = np.minimum(places, 2 * size - 1 - places)
    return sparse.csr_array(
        (taps[offsets].ravel(), (rows.ravel(), columns.ravel())), (len(rows), size)
    )


def _along(axis: int, matrix: Array, x: Array) -> Array:
    lines = np.moveaxis(x, axis, 0)
    product = matrix.astype(real_dtype(x)) @ lines.reshape(len(lines), -1)
    return np.moveaxis(product.reshape(-1, *lines.shape[1:]), 0, axis)
