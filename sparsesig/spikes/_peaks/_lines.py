"""`Lines` as the solver sees them: each peak on a window of its own, and found at its own scale."""

import math

import numpy as np
from scipy import ndimage, signal

from ..._core.arrays import Array
from ..._core.imaging.gaps import interpolated
from ..._core.imaging.samples import rounding_step
from .._clutter import clutter
from .._models import Lines
from .._models._lines import WIDTH_PER_HALF
from .._models._profile import LONGEST_TAIL, profiles
from .._settings import Typical
from ._baseline import Curve, Patterns, Rows
from ._shapes import KNOT_SPACING, Candidates, Shapes

# In half widths: what a peak is fitted to, and past what it is below 1e-5 of its height.
_WINDOW, _REACH = 24.0, 320.0
_NARROWEST, _WIDEST = 0.6, 16.0  # half widths, in samples and in typical ones
_SCALES = np.array([0.25, 0.5, 1, 2])  # at which clutter is measured, in typical half widths
# The change of each coordinate that alters a peak by about its size, for a half width of 1.
_UNITS, _IS_LENGTH = np.array([WIDTH_PER_HALF, 0.6, 0.4, 1]), np.array([1.0, 0, 0, 0])
# Bumps that are so far above white noise are peaks, unless the tallest towers over them.
LOUD, _TOWERING = 25.0, 15.0
_DEEP = 6.0  # the standard deviations by which a dip stands out
_SKIRTS = 3.0, 7.0  # how many times wider than a peak its misfit is, without wings and with them
_HAT, HAT_SHARE = 1.2, 0.65  # a hat's std in half widths, and its share of a matched filter's gain


class LineShapes(Shapes):
    """Atoms are scaled to about the norm of a typical one, so that one penalty suits all widths."""

    side_lobes = 0.0

    def __init__(self, model: Lines, typical: Typical, background: bool) -> None:
        self.model, self.is_complex, self.parts, self.n_places = model, False, 1, 1
        self._order = np.argsort(model.axis, stable=True)
        self._axis, self.size = model.axis[self._order], len(model.axis)
        self._steps = local_steps(self._axis)
        width, span = typical.half_width, float(np.ptp(self._axis))
        self._samples = max(width / float(np.median(self._steps)), _NARROWEST)
        widths = (
            min(_NARROWEST * self._steps.min(), width),
            max(min(_WIDEST * width, span / 4), width),
        )
        self.limits = np.array(
            [model.bounds[0], np.log(widths), [-LONGEST_TAIL, LONGEST_TAIL], [0, 1]]
        )
        self.typical = np.array([0, math.log(width), typical.tail, typical.share])
        self.precisions = np.append(0, np.power(typical.spreads, -2.0))
        self.is_stated, self.misfit, self._loudest = typical.is_stated, 0.0, np.inf
        self.trials = (1 + self.size / self._samples) * (1 if self.is_stated else 4)
        self.energy = 1.54 * self._samples
        self.baseline = Patterns(np.zeros((0, self.size)))
        if background:
            self.baseline = Curve(self._axis, KNOT_SPACING * WIDTH_PER_HALF * self._samples)
        self._clutter = np.ones(1)
        stated = max(width, float(np.median(np.diff(np.unique(self._axis)))) / 2)
        self.typical_model = (
            model
            if self.is_stated
            else Lines(model.axis, stated, profile=typical.share, nonnegative=model.nonnegative)
        )
        self.typical_atom = 0.5 ** ((np.arange(-256, 256) / min(self._samples, 64)) ** 2)

    def as_reals(self, frames: Array) -> Array:
        return frames[:, self._order].astype(float)

    def as_frames(self, reals: Array) -> Array:
        frames = np.empty_like(reals)
        frames[:, self._order] = reals
        return frames

    def scales(self, coordinates: Array) -> Array:
        return np.exp(coordinates[:, 1:2] * _IS_LENGTH) * _UNITS

    def rows(self, coordinates: Array, whole: bool = False) -> Rows:
        reach = (_REACH if whole else _WINDOW) * np.exp(coordinates[:, 1])
        ends = np.min(coordinates[:, 0] - reach), np.max(coordinates[:, 0] + reach)
        first, last = np.searchsorted(self._axis, ends)
        return slice(max(first - 4, 0), last + 4)

    def within(self, coordinates: Array, rows: Rows) -> Array:
        places, axis = coordinates[:, 0], self._axis[rows]
        return np.flatnonzero((places > axis[0]) & (places < axis[-1]))

    def terms(self, coordinates: Array, rows: Rows, slopes: bool = True) -> Array:
        terms = profiles(coordinates, self._axis[rows], slopes)
        if slopes:
            terms[2] -= terms[0] / 2
        terms *= self.factors(coordinates)[:, None]
        return terms[:, :, None]

    def factors(self, coordinates: Array) -> Array:
        return np.exp((self.typical[1] - coordinates[:, 1]) / 2)

    def halves(self, coordinates: Array) -> Array:
        pair = super().halves(coordinates)
        pair[..., 1] -= 0 if self.is_stated else 0.2
        pair[..., 2] = self.typical[2]
        return np.clip(pair, *self.limits.T)

    def skirts(self, peaks: Array, channels: int) -> Array:
        """A misfit runs over about a half width, so each sample bears that many times its share."""
        squares = (peaks["amplitudes"][..., 0] * self.factors(peaks["coordinates"])[:, None]) ** 2
        if channels == 1:  # those that share their weights are cheaper to fit
            squares = squares.mean(axis=1, keepdims=True)
        apexes, logs, _, shares = peaks["coordinates"].T
        total, widths = np.zeros((channels, self.size)), np.exp(logs)
        reaches = widths * np.interp(shares, [0, 0.5], _SKIRTS)
        ends = np.searchsorted(self._axis, apexes + np.outer([-_REACH, _REACH], widths))
        for k, rows in enumerate(map(slice, *ends)):
            skirt = 1 + ((self._axis[rows] - apexes[k]) / reaches[k]) ** 2
            total[:, rows] += widths[k] * squares[k, :, None] / skirt**2
        return total / self._steps

    def inspect(self, data: Array, weights: Array) -> Array:
        values, hat = bridged(data, weights > 0), mexican_hat(self._samples, self.size)
        if has_white_floor(values[len(values) // 2]):
            scores = (
                np.sum(values * np.sqrt(weights.mean(axis=1))[:, None], axis=0) / len(data) ** 0.5
            )
            highest = np.abs(filtered(scores, hat / np.linalg.norm(hat))).max()
            self._loudest = max(LOUD, highest / _TOWERING)
        return self._dips(data, weights)

    def _dips(self, data: Array, weights: Array) -> Array:
        """A peak's response has troughs beside it, and a dip's is deeper than any crest nearby."""
        depths, is_seen = np.zeros(self.size), np.all(weights > 0, axis=0)
        if not (self.model.nonnegative and is_seen.any()):
            return depths
        level = bridged(data, weights > 0).mean(axis=0)
        noise = np.mean(is_seen / np.where(is_seen, weights, 1), axis=0) / len(data)
        hats = [mexican_hat(max(k * self._samples, 1), self.size) for k in (0.5, 1, 2)]
        responses, side = [filtered(level, hat) for hat in hats], math.ceil(5 * self._samples)
        crests = ndimage.maximum_filter1d(np.max(responses, axis=0), 4 * side + 1)
        for hat, response in zip(hats, responses, strict=True):
            spread = np.maximum(
                np.sqrt(noise * (hat @ hat)), quiet_spread(response - np.median(response))
            )
            is_dip = response < -np.maximum(1.25 * crests, _DEEP * spread)
            is_dip[:side] = is_dip[-side:] = False  # a slope looks like one at the ends
            depths = np.maximum(depths, ndimage.maximum_filter1d(-response * is_dip, 2 * side + 1))
        return self._samples * depths**2

    def weights_at(self, coordinates: Array, weights: Array) -> Array:
        samples = np.searchsorted(self._axis, coordinates[:, 0])[:, None] + np.arange(-2, 2)
        return weights[:, samples.clip(0, self.size - 1)].mean(axis=(0, 2))

    def cluttered(self, noise: Array, residual: Array, seen: Array, peaks: Array) -> Array:
        errors = self.misfit**2 * self.skirts(peaks, 1)
        scores = np.sum(bridged(residual, seen) / np.sqrt(noise), axis=0) / len(residual) ** 0.5
        usable = seen.any(axis=0) & np.all(errors < 4 * noise * np.median(self._clutter), axis=0)
        hats = {w: mexican_hat(w, self.size) for w in self._samples * _SCALES if w >= _NARROWEST}
        responses = [
            (filtered(scores, hat / np.linalg.norm(hat)), np.array([_HAT * half_width]))
            for half_width, hat in hats.items()
        ]
        self._clutter = clutter(responses, usable, self._loudest)
        return noise * self._clutter

    def allowance(self, coordinates: Array, peaks: Array) -> Array:
        return np.zeros(len(coordinates))

    def clutter_at(self, coordinates: Array) -> Array:
        return np.ones(len(coordinates))

    def candidates(self, residual: Array, weights: Array, least: float) -> Candidates:
        """A hat has no mean, so it needs no baseline and tells a peak from a cluster of them."""
        octaves = np.arange(-1, 1.1) if self.is_stated else np.arange(-3, 3.1)
        half_widths = np.unique(np.maximum(self._samples * 2**octaves, 1.5 * _NARROWEST))
        half_widths = half_widths[half_widths <= max(self.size / 6, half_widths[0])]
        found, heights, gains = blobs(residual, weights, half_widths, self.model.nonnegative, least)
        coordinates = np.tile(self.typical, (len(gains), 1))
        coordinates[:, 0] = self._axis[found[1]]
        if not self.is_stated:
            coordinates[:, 1] = np.log(half_widths[found[0]] * self._steps[found[1]])
        coordinates = np.clip(coordinates, *self.limits.T)
        amplitudes = (heights / self.factors(coordinates)[:, None])[..., None]
        order = np.argsort(-np.linalg.norm(heights, axis=1), stable=True)
        return Candidates(coordinates, amplitudes, gains).where(order)


def blobs(
    residual: Array, weights: Array, half_widths: Array, nonnegative: bool, least: float
) -> tuple[tuple[Array, ...], Array, Array]:
    """The maxima over scale and place that gain `least`: their indices, heights and gains."""
    is_seen = weights > 0
    variances = is_seen / np.where(is_seen, weights, 1)
    values = bridged(residual, is_seen)
    variances = np.where(is_seen, variances, np.max(variances, axis=1, keepdims=True) + 1e-300)
    heights, gains = [], []
    for half_width in half_widths:
        hat = mexican_hat(half_width, residual.shape[1])
        response = filtered(values, hat)
        noise = np.maximum(filtered(variances, hat**2), hat @ hat * variances.min(axis=1)[:, None])
        heights.append(response.clip(0) if nonnegative else response)
        gains.append(np.sum(heights[-1] ** 2 / noise, axis=0) / HAT_SHARE)
    sizes, gain = np.linalg.norm(heights, axis=1), np.array(gains)
    # Noise makes fine scales look high, so only those that stand out compete.
    sizes *= gain > least
    found = np.nonzero((sizes > 0) & (sizes == ndimage.maximum_filter(sizes, 3)))
    return found, np.array(heights)[found[0], :, found[1]], gain[found]


def has_white_floor(record: Array) -> bool:
    """Differences of a higher order find less and less of noise that was smoothed or rounded."""
    if len(record) < 100:
        return False
    lower, higher = (quiet_spread(np.diff(record, k)) / math.comb(2 * k, k) ** 0.5 for k in (7, 12))
    return 0.5 * rounding_step(record) < lower < 1.25 * higher


def quiet_spread(response: Array) -> float:
    """The standard deviation of Gaussian noise that is as small as the quietest third."""
    return float(np.quantile(np.abs(response), 0.3)) / 0.385


def bridged(channels: Array, seen: Array) -> Array:
    """With straight lines across the gaps, which then have no edges."""
    return interpolated(channels, ~np.broadcast_to(seen, channels.shape))


def mexican_hat(half_width: float, size: int) -> Array:
    """The filter that gives the height of a Gaussian of this half width, on any straight line."""
    reach = min(math.ceil(4 * _HAT * half_width), size)
    offsets = np.arange(-reach, reach + 1) / half_width
    bell = np.exp(-0.5 * (offsets / _HAT) ** 2)
    hat = bell * (np.average(offsets**2, weights=bell) - offsets**2)
    return hat / (hat @ 0.5 ** (offsets**2))


def filtered(values: Array, taps: Array) -> Array:
    if len(taps) < 80:
        return ndimage.correlate1d(values, taps)
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(len(taps) // 2,) * 2], "symmetric")
    return signal.fftconvolve(padded, taps.reshape(*[1] * (values.ndim - 1), -1), "valid", axes=-1)


def local_steps(axis: Array) -> Array:
    """The spacing around each sample of a sorted axis, which no jitter or gap disturbs."""
    places, index = np.unique(axis, return_inverse=True)
    steps = ndimage.median_filter(ndimage.uniform_filter1d(np.gradient(places), 5), 31)
    return steps[index] * len(places) / len(axis)
