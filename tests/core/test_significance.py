import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, stats

from sparsesig._core.imaging.significance import crowd_threshold, response_spread, threshold_map

STDS = np.array([1.5, 1.5])


def response_of(image):
    smooth = ndimage.gaussian_filter(image, 1.5, mode="wrap")
    return smooth - ndimage.gaussian_filter(smooth, 2, mode="wrap")


def count_peaks(response, thresholds):
    return ndimage.label(response > thresholds)[1]


@pytest.mark.parametrize("shape", [(20000,), (160, 160)])
def test_white_noise_keeps_the_threshold_of_its_model(shape, rng):
    response = response_of(rng.normal(size=shape))
    found = threshold_map(response, STDS[: len(shape)], noise=response.std())
    expected = stats.norm.isf(0.1 / response.size) * response.std()
    assert np.median(found) == pytest.approx(expected, rel=0.1)


def test_the_spread_follows_the_place_and_skips_what_is_unusable(rng):
    response, usable = response_of(rng.normal(size=(160, 160))), np.ones((160, 160), bool)
    level = response.std()
    response[:, 80:] *= 5
    response[60:90], usable[60:90] = 1e3, False
    spread = response_spread(response, STDS, usable) / level
    halves = np.median(spread[usable[:, 0], :70]), np.median(spread[usable[:, 0], 90:])
    assert halves == pytest.approx((1, 5), rel=0.2)


def test_a_heavy_tail_raises_the_threshold(rng):
    response = response_of(rng.standard_t(3, (256, 256)))
    assert count_peaks(response, 4.7 * response_spread(response, STDS)) > 20
    assert count_peaks(response, threshold_map(response, STDS, noise=1e-9)) <= 4


def test_clear_dark_objects_and_edges_are_no_decoys(rng):
    image = rng.normal(size=(160, 160))
    plain = response_of(image)
    image[10:80:20, 10::20] -= 300
    image[120:140] += 100
    before, after = (threshold_map(r, STDS, noise=plain.std()) for r in (plain, response_of(image)))
    assert after.min() < 1.3 * before.min()


@settings(max_examples=5)
@given(st.integers(-25, 25))
def test_it_scales_with_the_unit(exponent):
    response, unit = response_of(np.random.default_rng(0).laplace(size=(64, 64))), 10.0**exponent
    found = threshold_map(unit * response, STDS, noise=unit * 0.01, fitted=unit * response)
    expected = threshold_map(response, STDS, noise=0.01, fitted=response)
    np.testing.assert_allclose(found / unit, expected, rtol=1e-3)


def test_a_crowd_is_parted_from_chance_by_its_decoys(rng):
    chance, decoys = rng.exponential(size=(2, 500))
    assert crowd_threshold(chance, decoys) == np.inf
    targets = np.append(chance, rng.uniform(15, 25, 100))
    assert np.sum(targets >= crowd_threshold(targets, decoys)) == 100
