import matplotlib.pyplot as plt
import numpy as np
import pytest

import sparsesig as ss


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_tiles_run_row_by_row_with_zero_as_grey():
    _, ax = plt.subplots()
    atoms = ss.dictionary.Dictionary([[[4, -4]], [[0, 0]], [[-1, 0]]])
    assert ss.plotting.plot_atoms(atoms, ax=ax) is ax
    expected = [[1, 0, 1, 0.5, 0.5], [1] * 5, [0, 0.5, 1, 1, 1]]
    np.testing.assert_array_equal(ax.images[0].get_array(), expected)


@pytest.mark.parametrize(
    ("shape", "mosaic"),
    [
        ((4, 5, 3), (9, 17, 3)),
        ((4, 5, 1), (9, 17)),
        ((7, 4, 5), (9, 17)),
        ((7, 4, 5, 3), (9, 17, 3)),
    ],
)
def test_colour_and_volumes(shape, mosaic, rng):
    ax = ss.plotting.plot_atoms(rng.standard_normal((6, *shape)), n_columns=3)
    assert ax.images[0].get_array().shape == mosaic


def test_signals_are_curves(rng):
    atoms = rng.standard_normal((5, 20))
    curves = ss.plotting.plot_atoms(atoms).collections[0].get_segments()
    for curve, atom in zip(curves, atoms, strict=True):
        assert np.corrcoef(curve[:, 1], atom)[0, 1] == pytest.approx(1)


def test_refuses_what_it_cannot_draw():
    with pytest.raises(ValueError, match="too many axes"):
        ss.plotting.plot_atoms(np.ones((2, 2, 2, 2, 2)))
