"""The front door of computed tomography."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._blocks import Piece, assembled, checked_lazy, is_lazy
from .._core.arrays import Array, Shape, as_array, as_numbers
from .._core.channels import Layout
from .._core.checks import as_choice, as_integer, as_nonnegative, as_number
from .._core.threads import using_workers
from .._core.warnings import warn
from ..noise._internal import RayNoise, ray_noise
from ..operators._internal import as_angles, as_source_distance
from ..priors._internal import PriorLike, chosen_prior
from ..reconstruction._internal import METHODS, Restoration, as_uncertainty
from ._rays import Geometry, is_truncated, without_gaps
from ._rotation_axis import found_axis
from ._tomography import Tomography, without_stripes

_logger = logging.getLogger(__name__)

_SLAB_VOXELS = 1 << 22
_SLAB_MARGIN = 3
_SAMPLED_SLICES = 7


def reconstruct_ct(
    sinogram: ArrayLike,
    angles: ArrayLike,
    *,
    rotation_axis: float | None = None,
    source_distance: float | None = None,
    size: int | None = None,
    rings: bool = False,
    sigma: ArrayLike | None = None,
    method: str = "auto",
    prior: PriorLike | None = None,
    strength: float = 1.0,
    workers: int | None = None,
    progress: bool = False,
) -> Array:
    """The attenuation in a slice or a stack of slices, from its line integrals.

    Parameters
    ----------
    sinogram : array of shape (views, detectors) or (slices, views, detectors)
        Line integrals, such as `sinogram_from_counts` gives, in the geometry of
        `sparsesig.operators.Radon`. NaN and masked rays are missing. A stack is worked on in slabs,
        and a Dask array gives a lazy one.
    angles : array
        In degrees, one for each view.
    rotation_axis : float, optional
        The detector, counted from 0, on which the axis falls. By default it is found.
    source_distance : float, optional
        For a fan beam with a flat detector: from the source to the axis, in pixels of the result.
    size : int, optional
        The side of the result; by default the number of detectors. A full turn about an axis near
        one end of the detector sees up to twice that.
    rings : bool
        Remove the stripes that uneven detectors leave in the sinogram, and so their rings. The
        sharp rim of a round object that is centred on the axis looks like such a stripe.
    sigma : float or array, optional
        The standard deviation of the line integrals, for all rays or for each. By default it is
        read off the sinogram, where it grows with the attenuation as photon noise does.
    method : {"auto", "lowrank", "fast", "tv", "wavelet", "fbp"}
        "fbp" is filtered back-projection with the ramp filter: far quicker, linear, and good only
        with many views and little noise. The others are those of `sparsesig.reconstruct`, and give
        no negative values.
    prior, strength, workers, progress
        As for `sparsesig.reconstruct`.

    Returns
    -------
    ndarray of shape (size, size) or (slices, size, size)
        Attenuation per pixel, centred on the axis, and zero outside the circle that it turns in. A
        pixel is as wide as a detector is at the axis.

    Warns
    -----
    UserWarning
        If the axis cannot be found, or the angles seem to be in radians.

    Notes
    -----
    The default is model-based iterative reconstruction: weighted least squares with a plug-and-play
    prior, by the method of `sparsesig.reconstruct`. ``method="fbp"`` is textbook filtered
    back-projection. The fit of the rays' weights to the sinogram is this package's own.

    References
    ----------
    Kak and Slaney, "Principles of Computerized Tomographic Imaging", IEEE Press, 1988.

    Venkatakrishnan, Bouman and Wohlberg, "Plug-and-play priors for model based reconstruction",
    IEEE GlobalSIP, 2013.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> image, angles = np.pad(np.ones((14, 20)), ((20, 14), (12, 16))), np.arange(0, 180, 12)
    >>> sinogram = ss.operators.Radon(image.shape, angles, rotation_axis=26)(image)
    >>> bool(np.std(ss.sensing.reconstruct_ct(sinogram, angles) - image) < 0.05)
    True
    """
    data: Any = checked_lazy(sinogram, "sinogram") if is_lazy(sinogram) else sinogram
    if not (is_lazy(data) or np.ma.isMaskedArray(data)):
        data = as_numbers(data, "sinogram")
    angles = _checked_angles(angles, data.shape)
    stack, detectors = data[None] if data.ndim == 2 else data, data.shape[-1]
    size = detectors if size is None else as_integer(size, "size")
    distance = as_source_distance(source_distance, (max(size, detectors),) * 2)
    geometry = Geometry(angles, detectors, _checked_axis(rotation_axis, detectors), distance)
    strength, restore = as_nonnegative(strength, "strength"), None
    if as_choice(method, "method", [*METHODS, "fbp"]) != "fbp":
        restore = Restoration(chosen_prior(METHODS, method, prior, Layout(None, False)))
    elif prior is not None:
        raise ValueError("prior is of no use to method='fbp'")
    with using_workers(workers):
        chosen, sample = _sample(stack)
        sample = without_stripes(sample, angles) if rings else sample
        filled = without_gaps(sample)
        if rotation_axis is None:
            seen = ~np.isnan(sample).all(axis=(0, 2))
            axis = found_axis(filled[:, seen].mean(axis=0), geometry._replace(angles=angles[seen]))
            geometry = geometry._replace(axis=axis)
            _logger.info("found the axis: rotation_axis=%.2f", axis)
        noise = _noise(sigma, filled[:, np.argsort(angles, kind="stable")], data.shape)
        overfills = any(map(is_truncated, filled))
        task = Tomography(geometry, size, overfills, bool(rings), restore, noise, strength)
        slabs = _slabs(len(stack), size, 0 if restore is None else _SLAB_MARGIN)
        if restore is not None and len(slabs) > 1:
            terms = (task.term(sample[[k]], chosen[k]) for k in range(0, len(chosen), 3))
            task = replace(task, restore=restore.settled(terms))
        elif restore is not None:
            task = replace(task, restore=replace(restore, progress=progress))
        plane = (slice(0, size),) * 2
        pieces = [
            Piece((outer,), (inner, *plane), partial(task.slab, outer.start, kept))
            for outer, inner, kept in slabs
        ]
        slices = assembled(stack, pieces, "tomography", progress)
    return slices[0] if data.ndim == 2 else slices


def _checked_angles(value: ArrayLike, shape: Shape) -> Array:
    if len(shape) not in (2, 3):
        raise ValueError(
            f"sinogram must be (views, detectors) or (slices, views, detectors), not {shape}"
        )
    angles = as_angles(value)
    if len(angles) != shape[-2]:
        hints = {shape[-1]: ": pass its transpose"} if len(shape) == 2 else {}
        hints[shape[0]] = ": for a frame from each view, pass its swapaxes(0, 1)"
        raise ValueError(
            f"there are {len(angles)} angles, but sinogram has shape {shape} and so "
            f"{shape[-2]} views{hints.get(len(angles), '')}"
        )
    if len(angles) > 2 and np.ptp(angles) < 6.3:
        warn(f"angles span only {np.ptp(angles):.3g} degrees: if they are radians, convert them")
    return angles


def _checked_axis(value: float | None, detectors: int) -> float:
    axis = (detectors - 1) / 2 if value is None else as_number(value, "rotation_axis")
    if not -0.5 <= axis <= detectors - 0.5:
        raise ValueError(
            f"rotation_axis must be on the detector, 0 to {detectors - 1}, not {axis:g}"
        )
    return axis


def _sample(stack: Any) -> tuple[Array, Array]:
    """A few sinograms from all over the stack, and their numbers."""
    count = min(len(stack), _SAMPLED_SLICES)
    chosen = ((np.arange(count) + 0.5) * len(stack) / count).astype(int)
    values = stack[chosen].compute() if is_lazy(stack) else stack[chosen]
    sample = as_array(values, "sinogram", real=True, allow_nan=True)
    if not (known := ~np.isnan(sample).all(axis=(1, 2))).any():
        raise ValueError("sinogram is missing wherever it was sampled, so nothing is known")
    return chosen[known], sample[known]


def _noise(sigma: ArrayLike | None, sample: Array, shape: Shape) -> RayNoise | Array:
    if sigma is not None:
        levels = as_array(sigma, "sigma", real=True)
        variances = as_uncertainty(levels, np.broadcast_to(0.0, shape), None).offset
        return variances.reshape((1,) * (3 - variances.ndim) + variances.shape)
    noise = ray_noise(sample)
    _logger.info(
        "estimated the noise: sigma=%.3g * exp(%.3g * p)", noise.air**0.5, noise.growth / 2
    )
    return noise


def _slabs(count: int, size: int, margin: int) -> list[tuple[slice, slice, slice]]:
    """The slices to work on, those that are the slab's own, and where these lie in the first."""
    most = max(_SLAB_VOXELS // size**2, 1)
    margin, parts = min(margin, most // 4), -(-count // most)
    slabs = []
    for start, stop in ((i * count // parts, (i + 1) * count // parts) for i in range(parts)):
        first, last = max(start - margin, 0), min(stop + margin, count)
        slabs.append((slice(first, last), slice(start, stop), slice(start - first, stop - first)))
    return slabs
