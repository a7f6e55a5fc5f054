"""All that is known about the measurements, as a weight for each."""

import copy
import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._core.arrays import Array, in_precision_of
from .._core.channels import Layout
from .._core.vectors import inner, squared_norm
from .._defects import met_abruptly, outlying
from ..operators import Fourier, Identity, Operator
from ..operators._internal import split_diagonal
from ..priors._internal import Gaps
from ._data_step import DataStep
from ._uncertainty import Uncertainty
from ._units import Units

_LEAST_VARIANCE = 1e-4  # relative to the mean; no measurement counts for more than this allows
_LEAST_SHOT_VARIANCE = 0.05  # the same for shot noise, whose mean is only estimated
_TRUSTED_SHARE = 0.8  # the few most exact measurements do not set the typical noise
_OUTLYING = 4.5  # in standard deviations; Gaussian noise gets there once in 150,000 samples
_SHARP = 0.6  # an image with this flatness is too sharp to tell outliers from detail by a residual
_SHARP_BLUR = 0.25  # so is a blur that passes this share of white noise, as a Gaussian of 0.6 px
_SAMPLE_SIZE = 1 << 15
_ZERO = np.zeros((), np.float32)


class Conditioning(NamedTuple):
    """Moments of the eigenvalues of ``A^H A``, each relative to the largest."""

    coverage: float  # their mean: for sampling, the share of the unknown that is measured
    flatness: float  # their self-weighted mean: 1 for sampling, and low for a blur


class DataTerm:
    """The weighted squared error of ``A x`` against `y`, in which NaN is missing.

    The weights are inverse variances, renewed from each new estimate. Iterated, that maximises the
    likelihood of photon counts, takes clipped values as bounds, and gives outliers a sparse term.

    The attributes are in `units` and in single precision, with any last factor of the operator
    moved into the weights. `sigma` is the noise at which a weight is 1, and `weights` is None if
    all are. `lower` is the bound on the unknown, if it has one. `outliers` marks those that were
    left out.
    """

    def __init__(
        self,
        A: Operator,
        y: Array,
        noise: Uncertainty,
        channel_axis: int | None = None,
        *,
        real: bool = False,
        nonnegative: bool = False,
    ) -> None:
        self._given = A, y, channel_axis, real, nonnegative
        self.smooth: Array | None = None  # the smooth fit, once it is known
        self.robust: Array | None = None  # and the robust one
        self.is_screened = False  # whether its residuals were searched for outliers
        factors, self.A = split_diagonal(A)
        self.known = ~np.isnan(y) & (measured := _measured(self.A)) & (factors != 0)
        if not self.known.any():
            raise ValueError("A is zero wherever y is known, so y says nothing about the unknown")
        y, factors = np.where(self.known, y, 0), in_precision_of(y, np.where(factors, factors, 1))
        bare = y / factors
        is_complex = self.A._adjoint(bare).dtype.kind == "c"
        self.layout = Layout(channel_axis, is_complex and not (real or nonnegative))
        dtype = np.dtype(np.complex64 if self.layout.is_complex else np.float32)
        self.solver = DataStep(self.A, dtype, is_complex and not self.layout.is_complex, measured)
        self._noise, self._parts = noise, 1 + (y.dtype.kind == "c")
        self.outliers = np.zeros_like(self.known)
        if noise.outliers is not False and self._parts == 1 and self._shows_outliers:
            self.outliers = self._evident(y)
            self.known &= ~self.outliers
        self.units = Units(self.A, bare, factors, self.known, noise, self.layout, self.gain)
        self.y = _single(self.known * self.units.measurements(bare))
        floor = (
            self.units.darkness(noise, bare) if np.all(noise.gain > 0) and self.sees_light else None
        )
        self._sides = _clipped(y, self.known, noise.limits)
        self.saturated = None  # where light was too bright for the detector, if anywhere
        if self._sides is not None and self._sides.max() > 0 and self._is_light(y):
            self.saturated = self._sides > 0
            floor = np.zeros_like(self.units.origin) if floor is None else floor
        self.is_light = self.saturated is not None or (nonnegative and self._is_light(y))
        if nonnegative:
            floor = np.maximum(0 if floor is None else floor, 0 * self.units.origin)
        self._floor = floor
        self.lower = None if floor is None else _single(self.units.unknown(floor))
        variances = noise.variance(y.real) + 3 / 8 * noise.gain**2
        self.mean_variance = float(self._sampled(variances).mean(dtype=float))
        self.sigma = math.sqrt(_typical(self._sampled(self._variances(y.real))))
        # Weights from the counts themselves would be biased, so those wait for an estimate.
        flat = self.units.users_data(np.zeros((), np.float32)).real
        self.weights = self._weights(self._variances(flat))

    @property
    def gain(self) -> float:
        return self.solver.gain

    @cached_property
    def conditioning(self) -> Conditioning:
        image = self.solver.normal(self.known)(probe := self.solver.probe()) / self.gain**2
        seen = inner(probe, image)
        flatness = min(squared_norm(image) / seen, 1.0) if seen else 0.0
        return Conditioning(seen / probe.size, flatness)

    @cached_property
    def gaps(self) -> Gaps | None:
        """If the unknown was measured sample by sample, and not everywhere."""
        if not isinstance(self.A, Identity) or self.known.all():
            return None
        missing = Layout(self.layout.channel_axis, False).to_channels(~self.known)
        return Gaps(np.concatenate([missing] * (1 + self.layout.is_complex)), self.sigma == 0)

    @property
    def seeks_outliers(self) -> bool:
        """In the residuals, that is. A sharp picture is fitted whatever it holds."""
        return self._noise.outliers is not False and not (self.makes_images and self._is_sharp)

    @property
    def _is_sharp(self) -> bool:
        if self.is_blur and (nearby := self.A._nearby_spectrum()):
            return bool(np.mean(nearby.values) > _SHARP_BLUR * self.gain**2)
        return self.conditioning.flatness > _SHARP

    def answer(self, x: Array) -> Array:
        """In the user's units and precision."""
        found = self.units.users_unknown(x)
        if self._floor is None:
            return found
        return np.where(x > self.lower, np.maximum(found, self._floor), self._floor)

    def lam_ratio(self) -> float:
        """A penalty's weight here, for a weight of 1 against the user's squared error."""
        return self.units.unit * self._parts * self.sigma**2 / self.mean_variance

    def without(self, held_out: Array) -> "DataTerm":
        """The same term, with some more measurements missing."""
        term = copy.copy(self)
        for cached in "gaps", "_sample":
            term.__dict__.pop(cached, None)
        term.known, term.solver = self.known & ~held_out, self.solver.restarted()
        term.smooth = term.robust = None
        term.weights = term.known * (np.float32(1) if self.weights is None else self.weights)
        return term

    def rebuilt_without(self, outliers: Array) -> "DataTerm":
        """A new term, on whose units these measurements have no bearing."""
        A, y, axis, real, nonnegative = self._given
        y = np.where(outliers := outliers | self.outliers, np.nan, y)
        term = DataTerm(A, y, self._noise, axis, real=real, nonnegative=nonnegative)
        term.outliers |= outliers
        return term

    def step(self, centre: Array, damping: float, slack: float = 0.0) -> Array:
        """Minimise the weighted squared error plus ``damping * gain^2 * |x - centre|^2``."""
        return centre + self.solver(self.y - self.A._forward(centre), self.weights, damping, slack)

    def precisions(self, fit: Array) -> Array:
        """Factors that give each error the noise `sigma`, if the truth is between y and `fit`."""
        if not self.sigma:
            return np.ones((), np.float32)
        means = (
            self.units.users_data((fit + self.y) / 2).real
            if self._noise.signal_dependent
            else _ZERO
        )
        return np.asarray(self.sigma / np.sqrt(self._variances(means)), np.float32)

    def weigh_by_data(self) -> None:
        """Take each measurement for its own mean, which is right for bright ones."""
        self.weights = self._weights(self._variances(self.units.users_data(self.y).real))

    def reweight(self, shrunk: Array, fitted: Array | None = None) -> None:
        """From an estimate that has no noise, and one that explains all that it can of the data.

        Without the second, real detail would pass for outliers, so none are sought.
        """
        seeks = fitted is not None and bool(self._noise.outliers)
        seeks = seeks and not (self.makes_images and self.conditioning.flatness > _SHARP)
        if not (self._noise.signal_dependent or self._sides is not None or seeks):
            return
        is_sampling = self.conditioning.flatness > _SHARP
        needs_shrunk = self._noise.signal_dependent or is_sampling or fitted is None
        expected = self.A._forward(shrunk) if needs_shrunk else self.y
        means = self.units.users_data(expected).real if self._noise.signal_dependent else _ZERO
        variances = self._variances(means)
        trust: Array = np.ones((), np.float32)
        if self._sides is not None or seeks:
            errors = (expected if fitted is None else self.A._forward(fitted)) - self.y
            if seeks:  # a sampling operator fits anything, outliers too
                trust = self._trust(expected - self.y if is_sampling else errors, variances)
            if self._sides is not None:  # a bound counts only while it is broken
                trust = np.where(self._sides, self._sides * errors <= 0, trust)
        self.weights = self._weights(variances, trust)

    def _trust(self, errors: Array, variances: Array) -> Array:
        """Reweighted L1 on the outliers: a squared error grows as its logarithm past a limit."""
        noise = self._parts * variances if self.sigma else np.ones(())
        squares = np.abs(errors) ** 2 / noise.astype(np.float32)
        if self.sigma and squares.max() <= _OUTLYING**2:
            return np.ones((), np.float32)
        usual = max(float(np.median(self._sampled(squares))) / 0.455, 1 if self.sigma else 1e-12)
        limit = _OUTLYING**2 * usual
        return (limit / np.maximum(squares, limit)) ** 2

    def _variances(self, means: Array) -> Array:
        """In our units, and of each real number, given means in the user's units."""
        least = _LEAST_SHOT_VARIANCE if self._noise.signal_dependent else _LEAST_VARIANCE
        # As in Anscombe's transform: where none are expected, one photon is still no surprise.
        variances = self._noise.variance(means) + 3 / 8 * self._noise.gain**2
        variances = np.maximum(variances, least * self.mean_variance)
        return variances / (self._parts * self.units.stretch.astype(float) ** 2)

    def _weights(self, variances: Array, trust: Array | float = 1.0) -> Array | None:
        if self.sigma and np.ptp(variances) > 1e-4 * np.max(variances):
            trust = trust * (self.sigma**2 / variances)
        if self.known.all() and np.all(trust == 1):
            return None
        return (self.known * trust).astype(np.float32, copy=False)

    @property
    def makes_images(self) -> bool:
        """Whether y is a picture of the unknown, in which neighbours are alike."""
        return len(self.A.in_shape) == len(self.A.out_shape) and self.sees_light

    @cached_property
    def sees_light(self) -> bool:
        """Whether a brighter unknown raises every measurement, as behind a lens or a mask."""
        response = self.A._forward(np.ones(self.A.in_shape, np.float32))
        return response.dtype.kind != "c" and bool(np.all(response > 0, where=self.known))

    @cached_property
    def is_blur(self) -> bool:
        """Whether y is such a picture, in which every point of the unknown is spread around it."""
        basis = (nearby := self.A._nearby_spectrum()) and nearby.basis
        space = set(range(len(self.A.out_shape))) - {self.layout.channel_axis}
        return isinstance(basis, Fourier) and space <= set(basis.axes) and self.makes_images

    def _is_light(self, y: Array) -> bool:
        """Whether the data is a blurred picture of something that is never negative."""
        margin = _OUTLYING * math.sqrt(np.max(self._noise.offset, initial=0))
        return self.is_blur and y.min() >= -margin

    @property
    def _shows_outliers(self) -> bool:
        """Not a sinogram, in which a bead leaves a row of them; nor a signal that may be spikes."""
        if not (self.makes_images and self._is_sharp):
            return self.is_blur
        axes = len(self.A.in_shape) - (self.layout.channel_axis is not None)
        return axes > 1 or bool(self._noise.outliers and isinstance(self.A, Identity))

    def _evident(self, y: Array) -> Array:
        """The outliers that a picture shows without any fit."""
        layout = Layout(self.layout.channel_axis, False)
        stack = layout.to_channels(np.where(self.known, y, np.nan))
        found = outlying(stack)
        if np.isfinite(ceiling := self._noise.limits[1]) and not self._is_sharp:
            found |= met_abruptly(stack, stack >= ceiling)  # saturated, and not by blurred light
        return layout.from_channels(found)

    def _sampled(self, values: Array) -> Array:
        """Some of those that belong to known measurements."""
        if values.size == 1:
            return values.ravel()
        return np.broadcast_to(values, self.known.shape).ravel().take(self._sample)

    @cached_property
    def _sample(self) -> Array:
        places = np.flatnonzero(self.known)
        return places[:: places.size // _SAMPLE_SIZE * 2 + 1].copy()


def _measured(A: Operator) -> Array:
    """Where the data depends on the unknown at all."""
    if isinstance(A, Identity):
        return np.ones((), bool)
    return A._forward(np.random.default_rng(0).standard_normal(A.in_shape, np.float32)) != 0


def _clipped(y: Array, known: Array, limits: tuple[float, float]) -> Array | None:
    """1 where the true value is at least the measured one, and -1 where it is at most that."""
    if not np.isfinite(limits).any():
        return None
    sides = known * ((y >= limits[1]).astype(np.int8) - (y <= limits[0]))
    return sides if sides.any() else None


def _typical(variances: Array) -> float:
    """The variance that would give as much information if all measurements had it."""
    if not variances.any():
        return 0.0
    capped = np.maximum(variances, np.quantile(variances, 1 - _TRUSTED_SHARE))
    return 1 / float(np.mean(1 / capped))


def _single(array: Array) -> Array:
    return np.ascontiguousarray(array, np.complex64 if array.dtype.kind == "c" else np.float32)
