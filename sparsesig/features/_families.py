"""Continuous families of features."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from .._core.arrays import Array, as_array
from .._core.checks import RandomSource, as_integer, as_positive
from .._core.immutable import Immutable
from .._core.threads import worker_count

# Each array has a row for each feature.
Parameters: TypeAlias = dict[str, Array]

_VALUES_PER_BLOCK = 1 << 20


class Family(Immutable, ABC):
    """Features of samples, indexed by continuous parameters.

    A subclass defines ``_draw(X, count, rng)`` and ``_evaluate(X, parameters)``, which return what
    `draw` and a call do; any other underscore name is private. The search also tries points
    between two draws, so these must be valid too.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> class Ramps(ss.features.Family):
    ...     def _draw(self, X, count, rng):
    ...         return {"knee": rng.uniform(X.min(), X.max(), count)}
    ...     def _evaluate(self, X, parameters):
    ...         return np.maximum(X - parameters["knee"], 0)
    >>> Ramps()([[1.0], [3.0]], {"knee": [0.0, 2.0]})
    array([[1., 0.],
           [3., 1.]])
    """

    _axes: tuple[str, ...] | None = None  # what each axis of X means, if their number is fixed

    def draw(self, X: ArrayLike, count: int, *, rng: RandomSource = 0) -> Parameters:
        """The parameters of `count` random features that suit the samples `X`.

        Parameters
        ----------
        X : array
            Samples along the first axis.
        count : int
            The number of features.
        rng : int or numpy.random.Generator
            The source of the draws.

        Returns
        -------
        dict of ndarray
            Each array has a row for each feature.
        """
        return self._draw(self._checked(X), as_integer(count, "count"), np.random.default_rng(rng))

    def __call__(self, X: ArrayLike, parameters: Mapping[str, ArrayLike]) -> Array:
        """A row for each sample, with a column for each feature.

        Parameters
        ----------
        X : array
            Samples along the first axis.
        parameters : dict of array
            As from `draw`, or `FeatureModel.parameters`.

        Returns
        -------
        ndarray
        """
        samples, given = self._checked(X), {}
        for name, example in self._draw(samples, 1, np.random.default_rng(0)).items():
            if name not in parameters:
                raise ValueError(f"parameters lacks {name!r}")
            given[name] = np.array(parameters[name], float, ndmin=1)
            shape = (len(next(iter(given.values()))), *example.shape[1:])
            if given[name].shape != shape:
                raise ValueError(f"{name!r} has shape {given[name].shape}, but {shape} is expected")
        return self._values(samples, given).astype(samples.dtype, copy=False)

    def _values(self, X: Array, parameters: Parameters) -> Array:
        step = max(_VALUES_PER_BLOCK // X[0].size, 1)
        blocks = (X[start : start + step] for start in range(0, len(X), step))
        return np.concatenate([self._evaluate(self._prepare(part), parameters) for part in blocks])

    @abstractmethod
    def _draw(self, X: Array, count: int, rng: np.random.Generator) -> Parameters: ...

    @abstractmethod
    def _evaluate(self, prepared: Any, parameters: Parameters) -> Array: ...

    def _prepare(self, X: Array) -> Any:
        """What ``_evaluate`` gets in place of X. It must treat each sample on its own."""
        return X

    def _checked(self, X: ArrayLike) -> Array:
        samples = as_array(X, "X", real=True)
        if samples.ndim == 0 or (self._axes and samples.ndim != len(self._axes)):
            axes = ", ".join(self._axes or ("samples", "..."))
            raise ValueError(f"X has shape {samples.shape}, but {self} takes ({axes})")
        return samples

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class GaborFilters(Family):
    """How strongly a Gabor filter responds around the centre of an image patch.

    X has shape (samples, rows, columns). A feature is the root mean square of the complex response
    over the patch, once that has lost its mean and been tapered toward its edges.

    A filter has a ``frequency`` in cycles per pixel, the ``angle`` of its wave from the column axis
    toward the row axis, and its envelope's ``std_along`` and ``std_across`` the wave, in pixels.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> stripes = np.tile(np.cos(np.pi / 2 * np.arange(16)), (16, 1))
    >>> gabor = {"frequency": [0.25], "angle": [0], "std_along": [2], "std_across": [2]}
    >>> ss.features.GaborFilters()([stripes, stripes.T], gabor).round(1)
    array([[0.5],
           [0. ]])
    """

    _axes = ("samples", "rows", "columns")

    def _draw(self, X: Array, count: int, rng: np.random.Generator) -> Parameters:
        size = max(*X.shape[1:], 4)
        return {
            "frequency": _log_uniform(rng, 1 / size, 0.5, count),
            "angle": rng.uniform(0, np.pi, count),
            "std_along": _log_uniform(rng, 0.7, size / 4, count),
            "std_across": _log_uniform(rng, 0.7, size / 4, count),
        }

    def _prepare(self, X: Array) -> Any:
        """Power spectra, in which a filter's energy is one inner product."""
        window = np.outer(*(np.sin(np.pi * (np.arange(n) + 0.5) / n) for n in X.shape[1:]))
        tapered = (X - X.mean(axis=(1, 2), keepdims=True)) * (window / np.linalg.norm(window))
        spectra = fft.rfft2(tapered, norm="ortho", workers=worker_count())
        power = spectra.real**2 + spectra.imag**2
        power[..., 1 : (X.shape[2] + 1) // 2] *= 2  # these stand for their mirror images too
        return power, X.shape[1:]

    def _evaluate(self, prepared: Any, parameters: Parameters) -> Array:
        power, (height, width) = prepared
        grid = np.meshgrid(fft.fftfreq(height), fft.rfftfreq(width), indexing="ij")
        (down, right), angle = (axis.reshape(-1, 1) for axis in grid), parameters["angle"]
        along = right * np.cos(angle) + down * np.sin(angle)
        across = down * np.cos(angle) - right * np.sin(angle)

        def passed(offset: Array, std: Array) -> Array:
            return np.exp(-np.minimum((2 * np.pi * std * offset) ** 2, 200))

        centre, std = parameters["frequency"], parameters["std_along"]
        gains = (passed(along - centre, std) + passed(along + centre, std)) / 2
        gains *= passed(across, parameters["std_across"])
        return np.sqrt(power.reshape(len(power), -1) @ gains)


class Wavelets(Family):
    """The inner product of a signal with a real Morlet wavelet of zero mean and unit length.

    X has shape (samples, times). A wavelet is ``cos(cycles * 2 pi u + phase) * exp(-u**2 / 2)``
    with ``u = (time - centre) / std``; ``centre`` and ``std`` are in steps of time.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> sorted(ss.features.Wavelets().draw(np.ones((5, 64)), 3))
    ['centre', 'cycles', 'phase', 'std']
    """

    _axes = ("samples", "times")

    def _draw(self, X: Array, count: int, rng: np.random.Generator) -> Parameters:
        return {
            "centre": rng.uniform(0, X.shape[1] - 1, count),
            "std": _log_uniform(rng, 1, max(X.shape[1] / 4, 2), count),
            "cycles": rng.uniform(0.05, 1, count),
            "phase": rng.uniform(-np.pi, np.pi, count),
        }

    def _evaluate(self, prepared: Array, parameters: Parameters) -> Array:
        u = (np.arange(prepared.shape[1])[:, None] - parameters["centre"]) / parameters["std"]
        envelope = np.exp(-np.minimum(u**2 / 2, 200))
        waves = envelope * np.cos(2 * np.pi * parameters["cycles"] * u + parameters["phase"])
        waves -= envelope * (waves.sum(axis=0) / envelope.sum(axis=0))
        return prepared @ (waves / np.maximum(np.linalg.norm(waves, axis=0), 1e-8))


class _OnVariables(Family):
    _axes = ("samples", "variables")

    def __init__(self, *, finest: float = 0.1) -> None:
        self.finest = as_positive(finest, "finest")

    def _lengths(self, X: Array, count: int, rng: np.random.Generator) -> Array:
        """For each feature and variable, a distance over which the feature changes."""
        spreads = X.std(axis=0, dtype=float)
        constant = np.ptp(X, axis=0) == 0
        spreads[constant] = np.maximum(np.abs(X[0, constant]), 1)
        return _log_uniform(rng, self.finest, max(3, self.finest), count)[:, None] * spreads


class FourierFeatures(_OnVariables):
    """``cos(2 pi frequency @ (x - origin) + phase)``, for X of shape (samples, variables).

    Each draw involves a random few of the variables, so that irrelevant ones do little harm.

    Parameters
    ----------
    finest : float
        The shortest typical distance in which a wave turns one radian, in standard deviations of
        the variables.

    Examples
    --------
    >>> import sparsesig as ss
    >>> wave = {"frequency": [[0.5]], "origin": [[0.0]], "phase": [0.0]}
    >>> ss.features.FourierFeatures()([[0.0], [1.0]], wave).ravel()
    array([ 1., -1.])
    """

    def _draw(self, X: Array, count: int, rng: np.random.Generator) -> Parameters:
        size = X.shape[1]
        involved = _log_uniform(rng, 1, size + 1, count).astype(int)[:, None]
        chosen = rng.random((count, size)).argsort(axis=1) < involved
        directions = chosen * rng.standard_normal((count, size)) / np.sqrt(involved)
        return {
            "frequency": directions / (2 * np.pi * self._lengths(X, count, rng)),
            "origin": np.tile(X.mean(axis=0, dtype=float), (count, 1)),
            "phase": rng.uniform(-np.pi, np.pi, count),
        }

    def _evaluate(self, prepared: Array, parameters: Parameters) -> Array:
        frequency = parameters["frequency"]
        turns = prepared @ frequency.T - np.sum(frequency * parameters["origin"], axis=1)
        return np.cos(2 * np.pi * turns + parameters["phase"])


class GaussianKernels(_OnVariables):
    """``exp(-sum(((x - centre) / std)**2) / 2)``, for X of shape (samples, variables).

    Centres are drawn at samples. Widths are in proportion to each variable's spread.

    Parameters
    ----------
    finest : float
        The narrowest width, as a share of the samples' typical distance from their mean.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.features.GaussianKernels()([[0.0], [2.0]], {"centre": [[0]], "std": [[2]]}).round(2)
    array([[1.  ],
           [0.61]])
    """

    def _draw(self, X: Array, count: int, rng: np.random.Generator) -> Parameters:
        return {
            "centre": X[rng.integers(len(X), size=count)].astype(float),
            "std": self._lengths(X, count, rng) * X.shape[1] ** 0.5,
        }

    def _evaluate(self, prepared: Array, parameters: Parameters) -> Array:
        origin = prepared.mean(axis=0, dtype=float)  # keeps the expanded square from cancelling
        x, centres = prepared - origin, parameters["centre"] - origin
        weights = parameters["std"] ** -2
        squares = x**2 @ weights.T - 2 * x @ (weights * centres).T
        return np.exp(-np.clip(squares + np.sum(weights * centres**2, axis=1), 0, 400) / 2)


def _log_uniform(rng: np.random.Generator, low: float, high: float, count: int) -> Array:
    return low * (high / low) ** rng.random(count)
