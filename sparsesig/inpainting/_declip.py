"""`declip`: its arguments and its decisions."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._blocks import Block, Data, Tiling
from .._core.arrays import Array
from .._core.checks import as_number
from .._core.findings import report
from .._core.methods import Step, papers_of
from .._core.tasks import Deferred, settle, task
from .._core.threads import map_threads
from .._core.tiling import Tile, tiles
from .._core.warnings import ModelWarning
from ..noise._internal import clipping_limits
from ._limiter import Curve, likeliest_curve
from ._overshoot import checked_peaks

Limits = tuple[float, float]

_BLOCK_SAMPLES, _TILE_SAMPLES, _MARGIN = 1 << 21, 1 << 16, 1 << 11


def _steps(settings: Mapping[str, Any]) -> Iterator[Step]:
    sentence = "Clipped samples were given their expected values under a sparse spectrogram"
    yield Step(sentence, papers_of(declip))
    if any(math.isfinite(ceiling) for _, _, ceiling, _ in settings.get("limiter") or ()):
        yield Step("They were restored under the curve of a limiter, fitted to the intact samples")


@task(_steps)
def declip(
    data: ArrayLike,
    *,
    limits: float | tuple[float | None, float | None] | None = None,
    channel_axis: int | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Deferred[Array]:
    """Restore the peaks of a signal that was clipped.

    A clipped sample is not missing: it is known to lie beyond the limit. Each gets its expected
    value given that bound, the samples around it, and a sparse spectrogram that is fitted in turns.
    If the intact samples show that a limiter had rounded the peaks, they stay under its ceiling.
    Peaks that stand higher than the spread of the intact values allows are lowered.

    Parameters
    ----------
    data : array
        A real signal, with or without channels. NaN and masked entries are missing, and stay as
        they are. A Dask array gives a lazy one; only a sample is computed at once, for the limits.
    limits : float or (low, high), optional
        Samples at or beyond these are clipped. One number stands for ``(-limits, limits)``, and
        None in a pair for a side that is intact. By default they are each channel's lowest and
        highest value, if samples pile up there. A warning says if none do.
    channel_axis : int, optional
        The axis of channels, which are restored one by one.
    workers : int, optional
        The number of threads; by default, one for each CPU that the process may use. The result
        does not depend on it.
    progress : bool
        Show a progress bar.

    Returns
    -------
    ndarray
        Of the shape and in the units of `data`, with all other samples unchanged. It is floating
        point, since the peaks may not fit the type of `data`.

    Notes
    -----
    The cost follows the clipped passages, and grows with the cube of the share that they lose.

    References
    ----------
    Záviška, Rajmic, Ozerov and Rencker, "A survey and an extensive evaluation of popular audio
    declipping methods", IEEE Journal of Selected Topics in Signal Processing 15(1), 2021.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> t = np.arange(2000)
    >>> chord = np.sin(0.11 * t) + np.sin(0.17 * t)
    >>> restored = ss.inpainting.declip(chord.clip(-1.5, 1.2))
    >>> bool(np.std(restored - chord) < 0.02)
    True
    """
    given = None if limits is None else _as_limits(limits)
    opened = Data(data, channel_axis)
    if opened.layout.is_complex:
        raise TypeError("data must be real: declip the two parts of a complex signal apart")
    if sum(n > 1 for n in opened.shape) > 1:
        raise ValueError(
            f"data must be a signal, but its samples have shape {opened.shape}: "
            "pass channel_axis= if one axis holds channels"
        )
    each = [given] * opened.n_channels if given else settle("limits", lambda: _found_limits(opened))
    curves = settle("limiter", lambda: _found_curves(opened, each), ["limits"])
    work = partial(_declipped, each, [Curve(*curve) for curve in curves])
    return partial(opened.map, work, Tiling(_BLOCK_SAMPLES, _MARGIN), "declip", progress)


def _found_limits(data: Data) -> list[Limits]:
    each = [clipping_limits(channel[None]) for channel in data.sample]
    if np.isinf(each).all():
        seen, done = "no samples pile up at the highest or lowest value", "nothing is restored"
        advice = "pass limits= if the signal was filtered or compressed after it was clipped"
        report("limits", seen, done, advice=advice, warning=ModelWarning)
    else:
        levels = "; ".join(f"{low:g} and {high:g}" for low, high in each)
        report("limits", "samples pile up at the extremes", f"it is taken as clipped at {levels}")
    return each


def _found_curves(data: Data, each: list[Limits]) -> list[tuple[float, float, float, bool]]:
    pairs = zip(data.sample, each, strict=True)
    curves = [likeliest_curve(channel.ravel(), *limits) for channel, limits in pairs]
    if (ceiling := min(curve.ceiling for curve in curves)) < math.inf:
        seen = "the intact samples are rounded off, as by a limiter"
        report("limiter", seen, f"peaks stay within {ceiling:.4g} of the centre", ceiling=ceiling)
    return [curve[:] for curve in curves]


def _as_limits(limits: float | tuple[float | None, float | None]) -> Limits:
    if not np.iterable(limits):
        level = as_number(limits, "limits")
        limits = (-level, level)
    if len(pair := list(limits)) != 2:
        raise ValueError(f"limits must be one number or (low, high), not {len(pair)} numbers")
    low, high = (
        intact if value is None or value == intact else as_number(value, "limits")
        for value, intact in zip(pair, (-math.inf, math.inf), strict=True)
    )
    if low >= high:
        raise ValueError(f"limits must rise from low to high, but they are {low:g} and {high:g}")
    return low, high


def _declipped(each: list[Limits], curves: list[Curve], block: Block) -> Array:
    lines = block.stack.reshape(len(block.stack), -1)
    result = lines.copy()

    def run(job: tuple[int, Tile]) -> None:
        channel, (outer, inner, kept) = job
        low, high = np.array(each[channel], lines.dtype)
        line = lines[channel][outer].clip(low, high)
        if np.isin(line[kept], (low, high)).any():
            peaks = checked_peaks(partial(_restored, curves[channel]), line, low, high)
            result[channel][inner] = peaks[kept]

    parts = tiles(lines.shape[1:], _TILE_SAMPLES, _MARGIN)
    map_threads(run, [(channel, tile) for channel in range(len(lines)) for tile in parts])
    return result.reshape(block.stack.shape)


def _restored(curve: Curve, line: Array, low: float, high: float) -> Array:
    from ._peaks import restored_peaks  # inpaint should not wait for this import

    sides = (line >= high).astype(np.int8) - (line <= low)
    peaks = curve.applied(restored_peaks(curve.undone(line), sides))
    return np.where(sides * (peaks - line) > 0, peaks, line)
