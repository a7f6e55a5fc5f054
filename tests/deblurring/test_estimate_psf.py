"""Blind estimation, on blurs whose kernel is known."""

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage, signal
from skimage import data

import sparsesig as ss
from sparsesig.deblurring import disc_psf, estimate_psf

SCENE = data.camera()[60:234, 170:344].astype(float)
# A hook, which differs from each of its reflections.
HOOK = np.zeros((15, 15))
HOOK[4, 3:12], HOOK[4:12, 11], HOOK[11, 8:11] = 1, 1, 2
HOOK = ndimage.gaussian_filter(HOOK / HOOK.sum(), 0.5)


def shot(scene=SCENE, psf=HOOK, sigma=1):
    return np.random.default_rng(0).normal(signal.fftconvolve(scene, psf, "valid"), sigma)


def likeness(psf, truth):
    """The correlation at the best shift."""
    first, second = (ndimage.zoom(np.pad(k, 1), 3, order=1, grid_mode=False) for k in (psf, truth))
    return signal.correlate(first, second).max() / np.linalg.norm(first) / np.linalg.norm(second)


@pytest.fixture(scope="module")
def found():
    return estimate_psf(shot())


def test_a_shake_is_found_the_right_way_round_and_centred(found):
    assert likeness(found, HOOK) > 0.9 > 0.8 > likeness(found, HOOK[::-1, ::-1])
    assert all(n % 2 and n < 25 for n in found.shape)
    assert found.min() >= 0
    assert found.sum() == pytest.approx(1)
    np.testing.assert_allclose(ndimage.center_of_mass(found), np.array(found.shape) // 2, atol=0.1)


def test_units_chunks_and_threads_change_nothing(found):
    lazy = da.from_array(shot() * 2.0**-30, 64)
    np.testing.assert_allclose(estimate_psf(lazy, workers=1), found, atol=1e-5)


def test_defocus_is_found_in_colour():
    scene = data.astronaut()[30:200, 140:310].astype(float)
    photo = shot(scene, disc_psf(4.3)[..., None])
    assert likeness(estimate_psf(photo, channel_axis=-1), disc_psf(4.3)) > 0.97


def test_lamps_hot_pixels_and_holes_are_ignored(rng):
    scene = 0.7 * SCENE
    scene[30:33, 140:143] = scene[120:123, 30:33] = 8000
    photo = shot(scene)
    photo[tuple(rng.integers(160, size=(2, 20)))] = 250
    photo[130:150, 100:125] = np.nan
    assert likeness(estimate_psf(photo.clip(max=255)), HOOK) > 0.85


def test_the_most_detailed_region_of_a_large_picture_is_used():
    sky = np.pad(SCENE, ((0, 0), (1500, 100)), "linear_ramp", end_values=200)
    assert likeness(estimate_psf(shot(sky), max_size=21), HOOK) > 0.9


@pytest.mark.parametrize(
    "image",
    [
        SCENE[:128, :128],
        data.brick()[:128, :128],
        data.checkerboard()[:128, :128],
        np.kron(data.camera()[100:160, 190:250], np.ones((3, 3))),
        data.horse()[::3, ::3],
        ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(96, 96)), 3),
        np.add.outer(np.arange(64.0), np.arange(64)),
        np.tile(np.arange(64) // 8 % 2, (64, 1)),
        np.ones((64, 64)),
        np.full((64, 64), np.nan),
        np.eye(5),
    ],
    ids=lambda image: str(image.shape),
)
def test_what_is_not_shaken_has_no_blur(image):
    np.testing.assert_array_equal(estimate_psf(image), [[1]])


def test_deblur_needs_no_psf():
    photo = shot()
    shift = np.subtract(ndimage.center_of_mass(HOOK), 7)
    truth = ndimage.shift(SCENE, shift)[7:-7, 7:-7]
    assert np.std(ss.deblur(photo) - truth) < 0.5 * np.std(photo - truth)


def test_deblur_returns_a_sharp_picture_as_it_is_and_says_so():
    photo = data.astronaut()[:64, 180:244]
    with pytest.warns(UserWarning, match="no shake or defocus"):
        result = ss.deblur(photo, channel_axis=-1)
    assert result.dtype == np.float32
    np.testing.assert_array_equal(result, photo)


@pytest.mark.parametrize("values", [np.ones(99), np.ones((9, 9, 9)), np.ones((9, 9), complex)])
def test_signals_and_volumes_need_a_psf(values):
    with pytest.raises(ValueError, match="give a psf"):
        ss.deblur(values)


def test_lobes_that_come_from_a_pattern_are_dropped_with_a_warning():
    truth = ss.deblurring.motion_psf(9, angle=70)
    photo = shot(data.brick()[:184, :184].astype(float), truth, 2)
    with pytest.warns(UserWarning, match="only its core"):
        psf = estimate_psf(photo)
    assert likeness(psf, truth) > 0.8
    assert max(psf.shape) < 20  # with its lobes, it is 51 pixels long
