"""`estimate_noise`, and the estimates that tasks ask for."""

import logging

from numpy.typing import ArrayLike

from .._blocks import Data
from .._core.findings import listening
from .._core.tasks import is_mosaic
from ._model import NoiseModel
from ._parts.film import fit_film_noise
from ._parts.stack import fit_noise

_logger = logging.getLogger(__name__)

_LONG_SIGNAL = 8  # times the number of frames


def estimate_noise(
    data: ArrayLike, *, channel_axis: int | None = None, time_axis: int | None = None
) -> NoiseModel:
    """Fit a model of the noise in a signal, image or volume.

    The model is white Gaussian noise, with whichever of these the data shows: a variance that
    follows the intensity or the place, correlation between neighbours, channels or frames,
    outliers, and clipping. Where noise cannot be told from detail, the level errs on the low side.
    Flat and missing regions are skipped. Of more than two million samples only about one million,
    from all over, are read, so a rare outlier may go unseen.

    Parameters
    ----------
    data : array
        NaN and masked entries are missing. The noise of complex data is taken to be white, and its
        variance is that of both parts together.
    channel_axis : int, optional
        The axis of colours or other channels, each of which gets its own level.
    time_axis : int, optional
        The axis of a film's frames. A few runs of them are read, and the noise is also measured
        between frames, so that texture which repeats is not taken for noise.

    Returns
    -------
    NoiseModel
        Pass it as ``sigma=`` to treat other images from the same source alike. If it has a map,
        they must have the same rows and columns.

    Notes
    -----
    A small network reads the noise from statistics of cells of the data, such as their energies in
    bands of frequency. It is this package's own, and was fitted on simulated captures. It sees no
    pixels, and only sets the model's numbers. One statistic is the energy along the blocks' least
    principal components. The noise of one band among many is found by regression on the others.

    References
    ----------
    Pyatykh, Hesser and Zheng, "Image noise level estimation by principal component analysis", IEEE
    Transactions on Image Processing 22(2), 2013.

    Roger and Arnold, "Reliably estimating the noise in AVIRIS hyperspectral images", International
    Journal of Remote Sensing 17(10), 1996.

    Foi, "Clipped noisy images: heteroskedastic modeling and practical denoising", Signal Processing
    89(12), 2009.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> noisy = np.random.default_rng(0).normal(100, 5, (256, 256))
    >>> round(ss.estimate_noise(noisy).sigma)
    5
    >>> noisy[40, 70] = 4095
    >>> ss.estimate_noise(noisy).outliers
    True
    """
    opened = Data(data, channel_axis, time_axis)
    with listening(lambda finding: None):  # their advice names the arguments of a task
        model = noise_in(Data(data, channel_axis) if is_kymograph(opened) else opened)
    _logger.info("estimated the noise: %s", model)
    return model


def is_kymograph(data: Data) -> bool:
    """Many short signals are better seen as an image, whose patches follow any motion."""
    is_signals = data.is_film and len(data.frame_shape) == 1
    return is_signals and data.frame_shape[0] < _LONG_SIGNAL * data.shape[0]


def noise_in(data: Data, *, white: bool = False, between: bool = True) -> NoiseModel:
    """The estimate from the data's sample. For `white`, see `fit_noise`.

    A white estimate compares no frames, since an inverse amplifies a fixed error like any other.
    """
    maps = data.samples_all and not is_mosaic()
    if data.is_film:
        maps &= len(data.frame_shape) > 1  # signals are laid end to end
        return fit_film_noise(data, white=white, between=between and not white, maps=maps)
    return fit_noise(data.sample, data.layout, white=white, maps=maps)
