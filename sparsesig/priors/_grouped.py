"""Priors on groups of similar patches.

The constants were tuned on crops of scikit-image's photographs and two Berkeley ones, at noise
levels from 4% to 20% of the range. ``examples/benchmarks/patch_tuning.py`` tries the sizes.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from .._core.arrays import Array, Shape
from .._core.threads import map_threads
from .._patches.filters import low_rank_noise, steepening, thresholded_noise, wiener_noise
from .._patches.groups import Groups, Search
from .._patches.scales import merged, pyramid
from .._patches.shapes import as_volume, fits_patches, is_solid, without_thin_axes
from ._base import Gaps, Prior, Shrinkage
from ._film_groups import FAST, THOROUGH, USUAL, fits_film_patches, grouped_in_time
from ._frame import Frame
from ._low_rank_rounds import GroupShrinkage, HankelShrinkage
from ._wavelet import denoise_wavelet

# From a (channels, depth, rows, columns) stack to the noise in it.
Method: TypeAlias = Callable[[Array], Array]

_HARD_THRESHOLD, _FAST_THRESHOLD = 2.5, 2.8
_GUIDES = 3  # channels come strongest first, and the weaker help to match only once denoised
_COARSER_SCALES = 2


class NonLocal(Prior):
    """Similar patches are jointly sparse. This is the default of `sparsesig.denoise`.

    As in BM3D, groups of similar patches are first thresholded in a fixed transform. Our second
    pass shrinks each group in a basis of its own, and two half-size scales supply the lowest
    frequencies. Images under 20 pixels on a side get `Wavelet` instead, and signals a blend of that
    and `Spectrogram`.

    Parameters
    ----------
    fast : bool
        Use small groups from nearby, and BM3D's Wiener filter on the same groups as the second
        pass. As a step of a reconstruction, it is `LowRank` on fewer and smaller groups. This is
        ``method="fast"`` of every task.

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

    _mixes_channels = _is_thread_safe = True

    def __init__(self, *, fast: bool = False) -> None:
        if not isinstance(fast, bool | np.bool_):
            raise TypeError(f"fast must be True or False, not {fast!r}")
        self.fast = bool(fast)

    def _denoise(self, noisy: Array) -> Array:
        if self.fast:
            return _at_all_scales(_fast_passes, _fast_passes, noisy)
        return _at_all_scales(_two_passes, partial(_two_passes, is_coarse=True), noisy)

    def _in_rounds(self, shape: Shape, gaps: Gaps | None) -> Shrinkage:
        if not self.fast:
            return self._shrunk
        return _shrinkage_in_rounds(shape, gaps, fast=True)

    def __repr__(self) -> str:
        return "NonLocal(fast=True)" if self.fast else "NonLocal()"

    def _denoise_film(self, noisy: Array) -> Array:
        if not fits_film_patches(noisy.shape[1:]):
            return super()._denoise_film(noisy)
        return grouped_in_time(noisy, FAST if self.fast else USUAL)


class LowRank(Prior):
    """Groups of similar patches have low rank. This is the default of `sparsesig.reconstruct`.

    As in WNNM, weak singular values are shrunk more than strong ones; ours is a polynomial filter
    that needs no SVD. In denoising it goes on from `NonLocal`. In the gaps of a signal, all nearby
    windows form one group, which continues tones and repeated shapes. Other signals, and images
    under 20 pixels on a side, are denoised as by `NonLocal`, and otherwise shrunk as by `Frame`,
    or by `Spectrogram` if a signal is sparser there.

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

    _mixes_channels = _is_thread_safe = True

    def _denoise(self, noisy: Array) -> Array:
        return _at_all_scales(_low_rank_passes, _two_passes, noisy)

    def _denoise_film(self, noisy: Array) -> Array:
        if not fits_film_patches(noisy.shape[1:]):
            return super()._denoise_film(noisy)
        return grouped_in_time(noisy, THOROUGH)

    def _in_rounds(self, shape: Shape, gaps: Gaps | None) -> Shrinkage:
        return _shrinkage_in_rounds(shape, gaps, fast=False)


def _shrinkage_in_rounds(shape: Shape, gaps: Gaps | None, *, fast: bool) -> Shrinkage:
    sides = tuple(n for n in shape[1:] if n > 1)
    if fits_patches(sides):
        return GroupShrinkage(gaps, fast)
    if len(sides) != 1:
        return Frame()._shrunk
    from ._signal_rounds import SparserFrameShrinkage

    return HankelShrinkage(gaps) if gaps else SparserFrameShrinkage()


def _at_all_scales(finest: Method, coarser: Method, noisy: Array) -> Array:
    stack = without_thin_axes(noisy)
    if stack.ndim == 2:
        from ._signals import denoise_signals  # images should not wait for this import

        return denoise_signals(noisy, wavelets=True)
    if not fits_patches(stack.shape[1:]):
        return denoise_wavelet(noisy)

    def noise_in(level: Array) -> Array:
        if level is stack:
            return finest(as_volume(level)).reshape(level.shape)
        return coarser(as_volume(level)).reshape(level.shape)

    noise = merged(map_threads(noise_in, pyramid(stack, _COARSER_SCALES)))
    return noisy - noise.reshape(noisy.shape)


def _low_rank_passes(noisy: Array) -> Array:
    """Go on from two passes: put some noise back, group again, and shrink the groups again."""
    estimate = iterate = noisy - _two_passes(noisy)
    search = _searches(noisy.shape[1:]).rounds
    for round_, threshold in enumerate((0.15, 0.15, 0.135)):
        iterate = estimate + 0.2 * (noisy - estimate) + 0.2 * (iterate - estimate)
        groups = Groups(estimate[:_GUIDES], search, phase=round_)
        estimate = iterate - low_rank_noise(groups, iterate, None, threshold, steepening(1.8, 1.5))
    return noisy - estimate


def _two_passes(noisy: Array, *, is_coarse: bool = False) -> Array:
    """Threshold groups in a fixed transform; then shrink them in the basis that this suggests."""
    searches = _searches(noisy.shape[1:])
    first, second = (
        (searches.fast, searches.coarse) if is_coarse else (searches.first, searches.second)
    )
    noise = thresholded_noise(Groups(noisy[:1], first), noisy, _HARD_THRESHOLD)
    groups = Groups(noisy[:_GUIDES] - noise[:_GUIDES], second, phase=2)
    blend, pilot = noisy - 0.25 * noise, noisy - 0.85 * noise
    return 0.25 * noise + low_rank_noise(groups, blend, pilot, 0.25, steepening(1.8))


def _fast_passes(noisy: Array) -> Array:
    """A threshold and then a Wiener filter, on the same groups."""
    groups = Groups(noisy[:1], _searches(noisy.shape[1:]).fast)
    return wiener_noise(groups, noisy, noisy - thresholded_noise(groups, noisy, _FAST_THRESHOLD))


class _Searches(NamedTuple):
    first: Search
    second: Search
    rounds: Search  # of the low-rank method
    fast: Search
    coarse: Search  # the second, in a half-size image


def _searches(shape: Shape) -> _Searches:
    if is_solid(shape):
        first = Search((4, 4, 4), (3, 3, 3), (5, 5, 4), 16, locality=0.15)
        second = replace(first, group_size=32, locality=0.08)
        fast = replace(first, radius=(2, 3, 4), group_size=8)
        return _Searches(first, second, second, fast, second)
    planes = min(shape[0] - 1, 2)  # a thin stack has flat patches, sought in nearby planes too

    def within(radius: int) -> Shape:
        return (planes, *[min(radius * 2 // 3, 10) if planes else radius] * 2)

    # The smaller and sparser patches that do for a picture lose half a decibel in such a stack.
    side, step, size = (7, 4, 48) if planes else (6, 5, 56)
    return _Searches(
        Search((1, 8, 8), (1, 4, 4), within(16), 16, locality=0.12),
        Search((1, side, side), (1, step, step), within(16), size, locality=0.08),
        Search((1, 6, 6), (1, 3, 3), within(24), 40, locality=0.08, taper=2.5),
        Search((1, 8, 8), (1, 4, 4), within(11), 8, locality=0.12),
        Search((1, 5, 5), (1, 5, 5), within(12), 32, locality=0.08),
    )
