"""Stepwise and best-subset selection, against brute force."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import check_estimator

from sparsesig.estimators import BestSubsetRegressor, StepwiseRegressor

ESTIMATORS = [StepwiseRegressor(), StepwiseRegressor(method="backward"), BestSubsetRegressor()]


def correlated(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((25, 7)) @ rng.standard_normal((7, 7)) + 5
    return X, X @ rng.standard_normal(7) + 3 * rng.standard_normal(25)


def squares(X, y, subset):
    columns = np.column_stack([np.ones(len(y)), X[:, list(subset)]])
    return np.sum((y - columns @ np.linalg.lstsq(columns, y)[0]) ** 2)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_scikit_learns_checks(estimator):
    check_estimator(estimator, on_skip=None)


@given(st.integers(0, 10**6), st.integers(0, 7), st.integers(-8, 8))
def test_branch_and_bound_is_brute_force(seed, size, exponent):
    X, y = correlated(seed)
    subsets = [s for k in range(8) for s in itertools.combinations(range(7), k)]
    fits = {subset: 25 * np.log(squares(X, y, subset)) for subset in subsets}
    for rule, best in {
        size: min((s for s in subsets if len(s) <= size), key=fits.get),
        "aic": min(subsets, key=lambda s: fits[s] + 2 * len(s)),
        "bic": min(subsets, key=lambda s: fits[s] + np.log(25) * len(s)),
    }.items():
        model = BestSubsetRegressor(rule).fit(X * 10.0**exponent, y)
        assert tuple(np.flatnonzero(model.support_)) == best


@given(st.integers(0, 10**6))
def test_each_step_is_the_best_one(seed):
    X, y = correlated(seed)
    up, down = set(), set(range(7))
    for _ in range(3):
        up = min((up | {j} for j in range(7)), key=lambda s: squares(X, y, s))
        down = min((down - {j} for j in down), key=lambda s: squares(X, y, s))
    for method, subset in ("forward", up), ("backward", down):
        model = StepwiseRegressor(len(subset), method=method).fit(X, y)
        assert set(np.flatnonzero(model.support_)) == subset
        assert np.sum((model.predict(X) - y) ** 2) == pytest.approx(squares(X, y, subset))


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_duplicate_and_constant_columns_are_left_out(estimator):
    X, _ = correlated(0)
    X, y = np.column_stack([X, X[:, 1], np.full(25, 0.1)]), X[:, 1] - 2 * X[:, 4] + 1
    assert estimator.fit(X, y).support_.sum() == 2
    np.testing.assert_allclose(estimator.predict(X), y)


@pytest.mark.parametrize(
    ("estimator", "shape", "message"),
    [
        (BestSubsetRegressor(), (100, 41), "at most 40"),
        (StepwiseRegressor(method="backward"), (5, 9), "more samples"),
        (StepwiseRegressor("cv"), (9, 5), "n_nonzero"),
    ],
)
def test_bad_input_is_named(estimator, shape, message, rng):
    with pytest.raises(ValueError, match=message):
        estimator.fit(rng.random(shape), rng.random(shape[0]))


def test_of_many_features_none_is_kept_for_fitting_the_noise(rng):
    X = rng.standard_normal((100, 1000))
    y = X[:, :8] @ rng.uniform(1, 2, 8) + rng.standard_normal(100)
    assert np.flatnonzero(StepwiseRegressor().fit(X, y).support_).tolist() == [*range(8)]
