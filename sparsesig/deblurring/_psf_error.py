"""How wrong a PSF is, from the data's spectrum, and the noise level that allows for it.

A blur by K leaves the spectrum ``|K|^2 S + noise``, where the scene's S is smooth and falls ever
faster. An error in the PSF fills in the zeros of K, or lifts its tail, so that ``|K|^2`` becomes
``|K|^2 + e``.

The constants were chosen on ``examples/benchmarks/psf_errors.py`` and on Levin's captures.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft

from .._core.arrays import Array, Shape

_MOST_FREQUENCIES = 8000
_FEWEST_FREQUENCIES = 500
_TAIL = 3  # of the likelihood; the peaks of a periodic texture must not count for much
_GAUSSIAN_FLOOR = 0.79  # the share of a Gaussian noise's power that a fit with this tail finds
_LEAST_EVIDENCE = 0.002  # log-likelihood gained for each frequency
# In the PSF's energy. A spectrum shows only a part of a small error, above all if the PSF was
# estimated from that very spectrum. So one that shows at all is taken to have the second size.
_FAINTEST_ERROR, _LEAST_ERROR = 0.01, 0.08
_ALLOWANCE = 2.5  # the error gathers at edges, so it does the harm of stronger white noise
_INFORMATION = _TAIL / (_TAIL + 2)  # Fisher's, about the logarithm of the power
_LEAST_POWER, _MOST_POWER = -15, 60  # logarithms, within which single precision is safe and fast
_MOST_STEPS, _LONGEST_STEP, _TOLERANCE = 60, 3.0, 2e-6


class PsfError(NamedTuple):
    misfit: float = 0.0  # its energy over the PSF's, times the evidence for it per frequency
    variance: float = 0.0  # of the white noise that stands for it
    floor: float = 1.0  # the white noise in the spectrum, over the variance that was stated
    evidence: float = 0.0  # for an error, over what it takes to allow for one


class _Spectra(NamedTuple):
    """At a sample of frequencies, in units of the noise's variance."""

    data: Array
    blur: Array
    features: Array  # of which the logarithm of the scene's spectrum is a combination


class _Fit(NamedTuple):
    cost: float  # for each frequency
    scene: Array
    parameters: Array  # the scene's, and the logarithms of the error and the noise


class DataSpectrum:
    """The power spectrum of one channel, against which PSFs are tested.

    Differences and a taper keep the strong low frequencies from leaking into the others.
    """

    def __init__(self, image: Array) -> None:
        self._shape = shape = tuple(n - 1 for n in image.shape)
        self._errors: dict[tuple[bytes, float], PsfError] = {}
        self._power: Array | None = None
        if image.ndim == 1 or min(shape) < 8:  # a signal's spectrum is too free to show anything
            return
        usable = ~np.isnan(image)
        window = _taper(usable)
        if (energy := float(np.sum(window**2))) < _FEWEST_FREQUENCIES:
            return
        self._places, radii, self._features = _frequencies(shape)
        if len(radii) < _FEWEST_FREQUENCIES:
            return
        values = np.where(usable, image - image[usable].mean(dtype=float), 0)
        self._unit = float(np.abs(values).max()) or 1.0
        values, inner = (values / self._unit).astype(np.float32), tuple(map(slice, shape))
        differences = (np.diff(values, axis=axis)[inner] for axis in range(image.ndim))
        power = sum(np.abs(fft.rfftn(window * d)[self._places]) ** 2 for d in differences)
        self._power = power / (energy * radii**2)
        self._overlap = fft.irfftn(np.abs(fft.rfftn(window)) ** 2, shape) / energy

    def error(self, psf: Array, variance: float) -> PsfError:
        """With noise of this `variance`. Too few known pixels show no error."""
        if (key := (psf.tobytes(), variance)) not in self._errors:
            spectra = self._against(psf, variance)
            self._errors[key] = _error(spectra, psf, variance) if spectra else PsfError()
        return self._errors[key]

    def misfit(self, psf: Array, variance: float) -> float:
        """The negative log-likelihood of `psf` as an exact one."""
        if (spectra := self._against(psf, variance)) is None:
            return 0.0
        start = _first_guess(spectra, psf.ndim, 1.0)
        return _fit(spectra, start, is_exact=True).cost * len(spectra.data)

    def _against(self, psf: Array, variance: float) -> _Spectra | None:
        shape = self._shape
        is_too_wide = any(n < m + m // 2 for n, m in zip(shape, psf.shape, strict=True))
        if self._power is None or is_too_wide or not variance:
            return None
        # The taper spreads the PSF's spectrum as it does the data's.
        autocorrelation = fft.irfftn(np.abs(fft.rfftn(psf, shape)) ** 2, shape)
        blur = fft.rfftn(self._overlap * autocorrelation).real[self._places]
        data = np.minimum(self._power * (self._unit / variance**0.5) ** 2, math.exp(_MOST_POWER))
        return _Spectra(data.astype("f4"), np.maximum(blur, 1e-9).astype("f4"), self._features)


def _taper(usable: Array) -> Array:
    """Tukey's window for an image's differences, which also falls to zero around any gaps."""
    from scipy import ndimage

    shape = tuple(n - 1 for n in usable.shape)
    window = np.ones(shape, np.float32)
    if not usable.all():
        window = ndimage.minimum_filter(usable, 9)[*map(slice, shape)].astype(np.float32)
        window = ndimage.uniform_filter(window, 7)
    for axis, n in enumerate(shape):
        from_edge = np.minimum(np.arange(1, n + 1), np.arange(n, 0, -1)) / (n + 1)
        taper = np.sin(2 * np.pi * np.minimum(from_edge, 0.25)) ** 2
        window *= taper.reshape(-1, *[1] * (len(shape) - 1 - axis))
    return window


def _frequencies(shape: Shape) -> tuple[tuple[Array, ...], Array, Array]:
    """A sample of them: their indices, their sizes, and the features of the scene's spectrum."""
    axes = [*(fft.fftfreq(n) for n in shape[:-1]), fft.rfftfreq(shape[-1])]
    size = math.prod(map(len, axes))
    chosen = np.random.default_rng(0).choice(size, min(size, _MOST_FREQUENCIES), replace=False)
    places = np.unravel_index(chosen, [*map(len, axes)])
    slopes = np.array([2 * np.sin(np.pi * f[at]) for f, at in zip(axes, places, strict=True)])
    radii = np.linalg.norm(slopes, axis=0)
    kept = radii > 6 * np.pi / min(shape)
    radii, directions = radii[kept], slopes[:, kept] / radii[kept]
    octaves = np.log(radii / radii.min(initial=np.inf))
    pairs = np.triu_indices(len(shape))
    angular = [*(directions[pairs[0]] * directions[pairs[1]]), np.square(directions**2).sum(axis=0)]
    features = np.array([-octaves, -(octaves**2), *angular], np.float32)
    return tuple(at[kept] for at in places), radii, features


def _error(spectra: _Spectra, psf: Array, variance: float) -> PsfError:
    def best_fit(starts: list[Array], is_exact: bool) -> _Fit:
        return min((_fit(spectra, start, is_exact) for start in starts), key=lambda fit: fit.cost)

    energy = float(np.sum(psf**2))
    # The likelihood has one optimum for a small error, and another for a PSF that explains nothing.
    starts = [_first_guess(spectra, psf.ndim, error) for error in (energy / 10, 0.5)]
    inexact = best_fit(starts, is_exact=False)
    error, noise = np.exp(inexact.parameters[-2:]).tolist()
    floor = noise / _GAUSSIAN_FLOOR
    if error <= _FAINTEST_ERROR * energy:
        return PsfError(floor=floor)
    gain = best_fit([starts[0], inexact.parameters], is_exact=True).cost - inexact.cost
    if (evidence := gain / (_LEAST_EVIDENCE + 4 / len(spectra.data))) <= 1:
        return PsfError(floor=floor, evidence=evidence)
    error = max(error, _LEAST_ERROR * energy)
    typical = error * float(np.median(inexact.scene)) * variance
    return PsfError(gain * error / energy, _ALLOWANCE**2 * typical, floor, evidence)


def _first_guess(spectra: _Spectra, ndim: int, error: float) -> Array:
    """A photograph's scene, which falls as the square of the frequency."""
    start, lowest = np.zeros(len(spectra.features) + 2), np.argpartition(-spectra.features[0], 30)
    start[0], start[-2] = 2, math.log(error)
    level = math.log(np.median(spectra.data[lowest[:30]]) + 1)
    start[2:-3][np.equal(*np.triu_indices(ndim))] = level
    return start


def _fit(spectra: _Spectra, start: Array, is_exact: bool) -> _Fit:
    """By Whittle's likelihood with a heavy tail, and damped steps of Fisher's scoring.

    SciPy's quasi-Newton method reaches the same fit in several times as long.
    """
    data, blur, features = spectra
    lower, upper = np.array([[-np.inf], [np.inf]]).repeat(len(start), axis=1)
    lower[:2], lower[-2:], upper[-2:] = 0, (-20, math.log(0.5)), (1, math.log(4))

    def evaluated(parameters: Array) -> tuple[_Fit, Array, Array]:
        """With the slopes of the expected power's logarithm, and those of the cost by that."""
        scene = np.exp(np.clip(parameters[:-2].astype("f4") @ features, _LEAST_POWER, _MOST_POWER))
        error, noise = (not is_exact) * math.exp(parameters[-2]), math.exp(parameters[-1])
        passed = (blur + error) * scene
        inverse = 1 / (passed + noise)
        ratios = 1 + data * inverse / _TAIL
        cost = np.mean((_TAIL + 1) * np.log(ratios) - np.log(inverse), dtype=float)
        slopes = np.vstack([features * passed, error * scene, np.full_like(scene, noise)]) * inverse
        return _Fit(float(cost), scene, parameters), slopes, (_TAIL + 1) / ratios - _TAIL

    (fit, slopes, scores), damping = evaluated(start.clip(lower, upper)), 1e-3
    for _ in range(_MOST_STEPS):
        at, gradient = fit.parameters, (slopes @ scores).astype(float) / len(data)
        is_free = np.where(gradient > 0, at > lower, at < upper)
        curvature = (slopes @ slopes.T) * np.outer(is_free, is_free) * (_INFORMATION / len(data))
        step = np.linalg.solve(curvature + damping * np.eye(len(at)), gradient * is_free)
        if step @ gradient < _TOLERANCE:
            break
        step /= max(np.abs(step).max() / _LONGEST_STEP, 1)
        trial = evaluated((at - step).clip(lower, upper))
        if trial[0].cost < fit.cost:
            (fit, slopes, scores), damping = trial, max(damping / 5, 1e-6)
        else:
            damping *= 10
    return fit
