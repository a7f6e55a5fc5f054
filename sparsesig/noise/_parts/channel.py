"""The noise of one channel: the fitted reading of its cells, bounded, as a curve and a map."""

import math
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Array, Shape
from .._fitted.cells import Cells, Grid, Statistics
from .._fitted.network import Reading, reading_of
from .._fitted.pictures import BANDS, MATCHED, MATCHED_BANDS, OUTER_RING, picture_spectrum
from .._fitted.records import EDGES, FLOORS, in_bands, record_spectrum
from .curve import Curve, fit_curve

SURE = 1.5  # the logarithm of the odds
_DRAWN = 0.8  # the share of samples that repeat their neighbour, above which there is no noise
_NEARLY_ALL = 0.7  # of the data's variance
_FIFTH = -math.log(0.8)  # of its mean: the power that noise stays under for a fifth of the time
_STEADY = 0.1  # the mean by which the logarithms of levels may exceed the usual one
_LEAST_SPREAD = 0.12  # of the logarithms of a map


class Measured(NamedTuple):
    grid: Grid
    cells: Cells
    found: Statistics
    reading: Reading
    is_mixture: bool = False  # of a camera's colours, which show the scene to each other

    @property
    def is_picture(self) -> bool:
        return self.grid.cell[0] > 1

    @property
    def follows_brightness(self) -> bool:
        return bool(self.reading.odds[0] > SURE * self.follows_place)

    @property
    def follows_place(self) -> bool:
        return bool(self.reading.odds[1] > 0)

    @property
    def is_coloured(self) -> bool:
        return bool(self.reading.odds[2] > 0)

    @property
    def is_clean(self) -> bool:
        repeated = np.median(self.cells.traits[self.found.usable, 1])
        return bool(self.reading.odds[3] > SURE or repeated > _DRAWN)

    @property
    def spectrum(self) -> Array:
        return (picture_spectrum if self.is_picture else record_spectrum)(self.reading.spectrum)

    @property
    def finest(self) -> Array:
        """The energy of each cell's highest frequencies."""
        count = len(self.reading.spectrum)
        return self.found.energies(slice(count - 3, count)).mean(axis=1)


def measured(grid: Grid, cells: Cells, found: Statistics) -> Measured:
    table = "pictures" if grid.cell[0] > 1 else "records"
    return Measured(grid, cells, found, reading_of(table, found, grid.shape))


class ChannelNoise(NamedTuple):
    curve: Curve
    intensity: float = 0.0
    spectrum: Array | None = None  # of mean 1
    factors: Array | None = None  # on the variance, for the rows and columns of the grid

    @property
    def variance(self) -> float:
        return max(float(self.curve.at(self.intensity)), 0)


def channel_noise(
    seen: Measured, *, coloured: bool, curved: bool, mapped: bool, plain: bool = False
) -> ChannelNoise:
    """A `plain` model has no speckle, and white noise stands for the middle frequencies."""
    usable, spectrum = seen.found.usable, seen.spectrum
    if seen.is_clean:  # but for its rounding, which an inverse would amplify
        is_smooth = np.median(seen.cells.traits[usable, 1]) < 0.6
        return ChannelNoise(Curve(seen.cells.step**2 / 12 * (plain and is_smooth)))
    if seen.is_picture and not (plain or seen.is_mixture):
        spectrum = _as_far_as_sure(spectrum, seen.reading.odds[2])
    if seen.is_coloured and not seen.is_mixture and _may_be_the_scene(seen):
        coloured, spectrum = False, np.full(spectrum.shape, spectrum.min())
    if not coloured:
        spectrum = np.full(spectrum.shape, _white_level(spectrum, seen.is_coloured and plain))
    levels = seen.reading.levels + math.log(_share_allowed(seen, spectrum) * spectrum.mean())
    colour = spectrum / spectrum.mean() if coloured and not plain else None
    if coloured and plain:
        levels += math.log(_white_level(spectrum, True) / spectrum.mean())
    means, intensity = seen.cells.means, float(np.median(seen.cells.means[usable]))
    curve, local = Curve(1.0), np.zeros(len(levels))
    if seen.follows_place:  # what either could explain goes to the map, which cannot extrapolate
        local = _smoothed(levels, usable, seen.grid.shape, 0.6).ravel()
        local -= np.median(local[usable])
    for _ in range(3 if curved and seen.follows_place else int(curved)):
        variances = np.exp(levels - local)[usable]
        curve = fit_curve(means[usable], variances, speckle=not (plain or seen.follows_place))
        rest = levels - np.log(np.maximum(curve.at(means), variances.min() / 2))
        local = _smoothed(rest, usable, seen.grid.shape, 1.0).ravel()
        local -= np.median(local[usable])
    rest = rest if curved else levels
    if not seen.follows_place:
        return ChannelNoise(curve if curved else Curve(_typical(rest, usable)), intensity, colour)
    # Planes may differ too, but a quiet one says nothing about the others.
    planes = usable.reshape(len(seen.grid.planes), -1).any(axis=1)
    local = _smoothed(rest, usable, seen.grid.shape, 0.6 if curved else 0.4)[planes]
    offsets = np.median(local, axis=(1, 2), keepdims=True)
    local = np.median(local - offsets, axis=0)
    curve = curve.times(math.exp(np.median(offsets)))
    has_map = mapped and local.std() > _LEAST_SPREAD
    return ChannelNoise(curve, intensity, colour, np.exp(local) if has_map else None)


def _as_far_as_sure(spectrum: Array, odds: float) -> Array:
    """What exceeds the finest band may be texture, so it counts only as far as is likely.

    That reading needs white noise under the texture, so an empty band leaves little to doubt.
    """
    doubt, floor = (1 - math.tanh((odds - SURE) / 2)) / 2, spectrum[-1, -1]
    return spectrum - doubt * np.clip(spectrum - floor, 0, 50 * floor)


def _may_be_the_scene(seen: Measured) -> bool:
    """Whether coloured noise could as well be a texture or a sound. Only its white part is sure."""
    usable, spectrum = seen.found.usable, seen.spectrum
    level = _typical(seen.reading.levels, usable)
    total = np.mean(seen.cells.deviations[usable] ** 2) + seen.cells.means[usable].var()
    is_all = bool(level * spectrum.mean() > _NEARLY_ALL * total)
    if seen.is_picture:  # a filter leaves no white floor, but for that of rounding
        *_, beside, corner = np.median(seen.found.energies(slice(BANDS.shape[1]))[usable], axis=0)
        has_floor = max(0.75 * beside, seen.cells.step**2) < corner < level * spectrum.mean() / 10
        return is_all and bool(has_floor)
    # A signal's noise is steady, and is all that is left of each frequency in its pauses.
    bands = np.exp(seen.reading.spectrum[2:])
    floors = np.median(seen.found.energies(FLOORS)[usable], axis=0)[2:] / _FIFTH
    weights = bands * np.diff(EDGES)[2:]
    excess = np.quantile(floors / level / bands, 0.4, weights=weights, method="inverted_cdf")
    # It may fade or drop out, but what swells above its usual level is a sound.
    levels = seen.reading.levels[usable]
    swell = np.maximum(levels - np.quantile(levels, 0.4), 0).mean() * seen.follows_place
    return is_all or bool(excess > 3 or swell > _STEADY)


def _typical(levels: Array, usable: Array) -> float:
    return math.exp(np.median(levels[usable]))


def _white_level(spectrum: Array, in_middle: bool) -> float:
    """The mean over the frequencies that show white noise best, or that deblurring amplifies."""
    n = len(spectrum)
    span = slice(n // 4, n // 2) if in_middle else slice(n // 4, None)
    return float(spectrum[(span,) * spectrum.ndim].mean())


def _share_allowed(seen: Measured, spectrum: Array) -> float:
    """Upper bounds, as a factor on the reading of at most 1.

    No band holds less than its noise, and nor does the difference of two matched patches.
    """
    if seen.is_picture:
        held, assumed = seen.found.energies(MATCHED), spectrum.ravel() @ MATCHED_BANDS
        # Where the level varies, a patch's best match may have no noise at all.
        held = held * (2 if seen.follows_brightness or seen.follows_place else 1)
    else:  # a frame's mean takes its slowest waves with it
        first = max(int(np.searchsorted(EDGES, 3 * EDGES[-1] / seen.grid.cell[1])), 2)
        held = seen.found.energies(slice(first, len(seen.reading.spectrum)))
        assumed = in_bands(np.repeat(spectrum, 2)[:-2])[first:]
    # Gaps and clipping hide noise.
    hidden = seen.cells.traits[:, [0, 2, 3]].sum(axis=1)
    whole = seen.found.usable & (hidden < 0.1)
    if not whole.any():
        return 1.0
    ratios = np.minimum(held[whole] / np.exp(seen.reading.levels[whole, None]) / assumed, 4)
    # Where the reading is far too low, as in a filter's stopband, a band bounds nothing.
    matters = assumed > 0.1 * assumed.mean()
    least = ratios.mean(axis=0)[matters].min() * (1.1 + 3 / math.sqrt(whole.sum()))
    is_white = seen.reading.odds[2] < -2 * SURE
    if seen.is_picture and is_white and hidden[seen.found.usable].mean() < 0.01:
        finest = seen.found.energies(OUTER_RING)[whole, 0] / np.exp(seen.reading.levels[whole])
        chance = 1 + 0.5 / math.sqrt(whole.sum())
        least = min(least, np.minimum(finest / spectrum.mean(), 4).mean() * chance)
    return float(np.clip(least, 1e-12, 1))


def _smoothed(values: Array, usable: Array, shape: Shape, width: float) -> Array:
    """A local mean in each plane of the grid, which reaches as far as it must to find a cell."""
    down, across = (
        1 / (1 + (np.subtract.outer(np.arange(n), np.arange(n)) / width) ** 2 / 8) ** 4
        for n in shape[1:]
    )
    sums, totals = (down @ part.reshape(shape) @ across for part in (values * usable, usable))
    return sums / np.maximum(totals, 1e-300)


def enlarged(factors: Array, middles: list[Array], shape: Shape) -> Array:
    """From the middles of the cells, along rows and columns, to every sample of a plane."""
    values = np.log(factors).astype(np.float32)
    for axis, (known, n) in enumerate(zip(middles, shape, strict=True)):
        places = np.interp(np.arange(n), known, np.arange(len(known)))
        below = places.astype(int)
        above, share = np.minimum(below + 1, len(known) - 1), (places - below).astype("f4")
        lower = values.take(below, axis)
        values = lower + (values.take(above, axis) - lower) * np.expand_dims(share, 1 - axis)
    return np.exp(values).astype(float)
