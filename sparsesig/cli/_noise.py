"""The noise that ``sparsesig denoise`` is told of, or finds."""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from .. import io
from .._core.arrays import Array
from .._core.channels import Layout
from .._core.warnings import warn
from ..denoising._internal import Remedies, vetted, vetted_film_noise
from ..noise import NoiseModel
from ..noise._internal import thinned
from ._frames import Frames

_REMEDIES = Remedies(
    stripes=("--stripes vertical", "--stripes horizontal"),
    outliers="--no-outliers to keep them, or --outliers to confirm",
    level="--sigma",
    trust="--sigma",
    frames="--no-mix-frames",
)
# Denoising leaves about a tenth of the variance, and rounding adds 1/12. Below this level, that
# takes back more than half of the decibels gained.
_DROWNED_BY_ROUNDING = 0.62
_VISIBLE = 0.05  # of the data's deviation; fainter noise leaves nothing worth keeping


def given_noise(options: argparse.Namespace) -> list[float] | NoiseModel | None:
    if options.noise_model is not None:
        return NoiseModel.load(options.noise_model)
    if options.sigma_map is None:
        return options.sigma
    levels = np.squeeze(np.asarray(io.read(options.sigma_map).data, float))
    if not np.all(np.isfinite(levels) & (levels >= 0)):
        raise ValueError(f"{options.sigma_map} must hold finite levels that are not negative")
    return NoiseModel(offset=np.atleast_2d(levels) ** 2)


def check_model_target(options: argparse.Namespace) -> None:
    """Refuse before any work is done."""
    if (target := options.save_noise_model) is None:
        return
    if len(options.inputs) > 1 or (
        Path(options.inputs[0]).is_dir() and not options.inputs[0].rstrip("/").endswith(".zarr")
    ):
        options.parser.error("--save-noise-model takes the model of one input, not of several")
    if target.suffix != ".npz":
        options.parser.error(f"--save-noise-model must name a .npz file, not {target}")
    if target.exists() and not options.overwrite:
        raise FileExistsError(f"{target} exists: pass --overwrite to replace it")


def estimated_noise(
    frames: Frames, sample: tuple[Array, Layout], options: argparse.Namespace
) -> tuple[NoiseModel, bool]:
    """And whether frames that are to be mixed can help each other."""
    mixes = True
    checks = {"outliers": options.outliers, "stripes": options.stripes is not None}
    if sample[1].is_complex:
        model = frames.estimate_noise(sample=sample)
    elif frames.is_mixed and len(frames.shape) > 1:
        model, mixes = vetted_film_noise(frames.middle_film(), _REMEDIES, mix=True, **checks)
    else:
        model = vetted(frames.estimate_noise(sample=sample), sample[0], _REMEDIES, **checks)
    if options.save_noise_model is not None:
        model.save(options.save_noise_model)
    return model, mixes


def warn_of_rounding(model: NoiseModel, sample: Array, stored: DTypeLike) -> None:
    if np.dtype(stored).kind not in "iu" or not 0 < model.sigma < _DROWNED_BY_ROUNDING:
        return
    if model.sigma > _VISIBLE * thinned(sample, 1 << 14).std():
        warn(
            f"the noise is only {model.sigma:.2g} of a grey level, so rounding to {stored} "
            "discards most of the gain: pass --dtype float32, with a format such as TIFF"
        )
