"""Filtered back-projection: the quick, linear inverse of the Radon transform."""

import math

import numpy as np
from scipy import fft

from .._core.arrays import Array
from .._core.threads import worker_count
from ..operators import Radon
from ._rays import Geometry, interpolated_rays, usual_step, view_widths


def filtered_back_projection(sinograms: Array, geometry: Geometry, size: int) -> Array:
    """From (slices, views, detectors) without gaps to (slices, size, size)."""
    is_lopsided = geometry.reach > 0.6 * geometry.detectors
    if geometry.source_distance is not None or (is_lopsided and np.ptp(geometry.angles) > 270):
        sinograms, geometry = _as_half_turn(sinograms, geometry)
    # A shadow that is cut off fades out, or the filter would ring at the cut.
    margin = geometry.detectors // 2
    padded = np.pad(sinograms, [(0, 0), (0, 0), (margin, margin)], "linear_ramp")
    count = padded.shape[-1]
    length, options = fft.next_fast_len(2 * count, real=True), {"workers": worker_count()}
    spectra = fft.rfft(padded, length, **options) * _ramp(length).astype(padded.dtype)
    filtered = fft.irfft(spectra, length, **options)[..., :count]
    filtered = filtered * view_widths(geometry.angles).astype(padded.dtype)[:, None]
    shape, axis = (len(sinograms), size, size), geometry.axis + margin
    return Radon(shape, geometry.angles, detectors=count, rotation_axis=axis)._adjoint(filtered)


def _ramp(length: int) -> Array:
    """The transform of the sampled kernel. Sampling the ramp itself would shift the mean."""
    lags = np.minimum(np.arange(length), length - np.arange(length))
    kernel = np.where(lags % 2, -1 / (np.pi * np.maximum(lags, 1)) ** 2, 0.25 * (lags == 0))
    return fft.rfft(kernel).real


def _as_half_turn(sinograms: Array, geometry: Geometry) -> tuple[Array, Geometry]:
    """Parallel views, each line being the mean of those of its two directions that were seen."""
    angles, distance = geometry.angles, geometry.source_distance
    turns = np.linspace(0, 180, math.ceil(180 / usual_step(angles) - 1e-6), endpoint=False)
    turns, reach = turns + angles[0], geometry.reach
    reach = math.floor(reach * math.cos(math.radians(geometry.fan_angles(np.array(reach)))))
    offsets = np.arange(-reach, reach + 1.0)
    if distance is not None:
        offsets = distance * np.tan(np.arcsin(offsets / distance))
    fan, lines = geometry.fan_angles(offsets), []
    directions = [(-fan, geometry.axis + offsets), (180 + fan, geometry.axis - offsets)]
    for sinogram in sinograms:
        a, b = (interpolated_rays(sinogram, angles, turns[:, None] + t, s) for t, s in directions)
        lines.append(np.nan_to_num((np.fmin(a, b) + np.fmax(a, b)) / 2))
    return np.array(lines, sinograms.dtype), Geometry(turns, len(offsets), reach, None)
