"""A checked choice of prior, and the run that applies it to one set of measurements."""

import logging
import math
from dataclasses import dataclass, replace

import numpy as np

from .._core.arrays import Array, Shape
from .._core.channels import Layout
from .._core.checks import as_choice, as_integer, as_nonnegative
from .._core.progress import progress_bar
from .._core.vectors import norm
from .._patches.shapes import fits_patches
from ..operators import Operator
from ._convex import Convex
from ._data_term import DataTerm
from ._engine import contrast_of, falling_levels, restore, rounds_for
from ._noise_level import held_out_noise
from ._priors import LowRankPrior, frame_prior, wavelet_frame, window_prior

_logger = logging.getLogger(__name__)

METHODS = ("auto", "lowrank", "tv", "wavelet")
_WARM_LEVEL = 0.25  # of the contrast; starting higher would erase the warm start


@dataclass(frozen=True)
class Plan:
    """What stays the same for every tile of an image. Values are in the data's units."""

    method: str
    channel_axis: int | None
    sigma: float | None
    lam: float | None = None
    reweightings: int = 0
    real: bool = False
    nonnegative: bool = False
    counts: bool = False  # the data are photon counts, and sigma is the root of their mean
    contrast: float | None = None
    progress: bool = False
    wide: bool = False  # the data has gaps of several pixels
    window: int | None = None  # with one, a short signal gets a low-rank prior too

    def checked(self, shape: Shape) -> "Plan":
        """Validate the user's options, and settle the method for an unknown of `shape`."""
        method = as_choice(self.method, "method", METHODS)
        lam = None if self.lam is None else as_nonnegative(self.lam, "lam")
        reweightings = as_integer(self.reweightings, "reweightings", at_least=0)
        if method in ("auto", "lowrank"):
            if lam is not None or reweightings:
                raise ValueError("lam and reweightings need method='tv' or method='wavelet'")
            spatial = tuple(n for axis, n in enumerate(shape) if axis != self.channel_axis)
            method = "lowrank" if self.window or fits_patches(spatial) else "wavelet"
        return replace(self, method=method, lam=lam, reweightings=reweightings)

    def run(
        self,
        A: Operator,
        y: Array,
        *,
        start: Array | None = None,
        warm: bool = False,
        where: Array | None = None,
    ) -> Array:
        """Work in single precision, on data scaled so that nothing overflows.

        A `warm` start has details worth keeping. With `where`, only those pixels need a prior.
        """
        unit = 1.0 if self.counts else norm(y) / np.sqrt(y.size).item() or 1.0
        real = self.real or self.nonnegative
        term = DataTerm(A, _single(y / unit), real=real, counts=self.counts)
        if term.gain == 0:
            raise ValueError("A is zero, so y says nothing about the unknown")
        x = term.first_guess() if start is None else (start / unit).astype(term.dtype)
        contrast = (
            contrast_of(x, self.channel_axis) if self.contrast is None else self.contrast / unit
        )
        if self.sigma is None and self.lam is None:
            sigma = held_out_noise(term, self.channel_axis)
            _logger.info("estimated the noise from held-out measurements: sigma=%.4g", sigma * unit)
        else:
            sigma = (self.sigma or 0) / unit
        if y.dtype.kind == "c":
            sigma /= math.sqrt(2)  # priors see real numbers
        if contrast > 0:
            x = self._improved(term, x, contrast, sigma, unit, warm, where)
        precision = y.real.dtype
        return unit * x.astype(
            np.result_type(precision, np.complex64) if term.is_complex else precision
        )

    def _improved(
        self,
        term: DataTerm,
        x: Array,
        contrast: float,
        sigma: float,
        unit: float,
        warm: bool,
        where: Array | None,
    ) -> Array:
        first = {"first": _WARM_LEVEL} if warm else {}
        levels = falling_levels(contrast, sigma / term.gain, rounds_for(term), **first)
        if self.method == "lowrank":
            layout = Layout(self.channel_axis, term.is_complex)
            prior = (
                window_prior(layout, self.window)
                if self.window
                else LowRankPrior(layout, where, self.wide)
            )
            with progress_bar(self.progress, "lowrank", len(levels), "round") as bar:
                return restore(
                    term, prior, x, levels, sigma, nonnegative=self.nonnegative, on_round=bar.update
                )
        convex = Convex(self.method, self.channel_axis, self.nonnegative, self.reweightings)
        pilot = frame_prior(wavelet_frame(x.shape, self.channel_axis))
        x = restore(term, pilot, x, levels, sigma, nonnegative=self.nonnegative)
        if self.lam is not None:
            return convex.solve(term, self.lam / unit, x, self.progress)
        lam = convex.weight(term, x, sigma)
        _logger.info("chose lam=%.4g", lam * unit)
        return convex.solve(term, lam, x, self.progress)


def _single(array: Array) -> Array:
    return np.ascontiguousarray(array, np.complex64 if array.dtype.kind == "c" else np.float32)
