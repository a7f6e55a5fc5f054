"""The classical thresholding rules, in any basis."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, as_array
from .._core.checks import as_choice
from ..noise import NoiseModel, estimate_noise
from ..noise._internal import as_level
from ..operators import Operator, Wavelet, as_operator
from ..operators._internal import OperatorLike

_MOST_PROBES = 16
_SAMPLES_TO_MEASURE = 20_000


def threshold(
    data: ArrayLike,
    basis: OperatorLike | str = "sym8",
    *,
    sigma: float | NoiseModel | None = None,
    rule: str = "bayes",
    shrinkage: str = "soft",
) -> Array:
    """Denoise by thresholding the coefficients in a basis: the textbook method.

    `sparsesig.denoise` gives better results; this is for teaching, baselines and your own bases.

    Parameters
    ----------
    data : array
    basis : Operator, matrix or the name of a wavelet
        It analyses `data`. It must be orthonormal, be a tight frame, or have an ``inverse`` method.
        If it has ``bands``, each band gets its own threshold, and the first is kept whole.
    sigma : float or NoiseModel, optional
        The level of the noise, taken to be white. Estimated by default.
    rule : {"bayes", "sure", "universal"}
        BayesShrink's ``sigma**2 / signal_std``; the minimiser of Stein's unbiased risk estimate; or
        ``sigma * sqrt(2 * log(data.size))``, which the other two never exceed.
    shrinkage : {"soft", "hard"}
        "bayes" and "sure" are derived for soft thresholding, and are doubled for hard.

    Notes
    -----
    The rules are BayesShrink, SureShrink and VisuShrink, in the order of the references.

    References
    ----------
    Chang, Yu and Vetterli, "Adaptive wavelet thresholding for image denoising and compression",
    IEEE Transactions on Image Processing 9(9), 2000.

    Donoho and Johnstone, "Adapting to unknown smoothness via wavelet shrinkage", Journal of the
    American Statistical Association 90(432), 1995.

    Donoho and Johnstone, "Ideal spatial adaptation by wavelet shrinkage", Biometrika 81(3), 1994.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> wave = np.cos(np.pi * 20 * (np.arange(1000) + 0.5) / 1000)
    >>> noisy = np.random.default_rng(0).normal(wave, 0.5)
    >>> clean = ss.denoising.threshold(noisy, ss.operators.DCT(1000), rule="universal")
    >>> bool(np.std(clean - wave) < 0.1)
    True
    """
    data = as_array(data, "data")
    choose = _RULES[as_choice(rule, "rule", _RULES)]
    is_hard = as_choice(shrinkage, "shrinkage", ("soft", "hard")) == "hard"
    W = Wavelet(data.shape, basis) if isinstance(basis, str) else as_operator(basis)
    if W.in_shape != data.shape:
        raise ValueError(f"data has shape {data.shape}, but basis takes {W.in_shape}")
    inverse = _inverse_of(W)
    level = as_level(estimate_noise(data) if sigma is None else sigma)
    coefficients = W(data)
    bands = W.bands[1:] if hasattr(W, "bands") else [...]
    for index, gain in zip(bands, _noise_gains(W, bands), strict=True):
        band = coefficients[index]
        if level * gain > 0 and band.size:
            sizes = np.abs(band) / (level * gain)
            cut = choose(sizes.ravel().astype(float), band.dtype.kind == "c") * (1 + is_hard)
            cut = min(cut, math.sqrt(2 * math.log(data.size)))
            band *= sizes > cut if is_hard else 1 - cut / np.maximum(sizes, cut or 1)
    result = inverse(coefficients)
    return result if data.dtype.kind == "c" else np.ascontiguousarray(result.real)


def _bayes(sizes: Array, is_complex: bool) -> float:
    signal_power = np.mean(sizes**2) - 1
    return 1 / math.sqrt(signal_power) if signal_power > 0 else math.inf


def _sure(sizes: Array, is_complex: bool) -> float:
    cuts = np.sort(np.append(sizes, 0))
    kept = np.arange(len(cuts))[::-1]
    risks = np.cumsum(cuts**2) + kept * (cuts**2 + 2)
    if is_complex:  # shrinking a modulus also steadies the phase
        inverses = np.divide(1, cuts, out=np.zeros_like(cuts), where=cuts > 0)
        risks -= cuts * (inverses.sum() - np.cumsum(inverses))
    return float(cuts[np.argmin(risks)])


_RULES = {"bayes": _bayes, "sure": _sure, "universal": lambda sizes, is_complex: math.inf}


def _inverse_of(W: Operator) -> Any:
    if hasattr(W, "inverse"):
        return W.inverse
    probe = np.random.default_rng(0).standard_normal(W.in_shape)
    back = W._normal(probe)
    scale = float(np.vdot(probe, back).real / np.vdot(probe, probe))
    if not np.abs(back - scale * probe).max() < 1e-4 * scale:
        raise ValueError("basis must be orthonormal, be a tight frame, or have an inverse method")
    return W.H / scale


def _noise_gains(W: Operator, bands: list[Any]) -> list[float]:
    """The level of unit white noise in each band: exact for an orthogonal basis, else measured."""
    if (spectrum := W._outer_spectrum()) and spectrum._uniform is not None:
        return [math.sqrt(spectrum._uniform)] * len(bands)
    rng, size = np.random.default_rng(0), math.prod(W.in_shape)
    count = min(_MOST_PROBES, -(-_SAMPLES_TO_MEASURE * len(bands) // size) or 1)
    power = sum(np.abs(W(rng.choice([-1.0, 1.0], W.in_shape))) ** 2 for _ in range(count)) / count
    return [math.sqrt(np.mean(np.asarray(power)[index])) for index in bands]
