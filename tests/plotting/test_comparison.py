import numpy as np
import pytest
from matplotlib.figure import Figure

import sparsesig as ss


def drawn(before, after, **options):
    return ss.plotting.plot_comparison(before, after, figure=Figure(), **options).axes


def test_images_share_a_scale_and_missing_pixels_are_red():
    after = 1e-8 * np.tri(8)
    before = after / 2
    before[0, 0] = np.nan
    first, second, difference = (ax.images[0].get_array() for ax in drawn(before, after)[:3])
    assert (first[7, 0, 0], second[7, 0, 0], difference[7, 0]) == (0.5, 1, -0.5e-8)
    assert first[0, 0, 0] > 3 * first[0, 0, 1]


def test_an_input_on_a_background_is_not_drawn_all_white():
    after = 10 * np.tri(8)
    shown = drawn(after + 190, after)[0].images[0].get_array()
    assert (shown[0, 7, 0], shown[7, 0, 0]) == (0.95, 1)


def test_a_volume_shows_its_middle_plane_in_colour(rng):
    volume = rng.integers(0, 2, (3, 5, 6, 7))
    shown = drawn(volume, volume, channel_axis=0)[1].images[0].get_array()
    np.testing.assert_array_equal(shown, np.moveaxis(volume[:, 2], 0, -1))


def test_signals_are_curves():
    curves = [ax.lines[0].get_ydata().tolist() for ax in drawn([3j, 4], [1, 1])]
    assert curves == [[3, 4], [1, 1], [2, 3]]


def test_wrong_arguments_are_named():
    with pytest.raises(ValueError, match="after has shape"):
        drawn(np.eye(2), np.eye(3))
    with pytest.raises(ValueError, match="titles"):
        drawn(np.eye(2), np.eye(2), titles="ab")
