"""The noise of a film: what changes from frame to frame, and how long it stays.

The difference of two steadied frames has a frame's noise without the texture that repeats, and is
read like any picture.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..._blocks import Data, as_planes
from ..._core.arrays import Array
from ..._core.findings import report
from ..._core.imaging.motion import is_repeat, shifted, shots_of
from ..._core.imaging.samples import thinned
from ..._core.threads import single_threaded_blas
from ..._core.warnings import NoiseWarning
from ..._defects import outlying, without_filler
from .._fitted.pictures import SIDE
from .._model import NoiseModel, replaced, variance_of
from .excerpt import excerpt_of
from .stack import fit_noise, noise_of_known

_SHADING = 7  # pixels, over which the intensity is averaged
_MOST_PIXELS = 1 << 18  # in all differences
_QUIET = 0.25  # of the usual step between neighbours
_STAYS = 0.75  # if less of what looks like noise changes in a frame's time, much of it stays
_GROWS = 1.5  # the change over many frames, over that in one
_MOVED = 1.15  # the change in all frequencies, over that in the highest
_MOVING = 2.0  # changes this much stronger than a frame's noise are the scene's


def fit_film_noise(
    film: Data, *, white: bool = False, between: bool = True, maps: bool = True
) -> NoiseModel:
    """Without `between`, no frames are compared, and a fixed pattern counts as noise."""
    clips = [without_filler(w.stack[:, ~is_repeat(w.stack)]) for w in film.windows]
    clips = _without_quiet_frames(clips)
    model = fit_noise(as_planes(clips), film.layout, white=white, maps=maps)
    is_picture = len(film.frame_shape) > 1 and min(film.frame_shape[-2:]) >= SIDE
    if between and is_picture and not film.layout.is_complex:
        shots = [shot for clip in clips for shot in _shots(clip, model.sigma)]
        model = _compared(model, shots, maps) if shots else model
    if len(film.shape) == 4:  # the planes of all frames were piled up along one axis
        parts = {"offset": model.offset_map, "gain": model.gain_map}
        piled = {name: m[:, None] for name, m in parts.items() if m is not None and m.ndim == 4}
        model = replaced(model, **piled)
    return model


def _without_quiet_frames(clips: list[Array]) -> list[Array]:
    """A title or a closed shutter says nothing about the noise of the other frames."""

    def roughness(frame: Array) -> float:
        steps = thinned(np.abs(np.diff(frame)), 4096)
        return float(steps.mean()) if steps.size else 0.0

    levels = [np.array([roughness(frame) for frame in clip.swapaxes(0, 1)]) for clip in clips]
    least = _QUIET * np.median(np.concatenate(levels))
    kept = (clip[:, ~(own < least)] for clip, own in zip(clips, levels, strict=True))
    return [clip for clip in kept if clip.size]


def _shots(clip: Array, sigma: float) -> Iterator[tuple[Array, Array]]:
    """Two or more successive frames of one shot: as they are, and moved onto each other."""
    flat = clip.reshape(*clip.shape[:2], -1)
    clip = clip[:, np.any(np.fmin.reduce(flat, -1) < np.fmax.reduce(flat, -1), axis=0)]
    if clip.shape[1] > 1:
        for shot in shots_of(clip.mean(axis=0), sigma / len(clip) ** 0.5):
            if len(shot.path) > 1:
                run = clip[:, shot.frames]
                yield run, shifted(run, -shot.path) if shot.path.any() else run


def _compared(within: NoiseModel, shots: list[tuple[Array, Array]], maps: bool) -> NoiseModel:
    """`within` was fitted to single frames."""
    unmoved, steadied = zip(*shots, strict=True)
    between = partial(_between, within=within, maps=maps)
    if (found := between(_successive(steadied))) is None:
        return within
    model, share = found
    is_still = all(run is steady for run, steady in shots)
    changing = share if is_still else (between(_successive(unmoved)) or found)[1]
    if changing < _STAYS:
        # What stays in place is noise if it fades in time, or if the scene moves behind it.
        ends = [run[:, [0, -1]] for run in steadied]
        if (between(ends) or found)[1] > _GROWS * changing or _moves(ends):
            return replaced(within, persistence=1 - changing)
        report(
            "noise",
            "much of what looks like noise repeats from frame to frame",
            "it is kept as texture",
            advice="pass mix_frames=False if it is the sensor's pattern or frames were averaged",
            warning=NoiseWarning if changing < _STAYS / 2 else None,
            share=1 - changing,
        )
    if share > _MOVING and (within.sigma > 0 or model.spectrum is not None):
        return within
    return replaced(model, limits=within.limits, outliers=within.outliers)


def _successive(runs: tuple[Array, ...]) -> list[Array]:
    return [run[:, t : t + 2] for run in runs for t in range(0, run.shape[1] - 1, 2)]


def _between(pairs: list[Array], within: NoiseModel, maps: bool) -> tuple[NoiseModel, float] | None:
    """The noise of the differences, and its variance over that of `within`, if enough is known."""
    pairs = pairs[:: len(pairs) * pairs[0][0, 0].size // _MOST_PIXELS + 1]
    first, second = (as_planes([pair[:, [t]] for pair in pairs]) for t in (0, 1))
    shading = _shading(first / 2 + second / 2, within.limits)
    if np.isnan(shading).mean() > 0.7:
        return None
    changes = shading + (first - second) * 0.5**0.5
    changes[outlying(changes)] = np.nan
    with single_threaded_blas():
        model = noise_of_known(excerpt_of(changes), plain=False, maps=maps)
    own, other = (np.nanmean(variance_of(m, shading) + 0 * shading) for m in (model, within))
    return model, float(own / other) if other else np.inf


def _shading(means: Array, limits: tuple[float, float]) -> Array:
    """Local means in the last two axes; NaN where clipping hides the noise."""
    from scipy.ndimage import uniform_filter

    def blurred(values: Array) -> Array:
        once = uniform_filter(values.astype(means.dtype), _SHADING, axes=(-2, -1))
        return uniform_filter(once, _SHADING, axes=(-2, -1))

    known = ~np.isnan(means)
    shading = blurred(np.where(known, means, 0))
    if not known.all():
        shading /= np.maximum(blurred(known), 1e-6)
    if (clipped := np.isin(means, limits)).any():
        known &= blurred(clipped) < 0.005
    return np.where(known, shading, np.nan)


def _moves(pairs: list[Array]) -> bool:
    """Whether most of the scene changes more than the finest detail, unlike white noise."""
    changes = as_planes([pair[:, [0]] - pair[:, [1]] for pair in pairs])
    changes = changes - np.nanmedian(changes, axis=(-2, -1), keepdims=True)  # flicker
    fine = np.diff(np.diff(changes), axis=-2) / 2
    return bool(np.nanmedian(changes**2) > _MOVED * np.nanmedian(fine**2))
