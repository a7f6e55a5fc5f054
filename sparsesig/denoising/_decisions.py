"""What `denoise` decides from its data, one function for each decision."""

from functools import partial

import numpy as np

from .. import priors
from .._blocks import Data
from .._core.findings import report
from .._core.tasks import is_mosaic
from .._core.warnings import DefectWarning, NoiseWarning
from .._defects import outlying, without_filler
from ..noise import NoiseModel
from ..noise._internal import (
    excerpt_of,
    is_noiseless,
    is_read_whole,
    noisy_channels,
    of_channels,
    of_frame,
    striped_axis,
)
from ._noise_units import in_noise_units, mixes_noise
from ._sharing import alike_channels

_LINGERING = 0.25  # the persistence from which frames are better denoised alone


def frames_help_each_other(model: NoiseModel) -> bool:
    """Noise that stays would be confirmed by the next frame, and so be kept."""
    if model.persistence > _LINGERING:
        report(
            "frames",
            "the frames share much of their noise, as with a fixed pattern or a running mean",
            "each is denoised alone",
            advice="subtract a dark frame first, or pass mix_frames=False to confirm",
            warning=NoiseWarning,
            persistence=model.persistence,
        )
    return model.persistence <= _LINGERING


def seeks_outliers(data: Data, model: NoiseModel, is_estimate: bool) -> bool:
    """Only data that was seen whole is spared the search. In a signal, one may be the event."""
    is_image = sum(n > 1 for n in data.frame_shape) > 1 and not data.layout.is_complex
    if not is_image or is_noiseless(model) or (model.outliers and not is_estimate):
        return model.outliers
    if data.is_lazy and not is_estimate:
        return True
    was_searched = is_estimate and (data.is_film or is_read_whole(data.sample))
    if not (model.outliers or (not was_searched and outlying(without_filler(data.sample)).any())):
        return data.is_film or is_mosaic() or not data.samples_all
    report(
        "outliers",
        "there are lone pixels that nothing around them explains, such as hot ones",
        "they are being replaced",
        advice="pass outliers=False to keep them, or outliers=True to confirm",
        warning=DefectWarning,
    )
    return True


def point_out_stripes(data: Data, model: NoiseModel) -> None:
    if is_noiseless(model):
        return
    channel = noisy_channels(model)[[len(noisy_channels(model)) // 2]]
    plane = without_filler(excerpt_of(data.sample[channel[0]][None]).stack)[0]
    if (axis := striped_axis(plane, of_channels(model, channel).sigma)) is not None:
        advice = f"pass stripes={data.space_axes[max(axis, -len(data.space_axes))]} to remove them"
        seen = "the data has stripes that may be its own"
        report("stripes", seen, "they are kept", advice=advice, warning=NoiseWarning)


def channel_groups(
    data: Data, model: NoiseModel, prior: priors.Prior, mix: bool | None
) -> list[list[int]]:
    """The channels to filter together. A prior that does not mix them gets them as they are."""
    noisy, every = noisy_channels(model), np.arange(data.n_channels)
    if mix is False:
        pairs = every.reshape(1 + data.layout.is_complex, -1).T
        groups, seen = [pair for pair in pairs if pair[0] in noisy], "mix_channels is False"
    elif not prior._mixes_channels or data.layout.is_complex:
        groups, seen = [every], "the prior takes all channels as they are"
    elif mix or len(noisy) < 2:
        groups, seen = [noisy], "these channels have noise"
    elif mixes_noise(model):
        groups, seen = [noisy], "these channels share their noise"
    else:
        groups = alike_channels(without_filler(data.sample), model)
        seen = "the detail is clearly correlated within each group"
    listed = [group.tolist() for group in groups]
    report("channels", seen, f"they are filtered in the groups {listed}")
    return listed


def fitted_prior(
    prior: priors.Prior, data: Data, model: NoiseModel, strength: float, groups: list[list[int]]
) -> priors.Prior:
    """With one weight, or one set of atoms, for all tiles and frames."""
    is_split = max(map(len, groups), default=0) < data.n_channels
    if strength * model.sigma == 0 or (is_split and isinstance(prior, priors.Dictionary)):
        return prior
    return prior._settled(partial(_typical_in_noise_units, data, model, strength))


def _typical_in_noise_units(data: Data, model: NoiseModel, strength: float) -> np.ndarray:
    image, index = data.typical()
    return in_noise_units(
        image.sample, model if index is None else of_frame(model, index), strength
    )
