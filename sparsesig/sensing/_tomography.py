"""Tomography with everything settled: the data term of a slab of slices.

The constants are judgements, made with the data of ``examples/benchmarks/instruments.py`` in view.
"""

import math
from dataclasses import dataclass

import numpy as np

from .._core.arrays import Array, as_array
from ..noise._internal import RayNoise, stripe_offsets
from ..operators import Operator, Radon, Spectrum
from ..reconstruction._internal import EXACT, DataTerm, Restoration, Uncertainty
from ._alignment import air_levels, aligned, view_shifts, without_hits
from ._back_projection import filtered_back_projection
from ._rays import Geometry, disc, without_gaps

_OVERHANG = 1.4  # how far an object that overfills the detector is taken to reach
_EXCESS_BLUR = 1 / 6  # the variance of a pixel's width and a detector's


class Scanner(Operator):
    """Rays through a disc, for pixels that are means of a scene and not flat tiles.

    Such pixels are already as blurred as the detector is, so the projector's own blur is undone.
    """

    def __init__(self, slices: int, size: int, geometry: Geometry) -> None:
        self._radon = Radon(
            (slices, size, size),
            geometry.angles,
            detectors=geometry.detectors,
            rotation_axis=geometry.axis,
            source_distance=geometry.source_distance,
        )
        self.in_shape, self.out_shape = self._radon.in_shape, self._radon.out_shape
        self._inside = disc(size, size / 2)

    def _forward(self, x: Array) -> Array:
        return _sharpened(self._radon._forward(x * self._inside))

    def _adjoint(self, y: Array) -> Array:
        return self._radon._adjoint(_sharpened(y)) * self._inside

    def _nearby_spectrum(self) -> Spectrum:
        spectrum, count = self._radon._nearby_spectrum(), self.out_shape[-1]
        response = 1 + _EXCESS_BLUR * (1 - np.cos(np.pi * np.arange(count) / count))
        return Spectrum(spectrum.values * response**2, spectrum.basis)


def _sharpened(sinograms: Array) -> Array:
    steps, result = np.diff(sinograms) * (_EXCESS_BLUR / 2), sinograms.copy()
    result[..., :-1] -= steps
    result[..., 1:] += steps
    return result


@dataclass(frozen=True)
class Corrections:
    """What is done to sinograms before they are reconstructed."""

    geometry: Geometry
    outliers: bool | None
    air: Array
    shifts: Array
    rings: bool
    is_estimated: tuple[bool, bool] = (False, False)  # `air` and `shifts`
    is_clean: bool = False  # known to have no hits

    def __call__(self, sinograms: Array) -> Array:
        """Drift and shake belong to one scan, so a plan's are used only where the data has them."""
        sinograms, air, shifts = self.cleaned(sinograms), self.air, self.shifts
        drifts, shakes = np.logical_and(self.is_estimated, [np.ptp(air), np.ptp(shifts)])
        if (drifts or shakes) and not np.isnan(sinograms).all():
            mean, seen = mean_view(sinograms)
            if drifts:
                air = _own_unless_alike(air, air_levels(mean), seen)
            if shakes:
                geometry = self.geometry._replace(angles=self.geometry.angles[seen])
                shifts = _own_unless_alike(
                    shifts, view_shifts(mean - air[seen, None], geometry), seen
                )
        return aligned(sinograms, air, shifts)

    def cleaned(self, sinograms: Array) -> Array:
        """Hits and stripes belong to detectors, so they go before the views are moved."""
        if not self.is_clean:
            sinograms = without_hits(sinograms, self.geometry, self.outliers)
        if not self.rings:
            return sinograms
        order = np.argsort(self.geometry.angles, kind="stable")
        return sinograms - stripe_offsets(sinograms[:, order], 1)


def mean_view(sinograms: Array) -> tuple[Array, Array]:
    """The mean sinogram, without the views that are missing; and which views it has."""
    seen = np.asarray(~np.isnan(sinograms).all(axis=(0, 2)))
    return without_gaps(sinograms)[:, seen].mean(axis=0), seen


def _own_unless_alike(planned: Array, own: Array, seen: Array) -> Array:
    """All slabs of the planned scan get the same values, so that they join without a seam."""
    if np.std(own - planned[seen]) < 0.9 * np.std(own):
        return planned
    values = np.zeros(len(seen))
    values[seen] = own
    return values


@dataclass(frozen=True)
class Tomography:
    geometry: Geometry
    size: int
    corrected: Corrections
    restore: Restoration | None = None  # None for filtered back-projection, which needs no more
    is_truncated: bool = False
    noise: RayNoise | Uncertainty = EXACT  # the latter with three axes
    strength: float = 1.0

    def slab(self, first: int, kept: slice, values: Array) -> Array:
        """The `kept` slices, from sinograms that begin at slice `first` of the stack."""
        sinograms = self.corrected(as_array(values, "sinogram", real=True, allow_nan=True))
        if self.restore is None or np.isnan(sinograms).all():
            slices = filtered_back_projection(without_gaps(sinograms), self.geometry, self.size)
        else:
            slices = self.restore(self.term(sinograms, first))
            margin = (slices.shape[-1] - self.size) // 2
            slices = slices[:, margin : margin + self.size, margin : margin + self.size]
        return slices[kept] * disc(self.size, min(self.size / 2, self.geometry.reach))

    def term(self, sinograms: Array, first: int) -> DataTerm:
        if isinstance(noise := self.noise, RayNoise):
            noise = Uncertainty(noise.variances(without_gaps(sinograms)))
        else:
            terms = [a[first:][: len(sinograms)] if len(a) > 1 else a for a in noise[:3]]
            noise = Uncertainty(terms[0], terms[1], terms[2])
        A = Scanner(len(sinograms), self._grid, self.geometry)
        noise = noise._replace(outliers=self.corrected.outliers)
        return DataTerm(A, sinograms, noise.times(self.strength), nonnegative=True)

    @property
    def _grid(self) -> int:
        """The unknown holds all that the rays met, however little of it is wanted."""
        wanted = self.geometry.detectors
        if self.is_truncated:
            wanted = math.ceil(2 * _OVERHANG * self.geometry.reach)
            if (distance := self.geometry.source_distance) is not None:
                wanted = min(wanted, math.floor(2**0.5 * distance) - 2)
        return self.size + 2 * max((wanted - self.size + self.is_truncated) // 2, 0)
