"""`demosaic`: a colour image from a Bayer mosaic."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._blocks import Data, Piece, assembled
from .._core.arrays import Array, as_array
from .._core.channels import Layout
from .._core.checks import as_choice
from .._core.imaging.gaps import interpolated
from .._core.methods import Step, papers_of
from .._core.tasks import Deferred, estimate, task
from .._core.tiling import Tile, tiles
from .._defects import filler, without_filler
from ..noise import NoiseModel
from ..noise._internal import (
    as_noise_model,
    has_maps,
    mosaic_noise,
    noise_steps,
    replaced,
    reported,
    scaled,
)
from ..operators import Identity
from ..priors import NonLocal
from ..priors._internal import PriorLike, chosen_prior, planned_prior, prior_steps
from ..reconstruction._internal import METHODS, DataTerm, Restoration, Uncertainty
from ._bayer import PATTERNS, colour_sites, directional_interpolation

_TILE_PIXELS = 1 << 19
_MARGIN = 32  # even, as the corners of tiles are, so that every tile has the same pattern
_HASTE = 13 / 8  # nine rounds from so good a start do as well as fourteen
_LARGEST_RESIDUAL = 4  # in noise levels, if there are outliers
_SPREAD_NOISE = 1.1  # what interpolation makes of unit noise, in the frequencies that patches see
_POLISHED_SHARE = 0.7  # both from ``examples/benchmarks/instruments_tuning.py``


def _steps(settings: Mapping[str, Any]) -> Iterator[Step]:
    yield Step("The colours were interpolated along edges", papers_of(demosaic, "Pekkucuksen"))
    if settings["method"] != "directional":
        sentence = "They were then refined and denoised together by plug-and-play restoration"
        yield Step(sentence, papers_of(demosaic, "Venkatakrishnan"))
        yield from noise_steps(settings)
        yield from prior_steps(settings, METHODS)


@task(_steps)
def demosaic(
    raw: ArrayLike,
    pattern: str,
    *,
    sigma: ArrayLike | NoiseModel | None = None,
    method: str = "auto",
    prior: PriorLike | None = None,
    strength: float = 1.0,
    outliers: bool | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Deferred[Array]:
    """A colour image from a Bayer sensor's mosaic, with its noise removed in the same step.

    Parameters
    ----------
    raw : array of shape (rows, columns)
        NaN and masked pixels are filled in. A Dask array gives a lazy one. Balance the white first
        if you can, since the colours are taken to share their detail.
    pattern : {"RGGB", "BGGR", "GRBG", "GBRG"}
        The colours of the first 2x2 pixels, row by row.
    sigma : float, one float for each of red, green and blue, or NoiseModel, optional
        By default it is estimated, with any growth with the brightness. 0 keeps every measured
        value as it is.
    method : {"auto", "lowrank", "fast", "tv", "wavelet", "directional"}
        "directional" only interpolates along edges, and leaves the noise in. The others start
        from that, and are those of `sparsesig.reconstruct`; "auto" ends with a pass of
        `sparsesig.priors.NonLocal`.
    outliers : bool, optional
        Whether to leave out lone pixels, such as hot ones. By default they are kept, unless
        `sigma` is a model that has outliers.
    prior, strength, workers, progress
        As for `sparsesig.reconstruct`.

    Returns
    -------
    ndarray of shape (rows, columns, 3)
        Red, green and blue, in the units of `raw`.

    Notes
    -----
    The start is gradient-based threshold-free (GBTF) interpolation. Plug-and-play with a WNNM-like
    prior then demosaics and denoises jointly. The last pass against blotches of colour and the
    estimate of a mosaic's noise are this package's own.

    References
    ----------
    Pekkucuksen and Altunbasak, "Gradient based threshold free color filter array interpolation",
    IEEE ICIP, 2010.

    Venkatakrishnan, Bouman and Wohlberg, "Plug-and-play priors for model based reconstruction",
    IEEE GlobalSIP, 2013.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> from skimage.data import astronaut
    >>> image, (r, c) = astronaut()[80:144, 190:254], np.indices((64, 64))
    >>> bool(np.std(ss.demosaic(image[r, c, r % 2 + c % 2], "RGGB") - image) < 4)
    True
    """
    pattern = as_choice(
        pattern.upper() if isinstance(pattern, str) else pattern, "pattern", PATTERNS
    )
    named = None
    if as_choice(method, "method", [*METHODS, "directional"]) != "directional":
        named = chosen_prior(METHODS, method, prior, Layout(2, False))
    elif prior is not None:
        raise ValueError("prior is of no use to method='directional'")
    data: Any = raw if hasattr(raw, "dtype") else as_array(raw, "raw", allow_nan=True)
    if data.ndim != 2 or min(data.shape) < 2:
        raise ValueError(f"raw must be one plane of at least 2x2 pixels, not of shape {data.shape}")
    if data.dtype.kind == "c":
        raise TypeError(f"raw must be real, not {data.dtype}")
    image, parts = Data(data, name="raw"), tiles(data.shape, _TILE_PIXELS, _MARGIN)

    sigma = 0 if sigma is None and named is None else sigma
    model = _given_noise(estimate("sigma", sigma, partial(_noise_of_colours, image, pattern)))
    model = scaled(model if outliers is None else replaced(model, outliers=outliers), strength)
    noise = Uncertainty.of_stack(model, 3)
    job = _Demosaicing(pattern, None, noise, method == "auto" and prior is None)
    if named is not None:
        restore = Restoration(planned_prior(named), haste=_HASTE).settled(
            job.terms(image, len(parts) == 1)
        )
        job = replace(job, restore=replace(restore, progress=progress and len(parts) == 1))

    pieces = [Piece(t.outer, (*t.inner, slice(0, 3)), partial(job.tile, t)) for t in parts]
    return partial(assembled, image.array, pieces, "demosaic", progress and len(parts) > 1)


def _given_noise(sigma: ArrayLike | NoiseModel) -> NoiseModel:
    if has_maps(sigma) if isinstance(sigma, NoiseModel) else np.ndim(sigma) > 1:
        raise ValueError("sigma must be the same all over the mosaic, or one for each colour")
    return as_noise_model(sigma, (3, 1, 1), Layout(0, False))


def _noise_of_colours(image: Data, pattern: str) -> NoiseModel:
    """From that of the four sites of a cell."""
    model = mosaic_noise(without_filler(image.sample)[0])
    sites = colour_sites(pattern, (2, 2)).reshape(3, 4)
    terms = {name: getattr(model, name) for name in ("offset", "gain", "speckle", "intensity")}
    means = {name: sites @ term / sites.sum(axis=1) for name, term in terms.items()}
    return reported(replaced(model, **means))


@dataclass(frozen=True)
class _Demosaicing:
    pattern: str
    restore: Restoration | None
    noise: Uncertainty
    polishes: bool

    def tile(self, tile: Tile, values: Array) -> Array:
        given = as_array(values, "raw", allow_nan=True)
        raw = np.where(marks := filler(given[None], regions=False)[0], np.nan, given)
        colours = directional_interpolation(_filled(raw), self.pattern)
        if self.restore is not None and not np.isnan(colours).any():
            colours = self.restore(self.term(raw), colours)
            if self.polishes and (self.noise.offset.any() or self.noise.signal_dependent):
                colours = self._polished(colours, raw)
        return np.moveaxis(np.where(marks, given, colours)[:, *tile.kept], 0, -1)

    def _polished(self, colours: Array, raw: Array) -> Array:
        """Put the noise back, now without the errors of interpolation, and denoise in full.

        The rounds' small patches leave blotches of colour, which a denoiser's coarser scales see.
        """
        sites = colour_sites(self.pattern, raw.shape)
        residuals = raw - np.sum(colours, axis=0, where=sites)
        variances = np.broadcast_to(self.noise.variance(colours), colours.shape)
        level = _SPREAD_NOISE * float(np.sqrt(variances.mean(dtype=float)))
        bound = _LARGEST_RESIDUAL * level
        kept = (np.abs(residuals) <= bound) if self.noise.outliers else ~np.isnan(raw)
        noisy = colours + directional_interpolation(np.where(kept, residuals, 0), self.pattern)
        change = NonLocal()(noisy, level, channel_axis=0) - colours
        # One level serves all pixels, so it is trusted less where the noise is far from it.
        ratios = variances.mean(axis=0) * (_SPREAD_NOISE / (level or 1)) ** 2
        trust = (2 * ratios / (1 + ratios**2)) ** 2
        return colours + (_POLISHED_SHARE * trust).astype(colours.dtype) * change

    def terms(self, image: Data, is_whole: bool) -> Iterator[DataTerm]:
        for window in image.windows if is_whole else image.few_windows:
            yield self.term(window.stack[0])

    def term(self, raw: Array) -> DataTerm:
        y = np.where(colour_sites(self.pattern, raw.shape), raw, np.nan)
        return DataTerm(Identity(y.shape), y, self.noise, 0)


def _filled(raw: Array) -> Array:
    """Each missing pixel from those at the same site of other cells, if there are any."""
    filled = raw.copy()
    for row, column in np.ndindex(2, 2):
        plane = filled[None, row::2, column::2]
        if (missing := np.isnan(plane)).any() and not missing.all():
            plane[:] = interpolated(plane, missing)
    return filled
