"""What the penalised estimators share: choosing lam, and handing the fit to the solvers."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.arrays import Array, as_array
from .._core.checks import as_choice, is_on
from .._core.threads import using_workers
from ..losses import Loss, WithIntercept
from ..operators import Matrix
from ..penalties import L1, Penalty, Ridge
from ..solvers import Result, Selection
from ..solvers._internal import Folds, Problem, Search, choose, lam_grid, run

INPUT: dict[str, Any] = {"accept_sparse": ("csc", "csr"), "dtype": (np.float64, np.float32)}

_ENTRIES_AT_ONCE = 1 << 16
_POLISH_TOL, _POLISH_ITERATIONS = 1e-12, 10


class PenalisedModel(BaseEstimator):  # type: ignore[misc]
    penalty: Penalty | None
    lam: float | str | None
    lams: ArrayLike | None
    cv: Any
    fit_intercept: bool
    tol: float | None
    max_iter: int | None
    workers: int | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def get_metadata_routing(self) -> Any:
        """What `fit` asks of pipelines and searches, with `groups` if the splitter asks for them.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRequest
        """
        request = get_routing_for_object(super().get_metadata_routing())  # a copy
        wanted = get_routing_for_object(self.cv if hasattr(self.cv, "split") else None)
        if request.fit.requests.get("groups") is None:
            request.fit.add_request(
                param="groups", alias=wanted.split.requests.get("groups", False)
            )
        return request

    def _splits(self, X: Any, y: Array, groups: ArrayLike | None) -> Folds:
        if groups is None:
            return list(check_cv(self.cv).split(X, y))
        if not hasattr(self.cv, "split"):
            raise ValueError(
                f"groups needs a cv that uses them, such as GroupKFold(), not {self.cv}"
            )
        return list(self.cv.split(X, y, groups=groups))

    def _scores(self, X: Any) -> Array:
        check_is_fitted(self)
        refuse_masked(X=X)
        return validate_data(self, X, reset=False, **INPUT) @ self.coef_.T + self.intercept_

    def _fit(
        self, X: Any, loss: Loss, folds: Callable[[], Folds], sigma: float | None = None
    ) -> None:
        """Set the fitted attributes, with a row of `coef_` for each column of scores."""
        if not isinstance(self.penalty, Penalty | None):
            raise TypeError(
                f"penalty must be a Penalty, such as sparsesig.penalties.L1(1), "
                f"not {self.penalty!r}"
            )
        # A penalty caches what it computes, and scikit-learn wants parameters left untouched.
        penalty = L1(1.0) if self.penalty is None else copy.deepcopy(self.penalty)
        lam = "cv" if self.lam is None and self.penalty is None else self.lam
        if len(loss.shape) == 1 and _needs_columns(penalty, X.shape[1]):
            loss = _as_column(loss)
        origin = _distant_origin(X) if is_on(self.fit_intercept, "fit_intercept") else None
        X = X if origin is None else X - origin
        scale = np.ones(X.shape[1], X.dtype)
        # Given values of lam, and penalties that compare coefficients, are in the user's units.
        if isinstance(lam, str) and self.lams is None and _is_per_column(penalty, X, loss):
            X, scale = _standardised(X, loss, self.fit_intercept, unit_length=not penalty.convex)
        A = Matrix(X, n_tasks=loss.shape[1] if len(loss.shape) == 2 else None)
        loss, selection = WithIntercept(loss) if self.fit_intercept else loss, None
        with using_workers(self.workers):
            if isinstance(lam, str):
                method = as_choice(lam, "lam", ("cv", "aic", "bic"))
                splits = folds() if method == "cv" else 5
                selection = self._select(Problem(A, loss, penalty), method, splits, sigma)
                lam = selection.lam
            penalty = penalty if lam is None else penalty._with_lam(lam)
            result = self._solve(Problem(A, loss, penalty), selection.x if selection else None)
        self.coef_ = np.ascontiguousarray(result.x.reshape(X.shape[1], -1).T / scale)
        self.scale_ = scale
        self.intercept_ = np.zeros(len(self.coef_), result.x.dtype)
        if isinstance(loss, WithIntercept):
            self.intercept_[:] = loss.intercept(A._forward(result.x))
        if origin is not None:
            self.intercept_ -= self.coef_ @ origin
        self.lam_, self.selection_ = getattr(penalty, "lam", None), selection
        self.n_iter_, self.optimality_ = max(result.n_iter, 1), result.optimality

    def _select(
        self, problem: Problem, method: str, folds: Folds, sigma: float | None
    ) -> Selection:
        A, loss, lams = problem.A, problem.loss, self.lams
        n_lams, n_samples = 50 if loss._quadratic else 20, loss.shape[0]
        if (weights := loss._sample_weights()) is not None:
            weights = weights.reshape(n_samples, -1)[:, 0]
            n_samples = max(int(weights.sum()), int(np.count_nonzero(weights)))
        if lams is None and isinstance(problem.penalty, Ridge):  # which has no lam_max
            norms = A._column_norms()
            assert norms is not None
            top = 10 * problem.typical_curvature * float(norms @ norms) or 1.0
            lams = np.geomspace(top, 1e-7 * top, n_lams)
        # Under cross-validation, a weight of two counts as two samples.
        n_data = n_samples * A._n_tasks if method == "cv" else None
        grid = lam_grid(problem, lams, n_lams, None, n_data)
        search = Search(problem, grid, lams is None, self.tol, self.max_iter)
        search.may_stride, search.classifies = lams is None, not loss._quadratic
        return search.by(method, sigma, folds, np.random.default_rng(0))

    def _solve(self, problem: Problem, x0: Array | None) -> Result:
        method = choose(problem)
        result = run(method, problem, x0=x0, tol=self.tol, max_iter=self.max_iter)
        if self.tol is not None or self.max_iter is not None or problem.precision != np.float64:
            return result
        # The last digits are cheap, and make the coefficients independent of the route to them.
        polished = run(
            method, problem, x0=result.x, tol=_POLISH_TOL, max_iter=_POLISH_ITERATIONS, quiet=True
        )
        best = min(result, polished, key=lambda each: each.optimality)
        return replace(best, n_iter=result.n_iter + polished.n_iter)


def refuse_masked(**arrays: Any) -> None:
    """scikit-learn's validation would use the values under the mask."""
    for name, array in arrays.items():
        if isinstance(array, np.ma.MaskedArray) and np.ma.is_masked(array):
            raise ValueError(f"{name} has masked entries: impute them or leave their samples out")


def as_sample_weights(sample_weight: Any, count: int) -> Array | None:
    if sample_weight is None:
        return None
    given = np.full(count, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = as_array(given, "sample_weight", shape=(count,), real=True)
    if weights.min() < 0 or weights.max() == 0:
        raise ValueError("sample_weight must not be negative, and must not all be zero")
    return weights


def _distant_origin(X: Any) -> Array | None:
    """A point among the samples, if they lie so far from zero that products would lose digits."""
    if sparse.issparse(X):
        return None
    some = X[:: -(-len(X) // 50)]
    origin, spreads = some.mean(axis=0), np.ptp(some, axis=0)
    return origin if np.any((np.abs(origin) > 10 * spreads) & (spreads > 0)) else None


def _is_per_column(penalty: Penalty, X: Any, loss: Loss) -> bool:
    return penalty._terms((X.shape[1], *loss.shape[1:])) is None


def _standardised(X: Any, loss: Loss, centred: bool, *, unit_length: bool) -> tuple[Any, Array]:
    """X with columns of unit spread, and their divisors. A constant column becomes zero.

    The shapes of MCP and SCAD are defined against a curvature of 1, hence `unit_length`.
    """
    n_samples, n_features = X.shape
    weights = loss._sample_weights()
    weights = np.ones(n_samples) if weights is None else weights.reshape(n_samples, -1)[:, 0]
    shares = weights / (total := weights.sum(dtype=float))
    if sparse.issparse(X):
        X = sparse.csc_array(X, copy=True)
        X.sum_duplicates()
        columns, stored = np.repeat(np.arange(n_features), np.diff(X.indptr)), shares[X.indices]
        means = centred * np.bincount(columns, stored * X.data, n_features)
        of_zeros = 1 - np.bincount(columns, stored, n_features)
        variances = np.bincount(columns, stored * (X.data - means[columns]) ** 2, n_features)
        variances += np.where(of_zeros > shares[shares > 0].min() / 2, of_zeros, 0) * means**2
    else:
        parts = np.array_split(np.arange(n_samples), -(-X.size // _ENTRIES_AT_ONCE))
        first = centred * X[shares.argmax()].astype(float)
        means = first + centred * sum(shares[part] @ (X[part] - first) for part in parts)
        variances = np.asarray(sum(shares[part] @ (X[part] - means) ** 2 for part in parts))
    # What rounding leaves of a constant must not be blown up into a feature.
    varies = np.sqrt(variances) > 4 * np.finfo(X.dtype).eps * np.abs(means)
    scale = np.where(varies, np.sqrt(variances * (total if unit_length else 1)), 1).astype(X.dtype)
    if not sparse.issparse(X):
        return X * (varies / scale), scale
    X.data *= (varies / scale)[columns]
    return X, scale


def _needs_columns(penalty: Penalty, n_features: int) -> bool:
    """Whether the penalty is written for several tasks, so that one must be a column too."""

    def fits(*shape: int) -> bool:
        try:
            penalty._check_shape(shape)
        except ValueError:
            return False
        return True

    return not fits(n_features) and fits(n_features, 1)


def _as_column(loss: Loss) -> Loss:
    return type(loss)(loss.y[:, None], weights=loss._sample_weights())  # type: ignore[call-arg]
