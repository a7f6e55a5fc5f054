"""What is usual near each measurement.

The constants are judgements, tried on ``examples/benchmarks/defects.py``.
"""

import numpy as np

from ..._core.arrays import Array
from ..._core.imaging.samples import MEDIAN_SIZE, known_medians
from .._data_term import DataTerm
from .robust_fit import point_response

SIGNIFICANT = 5.0  # in deviations of the residuals nearby
NEAR = 5  # samples on a side
_RECURRING = 2.2  # times the residual that half of the cells reach
_LONG_TAIL = 1.4  # a margin for spectra
_RESOLUTION = {True: 1e-3, False: 4e-6}  # the least error that counts, in a picture or not
_CELL = {1: 64, 2: 8}  # by the number of axes
_MOST_IN_CELL = 3
# A sharp core in a haze: the least share of its peak that stands over the neighbours' mean, and the
# most of the light that lies above half the peak, and in the peak itself.
_SHARP_CORE, _FAINT_CORE, _HAZE = 0.4, 0.15, 0.03
_BEND = 0.3  # a suspect's height over its neighbours, as a share of the contrast nearby
_OVER_PSF = 1.2  # and as a multiple of what the PSF's own peak has


def plane_axes(values: Array) -> list[int]:
    """The last two axes that are long enough for samples to have surroundings."""
    return [axis for axis, n in enumerate(values.shape) if n >= NEAR][-2:]


def largest_near(values: Array, width: int) -> Array:
    from scipy.ndimage import maximum_filter

    return np.asarray(maximum_filter(values, width, axes=plane_axes(values)))


def enclosed_by(marked: Array) -> Array:
    """Amid garbage, a sample that happens to lie near the truth is garbage too."""
    from scipy.ndimage import uniform_filter

    for _ in range(2):
        marked = marked | (uniform_filter(marked.astype("f4"), 3, axes=plane_axes(marked)) > 0.4)
    return marked


def usual_limits(errors: Array, term: DataTerm) -> Array:
    """The largest error that noise, or a misfit that is everywhere, accounts for."""
    from scipy.ndimage import maximum_filter, median_filter

    if not (axes := plane_axes(errors)):
        return np.full_like(errors, np.inf)
    side = _CELL[len(axes)]
    sides = [side if axis in axes else 1 for axis in range(errors.ndim)]
    extras = [(0, -n % s) for n, s in zip(errors.shape, sides, strict=True)]
    cells = np.pad(np.where(term.known, errors, np.nan), extras, "symmetric")
    cells = cells.reshape([m for n, s in zip(cells.shape, sides, strict=True) for m in (n // s, s)])
    cells = cells.transpose(*range(0, cells.ndim, 2), *range(1, cells.ndim, 2))
    cells = cells.reshape(*cells.shape[: errors.ndim], -1)
    ranked = -np.sort(np.nan_to_num(-cells))
    levels = known_medians(cells) / MEDIAN_SIZE
    levels = np.fmax(levels, np.nanmedian(levels))
    if term.makes_images:  # its noise changes slowly, and a defect may fill a few cells
        sizes = np.maximum(SIGNIFICANT * levels, _RECURRING * ranked[..., 0])
        limits = median_filter(sizes, 5, axes=axes, mode="mirror")
    else:  # a spectrum falls steeply, and has streaks across the edges of its object
        sizes = np.maximum(SIGNIFICANT * levels, _RECURRING * ranked[..., _MOST_IN_CELL])
        limits = _LONG_TAIL * maximum_filter(sizes, 3, axes=axes)
    for axis in axes:
        limits = limits.repeat(side, axis)
    return np.maximum(limits[*map(slice, errors.shape)], _RESOLUTION[term.makes_images])


def shows_nothing(term: DataTerm) -> bool:
    """Whether a blurred picture can be passed without a fit.

    Behind a sharp core in a wide haze, real detail has any shape. And a volume is dear to fit, so
    it takes a bend in one plane that is sharper than the PSF's.
    """
    from scipy.ndimage import uniform_filter

    psf, axes = point_response(term), plane_axes(term.known)
    own = np.max(psf - uniform_filter(psf, 3, axes=axes)) / psf.max()
    core = psf[psf > psf.max() / 2].sum() / psf.sum()
    if own > _SHARP_CORE and core < _FAINT_CORE and psf.max() < _HAZE:
        return True
    if term.y.ndim - (term.layout.channel_axis is not None) < 3:
        return False
    known = term.known.astype(np.float32)
    is_inside = uniform_filter(known, 3, axes=axes, mode="constant") > 0.99
    means, precisions = uniform_filter(term.y, 3, axes=axes), term.precisions(term.y)
    bends = is_inside * np.abs(term.y - means)
    limits = np.maximum(usual_limits(bends * precisions, term), SIGNIFICANT * term.sigma)
    share = max(_BEND, _OVER_PSF * own)
    return not np.any((bends * precisions > limits) & (bends > share * contrasts_near(term)))


def contrasts_near(term: DataTerm) -> Array:
    """Of the detail near each sample of a picture. A quick fit leaves a share of it."""
    from scipy.ndimage import uniform_filter

    known = term.known.astype(np.float32)
    sums, counts = (uniform_filter(a, 9, axes=plane_axes(known)) for a in (known * term.y, known))
    return largest_near(known * np.abs(term.y - sums / np.maximum(counts, 1e-3)), 9)
