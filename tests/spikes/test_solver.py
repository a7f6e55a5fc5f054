"""The lasso's own solution, checked against atoms written out independently."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import special

import sparsesig as ss
from sparsesig.spikes import GaussianPSF, LowPass, Sinusoids

PLAIN = {"debias": False, "background": False}


def profiles(centres, size, std=1.1):
    edges = np.arange(size + 1) - 0.5
    return np.diff(special.ndtr((edges - np.reshape(centres, (-1, 1))) / std))


def render(positions, fluxes, size):
    return (profiles(positions[:, 0], size).T * fluxes) @ profiles(positions[:, 1], size)


def certificate_of(dual, positions):
    """Its values on a fine grid over the whole frame, and at the spikes."""
    size = len(dual)
    fine = profiles(np.linspace(-0.5, size - 0.5, 20 * size), size)
    down, across = (profiles(x, size) for x in positions.T)
    return fine @ dual @ fine.T, np.einsum("ki,ij,kj->k", down, dual, across)


@pytest.mark.parametrize(("count", "noise"), [(10, 5), (60, 5), (60, 0.5), (200, 5)])
@pytest.mark.parametrize("background", [False, True])
def test_crowded_frames_converge_with_a_true_certificate(rng, count, noise, background):
    positions = rng.uniform(-0.5, 31.5, (count, 2))
    data = rng.normal(render(positions, rng.uniform(1000, 3000, count), 32), noise)
    data += background * (100 + 2 * np.arange(32))
    model = GaussianPSF(data.shape, 1.1)
    found = ss.find_spikes(data, model, lam=noise, debias=False, background=background)
    residual = data - found.background - render(found.positions, found.amplitudes, 32)
    everywhere, at_spikes = certificate_of(residual / noise, found.positions)

    assert found.converged
    assert found.n_iter <= 25
    assert found.optimality <= 1e-6
    # The slack is what the model's cut at five standard deviations leaves out.
    assert everywhere.max() < 1 + 0.005 / noise
    assert at_spikes == pytest.approx(1, abs=0.005 / noise)
    assert certificate_of(found._dual, found.positions)[0].max() < found.certificate_max + 1e-5
    objective = 0.5 * np.sum(residual**2) + noise * found.amplitudes.sum()
    assert found.objective == pytest.approx(objective, rel=1e-5)
    if background:
        assert residual.mean() == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(("flux", "glow"), [(300, 20), (30000, 0), (2000, 0.3)])
def test_poisson_solution_meets_the_optimality_conditions(rng, flux, glow):
    light = render(rng.uniform(-0.5, 31.5, (50, 2)), flux * rng.uniform(1, 3, 50), 32)
    counts = rng.poisson(light + glow)
    found = ss.find_spikes(counts, GaussianPSF((32, 32), 1.1, noise="poisson"), debias=False)
    floor = max(3 / 8, 0.02 * counts.mean())
    means = found.background + render(found.positions, found.amplitudes, 32) + floor
    everywhere, at_spikes = certificate_of((counts + floor) / means - 1, found.positions)

    assert everywhere.max() / found.lam < 1.005
    assert at_spikes / found.lam == pytest.approx(1, abs=0.005)
    objective = special.kl_div(counts + floor, means).sum() + found.lam * found.amplitudes.sum()
    assert found.objective == pytest.approx(objective, rel=1e-4)


@pytest.mark.parametrize("kind", ["nonnegative", "signed", "complex"])
def test_objective_is_just_below_that_of_a_fine_grid(rng, kind):
    model = LowPass(6, real=kind == "signed", nonnegative=kind == "nonnegative")
    data = model([0.1, 0.17, 0.6, 0.995], [1, 2, -1, 1.5]) + rng.normal(0, 0.2, (13, 2)) @ [1, 1j]
    atoms = np.exp(-2j * np.pi * np.outer(np.arange(-6, 7), np.arange(600) / 600))
    x = cp.Variable(600, nonneg=kind == "nonnegative", complex=kind == "complex")
    on_grid = cp.Problem(cp.Minimize(0.5 * cp.sum_squares(atoms @ x - data) + 2 * cp.norm1(x)))
    on_grid.solve(solver="CLARABEL")
    found = ss.find_spikes(data, model, lam=2, debias=False)

    assert on_grid.value * (1 - 1e-3) < found.objective < on_grid.value * (1 + 1e-6)
    signs = found.amplitudes / np.abs(found.amplitudes)
    assert found.certificate(found.positions) == pytest.approx(signs, abs=1e-5)


def test_real_lines_are_penalised_by_their_amplitude(rng):
    times = 1000 + rng.uniform(0, 80, 120)
    data = 3 * np.cos(2 * np.pi * 0.2 * times + 1) + np.sin(2 * np.pi * 0.209 * times)
    data += rng.normal(0, 0.3, 120)
    found = ss.find_spikes(data, Sinusoids(times, band=(0, 0.5)), lam=8, **PLAIN)
    sizes, phases = np.abs(found.amplitudes), np.angle(found.amplitudes)
    residual = data - sizes @ np.cos(2 * np.pi * found.positions * times + phases[:, None])
    waves = np.exp(-2j * np.pi * np.outer(np.linspace(0, 0.5, 8000), times))

    assert found.objective == pytest.approx(0.5 * residual @ residual + 8 * sizes.sum())
    assert np.abs(waves @ residual).max() / 8 == pytest.approx(1, abs=1e-4)
    assert found.certificate(found.positions) == pytest.approx(np.exp(1j * phases), abs=1e-5)


def test_a_lone_spike_shrinks_by_the_closed_form():
    atom = profiles([20.3], 41, 2.0)[0]
    found = ss.find_spikes(100 * atom, GaussianPSF(41, 2.0), lam=3, **PLAIN)
    assert found.amplitudes == pytest.approx([100 - 3 / (atom @ atom)], rel=1e-4)


def test_a_penalty_past_the_largest_correlation_leaves_nothing():
    atom = profiles([20.3], 41, 2.0)[0]
    found = ss.find_spikes(atom, GaussianPSF(41, 2.0), lam=4 * atom @ atom, **PLAIN)
    assert (len(found), found.n_iter, found.converged) == (0, 0, True)
    assert found.certificate_max == pytest.approx(0.25, rel=1e-4)


def test_stopping_early_warns_and_the_gap_bounds_the_error(rng):
    data = rng.normal(render(rng.uniform(0, 31, (60, 2)), np.full(60, 2000), 32), 5)
    model = GaussianPSF(data.shape, 1.1)
    with pytest.warns(ss.ConvergenceWarning, match="certificate maximum"):
        early = ss.find_spikes(data, model, lam=5, max_iter=3, **PLAIN)
    best = ss.find_spikes(data, model, lam=5, **PLAIN).objective
    assert (early.converged, early.n_iter) == (False, 3)
    assert 0 < early.objective - best <= early.optimality * early.objective
