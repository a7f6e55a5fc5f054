"""The classical baselines: least squares on a subset of the features."""

import math
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.arrays import Array
from .._core.checks import as_choice, as_integer, is_on
from .._core.threads import single_threaded_blas
from ._penalised import refuse_masked
from ._subset_search import Score, backward, branch_and_bound, forward

_MOST_FEATURES = 40
_EXACT_FIT = 1e-12  # a smaller share of the variance is left to rounding


class _SubsetRegressor(RegressorMixin, BaseEstimator, ABC):  # type: ignore[misc]
    n_nonzero: int | str
    fit_intercept: bool

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Choose columns of dense `X`, and fit `y` to them by least squares.

        Parameters
        ----------
        X : 2-D array
            A row for each sample.
        y : 1-D array
            A target for each sample.

        Returns
        -------
        self
        """
        refuse_masked(X=X, y=y)
        data, targets = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        (columns, means, lengths), (target, mean, length) = (
            _standardised(array, self.fit_intercept) for array in (data, targets.astype(float))
        )
        n_spare = len(target) - is_on(self.fit_intercept, "fit_intercept")
        with single_threaded_blas():
            chosen = self._search(columns, target, self._score(*data.shape), n_spare)
        self.coef_ = np.zeros(len(lengths))
        self.coef_[chosen] = np.linalg.lstsq(columns[:, chosen], target)[0]
        self.coef_ *= length / lengths
        self.intercept_, self.support_ = float(mean - means @ self.coef_), self.coef_ != 0
        return self

    def predict(self, X: ArrayLike) -> Array:
        """The predicted targets.

        Parameters
        ----------
        X : 2-D array
            A row for each sample.

        Returns
        -------
        ndarray
        """
        check_is_fitted(self)
        refuse_masked(X=X)
        return validate_data(self, X, reset=False) @ self.coef_ + self.intercept_

    @abstractmethod
    def _search(self, X: Array, y: Array, score: Score, n_spare: int) -> Array:
        """The indices of the columns to keep."""

    def _score(self, n_samples: int, n_features: int) -> Score:
        if isinstance(self.n_nonzero, str):
            criterion = as_choice(self.n_nonzero, "n_nonzero", ("aic", "bic"))
            price, most = 2.0 if criterion == "aic" else math.log(n_samples), math.inf
            if criterion == "bic" and n_features >= n_samples:
                price += 2 * math.log(n_features)  # of so many, some always fit the noise
        else:  # the tiny price keeps out columns that explain nothing
            price, most = 1e-10 * n_samples, as_integer(self.n_nonzero, "n_nonzero", at_least=0)

        def score(squares: Any, sizes: Any) -> Any:
            fit = n_samples * np.log(np.maximum(squares, _EXACT_FIT))
            return np.where(sizes <= most, fit + price * sizes, np.inf)

        return score


class StepwiseRegressor(_SubsetRegressor):
    """Least squares on features that are added, or dropped, one at a time.

    Parameters
    ----------
    n_nonzero : int or {"aic", "bic"}
        The most features to keep. Or stop at the first step that would raise
        ``n log(RSS) + price * size``, where the price is 2 or ``log(n)``. With p features and no
        more samples than that, "bic" is the extended BIC, whose price is ``log(n) + 2 log(p)``,
        and its lowest value along the whole path decides.
    method : {"forward", "backward"}
        "backward" starts from all features, and so needs more samples than features. Without them,
        a criterion takes "forward" to at most half as many features as samples.
    fit_intercept : bool
        Fit a constant too, which does not count as a feature.

    Attributes
    ----------
    coef_ : ndarray
        An entry for each feature.
    intercept_ : float
        Zero without `fit_intercept`.
    support_ : ndarray of bool
        Which features are in use.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> X = np.random.default_rng(0).standard_normal((30, 100))
    >>> np.flatnonzero(ss.estimators.StepwiseRegressor().fit(X, X[:, 7] - X[:, 42]).support_)
    array([ 7, 42])
    """

    def __init__(
        self, n_nonzero: int | str = "bic", *, method: str = "forward", fit_intercept: bool = True
    ) -> None:
        self.n_nonzero, self.method, self.fit_intercept = n_nonzero, method, fit_intercept

    def _search(self, X: Array, y: Array, score: Score, n_spare: int) -> Array:
        if as_choice(self.method, "method", ("forward", "backward")) == "backward":
            _require_tall(X, n_spare, "backward selection")
            return backward(X, y, score)
        # The criteria fall without bound as the fit nears interpolation.
        capped = isinstance(self.n_nonzero, str) and X.shape[1] >= n_spare
        # Under the extended BIC, a true feature may not pay until the others are in.
        extended = self.n_nonzero == "bic" and X.shape[1] >= len(X)
        return forward(X, y, score, n_spare // 2 if capped else X.shape[1], whole_path=extended)


class BestSubsetRegressor(_SubsetRegressor):
    """Least squares on the best of all subsets of up to 40 features, by branch and bound.

    It needs more samples than features. The time grows exponentially with the number of features
    whose worth is in doubt.

    Parameters
    ----------
    n_nonzero : int or {"aic", "bic"}
        The most features to keep. Or minimise ``n log(RSS) + price * size``, where the price is 2
        or ``log(n)``.
    fit_intercept : bool
        Fit a constant too, which does not count as a feature.

    Attributes
    ----------
    coef_ : ndarray
        An entry for each feature.
    intercept_ : float
        Zero without `fit_intercept`.
    support_ : ndarray of bool
        Which features are in use.

    References
    ----------
    Furnival and Wilson, "Regressions by leaps and bounds", Technometrics 16(4), 1974.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> X = np.random.default_rng(0).standard_normal((50, 20))
    >>> np.flatnonzero(ss.estimators.BestSubsetRegressor(2).fit(X, X[:, 7] - X[:, 12]).support_)
    array([ 7, 12])
    """

    def __init__(self, n_nonzero: int | str = "bic", *, fit_intercept: bool = True) -> None:
        self.n_nonzero, self.fit_intercept = n_nonzero, fit_intercept

    def _search(self, X: Array, y: Array, score: Score, n_spare: int) -> Array:
        if X.shape[1] > _MOST_FEATURES:
            raise ValueError(
                f"X has {X.shape[1]} features, but best-subset selection takes at most "
                f"{_MOST_FEATURES}: use StepwiseRegressor or SparseRegressor"
            )
        _require_tall(X, n_spare, "best-subset selection")
        return branch_and_bound(X, y, score)


def _standardised(array: Array, centre: bool) -> tuple[Array, Array, Array]:
    """Columns of unit length or none, and the means and lengths that were taken out."""
    # Measuring from the first row makes a constant column vanish exactly.
    means = array[0] + (array - array[0]).mean(axis=0) if centre else 0 * array[0]
    lengths = np.linalg.norm(array - means, axis=0)
    lengths = np.where(lengths > 0, lengths, 1)
    return (array - means) / lengths, means, lengths


def _require_tall(X: Array, n_spare: int, what: str) -> None:
    if X.shape[1] >= n_spare:
        raise ValueError(
            f"{what} needs more samples than coefficients, but X has n_samples={len(X)} and "
            f"n_features={X.shape[1]}: use forward selection or SparseRegressor"
        )
