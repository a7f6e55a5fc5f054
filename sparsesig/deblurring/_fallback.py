"""The check of the answer, place by place: where it fails, the data stays as it is.

It fails where it does not explain the data, or explains it only by ringing. That is so at a sharp
subject in a soft picture, along the trail of a star that bleeds, and wherever else the PSF does not
hold. Both are measured against the data's own detail nearby, so no brightness is special.

The constants were chosen on ``examples/benchmarks/psf_errors.py``.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._blocks import Box
from .._core.arrays import Array, Shape
from .._core.channels import in_any_channel
from .._core.stencil import smoothed
from ..reconstruction._internal import DataTerm, robust_fit

_WINDOWS = {1: 33, 2: 11, 3: 5}  # over which energies are pooled, by the number of axes
_LEAST_ENERGY = 1e-6  # in the term's units, in which the data has 1
_NOISE_ALLOWED = 2.5  # times its variance
# Energies over that of the data's detail: where the answer begins to give way, and where it has.
_UNEXPLAINED = 0.2, 0.5
_RINGING = 120.0, 300.0
_RINGING_IF_SHARP = 12.0  # the same, on average over a place that a quick fit leaves unexplained
_ILL_EXPLAINED = 1.1, 1.5  # residuals over those elsewhere, where that counts not at all, and twice
_LEAST_PLACE = 6  # windows; a smaller place must ring as much in all as one of this size
# In variances of the noise: data with less detail than the first is flat, and the second is where
# ringing in flat data begins to give way, and where it has.
_FLAT, _RINGING_IF_FLAT = 1.5, (3.0, 9.0)


class Frame(NamedTuple):
    """Where a block lies in the unknown, and the widths of the PSF's core."""

    box: Box
    widths: Array

    @property
    def shape(self) -> Shape:
        return tuple(span.stop - (span.start or 0) for span in self.box)

    def seen(self, measurements: Array) -> Array:
        return measurements[:, *map(slice, self.shape)]

    def around(self, values: Array, times: float) -> Array:
        """The largest within so many widths."""
        from scipy.ndimage import maximum_filter

        return np.asarray(maximum_filter(values, 2 * np.ceil(times * self.widths).astype(int) + 1))


def drawn_channels(stack: Array, psf: Array) -> list[int]:
    """Channels that saw no lens, such as alpha: flat, but for steps that the PSF cannot pass."""
    if len(stack) == 1:
        return []
    steepest = psf.sum(axis=tuple(range(psf.ndim - 1))).max()
    drawn = []
    for c, channel in enumerate(stack):
        steps = np.nan_to_num(np.abs(np.diff(channel)))
        if 0 < np.count_nonzero(steps) < steps.size / 4:
            is_sharp = steps > 1.2 * steepest * (np.nanmax(channel) - np.nanmin(channel))
            drawn += [c] * bool(steps[is_sharp].sum() > steps.sum() / 2)
    return drawn if len(drawn) < len(stack) else []


def too_sharp(term: DataTerm, frame: Frame) -> Array | None:
    """The places that a quick fit, which cannot ring, leaves unexplained; fine texture too."""
    if not term.is_blur or not term.sigma:
        return None
    unclipped = term if term.saturated is None else term.without(term.saturated)
    shares = _Residuals(unclipped, robust_fit(unclipped), frame).unexplained()
    if term.saturated is not None:  # a quick fit is poor around a lamp
        shares *= ~frame.around(in_any_channel(frame.seen(term.saturated)), 6)
    return frame.around(shares > _UNEXPLAINED[0], 2) if shares.max() > _UNEXPLAINED[0] else None


class _Residuals:
    """The local energies of what a `fit` leaves of the data, and of the data's own detail."""

    def __init__(self, term: DataTerm, fit: Array, frame: Frame) -> None:
        self.term, self.fit, self.frame = term, fit, frame
        self.variance = max(term.sigma**2, _LEAST_ENERGY)
        self._precisions = frame.seen(np.broadcast_to(term.precisions(fit), fit.shape))

    def energy(self, values: Array) -> Array:
        """Of values within the frame."""
        squares = np.mean(np.square(self._precisions * values, dtype=np.float32), axis=0)
        return smoothed(squares, [np.ones(_WINDOWS[squares.ndim])] * squares.ndim)

    @cached_property
    def detail(self) -> Array:
        """What one more blur would take from the data."""
        y = np.where(self.term.known, self.term.y, self.fit)
        stds = np.maximum(self.frame.widths, 1)
        offsets = (np.arange(-round(4 * std), round(4 * std) + 1) / std for std in stds)
        return self.energy(self.frame.seen(y - smoothed(y, [np.exp(-z * z / 2) for z in offsets])))

    def over_detail(self, energy: Array) -> Array:
        return energy / (self.detail + 2 * self.variance)

    def unexplained(self) -> Array:
        term, errors = self.term, (self.term.y - self.fit) * self.term.known
        if term.saturated is not None:
            errors = np.where(term.saturated, errors.clip(0), errors)
        excess = self.energy(self.frame.seen(errors)) - _NOISE_ALLOWED * term.sigma**2
        return self.over_detail(excess) if excess.max() > 0 else np.zeros_like(excess)


class Answer(_Residuals):
    """A restoration `x`, in the user's units, set against its data term."""

    def __init__(self, term: DataTerm, x: Array, frame: Frame) -> None:
        own = term.units.unknown(x).astype(np.float32)
        super().__init__(term, term.A._forward(own), frame)
        self._sharp, self._change = x[:, *frame.box], own[:, *frame.box] - frame.seen(self.fit)
        self._rims = [
            (s.start or 0, n - s.stop) for s, n in zip(frame.box, x.shape[1:], strict=True)
        ]
        # Light that is gathered into points is no ringing, so only what is taken away counts.
        self._lacking = self.energy(np.minimum(self._change, 0))
        self._ringing = self.over_detail(self._lacking)

    def sources_of_ringing(self) -> Array | None:
        """The places that it explains only by ringing, which has spread from them."""
        from scipy import ndimage

        if self._ringing.max() < 2 * _RINGING_IF_SHARP:
            return None
        window = _WINDOWS[self._ringing.ndim] ** self._ringing.ndim
        # The search for outliers may have taken the lines of a sharp subject for defects.
        labels = ndimage.label(in_any_channel(self.frame.seen(self.term.outliers)))[0]
        wide = (labels > 0) & (np.bincount(labels.ravel()) > window)[labels]
        wide = self.frame.around(wide, 4) if wide.any() else wide
        unexplained = too_sharp(self.term, self.frame)
        if not (sharp := wide if unexplained is None else wide | unexplained).any():
            return None
        labels, least = ndimage.label(sharp)[0], _LEAST_PLACE * window
        errors = self.energy(self.frame.seen((self.term.y - self.fit) * self.term.known))
        sizes, ringing, misfits = (
            np.bincount(labels.ravel(), values)
            for values in (None, self._ringing.ravel(), errors.ravel())
        )
        # Fine texture that the PSF did blur rings as much, but is explained as well as the rest.
        usual = misfits[0] / sizes[0] if sizes[0] > least and misfits[0] else self.variance
        doubts = np.interp(misfits / np.maximum(sizes, 1) / usual, _ILL_EXPLAINED, (0, 2))
        rings = doubts * ringing > _RINGING_IF_SHARP * np.maximum(sizes, least)
        rings[labels[wide & (self._ringing > _RINGING[0])]] = True
        rings[0] = False
        return rings[labels] if rings.any() else None

    def fallen_back(self, y: Array, unsure: Array | None) -> Array:
        """Within the frame, and blended with the data `y`. The `unsure` places are given up."""
        term, frame, sharp = self.term, self.frame, self._sharp
        has_detail = (self.detail >= _FLAT * self.variance).astype(np.float32)
        # A wide blur turns an edge into a ramp, so the data must be flat as far as the PSF reaches.
        sides = 2 * np.ceil(np.maximum(1.5 * frame.widths, 3)).astype(int) + 1
        is_flat = smoothed(has_detail, [*map(np.ones, sides)]) == 0
        distrust = np.zeros(frame.shape, np.float32) if unsure is None else unsure.astype("f4")
        for values, (low, high) in (
            (self.unexplained(), _UNEXPLAINED),
            (self._ringing, _RINGING),
            (self._lacking * is_flat / self.variance, _RINGING_IF_FLAT),
        ):
            if values.max() > low:
                ramp = np.log(values.clip(low, high) / low) / math.log(high / low)
                distrust = np.maximum(distrust, ramp)
        if not distrust.any():
            return sharp
        reach = 2 * np.ceil(frame.widths).astype(int) + 1
        distrust = smoothed(frame.around(distrust, 2), [*map(np.ones, reach)])
        distrust[distrust > 1 - 1e-5] = 1  # whatever the rounding of the mean
        # A source that gives way in part must hand back the light that it gathered from around it.
        gathered = np.pad(self._change.clip(0), [(0, 0), *self._rims])
        spread = term.A._forward(np.pad(distrust, self._rims) * gathered), term.A._forward(gathered)
        stretch = frame.seen(np.broadcast_to(term.units.stretch, self.fit.shape))
        returned = stretch * (frame.seen(spread[0]) - distrust * frame.seen(spread[1]))
        blend = sharp + distrust * np.nan_to_num(y - sharp) + returned * (distrust < 1)
        return blend.astype(sharp.dtype)
