"""A last axis of four holds RGBA, or four bands of data."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sparsesig as ss


@pytest.mark.parametrize("name", ["a.npy", "a.h5"])
def test_a_fourth_band_of_measurements_is_data(tmp_path, rng, name):
    np.save(tmp_path / "a.npy", bands := rng.normal(900, 30, (6, 7, 4)))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["data"] = bands
    image = ss.io.read(tmp_path / name)
    assert (image.axes, image.alpha) == ("YXC", None)
    assert_array_equal(image.data, bands)


@pytest.mark.parametrize("alpha", [np.linspace(0, 1, 7), [0, 128, 255, 255, 255, 255, 255]])
def test_an_opacity_is_set_aside_and_survives_another_type_of_float(tmp_path, rng, alpha):
    pixels = rng.random((6, 7, 4))
    pixels[..., 3] = alpha
    np.save(tmp_path / "a.npy", pixels)
    image = ss.io.read(tmp_path / "a.npy")
    assert_array_equal(image.alpha, pixels[..., 3])
    ss.io.write(tmp_path / "b.npy", image.data, like=image, dtype="f4")
    assert_array_equal(np.load(tmp_path / "b.npy"), pixels.astype("f4"))
