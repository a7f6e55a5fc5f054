import numpy as np
import pytest
from scipy import ndimage
from skimage import data, restoration

import sparsesig as ss
from sparsesig.inpainting import _filling
from sparsesig.inpainting._fading import faded

CLEAN = data.camera()[100:180, 200:290].astype(float)
LOST = np.random.default_rng(0).random(CLEAN.shape) < 0.5


def error(estimate, truth=CLEAN):
    return np.sqrt(np.mean(np.abs(estimate - truth) ** 2))


@pytest.mark.parametrize(
    ("method", "share"), [("auto", 0.95), ("dictionary", 1), ("tv", 1.3), ("wavelet", 1.3)]
)
def test_scattered_pixels_against_biharmonic_filling(method, share):
    given = np.where(LOST, np.inf, CLEAN)
    filled = ss.inpaint(given, missing=LOST, method=method)
    np.testing.assert_array_equal(filled[~LOST], CLEAN[~LOST])
    assert error(filled) < share * error(restoration.inpaint_biharmonic(CLEAN, LOST))
    assert np.isinf(given[LOST]).all()


def test_every_way_to_say_what_is_missing():
    expected = ss.inpaint(CLEAN, missing=LOST)
    holed = np.where(LOST, np.nan, CLEAN)
    np.testing.assert_array_equal(ss.inpaint(holed), expected)
    assert np.isnan(holed[LOST]).all()
    np.testing.assert_array_equal(ss.inpaint(np.ma.masked_array(CLEAN, LOST)), expected)
    small = ss.inpaint(CLEAN.astype("u1"), missing=255 * LOST.astype("u1"))
    assert small.dtype == np.float32
    assert error(small) == pytest.approx(error(expected), rel=0.03)


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_units_do_not_matter(unit):
    scaled = ss.inpaint(unit * CLEAN, missing=LOST) / unit
    assert error(scaled, ss.inpaint(CLEAN, missing=LOST)) < 0.5


def test_masks_per_pixel_and_per_channel(rng):
    colour = data.astronaut()[90:140, 190:240].astype(float)
    lost = rng.random(colour.shape) < 0.5
    per_pixel = ss.inpaint(colour, missing=lost[..., 0], channel_axis=-1)
    per_channel = ss.inpaint(colour, missing=lost, channel_axis=-1)
    assert error(per_channel, colour) < 0.7 * error(per_pixel, colour) < 5


def test_an_edge_is_carried_across_a_hole_larger_than_a_patch():
    rows, columns = np.indices((96, 96))
    clean = ndimage.gaussian_filter(100.0 * (rows > 0.5 * columns + 24), 0.7)
    hole = np.pad(np.ones((20, 20), bool), 38)
    smooth = restoration.inpaint_biharmonic(clean, hole)
    assert error(ss.inpaint(clean, missing=hole), clean) < 0.7 * error(smooth, clean)


@pytest.mark.parametrize("sigma", [10, None])
@pytest.mark.parametrize("method", ["auto", "dictionary"])
def test_noisy_known_pixels_are_denoised(sigma, method, rng):
    lost = rng.random(CLEAN.shape) < 0.2
    filled = ss.inpaint(rng.normal(CLEAN, 10), missing=lost, sigma=sigma, method=method)
    assert error(filled[~lost], CLEAN[~lost]) < 8


def test_gaps_in_signals_volumes_and_complex_images(rng):
    wave = np.sin(np.arange(4000) / 5) + np.sin(np.arange(4000) / 2.2)
    assert error(ss.inpaint(wave, missing=np.arange(4000) % 400 >= 385), wave) < 0.04
    volume = ndimage.gaussian_filter(rng.standard_normal((16, 16, 16)), 2)
    assert (
        error(ss.inpaint(volume, missing=rng.random(volume.shape) < 0.5), volume)
        < 0.1 * volume.std()
    )
    assert error(ss.inpaint(CLEAN * (0.6 + 0.8j), missing=LOST), CLEAN * (0.6 + 0.8j)) < 10


def test_a_fill_fades_where_the_signal_cannot_be_foretold(rng):
    rumble = np.diff(ndimage.gaussian_filter1d(rng.standard_normal(4001), 3))
    lost = np.arange(4000) % 2000 // 100 == 10
    assert np.std((ss.inpaint(rumble + 5, missing=lost) - 5 - rumble)[lost]) < 1.03 * np.std(
        rumble[lost]
    )


def test_a_beat_that_was_filled_in_rightly_does_not_fade(rng):
    beats = rng.normal(np.exp(-(((np.arange(3000) % 230 - 115) / 6) ** 2)), 0.01)
    lost = abs(np.arange(3000) - 1495) < 100
    assert faded(beats[None], lost[None])[0, 1495] > 0.95


def test_work_follows_the_damage(monkeypatch):
    image, sizes = np.tile(CLEAN, (12, 12)), set()
    lost = np.zeros(image.shape, bool)
    lost[100:102, 50:90] = lost[700, 900] = lost[-1, -1] = True

    def prior(noisy, sigma):
        sizes.add(noisy.shape)
        return ndimage.gaussian_filter(noisy, 1)

    ss.inpaint(image, missing=lost, prior=prior)
    assert error(ss.inpaint(image, missing=lost)[lost], image[lost]) < 15
    assert sum(map(np.prod, sizes)) < 0.015 * image.size


def test_tiles_leave_no_seams(monkeypatch):
    whole = ss.inpaint(CLEAN, missing=LOST)
    monkeypatch.setitem(_filling._TILE_PIXELS, 2, 48 * 48)
    assert error(ss.inpaint(CLEAN, missing=LOST)) < 1.03 * error(whole)


@pytest.mark.parametrize("shape", [(2,), (1, 9), (5, 5), (50, 50)])
@pytest.mark.parametrize("method", ["auto", "tv"])
def test_one_known_sample_fills_everything(shape, method):
    lost = np.arange(np.prod(shape)).reshape(shape) > 0
    np.testing.assert_allclose(ss.inpaint(np.full(shape, 7), missing=lost, method=method), 7)


def test_a_dictionary_learned_before_serves_both_tasks(rng):
    colour = data.astronaut()[60:140, 170:250].astype(float)
    patches = ss.operators.Patches(colour.shape, 5, channel_axis=-1)(colour)
    atoms = ss.learn_dictionary(
        patches - patches.mean((1, 2), keepdims=True), 100, max_iter=40, rng=0
    )
    options = {"dictionary": atoms, "channel_axis": -1}
    assert error(ss.inpaint(colour, missing=LOST[:, :80], **options), colour) < 7
    assert error(ss.denoise(rng.normal(colour, 20), **options), colour) < 8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"missing": LOST.T}, r"missing.*\(90, 80\).*\(80, 90\)"),
        ({"missing": LOST | True}, "missing.*nothing is known"),
        ({"method": "telea"}, "method"),
        ({"sigma": -1}, "sigma"),
        ({"dictionary": np.eye(3)}, "dictionary"),
        ({"dictionary": ss.dictionary.overcomplete_dct((4, 4), 16), "method": "tv"}, "dictionary"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ss.inpaint(CLEAN, **{"missing": LOST} | options)


def test_a_forgotten_mask_gets_a_warning():
    with pytest.warns(UserWarning, match="nothing to fill"):
        np.testing.assert_array_equal(ss.inpaint(CLEAN), CLEAN)


def test_a_gap_beside_padding_is_filled_alike_in_a_large_picture(rng):
    picture = rng.normal(150, 5, (2100, 2100)).astype("f4")
    picture[:, :40] = 0
    picture[100:104, 41:70] = np.nan
    filled = ss.inpaint(picture)
    assert abs(filled[100:104, 41:70] - 150).max() < 15
    assert np.array_equal(filled[~np.isnan(picture)], picture[~np.isnan(picture)])
