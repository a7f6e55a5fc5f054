"""Clicks in `denoise`, and channels that fill each other's gaps in `inpaint`."""

import numpy as np
from scipy import ndimage

import sparsesig as ss
from sparsesig._core.imaging.gaps import fill_smoothly
from sparsesig.separation._internal import filled_from_other_channels


def test_denoise_removes_clicks_when_asked_for_outliers():
    rng, times = np.random.default_rng(0), np.arange(3000)
    tones = np.sin(0.2 * times) + np.sin(0.47 * times)
    clicks = (times % 400 // 8 == 20) * rng.normal(0, 1, times.size)
    found = ss.denoise(rng.normal(tones + clicks, 0.01), outliers=True)
    assert np.std(found - tones) < 0.1 * np.std(clicks)


def test_a_dropout_is_filled_from_a_delayed_and_offset_channel():
    source = np.random.default_rng(0).normal(size=1200)
    stereo = np.array([source + 5, 0.5 * np.roll(source, 3)])
    lost = np.zeros(stereo.shape, bool)
    lost[0, 500:640] = True
    filled = ss.inpaint(stereo * ~lost, missing=lost, channel_axis=0, method="tv")
    assert np.std(filled[lost] - stereo[lost]) < 0.01
    assert np.array_equal(filled[~lost], stereo[~lost])


def test_a_picture_borrows_detail_only_from_a_band_that_shares_it():
    first, second = ndimage.gaussian_filter(
        np.random.default_rng(0).normal(size=(2, 40, 40)), (0, 1, 1)
    )
    stack = np.array([first, 2 * first + 1, second])
    stack[0, 10:25, 10:25] = stack[2, 26:38, 26:38] = np.nan

    def fill(stack):
        return fill_smoothly(stack, np.isnan(stack))

    better = filled_from_other_channels(stack, fill(stack), fill)
    assert np.allclose(better[0], first, atol=1e-3)
    assert np.array_equal(better[1:], fill(stack)[1:])
