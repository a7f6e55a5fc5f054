"""The search for outliers.

A fit to all the data leaves a large residual only near something that the operator cannot have
made. It does not say which samples are at fault, since it bends toward them. So all samples there
are set aside, a smooth fit predicts them, and those that it misses by most are left out.

The constants are judgements, tried on ``examples/benchmarks/defects.py``.
"""

from collections.abc import Callable

import numpy as np

from ..._core.arrays import Array
from ..._core.imaging.samples import thinned
from ...operators import Operator
from .._data_term import DataTerm
from .fits import free_fit, sparse_fit, stiff_fit
from .robust_fit import robust_fit
from .sources import has_hard_edges, is_like_a_hard_psf
from .surroundings import (
    NEAR,
    SIGNIFICANT,
    contrasts_near,
    enclosed_by,
    largest_near,
    plane_axes,
    shows_nothing,
    usual_limits,
)

Fit = Callable[[DataTerm], Array]

_WIDE = 17  # samples on a side, within which the largest outlier goes first
_PEAK = 0.3  # a sample is suspect from this share of the largest residual in that square
_WORST = 0.35  # and at fault from this share of the largest error of prediction there
_DETAIL, _LINEAR_DETAIL = 0.2, 0.6  # of the contrast nearby, what a fit may leave of real detail
_FAINT = 0.05  # of a picture's range: a blur may leave so much of a texture that is too fine to fit
_LEFT = 0.55  # of a feature's height, what the fit to all the data must fail to explain
_FADED = 0.55  # of the limit, for a sample that touches an outlier
_GLOW = 1e-3  # the least share of a saturated source's light that counts as its glow
_MOST_PASSES = 4
_MEETING = 0.2  # of the rays through a point


def screened(term: DataTerm, *, is_trial: bool = False) -> DataTerm:
    """The term without its outliers. It is the same one if none are sought, or none are there.

    A trial, whose result the caller checks, also takes what is merely sharp in a sinogram.
    """
    if term.is_screened or not term.seeks_outliers:
        return term
    fits: list[Fit] = [robust_fit if term.is_blur else free_fit]
    if not (term.is_blur or (term.makes_images and not is_trial)):
        # A fit that bends toward a huge outlier hides the others, so a stiff one comes first.
        fits = [stiff_fit, sparse_fit if term.solver.has_orthogonal_rows else free_fit]
    while fits:
        found, unit = _unexplained(term, fits[0]), term.units.unit
        if found.any() and term.makes_images and not term.is_blur:
            found = without_objects(term.A, found)
        if term.is_blur and (found.any() or term.outliers.any()):
            found |= enclosed_by(found | term.outliers) & term.known
        term = term.rebuilt_without(found) if found.any() else term
        if term.units.unit > unit / 10:  # or else huge ones may have hidden the rest
            del fits[0]
    term.is_screened = True
    return term


def without_objects(A: Operator, marked: Array) -> Array:
    """The `marked` rays, but for those through a point in which many of them meet, as at a bead."""
    counts, totals = (A._adjoint(a.astype(np.float32)) for a in (marked, np.ones_like(marked)))
    objects = counts > np.maximum(_MEETING * totals, 3 + 3 * marked.mean() * totals)
    return marked & (A._forward(objects.astype(np.float32)) < 0.05)


def _unexplained(term: DataTerm, fitted: Fit) -> Array:
    """Each pass takes the largest, whose ringing would otherwise be blamed on other samples."""
    # A saturated sample says only that there was much light.
    term = term if term.saturated is None else term.without(term.saturated)
    found, rest = np.zeros_like(term.known), term
    if term.is_blur and shows_nothing(term):
        return found
    for count in range(_MOST_PASSES + 1):
        misfits, limits = _misfits(rest, fitted)
        found &= misfits > limits
        misfits *= rest.known
        if count == _MOST_PASSES or not np.any(misfits > limits):
            break
        if not (worst := _at_fault(rest, fitted, misfits, limits)).any():
            break
        rest = term.without(found := found | worst)
    if term.is_blur and found.any():  # a defect goes on where it fades toward the noise
        from scipy.ndimage import binary_propagation

        square = np.ones([1 + 2 * (a in plane_axes(found)) for a in range(found.ndim)])
        return binary_propagation(found, square, found | (misfits > _FADED * limits))
    return found


def _misfits(term: DataTerm, fitted: Fit) -> tuple[Array, Array]:
    """The sizes of the residuals at even noise, and the most that an intact sample would show."""
    fit = fitted(term)
    misfits = np.abs(fit - term.y) * (precisions := term.precisions(fit))
    limits = usual_limits(misfits, term)
    if term.is_blur:  # any other fit takes up an unknown share of the noise
        faint = _FAINT * np.ptp(np.quantile(thinned(term.y[term.known].real, 4096), [0.1, 0.9]))
        limits = np.maximum(limits, np.maximum(SIGNIFICANT * term.sigma, faint * precisions))
    if term.makes_images and np.any(misfits > limits):
        detail = (_DETAIL if term.is_blur else _LINEAR_DETAIL) * contrasts_near(term) * precisions
        limits = np.maximum(limits * (2 if fitted is free_fit else 1), detail)
    if term.saturated is not None:  # no fit explains the glow around light that was not measured
        glow = term.A._forward(term.A._adjoint(term.saturated.astype(np.float32)))
        limits = np.where(glow > _GLOW * term.gain**2, np.inf, limits)
    return misfits, limits


def _at_fault(term: DataTerm, fitted: Fit, misfits: Array, limits: Array) -> Array:
    """Of the samples near a large misfit, those that the others predict worst."""
    peaks = largest_near(misfits, _WIDE)
    suspects = largest_near(misfits > np.maximum(limits, _PEAK * peaks), NEAR) & term.known
    if suspects.sum() > 0.9 * term.known.sum():
        return np.zeros_like(suspects)
    fit = (free_fit if term.is_blur else fitted)(term.without(suspects))
    excess = (term.y - fit) * term.precisions(fit)
    errors = np.abs(excess) * suspects
    # A fit cannot leave much more than what caused it.
    least = np.maximum(np.maximum(1.5 * limits, SIGNIFICANT * term.sigma), peaks / 2)
    worst = errors > np.maximum(_WORST * largest_near(errors, _WIDE), least)
    if term.is_blur and worst.any():  # a star that an inexact PSF nearly explains is no outlier
        is_left = largest_near(misfits, NEAR) > _LEFT * largest_near(errors, NEAR)
        worst &= (is_left | has_hard_edges(excess, worst)) & ~is_like_a_hard_psf(term)
    return worst
