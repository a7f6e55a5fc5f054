import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import sparsesig as ss
from sparsesig.operators import ConvDictionary
from sparsesig.operators._conv import bank as bank_module
from sparsesig.operators._conv import dictionary as dictionary_module
from sparsesig.operators._conv.fft import Transform
from sparsesig.solvers import _methods

CASES = [((40,), (2, 6)), ((13, 9), (3, 4, 5)), ((5, 6, 7), (2, 3, 2, 4)), ((4, 3), (1, 4, 3))]


def dense(A):
    units = np.eye(np.prod(A.in_shape)).reshape(-1, *A.in_shape)
    return np.array([convolved(unit, A.atoms).ravel() for unit in units]).T


def convolved(maps, atoms):
    return sum(ndimage.convolve(x, a, mode="constant") for x, a in zip(maps, atoms, strict=True))


@pytest.mark.parametrize(("shape", "size"), CASES)
def test_it_conforms(shape, size, rng):
    ss.testing.check_operator(ConvDictionary(shape, rng.normal(size=size)))


@pytest.mark.parametrize("phase", [0, 1j])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_channels_share_activations_and_atoms_may_be_complex(axis, phase, rng):
    size = (2, 3, 4, 2)
    atoms = rng.normal(size=size) + phase * rng.normal(size=size)
    shape = [7, 9, 6]
    shape[axis] = size[1:][axis]
    ss.testing.check_operator(A := ConvDictionary(shape, atoms, channel_axis=axis))
    x = rng.normal(size=A.in_shape) + 1j * rng.normal(size=A.in_shape)
    channels = np.moveaxis(atoms, axis % 3 + 1, 0)
    expected = np.stack([convolved(x, channel) for channel in channels], axis)
    np.testing.assert_allclose(A(x), expected, atol=1e-12)
    penalty = ss.penalties.L1(0.5 * np.abs(A.H(expected)).max())
    results = [run(A, expected.real, penalty) for run in (ss.solve, ss.solvers.fista)]
    assert results[0].objective == pytest.approx(results[1].objective, rel=1e-5)


def test_atoms_need_the_channels_of_the_image():
    with pytest.raises(ValueError, match="2 channels, but the image has 3"):
        ConvDictionary((3, 20), np.ones((1, 2, 5)), channel_axis=0)


@pytest.mark.parametrize("power", [6, 7, 8, 9, 13])
def test_the_transform_agrees_with_numpy(power, rng):
    a, b = rng.normal(size=(2, 2, 2**power))
    expected = np.fft.ifft((a[0] + 1j * a[1]) * (b[0] - 1j * b[1]), norm="forward")
    found = Transform(2**power, a.dtype).of_product(a, b)
    np.testing.assert_allclose(found, [expected.real, expected.imag], atol=1e-11)


@pytest.mark.parametrize("density", [1, 0.002])
@pytest.mark.parametrize(
    ("shape", "size"), [((40001,), (1, 8)), ((230, 410), (3, 5, 4)), ((50, 9, 40), (2, 3, 2, 4))]
)
def test_blocks_and_stamps_agree_with_scipy(shape, size, density, rng):
    A, y = ConvDictionary(shape, rng.normal(size=size)), rng.normal(size=shape)
    x = rng.normal(size=A.in_shape) * (rng.random(A.in_shape) < density)
    np.testing.assert_allclose(A(x), convolved(x, A.atoms), atol=1e-11)
    expected = [ndimage.correlate(y, atom, mode="constant") for atom in A.atoms]
    np.testing.assert_allclose(A.H(y), expected, atol=1e-11)


@given(st.integers(1, 6), st.integers(1, 6), st.integers(0, 4), st.booleans())
def test_gram_entries_are_exact_at_every_border(height, width, spare, tabled):
    rng = np.random.default_rng(0)
    atoms = rng.normal(size=(2, height, width)) * (rng.random((2, height, width)) < 0.7)
    A = ConvDictionary((height + spare, width + 3), atoms)
    matrix = dense(A)
    order = rng.permutation(matrix.shape[1])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bank_module, "_LARGEST_TABLE", 10**6 * tabled)
        gram = A._gram(order).toarray()
    np.testing.assert_allclose(gram, matrix[:, order].T @ matrix[:, order], atol=1e-12)


@pytest.mark.parametrize("count", [5, 351])
def test_a_restriction_is_those_columns(count, rng):
    A = ConvDictionary((13, 9), rng.normal(size=(3, 8, 9)))
    indices, x = rng.permutation(351)[:count], rng.normal(size=count)
    ss.testing.check_operator(part := A._restricted(indices))
    np.testing.assert_allclose(part(x).ravel(), dense(A)[:, indices] @ x, atol=1e-12)


def test_a_code_whose_atoms_overlap_too_much_is_refused(monkeypatch, rng):
    monkeypatch.setattr(dictionary_module, "_MOST_PAIRS", 5000)
    A = ConvDictionary((30, 30), rng.normal(size=(2, 9, 9)))
    with pytest.raises(ValueError, match=r"limit of 5000 pairs.* raise lam"):
        ss.solvers.active_set(A, rng.normal(size=(30, 30)), ss.penalties.L1(0.1))


@pytest.mark.parametrize("kind", ["plain", "weighted", "channels", "complex", "crowded"])
def test_a_dense_code_has_a_true_gap_at_every_iteration(kind, monkeypatch, rng):
    monkeypatch.setattr(_methods, "_FEWEST_DENSE", 0)
    if kind == "crowded":
        monkeypatch.setattr(dictionary_module, "_MOST_PAIRS", 0)
    shape, axis = ((7, 2, 8), 1) if kind == "channels" else ((9, 8), None)
    atoms, y = rng.normal(size=(2, 3, *shape[1:-1], 4)), rng.normal(size=shape)
    if kind == "complex":
        atoms, y = atoms + 1j * atoms[::-1, ::-1], y + 1j * y[::-1]
    weights = rng.integers(0, 3, shape) if kind == "weighted" else None
    A, seen = ConvDictionary(shape, 1e3 * atoms, channel_axis=axis), []
    problem = A, ss.losses.LeastSquares(y, weights=weights), ss.penalties.L1(1e3)
    assert ss.solve(*problem, tol=1e-4, callback=seen.append).converged
    least = ss.solvers.fista(*problem, tol=1e-6).objective
    assert all(result.objective * (1 - result.optimality) <= least for result in seen)
    assert seen[-1].objective == pytest.approx(least, rel=1e-4)


@pytest.mark.parametrize("unit", [1, 1j])
def test_the_enclosing_circulant_bounds_the_outer_product(unit, rng):
    A = ConvDictionary((5, 6), rng.normal(size=(2, 3, 4)) + unit * rng.normal(size=(2, 3, 4)))
    circulant, units = A._enclosing_circulant(), unit * np.eye(30).reshape(30, 5, 6)
    excess = [(circulant.product(circulant.power, u) - A(A.H(u))).ravel() / unit for u in units]
    assert np.linalg.eigvalsh(excess).min() > -1e-9
    np.testing.assert_allclose(excess[15], 0, atol=1e-9)  # away from the borders it is exact


def test_candidates_are_the_local_maxima():
    A = ConvDictionary((9, 9), np.ones((2, 3, 3)))
    violations = np.zeros(A.in_shape)
    violations[0, 2, 2:5], violations[1, 3, 3], violations[:, 7, 6:8] = [1, 2, 1], 3, 1
    found = np.unravel_index(A._candidates(violations, 1), A.in_shape)
    assert np.transpose(found).tolist() == [[0, 7, 6], [1, 3, 3]]


@pytest.fixture
def problem(rng):
    A = ConvDictionary((24, 20), rng.normal(size=(2, 4, 5)))
    x = rng.uniform(1, 2, A.in_shape) * (rng.random(A.in_shape) < 0.01)
    return A, A(x) + rng.normal(0, 0.1, A.out_shape), x


@pytest.mark.parametrize(
    "penalty",
    [
        ss.penalties.L1(0.3),
        ss.penalties.L1(2.0, nonnegative=True),
        ss.penalties.L1(2.0, weights=[[[1.0]], [[0.4]]]),
        ss.penalties.L1(2.0, weights=np.arange(960).reshape(2, 24, 20) > 3),
        ss.penalties.ElasticNet(2.0, 0.5),
        ss.penalties.L1(1e4),
    ],
)
def test_shortlists_reach_the_minimum_of_the_whole_problem(problem, penalty):
    A, y, _ = problem
    result = ss.solve(A, y, penalty, tol=1e-9)
    assert (result.converged, result.criterion) == (True, "duality gap")
    assert result.objective == pytest.approx(ss.solvers.fista(A, y, penalty, tol=1e-9).objective)
    assert ss.solvers.stability(A, y, penalty, x=result.x).violations.max() < 1e-4


def test_an_unfinished_run_reports_the_gap_of_the_whole_problem(problem):
    A, y, _ = problem
    with pytest.warns(ss.ConvergenceWarning):
        result = ss.solve(A, y, ss.penalties.L1(0.5), max_iter=1)
    residual = y - A(result.x)
    dual = residual / max(1, np.abs(A.H(residual)).max() / 0.5)
    primal = np.sum(residual**2) / 2 + 0.5 * np.abs(result.x).sum()
    assert result.optimality == pytest.approx(1 - np.sum(dual * y - dual**2 / 2) / primal)


def test_log_sum_finds_the_support_with_less_bias(problem):
    A, y, x = problem
    lasso = ss.solve(A, y, ss.penalties.L1(4.0, nonnegative=True))
    concave = ss.solve(A, y, ss.penalties.LogSum(1.0, eps=0.1, nonnegative=True))
    assert concave.converged
    np.testing.assert_array_equal(concave.x != 0, x != 0)
    assert np.abs(concave.x - x).max() < np.abs(lasso.x - x).max() / 2


def test_complex_data_is_coded_too(problem):
    A, y, _ = problem
    real, turned = (ss.solve(A, phase * y, ss.penalties.L1(4.0)) for phase in (1, 0.6 + 0.8j))
    np.testing.assert_allclose(turned.x, (0.6 + 0.8j) * real.x, atol=1e-3)


def test_weighted_samples_use_the_columns(problem, rng):
    A, y, _ = problem
    loss = ss.losses.LeastSquares(y, weights=rng.random(y.shape) < 0.8)
    results = [
        run(A, loss, ss.penalties.L1(2.0)) for run in (ss.solvers.active_set, ss.solvers.fista)
    ]
    assert results[0].objective == pytest.approx(results[1].objective, rel=1e-5)


@pytest.mark.parametrize(
    ("shape", "size", "message"),
    [
        ((8, 8), (1, 9, 3), "atoms .* larger"),
        ((8, 8), (3, 3), "3 axes"),
        ((3,) * 4, (1,) * 5, "shape"),
    ],
)
def test_atoms_must_fit(shape, size, message):
    with pytest.raises(ValueError, match=message):
        ConvDictionary(shape, np.ones(size))
