"""The mechanism: each part in turn fits what the others leave, and what stands out is set aside.

The constants are judgements, made on the simulations of ``examples/benchmarks/separation.py``.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from .._background import Splines, counting_step, local_scatter
from .._core.arrays import Array
from .._core.imaging.gaps import fill_smoothly
from ._clicks import clicks_in
from ._lowrank import line_units
from ._parts import SIGNS, SPREAD, Part, Scene

_OWN_ROUNDS = 30
_SETTLED = 0.01  # of the residual, which a round may still move the fits by
_UNFITTED = 0.3  # of the waves' amplitude, which their fit may miss at a border
_SKEW = 0.7  # more scatters for a local mean, in which the bias of skewed noise adds up
_FLANK = 1.5  # the scatters down to which a peak is followed
_REGIONS = 100, 24, 12  # the widths over which the noise is taken as even, by the number of axes
_MEANS = (5, 15), (3, 7), (3,)  # the sides of the local means that show faint, wide peaks


def separated(
    scene: Scene, names: Collection[str], own: Callable[[Array], list[Array]] | None
) -> dict[str | int, Array]:
    """The named parts by name, and the user's by their number among themselves."""
    pointwise = next((name for name in names if name in SIGNS), None)
    if pointwise and "tones" in names:  # an exact model of clicks, which leaves the rounds none
        clicks = clicks_in(scene.stack)
        cleaned = replace(scene, stack=scene.stack - clicks, sign=None)
        return separated(cleaned, set(names) - {pointwise}, own) | {pointwise: clicks}

    if scene.is_matrix and scene.noise is None and not own:
        shape = scene.stack.shape
        matrix = scene.stack.reshape(shape[0] if scene.has_channels else shape[1], -1)
        units = np.broadcast_to(line_units(matrix, bool(pointwise)), matrix.shape).reshape(shape)
        fits = _split(replace(scene, stack=scene.stack / units), names, None)
        return {name: fit * units for name, fit in fits.items()}
    return _split(scene, names, own)


def _split(
    scene: Scene, names: Collection[str], own: Callable[[Array], list[Array]] | None
) -> dict[str | int, Array]:
    stack, gaps = scene.stack, np.isnan(scene.stack)
    pointwise = next((name for name in names if name in SIGNS), None)
    parts = {name: kind(scene) for name, kind in SPREAD.items() if name in names}
    fits, aside = _settled(scene, parts, own)
    clean = sum(fits.values(), np.zeros_like(stack))
    for name, part in parts.items():
        rest = fits[name] + np.where(aside, 0, stack - clean)
        fits[name] = part.last_fit(rest, fits[name], clean)
    if pointwise:
        residual = np.where(gaps, 0, stack - clean)
        is_apart = aside if scene.has_waves else _standing_out(scene, residual, clean, follow=True)
        fits[pointwise] = np.where(is_apart, residual, 0)
    return fits


def _settled(
    scene: Scene, parts: dict[str, Part], own: Callable[[Array], list[Array]] | None
) -> tuple[dict[str | int, Array], Array]:
    """The fits of the parts that spread, and the samples that they did not see."""
    stack, gaps = scene.stack, np.isnan(scene.stack)
    is_blind = bool(own) or not all(part.is_robust for part in parts.values())
    sets_aside = is_blind and scene.sign is not None
    aside = gaps | _first_outliers(scene) if sets_aside else gaps
    rounds = _OWN_ROUNDS if own else max((part.rounds for part in parts.values()), default=0)
    if not (sets_aside or parts):
        rounds = 1
    elif not own and not sets_aside and len(parts) == 1 and scene.has_waves and not gaps.any():
        return dict.fromkeys(parts, stack), gaps  # they will take all but the noise
    fits: dict[str | int, Array] = {}
    clean = np.zeros_like(stack)
    # What is set aside is taken from the fits, and before there are any, from its neighbours.
    whole = fill_smoothly(stack, aside) if is_blind and aside.any() else stack
    for left in reversed(range(rounds)):
        before = dict(fits)
        for name, part in parts.items():
            clean -= fits.get(name, 0)
            fits[name] = np.nan_to_num(part.fit((stack if part.is_robust else whole) - clean))
            clean += fits[name]
        if own:
            clean = sum((fits[name] for name in parts), np.zeros_like(stack))
            shares = own(np.where(aside, np.nan, stack - clean))
            fits.update(enumerate(shares))
            clean += sum(shares)
        if not left:
            break
        residual = np.where(gaps, 0, stack - clean)
        if sets_aside:
            aside = gaps | _standing_out(scene, residual, clean)
        whole = np.where(aside, clean, stack)
        moved = max(abs(fit - before.get(name, np.inf)).max() for name, fit in fits.items())
        if moved <= _SETTLED * abs(residual).mean():
            break
    return fits, aside


def _first_outliers(scene: Scene) -> Array:
    """What stands out from the local median, before a part can take it for its own."""
    from scipy.ndimage import median_filter

    stack = fill_smoothly(scene.stack, np.isnan(scene.stack))
    medians = median_filter(stack, 5 if stack.ndim == 2 else 3, axes=range(1, stack.ndim))
    # The median is often the sample itself, so its residual understates the scatter.
    return _standing_out(replace(scene, strength=1.5 * scene.strength), stack - medians, medians)


def _standing_out(scene: Scene, residual: Array, clean: Array, follow: bool = False) -> Array:
    """Where the residual is more than noise. To `follow` peaks adds flanks, and faint ones."""
    from scipy.ndimage import binary_propagation, uniform_filter

    is_known, is_signed = ~np.isnan(scene.stack), scene.sign == 1
    shape = residual.shape[1 + scene.is_film :]
    width = np.inf if scene.is_matrix else _REGIONS[len(shape) - 1]
    regions = Splines(residual.shape[1:], [np.inf] * scene.is_film + [width] * len(shape))
    rounding = np.finfo(clean.dtype).eps * max(100 * abs(clean).max(), abs(residual).max())
    least = float(max(rounding, _UNFITTED * scene.amplitude)) or 1.0
    step = 0 if scene.is_matrix else counting_step(scene.stack)  # a stray count is no peak
    rare = math.sqrt(2 * math.log(max(residual.size, 3000)))

    def scores(values: Array, count: int) -> Array:
        if scene.noise is None or scene.has_waves:
            pairs = zip(values, is_known, strict=True)
            local = [local_scatter(channel, known, regions, is_signed) for channel, known in pairs]
            scatter = scene.strength * np.array(local, values.dtype).clip(step / (2 * count) ** 0.5)
        else:
            scatter = scene.noise(clean) / math.sqrt(count)
        return (values if is_signed else abs(values)) / np.maximum(scatter, least)

    is_apart = (lone := scores(residual, 1)) > rare
    for side in _MEANS[len(shape) - 1][: 1 + is_signed] if follow and not scene.is_matrix else ():
        # A bright point says nothing of its neighbours.
        capped = residual / np.maximum(lone / rare, 1)
        axes = range(-len(shape), 0)
        means = scores(uniform_filter(capped, side, axes=axes), side ** len(shape))
        links = np.ones((1,) * (residual.ndim - len(shape)) + (3,) * len(shape), bool)
        seeds = (means > rare + _SKEW) | (is_apart & (means > _FLANK))
        is_apart |= binary_propagation(seeds, links, means > _FLANK) & (lone > 0)
    return is_apart & is_known
