"""Deblurring with everything settled: a blur's data term for each block, and its checked answer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._blocks import Block, Data, Tiling, damaged_tiles
from .._core.arrays import Array
from .._core.tasks import Deferred
from .._defects import without_filler
from ..noise import NoiseModel
from ..noise._internal import is_noiseless, noise_at, replaced
from ..priors import Points, Prior
from ..reconstruction._internal import (
    DataTerm,
    Restoration,
    Uncertainty,
    is_hazy,
    prior_by_evidence,
)
from ._blurs import blurred_term, core_widths
from ._extremes import has_flat_extremes, outshining, plateaus
from ._fallback import Answer, Frame, drawn_channels
from ._light import from_light, light_slope, to_light

_TILE_PIXELS = {1: 1 << 22, 2: 1 << 20, 3: 1 << 22}  # by the number of spatial axes
_LONGEST_CONTEXT = 32
_MOST_UNSURE = 0.95  # of a block; the rest is then too little to work on


@dataclass(frozen=True)
class Deconvolution:
    psfs: Array  # (rows, columns, channels, *psf); one of each serves all
    boundary: str
    restore: Restoration
    model: NoiseModel
    nonnegative: bool
    white: float | None  # if the work is done in linear light
    is_checked: bool
    left_alone: Array | None = None  # a grid of parts, true where the PSF is only a guess

    @property
    def varies(self) -> bool:
        return self.psfs.shape[:2] != (1, 1)

    @property
    def widths(self) -> Array:
        return core_widths(self.psfs.mean(axis=(0, 1, 2)))

    @property
    def checks_places(self) -> bool:
        """Behind a sharp core in a wide haze, real detail has any shape, and no answer is local."""
        return self.is_checked and not is_hazy(self.psfs.mean(axis=(0, 1, 2)))

    def with_more_noise(self, variance: float) -> "Deconvolution":
        offset = self.model.offset if self.model.offset_map is None else self.model.offset_map
        return replace(self, model=replaced(self.model, offset=offset + variance))

    def prior_by_evidence(self, data: Data) -> Prior:
        if is_noiseless(self.model):
            return self.restore.prior
        return prior_by_evidence(self._terms_of_windows(data), self.restore.prior)

    def settled(self, data: Data) -> "Deconvolution":
        """With one weight for all tiles or frames, if the prior has one to fit."""

        def terms() -> Iterator[DataTerm]:
            if data.is_one_block(self._tiling(data)) and not data.is_film:
                yield self._term(data.windows[0])
            else:
                yield from self._terms_of_windows(data)

        return replace(self, restore=self.restore.settled(terms()))

    def work_on(self, data: Data, progress: bool) -> Deferred[Array]:
        tiling, job = self._tiling(data), self
        if data.is_one_block(tiling):
            job, progress = replace(self, restore=replace(self.restore, progress=progress)), False
        elif self.boundary == "periodic" and data.cuts_space(tiling):
            job, tiling = replace(self, boundary="unknown"), tiling._replace(wrap=True)
        return partial(data.map, job._sharpened, tiling, "deblur", progress)

    def _tiling(self, data: Data) -> Tiling:
        ndim, prior = len(data.frame_shape), self.restore.prior
        margin = min(prior._reach(ndim), _LONGEST_CONTEXT) + 2 * max(self.psfs.shape[3:])
        return Tiling(_TILE_PIXELS[ndim], margin, side_by_side=prior._is_thread_safe)

    def _terms_of_windows(self, data: Data) -> Iterator[DataTerm]:
        return map(replace(self, boundary="unknown")._term, data.few_windows)

    def _sharpened(self, block: Block) -> Array:
        missing = np.isnan(stack := without_filler(block.stack))
        if missing[:, *block.kept].all():
            return block.stack
        if self.is_checked and (drawn := drawn_channels(stack, self.psfs.mean(axis=(0, 1, 2)))):
            stack, missing[drawn] = stack.copy(), True
            stack[drawn] = np.delete(stack, drawn, axis=0).mean(axis=0)
        return np.where(missing, block.stack, self._by_brightness(block._replace(stack=stack)))

    def _by_brightness(self, block: Block) -> Array:
        """Sources that outshine the scene are left out of it, and restored each on its own."""
        is_general = not isinstance(self.restore.prior, Points) and not is_noiseless(self.model)
        bright = outshining(block.stack, self.model.sigma, self.widths) if is_general else None
        if bright is None:
            return self._answer(block)
        result = self._answer(block._replace(stack=_without(block.stack, bright)))
        alone = replace(self, boundary="unknown", restore=replace(self.restore, progress=False))
        for tile in damaged_tiles(bright, max(self.psfs.shape[3:]), bright.size):
            source = alone._answer(block.part(tile))[:, *tile.kept]
            np.copyto(result[:, *tile.inner], source, where=bright[tile.inner])
        return result

    def _answer(self, block: Block) -> Array:
        y, noise = self.measured(block)
        unsure = self.unsure(block)
        if unsure is not None and unsure.all():
            return block.stack
        term, frame = self._term_with(block, y if unsure is None else _without(y, unsure), noise)
        term, x = self.restore.screened_answer(term)
        if not self.checks_places:
            x = x[:, *frame.box] if unsure is None else np.where(unsure, y, x[:, *frame.box])
        else:
            answer = Answer(term, x, frame)
            if (sharp := answer.sources_of_ringing()) is not None:
                unsure = sharp if unsure is None else sharp | unsure
                if unsure.mean() > _MOST_UNSURE:
                    return block.stack
                extras = [(0, n - m) for n, m in zip(term.y.shape[1:], sharp.shape, strict=True)]
                term = term.rebuilt_without(np.pad(sharp, extras)[None])
                answer = Answer(term, self.restore(term), frame)
            x = answer.fallen_back(y, unsure)
        x = np.maximum(x, 0) if self.nonnegative else x
        return x if self.white is None else from_light(x, self.white)

    def unsure(self, block: Block) -> Array | None:
        if self.left_alone is None:
            return None
        sides = block.corner, block.stack.shape[1:], block.image_shape, self.left_alone.shape
        nearest = (
            np.rint(np.arange(at, at + n) % size / (size - 1) * (count - 1)).astype(int)
            for at, n, size, count in zip(*sides, strict=True)
        )
        return self.left_alone[np.ix_(*nearest)]

    def _term(self, block: Block) -> DataTerm:
        return self.term_of(block._replace(stack=without_filler(block.stack)))[0]

    def term_of(self, block: Block) -> tuple[DataTerm, Frame]:
        """For a block without filler; and where it lies in the unknown."""
        return self._term_with(block, *self.measured(block))

    def _term_with(self, block: Block, y: Array, noise: Uncertainty) -> tuple[DataTerm, Frame]:
        noise, is_light = self.restore.noise_for(noise, y), self.white is not None
        bounded = self.nonnegative or is_light
        term, box = blurred_term(y, self.psfs, noise, self.boundary, bounded, block)
        return term, Frame(box, self.widths)

    def measured(self, block: Block) -> tuple[Array, Uncertainty]:
        """In linear light, if that is asked for. Only what was really clipped is at a limit."""
        y, noise = block.stack, Uncertainty.of_stack(noise_at(self.model, block), block.stack.ndim)
        if self.white is not None:
            known = np.nan_to_num(y)
            variances = noise.variance(known) * light_slope(known, self.white) ** 2
            lower, upper = to_light(np.array(noise.limits, y.dtype), self.white).tolist()
            y = to_light(y, self.white)
            noise = Uncertainty(variances, limits=(lower, upper), outliers=noise.outliers)
        if has_flat_extremes(y, noise.limits):
            plain = noise._replace(limits=(-np.inf, np.inf), outliers=False)
            flat = plateaus(y, noise.limits, self._term_with(block, y, plain)[0])
            inside = np.nextafter(
                np.array(noise.limits, y.dtype), np.array([np.inf, -np.inf], y.dtype)
            )
            y = np.where(flat, y.clip(*inside), y)
        return y, noise


def _without(stack: Array, places: Array) -> Array:
    return np.where(places, np.nan, stack)


def copied(block: Block) -> Array:
    return block.stack
