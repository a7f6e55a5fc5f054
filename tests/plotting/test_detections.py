import matplotlib.pyplot as plt
import numpy as np
import pytest

import sparsesig as ss


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def test_outlines_lie_on_their_objects():
    atoms = ss.detection.ellipses([(20, 6)], n_angles=6)
    image = np.pad(atoms.images[1], [(5, 20), (25, 10)])
    _, ax = plt.subplots()
    colours = 255 * np.stack([image] * 3, -1)
    assert ss.plotting.plot_detections(ss.detect(image, atoms), colours, ax=ax) is ax
    ax.figure.canvas.draw()
    (outlines,) = ax.collections
    ring = outlines.get_paths()[0].interpolated(1).to_polygons()[0]
    pixels = ring @ outlines.get_transforms()[0][:2, :2].T
    points = ax.transData.inverted().transform(
        pixels + ax.transData.transform(outlines.get_offsets())
    )
    columns, rows = np.rint((points + points.mean(axis=0)) / 2).astype(int).T
    assert image[rows, columns].min() == 1


@pytest.mark.parametrize("ndim", [1, 3])
def test_signals_and_volumes(ndim):
    atoms = ss.detection.spots(std=1.5, ndim=ndim)
    image = np.pad(atoms.images[0], 8)
    found = ss.detect(image, atoms)
    ax = ss.plotting.plot_detections(found, image)
    assert len(ax.patches if ndim == 1 else ax.collections[0].get_offsets()) == 1
    assert not ss.plotting.plot_detections(found[:0]).patches
    with pytest.raises(ValueError, match="image has shape"):
        ss.plotting.plot_detections(found, image[1:])
