import matplotlib.pyplot as plt
import numpy as np
import pytest

import sparsesig as ss
from sparsesig.spikes import GaussianPSF, Sinusoids


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def line_named(ax, label):
    (line,) = (line for line in ax.lines if line.get_label() == label)
    return line.get_xydata()


def test_a_spectrum_has_stems_under_a_certificate_that_touches_one():
    times = np.arange(100)
    found = ss.find_spikes(2 * np.cos(0.4 * np.pi * times), Sinusoids(times), lam=5)
    ax = plt.subplots()[1]
    assert ss.plotting.plot_spikes(found, ax=ax) is ax
    ax.figure.canvas.draw()
    curve = line_named(ax, "certificate")
    assert line_named(ax, "spike")[0] == pytest.approx([0.2, 2], rel=1e-3)
    assert curve[curve[:, 1].argmax()] == pytest.approx([0.2, 2], rel=0.01)


@pytest.mark.parametrize("depth", [(), (9,)])
def test_a_frame_shows_its_own_spikes_with_columns_across(depth):
    model, front = GaussianPSF((*depth, 16, 20), 1.1), [4] * len(depth)
    stack = [model([[*front, 5, column]], [900]) for column in (4, 13)]
    ax = ss.plotting.plot_spikes(ss.find_spikes(stack, model, sigma=1), frame=1)
    image = ax.images[0].get_array()
    assert line_named(ax, "spike") == pytest.approx(np.array([[13, 5]]), abs=0.01)
    assert image.max() == pytest.approx(1, abs=0.05)
    peak = np.divide(np.unravel_index(image.argmax(), image.shape), image.shape) * [16, 20]
    assert peak == pytest.approx([5.5, 13.5], abs=0.6)


def test_the_rendered_image_counts_every_frame():
    model = GaussianPSF((16, 20), 1.1)
    found = ss.find_spikes([model([[5.1, 13.1]], [flux]) for flux in (900, 500)], model, sigma=1)
    ax = ss.plotting.plot_super_resolution(found, zoom=4, std=0.3)
    image = ax.images[0].get_array()
    assert image.sum() == pytest.approx(2)
    assert np.unravel_index(image.argmax(), (64, 80)) == (22, 54)
    assert list(ax.images[0].get_extent()) == [-0.5, 19.5, 15.5, -0.5]


def test_empty_tables_draw_and_bad_arguments_are_named():
    line, plane = (ss.find_spikes(np.zeros(s), GaussianPSF(s, 1)) for s in (20, (20, 20)))
    assert not line_named(ss.plotting.plot_spikes(line), "certificate")[:, 1].any()
    assert not ss.plotting.plot_super_resolution(plane).images[0].get_array().any()
    with pytest.raises(ValueError, match="two or three coordinates"):
        ss.plotting.plot_super_resolution(line)
    with pytest.raises(ValueError, match="zoom"):
        ss.plotting.plot_super_resolution(plane, zoom=10**5)
    with pytest.raises(TypeError, match="spikes must be"):
        ss.plotting.plot_spikes(np.zeros(3))
