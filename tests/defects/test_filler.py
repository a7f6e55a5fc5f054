import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage import data

from sparsesig._defects import filler

SOFT = ndimage.gaussian_filter(data.camera()[60:188, 160:288] * 0.7 + 40, 1.5)
ROWS, COLUMNS = np.indices(SOFT.shape)
REGIONS = [
    ROWS + COLUMNS < 40,
    (ROWS < 20) | (ROWS > 100),
    COLUMNS == 77,
    (ROWS == 0) | (COLUMNS == 127),
    (abs(ROWS - 100) < 2) & (abs(COLUMNS - 60) < 20),
    np.hypot(ROWS - 64, COLUMNS - 64) > 25,
]


def found(image):
    return filler(np.asarray(image, float)[None])[0]


@settings(max_examples=20)
@given(
    st.sampled_from(REGIONS), st.sampled_from([0, 255, -9999]), st.booleans(), st.integers(-30, 30)
)
def test_a_region_without_noise_is_found_in_any_shape_and_unit(region, value, rounded, exponent):
    noisy = np.random.default_rng(0).normal(SOFT, 2)
    spoiled = np.where(region, value, noisy.round() if rounded else noisy)
    np.testing.assert_array_equal(found(10.0**exponent * spoiled), region)


def test_it_is_found_across_gaps_and_in_each_plane(rng):
    lost = rng.random((3, *SOFT.shape)) < 0.4
    spoiled = np.where(lost, np.nan, np.where(REGIONS[1], 0, rng.normal([SOFT] * 3, 2)))
    np.testing.assert_array_equal(found(spoiled), REGIONS[1] & ~lost)


def test_scattered_marks_are_filler_and_hot_pixels_are_not(rng):
    marks = rng.choice([0, -9999, np.finfo("f4").min], SOFT.shape, p=[0.98, 0.01, 0.01])
    noisy = rng.normal(SOFT, 2)
    np.testing.assert_array_equal(found(np.where(marks, marks, noisy)), marks != 0)
    assert not found(np.where(marks, 65535, noisy)).any()


def test_the_fringe_of_resampled_padding_belongs_to_it(rng):
    spoiled = rng.normal(SOFT, 2) * np.clip(COLUMNS - 9.5, 0, 1)
    np.testing.assert_array_equal(found(spoiled), COLUMNS <= 10)


def test_silence_is_filler_and_flat_peaks_are_not(rng):
    sound = rng.normal(np.sin(np.arange(4000) / 30), 0.01).clip(-0.8, 0.8)
    sound[1000:1200] = 0
    np.testing.assert_array_equal(found(sound), sound == 0)


def test_clipping_counts_and_drawings_are_no_filler(rng):
    lamps = 4000.0 * ndimage.binary_dilation(rng.random(SOFT.shape) < 5e-4, iterations=5)
    scenes = [
        rng.normal(SOFT + ndimage.gaussian_filter(lamps, 1.2), 2).clip(0, 255),
        rng.normal(2 * SOFT - 130, 5).round().clip(0, 200),
        rng.poisson(SOFT / 3000),
        data.checkerboard(),
        SOFT.round(),
        ndimage.gaussian_filter(
            np.kron(rng.choice([20.0, 220], (14, 14)), np.ones((8, 8))), 2
        ).round(),
        np.kron(rng.normal(SOFT[:16, :16], 9), np.ones((12, 12))),
        np.zeros((20, 20)),
        np.full((20, 20), np.nan),
    ]
    assert [found(scene).sum() for scene in scenes] == [0] * len(scenes)


def test_the_ink_of_a_drawing_is_no_filler(rng):
    page = np.full((120, 300), 255.0)
    for row in range(30, 90, 12):
        page[row : row + 2] = 0
        page[row - 1] = rng.choice([130, 200, 255], 300)
    assert not filler(page[None]).any()
