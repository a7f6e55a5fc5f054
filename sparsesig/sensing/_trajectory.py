"""Magnetic resonance scans off the grid: their calibration, their noise and their image.

The constants are judgements, made with the data of ``examples/benchmarks/instruments.py`` in view.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, Shape, as_array
from .._core.checks import ShapeLike, as_shape
from .._core.findings import report
from .._core.threads import map_threads
from .._core.warnings import InputWarning
from ..operators import NonuniformFourier, Operator
from ..operators._internal import sample_density
from ..solvers._internal import conjugate_gradients
from ._coil_maps import SMALLEST_CALIBRATION, centred_transform, espirit
from ._compensated import Compensated
from ._masks import centred_box

_TOLERANCE = 1e-3  # of the transforms; no scanner knows its trajectory better
_CALIBRATION = {1: 32, 2: 24, 3: 16}  # the most cells of k-space along an axis, by their number
_LEAST_COVERED = 4
_CALIBRATION_STEPS = 12
_DENSITY_ROUNDS = 4


@dataclass(frozen=True)
class Trajectory:
    samples: Array  # (coils, count)
    coordinates: Array  # (count, axes)
    shape: Shape

    @classmethod
    def of(cls, kspace: ArrayLike, coordinates: ArrayLike, shape: ShapeLike | None) -> "Trajectory":
        """Samples that a coil lacks, or that are finer than the image, are left out."""
        places = as_array(coordinates, "coordinates", real=True).astype(float)
        if places.ndim < 2 or places.shape[-1] > 3:
            raise ValueError(
                f"coordinates must have shape (..., 2) or (..., 3), not {places.shape}: "
                "the last axis holds the components of each frequency"
            )
        samples, leading = as_array(kspace, "kspace", allow_nan=True), places.shape[:-1]
        if leading not in (samples.shape, samples.shape[1:]):
            raise ValueError(
                f"kspace has shape {samples.shape}, but coordinates asks for {leading}, "
                "after any axis of coils"
            )
        places = places.reshape(-1, places.shape[-1])
        samples = samples.reshape(-1, len(places)).astype(np.result_type(samples, np.complex64))
        sides = _checked_shape(shape, np.abs(places).max(axis=0))
        usable = ~np.isnan(samples).any(axis=0) & np.all(2 * np.abs(places) <= np.add(sides, 1), 1)
        if not samples[:, usable].any():
            raise ValueError("kspace is all zero or missing, so nothing was sampled")
        return cls(np.ascontiguousarray(samples[:, usable]), places[usable], sides)

    @property
    def radii(self) -> Array:
        return np.linalg.norm(self.coordinates / self.shape, axis=1)

    def coil_maps(self) -> Array:
        return espirit(self._calibration(), self.shape)

    def problem(self, maps: Array | None) -> tuple[Operator, Array, Callable[[Array], Array]]:
        """The operator, its data, and a way from such data to the image of each coil."""
        A = NonuniformFourier(self.shape, self.coordinates, coil_maps=maps, tol=_TOLERANCE)
        # Crowded samples average their noise away, but not the error of the maps.
        density = sample_density(self.shape, self.coordinates, _DENSITY_ROUNDS)
        B = Compensated(A, np.minimum(float(np.quantile(density, 0.25)) / density, 1))
        y = (B.roots * self.samples).reshape(A.out_shape)
        return B, y, lambda rest: self._gridded(np.atleast_2d(rest) / (B.roots * density))

    def _gridded(self, weighted: Array) -> Array:
        single = NonuniformFourier(self.shape, self.coordinates, tol=_TOLERANCE)
        return np.array(map_threads(single._adjoint, list(weighted)))

    def _calibration(self) -> Array:
        """The centre of each coil's k-space on the grid, by least squares on a coarse image."""
        sides = tuple(np.minimum(self.shape, self._calibration_side()).tolist())
        coarse = tuple(min(n, side + 8) for n, side in zip(self.shape, sides, strict=True))
        near = np.all(2 * np.abs(self.coordinates) <= np.subtract(coarse, 1), axis=1)
        A = NonuniformFourier(coarse, self.coordinates[near], tol=_TOLERANCE)
        weights = 1 / sample_density(coarse, self.coordinates[near], _DENSITY_ROUNDS)

        def fit(samples: Array) -> Array:
            return conjugate_gradients(
                lambda x: A._adjoint(weights * A._forward(x)) + 1e-3 * x,
                A._adjoint(weights * samples),
                tol=1e-3,
                max_iter=_CALIBRATION_STEPS,
            )

        samples = self.samples[:, near]
        images = np.array(map_threads(fit, list(samples / (np.abs(samples).max() or 1))))
        return centred_transform(images, inverse=False)[:, *centred_box(coarse, sides)]

    def _calibration_side(self) -> int:
        """Of the largest centred box in which nearly every cell of the grid has a sample nearby."""
        from scipy.spatial import KDTree

        ndim = len(self.shape)
        most = _CALIBRATION[ndim]
        cells = np.indices((most,) * ndim).reshape(ndim, -1).T - most // 2
        near = self.coordinates[np.abs(self.coordinates).max(axis=1) <= most]
        covered = KDTree(near).query(cells)[0].reshape((most,) * ndim) <= 1
        for side in range(most, _LEAST_COVERED - 1, -2):
            if covered[centred_box(covered.shape, (side,) * ndim)].mean() >= 0.97:
                return max(side, SMALLEST_CALIBRATION)
        raise ValueError(
            "coordinates do not cover the centre of k-space densely enough to estimate coil maps: "
            "are they in cycles per field of view, with zero in the middle? "
            "Otherwise pass coil_maps="
        )


def _checked_shape(shape: ShapeLike | None, reaches: Array) -> Shape:
    sides = tuple(max(2 * math.ceil(reach - 1e-3), 1) for reach in reaches)
    if shape is not None and len(sides := as_shape(shape)) != len(reaches):
        raise ValueError(f"shape is {sides}, but coordinates has {len(reaches)} components")
    if reaches.max() <= math.pi + 1e-3 and (shape is None or max(sides) > 16):
        raise ValueError(
            f"coordinates reach only {reaches.max():.3g}, but must be in cycles per field of view: "
            "from -n / 2 to n / 2 along an axis of n pixels"
        )
    if np.any(reaches > 0.55 * np.array(sides) + 1):
        report(
            "coordinates",
            f"coordinates reach {reaches.round(1).tolist()}, and an image of shape {sides} holds "
            "half its sides",
            "samples beyond that are left out",
            advice="is the order of axes the same?",
            warning=InputWarning,
        )
    return sides
