"""Patterns for sampling k-space, with zero frequency at ``shape // 2``."""

import bisect
import math

import numpy as np

from .._core.arrays import Array, Shape
from .._core.checks import RandomSource, ShapeLike, as_integer, as_positive, as_shape


def variable_density_mask(
    shape: ShapeLike, ratio: float, *, calibration: int = 0, rng: RandomSource = None
) -> Array:
    """Random samples, densest at low frequencies.

    Parameters
    ----------
    shape : int or tuple of int
    ratio : float
        The share of k-space to sample.
    calibration : int
        The side of a fully sampled centre, which coil maps are estimated from; 24 is usual.
        Zero frequency is sampled in any case.
    rng : int or numpy.random.Generator, optional

    References
    ----------
    Lustig, Donoho and Pauly, "Sparse MRI: the application of compressed sensing for rapid MR
    imaging", Magnetic Resonance in Medicine 58(6), 2007.

    Examples
    --------
    >>> import sparsesig as ss
    >>> float(ss.sensing.variable_density_mask((64, 64), 0.25, rng=0).mean())
    0.25
    """
    shape = as_shape(shape)
    count = sample_count(ratio, shape)
    side = max(as_integer(calibration, "calibration", at_least=0), 1)
    centre = centred_box(shape, tuple(min(side, n) for n in shape))
    if (size := math.prod(part.stop - part.start for part in centre)) > count:
        raise ValueError(f"calibration takes {size} samples, but ratio allows only {count}")
    density = 1 / (0.05 + _radius(shape)) ** 2
    # The earliest of exponential clocks are a weighted draw without replacement.
    times = np.random.default_rng(rng).exponential(size=shape) / density
    times[centre] = -1
    mask = np.zeros(shape, bool)
    mask.flat[np.argsort(times, axis=None, kind="stable")[:count]] = True
    return mask


def line_mask(
    shape: ShapeLike, ratio: float, *, calibration: int = 0, rng: RandomSource = None
) -> Array:
    """Whole lines along the last axis, chosen as by `variable_density_mask`: a Cartesian scan.

    Examples
    --------
    >>> import sparsesig as ss
    >>> int(ss.sensing.line_mask((64, 80), 0.25, rng=0).all(axis=1).sum())
    16
    """
    shape = as_shape(shape)
    if len(shape) < 2:
        raise ValueError(f"shape must have two axes or more, not {shape}")
    lines = variable_density_mask(shape[:-1], ratio, calibration=calibration, rng=rng)
    return np.repeat(lines[..., None], shape[-1], axis=-1)


def radial_mask(shape: ShapeLike, ratio: float) -> Array:
    """The fewest evenly turned spokes through the centre that sample `ratio` of an image's k-space.

    Examples
    --------
    >>> import sparsesig as ss
    >>> round(float(ss.sensing.radial_mask((128, 128), 0.2).mean()), 1)
    0.2
    """
    shape = as_shape(shape)
    if len(shape) != 2:
        raise ValueError(f"shape must have two axes, not {shape}")
    count = sample_count(ratio, shape)
    down, across = (i - n // 2 for i, n in zip(np.indices(shape), shape, strict=True))
    angles, radii = np.arctan2(down, across), np.hypot(down, across)

    def spokes(number: int) -> Array:
        gap = np.pi / number
        return np.abs(radii * np.sin((angles + gap / 2) % gap - gap / 2)) <= 0.5

    most = math.ceil(np.pi * radii.max()) + 1
    return spokes(1 + bisect.bisect_left(range(1, most), count, key=lambda n: spokes(n).sum()))


def centred_box(shape: Shape, sides: Shape) -> tuple[slice, ...]:
    starts = [n // 2 - side // 2 for n, side in zip(shape, sides, strict=True)]
    return tuple(slice(start, start + side) for start, side in zip(starts, sides, strict=True))


def sample_count(ratio: float, shape: Shape) -> int:
    if as_positive(ratio, "ratio") > 1:
        raise ValueError(f"ratio is a share, so it must be at most 1, not {ratio}")
    return max(round(ratio * math.prod(shape)), 1)


def _radius(shape: Shape) -> Array:
    grids = zip(np.indices(shape, sparse=True), shape, strict=True)
    return np.sqrt(sum(((i - n // 2) / (n / 2)) ** 2 for i, n in grids))
