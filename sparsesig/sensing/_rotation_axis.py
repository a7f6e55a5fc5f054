"""Find the detector on which the rotation axis falls.

The constants are judgements, made with the data of ``examples/benchmarks/instruments.py`` in view.
"""

import numpy as np

from .._core.arrays import Array
from .._core.findings import report
from .._core.warnings import ModelWarning
from ._rays import Geometry, interpolated_rays, is_truncated

_MOST_VIEWS = 32
_CANDIDATES = 64  # in the first, coarse search
_LEAST_OVERLAP = 0.06  # of the detector, between a view and its mirror image
_WORST_MATCH = 0.5  # unrelated rays give 1
_LARGEST_ERROR = 1.0  # in detectors


def found_axis(sinogram: Array, geometry: Geometry) -> float:
    """From a sinogram without gaps. The axis of `geometry` is the answer if it shows none."""
    if not np.ptp(sinogram) or min(sinogram.shape) < 4:
        return geometry.axis
    sinogram = sinogram / np.abs(sinogram).max().astype(float)
    axis = None
    if geometry.source_distance is None and not is_truncated(sinogram):
        axis = _from_centres_of_mass(sinogram, geometry)
    if axis is None:
        axis = _from_opposite_rays(sinogram, geometry)
    if axis is None:
        seen = "the sinogram does not show where the rotation axis is"
        done = "it is taken to be in the middle of the detector"
        report("rotation_axis", seen, done, advice="pass rotation_axis=", warning=ModelWarning)
    else:
        report("rotation_axis", "the views agree on it", f"rotation_axis={axis:.2f} is used")
    return geometry.axis if axis is None else axis


def _from_centres_of_mass(sinogram: Array, geometry: Geometry) -> float | None:
    """The centre of mass of a whole shadow swings about the axis as a sinusoid."""
    from scipy.ndimage import uniform_filter

    # Air far from the axis would sway a centre of mass, so its noise and level are taken off.
    peaks = uniform_filter(sinogram, (1, 5)).max(axis=0)
    shaded = np.flatnonzero(peaks > peaks.min() + 0.02 * np.ptp(peaks))
    first, last = max(shaded.min(initial=geometry.detectors) - 4, 0), shaded.max(initial=0) + 5
    places, ends = np.arange(geometry.detectors), [np.s_[:first], np.s_[last:]]
    if air := [(places[e].mean(), np.median(sinogram[:, e])) for e in ends if places[e].size > 2]:
        sinogram = sinogram - np.interp(places, *np.transpose(air))
    masses = sinogram[:, first:last].sum(axis=1)
    if masses.min() <= 0:
        return None
    centres, turns = sinogram[:, first:last] @ places[first:last] / masses, geometry.angles
    design = np.stack([turns**0, np.cos(np.radians(turns)), np.sin(np.radians(turns))], axis=1)
    if np.linalg.matrix_rank(design, 1e-6) < 3:
        return None
    inverse = np.linalg.pinv(design)
    axis, residuals = inverse[0] @ centres, centres - design @ (inverse @ centres)
    error = np.linalg.norm(inverse[0]) * np.sqrt(residuals @ residuals / (len(turns) - 3))
    if error > _LARGEST_ERROR:
        return None
    return float(axis) if abs(axis - geometry.axis) > 3 * error else geometry.axis


def _from_opposite_rays(sinogram: Array, geometry: Geometry) -> float | None:
    """A line is measured again from the other side, mirrored about the axis."""
    from scipy.ndimage import gaussian_filter1d

    angles, count = geometry.angles, geometry.detectors
    places, smooth = np.arange(count), gaussian_filter1d(sinogram, 1, axis=1)
    turned = angles[:, None] + 180 + 2 * geometry.fan_angles(np.linspace(-0.5, 0.5, 9) * count)
    shares = np.mean(~np.isnan(interpolated_rays(smooth, angles, turned, np.zeros(1))), axis=1)
    views = np.flatnonzero(shares > shares.max() / 2)
    views = views[:: len(views) // _MOST_VIEWS + 1]

    def mismatch(axis: float) -> float:
        wanted = angles[views, None] + 180 + 2 * geometry.fan_angles(places - axis)
        opposite = interpolated_rays(smooth, angles, wanted, 2 * axis - places)
        seen = ~np.isnan(opposite)
        if seen.any(axis=0).sum() < max(_LEAST_OVERLAP * count, 4):
            return np.inf
        a, b = smooth[views][seen], opposite[seen]
        return float(np.mean((a - b) ** 2) / spread) if (spread := a.var() + b.var()) else np.inf

    # Whole and half detectors mirror without interpolation, which would smooth some more.
    step = 2.0 ** max(np.ceil(np.log2(count / _CANDIDATES)), 0) / 2
    best = min(np.arange(0, count, step), key=mismatch)
    while (step := step / 2) >= 0.5:
        best = min(best + step * np.arange(-2, 3), key=mismatch)
    before, here, after = (mismatch(best + shift) for shift in (-0.5, 0, 0.5))
    if not here < _WORST_MATCH:
        return None
    bend = before + after - 2 * here
    return float(best + (0.25 * (before - after) / bend if 0 < bend < np.inf else 0))
