"""The one driver: from a data term and a prior to the answer."""

import copy
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import priors
from .._core.arrays import Array
from .._core.checks import as_integer, as_nonnegative
from .._core.findings import report
from .._core.methods import Step, papers_of
from .._core.progress import progress_bar
from .._core.tasks import settle
from .._core.threads import as_one_team, begin_threads, worker_count
from .._core.vectors import norm
from ..operators import Identity
from ..priors import Prior
from ..priors._internal import methods_of, prior_steps
from ..solvers import Result
from ._convex import is_convex, minimise, penalty_weight
from ._data_term import DataTerm
from ._outliers import screened
from ._richardson_lucy import needs_gathering, richardson_lucy
from ._rounds import FIRST_LEVEL, WARM_LEVEL, Round, rounds
from ._sources import source_rounds
from ._start import from_half_size, has_wide_hole, smooth_fit
from ._uncertainty import EXACT, Uncertainty

_logger = logging.getLogger(__name__)

METHODS = methods_of()
_NEGLIGIBLE_NOISE = 1e-3  # relative to the data


@dataclass(frozen=True)
class Restoration:
    """A prior and its options, which stay the same for every block of an image."""

    prior: Prior
    lam: float | None = None
    reweightings: int = 0
    callback: Callable[[Result], object] | None = None
    progress: bool = False
    haste: float = 1.0  # of the rounds from a given start

    def __post_init__(self) -> None:
        if self.lam is not None:
            as_nonnegative(self.lam, "lam")
        as_integer(self.reweightings, "reweightings", at_least=0)
        if (self.lam is not None or self.reweightings) and not is_convex(self.prior):
            raise ValueError("lam and reweightings need method='tv' or method='wavelet'")
        if self.callback is not None and not callable(self.callback):
            raise TypeError(f"callback must be a function, not {type(self.callback).__name__}")

    def noise_for(self, noise: Uncertainty, y: Array) -> Uncertainty:
        """A given `lam` weighs against the squared error, even if the data is said to be exact."""
        if not self.lam or noise.offset.any() or noise.signal_dependent:
            return noise
        level = _NEGLIGIBLE_NOISE * float(np.nanstd(y, dtype=np.result_type(y, float)).real)
        return noise._replace(offset=np.asarray((level or 1) ** 2))

    @as_one_team()
    def screened_answer(self, term: DataTerm) -> tuple[DataTerm, Array]:
        """The term without its outliers, and the answer to that.

        As a rule there are none. So while an idle worker seeks them, the rounds go ahead.
        """
        is_plain = not (is_convex(self.prior) or self.progress or self.callback)
        if worker_count() == 1 or not is_plain:
            return (term := screened(term)), self(term)
        twin, found = copy.copy(term), list[DataTerm]()
        finish = begin_threads(lambda term: found.append(screened(term)), [twin])
        try:
            for latest in self._rounds(term, self.prior, None):  # noqa: B007
                if found and found[0] is not twin:
                    break
        finally:
            finish()
        if found[0] is not twin:
            return found[0], self(found[0])
        term.robust = twin.robust
        return term, term.answer(latest.estimate)

    def __call__(self, term: DataTerm, x0: Array | None = None) -> Array:
        """The answer, in the user's units as `x0` is."""
        term = screened(term)
        start = None if x0 is None else term.units.unknown(x0).astype(term.solver.dtype)
        if not is_convex(self.prior):
            return term.answer(self.estimate(term, start))
        pilot = self._pilot(term, start)
        if self.lam is None:
            lam = penalty_weight(term, self.prior, pilot)
            _logger.info("chose lam=%.6g", lam and lam / term.lam_ratio())
        else:
            lam = self.lam and self.lam * term.lam_ratio()
        observe = self.callback
        observer = observe and (lambda result: observe(replace(result, x=term.answer(result.x))))
        x = minimise(term, self.prior, lam, self.reweightings, pilot, observer, self.progress)
        return term.answer(x)

    def settled(self, terms: Iterable[DataTerm]) -> "Restoration":
        """With the plan's weight for a convex prior, from the terms of a few parts of the data.

        They are not read if the plan has it already, so make them only as they are asked for.
        """
        if self.lam is not None or not is_convex(self.prior):
            return self
        rests_on = "sigma", "strength", "method", "prior", "psf"
        return replace(self, lam=settle("lam", lambda: self._common_weight(terms), rests_on))

    def _common_weight(self, terms: Iterable[DataTerm]) -> float | None:
        weights = np.array(
            [
                penalty_weight(term, self.prior, self._pilot(term, None)) / term.lam_ratio()
                for term in map(screened, terms)
                if term.sigma
            ]
        )
        if not weights.size:
            return None
        # A weight goes with the pilot's mean squared slope to the power -1/4, and those means add.
        lam = float(weights.min() * np.mean((weights.min() / weights) ** 4) ** -0.25)
        report("lam", "the noise was weighed against the detail", f"lam={lam:.6g} is used", lam=lam)
        return lam

    def _pilot(self, term: DataTerm, start: Array | None) -> Array:
        return Restoration(priors.Frame()).estimate(term, start)

    def _rounds(self, term: DataTerm, prior: Prior, start: Array | None) -> Iterable[Round]:
        if isinstance(prior, priors.Points):
            return source_rounds(term, prior)
        if start is None and term.gaps and has_wide_hole(term.gaps.missing):
            stack = np.where(term.gaps.missing, np.nan, term.layout.to_channels(term.y))
            start = term.layout.from_channels(from_half_size(stack, _filled))
        if start is None and needs_gathering(term):
            start = richardson_lucy(term)
            if term.saturated is not None:
                return rounds(term, prior, start, FIRST_LEVEL)
            # A volume never settles, as the prior goes on wearing down what the blur hides. On
            # simulations, waiting gained up to 1 dB in pictures, and nothing on average in volumes.
            is_volume = term.layout.to_channels(start).ndim > 3
            return rounds(term, prior, start, WARM_LEVEL, waits=not is_volume)
        if start is None:
            return rounds(term, prior, smooth_fit(term, is_start=True), FIRST_LEVEL)
        return rounds(term, prior, start, WARM_LEVEL, haste=self.haste)

    @as_one_team()
    def estimate(self, term: DataTerm, start: Array | None = None) -> Array:
        """Where the rounds end, in the term's units."""
        run = self._rounds(term, self.prior, start)
        with progress_bar(self.progress, repr(self.prior).removesuffix("()"), 100, "%") as bar:
            for count, (estimate, movement, done) in enumerate(run, 1):
                bar.update(round(100 * done) - bar.n)
                if self.callback is not None:
                    errors = term.known * term.units.stretch * (term.A._forward(estimate) - term.y)
                    x, misfit = term.answer(estimate), 0.5 * norm(errors) ** 2
                    answer = self.callback(
                        Result(x, done == 1, count, misfit, movement, "movement")
                    )
                    if answer is True or answer is np.True_:
                        break
        return estimate


def restoration_steps(settings: Mapping[str, Any], source: object) -> Iterator[Step]:
    """For the methods section of a task, whose docstring cites the papers."""
    if settings["method"] in ("tv", "wavelet"):
        yield Step("It was reconstructed by penalised least squares, to a certified duality gap")
    else:
        yield Step("It was reconstructed by plug-and-play", papers_of(source, "Venkatakrishnan"))
    yield from prior_steps(settings, METHODS)
    if settings["outliers"] is not False:
        yield Step("Measurements that the fit could not explain were left out")


def _filled(stack: Array) -> Array:
    """By the default prior, which suits any scale and any units."""
    return Restoration(priors.LowRank())(DataTerm(Identity(stack.shape), stack, EXACT, 0))
