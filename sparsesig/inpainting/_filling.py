"""Fill a (channels, *spatial) array: cluster by cluster, tile by tile, and coarse to fine."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.ndimage import zoom

from .._core.arrays import Array
from .._core.channels import in_any_channel
from .._core.gaps import fill_smoothly, halved
from .._core.tiling import tiles
from ..operators import Mask
from ..reconstruction._internal import Plan
from ._regions import Box, bounding_box, damaged_boxes, grown, has_hole, within

# By the number of spatial axes: how far the context reaches, and the most samples in a tile.
_MARGINS = {1: 512, 2: 24, 3: 12}
_TILE_SAMPLES = {1: 1 << 11, 2: 1 << 18, 3: 1 << 21}
_PATCH = 6  # a hole of this size is beyond a patch
_SMALLEST_HALVED = 40
_WIDEST_WINDOW = 320
_WIDEST_CONTEXT = 128


def fill(stack: Array, missing: Array, plan: Plan, on_done: Callable[[int], object]) -> None:
    """Overwrite the `missing` entries in place; or all, if the plan says that they are noisy.

    `on_done` is told how many pixels have been dealt with.
    """
    margin = _MARGINS[stack.ndim - 1]
    damaged = np.ones(stack.shape[1:], bool) if plan.sigma else in_any_channel(missing)
    for box, own in damaged_boxes(damaged, margin):
        part, gaps = stack[:, *box], missing[:, *box]
        start = _from_half_size(stack, missing, box, plan)
        source = part.copy() if plan.sigma else part
        for tile in tiles(own.shape, _TILE_SAMPLES[own.ndim], 0):
            if not (wanted := own[tile.inner]).any():
                continue
            spans = zip(bounding_box(wanted), tile.inner, strict=True)
            core = tuple(slice(t.start + s.start, t.start + s.stop) for s, t in spans)
            context = grown(core, margin, own.shape)
            first = None if start is None else start[:, *context]
            restored = _restore(source[:, *context], gaps[:, *context], first, plan)
            changed = own[core] & (gaps[:, *core] | bool(plan.sigma))
            np.copyto(part[:, *core], restored[:, *within(core, context)], where=changed)
            on_done(int(wanted.sum()))


def _restore(stack: Array, missing: Array, start: Array | None, plan: Plan) -> Array:
    first = fill_smoothly(stack, missing) if start is None else np.where(missing, start, stack)
    if missing.all():
        return first
    where = None if plan.sigma else in_any_channel(missing)
    if stack.ndim == 2:
        plan = replace(plan, window=_window_for(in_any_channel(missing), len(stack)))
    plan = replace(plan, wide=has_hole(~in_any_channel(~missing), 4)).checked(stack.shape)
    return plan.run(
        Mask(~missing),
        np.where(missing, 0, stack),
        start=first,
        warm=start is not None,
        where=where,
    )


def _window_for(missing: Array, channels: int) -> int:
    """A window must reach well past the longest gap; its cost grows with its square."""
    edges = np.flatnonzero(np.diff(missing, prepend=False, append=False))
    longest = np.max(edges[1::2] - edges[::2], initial=0)
    return int(np.clip(4 * longest, 48, max(_WIDEST_WINDOW // channels, 8)))


def _from_half_size(stack: Array, missing: Array, box: Box, plan: Plan) -> Array | None:
    """A start for holes that patches cannot bridge: at half the size, they are half as wide."""
    if not has_hole(
        ~in_any_channel(~missing[:, *box]), _WIDEST_WINDOW // 4 if len(box) == 1 else _PATCH
    ):
        return None
    wider = grown(
        box, min(max(s.stop - s.start for s in box) // 2, _WIDEST_CONTEXT), stack.shape[1:]
    )
    stack, missing, kept = stack[:, *wider], missing[:, *wider], within(box, wider)
    if min(stack.shape[1:][-2:]) < _SMALLEST_HALVED:
        return fill_smoothly(stack, missing)[:, *kept]
    known = np.array([halved(channel) for channel in (~missing).astype(stack.dtype)])
    small = np.array([halved(channel) for channel in np.where(missing, 0, stack)]) / np.maximum(
        known, 1
    )
    fill(small, known == 0, replace(plan, sigma=0.0, lam=None, counts=False), lambda count: None)
    large = np.array(
        [zoom(channel, 2, order=1, mode="nearest", grid_mode=True) for channel in small]
    )
    return large[:, *kept]
