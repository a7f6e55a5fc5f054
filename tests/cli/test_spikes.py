import csv
from pathlib import Path

import numpy as np
import pytest
import tifffile

import sparsesig as ss

MODEL = ss.spikes.GaussianPSF((16, 16), 1.2)
POSITIONS = np.array([[5.3, 9.6], [10.1, 4.4]])


@pytest.fixture
def film(rng):
    return rng.normal([MODEL([position], [4000]) + 50 for position in POSITIONS], 1)


def rows_of(name):
    with open(name, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def columns(name, *keys):
    return np.array([[float(row[key]) for key in keys] for row in rows_of(name)])


def test_a_calibrated_film_gives_nanometres_and_photons(run, rng):
    photons = rng.poisson([MODEL([position], [20_000]) + 20 for position in POSITIONS])
    settings = {"imagej": True, "resolution": (10, 10), "metadata": {"axes": "TYX", "unit": "um"}}
    tifffile.imwrite("a.tif", (100 + 2 * photons).astype(np.uint16), **settings)
    camera = "--noise poisson --offset 100 --gain 2"
    status, out, errors = run(f"spikes a.tif -o a.csv --std 1.2 {camera} --figure a.png")
    assert (status, errors) == (0, [])
    assert "2 spikes in 2 frames" in out
    np.testing.assert_allclose(columns("a.csv", "y [nm]", "x [nm]"), 100 * POSITIONS + 50, atol=4)
    np.testing.assert_allclose(columns("a.csv", "intensity [photon]"), 20_000, rtol=0.03)
    assert ss.io.read("a.png").data.std() > 0


def test_the_table_is_that_of_the_python_function(run, film):
    tifffile.imwrite("a.tif", film[0], resolution=(72, 72))
    assert run("spikes a.tif -o out --std 1.2 --lam 3 --no-debias --no-background").status == 0
    ss.find_spikes(film[0], MODEL, lam=3, debias=False, background=False).to_csv("expected.csv")
    assert rows_of("out/a.csv") == rows_of("expected.csv")


def test_a_measured_psf_in_one_channel(run, film):
    np.save("psf.npy", MODEL([[8, 8]], [1]))
    np.save("a.npy", film)
    line = "spikes a.npy -o a.csv --psf psf.npy --axes CYX --pixel-size 10"
    assert "--channel must choose" in run(line).errors[0]
    assert run(f"{line} --channel 1").status == 0
    np.testing.assert_allclose(columns("a.csv", "y [nm]", "x [nm]")[0], [106, 49], atol=0.3)


def test_one_table_for_a_batch_keeps_names_as_text(run, film):
    names = ["=1+1.npy", "a, 'b'.npy"]
    for name, frame in zip(names, film, strict=True):
        np.save(name, frame)
    line = "spikes -o all.csv --std 1.2"
    status, _, errors = run(line, names[0], "absent.npy", names[1])
    assert (status, len(errors)) == (1, 1)
    assert [row["file"] for row in rows_of("all.csv")] == ["'=1+1.npy", "a, 'b'.npy"]
    before = Path("all.csv").read_bytes()
    assert "--overwrite" in run(line, *names).errors[0]
    assert run(line, "--overwrite", "absent.npy", "gone.npy").status == 1
    assert Path("all.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--std 0.1", "at least 0.3"),
        ("--std 2,1,1", "no Z"),
        ("--std 1,1,1,1", "at most three"),
        ("--std 1 --oversampling 2", "describes --psf"),
        ("--std 1 --pixel-size 1,2,3", "--pixel-size"),
        ("--psf absent.png", "absent.png"),
    ],
)
def test_a_wrong_model_is_explained(run, film, words, cause):
    np.save("a.npy", film)
    status, _, (error,) = run(f"spikes a.npy -o a.csv {words}")
    assert status == 1
    assert cause in error


def test_the_width_is_fitted_and_a_hot_pixel_left_out(run, rng):
    places = [[10, 12], [30, 14], [20, 31]]
    frame = rng.normal(ss.spikes.GaussianPSF((40, 40), 1.5)(places, [5000] * 3) + 100, 2)
    frame[35, 35] = 6e4
    np.save("a.npy", frame)
    assert run("spikes a.npy -o a.csv --std 1.2 --fit-width").status == 0
    assert np.loadtxt("a.csv", delimiter=",", skiprows=1)[:, 4] == pytest.approx([1.5] * 3, 0.02)
