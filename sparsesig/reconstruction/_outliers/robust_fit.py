"""A quick fit to a blurred picture that gives way to no outlier: least absolute errors.

A linear fit explains a hard line by ringing. Here ringing costs its total variation, which is ten
to a hundred times the line's own size, while a real point costs under four times its light. With
both terms in the L1 norm, the choice between them does not depend on the contrast.

The constants are judgements, tried on ``examples/benchmarks/defects.py``.
"""

import itertools
import math

import numpy as np
from scipy import fft

from ..._core.arrays import Array
from ..._core.channels import Layout
from ..._core.imaging.gaps import fill_smoothly
from ..._core.threads import fft_workers
from ..._core.vectors import squared_norm
from .._data_term import DataTerm

_PRICE = 13.0  # of an error, in total variation
_LEAST_NORM = 0.14  # of the PSF; that of a Gaussian of two pixels
_COUPLING = 0.003
_RELAXATION = 1.7
_FALL, _SETTLING = 0.7, 6  # of the thresholds in each step; and the steps after they have fallen
_LEAST_NOISE = 0.01  # of the data's spread
_WINGS = 0.01  # of the PSF's peak


def robust_fit(term: DataTerm) -> Array:
    """By ADMM on a ring, with thresholds that fall from the highest detail to the noise."""
    if term.robust is not None:
        return term.robust
    layout, noise = Layout(term.layout.channel_axis, False), max(term.sigma, _LEAST_NOISE)
    known, psfs = layout.to_channels(term.known), layout.to_channels(point_response(term))

    def fit(y: Array) -> Array:
        channels = zip(layout.to_channels(y), known, psfs, strict=True)
        return layout.from_channels(np.array([_fitted(*channel, noise) for channel in channels]))

    y = term.y
    term.robust = fit(y.real) + 1j * fit(y.imag) if y.dtype.kind == "c" else fit(y)
    return term.robust


def point_response(term: DataTerm) -> Array:
    """In the middle. Of a blur that varies, the narrowest, which can explain what the others do."""
    layout = Layout(term.layout.channel_axis, False)

    def response(*quarters: int) -> Array:
        """At so many quarters of the way from the middle to the edge, along the last two axes."""
        stack = layout.to_channels(point := np.zeros(term.A.in_shape, np.float32))
        middle = np.array(stack.shape[1:]) // 2
        shift = middle * (0, *quarters)[-len(middle) :] // 4
        stack[:, *(middle + shift).tolist()] = 1
        image = layout.to_channels(term.A._forward(point)) / term.gain
        return layout.from_channels(np.roll(image, -shift, range(1, image.ndim)))

    responses = [response(0, 0), response(1, 1)]
    usual = squared_norm(responses[0])
    if not math.isclose(squared_norm(responses[1]), usual, rel_tol=1e-3):
        responses += itertools.starmap(response, itertools.product((-3, 0, 3), repeat=2))
    return max(responses, key=lambda each: round(squared_norm(each) / (usual or 1), 2))


def _fitted(y: Array, known: Array, psf: Array, noise: float) -> Array:
    core = np.argwhere(psf >= _WINGS * psf.max())
    widths = np.minimum(np.ptp(core, axis=0) + 4, y.shape)
    shape = [fft.next_fast_len(n + m, real=True) for n, m in zip(y.shape, widths, strict=True)]
    axes, frame = range(y.ndim), tuple(map(slice, y.shape))
    extras = [(0, size - n) for size, n in zip(shape, y.shape, strict=True)]
    y, known = np.pad(fill_smoothly(y[None], ~known[None])[0], extras), np.pad(known, extras)
    for axis, n in enumerate(psf.shape):  # the margin leads from one side to the other
        lines = np.moveaxis(y, axis, 0)
        lines[n:] = np.linspace(lines[n - 1], lines[0], len(lines) - n)

    def spectrum(values: Array) -> Array:
        return fft.rfftn(values, shape, workers=fft_workers(y.size))

    def image(values: Array) -> Array:
        return fft.irfftn(values, shape, workers=fft_workers(y.size))

    def slopes_of(x: Array) -> Array:
        return np.array([np.roll(x, -1, axis) - x for axis in axes])

    # A PSF that is mostly wings would make its core cheaper to leave out than to explain.
    transfer = spectrum(psf) * max(_LEAST_NORM / (float(np.linalg.norm(psf)) or 1), 1)
    waves = np.ix_(
        *(np.arange(m, dtype="f4") / n for m, n in zip(transfer.shape, shape, strict=True))
    )
    laplacian = sum(4 * np.sin(np.pi * wave) ** 2 for wave in waves)
    inverse = 1 / (np.abs(transfer) ** 2 + _COUPLING * laplacian)
    of_data, of_slopes = transfer.conj() * inverse, _COUPLING * inverse
    split, slopes = y, np.zeros((y.ndim, *shape), np.float32)
    pull, tension = np.zeros_like(y), np.zeros_like(slopes)
    last = 2 * noise / (_PRICE * _COUPLING)
    level = max(8 * float(np.abs(slopes_of(y)).max()), last)
    for _ in range(math.ceil(math.log(last / level, _FALL)) + _SETTLING):
        bends = sum(np.roll(s, 1, axis) - s for axis, s in enumerate(slopes - tension))
        x = of_data * spectrum(split - pull) + of_slopes * spectrum(np.asarray(bends))
        fit = image(transfer * x)
        slopes += _RELAXATION * (slopes_of(image(x)) - slopes) + tension
        tension = slopes * (level / np.maximum(np.sqrt(np.sum(slopes**2, axis=0)), level))
        slopes -= tension
        split = split + _RELAXATION * (fit - split) + pull
        most = _PRICE * _COUPLING * level
        pull = known * np.clip((split - y) * (most / (most + 2 * noise)), -most, most)
        split -= pull
        fall = max(_FALL, last / level)
        level, pull, tension = fall * level, fall * pull, fall * tension
    return fit[frame]
