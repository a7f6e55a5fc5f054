"""Total variation and wavelet L1, with a weight from the noise and a certificate."""

import logging
import math
from typing import NamedTuple

from .._core.arrays import Array, Shape
from .._core.vectors import norm
from ..losses import Poisson
from ..operators import Gradient
from ..penalties import L1, TV, Analysis, Penalty
from ..solvers import basis_pursuit, solve
from ..solvers._internal import inverse_magnitudes
from ._data_term import DataTerm
from ._priors import level_weights, wavelet_frame

_logger = logging.getLogger(__name__)

_TOLERANCE = 1e-3  # images do not visibly change below this gap
_LEVEL_RATIO = 0.35
_REWEIGHTED_BOOST = 1.5  # the weights are all below 1


class Convex(NamedTuple):
    method: str
    channel_axis: int | None
    nonnegative: bool
    reweightings: int

    def weight(self, term: DataTerm, pilot: Array, sigma: float) -> float:
        """The weight that was best for photographs, over blurs, sampling rates and noise levels.

        It grows with the noise, a little faster than in proportion, and falls with the size of the
        gradients of a `pilot` estimate.
        """
        axes = [axis for axis in range(pilot.ndim) if axis != self.channel_axis]
        slope = norm(Gradient(pilot.shape, axes=axes)._forward(pilot)) / math.sqrt(pilot.size)
        noise = sigma / term.gain
        lam = (0.24 + 0.28 * term.conditioning.coverage) * sigma * term.gain
        lam *= math.sqrt(noise / max(slope, 0.01 * noise)) if sigma else 0
        if self.method == "tv" and self.channel_axis is not None:  # one norm spans all channels
            lam *= math.sqrt(pilot.shape[self.channel_axis])
        return lam / sigma**2 if term.counts else lam

    def solve(self, term: DataTerm, lam: float, start: Array, progress: bool) -> Array:
        """A `lam` of zero asks for an exact fit."""
        real, penalty = not term.is_complex, self._penalty(term.A.in_shape, lam or 1)
        if lam == 0:
            result = basis_pursuit(
                term.A,
                term.y,
                penalty=penalty,
                reweightings=self.reweightings,
                x0=start,
                real=real,
                tol=_TOLERANCE,
                progress=progress,
            )
        else:
            loss = Poisson(term.y) if term.counts else term.y
            boosted = self._penalty(term.A.in_shape, _REWEIGHTED_BOOST * lam)
            for remaining in reversed(range(1 + self.reweightings)):
                result = solve(
                    term.A, loss, penalty, x0=start, real=real, tol=_TOLERANCE, progress=progress
                )
                start = result.x
                if remaining:
                    penalty = boosted._reweighted(start, inverse_magnitudes) or penalty
        _logger.info(
            "%s reached a relative %s of %.1e", self.method, result.criterion, result.optimality
        )
        return result.x

    def _penalty(self, shape: Shape, lam: float) -> Penalty:
        if self.method == "tv":
            return TV(lam, channel_axis=self.channel_axis, nonnegative=self.nonnegative)
        frame = wavelet_frame(shape, self.channel_axis)
        weights = level_weights(frame, _LEVEL_RATIO if len(frame.axes) > 1 else 0.5)
        return Analysis(L1(lam, weights=weights), frame, nonnegative=self.nonnegative)
