"""Tell a defect from a real source that an inexact PSF fails to explain.

The constants are judgements, tried on ``examples/benchmarks/defects.py``.
"""

import numpy as np

from ..._core.arrays import Array
from ..._core.channels import Layout
from ..._core.imaging.gaps import fill_smoothly
from ..._defects import hard_objects
from ...operators import Blur
from .._data_term import DataTerm
from .robust_fit import point_response
from .surroundings import plane_axes

_LIKE_PSF = 0.85  # a cosine
_HARD, _WINGS = 0.55, 0.05  # of the PSF's peak: a step that no Gaussian of a pixel has


def has_hard_edges(excess: Array, marked: Array) -> Array:
    """Those of the `marked` regions that are too large for a star, and have no shoulders."""
    hard, axes = np.zeros_like(marked), plane_axes(marked)
    if len(axes) == 2:
        excess, marked, result = (np.moveaxis(a, axes, (-2, -1)) for a in (excess, marked, hard))
        for plane in map(tuple, np.argwhere(marked.any(axis=(-2, -1)))):
            for heights in excess[plane].real, -excess[plane].real:
                result[plane] |= hard_objects(heights, marked[plane] & (heights > 0))
    return hard


def is_like_a_hard_psf(term: DataTerm) -> Array:
    """Out of focus or shaken, a lamp has hard edges too, and only its shape tells it apart."""
    from scipy import ndimage

    psf, found = point_response(term), np.zeros_like(term.known)
    if all(abs(np.diff(psf, axis=a)).max() < _HARD * psf.max() for a in plane_axes(psf)):
        return found
    layout = Layout(term.layout.channel_axis, False)
    stacks = map(layout.to_channels, (np.where(term.known, term.y.real, np.nan), psf, found))
    for y, kernel, marks in zip(*stacks, strict=True):
        kernel = kernel[ndimage.find_objects(1 * (kernel > _WINGS * kernel.max()))[0]]
        y = fill_smoothly(y[None], np.isnan(y[None]))[0].astype(float)
        sides = np.add(kernel.shape, 4)
        heights = y - ndimage.grey_opening(y, sides)
        energies = ndimage.uniform_filter(heights**2, sides) * sides.prod() * np.sum(kernel**2)
        is_lamp = (
            Blur(y.shape, np.flip(kernel), boundary="zero")(heights) ** 2 > _LIKE_PSF**2 * energies
        )
        marks |= ndimage.maximum_filter(is_lamp, sides)
    return found
