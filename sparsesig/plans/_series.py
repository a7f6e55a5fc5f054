"""One plan for many arrays, from a mosaic of parts of them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._blocks import in_memory, spread_frames
from .._core.tasks import Draft
from ._plan import Plan, draw_up

_MOST_ARRAYS = 16
_MOST_SAMPLES = 1 << 22  # in the mosaic
_JPEG_BLOCK = 16


def plan_for_series(
    task: Callable[..., Any], series: Sequence[Any], /, *arguments: Any, **options: Any
) -> Plan:
    """For a task on images or films. `series` may open each array only when it is indexed.

    The arrays may differ in size, but not in their axes or channels. Arguments of one array, such
    as a mask, have no place here: put NaN in the arrays instead.
    """
    chosen = spread_frames(len(series), _MOST_ARRAYS)
    if len(chosen) == 1:
        return draw_up(task, (series[0], *arguments), options, Draft())
    axis, time_axis = options.get("channel_axis"), options.get("time_axis")
    parts = [_middle(series[i], axis, _MOST_SAMPLES // len(chosen)) for i in chosen]
    kinds = {(part.ndim, axis is None or part.shape[axis], part.dtype) for part in parts}
    if len(kinds) > 1:
        raise ValueError("one plan needs inputs with the same axes, channels and type of sample")
    common = tuple(map(slice, np.min([part.shape for part in parts], axis=0)))
    space = [a for a in range(len(common)) if axis is None or a != axis % len(common)]
    join = np.ma.concatenate if any(map(np.ma.isMaskedArray, parts)) else np.concatenate
    mosaic = join([part[common] for part in parts], space[0] if time_axis is None else time_axis)
    return draw_up(task, (mosaic, *arguments), options, Draft(is_mosaic=True))


def _middle(array: Any, channel_axis: int | None, most: int) -> Any:
    """A copy of a central part, cut so that the blocks of a JPEG line up in the mosaic."""
    sides = np.array(array.shape)
    is_space = np.ones(len(sides), bool)
    is_space[[] if channel_axis is None else channel_axis] = False
    while sides.prod() > most and (sides * is_space).max() > 2 * _JPEG_BLOCK:
        sides[(sides * is_space).argmax()] //= 2
    sides -= sides % _JPEG_BLOCK * (is_space & (sides > 2 * _JPEG_BLOCK))
    starts = (array.shape - sides) // (2 * _JPEG_BLOCK) * _JPEG_BLOCK
    return in_memory(array[tuple(map(slice, starts, starts + sides))]).copy()
