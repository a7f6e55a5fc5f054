"""A PSF as users have it: checked, rid of its pedestal, and scaled to a sum of 1."""

import numpy as np
from numpy.typing import ArrayLike

from .._blocks import Data
from .._core.arrays import Array, as_array
from .._core.findings import report
from .._core.warnings import InputWarning, ModelWarning
from ..operators._internal import unit_psf
from ._grid import PSFGrid

_SMALLEST_RIMMED = 7
_LEAST_PEDESTAL = 0.02  # of all the light
_MOST_RIM_SLOPE = 0.1  # between the edge and a third of the way in, relative to the level


def as_psfs(psf: ArrayLike | PSFGrid, data: Data, remove_pedestal: bool) -> Array:
    """An array of (rows, columns, channels, *psf), in which one of each serves all."""
    psf = psf if isinstance(psf, PSFGrid) else as_array(psf, "psf", real=True).astype(float)
    psfs, shape = stacked(psf, data), data.frame_shape
    if all(m > n for m, n in zip(psfs.shape[3:], shape, strict=True)):
        seen = f"psf has shape {psfs.shape[3:]} and data only {shape}"
        report("psf", seen, "they may be swapped", warning=InputWarning)
    each = psfs.reshape(-1, *psfs.shape[3:])
    each = _without_pedestals(each) if remove_pedestal else each
    each = np.array([unit_psf(one, len(shape)) for one in each])
    _warn_of_misplacement(each.mean(axis=0))
    return each.reshape(psfs.shape)


def stacked(psf: Array | PSFGrid, data: Data) -> Array:
    """The same, unchanged but for the order of its axes."""
    psfs = psf.psfs if isinstance(psf, PSFGrid) else psf[None, None]
    ndim, axis = len(data.frame_shape), data.frame_layout.channel_axis
    subject = "each PSF of the grid" if isinstance(psf, PSFGrid) else "psf"
    what = f"{subject} has shape {psfs.shape[2:]}"
    if psfs.ndim - 2 == ndim:
        return psfs[:, :, None]
    if axis is None or psfs.ndim - 2 != ndim + 1 or (ndim == 1 and isinstance(psf, PSFGrid)):
        hint = ": wrap a grid of PSFs in PSFGrid" * (psfs.ndim - 4 >= ndim > 1)
        raise ValueError(f"{what}, but data has {ndim} axes besides any channel_axis{hint}")
    psfs, parts = np.moveaxis(psfs, 2 + axis, 2), 1 + data.layout.is_complex
    if psfs.shape[2] == 1:
        return psfs
    if psfs.shape[2] != data.n_channels // parts:
        raise ValueError(
            f"{what}, which holds {psfs.shape[2]} channels along channel_axis, "
            f"but data has {data.n_channels // parts}"
        )
    return np.concatenate([psfs] * parts, axis=2)


def unstacked(psfs: Array, data: Data) -> Array | PSFGrid:
    """As the user would give them."""
    if psfs.shape[2] == 1:
        psfs = psfs[:, :, 0]
    else:
        count = data.n_channels // (1 + data.layout.is_complex)
        psfs = np.moveaxis(psfs[:, :, :count], 2, 2 + (data.frame_layout.channel_axis or 0))
    return psfs[0, 0] if psfs.shape[:2] == (1, 1) else PSFGrid(psfs)


def off_pedestals(psfs: Array) -> tuple[Array, list[float]]:
    """The PSFs without any pedestal, and the levels of those."""
    from scipy.ndimage import binary_dilation

    cleaned, levels = psfs.copy(), []
    for psf in cleaned:
        if (found := _pedestal(psf)) is not None:
            level, noise = found
            psf -= level
            # The rim's noise would pass for faint wings all round.
            psf *= binary_dilation(psf > 4 * noise, np.ones((3,) * psf.ndim), iterations=2)
            levels.append(level)
    return cleaned, levels


def _without_pedestals(psfs: Array) -> Array:
    cleaned, levels = off_pedestals(psfs)
    if levels:
        report(
            "psf",
            f"psf stands on a flat pedestal of {np.mean(levels):.4g}",
            "that was removed",
            advice="pass remove_pedestal=False if that light belongs to the blur",
            warning=ModelWarning,
        )
    return cleaned


def _pedestal(psf: Array) -> tuple[float, float] | None:
    """The level and noise of a wide, flat rim around a compact peak. True wings keep falling."""
    axes = [axis for axis, n in enumerate(psf.shape) if n >= _SMALLEST_RIMMED]
    if not axes:
        return None
    indices = np.indices(psf.shape, sparse=True)
    depth = np.ones(psf.shape)  # 0 at the edge, and 1 at the centre
    for axis in axes:
        half = (psf.shape[axis] - 1) / 2
        depth = np.minimum(depth, 1 - np.abs(indices[axis] - half) / half)
    edge, inner = psf[depth <= 0.1], psf[(depth > 0.1) & (depth <= 0.35)]
    level = float(np.median(edge))
    noise = 1.48 * float(np.median(np.abs(edge - level)))
    chance = 4 * noise / np.sqrt(min(edge.size, inner.size))
    is_flat = abs(np.median(inner) - level) <= max(_MOST_RIM_SLOPE * abs(level), chance)
    is_weighty = abs(level) > chance and abs(level) * psf.size > _LEAST_PEDESTAL * abs(psf.sum())
    has_peak = psf.max() - level > max(8 * noise, 0.1 * abs(level))
    return (level, noise) if is_flat and is_weighty and has_peak else None


def _warn_of_misplacement(psf: Array) -> None:
    sizes, light = np.array(psf.shape), np.maximum(psf, 0) ** 2
    middle = tuple(slice(n // 4, n - n // 4) for n in psf.shape)
    if light[middle].sum() < 0.1 * light.sum() < np.fft.fftshift(light)[middle].sum() / 9 and (
        psf.flat[0] > psf.max() / 2
    ):
        seen, advice = (
            "psf seems to have its origin in a corner",
            "centre it with numpy.fft.fftshift",
        )
        report("psf", seen, "the result may be torn", advice=advice, warning=InputWarning)
        return
    places = np.indices(psf.shape).reshape(psf.ndim, -1)
    offsets = places @ light.ravel() / light.sum() - sizes // 2
    if np.any(np.abs(offsets) > np.maximum(0.25 * sizes, 3)):
        shift = ", ".join(f"{offset:.0f}" for offset in offsets)
        seen = f"psf lies ({shift}) pixels off its centre"
        report("psf", seen, "the result shifts the other way", warning=InputWarning)
