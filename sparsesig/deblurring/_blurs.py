"""The operator of a block's blur, and where the block lies in its unknown and its output."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from .._blocks import Block, Box
from .._core.arrays import Array, Shape, in_precision_of
from .._core.threads import worker_count
from ..operators import Blur, Fourier, Operator, Spectrum
from ..operators._internal import VaryingBlurOfPart
from ..reconstruction._internal import DataTerm, Uncertainty

BOUNDARIES = ("unknown", "reflect", "periodic", "zero")
_WINGS = 0.01  # of the peak
_LEAST_SAVING = 0.7


class FramedBlur(NamedTuple):
    A: Operator  # its output starts with the block, and may go on past it
    frame: Box  # of the unknown's spatial axes


def blurred_term(
    y: Array,
    psfs: Array,
    noise: Uncertainty,
    boundary: str = "unknown",
    nonnegative: bool = False,
    block: Block | None = None,
) -> tuple[DataTerm, Box]:
    """The data term of a stack, and where that lies in the unknown.

    `psfs` are (rows, columns, channels, *psf). A grid of them spans the image of the `block`.
    """
    A, frame = _framed_blur(block or Block.whole(y), psfs, boundary)
    extras = [(0, wanted - n) for wanted, n in zip(A.out_shape, y.shape, strict=True)]
    y, noise = np.pad(y, extras, constant_values=np.nan), noise.padded(extras)
    return DataTerm(A, y, noise, 0, nonnegative=nonnegative), frame


def _framed_blur(block: Block, psfs: Array, boundary: str) -> FramedBlur:
    (channels, *sides), extents = block.stack.shape, psfs.shape[3:]
    scene, starts, varies = tuple(sides), [0] * len(sides), psfs.shape[:2] != (1, 1)
    if boundary == "unknown":  # the scene is larger than the frame, up to a size that FFTs like
        scene = tuple(_fast(n) + m - 1 for n, m in zip(sides, extents, strict=True))
        margins = _shared_margins(psfs[0, 0])
        shared = tuple(_fast(n + m) for n, m in zip(sides, margins, strict=True))
        if np.prod(shared) < _LEAST_SAVING * np.prod(scene) and not varies:
            return FramedBlur(_Circulant((channels, *shared), psfs[0, 0]), tuple(map(slice, sides)))
        boundary, starts = "valid", [(m - 1) // 2 for m in extents]
    shape, corner = (channels // psfs.shape[2], *scene), tuple(np.subtract(block.corner, starts))
    blurs = [
        VaryingBlurOfPart(shape, grid, boundary, corner, block.image_shape)
        if varies
        else Blur(shape, grid[0, 0], boundary=boundary, axes=range(1, len(shape)))
        for grid in np.moveaxis(psfs, 2, 0)
    ]
    frame = tuple(slice(at, at + n) for at, n in zip(starts, sides, strict=True))
    return FramedBlur(blurs[0] if len(blurs) == 1 else _ByChannel(blurs), frame)


def core_widths(psf: Array) -> Array:
    """The standard deviations of a Gaussian like the PSF's core, whatever its wings."""
    places = np.indices(psf.shape).reshape(psf.ndim, -1)
    return np.sqrt(2 * np.diag(np.atleast_2d(np.cov(places, aweights=psf.ravel() ** 2, ddof=0))))


def _fast(length: int) -> int:
    return fft.next_fast_len(length, real=True)


def _shared_margins(psfs: Array) -> list[int]:
    """On a ring, opposite sides can share the part of their margins that only faint wings see.

    A microscope's PSF is often as large as its stack, and nearly all of it is wings.
    """
    margins, light = [], np.abs(psfs).sum(axis=0)
    for axis, size in enumerate(light.shape):
        profile = np.moveaxis(light, axis, 0).reshape(size, -1).max(axis=1)
        core = np.flatnonzero(profile > _WINGS * profile.max())
        margins.append(max(size // 2, min(2 * int(np.abs(core - size // 2).max()), size - 1)))
    return margins


class _ByChannel(Operator):
    def __init__(self, blurs: list[Blur | VaryingBlurOfPart]) -> None:
        self._blurs = blurs
        self.in_shape = (len(blurs), *blurs[0].in_shape[1:])
        self.out_shape = (len(blurs), *blurs[0].out_shape[1:])

    def _forward(self, x: Array) -> Array:
        return np.concatenate([blur._forward(x[[c]]) for c, blur in enumerate(self._blurs)])

    def _adjoint(self, y: Array) -> Array:
        return np.concatenate([blur._adjoint(y[[c]]) for c, blur in enumerate(self._blurs)])

    def _nearby_spectrum(self) -> Spectrum:
        values = np.concatenate([blur._nearby_spectrum().values for blur in self._blurs])
        return Spectrum(values, Fourier(self.out_shape, axes=range(1, len(self.out_shape))))


class _Circulant(Operator):
    """Periodic convolution of real stacks, which unlike `Blur` pads nothing."""

    def __init__(self, shape: Shape, psfs: Array) -> None:
        self.in_shape = self.out_shape = shape
        self._axes = tuple(range(1, len(shape)))
        kernels = np.zeros((len(psfs), *shape[1:]), np.float32)
        spans = zip(psfs.shape[1:], shape[1:], strict=True)
        places = np.ix_(np.arange(len(psfs)), *((np.arange(m) - m // 2) % n for m, n in spans))
        np.add.at(kernels, places, psfs)
        self._transfer = fft.rfftn(kernels, axes=self._axes)
        power = np.abs(fft.fftn(kernels, axes=self._axes)) ** 2
        self._spectrum = Spectrum(power, Fourier(shape, axes=self._axes))

    def _forward(self, x: Array) -> Array:
        return self._filtered(x, self._transfer)

    def _adjoint(self, y: Array) -> Array:
        return self._filtered(y, self._transfer.conj())

    def _normal_spectrum(self) -> Spectrum:
        return self._spectrum

    _outer_spectrum = _normal_spectrum

    def _filtered(self, x: Array, transfer: Array) -> Array:
        options = {"axes": self._axes, "workers": worker_count()}
        spectrum = fft.rfftn(x, **options)
        spectrum *= in_precision_of(x, transfer)
        return fft.irfftn(spectrum, x.shape[1:], overwrite_x=True, **options)
