"""`upscale`: enlarging by a whole factor."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._blocks import Box, Data, Piece, assembled
from .._core.arrays import Array, Shape, as_array
from .._core.channels import Layout
from .._core.checks import as_choice
from .._core.findings import report
from .._core.methods import Step, papers_of
from .._core.tasks import Deferred, settle, task
from .._core.tiling import Tile, tiles
from .._defects import filler, without_filler
from ..noise import NoiseModel
from ..noise._internal import coarse_noise, cropped, noise_steps, planned_noise, replaced, scaled
from ..operators import Downsample
from ..operators._internal import KERNELS, as_factors, unit_psf
from ..priors._internal import PriorLike, chosen_prior, planned_prior, prior_steps
from ..reconstruction._internal import METHODS, DataTerm, Restoration, Uncertainty
from ._aliasing import plausible_kernels

_TILE_SAMPLES = 3 << 19  # of the result
_MOST_GROWTH = 4096  # beyond it, even the smallest tile is too large
_FILTER_REACH = 4  # in coarse pixels


def _steps(settings: Mapping[str, Any]) -> Iterator[Step]:
    yield from noise_steps(settings)
    sentence = "The image was enlarged by plug-and-play super-resolution"
    yield Step(sentence, papers_of(upscale, "Venkatakrishnan"))
    yield from prior_steps(settings, METHODS)


@task(_steps)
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
    outliers: bool | None = None,
    channel_axis: int | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Deferred[Array]:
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
    outliers : bool, optional
        Whether to leave out lone pixels. By default they are taken for small objects, unless
        `sigma` is a model that has outliers.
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
    opened = Data(data, channel_axis, name="image")
    layout, factors = opened.layout, as_factors(factor, len(opened.shape))
    if (growth := math.prod(factors)) > _MOST_GROWTH:
        raise ValueError(
            f"factor {factor} makes {growth:,} pixels of each, and the most is {_MOST_GROWTH:,}"
        )
    psf = None if psf is None else unit_psf(psf, len(factors))
    named = chosen_prior(METHODS, method, prior, layout)

    model = planned_noise(opened, sigma, lambda: coarse_noise(opened.sample, layout))
    model = model if outliers is None else replaced(model, outliers=outliers)
    kernels: tuple[str, ...] = ("box" if kernel == "auto" else kernel,)
    if kernel == "auto" and psf is None:
        kernels = settle("kernels", partial(_kernels_of, opened, model), ["kernel", "psf"])
    restore = Restoration(planned_prior(named))
    job = _Enlargement(layout, factors, kernels, psf, restore, scaled(model, strength))
    reach = restore.prior._reach(len(factors)) + (0 if psf is None else max(psf.shape))
    most = _TILE_SAMPLES // (growth * opened.n_channels)
    parts = tiles(opened.shape, most, _FILTER_REACH + reach // max(factors))
    restore = restore.settled(job.terms(opened, is_whole=len(parts) == 1))

    job = replace(job, restore=replace(restore, progress=progress and len(parts) == 1))
    pieces = [job.piece(tile, opened.array.shape) for tile in parts]
    return partial(assembled, opened.array, pieces, "upscale", progress and len(parts) > 1)


def _kernels_of(image: Data, model: NoiseModel) -> tuple[str, ...]:
    windows = [without_filler(window.stack) for window in image.few_windows]
    kernels = plausible_kernels(windows, model.sigma**2)
    named = " and ".join(map(repr, kernels))
    report("kernel", "the finest detail shows how it was shrunk", f"kernel={named} is used")
    return kernels


@dataclass(frozen=True)
class _Enlargement:
    layout: Layout
    factors: Shape
    kernels: tuple[str, ...]  # whose results are averaged
    psf: Array | None
    restore: Restoration
    model: NoiseModel

    def piece(self, tile: Tile, shape: Shape) -> Piece:
        source, target = (
            self.layout.with_channels(b, shape) for b in (tile.outer, self._fine(tile.inner))
        )
        return Piece(source, target, partial(self._enlarged, tile))

    def terms(self, image: Data, is_whole: bool) -> Iterator[DataTerm]:
        for window in image.windows if is_whole else image.few_windows:
            yield self.term(window.stack, window.box, self.kernels[0])

    def term(self, stack: Array, box: Box, kernel: str) -> DataTerm:
        shape = (len(stack), *np.multiply(stack.shape[1:], self.factors))
        axes = range(1, stack.ndim)
        A = Downsample(shape, self.factors, kernel=kernel, psf=self.psf, axes=axes)
        return DataTerm(A, stack, Uncertainty.of_stack(cropped(self.model, box), stack.ndim), 0)

    def _enlarged(self, tile: Tile, values: Array) -> Array:
        stack = self.layout.to_channels(as_array(values, "image", allow_nan=True))
        marks, cell = filler(stack, regions=False), np.ones((1, *self.factors), stack.dtype)
        given, stack = stack, np.where(marks, np.nan, stack)
        fine = np.kron(0 * stack, cell)  # NaN where missing
        if not np.isnan(stack).all():
            for kernel in self.kernels:
                fine += self.restore(self.term(stack, tile.outer, kernel)) / len(self.kernels)
        if marks.any():  # such as -9999
            fine = np.where(np.kron(marks, cell), np.kron(given, cell), fine)
        return self.layout.from_channels(fine[:, *self._fine(tile.kept)])

    def _fine(self, box: Box) -> Box:
        pairs = zip(box, self.factors, strict=True)
        return tuple(slice(span.start * step, span.stop * step) for span, step in pairs)
