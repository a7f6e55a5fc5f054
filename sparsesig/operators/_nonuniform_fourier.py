"""Fourier samples off the grid, as radial and spiral magnetic resonance scans take them."""

import math
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, Shape, as_array, in_precision_of, read_only
from .._core.checks import ShapeLike, as_positive, as_shape
from .._core.threads import map_threads
from ._base import Operator
from ._spectrum import Spectrum

_ROUGH = 1e-3  # from here on a smaller grid is exact enough, and twice as fast


class NonuniformFourier(Operator):
    """The Fourier transform at frequencies off the grid.

    At each k it gives ``sum(x[n] * exp(-2j * pi * k . (n - shape // 2) / shape)) / sqrt(x.size)``.

    At whole coordinates these are the values of `SampledFourier`. It is computed by FINUFFT, with
    one coil on each thread.

    Parameters
    ----------
    shape : int or tuple of int
        Of the signal, image or volume.
    coordinates : array of shape (..., len(shape))
        The frequencies k in cycles per field of view, as in SigPy: from ``-n / 2`` to ``n / 2``
        along an axis of n pixels. The output has the shape of the leading axes.
    coil_maps : array of shape (coils, *shape), optional
        Each coil sees the image times its map, and the output gains a first axis of coils.
    tol : float
        About the relative error of the samples. From 1e-3 on, products are several times faster.
        The adjoint is exact at any `tol`.

    References
    ----------
    Barnett, Magland and af Klinteberg, "A parallel nonuniform fast Fourier transform library based
    on an 'exponential of semicircle' kernel", SIAM Journal on Scientific Computing 41(5), 2019.

    Examples
    --------
    >>> import sparsesig as ss
    >>> abs(ss.operators.NonuniformFourier(4, [[0.0], [0.5], [1.0]])([1.0] * 4)).round(3)
    array([2.   , 1.307, 0.   ])
    """

    def __init__(
        self,
        shape: ShapeLike,
        coordinates: ArrayLike,
        *,
        coil_maps: ArrayLike | None = None,
        tol: float = 1e-6,
    ) -> None:
        self.in_shape = as_shape(shape)
        if len(self.in_shape) > 3:
            raise ValueError(f"shape must have 1, 2 or 3 axes, not {len(self.in_shape)}")
        self.coordinates = read_only(as_array(coordinates, "coordinates", real=True).astype(float))
        if self.coordinates.ndim < 2 or self.coordinates.shape[-1] != len(self.in_shape):
            raise ValueError(
                f"coordinates has shape {self.coordinates.shape}, but must be (samples, "
                f"{len(self.in_shape)}), or have further axes in front, for shape {self.in_shape}"
            )
        self.tol = min(as_positive(tol, "tol"), 0.1)
        self.coil_maps = None if coil_maps is None else read_only(as_array(coil_maps, "coil_maps"))
        if self.coil_maps is not None and self.coil_maps.shape[1:] != self.in_shape:
            raise ValueError(
                f"coil_maps has shape {self.coil_maps.shape}, but must be one map for each coil, "
                f"of shape {self.in_shape}"
            )
        coils = () if self.coil_maps is None else self.coil_maps.shape[:1]
        self.out_shape = (*coils, *self.coordinates.shape[:-1])
        self._plans = _Plans(self.in_shape, self.coordinates, self.tol)

    def _forward(self, x: Array) -> Array:
        x = x * np.result_type(x, np.complex64).type(x.size**-0.5)
        if (maps := self.coil_maps) is None:
            return self._plans.samples(x).reshape(self.out_shape)
        coils = map_threads(lambda one: self._plans.samples(x * in_precision_of(x, one)), [*maps])
        return np.reshape(coils, self.out_shape)

    def _adjoint(self, y: Array) -> Array:
        y = y * np.result_type(y, np.complex64).type(math.prod(self.in_shape) ** -0.5)
        if (maps := self.coil_maps) is None:
            return self._plans.image(y)

        def share(coil: int) -> Array:
            image = self._plans.image(y[coil])
            image *= in_precision_of(image, maps[coil]).conj()
            return image

        return reduce(np.add, map_threads(share, range(len(maps))))

    def _norm_bound(self) -> float:
        """Without the maps, ``A^H A`` is a block of a circulant matrix of twice the size."""
        doubled = _Plans(tuple(2 * n for n in self.in_shape), 2 * self.coordinates, 1e-9)
        lags = doubled.image(np.ones(self.coordinates.shape[:-1], complex))
        largest = np.abs(np.fft.fftn(lags)).max() / math.prod(self.in_shape)
        gain = 1 if self.coil_maps is None else np.linalg.norm(self.coil_maps, axis=0).max()
        return float(math.sqrt(largest) * gain * (1 + 10 * max(self.tol, 1e-5)))

    def _nearby_spectrum(self) -> Spectrum:
        """The density of the samples, whose inverse compensates for it in gridding."""
        if self.coil_maps is None:
            return Spectrum(self._density)
        powers = np.sum(np.abs(self.coil_maps) ** 2, axis=0)
        return Spectrum(self._density * float(np.sum(powers**2) / (np.sum(powers) or 1) or 1))

    @cached_property
    def _density(self) -> Array:
        return sample_density(self.in_shape, self.coordinates)


def sample_density(shape: Shape, coordinates: Array, rounds: int = 1) -> Array:
    """How many samples share each one's cell of k-space: 1 on a full grid, and never less.

    One round gives the row sums of ``|A A^H|^2``. More make the inverse a better quadrature rule,
    by the iteration of Pipe and Menon (Magnetic Resonance in Medicine 41(1), 1999).
    """
    plans = _Plans(tuple(2 * n for n in shape), 2 * coordinates, _ROUGH)
    triangles = (np.float32(1 / n) * (1 - np.abs(np.arange(-n, n, dtype="f4")) / n) for n in shape)
    window = reduce(np.multiply.outer, triangles)
    density = np.ones(math.prod(coordinates.shape[:-1]), np.float32)
    for _ in range(rounds):
        seen = plans.samples(window * plans.image((1 / density).astype(np.complex64))).real
        density = np.maximum(density * seen, 1)
    return density.reshape(coordinates.shape[:-1])


class _Plans:
    """FINUFFT's plans hold scratch memory, so each serves one caller at a time.

    They are single-threaded, since OpenMP's pool would not survive a fork.
    """

    def __init__(self, shape: Shape, coordinates: Array, tol: float) -> None:
        self._arguments = shape, coordinates, tol
        self._idle: dict[tuple[int, np.dtype[Any]], list[Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Plans, self._arguments

    def samples(self, image: Array) -> Array:
        return self._execute(2, image)

    def image(self, samples: Array) -> Array:
        return self._execute(1, samples.reshape(-1))

    def _execute(self, kind: int, values: Array) -> Array:
        shape, _, tol = self._arguments
        is_rough = tol >= max(_ROUGH, _least_error(shape, values.dtype))
        dtype = values.dtype if is_rough else np.dtype(complex)
        idle = self._idle.setdefault((kind, dtype), [])
        try:
            plan = idle.pop()
        except IndexError:
            plan = self._new(kind, dtype)
        result = plan.execute(np.ascontiguousarray(values, dtype))
        idle.append(plan)
        return result.astype(values.dtype, copy=False)

    def _new(self, kind: int, dtype: np.dtype[Any]) -> Any:
        import finufft

        shape, coordinates, tol = self._arguments
        plan = finufft.Plan(
            kind,
            shape,
            eps=max(tol, _least_error(shape, dtype)),
            isign=1 if kind == 1 else -1,
            dtype=dtype,
            nthreads=1,
            upsampfac=1.25 if tol >= _ROUGH else 2.0,
        )
        turns = (coordinates.reshape(-1, len(shape)) / shape + 0.5) % 1 - 0.5
        plan.setpts(*np.ascontiguousarray(2 * np.pi * turns.T, np.finfo(dtype).dtype))
        return plan


def _least_error(shape: Shape, dtype: np.dtype[Any]) -> float:
    """Rounding a frequency shifts the phase at the far end of the image by about this much."""
    return 4 * max(*shape, 16) * float(np.finfo(dtype).eps)
