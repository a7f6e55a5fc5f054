import numpy as np
import pytest
from scipy import fft
from scipy.sparse.linalg import lsqr

from sparsesig import operators as ops


def test_algebra_matches_matrices(rng):
    a, b, c = rng.standard_normal((3, 5, 5))
    x = rng.standard_normal(5)
    A, B = ops.Matrix(a), ops.Matrix(b)
    combined = (np.float64(2) * A - B / 4) @ c + c @ (-A).H - (b - A)
    expected = (2 * a - b / 4) @ c - c @ a.T - (b - a)
    np.testing.assert_allclose(combined @ x, expected @ x)
    np.testing.assert_allclose(combined.H(x), expected.T @ x)
    assert A.H.H is A


def test_stacks_match_block_matrices(rng):
    a, b = rng.standard_normal((4, 3)), rng.standard_normal((4, 5))
    x = rng.standard_normal(8)
    wide = ops.HStack([a, b])
    np.testing.assert_allclose(wide(x), np.hstack([a, b]) @ x)
    np.testing.assert_allclose(ops.VStack([a.T, b.T])(x[:4]), np.vstack([a.T, b.T]) @ x[:4])
    np.testing.assert_array_equal(wide.split(x)[1], x[3:])
    np.testing.assert_array_equal(wide.join(wide.split(x)), x)


def test_scipy_solvers_take_our_operators(rng):
    A, x = ops.Blur((6, 7), [[0, 1], [1, 4]], boundary="zero"), rng.standard_normal((6, 7))
    found = lsqr(A.to_scipy(), A(x).ravel(), atol=1e-12, btol=1e-12)[0]
    np.testing.assert_allclose(found, x.ravel(), atol=1e-8)
    assert ops.Fourier(4).to_scipy().dtype == np.complex128


def test_transforms_match_scipy(rng):
    x = rng.standard_normal((5, 6, 7))
    np.testing.assert_allclose(ops.DCT(x.shape)(x), fft.dctn(x, norm="ortho"))
    np.testing.assert_allclose(ops.DCT(x.shape, type=4, axes=1)(x), fft.dct(x, 4, None, 1, "ortho"))
    np.testing.assert_allclose(ops.Fourier(x.shape)(x), np.fft.fftn(x, norm="ortho"))
    np.testing.assert_allclose(ops.Gradient(x.shape)(x)[1], np.diff(x, axis=1, append=x[:, -1:]))


def test_operators_share_nothing_with_their_arguments():
    values = np.ones(3)
    A = ops.Diagonal(values)
    values[:] = 5
    np.testing.assert_array_equal(A(values), values)
    assert not np.shares_memory(ops.Identity(3)(values), values)
    with pytest.raises(AttributeError, match="immutable"):
        A.in_shape = (4,)


def test_custom_tolerates_functions_that_work_in_place():
    def double(x):
        x *= 2
        return x

    x = np.ones(3)
    np.testing.assert_array_equal(ops.Custom(double, double, in_shape=3, out_shape=3)(x), [2, 2, 2])
    np.testing.assert_array_equal(x, [1, 1, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.DCT((4, 5))(np.ones((5, 4))), r"\(5, 4\).*\(4, 5\)"),
        (lambda: ops.DCT(4) @ ops.DCT(5), r"\(4,\).*\(5,\)"),
        (lambda: ops.DCT(4) + ops.DCT(5), r"\(4,\).*\(5,\)"),
        (lambda: ops.DCT(4) * ops.DCT(4), "use @"),
        (lambda: ops.DCT(2)([1, np.inf]), "infinite"),
        (lambda: ops.DCT(2)(["a", "b"]), "numbers"),
        (lambda: ops.DCT(4, type=3), "type"),
        (lambda: ops.DCT((4, 0)), "shape"),
        (lambda: ops.DCT((4, 4), axes=2), "axes"),
        (lambda: ops.DCT((4, 4), axes=(1, -1)), "axes"),
        (lambda: ops.Matrix(np.ones(3)), "two axes"),
        (lambda: ops.Matrix(np.ones((0, 3))), "empty"),
        (lambda: ops.Matrix([[np.nan]]), "NaN"),
        (lambda: ops.Diagonal([1, 2], shape=(2, 3)), r"\(2,\).*\(2, 3\)"),
        (lambda: ops.HStack([]), "empty"),
        (lambda: ops.HStack([ops.DCT(4), ops.DCT(5)]), "output shape"),
        (lambda: ops.Custom(np.diff, np.diff, in_shape=3, out_shape=3)([1, 2, 3]), "forward"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
