"""`find_defects`: a mask of the samples that are no measurement."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._blocks import Block, Data, Tiling, Work
from .._core.arrays import Array
from .._core.imaging.samples import known_medians
from .._core.methods import Step
from .._core.tasks import Deferred, task
from .._defects import filler, outlying
from ..deblurring._internal import as_psfs, blurred_term
from ..noise import NoiseModel
from ..noise._internal import noise_at, noise_in, noise_steps, planned_noise
from ..reconstruction._internal import Uncertainty, screened

_TILE_PIXELS, _MARGIN = 1 << 22, 32
_WIDEST_REPAIR = 8
_FRAMES, _FEWEST_FRAMES = 32, 5


def _steps(settings: Mapping[str, Any]) -> Iterator[Step]:
    yield Step("Regions without noise, and values far outside the rest, were marked as filler")
    if settings["psf"] is None:
        yield Step("Samples sharper than anything that recurs in the data were marked as defects")
    else:
        yield from noise_steps(settings)
        yield Step("Samples that no scene explains through the PSF were marked as defects")


@task(_steps)
def find_defects(
    data: ArrayLike,
    psf: ArrayLike | None = None,
    channel_axis: int | None = None,
    time_axis: int | None = None,
    *,
    sigma: ArrayLike | NoiseModel | None = None,
    padding: bool = True,
    workers: int | None = None,
    progress: bool = False,
) -> Deferred[Array]:
    """Mark the samples that are no measurement, such as hot pixels, cosmic rays and dead lines.

    ``inpaint(data, missing=find_defects(data))`` repairs them, and changes nothing else.

    Parameters
    ----------
    data : array
        A signal, an image, a volume, or a film of any of them. NaN and masked entries are missing,
        and are not marked. A Dask array gives a lazy one.
    psf : array, optional
        As for `deblur`. A defect is then what is sharper than the PSF allows, which also finds weak
        ones amid detail, and however many there are. Without it, a defect is what is sharper than
        anything that recurs in the picture.
    channel_axis : int, optional
        The axis of colours or other channels, each of which has its own defects.
    time_axis : int, optional
        The axis of a film's frames. Each is searched on its own. Without `psf`, so is the median of
        each run of frames, which shows fainter hot pixels.
    sigma : float, one float per channel, a map, or NoiseModel, optional
        The noise, for use with `psf`. By default it is estimated.
    padding : bool
        Whether to mark wide filler too, such as a black border. A repair could only make it up.
    workers : int, optional
        The number of threads; by default, one for each CPU that the process may use.
    progress : bool
        Show a progress bar.

    Returns
    -------
    ndarray of bool
        Of the shape of `data`. Filler is marked too: regions with no noise on them in data that has
        noise, and values far outside the rest, such as -9999. Clipped highlights are not.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> sky = np.random.default_rng(0).normal(100, 5, (64, 64))
    >>> sky[20, 30] += 200
    >>> sky[:, 50] = 0
    >>> int(ss.find_defects(sky).sum())
    65
    """
    opened = Data(data, channel_axis, time_axis).without()
    if psf is None:
        if sigma is not None:
            raise ValueError("sigma goes with psf: without one, the picture's own detail decides")
        work, tiling = partial(_by_recurrence, opened.is_film), Tiling(_TILE_PIXELS, _MARGIN)
        tiling = tiling._replace(frames=_FRAMES, most_pixels=_TILE_PIXELS << 3 * opened.is_film)
    else:
        psfs = as_psfs(psf, opened, remove_pedestal=True)
        model = planned_noise(opened, sigma, partial(noise_in, opened, white=True))
        work = partial(_by_psf, psfs, model)
        tiling = Tiling(_TILE_PIXELS, _MARGIN + max(psfs.shape[3:]))
    work = work if padding else partial(_without_padding, work)
    return lambda: opened.map(work, tiling, "find_defects", progress) != 0


def _without_padding(work: Work, block: Block) -> Array:
    from scipy import ndimage

    found, axes = work(block), range(1, block.stack.ndim)[-2:]
    cores = ndimage.minimum_filter(found, _WIDEST_REPAIR + 1, axes=axes)
    return found * (1 - ndimage.maximum_filter(cores, 3 * _WIDEST_REPAIR, axes=axes))


def _by_recurrence(is_film: bool, block: Block) -> Array:
    stack = block.stack
    frames = stack.reshape(-1, *stack.shape[1 + is_film :])
    found = filler(frames)
    found |= outlying(np.where(found, np.nan, frames), thorough=True)
    found = found.reshape(stack.shape)
    if is_film and stack.shape[1] >= _FEWEST_FRAMES:
        still = known_medians(np.moveaxis(stack, 1, -1))
        found |= outlying(still, thorough=True)[:, None] & ~np.isnan(stack)
    return found.astype(stack.dtype)


def _by_psf(psfs: Array, model: NoiseModel, block: Block) -> Array:
    found = filler(stack := block.stack)
    if not np.isnan(y := np.where(found, np.nan, stack)).all():
        noise = Uncertainty.of_stack(noise_at(model, block), y.ndim)._replace(outliers=None)
        term = screened(blurred_term(y, psfs, noise, block=block)[0])
        # A PSF about as narrow as a pixel rules nothing out.
        found |= term.outliers[*map(slice, y.shape)] if term.seeks_outliers else outlying(y, True)
    return found.astype(stack.dtype)
