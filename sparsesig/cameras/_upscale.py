"""The front door of enlarging."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._blocks import Box, Piece, assembled, open_image
from .._core.arrays import Array, Shape, as_array
from .._core.channels import Layout
from .._core.checks import as_choice, as_nonnegative
from .._core.threads import using_workers
from .._core.tiling import Tile, tiles
from ..noise import NoiseModel
from ..noise._internal import coarse_noise, cropped, noise_of, scaled
from ..operators import Downsample
from ..operators._internal import KERNELS, as_factors, unit_psf
from ..priors._internal import PriorLike, chosen_prior
from ..reconstruction._internal import METHODS, DataTerm, Restoration, Uncertainty
from ._aliasing import plausible_kernels

_logger = logging.getLogger(__name__)

_TILE_SAMPLES = 3 << 19  # of the result
_MOST_GROWTH = 4096  # beyond it, even the smallest tile is too large
_FILTER_REACH = 4  # in coarse pixels


def upscale(
    image: ArrayLike,
    factor: int | Sequence[int],
    *,
    psf: ArrayLike | None = None,
    kernel: str = "auto",
    sigma: ArrayLike | NoiseModel | None = None,
    method: str = "auto",
    prior: PriorLike | None = None,
    strength: float = 1.0,
    channel_axis: int | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Array:
    """Enlarge an image: find the likeliest fine one that shrinks to it, up to its noise.

    Edges come out sharp and without steps, and repeated detail helps its copies. No texture is
    invented.

    Parameters
    ----------
    image : array
        An image or a volume. NaN and masked pixels stay missing, as NaN. A Dask array gives a lazy
        one.
    factor : int, or one int for each axis besides the channels
    psf : array, optional
        The blur of the lens, on the fine grid. It is scaled to a sum of 1, and undone too.
    kernel : {"auto", "cubic", "lanczos", "linear", "box", "point"}
        How the fine pixels made the coarse ones, as for `sparsesig.operators.Downsample`. "auto" is
        "box" with a `psf`. Otherwise it is "cubic", which most programs shrink with, unless the
        image has finer detail than that filter leaves.
    sigma : float, one float per channel, or NoiseModel, optional
        The noise of `image`, estimated by default.
    method, prior, strength, workers, progress
        As for `sparsesig.reconstruct`.
    channel_axis : int, optional
        The axis of colours or other channels.

    Returns
    -------
    ndarray
        In the units of `image`, and over the same area.

    Notes
    -----
    This is plug-and-play super-resolution from one image, with a WNNM-like prior, by the method of
    `sparsesig.reconstruct`. The choice of the kernel from the image's aliasing is this package's
    own.

    References
    ----------
    Venkatakrishnan, Bouman and Wohlberg, "Plug-and-play priors for model based reconstruction",
    IEEE GlobalSIP, 2013.

    Gu, Zhang, Zuo and Feng, "Weighted nuclear norm minimization with application to image
    denoising", IEEE CVPR, 2014.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> from skimage.data import camera
    >>> sharp = camera()[90:186, 190:286]
    >>> small = ss.operators.Downsample(sharp.shape, 2, kernel="cubic")(sharp)
    >>> blocks = np.kron(small, np.ones((2, 2)))
    >>> bool(np.std(ss.upscale(small, 2) - sharp) < 0.7 * np.std(blocks - sharp))
    True
    """
    kernel = as_choice(kernel, "kernel", ["auto", *KERNELS])
    strength = as_nonnegative(strength, "strength")
    data: Any = image if hasattr(image, "dtype") else as_array(image, "image", allow_nan=True)
    if (
        channel_axis is None
        and data.ndim == 3
        and data.shape[-1] in (3, 4)
        and np.ndim(factor) == 0
    ):
        raise ValueError(
            f"image has shape {data.shape}: pass channel_axis=-1 if it is a colour image, "
            "or a factor for each axis if it is a volume"
        )
    with using_workers(workers):
        opened = open_image(data, channel_axis, "image")
        layout, factors = opened.layout, as_factors(factor, len(opened.shape))
        if (growth := math.prod(factors)) > _MOST_GROWTH:
            raise ValueError(
                f"factor {factor} makes {growth:,} pixels of each, and the most is {_MOST_GROWTH:,}"
            )
        psf = None if psf is None else unit_psf(psf, len(factors))
        restore = Restoration(chosen_prior(METHODS, method, prior, layout))
        if sigma is None:
            model = coarse_noise(opened.sample, layout)
        else:
            model = noise_of(opened.blank, layout, sigma)
        kernels: tuple[str, ...] = ("box" if kernel == "auto" else kernel,)
        if kernel == "auto" and psf is None:
            windows = [window.stack for window in opened.few_windows]
            kernels = plausible_kernels(windows, model.sigma**2)
            _logger.info("chose kernel=%s", " and ".join(map(repr, kernels)))
        task = _Enlargement(layout, factors, kernels, psf, restore, scaled(model, strength))
        reach = restore.prior._reach(len(factors)) + (0 if psf is None else max(psf.shape))
        most = _TILE_SAMPLES // (growth * len(opened.blank))
        parts = tiles(opened.shape, most, _FILTER_REACH + reach // max(factors))
        if len(parts) > 1:
            terms = (task.term(w.stack, w.box, kernels[0]) for w in opened.few_windows)
            task = replace(task, restore=restore.settled(terms))
        else:
            task = replace(task, restore=replace(restore, progress=progress))
        return assembled(data, [task.piece(t, data.shape) for t in parts], "upscale", progress)


@dataclass(frozen=True)
class _Enlargement:
    layout: Layout
    factors: Shape
    kernels: tuple[str, ...]  # whose results are averaged
    psf: Array | None
    restore: Restoration
    model: NoiseModel

    def piece(self, tile: Tile, shape: Shape) -> Piece:
        source, target = list(tile.outer), list(self._fine(tile.inner))
        if (axis := self.layout.channel_axis) is not None:
            for box in source, target:
                box.insert(axis, slice(0, shape[axis]))
        return Piece(tuple(source), tuple(target), partial(self._enlarged, tile))

    def term(self, stack: Array, box: Box, kernel: str) -> DataTerm:
        shape = (len(stack), *np.multiply(stack.shape[1:], self.factors))
        axes = range(1, stack.ndim)
        A = Downsample(shape, self.factors, kernel=kernel, psf=self.psf, axes=axes)
        return DataTerm(A, stack, Uncertainty.of_stack(cropped(self.model, box), stack.ndim), 0)

    def _enlarged(self, tile: Tile, values: Array) -> Array:
        stack = self.layout.to_channels(as_array(values, "image", allow_nan=True))
        fine = np.kron(0 * stack, np.zeros((1, *self.factors), stack.dtype))  # NaN where missing
        if not np.isnan(stack).all():
            for kernel in self.kernels:
                fine += self.restore(self.term(stack, tile.outer, kernel)) / len(self.kernels)
        return self.layout.from_channels(fine[:, *self._fine(tile.kept)])

    def _fine(self, box: Box) -> Box:
        pairs = zip(box, self.factors, strict=True)
        return tuple(slice(span.start * step, span.stop * step) for span, step in pairs)
