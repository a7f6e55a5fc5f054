import logging
import pickle

import numpy as np
import pytest
from scipy import fft, ndimage
from skimage import data

import sparsesig as ss
from sparsesig.noise._stabilise import Stabiliser

PHOTO = data.camera().astype(float)


@pytest.mark.parametrize("shape", [(5000,), (200, 300), (3, 2000), (20, 40, 40)])
def test_white_noise_is_measured(shape, rng):
    model = ss.estimate_noise(rng.normal(np.linspace(0, 100, shape[-1]), 3, shape))
    assert model.sigma == pytest.approx(3, rel=0.08)
    assert not model.signal_dependent
    assert not model.correlated


@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
def test_texture_is_not_counted(unit, rng):
    assert ss.estimate_noise(unit * rng.normal(PHOTO, 10)).sigma == pytest.approx(
        10 * unit, rel=0.03
    )


def test_flat_clipped_and_missing_regions_are_skipped(rng):
    noisy = rng.normal(1.5 * ndimage.gaussian_filter(PHOTO, 1), 10).clip(0, 255)
    noisy[:, :200] = 17
    noisy[300:400, 300:400] = np.nan
    assert ss.estimate_noise(noisy).sigma == pytest.approx(10, rel=0.08)


@pytest.mark.parametrize("image", [np.ones((50, 50)), data.shepp_logan_phantom(), np.eye(64), [5]])
def test_drawings_have_no_noise(image):
    assert ss.estimate_noise(image).sigma == 0


def test_gain_and_negative_offset_are_fitted(rng):
    model = ss.estimate_noise(rng.normal(3 * rng.poisson(PHOTO / 4) + 200, 2))
    assert model.gain[0] == pytest.approx(3, rel=0.06)
    assert model.offset[0] == pytest.approx(4 - 600, rel=0.06)


@pytest.mark.parametrize("gain", [0, 1])
def test_the_spectrum_of_correlated_noise_is_measured(gain, rng):
    noise = ndimage.gaussian_filter(rng.standard_normal(PHOTO.shape), 0.7)
    noise /= noise.std()
    model = ss.estimate_noise(PHOTO + noise * np.sqrt(gain * PHOTO + 150 * (1 - gain) + 10))
    truth = fft.dctn(noise.reshape(64, 8, 64, 8), axes=(1, 3), norm="ortho").var(axis=(0, 2))
    assert model.gain[0] == pytest.approx(gain, abs=0.25)
    assert model.sigma == pytest.approx(np.sqrt(160), rel=0.15)
    np.testing.assert_allclose(np.sqrt(model.spectrum[0, :4, :4] / truth[:4, :4]), 1, atol=0.25)


@pytest.mark.parametrize("name", ["grass", "gravel", "brick"])
def test_texture_is_not_taken_for_correlated_noise(name):
    assert not ss.estimate_noise(getattr(data, name)()).correlated


@pytest.mark.parametrize("exponent", [1.0, 1.5])
def test_terrain_is_not_taken_for_correlated_noise(exponent, rng):
    frequencies = np.hypot.outer(fft.fftfreq(512), fft.rfftfreq(512)) + 1e-3
    terrain = fft.irfft2(fft.rfft2(rng.standard_normal((512, 512))) / frequencies**exponent)
    assert not ss.estimate_noise(terrain).correlated


@pytest.mark.parametrize("cropped", [0, 3])
@pytest.mark.parametrize("channel_axis", [None, -1])
def test_noise_is_found_under_jpeg_compression(channel_axis, cropped, jpeg, rng):
    clean = data.astronaut()[:320, 100:420] if channel_axis else data.camera()[:320, 100:420]
    clean, noisy = clean[cropped:, cropped:], jpeg(rng.normal(clean, 10), 75)[cropped:, cropped:]
    denoised = ss.denoise(noisy, channel_axis=channel_axis)
    assert np.std(denoised - clean) < 0.8 * np.std(noisy - clean)


def test_crowded_spots_are_not_taken_for_correlated_noise(rng):
    sources = 2000.0 * (rng.random((60, 32, 32)) < 0.007)
    film = 20 + ndimage.gaussian_filter(sources, (0, 1.2, 1.2))
    model = ss.estimate_noise(rng.poisson(film))
    assert not model.correlated
    assert model.gain[0] == pytest.approx(1, rel=0.25)
    assert not ss.estimate_noise(rng.normal(film, 2)).signal_dependent


def test_channels_get_their_own_levels_and_the_fit_is_logged(rng, caplog):
    noisy = rng.normal(PHOTO[:256, :256, None], [4, 8, 16])
    with caplog.at_level(logging.INFO, "sparsesig"):
        model = pickle.loads(pickle.dumps(ss.estimate_noise(noisy, channel_axis=-1)))
    np.testing.assert_allclose(np.sqrt(model.offset), [4, 8, 16], rtol=0.06)
    assert "sigma=" in caplog.text


def test_complex_noise_counts_both_parts(rng):
    noise = rng.standard_normal((100, 100)) + 1j * rng.standard_normal((100, 100))
    assert ss.estimate_noise(noise).sigma == pytest.approx(np.sqrt(2), rel=0.05)


@pytest.mark.parametrize("rate", [0.3, 2, 10, 500])
def test_stabilised_counts_have_unit_variance_and_an_unbiased_inverse(rate, rng):
    x = 3.0 * rng.poisson(rate, 400_000) + 50
    stabiliser = Stabiliser(3, -150, origin=53)
    stabilised = stabiliser.forward(x)
    assert rate < 2 or stabilised.std() == pytest.approx(1, abs=0.05)
    expected = x.mean()
    stabiliser.restore(x, stabilised, stabilised - stabilised.mean())
    assert (x[0] - 50) == pytest.approx(expected - 50, rel=0.03)
