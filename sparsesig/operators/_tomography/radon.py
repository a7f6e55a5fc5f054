"""The line integrals of tomography."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._core.arrays import Array, Shape, as_array, on_parts, read_only
from ..._core.checks import ShapeLike, as_integer, as_number, as_positive, as_shape
from .._base import Operator
from .._fourier import DCT
from .._spectrum import Spectrum
from .fan_beam import Wedges
from .parallel_beam import ParallelRays


class _Bundle(NamedTuple):
    """The rays that cross every row, or those that cross every column."""

    chosen: Array  # a mask of views, or of views and detectors
    is_transposed: bool
    rays: ParallelRays | Wedges


class Radon(Operator):
    """Line integrals through a slice, as a sinogram of shape (views, detectors).

    At 0 degrees the rays run down the columns, and the scanner turns anticlockwise. The rotation
    axis is at ``(n - 1) / 2`` in the image, so for odd sizes the sinogram is the transpose of
    scikit-image's. Lengths are in pixels. The projector is distance-driven: a detector takes from
    each pixel the share that their widths overlap, so no weight is negative, and neither the
    operator nor its adjoint ripples. No matrix is stored.

    Parameters
    ----------
    shape : tuple of int
        (rows, columns), or (slices, rows, columns) for sinograms of (slices, views, detectors).
    angles : array
        In degrees, one for each view, in any order and at any spacing.
    detectors : int, optional
        By default, enough to span the longer side of the slice.
    rotation_axis : float, optional
        The detector, counted from 0, on which the axis falls. By default the middle.
    spacing : float
        The width of a detector. For a fan beam, divide the true width by the magnification.
    source_distance : float, optional
        From the axis to the source of a fan beam with a flat detector. At 0 degrees the source is
        above the first row. By default the rays are parallel, which is several times faster.

    References
    ----------
    De Man and Basu, "Distance-driven projection and backprojection in three dimensions", Physics in
    Medicine and Biology 49(11), 2004.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.operators.Radon((2, 2), [0, 90])([[1.0, 2.0], [3.0, 4.0]]).round(6)
    array([[4., 6.],
           [7., 3.]])
    """

    def __init__(
        self,
        shape: ShapeLike,
        angles: ArrayLike,
        *,
        detectors: int | None = None,
        rotation_axis: float | None = None,
        spacing: float = 1.0,
        source_distance: float | None = None,
    ) -> None:
        self.in_shape = as_shape(shape)
        if len(self.in_shape) not in (2, 3):
            raise ValueError(
                f"shape must be (rows, columns) or (slices, rows, columns), not {self.in_shape}"
            )
        self.angles = read_only(as_angles(angles))
        self.spacing = as_positive(spacing, "spacing")
        if detectors is None:
            detectors = math.ceil(max(self.in_shape[-2:]) / self.spacing)
        self.detectors = as_integer(detectors, "detectors")
        if rotation_axis is None:
            rotation_axis = (self.detectors - 1) / 2
        self.rotation_axis = as_number(rotation_axis, "rotation_axis")
        self.source_distance = as_source_distance(source_distance, self.in_shape[-2:])
        self.out_shape = (*self.in_shape[:-2], len(self.angles), self.detectors)

    def _forward(self, x: Array) -> Array:
        return on_parts(self._project, x)

    def _adjoint(self, y: Array) -> Array:
        return on_parts(self._back_project, y)

    def _project(self, x: Array) -> Array:
        images = x.reshape(-1, *self.in_shape[-2:])
        sinograms = np.empty((len(images), *self.out_shape[-2:]), x.dtype)
        for chosen, is_transposed, rays in self._bundles:
            turned = images.swapaxes(1, 2) if is_transposed else images
            sinograms[:, chosen] = rays.project(np.require(turned, requirements=["C", "W"]))
        return sinograms.reshape(self.out_shape)

    def _back_project(self, y: Array) -> Array:
        sinograms = y.reshape(-1, *self.out_shape[-2:])
        images = np.zeros((len(sinograms), *self.in_shape[-2:]), y.dtype)
        for chosen, is_transposed, rays in self._bundles:
            part = rays.back_project(np.ascontiguousarray(sinograms[:, chosen]))
            images += part.swapaxes(1, 2) if is_transposed else part
        return images.reshape(self.in_shape)

    @cached_property
    def _bundles(self) -> list[_Bundle]:
        """A ray is the line ``down * row + across * column = offset``, from the image's centre."""
        tilts, offsets = np.deg2rad(self.angles), np.zeros(())
        if (distance := self.source_distance) is not None:
            edges = np.arange(self.detectors)[:, None] + [-0.5, 0.5] - self.rotation_axis
            fan = np.arctan(edges * self.spacing / distance)
            tilts, offsets = tilts[:, None, None] + fan, distance * np.sin(fan)
        middle = tilts if distance is None else tilts.mean(axis=-1)
        is_flat, bundles = np.abs(np.sin(middle)) > np.abs(np.cos(middle)), []
        (rows, columns), down, across = self.in_shape[-2:], -np.sin(tilts), np.cos(tilts)
        corner = -(down * (rows - 1) + across * (columns - 1)) / 2
        for is_transposed in map(bool, np.unique(is_flat)):
            chosen = is_flat == is_transposed
            shape = (columns, rows) if is_transposed else (rows, columns)
            a, b = (part[chosen] for part in ((across, down) if is_transposed else (down, across)))
            rays: ParallelRays | Wedges
            if distance is None:
                origin = self.rotation_axis + corner[chosen] / self.spacing
                rays = ParallelRays(
                    shape, self.detectors, origin, a / self.spacing, b / self.spacing
                )
            else:
                rays = Wedges(shape, (offsets - corner)[chosen] / b, -a / b)
            bundles.append(_Bundle(chosen, is_transposed, rays))
        return bundles

    def _norm_bound(self) -> float:
        """Schur's test for a matrix without negative entries, with a margin for rounding."""
        return math.sqrt(self._normal(np.ones(self.in_shape)).max() * (1 + 1e-9))

    def _nearby_spectrum(self) -> Spectrum:
        """The inverse of the ramp filter, which levels off where the views no longer overlap."""
        width = math.sqrt(math.prod(self.in_shape[-2:]))
        cycles = np.arange(self.detectors) / (2 * self.detectors)  # per detector
        overlap = len(self.angles) / (np.pi * cycles / self.spacing + 1 / width)
        footprint = np.sinc(cycles) * np.sinc(np.minimum(cycles / self.spacing, 0.5))
        values = np.maximum(overlap, 0.8 * width) * footprint**2 / self.spacing
        return Spectrum(values, DCT(self.out_shape, axes=-1))


def as_angles(value: ArrayLike) -> Array:
    angles = np.atleast_1d(as_array(value, "angles", real=True)).astype(float)
    if angles.ndim != 1:
        raise ValueError(f"angles must be one number for each view, not of shape {angles.shape}")
    return angles


def as_source_distance(value: float | None, shape: Shape) -> float | None:
    if value is None:
        return None
    distance, corner = as_positive(value, "source_distance"), math.hypot(*shape) / 2
    if distance <= corner:
        raise ValueError(
            f"source_distance is {distance:g}, but the source must be outside the image, "
            f"whose corners are {corner:.4g} pixels from the axis"
        )
    return distance
