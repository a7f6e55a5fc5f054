"""Cameras with one detector and a screen of switchable pixels."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, Shape, as_array
from .._core.checks import ShapeLike, as_integer, as_nonnegative
from .._core.immutable import Immutable
from ..operators import Hadamard, Operator
from ..reconstruction import reconstruct

_MOST_PATTERN_PIXELS = 1 << 28


class SinglePixelCamera(Immutable):
    """The 0/1 patterns to display, and the image behind the bucket readings that they give.

    Parameters
    ----------
    shape : tuple of int
        Of the screen.
    m : int
        The number of measurements. The first pattern is fully lit.
    differential : bool
        Follow each pattern by its complement. That takes ``2 * m`` readings, and cancels ambient
        light and slow drift.
    seed : int
        It gives the same patterns in every release.

    References
    ----------
    Duarte, Davenport, Takhar, Laska, Sun, Kelly and Baraniuk, "Single-pixel imaging via compressive
    sampling", IEEE Signal Processing Magazine 25(2), 2008.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> scene = np.kron([[0, 1], [1, 2]], np.ones((16, 16)))
    >>> camera = ss.sensing.SinglePixelCamera(scene.shape, 400)
    >>> readings = [scene[pattern].sum() for pattern in camera.patterns()]
    >>> bool(np.std(camera.reconstruct(readings, sigma=0) - scene) < 0.05)
    True
    """

    def __init__(
        self, shape: ShapeLike, m: int, *, differential: bool = False, seed: int = 0
    ) -> None:
        self._hadamard = Hadamard(shape, as_integer(m, "m", at_least=2), seed=seed)
        self.shape: Shape = self._hadamard.in_shape
        self.differential = bool(differential)
        self.n_patterns = int(m) * (1 + self.differential)

    def patterns(self, start: int = 0, stop: int | None = None) -> Array:
        """A boolean stack of the patterns from `start` to `stop`, of at most 2**28 pixels."""
        chosen = np.arange(self.n_patterns)[start:stop]
        if len(chosen) * math.prod(self.shape) > _MOST_PATTERN_PIXELS:
            raise ValueError(
                f"{len(chosen)} patterns of shape {self.shape} have over 2**28 pixels: "
                "take them in batches, with start and stop"
            )
        stack = np.empty((len(chosen), *self.shape), bool)
        for pattern, index in zip(stack, chosen, strict=True):
            row, is_complement = divmod(index, 1 + self.differential)
            pattern[...] = self._hadamard._is_negative(row) == bool(is_complement)
        return stack

    def measure(self, scene: ArrayLike) -> Array:
        """The noiseless readings of `scene`: its sum under each pattern."""
        scene = as_array(scene, "scene", shape=self.shape, real=True).astype(float)
        signed = self._hadamard._forward(scene) * math.sqrt(self._hadamard._length)
        pairs = np.stack([signed[0] + signed, signed[0] - signed], axis=1) / 2
        return pairs.ravel() if self.differential else pairs[:, 0].copy()

    def reconstruct(
        self,
        readings: ArrayLike,
        *,
        sigma: float | None = None,
        method: str = "auto",
        workers: int | None = None,
        progress: bool = False,
    ) -> Array:
        """The non-negative image, from one reading for each pattern, in order.

        `sigma` is the noise of one reading. The other options are those of `sparsesig.reconstruct`.
        """
        values = as_array(readings, "readings", shape=(self.n_patterns,), real=True).astype(float)
        scale = 1 / math.sqrt(self._hadamard._length)
        A: Operator = self._hadamard
        if self.differential:
            y, amplification = scale * (values[::2] - values[1::2]), math.sqrt(2)
        else:
            # Taking the fully lit reading from all others would give them all its noise.
            y, amplification = 2 * scale * values, 2
            y[0], A = y[0] / 2, _Centring(len(y)) @ A
            y = _Centring(len(y))(y)
        level = None if sigma is None else as_nonnegative(sigma, "sigma") * scale * amplification
        return reconstruct(
            A, y, sigma=level, method=method, nonnegative=True, workers=workers, progress=progress
        )


class _Centring(Operator):
    """Removes what all entries but the first have in common."""

    def __init__(self, length: int) -> None:
        self.in_shape = self.out_shape = (length,)

    def _forward(self, x: Array) -> Array:
        return np.concatenate([x[:1], x[1:] - x[1:].mean()])

    def _adjoint(self, y: Array) -> Array:
        return self._forward(y)

    def _norm_bound(self) -> float:
        return 1.0
