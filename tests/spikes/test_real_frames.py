"""What real frames and spectra have and the model lacks."""

import numpy as np
import pytest
from scipy import ndimage, special
from skimage import data

import sparsesig as ss
from sparsesig.detection import match
from sparsesig.spikes import GaussianPSF, Lines, Model, Sinusoids

MODEL = GaussianPSF((48, 48), 1.2)
AXIS, CENTRES = np.arange(900.0), np.array([[150.3], [420.0], [434.5], [700.8]])


def molecules(rng, model=MODEL, flux=2000):
    places = np.mgrid[8:48:11, 8:48:11].reshape(2, -1).T + rng.uniform(-2, 2, (16, 2))
    return places, model(places, np.full(16, flux))


def f1(found, truth, radius=1):
    return match(found.positions, truth, radius=radius).f1


@pytest.mark.parametrize("noise", ["gaussian", "poisson"])
@pytest.mark.parametrize("value", [0, 4095, 65535])
def test_hot_and_dead_pixels_are_left_out(rng, noise, value):
    places, clean = molecules(rng)
    frame = rng.poisson(clean + 400)
    frame[[2, 24, 47], [24, 3, 47]] = value
    assert f1(ss.find_spikes(frame, GaussianPSF((48, 48), 1.2, noise=noise)), places) == 1


@pytest.mark.parametrize("given", [{"sigma": 1}, {"lam": 1}, {"sigma": ss.NoiseModel(offset=1)}])
def test_a_given_sigma_or_lam_switches_nothing_else_off(rng, given):
    frame = rng.normal(size=MODEL.shape)
    frame[20, 30] = 100
    assert len(ss.find_spikes(frame, MODEL, debias=False, **given)) == 0
    assert len(ss.find_spikes(frame, MODEL, debias=False, outliers=False, **given)) == 1


def test_saturated_spots_are_measured_by_their_wings(rng):
    places, clean = molecules(rng, flux=20_000)
    found = ss.find_spikes(np.minimum(rng.normal(clean, 3), 1000), MODEL)
    assert f1(found, places, 0.1) > 0.9
    assert np.median(found.amplitudes) == pytest.approx(20_000, rel=0.01)


def test_a_record_with_glitches_keeps_its_faint_tone(rng):
    times = np.arange(300.0)
    record = rng.normal(np.cos(0.7 * times) + 0.3 * np.cos(2 * times), 0.1)
    record[[40, 200]] = 500, 8
    found = ss.find_spikes(record, Sinusoids(times))
    np.testing.assert_allclose(2 * np.pi * found.positions[:, 0], [0.7, 2], atol=2e-3)


@pytest.mark.parametrize("noise", ["gaussian", "poisson"])
def test_the_background_is_as_fine_as_it_needs_to_be(rng, noise):
    model, places = GaussianPSF((96, 96), 1.0, noise=noise), rng.uniform(3, 92, (20, 2))
    rows, columns = np.indices(model.shape)
    background = 20 + 150 * (1 + np.sin(rows / 7) * np.cos(columns / 8))
    found = ss.find_spikes(rng.poisson(model(places, [1500] * 20) + background), model)
    assert f1(found, places) > 0.9
    assert np.std(found.background - background) < 4


def test_a_faint_spot_is_found_where_the_background_is_bright(rng):
    model = GaussianPSF((40, 120), 1.0, noise="poisson")
    background = 2 + 400 * ndimage.gaussian_filter1d(1.0 * (np.arange(120) > 70), 14)
    found = ss.find_spikes(rng.poisson(model([[20, 105]], [800]) + background), model)
    assert f1(found, [[20, 105]]) == 1


@pytest.mark.parametrize("std", [0.95, 1.45, (1.2, 1.6)])
def test_a_wrong_width_is_reported_or_fitted(rng, std):
    places, clean = molecules(rng, GaussianPSF((48, 48), std))
    frame = rng.normal(clean + 100, 3)
    with pytest.warns(UserWarning, match="times the width .* fit_width=True"):
        ss.find_spikes(frame, MODEL)
    found = ss.find_spikes(frame, MODEL, fit_width=True)
    np.testing.assert_allclose(found.model.std, std, rtol=0.02)
    assert f1(found, places) == 1


@pytest.mark.filterwarnings("ignore::sparsesig.ModelWarning")
@pytest.mark.parametrize("kind", ["Airy", "wider", "narrower", "mottle", "border"])
def test_what_the_psf_cannot_express_gives_no_more_spikes(rng, kind):
    places = np.mgrid[9:48:15, 9:48:15].reshape(2, -1).T + rng.uniform(-2, 2, (9, 2))
    radii = np.linalg.norm(np.indices(MODEL.shape) - places[..., None, None], axis=1)
    spots = np.exp(-((radii / {"wider": 1.7, "narrower": 0.9}.get(kind, 1.2)) ** 2) / 2)
    if kind == "Airy":
        spots = (2 * special.j1(radii / 0.9) / (radii / 0.9)) ** 2
    frame = rng.normal(1000 * spots.sum(axis=0) + 500, 3)
    if kind == "mottle":
        frame += ndimage.gaussian_filter(rng.normal(0, 250, frame.shape), 3.5)
    found = ss.find_spikes(np.pad(frame[3:-3, 3:-3], 3) if kind == "border" else frame, MODEL)
    assert f1(found, places, 0.2) == 1
    assert found.background.min() > frame.min() - 10


@pytest.mark.parametrize("count", [90, 115])
def test_a_small_dense_frame_is_not_taken_for_clutter(rng, count):
    model, places = GaussianPSF((32, 32), 1.2), rng.uniform(0, 31, (count, 2))
    found = ss.find_spikes(rng.poisson(model(places, rng.uniform(1500, 3500, count)) + 20), model)
    assert f1(found, places) > 0.85


def test_errors_are_honest_under_correlated_noise(rng):
    model, places = GaussianPSF(2400, 2.5), np.arange(20.3, 2400, 60)
    noise = ndimage.gaussian_filter1d(rng.normal(0, 2, 2400), 1.2)
    found = ss.find_spikes(model(places, np.full(40, 200)) + noise, model)
    misses = np.sort(found.positions[:, 0]) - places
    assert np.std(misses) / np.median(found.position_errors) == pytest.approx(1, abs=0.3)


def test_sources_on_filaments_are_counted_by_their_brightness(rng):
    model, along, tube = (
        GaussianPSF((64, 64), 1.1),
        rng.uniform(5, 59, 200),
        rng.integers(0, 6, 200),
    )
    places = np.c_[along, 8 + 9 * tube + 3 * np.sin(along / 8 + tube)]
    found = ss.find_spikes(rng.poisson(model(places, rng.uniform(2200, 3800, 200)) + 40), model)
    assert f1(found, places) > 0.87  # their shapes alone give 0.75
    assert found.unresolved.mean() > 0.3


def test_a_tone_in_two_distant_runs_is_kept(rng):
    times = np.sort(rng.uniform(0, 500, 200)) + 1.5e4 * (np.arange(200) >= 100)
    found = ss.find_spikes(rng.normal(np.cos(0.3 * times + 1), 0.1), Sinusoids(times), tol=1e-2)
    assert found.positions[0] == pytest.approx(0.3 / 2 / np.pi, abs=3e-4)
    assert abs(found.amplitudes[0]) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("profile", "share"), [("lorentzian", 1), ("gaussian", 0), (0.3, 0.3)])
def test_lines_have_their_profile_on_any_axis(rng, profile, share):
    axis = rng.permutation(AXIS + rng.uniform(-0.4, 0.4, 900))
    squares = ((axis - CENTRES) / 4) ** 2
    peaks = [900, 700, 500, 300] @ (share / (1 + squares) + (1 - share) * 0.5**squares)
    baseline = 2000 * np.exp(-(((axis - 300) / 500) ** 2))
    found = ss.find_spikes(
        rng.normal(peaks + baseline, 5), Lines(axis, half_width=4, profile=profile)
    )
    np.testing.assert_allclose(found.positions, CENTRES, atol=0.15)
    np.testing.assert_allclose(found.amplitudes, [900, 700, 500, 300], rtol=0.03)
    np.testing.assert_allclose(found.background, baseline, atol=8)


class Lorentzians(Model):
    def __init__(self):
        super().__init__(900, [(0, 899)], 5.6, nonnegative=True)

    def _atoms(self, positions):
        return 1 / (1 + ((AXIS - positions) / 4) ** 2)


def test_a_users_model_gets_a_baseline_and_lines_their_width(rng):
    spectrum = rng.normal(Lorentzians()(CENTRES, [900] * 4) + 1000 * np.sin(AXIS / 150), 20)
    assert f1(ss.find_spikes(spectrum, Lorentzians()), CENTRES) == 1
    found = ss.find_spikes(spectrum, Lines(AXIS, half_width=3), fit_width=True)
    assert found.model.half_width == pytest.approx(4, rel=0.05)
    with pytest.raises(ValueError, match="fit_width needs"):
        ss.find_spikes(spectrum, Lorentzians(), fit_width=True)


@pytest.mark.parametrize(
    ("axis", "options", "word"),
    [
        (np.ones(5), {}, "axis must"),
        (AXIS, {"profile": "voigt"}, "profile"),
        (AXIS, {"profile": 2}, "profile"),
        (100 * AXIS, {}, "same unit"),
    ],
)
def test_bad_lines_are_refused_by_name(axis, options, word):
    with pytest.raises(ValueError, match=word):
        Lines(axis, half_width=4, **options)


@pytest.mark.parametrize("kind", ["photograph", "random walk"])
def test_data_that_is_not_sparse_gives_no_comb(rng, kind):
    scene, model = data.camera()[100:164, 200:264], GaussianPSF((64, 64), 1.2)
    if kind == "random walk":
        scene, model = rng.normal(size=4000).cumsum(), Sinusoids(np.arange(4000))
    found = ss.find_spikes(scene, model)
    assert len(found) < 15
    assert found.background.min() > scene.min() - 0.2 * np.ptp(scene)


def test_tables_hold_no_exponents(tmp_path):
    found = ss.find_spikes(MODEL([[20, 30]], [4.16e-5]), MODEL)
    found.to_csv(tmp_path / "a.csv")
    row = (tmp_path / "a.csv").read_text().splitlines()[1]
    assert "e" not in row
    assert found.amplitudes[0] in map(float, row.split(","))
