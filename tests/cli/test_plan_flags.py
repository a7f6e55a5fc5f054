import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from astropy.io import fits
from numpy.testing import assert_array_equal
from skimage.data import camera

import sparsesig as ss

DENOISE = "denoise --method wavelet"
SCENE = camera()[100:148, 200:248].astype("f4")


@pytest.fixture
def shots(run, rng):
    Path("in").mkdir()
    for name, shot in zip("abc", shots := rng.normal(SCENE, 8, (3, 48, 48)), strict=True):
        np.save(f"in/{name}.npy", shot)
    return shots


def test_a_dry_run_prints_the_plan_and_writes_nothing(run, shots):
    status, out, errors = run(f"{DENOISE} in/a.npy -o out/ --dry-run")
    assert (status, errors, os.listdir()) == (0, [], ["in"])
    assert out == f"in/a.npy:\n{ss.plan(ss.denoise, shots[0], method='wavelet')}\n"


def test_one_plan_is_made_from_a_folder_despite_a_bad_file(run, shots):
    Path("in/0.npy").write_text("damaged")
    status, _, (error,) = run(f"{DENOISE} in -o out --save-plan p.npz")
    plan = ss.Plan.load("p.npz")
    assert (status, "0.npy" in error, plan.noise.sigma) == (1, True, pytest.approx(8, rel=0.2))
    assert_array_equal([np.load(f"out/{name}.npy") for name in "abc"], [*map(plan.apply, shots)])
    assert "p.npz exists" in run(f"{DENOISE} in --dry-run --save-plan p.npz").errors[0]
    np.save("in/d.npy", np.dstack(shots))
    assert "not YX and YXS" in run(f"{DENOISE} in --dry-run --save-plan q.npz").errors[0]


def test_a_plan_from_python_is_followed_and_only_typed_flags_change_it(run, rng):
    np.save("a.npy", colours := rng.normal(SCENE[..., None], 5, (48, 48, 3)))
    plan = ss.plan(ss.denoise, 3 * colours, method="wavelet", strength=0.5, channel_axis=-1)
    plan.save("p.npz")
    for flags, followed in ("", plan), ("--strength 1", plan.replace(strength=1)):
        assert run(f"denoise a.npy -o b.npy --plan p.npz --overwrite {flags}").status == 0
        assert_array_equal(np.load("b.npy"), followed.apply(colours))
    assert "does not fit the axes ZYX" in run("denoise a.npy -o c/ --plan p.npz --axes ZYX")[2][0]
    assert "is a plan for denoise" in run("deblur a.npy -o c.npy --plan p.npz").errors[0]


@pytest.mark.parametrize(
    ("command", "flags", "suffix"),
    [
        ("deblur", "--std 1 --method fast", "npy"),
        ("upscale", "--factor 2 --method fast", "npy"),
        ("demosaic", "--pattern RGGB --method directional", "npy"),
        ("ct", "--arc 180 --method fbp --size 9", "npy"),
        ("detect", "--axis-std 1,2 --pixel-size 0.5", "csv"),
        ("spikes", "--std 1.2 --lam 50 --offset 9 --gain 4 --pixel-size 100", "csv"),
    ],
)
def test_a_saved_plan_stands_for_every_flag(run, rng, command, flags, suffix):
    np.save("a.npy", rng.normal(SCENE[:24, :24], 2, (2, 24, 24)))
    line = f"{command} a.npy --axes ZYX" + " --sinograms" * (command == "ct")
    assert run(f"{line} {flags} -o b.{suffix}").status == 0
    assert run(f"{line} {flags} --dry-run --save-plan p.npz").status == 0
    assert run(f"{command} a.npy --plan p.npz -o c.{suffix}").status == 0
    assert Path(f"b.{suffix}").read_bytes() == Path(f"c.{suffix}").read_bytes()


@pytest.mark.parametrize(
    ("line", "flag", "suffix"),
    [
        ("ct a.npy --arc 180 --method fbp", "--flats", "npy"),
        ("inpaint a.npy --method fast", "--missing", "npy"),
        ("detect a.npy --std 2", "--within", "csv"),
    ],
)
def test_a_plan_asks_for_the_files_that_it_was_made_with(run, line, flag, suffix):
    np.save("a.npy", SCENE + 1)
    np.save("m.npy", np.full(48, 300) if flag == "--flats" else np.eye(48))
    assert run(f"{line} {flag} m.npy -o b.{suffix} --save-plan p.npz").status == 0
    line = f"{line.split()[0]} a.npy -o c.{suffix} --plan p.npz"
    status, _, (error,) = run(line)
    assert (status, f"p.npz was made with {flag}" in error) == (1, True)
    assert run(f"{line} {flag} m.npy").status == 0
    assert Path(f"b.{suffix}").read_bytes() == Path(f"c.{suffix}").read_bytes()


def test_a_plan_for_single_frames_is_followed_frame_by_frame(run):
    np.save("a.npy", np.where(np.eye(24), np.nan, [SCENE[:24, :24], SCENE[24:, 24:]]))
    assert run("inpaint a.npy -o b.npy --method fast --no-mix-frames --save-plan p.npz").status == 0
    assert run("inpaint a.npy -o c.npy --plan p.npz").status == 0
    assert_array_equal(np.load("b.npy"), np.load("c.npy"))


def test_a_flag_changes_one_part_of_a_plans_model_and_is_never_ignored(run):
    np.save("a.npy", np.full((16, 16), 9.0))
    assert run("spikes a.npy --std 1 --noise poisson --dry-run --save-plan p.npz").status == 0
    assert run("spikes a.npy --plan p.npz --std 2 --dry-run --save-plan q.npz").status == 0
    assert ss.Plan.load("q.npz").settings["model"].noise == "poisson"
    assert "give --std" in run("spikes a.npy --plan p.npz --noise gaussian --dry-run").errors[0]


def test_a_run_is_resumed_with_its_plan(run, shots):
    line = f"{DENOISE} in -o out --save-plan p.npz --skip-existing"
    assert run(line).status == 0
    expected = np.load("out/b.npy")
    Path("out/a.npy").write_text("kept")
    os.remove("out/b.npy")
    np.save("in/d.npy", 9 * shots[0])
    assert run(line).status == 0
    assert Path("out/a.npy").read_text() == "kept"
    assert_array_equal(np.load("out/b.npy"), expected)
    assert "is the input itself" in run("denoise in/a.npy -o in --skip-existing").errors[0]
    (error,) = run("denoise in/b.npy out/b.npy -o x --format tif --sigma 0 --skip-existing").errors
    assert "already holds the result of in/b.npy" in error


def test_a_result_says_what_made_it_and_names_no_file(run, tmp_path, monkeypatch):
    np.save("private.npy", SCENE)
    np.save("private_map.npy", np.full(SCENE.shape, 3))
    line = (
        f"{DENOISE} {tmp_path}/private.npy --sigma-map private_map.npy --strength 0.5 --overwrite"
    )
    for name in "b.fits", "b.h5":
        assert run(f"{line} -o {name}").status == 0
        assert b"private" not in (content := Path(name).read_bytes())
        assert (run(f"{line} -o {name}").status, Path(name).read_bytes()) == (0, content)
    with h5py.File("b.h5") as file:
        record = file["data"].attrs["history"]
    assert record.startswith(f"sparsesig {ss.__version__} denoise(")
    assert "method='wavelet', strength=0.5" in record
    assert "".join(fits.getheader("b.fits")["HISTORY"]).replace(" ", "") == record.replace(" ", "")
