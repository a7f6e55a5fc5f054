import numpy as np
import pytest
from scipy import ndimage

import sparsesig as ss
from sparsesig.sensing import reconstruct_mri


def scan(shape, spokes, coils, sigma=0.003):
    """The samples, their coordinates, the maps and the object."""
    rng, grid = (
        np.random.default_rng(0),
        np.array(np.meshgrid(*map(np.arange, shape), indexing="ij")),
    )
    grid = np.moveaxis(grid, 0, -1) / shape * 2 - 1
    blobs = (np.linalg.norm(grid, axis=-1) < 0.75) + 1.0 * (np.abs(grid - 0.2).max(axis=-1) < 0.2)
    image = ndimage.gaussian_filter(blobs, 0.8)
    places = 1.6 * np.exp(2j * np.pi * np.arange(coils) / coils)
    maps = 1 / (grid[..., 0] + 1j * grid[..., 1] - places.reshape(-1, *[1] * len(shape)))
    maps = maps / np.linalg.norm(maps, axis=0)
    turns = np.pi * np.arange(spokes) / spokes
    ways = np.c_[np.cos(turns), np.sin(turns)] if len(shape) == 2 else rng.normal(size=(spokes, 3))
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    coordinates = ways[:, None] * np.linspace(-0.5, 0.5, 2 * max(shape))[:, None] * shape
    samples = ss.operators.NonuniformFourier(shape, coordinates, coil_maps=maps)(image)
    samples += rng.normal(0, sigma, (*samples.shape, 2)) @ [1, 1j]
    return samples.astype("c8"), coordinates, maps, image


def error(found, image):
    return np.linalg.norm(abs(found) - image) / np.linalg.norm(image)


@pytest.mark.parametrize(
    ("shape", "spokes", "coils"), [((48, 56), 18, 4), ((48, 48), 24, 1), ((14, 16, 15), 100, 2)]
)
def test_the_image_is_recovered_in_its_own_units(shape, spokes, coils):
    kspace, coordinates, _, image = scan(shape, spokes, coils)
    found = reconstruct_mri(kspace.squeeze(), coordinates=coordinates, shape=shape)
    assert found.dtype == np.complex64
    assert error(found, image) < 0.05


def test_given_maps_fix_the_phase_and_missing_spokes_are_left_out():
    kspace, coordinates, maps, image = scan((48, 48), 20, 4)
    kspace[:, 3] = np.nan
    found = reconstruct_mri(kspace, coordinates=coordinates, coil_maps=maps, keep_samples=False)
    assert np.linalg.norm(found - image) < 0.04 * np.linalg.norm(image)


def test_tiny_units_do_not_matter():
    kspace, coordinates, _, image = scan((32, 32), 16, 3)
    assert error(1e12 * reconstruct_mri(1e-12 * kspace, coordinates=coordinates), image) < 0.05


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda k: {"coordinates": k / 32}, "cycles per field of view"),
        (lambda k: {"coordinates": k[:5]}, "kspace has shape"),
        (lambda k: {"coordinates": np.moveaxis(k, -1, 0)}, "last axis"),
        (lambda k: {"shape": (32, 32, 32)}, "components"),
        (lambda k: {"coordinates": None}, "shape goes with"),
        (lambda k: {"coil_maps": np.ones((3, 32, 32))}, "coil_maps"),
        (lambda k: {"coordinates": abs(k)}, "centre"),
    ],
)
def test_wrong_arguments_are_named(change, message):
    kspace, coordinates, _, _ = scan((32, 32), 8, 2)
    with pytest.raises(ValueError, match=message):
        reconstruct_mri(
            kspace, **{"coordinates": coordinates, "shape": (32, 32)} | change(coordinates)
        )
