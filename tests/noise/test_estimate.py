import logging
import pickle

import numpy as np
import pytest
from scipy import fft, ndimage
from skimage import data

import sparsesig as ss
from sparsesig._core.channels import Layout
from sparsesig.noise._fitted.jpeg import jpeg_step
from sparsesig.noise._internal import Stabiliser, excerpt_of, fit_noise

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
    scene = ndimage.gaussian_filter(PHOTO, 0.8)  # without the photograph's own grain
    model = ss.estimate_noise(rng.normal(3 * rng.poisson(scene / 4) + 200, 2))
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
def test_a_clean_texture_hardly_changes(name):
    texture = getattr(data, name)()
    assert np.std(ss.denoise(texture, method="fast") - texture) < 0.05 * texture.std()


@pytest.mark.parametrize("name", ["grass", "gravel", "brick"])
@pytest.mark.parametrize("sharpening", [0, 1])
def test_a_texture_under_faint_noise_is_made_no_worse(name, sharpening, rng):
    texture = getattr(data, name)()[200:360, 200:360].astype(float)
    texture += sharpening * (texture - ndimage.gaussian_filter(texture, 1))
    assert np.std(ss.denoise(rng.normal(texture, 2)) - texture) < 2.2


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


def fine_detail(kind):
    rows, columns = np.indices((192, 192))
    return {
        "mosaic": (data.astronaut()[:192, 150:342] * [0.5, 1, 0.6])[
            rows, columns, rows % 2 + columns % 2
        ],
        "weave": 60 * np.sin(1.9 * rows + 1.3 * columns + 8 * np.sin(columns / 30)),
        "tone": np.sin(2.8 * np.arange(4000)) * 200,
        "chirp": np.sin(np.arange(4000) ** 2 / 3000) * 200,
        "cycle": np.resize([0, 200, 90, 10, 170, 30, 120], 4000),
    }[kind]


@pytest.mark.parametrize("kind", ["mosaic", "weave", "tone", "chirp", "cycle"])
def test_what_repeats_is_not_noise(kind, rng):
    assert 2 < ss.estimate_noise(rng.normal(fine_detail(kind), 4)).sigma < 5.4


def test_a_few_photons_and_speckle_are_recognised(rng):
    counted = ss.estimate_noise(7 * rng.poisson(PHOTO[:200, :200] / 1000) + 100)
    assert (counted.gain[0], counted.offset[0]) == (7, -700)
    speckled = ss.estimate_noise((PHOTO + 10) * rng.gamma(4, 1 / 4, PHOTO.shape))
    assert speckled.speckle[0] == pytest.approx(1 / 4, rel=0.12)


def test_a_drifting_level_is_mapped_but_a_lawn_is_not(rng):
    levels = np.linspace(8, 24, 256) * np.ones((256, 1))
    found = np.sqrt(ss.estimate_noise(rng.normal(PHOTO[:256, :256], levels)).offset_map)
    assert np.quantile(np.abs(found / levels - 1), 0.9) < 0.15
    assert ss.estimate_noise(rng.normal(PHOTO, 4)).offset_map is None


def test_clipped_noise_keeps_its_level(rng):
    model = ss.estimate_noise(rng.normal(np.zeros((128, 128)), 10).clip(0))
    assert (model.sigma, model.limits) == (pytest.approx(10, rel=0.06), (0, np.inf))


def test_enlarged_noise_is_found_at_its_own_scale(rng):
    noise = ndimage.zoom(rng.normal(0, 12, (96, 96)), 3)
    model = ss.estimate_noise(ndimage.zoom(PHOTO[60:156, 160:256], 3) + noise)
    assert model.correlated
    assert model.sigma == pytest.approx(noise.std(), rel=0.2)


def test_a_jpeg_gives_up_its_step(jpeg, rng):
    picture = jpeg(rng.normal(ndimage.gaussian_filter(PHOTO, 3) / 2 + 60, 10), 50)[3:, 5:]
    # Quality 50 is the standard's own table, whose five lowest steps have a mean of 11.8.
    assert jpeg_step(picture.astype(float)[None, None]) == pytest.approx(11.8, rel=0.03)
    assert jpeg_step(rng.normal(PHOTO, 3).round().clip(0, 255)[None, None]) == 0


def test_deblurring_gets_the_middle_frequencies_of_a_registered_frame(rng):
    noise = ndimage.shift(rng.normal(0, 4, (192, 192)), 0.5, order=1, mode="reflect")
    frame = ndimage.gaussian_filter(PHOTO[60:252, 160:352], 2) + noise
    model = fit_noise(frame[None], Layout(None, False), white=True)
    assert not model.correlated
    assert model.sigma == pytest.approx(4 * np.cos(0.28 * np.pi / 2) ** 2, rel=0.25)


def test_bands_bound_each_other_and_copies_share_their_noise(rng):
    levels = np.where(np.arange(30) % 10 == 0, 30.0, 2.0)
    cube = rng.normal(data.grass()[:64, :64, None] * np.linspace(0.5, 1, 30), levels)
    np.testing.assert_allclose(ss.estimate_noise(cube, channel_axis=-1).offset ** 0.5, levels, 0.2)
    first, second = rng.normal(PHOTO[:96, :96], 5, (2, 96, 96))
    model = ss.estimate_noise([first, second, first], channel_axis=0)
    np.testing.assert_allclose(model.covariance, [[1, 0, 1], [0, 1, 0], [1, 0, 1]], atol=1e-6)


def test_a_few_stars_show_the_gain_but_their_shape_does_not(rng):
    points = np.zeros((160, 160))
    points[tuple(rng.integers(10, 150, (2, 40)))] = np.geomspace(1e3, 1e6, 40)
    for width in 0.8, 1.2, 1.8:
        sky = ndimage.gaussian_filter(points, width) + 100
        assert not ss.estimate_noise(rng.normal(sky, 10)).signal_dependent
    assert ss.estimate_noise(2 * rng.poisson(sky)).gain[0] == pytest.approx(2, rel=0.2)


def test_a_negative_has_a_falling_line(rng):
    model = ss.estimate_noise(255 - 2.0 * rng.poisson(PHOTO / 2))
    assert model.gain[0] == pytest.approx(-2, rel=0.15)


def test_a_quiet_part_says_nothing_about_the_rest(rng):
    film = rng.normal([PHOTO[100 + t : 164 + t, 200:264] for t in range(10)], 15)
    film[:2] = rng.normal(16, 1, film[:2].shape)
    assert ss.estimate_noise(film, time_axis=0).sigma == pytest.approx(15, rel=0.1)
    t = np.arange(30_000)
    tone, fade = 20 * np.sin(0.3 * t), np.minimum(1, t[::-1] / 6000)
    sound = rng.normal(tone, 3)
    plain, faded = (np.std((ss.denoise(y) - tone)[:20_000]) for y in (sound, fade * sound))
    assert faded < 1.3 * plain


def test_a_defocused_code_is_no_jpeg_and_a_random_walk_no_noise(rng):
    code = np.kron(255.0 * rng.integers(0, 2, (16, 16)), np.ones((8, 8)))
    assert ss.estimate_noise(ndimage.convolve(code, ss.deblurring.disc_psf(3)).round()).sigma < 1
    assert ss.estimate_noise(np.cumsum(rng.normal(size=4000))).sigma < 0.2


@pytest.mark.parametrize(
    "shape", [(30,), (100,), (300,), (1000,), (12, 12), (16, 16), (10, 10, 10)]
)
def test_small_arrays_are_read_right_on_average(shape, rng):
    levels = [ss.estimate_noise(rng.normal(size=shape)).sigma for _ in range(15)]
    assert np.median(levels) == pytest.approx(1, rel=0.2)
    assert ss.estimate_noise(np.repeat([0.0, 5, 2], 30)).sigma == 0


def test_a_few_counts_on_no_background_are_no_drawing(rng):
    for _ in range(5):
        spots = ndimage.gaussian_filter(200.0 * (rng.random((128, 128)) < 0.002), 2.2)
        assert ss.estimate_noise(rng.poisson(spots)).gain[0] == 1


@pytest.mark.parametrize("shape", [(1500, 2100), (3_000_000,), (40, 250, 300)])
def test_the_map_of_a_large_array_is_in_its_place(shape, rng):
    levels = np.linspace(2, 6, shape[-1], dtype="f4") ** 2
    model = ss.estimate_noise(levels * rng.standard_normal(shape, "f4"))
    found = np.broadcast_to(model.offset_map, (1, *shape)).reshape(-1, shape[-1])[::50] ** 0.5
    inner = slice(shape[-1] // 10, -shape[-1] // 10)
    np.testing.assert_allclose(np.median(found, axis=0)[inner], levels[inner], rtol=0.12)


def test_a_large_jpeg_gives_up_its_step_from_an_excerpt(jpeg, rng):
    picture = jpeg(rng.normal(128, 10, (1500, 1700)), 50)[None, 3:, 5:].astype(float)
    assert jpeg_step(excerpt_of(picture).stack[None]) == pytest.approx(11.8, rel=0.03)


def test_an_outlier_that_the_estimate_did_not_read_is_still_removed(rng):
    noisy = rng.standard_normal((1500, 1500), "f4")
    unread = np.setdiff1d(np.arange(1500), excerpt_of(noisy[None]).places[0])[5]
    noisy[unread, unread] = 300
    with pytest.warns(UserWarning, match="lone pixels"):
        assert abs(ss.denoise(noisy, method="wavelet")[unread, unread]) < 3
