import json
import pickle
import warnings

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage.data import astronaut, camera

import sparsesig as ss
from sparsesig.plans._internal import plan_for_series, provenance

RNG = np.random.default_rng(0)
PHOTO, COLOUR = camera()[100:164, 200:264].astype(float), astronaut()[80:128, 190:238]
PSF = ss.deblurring.gaussian_psf(1.2)
NOISY, BLURRED = RNG.normal(PHOTO, 20), RNG.normal(ndimage.convolve(PHOTO, PSF), 2)
ROWS, COLUMNS = np.indices((32, 32))
ANGLES = np.arange(0, 180, 10.0)
SINOGRAM = RNG.normal(ss.operators.Radon((24, 24), ANGLES)(np.pad(PHOTO[:12, :12], 6) / 999), 0.01)
CALLS = {
    "photons": (ss.denoise, [3.0 * RNG.poisson(PHOTO / 3)], {}),
    "colour": (ss.denoise, [RNG.normal(COLOUR, 10)], {"channel_axis": -1, "method": "tv"}),
    "film": (ss.denoise, [RNG.normal([PHOTO[:32, :32]] * 4, 12)], {"time_axis": 0}),
    "a map": (ss.denoise, [NOISY], {"sigma": 10 + PHOTO / 20, "prior": ss.priors.Wavelet()}),
    "deblur": (ss.deblur, [BLURRED, PSF], {"method": "fast"}),
    "convex": (ss.deblur, [BLURRED[:32, :32], PSF.tolist()], {"method": "tv", "sigma": 2}),
    "inpaint": (ss.inpaint, [np.where(ROWS == 9, np.nan, NOISY[:32, :32])], {"sigma": None}),
    "upscale": (ss.upscale, [PHOTO[:20, :20], (2, 2)], {"method": "fast"}),
    "defects": (ss.find_defects, [BLURRED + 90 * (PHOTO == 9), PSF], {}),
    "declip": (ss.inpainting.declip, [np.tanh(2 * np.sin(np.arange(900) / 7)).clip(max=0.9)], {}),
    "scan": (ss.sensing.reconstruct_ct, [0.5 + SINOGRAM, ANGLES], {"method": "fast"}),
    "demosaic": (ss.demosaic, [COLOUR[ROWS, COLUMNS, ROWS % 2 + COLUMNS % 2], "RGGB"], {}),
}


def forbidden(*_, **__):
    raise AssertionError("something was computed")


@pytest.mark.parametrize("name", CALLS)
def test_a_call_is_its_saved_plan_applied_which_reads_no_sample(name, tmp_path):
    task, (data, *arguments), options = CALLS[name]
    ss.plan(task, data, *arguments, **options).save(tmp_path / "plan.npz")
    plan = ss.Plan.load(tmp_path / "plan.npz")
    assert_array_equal(plan.apply(data), task(data, *arguments, **options), strict=True)
    with dask.config.set(scheduler=forbidden):
        assert isinstance(plan.apply(da.from_array(data)), da.Array)
    assert f"sparsesig {ss.__version__}" in plan.methods()
    assert "[1] " in plan.methods()


def test_a_plan_keeps_its_noise_for_other_data():
    plan, quiet = ss.plan(ss.denoise, NOISY, method="wavelet"), RNG.normal(PHOTO[:40], 3)
    assert plan.noise.sigma == pytest.approx(20, rel=0.1)
    assert_array_equal(plan.apply(quiet), ss.denoise(quiet, sigma=plan.noise, method="wavelet"))


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.sampled_from([None, 0, 3, 30]), st.sampled_from(["wavelet", "dct"]), st.floats(0.5, 2))
def test_replacing_arguments_gives_the_call_with_them(sigma, method, strength):
    options = {"sigma": sigma, "method": method, "strength": strength}
    plan = ss.plan(ss.denoise, NOISY)
    assert_array_equal(plan.replace(**options).apply(BLURRED), ss.denoise(BLURRED, **options))
    assert plan.settings["method"] == "auto"


def test_what_rested_on_a_replaced_argument_is_decided_again():
    plan = ss.plan(ss.deblur, BLURRED[:32, :32], PSF, method="tv")
    smoother = plan.replace(strength=3)
    assert plan.settings["lam"] > 0
    assert smoother.settings["lam"] is None
    assert smoother.noise is plan.noise
    assert "left to apply" in str(smoother)


def test_a_wrong_psf_is_mended_in_the_plan_and_warns_once():
    blurred = RNG.normal(ndimage.convolve(camera()[100:228, 200:328] * 1.0, PSF), 1)
    wide = ss.deblurring.gaussian_psf(2.4)
    with pytest.warns(ss.ModelWarning) as caught:
        plan = ss.plan(ss.deblur, blurred, wide, sigma=1, method="fast")
    assert caught[0].filename == __file__
    assert [str(f) for f in plan.findings if f.warning] == [str(caught[0].message)]
    assert plan.psf.max() > 2 * wide.max()
    assert "psf (!)" in str(plan)
    assert "narrowed" in plan.methods()
    with warnings.catch_warnings(action="error"):
        plan.apply(blurred[:32, :32])


def test_giving_sigma_leaves_the_search_for_outliers_on():
    hot = BLURRED.copy()
    hot[20, 20] = hot[40, 9] = 2000
    with warnings.catch_warnings(action="ignore", category=ss.DefectWarning):
        sharp = ss.deblur(hot, PSF, sigma=2, method="fast")
    assert np.std(sharp - PHOTO) < 1.05 * np.std(ss.deblur(BLURRED, PSF, method="fast") - PHOTO)


def test_a_mask_goes_to_apply_and_is_not_kept():
    first, second = ROWS == 5, COLUMNS == 20
    plan = ss.plan(ss.inpaint, PHOTO[:32, :32], missing=first, method="fast", workers=1)
    expected = ss.inpaint(PHOTO[:32, :32], missing=second, method="fast")
    assert_array_equal(plan.apply(PHOTO[:32, :32], missing=second), expected)
    assert not {"missing", "workers"} & set(plan.settings)
    with pytest.raises(TypeError, match="made with missing="):
        plan.apply(PHOTO[:32, :32])
    assert_array_equal(
        plan.apply(np.where(second, np.nan, PHOTO[:32, :32]), missing=None), expected
    )


def test_a_plan_is_not_changed_through_the_arrays_that_it_was_given():
    levels = np.full(PHOTO.shape, 20.0)
    plan = ss.plan(ss.denoise, NOISY, sigma=levels)
    levels[:] = 0
    assert pickle.loads(pickle.dumps(plan)).noise.sigma == 20


def test_a_plan_of_a_large_lazy_array_reads_a_bounded_sample():
    read = []

    def chunk(block, block_id=None):
        read.append(block_id)
        return np.random.default_rng(block_id).normal(100, 7, block.shape)

    empty = da.empty((100_000, 100_000), chunks=1000)
    plan = ss.plan(ss.denoise, empty.map_blocks(chunk, meta=np.empty((0, 0))))
    assert plan.noise.sigma == pytest.approx(7, rel=0.05)
    assert len(read) < 100


def test_one_plan_from_a_series_of_several_sizes():
    series = [RNG.normal(camera()[50 * i :][: 64 + 9 * i, :90], 12) for i in range(4)]
    plan = plan_for_series(ss.denoise, series, method="wavelet")
    assert plan.noise.sigma == pytest.approx(12, rel=0.1)
    assert [plan.apply(image).shape for image in series] == [image.shape for image in series]
    with pytest.raises(ValueError, match="same axes"):
        plan_for_series(ss.denoise, [NOISY, NOISY[0]])


@pytest.mark.parametrize(
    ("data", "cause"),
    [(NOISY, "axes"), (np.dstack([NOISY] * 2), "channels"), (1j * COLOUR, "complex")],
)
def test_data_of_another_layout_is_refused(data, cause):
    plan = ss.plan(ss.denoise, COLOUR, sigma=5, channel_axis=-1)
    with pytest.raises(ValueError, match=f"plan was made for uint8.*{cause}"):
        plan.apply(data)


@pytest.mark.parametrize(
    "data",
    [COLOUR[..., 0] * np.uint16(256), PHOTO / 255, da.from_array(PHOTO.astype("u2") * 256)],
    ids=["16 bits", "0 to 1", "lazy"],
)
def test_other_units_draw_a_warning(data, tmp_path):
    ss.plan(ss.denoise, COLOUR[..., 0], sigma=5, method="wavelet").save(tmp_path / "plan.npz")
    plan = ss.Plan.load(tmp_path / "plan.npz")
    with pytest.warns(ss.InputWarning, match="other units"):
        plan.apply(data)
    plan.apply(COLOUR[..., 0].astype("u2"))  # another type in the same units


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda plan: ss.plan(np.mean, NOISY), "task must be.*mean"),
        (lambda plan: ss.plan(ss.denoise, NOISY, sigm=1), "denoise.*sigm"),
        (lambda plan: ss.deblur(NOISY, PSF, outliers="no"), "outliers must be True"),
        (lambda plan: ss.deblur(NOISY, PSF, nonnegative="no"), "nonnegative must be True"),
        (lambda plan: plan.replace(psf=PSF), "no argument psf"),
        (lambda plan: plan.replace(outliers="no"), "outliers must be True"),
        (lambda plan: plan.replace(time_axis=0), "new plan"),
        (lambda plan: plan.replace(workers=1), "give it to apply"),
        (lambda plan: plan.apply(NOISY, sigma=1), r"not sigma: replace\(\)"),
    ],
)
def test_misuse_is_named(call, words):
    with pytest.raises(TypeError, match=words):
        call(ss.plan(ss.denoise, NOISY, sigma=20))


class Flat(ss.priors.Prior):
    def _denoise(self, noisy):
        return 0 * noisy

    def __repr__(self):
        return "Flat('/home/someone')"


def halve(noisy, sigma):
    return noisy / 2


@pytest.mark.parametrize(("prior", "name"), [(Flat(), "Flat"), (halve, "halve")])
def test_a_users_own_object_works_but_is_refused_on_saving(prior, name, tmp_path):
    plan = ss.plan(ss.denoise, NOISY, prior=prior)
    assert_array_equal(plan.apply(NOISY), ss.denoise(NOISY, prior=prior))
    with pytest.raises(TypeError, match=f"its prior is {name}"):
        plan.save(tmp_path / "plan.npz")
    assert not list(tmp_path.iterdir())
    assert "someone" not in provenance(plan) + plan.methods()
    plan.replace(prior=None).save(tmp_path / "plan.npz")


@pytest.mark.parametrize("name", ss.priors.__all__)
def test_every_prior_can_be_saved(name, tmp_path):
    if name != "Prior":
        prior = getattr(ss.priors, name)()
        ss.plan(ss.denoise, NOISY[0], sigma=0, prior=prior).save(tmp_path / "plan.npz")
        assert repr(ss.Plan.load(tmp_path / "plan.npz").prior) == repr(prior)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"task": "denoise"', '"task": "io.write"'),
        ('"class": "NoiseModel"', '"class": "io.write"'),
        ('"array_0"', '"array_99"'),
        ('"given": {', '"given": {"magic": 1'),
        ('"decisions"', '"'),
    ],
)
def test_a_damaged_file_is_named(old, new, tmp_path):
    ss.plan(ss.denoise, NOISY).save(path := tmp_path / "plan.npz")
    fields = dict(np.load(path))
    assert old in json.dumps(json.loads(str(fields["plan"])))
    np.savez(path, **fields | {"plan": str(fields["plan"]).replace(old, new)})
    with pytest.raises(ValueError, match=r"plan\.npz is damaged"):
        ss.Plan.load(path)


def test_a_given_level_is_a_noise_model_too():
    plan = ss.plan(ss.denoise, COLOUR, sigma=[1, 2, 3], channel_axis=-1, outliers=False)
    assert_allclose(plan.noise.offset, [1, 4, 9])
    assert plan.psf is None
