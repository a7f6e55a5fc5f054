"""Jumps in a record's baseline, as where a detector or a valve is switched.

No smooth baseline follows one, and peaks would be spent on it. Unlike the front of a tailing peak,
a jump has the same steady slope for a long way on both sides.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._core.arrays import Array
from ..._core.imaging.gaps import interpolated
from ..._core.imaging.samples import MEDIAN_SIZE

_BLOCKS = 4, 8, 16, 32, 64, 128  # the samples that a jump may take
_SIDE = 5  # steps from block to block, on each side
_STEADY = 0.1  # of the jump: by how much any of those steps may differ from their mean
_PARALLEL = 0.03  # the same for the two sides' means
_CLEAR = 8.0  # standard errors


def without_jumps(channels: Array) -> tuple[Array, Array]:
    """Records (channels, samples) less their jumps, with NaN where those rise; and the jumps."""
    level, jumps = channels.astype(float), np.zeros(channels.shape)
    for row, total in zip(level, jumps, strict=True):
        for block in _BLOCKS:
            for start in _starts(row, block):
                rise = np.clip((np.arange(len(row)) - start + 1) / (block + 1), 0, 1)
                rise *= _height(row, start, block)
                row -= rise
                total += rise
                row[start - block : start + 2 * block] = np.nan  # a rounded jump has feet
    return level, jumps


def _starts(record: Array, block: int) -> list[int]:
    """Of the blocks that hold a jump, the most abrupt first."""
    span, seen = (2 * _SIDE + 2) * block, ~np.isnan(record)
    if len(record) <= span + block or not seen.any():
        return []
    bridged = interpolated(record[None] - record[seen][0], ~seen[None])[0]
    sums = np.cumsum(np.pad([bridged, seen], [(0, 0), (1, 0)]), axis=1)
    means, shares = (sums[:, block:] - sums[:, :-block]) / block
    means[shares < 0.5] = np.nan
    stride = block // 4
    blocks = sliding_window_view(means, span + 1)[::stride, ::block]
    steps = np.diff([blocks[:, : _SIDE + 1], blocks[:, _SIDE + 2 :]])
    slope = steps.mean(axis=(0, 2))
    heights = np.abs(blocks[:, _SIDE + 2] - blocks[:, _SIDE] - 2 * slope)
    unevenness = np.abs(steps - slope[:, None]).max(axis=(0, 2))
    noise = np.median(np.abs(np.diff(record[seen], 2))) / MEDIAN_SIZE / 3**0.5
    is_jump = (unevenness < _STEADY * heights) & (heights > _CLEAR * noise / block**0.5)
    is_jump &= np.abs(np.subtract(*steps.mean(axis=2))) < _PARALLEL * heights
    is_jump &= heights > 1e-5 * np.ptp(bridged)
    found, starts = np.flatnonzero(is_jump), list[int]()
    for start in found[np.argsort(unevenness[found] / heights[found])] * stride + span // 2:
        if all(abs(start - other) > span // 2 for other in starts):
            starts.append(int(start))
    return starts


def _height(record: Array, start: int, block: int) -> float:
    """From the widest surroundings that one parabola with a jump still fits."""
    height, first, offsets = 0.0, None, np.arange(len(record)) - start - (block - 1) / 2
    for reach in (_SIDE + 1) * block * 1.5 ** np.arange(6):
        used = (np.abs(offsets) > 1.5 * block) & (np.abs(offsets) < reach) & ~np.isnan(record)
        design = np.column_stack([offsets[used] > 0, np.vander(offsets[used] / reach, 3)])
        terms = np.linalg.lstsq(design, record[used])[0]
        scatter = np.std(record[used] - design @ terms)
        if scatter > 1.15 * (first := scatter if first is None else first):
            break
        height = float(terms[0])
    return height
