"""Choosing lam from the data."""

import logging
import math
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..._core.arrays import Array
from ..._core.checks import RandomSource, as_choice, as_positive
from ..._core.progress import progress_bar
from ..._core.threads import using_workers
from ..._core.warnings import ModelWarning, warn
from ...losses import Loss
from ...operators._internal import OperatorLike
from ...penalties import Penalty
from .._framework.columns import knows_columns
from .._framework.problem import Problem
from .._methods import choose, run
from .._working_sets.active_set import coordinate_steps
from .._working_sets.gram_path import GramPath
from .curves import dip_between, has_turned, still_falls, strided
from .degrees_of_freedom import degrees_of_freedom
from .paths import exact_path, lam_grid, shared_gram, solutions
from .sampling import Fold, Folds, fold_masks, n_observations, noise_level, parts_per_value
from .validation import Validation

_log = logging.getLogger(__name__)
_METHODS = ("cv", "holdout", "aic", "cp", "bic", "sure", "discrepancy")
_MOST_COLUMNS_FOR_KNOTS = 500
_BISECTIONS = 12
_TOL_OF_FOLDS = 1e-4  # enough to rank the values of lam
_N_LAMS, _LAMS_AT_ONCE, _REFINEMENTS = 50, 5, 3
_MOST_EXTRA_DECADES = 4


@dataclass(frozen=True, eq=False)
class Selection:
    """A choice of lam, and the curve that it came from.

    Attributes
    ----------
    lam : float
        The chosen strength.
    x : ndarray
        The solution at `lam`, from all the data.
    method : str
        The rule that chose it.
    lams : ndarray
        The values tried, largest first.
    scores : ndarray
        The criterion at each. For "cv" and "holdout" it is the loss for each held-out sample; for
        "discrepancy", the squared residual over its expected value.
    score_errors : ndarray or None
        The standard error of each score over the folds, for "cv".
    sigma : float or None
        The noise level that was given or estimated, if the method uses one.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> L1, grid = ss.penalties.L1(1), [2.0, 1.0]
    >>> choice = ss.solvers.choose_lam(np.eye(2), [5.0, 0.5], L1, method="cp", sigma=1, lams=grid)
    >>> choice.lam, choice.scores
    (1.0, array([4.25, 1.25]))
    """

    lam: float
    x: Array = field(repr=False)
    method: str
    lams: Array = field(repr=False)
    scores: Array = field(repr=False)
    score_errors: Array | None = field(default=None, repr=False)
    sigma: float | None = None


def choose_lam(
    A: OperatorLike,
    y: ArrayLike | Loss,
    penalty: Penalty,
    *,
    method: str = "cv",
    sigma: float | None = None,
    cv: Folds = 5,
    lams: ArrayLike | None = None,
    n_lams: int = _N_LAMS,
    lam_min: float | None = None,
    rng: RandomSource = 0,
    real: bool = False,
    tol: float | None = None,
    max_iter: int | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Selection:
    """Choose the penalty's lam, and solve there.

    Parameters
    ----------
    A, y, penalty, lams, n_lams, lam_min, real, tol, max_iter, workers, progress
        As for `grid_path`. Without `lams` and `lam_min`, the search stops once its score has
        turned or levelled off, validation goes on down while its loss falls, and the information
        criteria of a small lasso use its exact knots. With the default `n_lams` too, validation
        takes long steps and then refines the best. Folds stop at a gap of 1e-4 by default.
    method : {"cv", "holdout", "aic", "cp", "bic", "sure", "discrepancy"}
        "holdout" is cross-validation on the first fold alone. "aic" and "bic" need least squares
        or a likelihood; "cp", "sure" and "discrepancy" need least squares.
    sigma : float, optional
        The noise level. By default it comes from the residual of an unpenalised fit if `A` is a
        tall matrix, and otherwise from that of the fit that generalised cross-validation chooses.
    cv : int, list of index arrays, or list of pairs of them
        The number of random folds, the samples that each fold holds out, or (training, held-out)
        pairs as scikit-learn's splitters give. A sample is a row of a multi-task problem, and
        otherwise an entry of y. Training scales lam by its share of the samples' weight.
    rng : int or numpy.random.Generator
        The source of folds and probes.

    Returns
    -------
    Selection

    References
    ----------
    Friedman, Hastie and Tibshirani, "Regularization paths for generalized linear models via
    coordinate descent", Journal of Statistical Software 33(1), 2010.

    Zou, Hastie and Tibshirani, "On the 'degrees of freedom' of the lasso", Annals of Statistics
    35(5), 2007.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> rng = np.random.default_rng(0)
    >>> A = rng.standard_normal((200, 8))
    >>> y = 3 * A[:, 2] + rng.standard_normal(200)
    >>> np.flatnonzero(ss.solvers.choose_lam(A, y, ss.penalties.L1(1), method="bic").x)
    array([2])
    """
    method = as_choice(method, "method", _METHODS)
    with using_workers(workers), progress_bar(progress, "choose_lam", None, "fit") as bar:
        problem = Problem(A, y, penalty, real=real)
        grid = lam_grid(problem, lams, n_lams, lam_min)
        search = Search(problem, grid, lams is None and lam_min is None, tol, max_iter, bar.update)
        search.may_stride = search.any_lams and n_lams == _N_LAMS
        return search.by(method, sigma, cv, np.random.default_rng(rng))


@dataclass
class Search:
    """The choice of lam for one problem, by any of the methods of `choose_lam`."""

    problem: Problem
    lams: Array
    any_lams: bool  # the user left the grid open, so it may be lengthened or replaced
    tol: float | None
    max_iter: int | None
    on_fit: Callable[[], object] = lambda: None
    whole: GramPath | None = None
    may_stride: bool = False  # validation may skip most of the grid
    classifies: bool = False

    def by(
        self, method: str, sigma: float | None, cv: Folds, rng: np.random.Generator
    ) -> Selection:
        problem, sigma = self.problem, None if sigma is None else as_positive(sigma, "sigma")
        if method in ("cv", "holdout"):
            selection = self.by_validation(method, fold_masks(problem, cv, rng))
        elif problem.loss._likelihood and method in ("aic", "bic"):
            selection = self.by_information(method, None, int(rng.integers(2**32)))
        elif method in ("sure", "cp") and problem.penalty._jumps:
            raise ValueError(f"{method} is biased for {problem.penalty}, whose fit jumps: use 'cv'")
        else:
            seed = int(rng.integers(2**32))
            sigma = noise_level(problem, sigma, method) or self._noise_of_best_fit(method, seed)
            if method == "discrepancy":
                selection = self.by_discrepancy(sigma)
            else:
                selection = self.by_information(method, sigma, seed)
        _log.info("%s chose lam=%g", method, selection.lam)
        return selection

    def fits(
        self, problem: Problem, lams: Collection[float], x0: Array | None = None
    ) -> Iterator[Array]:
        for x in solutions(problem, lams, self.tol, self.max_iter, x0, self.whole):
            self.on_fit()
            yield x

    def by_validation(self, method: str, folds: list[Fold]) -> Selection:
        problem = self.problem
        self.whole = shared_gram(problem, self.lams, self.max_iter)
        ranking = replace(self, tol=_TOL_OF_FOLDS) if self.tol is None else self
        validation = Validation(problem, folds[:1] if method == "holdout" else folds, ranking.fits)
        # Without convexity the answer depends on the way to it; and with a Gram matrix, short
        # steps cost no more than long ones.
        strides = self.may_stride and problem.penalty.convex and not GramPath.suits(problem)
        grid = strided(self.lams) if strides else self.lams
        lams, curves = self._descent(validation, grid, 1 if strides else _LAMS_AT_ONCE)
        for _ in range(_REFINEMENTS if strides else 0):
            if (lam := dip_between(lams, curves.mean(axis=0))) is None:
                break
            ((_, curve),), place = validation.walk(np.array([lam]), 1), int(np.sum(lams > lam))
            lams, curves = np.insert(lams, place, lam), np.insert(curves, [place], curve, axis=1)
        scores = np.mean(curves, axis=0)
        with np.errstate(invalid="ignore"):  # a Poisson score can be infinite
            errors = (
                np.std(curves, axis=0, ddof=1) / len(curves) ** 0.5 if len(curves) > 1 else None
            )
        best = int(scores.argmin())
        *_, x = self.fits(problem, lams[best if problem.penalty.convex else 0 : best + 1])
        return Selection(float(lams[best]), x, method, lams, scores, errors)

    def _descent(self, validation: Validation, grid: Array, step: int) -> tuple[Array, Array]:
        """Go down the grid, and beyond it if it is open, until there is no more to gain."""
        blocks, lams = list[Array](), np.zeros(0)
        step = step if self.any_lams and self.whole is None else len(grid)
        for _ in range(_MOST_EXTRA_DECADES + 1):
            for done, block in validation.walk(grid, step):
                lams, curves = np.append(lams, done), np.hstack(blocks := [*blocks, block])
                if self._has_turned(lams, curves.mean(axis=0)):
                    return lams, curves
                if self.any_lams and self.classifies and validation.separates():
                    return lams, curves
            if not (self.any_lams and still_falls(lams, curves.mean(axis=0))):
                return lams, curves
            count = math.ceil(1 / math.log10(lams[-2] / lams[-1]) - 1e-9)
            grid = lams[-1] * np.geomspace(1, 0.1, count + 1)[1:]
        warn(f"the held-out loss still falls at lam={lams[-1]:.3g}: give lower lams", ModelWarning)
        return lams, curves

    def _has_turned(self, lams: ArrayLike, scores: ArrayLike) -> bool:
        return self.any_lams and has_turned(np.asarray(lams), np.asarray(scores), self._unevenness)

    @cached_property
    def _unevenness(self) -> float:
        """How much later than the longest column the short ones can enter."""
        steps = coordinate_steps(self.problem)
        return math.sqrt(np.quantile(steps, 0.95, method="higher") / steps.min())

    def _with_freedom(
        self, lams: Array, fits: Iterable[Array], seed: int
    ) -> Iterator[tuple[float, Array, float, float]]:
        """Each lam and its fit, with twice the loss and the degrees of freedom."""
        problem = self.problem

        def solve(perturbed: Problem, x0: Array) -> Array:
            return run(choose(perturbed), perturbed, x0=x0, tol=self.tol, max_iter=self.max_iter).x

        for lam, x in zip(lams, fits, strict=True):
            here = problem.with_penalty(problem.penalty._with_lam(lam))
            freedom = degrees_of_freedom(here, x, solve, seed)
            yield float(lam), x, 2 * problem.loss._value(problem.A._forward(x)), freedom

    def _noise_of_best_fit(self, method: str, seed: int) -> float:
        """``RSS / (n - df)`` where generalised cross-validation is least, with n / 2 to spare."""
        problem, count = self.problem, n_observations(self.problem)
        lams, scores, variances = [], [], []
        grid = self.lams[:0] if problem.penalty._jumps else self.lams  # df is biased by jumps
        for lam, _, squares, freedom in self._with_freedom(grid, self.fits(problem, grid), seed):
            if freedom > count / 2:
                break
            lams.append(lam)
            variances.append(squares / (count - freedom))
            scores.append(variances[-1] / (count - freedom))
            if self._has_turned(lams, scores):
                break
        if not (scores and (variance := variances[int(np.argmin(scores))]) > 0):
            raise ValueError(f"give sigma for {method!r}: no fit leaves noise to estimate it from")
        return math.sqrt(parts_per_value(problem) * variance)

    def by_information(self, method: str, sigma: float | None, seed: int) -> Selection:
        problem = self.problem
        small = math.prod(problem.A.in_shape) <= _MOST_COLUMNS_FOR_KNOTS
        path = exact_path(problem) if self.any_lams and small and knows_columns(problem.A) else None
        lams = self.lams if path is None else path.lams
        fits = self.fits(problem, lams) if path is None else path.coefs
        count, totals, best = n_observations(problem), [], None
        variance = 1.0 if sigma is None else sigma**2 / parts_per_value(problem)
        for lam, x, deviance, freedom in self._with_freedom(lams, fits, seed):
            totals.append(
                deviance / variance + (math.log(count) if method == "bic" else 2) * freedom
            )
            if best is None or totals[-1] < best[0]:
                best = totals[-1], lam, x
            # These curves are smooth, and even a slight fall is real.
            if (
                path is None
                and totals[-1] > best[0]
                and self._has_turned(lams[: len(totals)], totals)
            ):
                break
        assert best is not None
        scores = np.array(totals) - count * (method in ("cp", "sure"))
        scores *= variance if method == "sure" else 1
        return Selection(best[1], best[2], method, lams[: len(totals)], scores, sigma=sigma)

    def by_discrepancy(self, sigma: float) -> Selection:
        """The largest lam whose residual is no larger than the noise."""
        problem, scores = self.problem, {}
        expected = n_observations(problem) / parts_per_value(problem) * sigma**2
        low, high = 0.0, None

        def fits_the_data(lam: float, x: Array) -> bool:
            scores[lam] = 2 * problem.loss._value(problem.A._forward(x)) / expected
            return scores[lam] <= 1

        for low, x in zip(self.lams, self.fits(problem, self.lams), strict=True):
            if fits_the_data(low, x):
                break
            high = low
        else:
            raise ValueError(
                f"no lam down to {low:g} fits within sigma={sigma:g}: lower lam_min or lams"
            )
        for _ in range(0 if high is None else _BISECTIONS):
            assert high is not None
            (trial,) = self.fits(problem, [middle := (low + high) / 2], x)
            low, high, x = (
                (middle, high, trial) if fits_the_data(middle, trial) else (low, middle, x)
            )
        lams = sorted(scores, reverse=True)
        curve = np.array([scores[lam] for lam in lams])
        return Selection(float(low), x, "discrepancy", np.array(lams), curve, sigma=sigma)
