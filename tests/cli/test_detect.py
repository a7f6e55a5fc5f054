from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy import ndimage
from skimage.draw import ellipse

import sparsesig as ss


def table(name):
    return np.atleast_1d(np.genfromtxt(name, delimiter=",", names=True, dtype=None))


def spots(rng, *centres):
    points = np.zeros((64, 64))
    points[*np.transpose(centres)] = 500
    return rng.normal(ndimage.gaussian_filter(points, 2), 0.5)


def test_the_width_of_spots_is_estimated(run, rng):
    np.save("a.npy", spots(rng, (20, 40), (45, 15)))
    status, out, _ = run("detect a.npy -o a.csv --figure a.png")
    assert (status, Path("a.png").exists()) == (0, True)
    assert float(out.split("std=")[1].split()[0]) == pytest.approx(2, rel=0.1)
    places = sorted(table("a.csv")[["row", "column"]].tolist())
    np.testing.assert_allclose(places, [(20, 40), (45, 15)], atol=0.2)


@pytest.mark.parametrize("name", ["a.tif", "a.zarr"])
def test_a_film_gives_a_column_of_frames_even_if_its_middle_is_blank(run, rng, name):
    film = np.stack([spots(rng, (20, 40)), np.zeros((64, 64)), spots(rng, (30, 30), (50, 10))])
    ss.io.write(name, -film, axes="TYX")
    np.save("mask.npy", np.indices((64, 64))[0] < 40)
    assert (
        run(f"detect {name} -o a.csv --std 2 --dark --within mask.npy --figure a.png").status == 0
    )
    rows = table("a.csv")[["frame", "row", "column"]].tolist()
    np.testing.assert_allclose(rows, [(0, 20, 40), (2, 30, 30)], atol=0.2)


@pytest.mark.parametrize("words", ["--sizes 20x6 --n-angles 4", "--template t.npy --n-angles 4"])
def test_oriented_objects_of_one_colour(run, rng, words):
    image = np.zeros((64, 96, 3))
    image[*ellipse(30, 25, 10, 3), 0] = image[ellipse(30, 70, 10, 3)] = 50  # a red and a white one
    np.save("t.npy", image[17:44, 12:39].swapaxes(0, 1))
    np.save("a.npy", rng.normal(image, 1))
    assert run(f"detect a.npy -o a.csv --channel-weights 1,-0.5,-0.5 {words}").status == 0
    (row,) = table("a.csv")
    assert (row["row"], row["column"], row["angle"] % 180) == pytest.approx((30, 25, 90), abs=0.5)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--std 2 --n-angles 3", "--n-angles describes --sizes or --template"),
        ("--within small.npy", "--within has shape (3, 3)"),
        ("--axis-std 2,1,1", "--axis-std has 3 numbers"),
        ("--pixel-size 2,1,1", "--pixel-size needs 1 or 2"),
        ("--labels a.npy --overwrite", "is an input"),
        ("--labels a.jpg", "--labels a.jpg must end in"),
    ],
)
def test_what_does_not_fit_is_named(run, words, cause):
    np.save("a.npy", np.zeros((32, 32)))
    np.save("small.npy", np.eye(3))
    status, _, (error,) = run(f"detect a.npy -o a.csv {words}")
    assert (status, cause in error) == (1, True)


def test_an_elongated_spot_is_asked_for_by_axis(run, rng):
    model = ss.spikes.GaussianPSF((24, 40, 40), (1, 3, 2))
    ss.io.write("a.tif", rng.normal(model([[12, 20, 18]], [5e4]), 1), axes="ZYX")
    assert run("detect a.tif -o a.csv --axis-std 1,3,2").status == 0
    (row,) = table("a.csv")
    assert [row[name] / 2.355 for name in ("length", "width", "thickness")] == pytest.approx(
        [3, 2, 1], 0.01
    )
    assert row["flux"] == pytest.approx(5e4, rel=0.02)


def test_labels_and_tables_carry_the_voxel_size(run, rng):
    planes, rows, columns = np.indices((12, 48, 48))
    ball = np.sqrt((4 * (planes - 5)) ** 2 + (rows - 20) ** 2 + (columns - 26) ** 2) < 11
    volume = rng.normal(100 * ball + 50, 5).astype("u2")
    metadata = {"axes": "ZYX", "spacing": 2.0, "unit": "um"}
    tifffile.imwrite("a.tif", volume, imagej=True, resolution=(2, 2), metadata=metadata)
    ss.io.write("b.tif", volume, axes="ZYX")
    assert run("detect b.tif a.tif -o all.csv --diameter 22 --labels labels/").status == 0
    labels = ss.io.read("labels/a.labels.tif")
    assert (labels.axes, dict(labels.spacing)) == ("ZYX", {"Z": 2, "Y": 0.5, "X": 0.5})
    assert np.sum(labels.data != ball) < 0.15 * ball.sum()
    found = table("all.csv")
    assert np.isnan(found[0]["plane_um"])
    places = [found[-1][f"{name}_um"] for name in ("plane", "row", "column", "length", "thickness")]
    assert places == pytest.approx([10, 10, 13, 11, 11], abs=1)
    assert "exists" in run("detect a.tif -o a.csv --labels labels/").errors[0]


def test_each_frame_of_a_film_gets_its_labels(run, rng):
    ss.io.write(
        "a.tif", np.stack([spots(rng, (20, 40)), spots(rng, (30, 30), (50, 10))]), axes="TYX"
    )
    assert run("detect a.tif -o a.csv --labels l.tif").status == 0
    labels, found = ss.io.read("l.tif"), table("a.csv")
    places = np.rint(found[["frame", "row", "column"]].tolist()).astype(int)
    assert (labels.axes, labels.data[*places.T].tolist()) == ("TYX", [1, 1, 2])
