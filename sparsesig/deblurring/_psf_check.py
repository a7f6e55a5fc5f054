"""The check of a PSF: its answer must explain the data, and must not ring.

There are two witnesses. The data's spectrum pins a PSF that has zeros, and speaks against one that
is too wide, or has zeros where the data has none. A trial restoration shows halos, whose slopes run
against those of the edges that cause them. Together they give a doubt, and the PSF is narrowed just
so far that none is left. So a small change in the data makes a small change in the result.

The constants were chosen on ``examples/benchmarks/psf_errors.py``.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import fft

from .._core.arrays import Array
from .._core.imaging.gaps import fill_smoothly
from .._core.threads import single_threaded_blas
from ..priors import NonLocal
from ..reconstruction._internal import Restoration, Uncertainty, is_hazy
from ._blurs import blurred_term, core_widths
from ._psf_error import DataSpectrum

# By the number of axes: the share of slopes that may run against their edges. A signal's spectrum
# is too free to be a witness, so its trial has to be the clearer.
_USUAL_REVERSAL = {1: 0.03, 2: 0.022, 3: 0.022}
_UNTRIED = 0.55  # times that, where a trial would mean nothing
_NO_DOUBT, _NO_EVIDENCE = -0.5, 0.25
_NARROWER = 0.87  # the rival that the spectrum is asked about
# Its evidence for that rival, in nats, multiplies ringing by up to the first. Evidence against
# divides it, but slowly at first, since a soft scene also speaks for a wider PSF.
_MOST_SUSPICION, _NATS_FOR, _NATS_AGAINST = 2.7, 30.0, 60.0
_TOLERABLE_MISFIT = {1: 1.0, 2: 0.06, 3: 3.0}  # the model of a spectrum fits volumes less well
_NO_RIPPLES = 1.25  # the growth of the total variation; sharpening edges adds none
_HIDDEN_NOISE = 4  # times the variance
_LOW_FLOOR = 0.7  # of the variance: the finest noise is weaker, as after resampling
_DOUBT_PER_WIDTH = 7.0  # how the doubt grows with the logarithm of the PSF's width
_PRICE = 3.0  # in doubt, of leaving all the blur in
_NARROWEST = 0.25
_CLEARLY_NOISIER, _MOST_RAISES = 2.5, 8
_TRIAL_SIDES = {1: (4096, 16384), 2: (112, 256), 3: (28, 48)}  # the least and the most
_CLEARLY_SPARSER = 0.04  # in the logarithm of the gradients' L1 norm over their L2 norm
_FEW_EDGES, _ENOUGH_PIXELS = -0.9, 12_000


class Verdict(NamedTuple):
    scale: float = 1.0  # to which the PSF is narrowed
    is_turned: bool = False  # by 180 degrees
    variance: float = 0.0  # of the white noise that stands for its error
    reversal: float = math.nan  # in the trial with the PSF as it was given, if there was one

    def applied(self, psf: Array) -> Array:
        psf = np.flip(psf) if self.is_turned else psf
        return psf if self.scale == 1 else narrowed(psf, self.scale)


class _Trial(NamedTuple):
    scale: float
    doubt: float
    variance: float
    reversal: float
    ripples: float


@single_threaded_blas()
def checked_psf(
    image: Array, psf: Array, variance: float, shows_points: Callable[[float], bool]
) -> Verdict:
    """For one channel with noise of this `variance`, and NaN where it does not obey the model.

    `shows_points` is asked with the variance that stands for the PSF's error. Points ring under any
    general prior, so for them the trial means nothing. Nor does it for a haze, which reaches beyond
    any part that is quick to restore.
    """
    spectrum = DataSpectrum(image)
    stated, variance = variance, _with_hidden_noise(spectrum, psf, variance)
    is_turned = image.ndim > 1 and _is_turned(image, psf, variance)
    psf = np.flip(psf) if is_turned else psf
    tried = partial(_tried, image, spectrum, psf, variance)
    trials = [first := tried(1.0, with_trial := not is_hazy(psf))]
    if with_trial and first.doubt > 0 and shows_points(first.variance + variance - stated):
        trials = [tried(1.0, with_trial := False)]
    while (last := trials[-1]).doubt > 0 and _price(last.scale) < min(map(_cost, trials)):
        scale = last.scale * float(np.clip(math.exp(-last.doubt / _DOUBT_PER_WIDTH), 0.7, 0.92))
        trials.append(tried(scale * (scale > _NARROWEST), with_trial, last.ripples))
    if len(trials) > 1 and last.doubt < 0:  # the doubt ended between the last two
        share = last.doubt / (last.doubt - trials[-2].doubt)
        trials.append(_Trial(*np.add(last, share * np.subtract(trials[-2], last)).tolist()))
    best = min(trials, key=_cost)
    return Verdict(best.scale, is_turned, best.variance + variance - stated, first.reversal)


@single_threaded_blas()
def spectrum_vouches(image: Array, psf: Array, variance: float) -> bool:
    """Whether the spectrum alone shows that `checked_psf` would leave all as it is."""
    spectrum = DataSpectrum(image)
    return (
        _nats_for_narrower(spectrum, psf, variance) < -_NATS_AGAINST
        and (error := spectrum.error(psf, variance)).evidence < _NO_EVIDENCE
        and _LOW_FLOOR <= error.floor < _CLEARLY_NOISIER
        and not _is_turned(image, psf, variance)
    )


def _nats_for_narrower(spectrum: DataSpectrum, psf: Array, variance: float) -> float:
    return spectrum.misfit(psf, variance) - spectrum.misfit(narrowed(psf, _NARROWER), variance)


def _price(scale: float) -> float:
    return _PRICE * (1 - scale)


def _cost(trial: _Trial) -> float:
    return max(trial.doubt, 0) + _price(trial.scale)


def _with_hidden_noise(spectrum: DataSpectrum, psf: Array, variance: float) -> float:
    """What a blur cannot have let through is noise, even if the flattest parts did not show it."""
    stated = variance
    for _ in range(_MOST_RAISES):
        floor = spectrum.error(psf, variance).floor
        if floor < (_CLEARLY_NOISIER if variance == stated else 1.1):
            break
        variance *= floor
    return variance


def _tried(
    image: Array,
    spectrum: DataSpectrum,
    psf: Array,
    variance: float,
    scale: float,
    with_trial: bool,
    ripples: float = 1.0,
) -> _Trial:
    """The doubt is the logarithm of ringing plus misfit, each in units of what is tolerable.

    A regular pattern's spectrum fits no model. So a misfit counts only as far as the trial with
    the given PSF has `ripples`, from 0 to 1.
    """
    if scale == 0:
        return _Trial(0.0, 0.0, 0.0, 0.0, ripples)
    psf = narrowed(psf, scale) if scale < 1 else psf
    error = spectrum.error(psf, variance)
    allowance = error.variance
    if not allowance and error.floor < _LOW_FLOOR:  # which would hide a small error
        allowance = max(spectrum.error(psf, variance / _HIDDEN_NOISE).variance - variance, 0)
    nats = _nats_for_narrower(spectrum, psf, variance)
    lean = math.tanh(nats / _NATS_FOR) if nats > 0 else -((nats / _NATS_AGAINST) ** 2)
    misfit = error.misfit / _TOLERABLE_MISFIT[image.ndim]
    reversal, ringing = math.nan, _UNTRIED
    if with_trial and (lean > -1 or misfit > 0.5):  # or else the spectrum has settled it
        reversal, growth = _trial(image, psf, variance + allowance)
        ringing = reversal / _USUAL_REVERSAL[image.ndim]
        ripples = min(max(growth - _NO_RIPPLES, 0), 1) if scale == 1 else ripples
        # Where the spectrum speaks for the PSF, ringing comes from noise that was read too low.
        allowance += variance * float(np.clip(ringing - 1, 0, _HIDDEN_NOISE) * np.clip(-lean, 0, 1))
    harm = ringing * _MOST_SUSPICION**lean + misfit * ripples
    return _Trial(scale, math.log(max(harm, math.exp(_NO_DOUBT))), allowance, reversal, ripples)


def _trial(image: Array, psf: Array, variance: float) -> tuple[float, float]:
    """The reversal of an answer, and its total variation over the data's.

    The first is the slopes that run against those of its blurred self, over the rest. That blur is
    a Gaussian like the PSF, since a PSF with zeros turns fine patterns upside down.
    """
    from scipy.ndimage import gaussian_filter

    widths = np.maximum(core_widths(psf), 0.3)
    # A thin trail of shake is wide, and yet passes fine detail. The Gaussian must pass as much.
    widths /= max(np.sum(psf**2) * np.prod(2 * np.pi**0.5 * widths), 1) ** (1 / psf.ndim)
    y = _busiest(image, np.clip(24 * widths, *_TRIAL_SIDES[image.ndim]).astype(int))
    if not np.nanmax(y) > np.nanmin(y):
        return 0.0, 1.0
    core = _within(psf, np.maximum(np.array(y.shape) // 4, 1))
    term, frame = blurred_term(y[None], core[None, None, None], Uncertainty(np.asarray(variance)))
    answer = Restoration(NonLocal(fast=True))(term)[:, *frame][0]
    soft, agreement = gaussian_filter(answer, widths), np.zeros(answer.shape)
    for axis in np.flatnonzero(np.array(answer.shape) > 1):
        agreement += np.gradient(answer, axis=axis) * np.gradient(soft, axis=axis)
    rims = np.minimum(np.ceil(2 * widths), np.array(y.shape) // 4).astype(int)
    inner = tuple(slice(rim, n - rim) for rim, n in zip(rims, y.shape, strict=True))
    agreement = agreement[inner][~np.isnan(y[inner])]
    reversal = -agreement[agreement < 0].sum() / (agreement[agreement > 0].sum() or math.inf)
    before, after = (_variation(values[inner]) for values in (y, answer + 0 * y))
    return float(reversal), after / (before or math.inf)


def _variation(values: Array) -> float:
    return float(sum(np.nansum(np.abs(np.diff(values, axis=a))) for a in range(values.ndim)))


def _busiest(image: Array, sides: Array) -> Array:
    """Of the parts in the middle and at the ends of the diagonals, the one that varies most."""
    spare = np.maximum(np.array(image.shape) - sides, 0)
    corners = [spare // 2, *(spare * ends for ends in np.ndindex((2,) * image.ndim))]
    parts = [image[tuple(map(slice, corner, corner + sides))] for corner in corners]
    return max(parts, key=lambda part: np.nansum(np.abs(part[..., 4:] - part[..., :-4])))


def _within(psf: Array, reaches: Array) -> Array:
    """Without the wings beyond these, which only add haze."""
    spans = zip(psf.shape, reaches, strict=True)
    core = psf[
        tuple(slice(n // 2 - r, n // 2 + r + 1) if r < n // 2 else slice(n) for n, r in spans)
    ]
    return core / core.sum() if core.sum() > 0 else psf


def narrowed(psf: Array, scale: float) -> Array:
    """Shrunk toward its centre, by stretching its spectrum, which unlike binning adds no blur."""
    is_light = psf.min() >= 0
    for axis, size in enumerate(psf.shape):
        offsets = np.arange(size) - size // 2
        moves = np.sinc(offsets[:, None] - scale * offsets)
        psf = np.moveaxis(np.tensordot(moves, psf, (1, axis)), 0, axis)
    psf = psf.clip(0) if is_light else psf
    return psf / psf.sum()


def _is_turned(image: Array, psf: Array, variance: float) -> bool:
    """A spectrum cannot tell. But the wrong way round, Wiener's filter doubles every edge."""
    from scipy.ndimage import minimum_filter

    if np.sum((psf - np.flip(psf)) ** 2) < 0.1 * np.sum(psf**2):
        return False
    counted = minimum_filter(~np.isnan(image), [2 * m + 1 for m in psf.shape], mode="constant")
    if (count := int(counted.sum())) < 500:
        return False
    given, turned = (_gradient_spread(image, counted, p, variance) for p in (psf, np.flip(psf)))
    # A small picture may hold a single kind of edge, and round a few lamps any linear filter rings.
    margin = _CLEARLY_SPARSER * max(_ENOUGH_PIXELS / count, 1) ** 0.5
    return given > _FEW_EDGES and turned < given - margin * (1 + (count < 0.7 * _ENOUGH_PIXELS))


def _gradient_spread(image: Array, counted: Array, psf: Array, variance: float) -> float:
    """How far from sparse the gradients are after Wiener's filter."""
    image = fill_smoothly(image[None], np.isnan(image)[None])[0]
    spans = list(zip(image.shape, psf.shape, strict=True))
    shape = [fft.next_fast_len(n + 2 * m, real=True) for n, m in spans]
    widths = [(m, total - n - m) for (n, m), total in zip(spans, shape, strict=True)]
    spectrum = fft.rfftn(np.pad(image - image.mean(), widths, "symmetric"))
    waves = np.ix_(*(np.arange(m) / n for m, n in zip(spectrum.shape, shape, strict=True)))
    slope = sum(np.mean(np.diff(image, axis=axis) ** 2) for axis in range(image.ndim))
    damping = sum(4 * np.sin(np.pi * wave) ** 2 for wave in waves) * variance / (slope or 1)
    transfer = fft.rfftn(psf, shape)
    sharp = fft.irfftn(
        spectrum * transfer.conj() / (np.abs(transfer) ** 2 + damping + 1e-12), shape
    )
    squares = sum((sharp - np.roll(sharp, 1, axis)) ** 2 for axis in range(sharp.ndim))
    squares = np.asarray(squares)[tuple(slice(m - m // 2, m - m // 2 + n) for n, m in spans)][
        counted
    ]
    return (
        float(np.log(np.mean(np.sqrt(squares)) / np.sqrt(np.mean(squares)))) if squares.any() else 0
    )
