import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparsesig.penalties import L1


def test_closed_forms():
    v = np.array([3.0, -3.0, 0.5, -0.5])
    np.testing.assert_array_equal(L1(2).prox(v, 0.5), [2, -2, 0, 0])
    np.testing.assert_array_equal(L1(1, weights=[2, 1, 0, 1]).prox(v), [1, -2, 0.5, 0])
    np.testing.assert_array_equal(L1(1, nonnegative=True).prox(v), [2, 0, 0, 0])
    np.testing.assert_allclose(L1(1).prox([3 + 4j, 0, 0.1j]), [2.4 + 3.2j, 0, 0])
    assert L1(2, weights=[1, 3]).value([3 + 4j, -1]) == 16
    assert L1(1, nonnegative=True).value(v) == np.inf


@given(st.floats(-5, 5), st.floats(0.01, 4), st.booleans())
def test_prox_beats_every_point_of_a_grid(v, step, nonnegative):
    grid = np.linspace(0 if nonnegative else -6, 6, 1201)
    x = L1(0.7, nonnegative=nonnegative).prox([v], step)[0]
    best = np.min(0.5 * (grid - v) ** 2 + step * 0.7 * abs(grid))
    assert 0.5 * (x - v) ** 2 + step * 0.7 * abs(x) <= best + 1e-12


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: L1(-1), "lam"),
        (lambda: L1(np.nan), "lam.*NaN"),
        (lambda: L1([1, 2]), "lam"),
        (lambda: L1(1, weights=[-1]), "weights"),
        (lambda: L1(1, weights=[1, 2]).prox([1, 2, 3]), r"\(2,\).*\(3,\)"),
        (lambda: L1(1).prox([1], 0), "step"),
        (lambda: L1(1, nonnegative=True).prox([1j]), "real"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
