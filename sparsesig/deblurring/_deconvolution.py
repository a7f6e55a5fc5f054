"""Deblurring with everything settled: a blur's data term for each block of an image."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from .._blocks import Block, Box, Image, Tiling
from .._core.arrays import Array
from ..noise import NoiseModel
from ..noise._internal import cropped
from ..operators import Blur
from ..reconstruction._internal import DataTerm, Restoration, Uncertainty

BOUNDARIES = ("unknown", "reflect", "periodic", "zero")
_TILE_PIXELS = {1: 1 << 22, 2: 1 << 20, 3: 1 << 22}  # by the number of spatial axes


@dataclass(frozen=True)
class Deconvolution:
    psf: Array
    boundary: str
    restore: Restoration
    model: NoiseModel
    nonnegative: bool

    def of(self, image: Image, progress: bool) -> Array:
        ndim = len(image.shape)
        margin = min(self.restore.prior._reach(ndim), 32) + 2 * max(self.psf.shape)
        tiling = Tiling(_TILE_PIXELS[ndim], margin)
        if image.is_one_block(tiling):
            alone = replace(self, restore=replace(self.restore, progress=progress))
            return image.map(alone._sharpened, tiling, "deblur")
        framed = replace(self, boundary="unknown")
        restore = self.restore.settled(framed._term(window)[0] for window in image.few_windows)
        wrap = self.boundary == "periodic"
        task = replace(framed if wrap else self, restore=restore)
        return image.map(task._sharpened, tiling._replace(wrap=wrap), "deblur", progress)

    def _sharpened(self, block: Block) -> Array:
        missing = np.isnan(block.stack)
        if missing[:, *block.kept].all():
            return block.stack
        term, frame = self._term(block)
        return np.where(missing, np.nan, self.restore(term)[:, *frame])

    def _term(self, block: Block) -> tuple[DataTerm, Box]:
        """And where the block lies in the unknown."""
        y, boundary, sides = block.stack, self.boundary, block.stack.shape[1:]
        noise = Uncertainty.of_stack(cropped(self.model, block.box), y.ndim)
        shape, starts = sides, [0] * len(sides)
        if boundary == "unknown":  # the scene is larger than the frame, up to a size that FFTs like
            seen = [fft.next_fast_len(n, real=True) for n in sides]
            extras = [(0, 0), *((0, wanted - n) for wanted, n in zip(seen, sides, strict=True))]
            y, noise = np.pad(y, extras, constant_values=np.nan), noise.padded(extras)
            shape = tuple(n + m - 1 for n, m in zip(seen, self.psf.shape, strict=True))
            boundary, starts = "valid", [(m - 1) // 2 for m in self.psf.shape]
        A = Blur((len(y), *shape), self.psf, boundary=boundary, axes=range(1, y.ndim))
        term = DataTerm(A, y, self.restore.noise_for(noise, y), 0, nonnegative=self.nonnegative)
        return term, tuple(slice(at, at + n) for at, n in zip(starts, sides, strict=True))
