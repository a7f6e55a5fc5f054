"""Peaks with shapes of their own, damped tones and channels, against independent truth."""

import csv

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, optimize, signal, special, stats

import sparsesig as ss
from sparsesig.spikes import DampedSinusoids, GaussianPSF, Lines, MeasuredPSF, Sinusoids
from sparsesig.spikes._models._profile import profile_areas, profiles

AXIS = np.arange(700.0)
BASELINE = 300 + 900 * np.exp(-(((AXIS - 200) / 600) ** 2))


def gaussians(centres, half_widths, axis=AXIS):
    return 0.5 ** (((axis - np.c_[centres]) / np.c_[half_widths]) ** 2)


def by_position(found):
    return found[np.argsort(found.positions[:, 0])]


@settings(max_examples=15)
@given(st.floats(-0.75, 0.75), st.floats(0, 1))
def test_a_profile_has_the_apex_widths_area_and_slopes_of_its_coordinates(tail, share):
    shape = np.array([[2.0, np.log(3), tail, share]])
    points = 2 + 3 * np.array([0, tail - 1, tail + 1])
    values, slopes = profiles(shape, points)[:2, 0]
    assert_allclose([*values, slopes[0]], [1, 0.5, 0.5, 0], atol=2e-5)
    angles = np.linspace(-np.pi / 2, np.pi / 2, 4001)[1:-1]
    heights = profiles(shape, 2 + 3 * np.tan(angles), False)[0, 0]
    assert np.trapezoid(3 * heights / np.cos(angles) ** 2, angles) == pytest.approx(
        profile_areas(shape)[0], rel=2e-3
    )
    axis = np.linspace(-10, 30, 90)
    for step, slope in zip(1e-4 * np.eye(4), profiles(shape, axis)[1:, 0], strict=True):
        change = profiles(shape + step, axis, False) - profiles(shape, axis, False)
        assert_allclose(change[0, 0] / 1e-4, slope, atol=0.01)


def test_each_peak_is_measured_as_scipy_measures_its_true_curve(rng, tmp_path):
    curves = [
        stats.cauchy(110, 4).pdf,
        stats.exponnorm(2, 260, 5).pdf,
        lambda x: stats.exponnorm(1, -430, 9).pdf(-x),
        stats.norm(590, 2.5).pdf,
    ]
    areas, fine = np.array([9000, 20_000, 15_000, 3000]), np.arange(0, 700, 0.01)
    clean = areas @ [curve(AXIS) for curve in curves]
    found = by_position(ss.find_spikes(rng.normal(clean + BASELINE, 1), Lines(AXIS)))

    truths = [area * curve(fine) for area, curve in zip(areas, curves, strict=True)]
    apexes = np.argmax(truths, axis=1)
    measures = [signal.peak_widths(y, [i]) for y, i in zip(truths, apexes, strict=True)]
    widths, _, left, right = np.array(measures)[..., 0].T
    assert_allclose(found.positions[:, 0], fine[apexes], atol=0.06)
    assert_allclose(found.amplitudes, np.max(truths, axis=1), rtol=0.01)
    assert_allclose(found.widths, widths / 100, rtol=0.01)
    assert_allclose(found.tails, (right + left - 2 * apexes) / widths, atol=0.02)
    assert_allclose(found.profiles, [1, 0, 0, 0], atol=0.03)
    assert np.all(np.abs(found.areas - areas) < np.minimum(4 * found.area_errors, 0.02 * areas))
    assert_allclose(found.render() + found.background, clean + BASELINE, atol=3)

    found.to_csv(tmp_path / "a.csv")
    header = next(csv.reader((tmp_path / "a.csv").read_text().splitlines()))
    assert " ".join(header[6:]) == "unresolved area area_error width width_error tail profile"


def test_the_errors_of_a_stated_shape_are_those_of_curve_fit(rng):
    def curve(x, apex, height):
        return height / (1 + ((x - apex) / 5) ** 2)

    y = rng.normal(curve(AXIS, 300.4, 80), 2)
    found = ss.find_spikes(y, Lines(AXIS, 5), sigma=2, background=False)
    best, covariance = optimize.curve_fit(curve, AXIS, y, [300, 80], np.full(700, 2), True)
    assert_allclose([found.positions[0, 0], found.amplitudes[0]], best, rtol=1e-3)
    errors = [found.position_errors[0, 0], found.amplitude_errors[0], found.area_errors[0]]
    assert_allclose(errors, np.sqrt(np.diag(covariance))[[0, 1, 1]] * [1, 1, 5 * np.pi], rtol=0.1)


@settings(max_examples=3)
@given(st.integers(-9, 9), st.integers(-9, 9))
def test_a_change_of_either_unit_scales_the_peaks(across, up):
    y = np.random.default_rng(0).normal([90, 40] @ gaussians([60, 130], [3, 6])[:, :200], 1)
    plain = ss.find_spikes(y, Lines(AXIS[:200]))
    scaled = ss.find_spikes(y * 10.0**up, Lines(AXIS[:200] * 10.0**across))
    assert_allclose(scaled.positions / 10.0**across, plain.positions, atol=0.01)
    assert_allclose(scaled.areas / 10.0 ** (across + up), plain.areas, rtol=2e-3)


def test_a_shoulder_is_a_peak_and_an_unknown_profile_is_not_two(rng):
    y = [500, 120, 300, 200] @ gaussians([100, 113, 250, 350], [6, 6, 4, 8])
    assert len(ss.find_spikes(rng.normal(y, 1), Lines(AXIS))) == 4
    lone = [900, 150] @ gaussians([300, 312], [6, 6])
    assert len(ss.find_spikes(rng.normal(lone, 1), Lines(AXIS))) == 2
    lone = 1e5 * stats.skewnorm(2.5, 300, 20).pdf(AXIS)
    assert ss.find_spikes(rng.normal(lone, 0.1), Lines(AXIS)).areas == pytest.approx([1e5], 0.02)
    voigts = [special.voigt_profile(AXIS - apex, 4, 3) for apex in (150, 340, 520)]
    found = ss.find_spikes(rng.normal(np.dot([3e6, 2e6, 1e6], voigts), 1), Lines(AXIS))
    assert_allclose(found.areas, [3e6, 2e6, 1e6], rtol=0.03)


def test_a_stated_shape_resolves_a_pair_and_yields_to_a_peak_that_differs(rng):
    model = Lines(AXIS, 6)
    y = model([100, 104, 250, 400], [500, 300, 400, 300]) + 300 * gaussians([560], [16])[0]
    found = by_position(ss.find_spikes(rng.normal(y, 1), model))
    assert_allclose(found.positions[:, 0], [100, 104, 250, 400, 560], atol=0.3)
    assert_allclose(found.widths, [12, 12, 12, 12, 32], rtol=0.02)


def test_a_wrong_stated_shape_is_reported_and_makes_no_comb(rng):
    y = 2e4 * sum(stats.exponnorm(1.3, c, w).pdf(AXIS) for c, w in [(120, 4), (330, 9), (540, 6)])
    with pytest.warns(ss.ModelWarning, match="differ from the stated shape"):
        found = ss.find_spikes(rng.normal(y + BASELINE, 2), Lines(AXIS, 5, profile="gaussian"))
    assert len(found) == 3
    assert_allclose(found.background, BASELINE, atol=6)


@pytest.mark.parametrize("trouble", ["counts", "correlated", "rays", "padding", "dip", "gap"])
def test_troubles_neither_add_peaks_nor_hide_faint_ones(rng, trouble):
    clean = [1500, 900, 30] @ gaussians([120, 330, 560], [4, 6, 4])
    y = rng.normal(clean + BASELINE, 2)
    if trouble == "counts":
        y = rng.poisson(clean + 5000 * np.exp(-AXIS / 70) + 2)
    elif trouble == "correlated":
        y = clean + ndimage.gaussian_filter1d(np.random.default_rng(1).normal(0, 5, 700), 2)
    elif trouble == "rays":
        y[[50, 440, 660]] += 2000
    elif trouble == "padding":
        y[:30] = y[-40:] = 0
    elif trouble == "dip":
        y -= 150 * gaussians([450], [6])[0]
    else:
        y[118:122] = y[200:260] = np.nan
    assert_allclose(ss.find_spikes(y, Lines(AXIS)).positions[:, 0], [120, 330, 560], atol=1)


@pytest.mark.parametrize("variety", [0, 1])
def test_a_crowd_of_peaks_is_not_taken_for_noise(rng, variety):
    apexes = 30 + np.cumsum(14.5 + variety * rng.uniform(-3.5, 3.5, 24))
    y = (600 + variety * rng.uniform(-300, 300, 24)) @ gaussians(apexes, [3] * 24)
    y = rng.normal(y, 2)
    found = by_position(ss.find_spikes(y[:420], Lines(AXIS[:420])))
    assert_allclose(found.positions[:, 0], apexes, atol=0.2)


@pytest.mark.parametrize(
    "y", [0 * AXIS, AXIS, BASELINE + np.random.default_rng(0).normal(size=700)]
)
def test_a_baseline_alone_has_no_peaks(y):
    found = ss.find_spikes(y, Lines(AXIS))
    assert found.converged
    assert found.areas.shape == (0,)


@pytest.mark.parametrize("is_complex", [True, False])
def test_damped_tones_are_found_from_a_few_points_of_a_grid(rng, is_complex):
    times = np.sort(rng.choice(np.arange(3.0, 400), 130, replace=False))
    truth, sizes = np.array([[0.05, 0.006], [0.062, 0.015], [0.41, 0.02]]), [1, 0.8j, -0.4]
    y = np.exp(np.outer(times, truth @ [2j * np.pi, -1])) @ sizes
    y += rng.normal(0, 0.005, (130, 2)) @ [1, 1j]
    found = by_position(ss.find_spikes(y if is_complex else y.real, DampedSinusoids(times)))
    assert np.all(np.abs(found.positions - truth) < np.minimum(4 * found.position_errors, 2e-3))
    assert_allclose(found.amplitudes, sizes, atol=0.03)
    assert_allclose(found.widths, found.positions[:, 1] / np.pi)


def test_snapshots_resolve_two_directions_within_one_beam(rng):
    sensors, directions = np.arange(12.0), np.array([0.1, 0.15])
    waves = rng.normal(size=(40, 2, 2)) @ [1, 1j]
    y = waves @ np.exp(2j * np.pi * np.outer(directions, sensors))
    y += rng.normal(0, 0.5, (40, 12, 2)) @ [1, 1j]
    found = by_position(ss.find_spikes(y.T, Sinusoids(sensors), channel_axis=1, background=False))
    assert np.all(np.abs(found.positions[:, 0] - directions) < 4 * found.position_errors[:, 0])
    assert found.position_errors.max() < 2e-3
    assert np.std(found.amplitudes - waves.T) < 0.35
    assert found.background.shape == (12, 40)
    stems = ss.plotting.plot_spikes(found, ax=Figure().subplots()).lines[-1].get_ydata()
    assert_allclose(stems, np.linalg.norm(waves, axis=0), rtol=0.1)


def test_the_lasso_over_channels_is_just_below_that_of_a_fine_grid(rng):
    sensors = np.arange(8.0)
    atoms = np.exp(2j * np.pi * np.outer(sensors, np.arange(-100, 100) / 200))
    y = atoms[:, [60, 125]] @ rng.normal(size=(2, 3)) + rng.normal(0, 0.2, (8, 3, 2)) @ [1, 1j]
    x = cp.Variable((200, 3), complex=True)
    cost = 0.5 * cp.sum_squares(atoms @ x - y) + 3 * cp.sum(cp.norm(x, 2, axis=1))
    on_grid = cp.Problem(cp.Minimize(cost)).solve(solver="CLARABEL")
    found = ss.find_spikes(
        y, Sinusoids(sensors), channel_axis=1, lam=3, debias=False, background=False
    )
    assert on_grid * (1 - 2e-3) < found.objective < on_grid * (1 + 1e-6)
    assert_allclose(found.certificate(found.positions), 1, atol=1e-5)


def test_the_lasso_over_shapes_shrinks_a_peak_by_the_closed_form():
    atom = gaussians([100], [5])[0, :200]
    found = ss.find_spikes(50 * atom, Lines(AXIS[:200]), lam=3, debias=False, background=False)
    assert found.converged
    assert found.amplitudes.sum() == pytest.approx(50 - 3 / (atom @ atom), rel=2e-3)
    assert found.widths[0] == pytest.approx(10, rel=0.01)


def test_a_series_of_spectra_shares_its_peaks(rng):
    heights, axis = np.array([np.linspace(0, 90, 6), np.linspace(90, 0, 6)]), AXIS[:250]
    y = rng.normal(heights.T @ gaussians([120, 128], [6, 5], axis) + axis / 10, 0.5)
    found = by_position(ss.find_spikes(y, Lines(axis), channel_axis=0))
    assert_allclose(found.amplitudes, heights, atol=1.5)
    table = found.to_array()
    assert table.dtype.names[-4:] == ("amplitude_5", "amplitude_5_error", "area_5", "area_5_error")
    assert_allclose(table["area_2"], heights[:, 2] * [6, 5] * 2.129, rtol=0.04)


def test_each_spectrum_of_a_stack_has_its_own_peaks(rng):
    y = rng.normal([[90], [0], [50]] * gaussians([60, 0, 130], [4, 4, 6], AXIS[:200]), 1)
    found = ss.find_spikes(y, Lines(AXIS[:200]))
    assert found.frames.tolist() == [0, 2]
    assert_allclose(found.widths, [8, 12], rtol=0.05)
    assert not found.render(frame=1).any()


def test_spots_in_colours_share_their_places_in_each_frame_of_a_stack(rng):
    model, places = GaussianPSF((24, 24), 1.3), [[6, 7], [15, 16], [16.5, 17.5]]
    fluxes = np.array([[900, 100], [0, 800], [500, 0]])
    frame = np.dstack([model(places, colour) + 50 for colour in fluxes.T])
    found = ss.find_spikes(rng.normal([frame, frame], 1), model, channel_axis=-1)
    assert found.background.shape == (2, 24, 24, 2)
    assert_allclose(by_position(found[found.frames == 1]).amplitudes, fluxes, atol=30)


@pytest.mark.parametrize("kind", ["peaks", "damped", "measured"])
def test_a_saved_plan_gives_the_bits_of_the_call(rng, tmp_path, kind):
    model, clean = {
        "peaks": (Lines(AXIS[:150]), 40 * gaussians([70], [5])[0, :150]),
        "damped": (DampedSinusoids(AXIS[:80]), 30 * np.exp((1j - 0.03) * AXIS[:80])),
        "measured": (
            MeasuredPSF(150, 3 * gaussians([9], [3])[0, :19]),
            30 * gaussians([70], [3])[0, :150],
        ),
    }[kind]
    y = clean + rng.normal(size=len(clean))
    ss.plan(ss.find_spikes, y, model).save(tmp_path / "plan.npz")
    plan = ss.Plan.load(tmp_path / "plan.npz")
    found = plan.apply(y)
    assert len(found) == 1
    assert_array_equal(found.positions, ss.find_spikes(y, model).positions)
    assert plan.noise.sigma == pytest.approx(1, rel=0.3)
    assert type(model).__name__ in plan.methods()


@pytest.mark.parametrize(
    ("call", "word"),
    [
        (lambda: Lines(AXIS)([3], [1]), "needs half_width"),
        (lambda: DampedSinusoids(1e9 + AXIS), "start of the decay"),
        (lambda: ss.find_spikes(np.ones((3, 700)), Lines(AXIS), channel_axis=1), "channel_axis 1"),
        (lambda: ss.find_spikes(np.ones(700), Lines(AXIS), outliers="no"), "outliers"),
        (
            lambda: ss.find_spikes(np.eye(2, 700), Lines(AXIS), channel_axis=0, sigma=[1, 1, 1]),
            "sigma",
        ),
    ],
)
def test_bad_input_is_refused_by_name(call, word):
    with pytest.raises((ValueError, TypeError), match=word):
        call()


@pytest.mark.parametrize(("height", "rounding"), [(15, 0.01), (-100, 3), (3000, 0.01)])
def test_a_jump_of_the_baseline_is_no_peak(height, rounding, rng):
    baseline = AXIS / 20 + height * special.ndtr((AXIS - 370.4) / rounding)
    run = rng.normal(baseline + [100, 60, 200] @ gaussians([90, 200, 600], [6, 8, 7]))
    found = by_position(ss.find_spikes(run, Lines(AXIS)))
    assert_allclose(found.amplitudes, [100, 60, 200], atol=2)
    assert np.median(np.abs(found.background - baseline)) < 0.5


def test_a_curved_trend_is_no_tone(rng):
    trend = 5 * (AXIS / 700 - 0.3) ** 2
    found = ss.find_spikes(rng.normal(trend + np.sin(0.7 * AXIS), 0.1), Sinusoids(AXIS))
    assert_allclose(found.positions, [[0.7 / (2 * np.pi)]], atol=1e-4)
    assert_allclose(found.background, trend, atol=0.05)
