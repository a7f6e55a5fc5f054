"""`reconstruct_ct`: slices from a sinogram."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._blocks import Piece, assembled, checked_lazy, is_lazy
from .._core.arrays import Array, Shape, as_array, as_numbers
from .._core.channels import Layout
from .._core.checks import as_choice, as_integer, as_number
from .._core.findings import report
from .._core.methods import Step, papers_of
from .._core.tasks import Deferred, estimate, settle, task
from .._core.warnings import InputWarning
from ..noise import NoiseModel
from ..noise._internal import RayNoise, ray_noise
from ..operators._internal import as_angles, as_source_distance
from ..priors._internal import PriorLike, chosen_prior, planned_prior
from ..reconstruction._internal import (
    METHODS,
    DataTerm,
    Restoration,
    Uncertainty,
    as_uncertainty,
    restoration_steps,
)
from ._alignment import air_levels, aligned, view_shifts
from ._rays import Geometry, is_truncated, without_gaps
from ._rotation_axis import found_axis
from ._tomography import Corrections, Tomography, mean_view

_SLAB_VOXELS = 1 << 22
_SLAB_MARGIN = 3
_SAMPLED_SLICES = 7


def _steps(settings: Mapping[str, Any]) -> Iterator[Step]:
    for name, done in ("air", "The level of air was subtracted"), ("shifts", "Views were aligned"):
        if np.any(settings[name]):
            yield Step(done)
    if settings["method"] == "fbp":
        yield Step(
            "It was reconstructed by filtered back-projection", papers_of(reconstruct_ct, "Kak")
        )
    else:
        yield from restoration_steps(settings, reconstruct_ct)


@task(_steps)
def reconstruct_ct(
    sinogram: ArrayLike,
    angles: ArrayLike,
    *,
    rotation_axis: float | None = None,
    source_distance: float | None = None,
    size: int | None = None,
    rings: bool = False,
    air: ArrayLike | None = None,
    shifts: ArrayLike | None = None,
    sigma: ArrayLike | NoiseModel | None = None,
    method: str = "auto",
    prior: PriorLike | None = None,
    strength: float = 1.0,
    outliers: bool | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Deferred[Array]:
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
    air : float or array, optional
        What a ray through nothing reads, in all views or in each. By default it is found, if the
        ends of the detector see air.
    shifts : float or array, optional
        How far the shadow in each view has moved, in detectors. By default it is found, if the
        object is wholly in view and the views shake. 0 leaves them as they are.
    sigma : float, array or NoiseModel, optional
        The standard deviation of the line integrals, for all rays or for each. By default it is
        read off the sinogram, where it grows with the attenuation as photon noise does.
    method : {"auto", "lowrank", "fast", "tv", "wavelet", "fbp"}
        "fbp" is filtered back-projection with the ramp filter: far quicker, linear, and good only
        with many views and little noise. The others are those of `sparsesig.reconstruct`, and give
        no negative values.
    outliers : bool, optional
        Whether to leave out rays that the other views contradict, such as stray hits on the
        detector. By default they are left out, unless the data is exact.
    prior, strength, workers, progress
        As for `sparsesig.reconstruct`.

    Returns
    -------
    ndarray of shape (size, size) or (slices, size, size)
        Attenuation per pixel, centred on the axis, and zero outside the circle that it turns in. A
        pixel is as wide as a detector is at the axis.

    Warns
    -----
    ModelWarning
        If the axis cannot be found.
    InputWarning
        If the angles seem to be in radians.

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
    restore = None
    if as_choice(method, "method", [*METHODS, "fbp"]) != "fbp":
        named = planned_prior(chosen_prior(METHODS, method, prior, Layout(None, False)))
        restore = Restoration(named)
    elif prior is not None:
        raise ValueError("prior is of no use to method='fbp'")
    given = None if sigma is None else _as_noise(sigma, data.shape).seeking(outliers, False)
    outliers = outliers if given is None else given.outliers
    none, sample = np.zeros(len(angles)), cache(partial(_sample, stack))
    fix = Corrections(geometry, outliers, none, none, rings)
    cleaned = cache(lambda: fix.cleaned(sample()[1]))

    def mean_of(fix: Corrections) -> tuple[Array, Array]:
        return mean_view(aligned(cleaned(), fix.air, fix.shifts))

    fix = replace(fix, is_estimated=(air is None, shifts is None))
    air = estimate("air", air, lambda: _found_air(*mean_of(fix)), ["outliers", "rings"])
    fix = replace(fix, air=_for_each_view(air, "air", none))
    shifts = estimate("shifts", shifts, lambda: _found_shifts(*mean_of(fix), geometry), ["air"])
    fix = replace(fix, shifts=_for_each_view(shifts, "shifts", none))
    filled = cache(lambda: without_gaps(aligned(cleaned(), fix.air, fix.shifts)))

    def axis() -> float:
        sinogram, seen = mean_of(fix)
        return found_axis(sinogram, geometry._replace(angles=angles[seen]))

    if rotation_axis is None:
        geometry = geometry._replace(axis=settle("rotation_axis", axis, ["air", "shifts"]))
    # A search that found nothing in the whole need not be repeated.
    is_clean = len(stack) == 1 and cleaned.cache_info().currsize and cleaned() is sample()[1]
    job = Tomography(geometry, size, replace(fix, geometry=geometry, is_clean=bool(is_clean)))
    if restore is not None:
        overfills = settle("is_truncated", lambda: any(map(is_truncated, filled())), ["air"])
        noise = given or RayNoise(
            *settle("ray_noise", lambda: _found_noise(filled(), angles), ["sigma"])
        )
        job = replace(job, is_truncated=overfills, noise=noise, strength=strength)
    slabs = _slabs(len(stack), size, 0 if restore is None else _SLAB_MARGIN)

    def terms() -> Iterator[DataTerm]:
        for number, sinogram in list(zip(*sample(), strict=True))[::3]:
            yield job.term(job.corrected(sinogram[None]), number)

    if restore is not None:
        restore = replace(restore.settled(terms()), progress=progress and len(slabs) == 1)
    plane, slab = (slice(0, size),) * 2, replace(job, restore=restore).slab
    pieces = [
        Piece((outer,), (inner, *plane), partial(slab, outer.start, kept))
        for outer, inner, kept in slabs
    ]
    return lambda: assembled(stack, pieces, "tomography", progress)[0 if data.ndim == 2 else ...]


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
        seen, done = f"angles span only {np.ptp(angles):.3g} degrees", "they may be radians"
        report("angles", seen, done, advice="convert them if they are", warning=InputWarning)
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


def _for_each_view(values: ArrayLike, name: str, views: Array) -> Array:
    array = as_array(values, name, real=True)
    if array.shape not in ((), views.shape):
        raise ValueError(f"{name} has shape {array.shape}, but there are {len(views)} views")
    return views + array


def _found_air(sinogram: Array, seen: Array) -> Array | float:
    levels = np.zeros(len(seen))
    levels[seen] = found = air_levels(sinogram)
    if found.any():
        done = f"air={found.mean():.4g} is subtracted" + ", and its drift" * bool(np.ptp(found))
        report("air", "the open beam does not read zero", done, advice="pass air=0 if it does")
    return levels if np.ptp(found) else float(found[0])


def _found_shifts(sinogram: Array, seen: Array, geometry: Geometry) -> Array | float:
    shifts = np.zeros(len(seen))
    shifts[seen] = view_shifts(sinogram, geometry._replace(angles=geometry.angles[seen]))
    if not shifts.any():
        return 0.0
    shake = f"the views shake by {shifts.std():.2g} detectors"
    report(
        "shifts",
        shake,
        "each is moved back",
        advice="pass shifts=0 to keep them",
        shake=shifts.std(),
    )
    return shifts


def _found_noise(sample: Array, angles: Array) -> tuple[float, ...]:
    noise = ray_noise(sample[:, np.argsort(angles, kind="stable")])
    done = f"sigma={noise.air**0.5:.3g} * exp({noise.growth / 2:.3g} * p) is used"
    report("noise", "the noise was measured in the sinogram", done, sigma=noise.air**0.5)
    return tuple(noise)


def _as_noise(sigma: ArrayLike | NoiseModel, shape: Shape) -> Uncertainty:
    noise = as_uncertainty(sigma, np.broadcast_to(0.0, shape), None)
    offset, gain, speckle = (a.reshape((1,) * (3 - a.ndim) + a.shape) for a in noise[:3])
    return Uncertainty(offset, gain, speckle, outliers=noise.outliers)


def _slabs(count: int, size: int, margin: int) -> list[tuple[slice, slice, slice]]:
    """The slices to work on, those that are the slab's own, and where these lie in the first."""
    most = max(_SLAB_VOXELS // size**2, 1)
    margin, parts = min(margin, most // 4), -(-count // most)
    slabs = []
    for start, stop in ((i * count // parts, (i + 1) * count // parts) for i in range(parts)):
        first, last = max(start - margin, 0), min(stop + margin, count)
        slabs.append((slice(first, last), slice(start, stop), slice(start - first, stop - first)))
    return slabs
