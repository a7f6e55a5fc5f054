import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from skimage import transform

import sparsesig as ss

ops = ss.operators


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("distance", [None, 90])
@pytest.mark.parametrize(("spacing", "axis"), [(1, 47.5), (0.6, 70.2), (1.7, 30)])
def test_radon_gives_the_chords_of_an_ellipse(distance, spacing, axis):
    shape, a, b, x0, y0, fine = (70, 81), 25, 14, 6, -9, 8
    rows, columns = (np.indices(np.multiply(shape, fine)) + 0.5) / fine
    x, y = columns - shape[1] / 2, shape[0] / 2 - rows
    inside = ((x - x0) / a) ** 2 + ((y - y0) / b) ** 2 < 1
    image = inside.reshape(shape[0], fine, shape[1], fine).mean(axis=(1, 3))
    angles, count = np.arange(-30, 360, 15.0), int(2 * axis) + 7
    offsets = (np.arange(count * fine) / fine + 0.5 / fine - 0.5 - axis) * spacing
    fan = np.arctan(offsets / (distance or np.inf))
    tilts = np.radians(angles)[:, None] + fan
    s = offsets * np.cos(fan) - x0 * np.cos(tilts) - y0 * np.sin(tilts)
    width = (a * np.cos(tilts)) ** 2 + (b * np.sin(tilts)) ** 2
    chords = 2 * a * b * np.sqrt(np.maximum(width - s**2, 0)) / width
    A = ops.Radon(
        shape,
        angles,
        detectors=count,
        rotation_axis=axis,
        spacing=spacing,
        source_distance=distance,
    )
    assert relative_error(A(image), chords.reshape(-1, count, fine).mean(axis=2)) < 0.012


def test_radon_is_the_transpose_of_scikit_images():
    image = ndimage.gaussian_filter(np.pad(np.random.default_rng(0).random((21, 21)), 14), 1.5)
    angles = np.arange(0, 180, 7.0)
    expected = transform.radon(image, angles).T
    assert relative_error(ops.Radon(image.shape, angles)(image), expected) < 5e-3


def test_radon_keeps_the_mass_and_does_not_ripple():
    A = ops.Radon((30, 30), [13, 45, 77], detectors=50)
    np.testing.assert_allclose(A(np.ones((30, 30))).sum(axis=1), 900)
    np.testing.assert_allclose(A.H(np.ones((3, 50))), 3)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.tuples(st.integers(1, 9), st.integers(1, 9)),
    st.lists(st.floats(-400, 400), min_size=1, max_size=4),
    st.floats(-20, 30),
    st.floats(0.2, 5),
    st.sampled_from([None, 7.0, 100.0]),
)
def test_radon_has_an_exact_adjoint_in_any_geometry(shape, angles, axis, spacing, distance):
    A = ops.Radon(shape, angles, rotation_axis=axis, spacing=spacing, source_distance=distance)
    rng = np.random.default_rng(0)
    x, y = rng.random(A.in_shape), rng.random(A.out_shape)
    assert np.vdot(A(x), y) == pytest.approx(np.vdot(x, A.H(y)), abs=1e-9)


@pytest.mark.parametrize("shape", [(9,), (6, 7), (3, 4, 5)])
@pytest.mark.parametrize(("tol", "dtype"), [(1e-9, float), (1e-3, np.float32)])
def test_nonuniform_fourier_is_the_direct_sum(shape, tol, dtype):
    rng = np.random.default_rng(0)
    k, x = rng.uniform(-2, 2, (30, len(shape))) * shape, rng.normal(size=shape).astype(dtype)
    places = np.indices(shape).reshape(len(shape), -1).T - np.array(shape) // 2
    expected = np.exp(-2j * np.pi * (k / shape) @ places.T) @ x.ravel() / x.size**0.5
    assert relative_error(ops.NonuniformFourier(shape, k, tol=tol)(x), expected) < 10 * tol


def test_nonuniform_fourier_on_the_grid_is_sampled_fourier():
    rng = np.random.default_rng(0)
    x, maps = rng.normal(size=(6, 7)), rng.normal(size=(3, 6, 7)) * 1j
    A = ops.NonuniformFourier(x.shape, np.moveaxis(np.indices(x.shape), 0, -1) - 3, coil_maps=maps)
    expected = ops.SampledFourier(np.ones(x.shape), coil_maps=maps)(x)
    assert relative_error(A(x), expected) < 1e-5


def test_nonuniform_fourier_takes_long_signals_in_single_precision():
    A = ops.NonuniformFourier(20_000, [[0.0], [7.0]], tol=1e-3)
    np.testing.assert_allclose(A(np.ones(20_000, "f4")), [20_000**0.5, 0], atol=0.5)


@pytest.mark.parametrize("factor", [1, 2, 3, 4])
@pytest.mark.parametrize(
    ("kernel", "name"),
    [("box", "BOX"), ("linear", "BILINEAR"), ("cubic", "BICUBIC"), ("lanczos", "LANCZOS")],
)
def test_downsample_is_pillows_resize_away_from_the_edge(factor, kernel, name):
    x = np.random.default_rng(0).random((36, 48), np.float32)
    expected = Image.fromarray(x).resize((48 // factor, 36 // factor), Image.Resampling[name])
    found = ops.Downsample(x.shape, factor, kernel=kernel)(x)
    np.testing.assert_allclose(found[3:-3, 3:-3], np.asarray(expected)[3:-3, 3:-3], atol=1e-5)


def test_downsample_blurs_first_and_can_take_points():
    x, psf = np.random.default_rng(0).random((9, 12)), np.arange(6.0).reshape(2, 3)
    found = ops.Downsample(x.shape, 3, kernel="point", psf=psf)(x)
    np.testing.assert_allclose(found, ndimage.convolve(x, psf, mode="reflect")[1::3, 1::3])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ops.Radon(8, [0]), "rows, columns"),
        (lambda: ops.Radon((8, 8), [[0, 1]]), "angles"),
        (lambda: ops.Radon((8, 8), [np.nan]), "angles"),
        (lambda: ops.Radon((8, 8), [0], source_distance=5), "outside the image"),
        (lambda: ops.NonuniformFourier((8, 8), np.zeros((2, 5))), "coordinates"),
        (lambda: ops.NonuniformFourier(8, [[0]], coil_maps=np.ones((2, 7))), "coil_maps"),
        (lambda: ops.Downsample((8, 9), 2), "no multiple"),
        (lambda: ops.Downsample((8, 8), (2, 2, 2)), "factor"),
    ],
)
def test_wrong_arguments_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
