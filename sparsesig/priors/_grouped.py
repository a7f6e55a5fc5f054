"""Priors on groups of similar patches.

The constants were tuned on scikit-image's photographs, at noise levels from 4% to 20% of the range.

The constants were tuned on crops of four scikit-image and two Berkeley photographs.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import fft

from .._core.arrays import Array, Shape
from .._core.threads import worker_count
from .._patches.filters import low_rank_noise, steepening, thresholded_noise
from .._patches.groups import Groups, Search
from .._patches.shapes import as_volume, fits_patches, is_solid, without_thin_axes
from ._base import Gaps, Prior, Shrinkage
from ._frame import Frame
from ._low_rank_rounds import GroupShrinkage, HankelShrinkage
from ._wavelet import denoise_wavelet

_HARD_THRESHOLD = 2.5
_GUIDES = 3  # channels come strongest first, and the weaker help to match only once denoised
_COARSE_CUTOFF = 0.3  # as a share of the half-size image's highest frequency
_COARSER_SCALES = 2
_EXTREME, _LARGEST_NOISE = 1000, 12.0  # in noise levels


class NonLocal(Prior):
    """Similar patches are jointly sparse. This is the default of `sparsesig.denoise`.

    As in BM3D, groups of similar patches are first thresholded in a fixed transform. Our second
    pass shrinks each group in a basis of its own, and two half-size scales supply the lowest
    frequencies. Images under 20 pixels on a side get `Wavelet` instead, and signals a blend of that
    and `Spectrogram`.

    References
    ----------
    Dabov, Foi, Katkovnik and Egiazarian, "Image denoising by sparse 3-D transform-domain
    collaborative filtering", IEEE Transactions on Image Processing 16(8), 2007.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> from skimage.data import camera
    >>> clean = camera()[100:164, 200:264]
    >>> noisy = np.random.default_rng(0).normal(clean, 20)
    >>> bool(np.std(ss.priors.NonLocal()(noisy, 20) - clean) < 10)
    True
    """

    _mixes_channels = True

    def _denoise(self, noisy: Array) -> Array:
        return _at_all_scales(_two_passes, noisy)


class LowRank(Prior):
    """Groups of similar patches have low rank. This is the default of `sparsesig.reconstruct`.

    As in WNNM, weak singular values are shrunk more than strong ones; ours is a polynomial filter
    that needs no SVD. In denoising it goes on from `NonLocal`. In the gaps of a signal, all nearby
    windows form one group, which continues tones and repeated shapes. Other signals, and images
    under 20 pixels on a side, are denoised as by `NonLocal`, and otherwise shrunk as by `Frame`.

    References
    ----------
    Gu, Zhang, Zuo and Feng, "Weighted nuclear norm minimization with application to image
    denoising", IEEE CVPR, 2014.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> from skimage.data import camera
    >>> clean = camera()[100:164, 200:264]
    >>> noisy = np.random.default_rng(0).normal(clean, 20)
    >>> bool(np.std(ss.priors.LowRank()(noisy, 20) - clean) < 10)
    True
    """

    _mixes_channels = True

    def _denoise(self, noisy: Array) -> Array:
        return _at_all_scales(_low_rank_passes, noisy)

    def _in_rounds(self, shape: Shape, gaps: Gaps | None) -> Shrinkage:
        sides = tuple(n for n in shape[1:] if n > 1)
        if fits_patches(sides):
            return GroupShrinkage(gaps)
        return HankelShrinkage(gaps) if gaps and len(sides) == 1 else Frame()._shrunk


def _at_all_scales(finest: Callable[[Array], Array], noisy: Array) -> Array:
    stack = without_thin_axes(noisy)
    if stack.ndim == 2:
        from ._signals import denoise_signals  # images should not wait for this import

        return denoise_signals(noisy, wavelets=True)
    if not fits_patches(stack.shape[1:]):
        return denoise_wavelet(noisy)
    return _with_coarser_scale(stack, finest(stack), _COARSER_SCALES).reshape(noisy.shape)


def _low_rank_passes(noisy: Array) -> Array:
    """Go on from two passes: put some noise back, group again, and shrink the groups again."""
    volume = as_volume(noisy)
    estimate = iterate = as_volume(_two_passes(noisy))
    search = _searches(volume.shape[1:])[2]
    for round_, threshold in enumerate((0.15, 0.15, 0.135)):
        iterate = estimate + 0.2 * (volume - estimate) + 0.2 * (iterate - estimate)
        groups = Groups(estimate[:_GUIDES], search, phase=round_)
        estimate = iterate - low_rank_noise(groups, iterate, None, threshold, steepening(1.8, 1.5))
    return estimate.reshape(noisy.shape)


def _two_passes(noisy: Array) -> Array:
    """Threshold groups in a fixed transform; then shrink them in the basis that this suggests."""
    volume = as_volume(noisy)
    first, second, _ = _searches(volume.shape[1:])
    noise = thresholded_noise(Groups(volume[:1], first), volume, _HARD_THRESHOLD)
    basic = volume - noise
    groups = Groups(basic[:_GUIDES], second, phase=2)
    blend, pilot = basic + 0.75 * noise, basic + 0.15 * noise
    return (blend - low_rank_noise(groups, blend, pilot, 0.25, steepening(1.8))).reshape(
        noisy.shape
    )


def _searches(shape: Shape) -> tuple[Search, Search, Search]:
    """For the first pass, the second, and the rounds of the low-rank method."""
    if is_solid(shape):
        first = Search((4, 4, 4), (3, 3, 3), (5, 5, 4), 16, locality=0.15)
        second = replace(first, group_size=32, locality=0.08)
        return first, second, second
    planes = min(shape[0] - 1, 2)  # a thin stack has flat patches, sought in nearby planes too
    radius = (planes, 16, 16) if planes == 0 else (planes, 10, 10)
    return (
        Search((1, 8, 8), (1, 4, 4), radius, 16, locality=0.15),
        Search((1, 7, 7), (1, 4, 4), radius, 48, locality=0.08, taper=2.5),
        Search((1, 6, 6), (1, 3, 3), radius if planes else (0, 24, 24), 40, 0.08, taper=2.5),
    )


def _with_coarser_scale(noisy: Array, estimate: Array, levels: int) -> Array:
    """Take the lowest frequencies from a half-size image, where patches can see them."""
    shape = noisy.shape[1:]
    axes = tuple(range(1 if is_solid(shape) else noisy.ndim - 2, noisy.ndim))
    corner = tuple(slice(n // 2 if axis in axes else n) for axis, n in enumerate(noisy.shape))
    if not levels or not fits_patches(noisy[corner].shape[1:]):
        return estimate
    options = {"axes": axes, "norm": "ortho", "workers": worker_count()}
    # The DCT spreads each pixel everywhere, rounding error included, so it sees no extreme values.
    small = fft.idctn(fft.dctn(noisy.clip(-_EXTREME, _EXTREME), **options)[corner], **options)
    coarse = fft.dctn(small - _with_coarser_scale(small, _two_passes(small), levels - 1), **options)
    noise = fft.dctn((noisy - estimate).clip(-_LARGEST_NOISE, _LARGEST_NOISE), **options)
    frequencies = np.indices(small.shape, np.float32, sparse=True)
    squared = sum((frequencies[axis] / small.shape[axis]) ** 2 for axis in axes)
    noise[corner] += np.exp(-squared / _COARSE_CUTOFF**2) * (coarse - noise[corner])
    return noisy - fft.idctn(noise, **options)
