"""Filling the gaps of a film from the frames around them, once each shot has been steadied.

The constants were tried on the damage of ``examples/benchmarks/films.py``.
"""

from dataclasses import dataclass, replace

import numpy as np

from .._blocks import Block, Tiling
from .._core.arrays import Array, Shape
from .._core.findings import report
from .._core.imaging.gaps import fill_smoothly
from .._core.imaging.motion import Shot, shifted, shots_of
from .._core.warnings import InputWarning
from ..noise import NoiseModel
from ..noise._internal import cropped, of_frame, replaced
from ..priors._internal import in_steady_film
from ._filling import Filling

# By the number of a frame's axes.
WINDOWS = {
    2: Tiling(1 << 24, 64, frames=16, frame_margin=4),
    3: Tiling(1 << 24, 24, frames=8, frame_margin=2),
}
_NEIGHBOURHOOD = 3.0  # pixels, over which two fills are compared
_TRUSTED = 0.7
_HOLE = 3  # pixels on a side; narrower gaps are settled by the frame's own samples


@dataclass(frozen=True)
class FilmFilling:
    filling: Filling

    def __call__(self, block: Block) -> Array:
        stack, model = block.stack, cropped(self.filling.model, block.box)
        if not (self.filling.is_noisy or np.isnan(stack[:, *block.kept]).any()):
            return stack
        result = stack.copy()
        for frames, path in _shots(stack, model.sigma):
            if np.isnan(stack[:, frames]).reshape(len(stack), -1).all(axis=1).any():
                seen = "some frames have nothing known near them"
                report("gaps", seen, "they stay missing", warning=InputWarning)
                continue
            box = (frames, *[slice(None)] * (stack.ndim - 2))
            filling = replace(self.filling, model=cropped(model, box))
            result[:, frames] = _filled(stack[:, frames], path, filling)
        return result


def _shots(stack: Array, noise: float) -> list[Shot]:
    """A frame that is wholly missing lies on the camera's path, in the shot before it."""
    known = ~np.isnan(stack)
    seen = np.flatnonzero(known.any(axis=(0, *range(2, stack.ndim))))
    if len(seen) < 2:
        return [Shot(slice(None), np.zeros((stack.shape[1], stack.ndim - 2), int))]
    grey = stack[:, seen][known.reshape(len(stack), -1).sum(axis=1).argmax()]
    shots = shots_of(grey, noise)
    starts = [0, *(int(seen[shot.frames.start]) for shot in shots[1:]), stack.shape[1]]
    found = []
    for shot, start, stop in zip(shots, starts, starts[1:], strict=False):
        path = [np.interp(range(start, stop), seen[shot.frames], along) for along in shot.path.T]
        found.append(Shot(slice(start, stop), np.rint(path).T.astype(int)))
    return found


def _filled(shot: Array, path: Array, filling: Filling) -> Array:
    steady = shifted(shot, -path)
    nearest = shifted(_nearest_in_time(steady), path)
    if (prior := in_steady_film(filling.restore.prior, shot.shape[1:])) is None:
        return _frame_by_frame(shot, nearest, filling)
    together = Filling(
        replace(filling.restore, prior=prior), _moved(filling.model, shot.shape, -path)
    )
    result = shifted(together.filled(Block.whole(steady)), path)
    # Groups would carry whatever the other frames show into a hole, be it another object.
    for t in range(shot.shape[1]):
        if (doubtful := _doubtful_holes(shot[:, t], nearest[:, t])).any():
            frame = Block.whole(np.where(doubtful, np.nan, result[:, t]))
            result[:, t] = replace(filling, model=NoiseModel()).filled(frame)
    return result


def _moved(model: NoiseModel, shape: Shape, shifts: Array) -> NoiseModel:
    """With its maps shifted as the frames are."""
    maps = {"offset": model.offset_map, "gain": model.gain_map}
    moved = {
        name: shifted(np.broadcast_to(values, shape), shifts)
        for name, values in maps.items()
        if values is not None
    }
    return replaced(model, **moved)


def _doubtful_holes(frame: Array, nearest: Array) -> Array:
    """Those that the other frames lack too, or around which they show something else."""
    from scipy import ndimage

    missing = np.isnan(frame)
    holes = ndimage.binary_opening(missing.all(axis=0), np.ones((_HOLE,) * (frame.ndim - 1)))
    if not holes.any() or holes.all():
        return np.zeros_like(missing)
    labels, count = ndimage.label(holes)
    trust = (_trust(frame, nearest) * ~np.isnan(nearest)).mean(axis=0)
    is_doubtful = np.append(False, ndimage.mean(trust, labels, range(1, count + 1)) < _TRUSTED)
    return missing & is_doubtful[labels]


def _frame_by_frame(shot: Array, nearest: Array, filling: Filling) -> Array:
    """For any prior. Its fill gives way to the neighbours' samples where those fit better."""
    missing = np.isnan(shot)
    is_blank = np.asarray(missing.all(axis=tuple(range(2, shot.ndim)), keepdims=True))
    starts = np.where(is_blank, nearest, shot)
    result = np.empty_like(shot)
    for t in range(shot.shape[1]):
        alone = replace(filling, model=of_frame(filling.model, t))
        result[:, t] = own = alone.filled(Block.whole(starts[:, t]))
        changes = shot[:, t] - nearest[:, t]
        if (wanted := missing[:, t] & ~np.isnan(nearest[:, t]) & ~is_blank[:, t]).any():
            guess = nearest[:, t] + fill_smoothly(changes, np.isnan(changes))
            blend = own + _trust(shot[:, t], nearest[:, t]) * (guess - own)
            np.copyto(result[:, t], blend, "same_kind", wanted)
    return result


def _trust(frame: Array, nearest: Array) -> Array:
    """From 0 to 1: whether the change from the other frames is easier to fill than the frame."""
    changes = frame - nearest
    own, borrowed = (_roughness(values) ** 2 for values in (frame + 0 * changes, changes))
    total = own + borrowed
    return np.divide(own, total, np.ones_like(total), where=total > 0)


def _nearest_in_time(steady: Array) -> Array:
    """Each sample as the other frames have it: on the line between the nearest that are known."""
    sums, totals = np.zeros_like(steady), np.zeros_like(steady)
    for order in range(steady.shape[1]), reversed(range(steady.shape[1])):
        last, age = np.zeros_like(steady[:, 0]), np.full_like(steady[:, 0], np.inf)
        for t in order:
            sums[:, t] += last / age
            totals[:, t] += 1 / age
            gaps = np.isnan(steady[:, t])
            last, age = np.where(gaps, last, steady[:, t]), np.where(gaps, age + 1, 1)
    return sums / np.where(totals > 0, totals, np.nan)


def _roughness(frame: Array) -> Array:
    """The local variance of the known samples, carried into the gaps. A fill errs by about that."""
    from scipy.ndimage import gaussian_filter

    gaps, widths = np.isnan(frame), (0, *[_NEIGHBOURHOOD] * (frame.ndim - 1))
    filled = fill_smoothly(frame.astype(float), gaps)
    squares = fill_smoothly((filled - gaussian_filter(filled, widths)) ** 2, gaps)
    return gaussian_filter(squares, widths)
