"""Whether a picture's spectrum bears the mark of a kernel.

Sparse edges alone would find a blur in every soft or textured scene. Shake and defocus also cut
troughs into the spectrum, which scenes do not have. So two models of the periodogram compete: any
smooth spectrum, and a natural scene's power law times the kernel's power. Both add noise.

The constants were chosen on blurs like those of ``examples/benchmarks/psf.py``, and on Levin's
captures.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft, linalg, ndimage, special

from .._core.arrays import Array
from ._kernel_fit import laplacian_spectrum, transfer_function
from ._psfs import disc_psf

_HIGHEST = 0.3  # cycles per pixel; JPEG and demosaicing shape what lies above
_DIRECTIONS = 16
_NATURAL = 2 + _DIRECTIONS  # terms of a scene: a power law, a fall-off, a level in each direction
_ROUGHEST = -1.5  # the exponent of a scene's spectrum, which is typically -2 to -3
_TROUGH_FLOOR = 0.01  # of the kernel's mean power, for its own error
_TAIL = 4  # degrees of freedom; a heavy tail keeps the peaks of a pattern from counting
_MOST_FITTED, _MOST_STEPS = 6000, 40


class _SpectrumFit(NamedTuple):
    cost: float  # the negative log-likelihood
    exponent: float
    scene: Array
    noise: Array


class Spectrum:
    """The periodogram of a plane that has NaN where it is unusable."""

    def __init__(self, plane: Array) -> None:
        self._shape = shape = tuple(fft.next_fast_len(n, real=True) for n in plane.shape)
        down, across = fft.fftfreq(shape[0])[:, None], fft.rfftfreq(shape[1])
        radii = np.hypot(down, across)
        self._band = band = (radii > 4 / min(shape)) & (radii < _HIGHEST)
        # The Laplacian flattens the spectrum, so that low frequencies do not leak into the troughs.
        curvature = ndimage.laplace(plane, mode="nearest")
        taper = _taper(np.isnan(curvature))
        values = fft.rfft2(np.nan_to_num(curvature) * taper, shape)[band]
        power = np.abs(values / laplacian_spectrum(shape)[band]).astype(float) ** 2
        self._power = power / (power.mean() or 1) + 1e-12
        self._radii = radii[band]
        self._terms = _smooth_terms(self._radii, np.arctan2(down, across)[band])
        self._unblurred = self._fit(np.ones(len(power)), len(self._terms))

    def __len__(self) -> int:
        return len(self._power)

    def evidence(self, kernel: Array) -> float:
        """The log-likelihood ratio against no blur, unless the scene would be too rough."""
        gains = np.abs(transfer_function(kernel, self._shape)[self._band]) ** 2
        fit = self._fit(gains + _TROUGH_FLOOR * np.sum(kernel**2), _NATURAL)
        return self._unblurred.cost - fit.cost if fit.exponent < _ROUGHEST else -np.inf

    def likeliest_radius(self, largest: float) -> float:
        """Of a disc."""
        from scipy import optimize

        def against(radius: float) -> float:
            return -max(self.evidence(disc_psf(radius)), -1e9)

        rough = min(self._likely_radii(largest), key=against)
        bounds, options = (0.87 * rough, min(1.15 * rough, largest)), {"maxiter": 5}
        fine = optimize.minimize_scalar(against, bounds=bounds, options=options)
        return float(fine.x if fine.fun < against(rough) else rough)

    def _likely_radii(self, largest: float) -> list[float]:
        """A few radii whose dark rings best match what the smooth spectrum leaves unexplained."""
        scene, total = self._unblurred.scene, self._unblurred.scene + self._unblurred.noise
        rings = np.unique(np.rint(self._radii * max(self._shape)), return_inverse=True)[1]
        counts = np.bincount(rings)
        frequencies, logarithms, shares = (
            np.bincount(rings, values) / counts
            for values in (self._radii, np.log(self._power / total), scene / total)
        )
        radii = np.geomspace(1.8, largest, 300)
        phases = 2 * np.pi * np.outer(frequencies, radii)
        ripples = (2 * special.j1(phases) / phases) ** 2 * (1 + np.pi * phases**3 / 4)
        expected = np.log(1 + shares[:, None] * 0.8 * (ripples - 1))
        weights = np.sqrt(counts)[:, None]
        misfits = weights * (logarithms[:, None] - expected)
        trends = np.linalg.qr(weights * np.vander(np.log(frequencies), 5))[0]
        misfits -= trends @ (trends.T @ misfits)
        costs = np.sum(misfits**2, axis=0)
        dips = np.flatnonzero(costs == ndimage.minimum_filter1d(costs, 9))
        return [float(radii[dip]) for dip in dips[np.argsort(costs[dips])[:2]]]

    def _fit(self, gains: Array, n_terms: int) -> _SpectrumFit:
        """Fisher scoring of ``gains * exp(scene's terms) + exp(noise's terms)``."""
        from scipy import optimize

        terms = self._terms[:n_terms]
        noise_terms = np.stack([np.ones(len(self)), terms[1]])
        weights = np.zeros(n_terms + 2)
        weights[0] = -2.5
        levels = self._power / gains / np.exp(weights[0] * terms[0])
        weights[2:_NATURAL] = np.log(np.median(levels[terms[0] <= np.quantile(terms[0], 0.1)]))
        weights[-2] = np.log(np.median(self._power[terms[1] > 0.8]))
        lowest, highest = np.full((2, len(weights)), [[-np.inf], [np.inf]])
        lowest[-1], highest[-1] = -2, 0
        if n_terms == _NATURAL:
            highest[:2] = _ROUGHEST + 0.25, 0

        def parts(at: slice) -> tuple[Array, Array]:
            scene = gains[at] * np.exp(weights[:-2] @ terms[:, at])
            return scene, np.exp(weights[-2:] @ noise_terms[:, at])

        some = slice(None, None, 1 + len(self) // _MOST_FITTED)
        strides = np.full(len(weights), 1.5)
        strides[1] = 8  # a soft scene falls off by dozens of e-folds
        for _ in range(_MOST_STEPS):
            scene, noise = parts(some)
            total = scene + noise
            slopes = np.vstack([terms[:, some] * scene, noise_terms[:, some] * noise]) / total
            score = slopes @ ((_TAIL + 1) / (_TAIL * total / self._power[some] + 1) - 1)
            root = linalg.cholesky(slopes @ slopes.T * _TAIL / (_TAIL + 2) + np.eye(len(score)))
            bounds = np.maximum(lowest - weights, -strides), np.minimum(highest - weights, strides)
            step = optimize.lsq_linear(root, np.linalg.solve(root.T, score), bounds, "bvls").x
            weights += step
            if score @ step < 0.5:  # in nats, about twice what the step gained
                break
        scene, noise = parts(slice(None))
        total = scene + noise
        costs = np.log(total) + (_TAIL + 1) * np.log1p(self._power / (_TAIL * total))
        # The exponent is the mean over the top decade. A taper leaves every other sample its own.
        return _SpectrumFit(costs.sum() / 2, weights[0] + weights[1] / np.log(10), scene, noise)


def _smooth_terms(radii: Array, angles: Array) -> Array:
    """Rows that span the logarithm of a smooth spectrum, those of a natural scene first."""
    octaves, squares = np.log(radii / 0.08), (radii / _HIGHEST) ** 2
    turns = angles / np.pi * _DIRECTIONS - np.arange(_DIRECTIONS)[:, None]
    tents = 1 - np.abs((turns + _DIRECTIONS / 2) % _DIRECTIONS - _DIRECTIONS / 2)
    tilts = [part * wave(2 * angles) for part in (octaves, squares) for wave in (np.cos, np.sin)]
    return np.vstack([octaves, squares, tents.clip(0), octaves**2 / 2, octaves**3 / 4, *tilts])


def _taper(missing: Array) -> Array:
    """Falls smoothly to zero at the frame and around holes. Small gaps do less harm left alone."""
    ramps = [
        np.minimum(np.arange(1, n + 1), np.arange(n, 0, -1)) / (0.2 * n) for n in missing.shape
    ]
    taper = np.outer(*(np.sin(np.pi / 2 * ramp.clip(max=1)) ** 2 for ramp in ramps))
    if (holes := ndimage.binary_erosion(missing, np.ones((3, 3), bool))).any():
        taper *= np.sin(np.pi / 2 * (ndimage.distance_transform_edt(~holes) / 24).clip(max=1)) ** 2
    return taper
