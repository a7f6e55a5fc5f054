import logging
import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.data import astronaut, camera
from threadpoolctl import threadpool_info

import sparsesig as ss
from sparsesig._blocks import Data, Tiling
from sparsesig._core.threads import worker_count

STRIP = camera()[120:168, :400].astype(np.float32)


def rms(difference):
    return float(np.sqrt(np.mean(np.abs(difference) ** 2)))


def forbidden(*arguments, **options):
    raise AssertionError("something was computed")


def test_numpy_arrays_never_import_dask(tmp_path):
    script = """
import sys, numpy as np, sparsesig as ss
from sparsesig.cli import main
x = np.eye(4)
ss.denoise(x, sigma=0), ss.inpaint(x), ss.deblur(x * np.nan, x, sigma=0), ss.find_spikes
ss.io.write("a.tif", x), main("denoise a.tif -o b.tif --sigma 0 -q".split())
print({"dask", "distributed", "zarr"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path) == b"set()\n"


@given(
    st.lists(st.lists(st.integers(1, 900), min_size=1, max_size=6), min_size=1, max_size=3),
    st.integers(0, 200),
)
def test_working_chunks_are_aligned_and_hold_a_margin(chunks, margin):
    tiles = Tiling(None, margin).tiles(tuple(map(sum, chunks)), 1, chunks=chunks)
    for axis, given_sizes in enumerate(chunks):
        sizes = np.diff([0, *sorted({tile.inner[axis].stop for tile in tiles})])
        assert sum(sizes) == sum(given_sizes)
        assert all(size % 16 == 0 for size in sizes[:-1])
        assert len(sizes) == 1 or min(sizes) >= margin


@pytest.mark.parametrize("wrap", [False, True])
def test_a_chunk_sees_its_neighbours_and_runs_on_one_thread(rng, wrap):
    data = rng.normal(size=(300, 2, 290))

    def smooth(chunk):
        assert worker_count() == 1
        assert {
            pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"
        } == {1}
        return ndimage.uniform_filter(chunk.stack, (1, 9, 9))

    image = Data(da.from_array(data, (70, 1, 133)), 1)
    result = image.map(smooth, Tiling(100**2, 4, wrap), "smooth")
    expected = ndimage.uniform_filter(data, (9, 1, 9), mode="wrap" if wrap else "reflect")
    np.testing.assert_allclose(result, expected, atol=1e-12)


@pytest.mark.parametrize("chunks", [(-1, -1), (1, -1), (7, 13), ((48,), (399, 0, 1)), (30, 137)])
def test_any_chunking_gives_the_result_of_numpy(rng, chunks):
    noisy = rng.normal(STRIP, 20)
    lazy = ss.denoise(da.from_array(noisy, chunks), method="wavelet")
    assert (type(lazy), lazy.dtype) == (da.Array, np.float64)
    difference = lazy.compute() - ss.denoise(noisy, method="wavelet")
    assert rms(difference) < 0.2
    assert np.abs(difference[16:-16, 16:-16]).max() < 0.05


@pytest.mark.parametrize(
    ("shape", "chunks", "channel_axis", "dtype"),
    [
        ((40_000,), 999, None, "f4"),
        ((1, 40_000), 999, None, ">f8"),
        ((70, 12, 12), (1, 12, 5), None, "u2"),
        ((3, 16, 300), (1, 16, 50), 0, "c8"),
    ],
)
def test_signals_volumes_and_other_types(rng, shape, chunks, channel_axis, dtype):
    noisy = rng.normal(100, 5, shape).astype(dtype)
    options = {"method": "wavelet", "channel_axis": channel_axis, "sigma": 5}
    data, whole = da.from_array(noisy, chunks), ss.denoise(noisy, **options)
    with dask.config.set(scheduler=forbidden):
        lazy = ss.denoise(data, **options)
    result = lazy.compute()
    assert (lazy.chunks, lazy.dtype, result.dtype) == (data.chunks, whole.dtype, whole.dtype)
    assert rms(result - whole) < 0.2 * rms(noisy - whole)


def test_masked_entries_stay_masked_and_a_chunk_may_be_all_missing(rng):
    noisy = np.ma.masked_array(rng.normal(STRIP, 20), np.indices(STRIP.shape)[1] < 200)
    result = ss.denoise(da.from_array(noisy, 128), method="wavelet").compute()
    np.testing.assert_array_equal(result.mask, noisy.mask)
    assert rms((result - ss.denoise(noisy, method="wavelet")).compressed()) < 0.5


@pytest.mark.parametrize("method", ["auto", "tv", "dictionary"])
def test_settings_are_estimated_once_and_seams_cost_nothing(rng, caplog, method):
    clean = astronaut()[100:132, :280].astype(np.float32)
    noisy, options = rng.normal(clean, 20).astype("f4"), {"method": method, "channel_axis": -1}
    with caplog.at_level(logging.INFO, "sparsesig"):
        result = np.asarray(ss.denoise(da.from_array(noisy, (32, 128, 1)), **options))
    assert caplog.text.count("noise was estimated") == 1
    assert caplog.text.count("prior=") == (method != "auto")  # that one has nothing to fit
    whole = ss.denoise(noisy, **options)
    for part in np.s_[:], np.s_[:, 126:130]:
        assert rms((result - clean)[part]) < 1.04 * rms((whole - clean)[part])


def test_a_huge_image_is_sampled_where_it_has_data(caplog):
    read = []

    def block(block_id=None):
        read.append(block_id)
        is_padding = block_id[1] >= 10
        return np.random.default_rng(block_id).normal(100, 0 if is_padding else 7, (256, 256))

    huge = da.map_blocks(block, chunks=((256,) * 40,) * 2, meta=np.empty((0, 0)))
    with caplog.at_level(logging.INFO, "sparsesig"):
        lazy = ss.denoise(huge, method="wavelet")
    assert float(caplog.text.split("sigma=")[1].split(",")[0]) == pytest.approx(7, rel=0.02)
    assert len(read) <= 96
    read.clear()
    assert lazy[:256, :256].std().compute() < 1
    assert len(read) == 4


@pytest.mark.parametrize(
    ("boundary", "method"), [("unknown", "auto"), ("periodic", "auto"), ("reflect", "tv")]
)
def test_deblurring_by_chunks(rng, caplog, boundary, method):
    clean, psf = STRIP[:32, :280], ss.deblurring.motion_psf(5, angle=20)
    blurred = ndimage.convolve(clean, psf, mode="wrap" if boundary == "periodic" else "reflect")
    blurred, options = rng.normal(blurred, 2), {"boundary": boundary, "method": method}
    with caplog.at_level(logging.INFO, "sparsesig"):
        result = ss.deblur(da.from_array(blurred, 128), psf, **options).compute()
    assert (caplog.text.count("noise was estimated"), caplog.text.count("so lam=")) == (
        1,
        method == "tv",
    )
    whole = ss.deblur(blurred, psf, **options)
    for part in np.s_[:], np.s_[:, 124:132]:
        assert rms((result - clean)[part]) < 1.1 * rms((whole - clean)[part])


@pytest.mark.parametrize("lazy_mask", [False, True])
def test_inpainting_across_a_border(rng, lazy_mask):
    clean, lost = np.dstack([STRIP, STRIP[::-1]]), np.zeros(STRIP.shape, bool)
    lost[:, 230:280] = rng.random((48, 50)) < 0.3
    lost[20:30, 250:262] = True
    damaged = np.where(lost[..., None], np.inf, clean)
    missing = da.from_array(lost, 77) if lazy_mask else lost
    result = ss.inpaint(da.from_array(damaged, 32), missing=missing, channel_axis=2).compute()
    np.testing.assert_array_equal(result[~lost], clean[~lost], strict=True)
    whole = ss.inpaint(damaged, missing=lost, channel_axis=2)
    assert rms(result - clean) < 1.15 * rms(whole - clean)


def test_noisy_inpainting_shares_one_weight(rng, caplog):
    noisy = np.where(rng.random((24, 400)) < 0.1, np.nan, rng.normal(STRIP[:24], 10))
    with caplog.at_level(logging.INFO, "sparsesig"):
        result = ss.inpaint(da.from_array(noisy, 64), sigma=10, method="tv").compute()
    assert caplog.text.count("so lam=") == 1
    assert rms(result - STRIP[:24]) < 1.1 * rms(
        ss.inpaint(noisy, sigma=10, method="tv") - STRIP[:24]
    )


def test_bad_input_is_refused_at_the_call():
    ones = da.ones((8, 8))
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        ss.denoise(ones[ones[:, 0] > 0])
    with pytest.raises(ValueError, match="data is empty"):
        ss.denoise(ones[:0])
    with pytest.raises(TypeError, match="must hold numbers"):
        ss.inpaint(ones.astype("U1"))
    with pytest.raises(ValueError, match="psf has shape"):
        ss.deblur(ones, [1, 1])
    with pytest.raises(ValueError, match="missing has shape"):
        ss.inpaint(ones, missing=ones[1:])
    with pytest.raises(ValueError, match="every sample of data is missing"):
        ss.inpaint(ones, missing=ones)


def test_a_stack_of_frames_gives_the_same_table(rng, tmp_path):
    model = ss.spikes.GaussianPSF((16, 16), 1.2)
    film = np.array([model(rng.uniform(3, 12, (n, 2)), [900] * n) for n in (1, 2, 1, 1, 2)])
    film[2] = 0
    film = rng.normal(film + 10 * np.arange(5)[:, None, None], 1)
    whole, found = (
        ss.find_spikes(film, model),
        ss.find_spikes(da.from_array(film, (2, 9, 9)), model),
    )
    with dask.config.set(scheduler=forbidden):
        found.to_csv(tmp_path / "found.csv")
    whole.to_csv(tmp_path / "whole.csv")
    assert (tmp_path / "found.csv").read_text() == (tmp_path / "whole.csv").read_text()
    assert (found.n_frames, found.frames.tolist()) == (5, [0, 1, 1, 3, 4, 4])
    np.testing.assert_array_equal(found.background, whole.background)
    assert found.certificate([[5, 5]], frame=3) == whole.certificate([[5, 5]], frame=3)
    np.testing.assert_allclose(
        ss.find_spikes(da.from_array(film[0], 9), model).positions, whole.positions[:1]
    )
    film[3] = np.nan
    with pytest.raises(ValueError, match="in frame 3"):
        ss.find_spikes(da.from_array(film, 2), model)


def test_detection_by_chunks_gives_one_table_without_duplicates(rng, monkeypatch):
    monkeypatch.setattr("sparsesig.detection._tiles._TILE_PIXELS", 64 * 64)
    centres = [(20, 20), (63, 64), (64, 30), (100, 63), (110, 110)]  # three on borders of tiles
    points = np.zeros((128, 128))
    points[*np.transpose(centres)] = 500
    grey = rng.normal(-ndimage.gaussian_filter(points, 2), 0.5)
    image = np.ma.masked_array(np.dstack([grey, 0 * grey]))
    image[40:44, 90:94] = 1e6
    image[40:44, 90:94] = np.ma.masked
    options = {"channel_axis": 2, "dark": True, "within": np.indices(grey.shape).sum(axis=0) < 200}
    atoms = ss.detection.spots(std=2)
    found = ss.detect(da.from_array(image, (50, 33, 1)), atoms, **options)
    np.testing.assert_allclose(sorted(found.positions.tolist()), centres[:-1], atol=0.3)
    np.testing.assert_allclose(found.scores, ss.detect(image, atoms, **options).scores, rtol=1e-4)
