"""The conformance check for priors."""

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, as_array
from .._core.channels import layout_of
from ..priors._internal import PriorLike, as_prior
from ._checks import require


def check_prior(
    prior: PriorLike, clean: ArrayLike | None = None, *, channel_axis: int | None = None
) -> None:
    """Check that a prior behaves as the rounds of a reconstruction assume.

    It must keep the shape and the mean, give the same answer twice, lower the error of noisy data,
    and follow `sigma`: do little at a faint level, and remove most of the noise at a strong one.
    A filter that ignores `sigma` fails this. It still works as a prior, but far less well.

    Parameters
    ----------
    prior : Prior or callable
        A `sparsesig.priors.Prior`, or a function ``f(noisy, sigma)``.
    clean : array, optional
        Noiseless data of the kind and in the units that the prior is made for. By default, a grey
        picture of shapes with values from 0 to 255.
    channel_axis : int, optional
        The axis of its channels.

    Raises
    ------
    AssertionError
        If a check fails.

    Examples
    --------
    >>> import sparsesig as ss
    >>> from skimage.restoration import denoise_tv_chambolle
    >>> ss.testing.check_prior(lambda noisy, sigma: denoise_tv_chambolle(noisy, weight=sigma))
    """
    truth = as_array(_shapes() if clean is None else clean, "clean")
    layout = layout_of(truth, channel_axis, "clean")
    if not (spread := float(truth.std())):
        raise ValueError("clean is flat, so it cannot show what the prior keeps")
    checked = as_prior(prior, layout)._in_units(np.zeros((), truth.real.dtype), 1.0)
    stack = layout.to_channels(truth)
    noise = np.random.default_rng(0).standard_normal(stack.shape).astype(stack.dtype)

    def applied(noisy: Array, sigma: float) -> Array:
        try:
            result = checked._shrunk(noisy, sigma)
        except ValueError as error:
            raise AssertionError(f"the prior fails on an array like clean: {error}") from error
        require(result.shape == noisy.shape, "the prior changes the shape")
        require(np.isfinite(result).all(), "the prior gives NaN or infinities")
        return result

    sigma = 0.2 * spread
    noisy = stack + sigma * noise
    found = applied(noisy, sigma)
    require(np.array_equal(applied(noisy, sigma), found), "the prior gives two different answers")
    shift = abs(float(np.mean(found - noisy))) / sigma
    require(shift < 0.2, f"the prior moves the mean by {shift:.2g} times sigma: are units kept?")
    error = _rms(found - stack) / sigma
    require(error < 0.95, f"the prior leaves an error of {error:.2g} times the noise's")
    change = _rms(applied(noisy, sigma / 50) - noisy) / sigma
    require(change < 0.2, "the prior ignores sigma: it removes far more than a faint level")
    flat = np.full_like(stack, stack.mean())
    left = float(np.std(applied(flat + spread * noise, spread))) / spread
    require(left < 0.35, f"the prior leaves {left:.0%} of strong noise on a flat image")


def _shapes() -> Array:
    rows, columns = np.indices((64, 72))
    disc, bar = np.hypot(rows - 24, columns - 26) < 15, (abs(rows - 50) < 5) & (columns > 20)
    return 40.0 + columns + 120 * disc + 80 * bar


def _rms(array: Array) -> float:
    return float(np.sqrt(np.mean(array**2)))
