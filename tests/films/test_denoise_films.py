import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

import sparsesig as ss
from sparsesig._core.imaging.motion import shots_of
from sparsesig.noise._internal import Stabiliser


def error(estimate, truth):
    return np.sqrt(np.mean(np.abs(estimate - truth) ** 2))


def test_the_path_of_a_shaken_camera_and_a_cut_are_found(shoot, rng):
    path = rng.integers(-4, 5, (6, 2))
    film = np.concatenate([shoot(path), shoot(np.full((2, 2), (230, 40)))])
    first, second = shots_of(rng.normal(film, 5), 5)
    assert (first.frames, second.frames) == (slice(0, 6), slice(6, 8))
    np.testing.assert_array_equal(first.path, path[3] - path)
    assert not second.path.any()


def test_noise_alone_shows_no_motion_and_no_cut(rng):
    (shot,) = shots_of(rng.normal(size=(20, 40, 40)), 1)
    assert not shot.path.any()


@pytest.mark.parametrize("method", ["auto", "fast", "lowrank", "wavelet", "dct"])
def test_the_frames_of_a_shaken_film_help_each_other(shoot, rng, method):
    clean = shoot(rng.integers(-3, 4, (7, 2)))
    noisy, options = rng.normal(clean, 15), {"sigma": 15, "method": method, "time_axis": 0}
    alone = ss.denoise(noisy, mix_frames=False, **options)
    np.testing.assert_array_equal(alone[2], ss.denoise(noisy[2], sigma=15, method=method))
    assert error(ss.denoise(noisy, **options), clean) < 0.8 * error(alone, clean)


@pytest.mark.parametrize("method", ["auto", "wavelet"])
def test_a_flash_keeps_its_height_and_its_frame(shoot, rng, method):
    still = shoot(8)
    film = still.copy()
    film[4, 20:24, 20:24] += 100
    result = ss.denoise(rng.normal(film, 10), method=method, time_axis=0)
    heights = (result - still)[:, 20:24, 20:24].mean(axis=(1, 2))
    assert heights[4] > 88
    assert np.abs(np.delete(heights, 4)).max() < 7.5  # three times the noise of such a mean


def test_a_flash_of_four_pixels_is_kept(shoot, rng):
    film = shoot(8)
    film[4, 40:42, 30:32] += 60
    result = ss.denoise(rng.normal(film, 10), sigma=10, time_axis=0)
    assert (result - film)[4, 40:42, 30:32].mean() > -15


def test_repeated_frames_count_once_and_gaps_stay(shoot, rng):
    noisy = rng.normal(shoot(4), 10)
    noisy[1], noisy[2, 5:9, 5:9] = np.nan, np.nan
    once = ss.denoise(noisy, sigma=10, time_axis=0)
    np.testing.assert_array_equal(np.isnan(once), np.isnan(noisy))
    twice = ss.denoise(noisy.repeat(2, axis=0), sigma=10, time_axis=0)
    np.testing.assert_array_equal(twice, once.repeat(2, axis=0))


def test_one_frame_is_an_image(shoot, rng):
    noisy = rng.normal(shoot(1), 10)
    np.testing.assert_allclose(ss.denoise(noisy, time_axis=0)[0], ss.denoise(noisy[0]), atol=1e-3)


def test_axes_may_come_in_any_order(shoot, rng):
    clean = shoot(3, 32)[..., None] * [1, 0.5]
    levels = np.broadcast_to(np.linspace(4, 12, 32), clean.shape[:3])
    noisy = np.ma.masked_greater(rng.normal(clean, levels[..., None]), 215)
    first = ss.denoise(noisy, sigma=levels, time_axis=0, channel_axis=-1, stripes=1)
    turned = {"time_axis": -1, "channel_axis": 0, "stripes": 1}
    last = ss.denoise(noisy.swapaxes(0, 3), sigma=np.moveaxis(levels, 0, 2), **turned)
    np.testing.assert_array_equal(last.swapaxes(0, 3), first)
    np.testing.assert_array_equal(first.mask, noisy.mask)
    assert error(first, clean) < 0.7 * error(noisy, clean)


def test_a_long_film_is_cut_alike_in_numpy_and_dask(shoot, rng):
    clean = shoot(40, 20)
    noisy = rng.normal(clean, 10).astype("f4")
    lazy = ss.denoise(da.from_array(noisy, (7, 9, 20)), method="fast", time_axis=0)
    assert lazy.chunks == da.from_array(noisy, (7, 9, 20)).chunks
    result = ss.denoise(noisy, method="fast", time_axis=0)
    np.testing.assert_array_equal(lazy.compute(), result)
    assert max(map(error, result, clean)) < 5


def test_volumes_in_time_gain_on_volumes_alone(rng):
    clean = np.stack([40 * ndimage.gaussian_filter(rng.normal(size=(8, 16, 16)), 1)] * 4)
    noisy = rng.normal(clean, 4)
    together, alone = (ss.denoise(noisy, time_axis=0, mix_frames=mix) for mix in (True, False))
    assert error(together, clean) < 0.75 * error(alone, clean)


def test_a_function_gets_frames_in_the_users_layout(shoot, rng):
    shapes = set()

    def smooth(noisy, sigma):
        shapes.add(noisy.shape)
        return ndimage.gaussian_filter(noisy, (sigma / 20, sigma / 20, 0))

    clean = shoot(5, 24)[..., None] * [1, 0.8]
    result = ss.denoise(rng.normal(clean, 12), sigma=12, prior=smooth, time_axis=0, channel_axis=3)
    assert shapes == {(24, 24, 2)}
    assert error(result, clean) < 8


def test_signals_in_time_are_an_image(shoot, rng):
    noisy = rng.normal(shoot(1)[0], 10)
    np.testing.assert_array_equal(ss.denoise(noisy, time_axis=1), ss.denoise(noisy))


def test_texture_that_repeats_is_not_noise(rng):
    clean = np.stack([rng.normal(100, 12, (64, 64))] * 8)
    noisy = rng.normal(clean, 3)
    assert ss.estimate_noise(noisy[0]).sigma > 10
    assert ss.estimate_noise(noisy, time_axis=0).sigma == pytest.approx(3, rel=0.06)
    with pytest.warns(UserWarning, match="mix_frames=False"):
        assert error(ss.denoise(noisy, time_axis=0), clean) < 1.6


def test_a_pattern_that_stays_while_the_scene_moves_is_noise(rng):
    times, rows, columns = np.indices((8, 96, 96))
    clean = 30 * np.sin(rows / 9 + times / 20) + 30 * np.sin(columns / 7 + times / 20)
    noisy = rng.normal(clean, 5) + rng.normal(0, 8, clean.shape[1:])
    with pytest.warns(UserWarning, match="fixed pattern"):
        assert error(ss.denoise(noisy, method="fast", time_axis=0), clean) < 3


def test_a_dark_corner_does_not_hide_photon_noise(shoot, rng):
    clean = shoot(4, 64) / 20
    clean[:, :24] = 0
    model = ss.estimate_noise(rng.poisson(clean), time_axis=0)
    assert model.gain == pytest.approx(1, rel=0.2)


def test_a_faint_wide_flash_is_kept_and_a_flat_film_comes_out_flat(rng):
    clean = np.zeros((8, 64, 64))
    clean[4, 12:52, 12:52] = 0.4
    result = ss.denoise(rng.normal(clean), sigma=1, time_axis=0)
    assert result[4, 16:48, 16:48].mean() > 0.3
    assert error(result[0], 0) < 0.08


def test_a_noisy_pixel_is_calmed_and_a_blinking_spot_is_not(rng):
    clean = np.zeros((10, 32, 32))
    clean[::2, 8, 8] = 60
    clean = ndimage.gaussian_filter(clean, (0, 0.7, 0.7))
    noisy = rng.normal(clean)
    noisy[:, 20, 20] *= 12
    result = ss.denoise(noisy, sigma=1, outliers=True, time_axis=0)
    assert result[:, 20, 20].std() < 3
    np.testing.assert_allclose(result[:, 8, 8], clean[:, 8, 8], atol=2.5)
    assert ss.denoise(noisy, sigma=1, outliers=False, time_axis=0)[:, 20, 20].std() > 4


def test_frames_show_mildly_correlated_noise(shoot, rng):
    noise = ndimage.convolve1d(rng.normal(0, 8, (8, 96, 96)), [1, 0.35], mode="wrap")
    model = ss.estimate_noise(shoot(8, 96) + noise, time_axis=0)
    assert model.correlated
    assert model.sigma == pytest.approx(noise.std(), rel=0.08)


@pytest.mark.parametrize("photons", [10, 13, 40])
def test_a_stabiliser_that_is_cut_short_has_no_bias(rng, photons):
    counts = rng.poisson(photons, 200_000).astype(float)
    stabiliser, restored = Stabiliser(1, 0, 20, darkest=10), np.zeros(1)
    stabiliser.restore(restored, stabiliser.forward(counts).mean(keepdims=True), np.zeros(1))
    assert restored[0] == pytest.approx(counts.mean(), abs=0.04)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"time_axis": 3}, "time_axis 3 does not exist"),
        ({"time_axis": 0, "channel_axis": -3}, "must differ"),
        ({"time_axis": 0, "stripes": 0}, "stripes must be a spatial axis"),
        ({"time_axis": 0, "sigma": np.ones((5, 5))}, "does not fit"),
    ],
)
def test_bad_axes_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        ss.denoise(np.zeros((2, 8, 8)), **options)
