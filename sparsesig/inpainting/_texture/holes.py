"""Which gaps get texture, and the surroundings that each takes it from."""

import numpy as np
from scipy import ndimage

from ..._background import estimate_background
from ..._blocks import Block, Box, Work, clusters, grown
from ..._core.arrays import Array
from ..._core.channels import in_any_channel
from ..._core.imaging.gaps import fill_smoothly
from ..._core.progress import progress_bar
from ..._core.threads import map_threads
from ..._defects import filler
from .kernels import SIDE
from .levels import FEWEST_SOURCES, known_patches
from .synthesis import synthesised

_WIDE = 7  # pixels; narrower gaps are better restored than made up
_APART = 16  # holes that are closer are filled together
_LEAST_MARGIN = 96
_SMOOTH = 0.1  # the variance that shading leaves around a hole, over its own


def with_texture(restore: Work, is_noisy: bool, progress: bool, block: Block) -> Array:
    """A picture whose narrow gaps, and noise, are left to `restore`, and whose holes are copied."""
    gaps = np.isnan(block.stack)
    stack, wide, holes = block.stack.copy(), np.zeros(gaps.shape[1:], bool), []
    for box, own in clusters(~in_any_channel(~gaps), _APART):
        cores = ndimage.minimum_filter(own, _WIDE)
        wide[box] |= own & ndimage.maximum_filter(cores, 2 * _WIDE + 1)
    for box, own in clusters(wide, _APART):
        # A rough fill serves the restoration, and any other hole nearby, until the patches come.
        part = stack[:, *box]
        np.copyto(part, np.nan_to_num(fill_smoothly(part, np.isnan(part))), where=own)
        holes.append((box, own))
    if is_noisy or np.any(gaps & ~wide):
        stack = restore(block._replace(stack=stack)).copy()

    def copied(hole: tuple[Box, Array]) -> Array:
        return _filled(stack, wide, *hole)

    with progress_bar(progress, "texture", len(holes), "hole") as bar:
        for (box, own), values in zip(holes, map_threads(copied, holes, bar.update), strict=True):
            stack[:, *box][:, own] = values
    return stack


def _filled(stack: Array, wide: Array, box: Box, own: Array) -> Array:
    """The values for one hole, from a window that is about three times its size."""
    margin = max(_LEAST_MARGIN, int(np.count_nonzero(own) ** 0.5))
    while True:
        window = grown(box, margin, wide.shape)
        picture = stack[:, *window]
        padding = filler(np.where(wide[window], np.nan, picture))
        unknown = wide[window] | padding.any(axis=0)
        count = np.count_nonzero(known_patches(unknown)) if min(wide.shape) >= SIDE else 0
        if count >= max(FEWEST_SOURCES, np.count_nonzero(own) / 4) or unknown.shape == wide.shape:
            break
        margin *= 2
    if count < FEWEST_SOURCES / 4:
        raise ValueError(
            f"texture=True has too little known data to copy from: {count} patches of "
            f"{SIDE}x{SIDE} pixels are whole, and it needs {FEWEST_SOURCES // 4}"
        )
    hole = np.zeros(unknown.shape, bool)
    spans = zip(box, window, strict=True)
    hole[*(slice(s.start - w.start, s.stop - w.start) for s, w in spans)] = own
    if padding.any():
        picture = fill_smoothly(picture, np.broadcast_to(unknown, picture.shape))
    shading = _shading(picture, hole, unknown)
    detail = picture - shading
    low, high = (f(detail, axis=(1, 2), keepdims=True) for f in (np.min, np.max))
    unit = (high - low).max() or 1
    filled = synthesised(((detail - low) / unit).astype(np.float32), hole, unknown)
    return (shading + np.clip(low + unit * filled, low, high))[:, hole]


def _shading(picture: Array, hole: Array, unknown: Array) -> Array:
    """The light, where it is smooth around the hole as in a sky. No patch may have its level."""
    width = max(np.count_nonzero(hole) ** 0.5 / 2, _APART)
    shading = np.stack([estimate_background(c, width, sign=0, weights=~unknown) for c in picture])
    ring = ndimage.maximum_filter(hole, 2 * SIDE + 1) & ~unknown
    misfit = np.square((picture - shading)[:, ring], dtype=float).sum()
    is_smooth = misfit < _SMOOTH * ring.sum() * shading.var(axis=(1, 2), dtype=float).sum()
    return shading * is_smooth
