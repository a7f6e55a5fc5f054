"""What `deblur` concludes from a part of the data: its defects, the PSF's fit, and the light."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._blocks import Block, Data
from .._core.arrays import Array
from .._core.channels import in_any_channel
from .._core.findings import report
from .._core.imaging.samples import rounding_step, thinned
from .._core.warnings import ModelWarning
from .._defects import outlying, without_filler
from ..noise._internal import is_noiseless
from ..reconstruction._internal import screened
from ._deconvolution import Deconvolution
from ._extremes import outshining
from ._fallback import Frame, too_sharp
from ._grid import shares_at
from ._psf_check import Verdict, checked_psf, spectrum_vouches

_CHECKED_SIDE = {1: 1 << 14, 2: 256, 3: 48}
_MOST_DEFECTS, _MOST_SHARP = 0.08, 0.6  # of the samples; more mean that the PSF is wrong
_LEAST_NOISE = 0.003  # of the spread, about that of rounding to 8 bits; the check raises it
_SLIGHTLY_NARROWER = 0.9


def least_variance(job: Deconvolution, data: Data) -> float:
    """Flat parts can hide noise, by rounding or by clipping, that a blurred edge still has."""
    values = thinned(data.sample, 1 << 14)
    least = rounding_step(values) ** 2 / 12 if len(np.unique(values)) > 8 else 0.0
    if is_noiseless(job.model) and np.isfinite(job.model.limits).any():
        least = max(least, (_LEAST_NOISE * float(values.std())) ** 2)
    return 0.0 if job.model.signal_dependent else max(least - job.model.sigma**2, 0.0)


def is_light(job: Deconvolution, data: Data) -> bool:
    """Whether no place is darker than zero, by more than its noise accounts for."""
    from scipy.ndimage import uniform_filter

    if data.layout.is_complex:
        return False
    sample = np.nan_to_num(without_filler(data.sample))
    if (lowest := float(sample.min())) < 0:
        width = 3 if sample.ndim > 2 else 9
        means = uniform_filter(sample, width, axes=range(1, sample.ndim))
        if means.min() < -5 * job.model.sigma / width ** ((sample.ndim - 1) / 2):
            return False
    report("light", "no part of the data is negative", "none of the result is", lowest=lowest)
    return True


def detailed_part(job: Deconvolution, data: Data) -> Block:
    """The part on which the PSF is checked, with NaN for its filler."""
    side = _CHECKED_SIDE[len(data.frame_shape)] // (2 if job.varies else 1)
    block = data.most_detailed_part(np.maximum(4 * np.array(job.psfs.shape[3:]), side))
    stack = without_filler(block.stack)
    if count := int(np.isnan(stack).sum() - np.isnan(block.stack).sum()):
        seen = f"{count} of the {stack.size} samples that were checked are filler"
        report("filler", seen, "filler counts as missing, and stays as it is", count=count)
    if (unsure := job.unsure(block)) is not None:
        stack = np.where(unsure, np.nan, stack)
    return block._replace(stack=stack)


def fits_plainly(job: Deconvolution, block: Block) -> bool:
    """Whether one PSF fits the part as it is, which spares the search for defects in it."""
    if (
        job.psfs.shape[:3] != (1, 1, 1)
        or np.isnan(block.stack).any()
        or outlying(block.stack).any()
    ):
        return False
    y, noise = job.measured(block)
    variances, c = np.broadcast_to(noise.variance(y), y.shape), _most_detailed_channel(y)
    if fits := spectrum_vouches(y[c], job.psfs[0, 0, 0], float(variances[c].mean())):
        _report(Verdict(), job.model.sigma, 0.0)
    return fits


def without_defects(job: Deconvolution, block: Block) -> Block:
    """With NaN for the outliers, and for the places that are too sharp."""
    if not (known := np.count_nonzero(~np.isnan(stack := block.stack))):
        return block
    term, frame = replace(job, boundary="unknown").term_of(block)
    found = frame.seen((term := screened(term)).outliers)
    if 0 < (count := int(found.sum())) < _MOST_DEFECTS * known:
        seen = f"{count} of the {known} samples that were checked are too sharp for the PSF"
        advice = "pass outliers=False to fit them"
        report("outliers", seen, "such samples are replaced", advice=advice, count=count)
        stack = np.where(found, np.nan, stack)
    if (
        job.checks_places
        and term.y.ndim < 4  # a volume is dear to fit
        and (sharp := too_sharp(term, frame)) is not None
        and sharp.mean() < _MOST_SHARP
    ):
        seen = f"{sharp.mean():.0%} of the part that was checked is sharper than the PSF allows"
        report("psf", seen, "such places stay as they are", share=sharp.mean())
        stack = np.where(sharp, np.nan, stack)
    return block._replace(stack=stack)


def checked(
    job: Deconvolution, block: Block, shows_points: Callable[[float], bool]
) -> tuple[Array, float]:
    """The PSFs to use, and the variance that stands for their error."""
    if not job.model.sigma or np.isnan(block.stack).all():
        return job.psfs, 0.0
    y, noise = job.measured(block)
    # Unlike a saturated pixel, a black one is near its true value, and may be most of a scene.
    if (is_lamp := in_any_channel(y >= noise.limits[1])).any():
        near = Frame((), job.widths).around(is_lamp, 4)
        y = np.where(near if near.mean() < _MOST_SHARP else is_lamp, np.nan, y)
    if (bright := outshining(y, job.model.sigma, job.widths)) is not None and not shows_points(0):
        y = np.where(bright, np.nan, y)
    if not (known := ~np.isnan(y)).reshape(len(y), -1).any(axis=1).all():
        return job.psfs, 0.0
    variances = np.broadcast_to(noise.variance(np.nan_to_num(y)), y.shape)
    psfs = _narrowest_in(block, job.psfs)
    channels = range(len(y)) if len(psfs) > 1 else [_most_detailed_channel(y)]
    verdicts, ratio = [], 0.0
    for c, psf in zip(channels, psfs, strict=True):
        variance = float(variances[c][known[c]].mean())
        to_model = job.model.sigma**2 / (variance or np.inf)
        asks = lambda error, to_model=to_model: shows_points(error * to_model)  # noqa: E731
        verdicts.append(checked_psf(y[c], psf, variance, asks) if variance else Verdict())
        ratio = max(ratio, verdicts[-1].variance / (variance or np.inf))
    _report(min(verdicts, key=lambda verdict: verdict.scale), job.model.sigma, ratio)
    mended = [
        [[v.applied(psf) for v, psf in zip(verdicts, node, strict=True)] for node in row]
        for row in job.psfs
    ]
    return np.array(mended), ratio * job.model.sigma**2


def _most_detailed_channel(y: Array) -> int:
    """One that is mostly flat, such as alpha, may have seen no lens."""
    return int(np.argmax([np.nanstd(c) * np.mean(np.abs(np.diff(c)) > 0) ** 2 for c in y]))


def _narrowest_in(block: Block, psfs: Array) -> Array:
    """Of a grid's PSFs within the block. Any other would be too wide for a part of it."""
    if psfs.shape[:2] == (1, 1):
        return psfs[0, 0]
    starts, sides = np.array(block.corner[-2:]), np.array(block.stack.shape[-2:]) - 1
    last = np.maximum(np.array(block.image_shape[-2:]) - 1, 1)
    places = ((starts + sides * np.array(at) / 4) / last for at in np.ndindex(5, 5))
    blends = (np.tensordot(shares_at(psfs.shape[:2], place), psfs, 2) for place in places)
    return max(blends, key=lambda blend: np.sum(blend**2))


def _report(verdict: Verdict, sigma: float, ratio: float) -> None:
    remedies = ["turned by 180 degrees"] * verdict.is_turned
    if verdict.scale < 1:
        remedies.append(f"narrowed to {verdict.scale:.0%}" if verdict.scale else "left out")
    if remedies:
        is_grave = verdict.is_turned or verdict.scale < _SLIGHTLY_NARROWER
        report(
            "psf",
            "psf does not fit the data and would ring"
            if is_grave
            else "psf would leave faint halos",
            f"it was {' and '.join(remedies)}",
            advice="pass check_psf=False to keep it",
            warning=ModelWarning if is_grave else None,
            scale=verdict.scale,
            reversal=verdict.reversal,
        )
    else:
        report("psf", "psf fits the data's spectrum and edges", "it is used as it is")
    if ratio:
        level = sigma * (1 + ratio) ** 0.5
        done = f"the PSF's error is allowed for by sigma={level:.4g}"
        report("psf", "the spectrum holds more than the PSF lets through", done, sigma=level)
