"""Films: what the time axis gains over frames one by one, and what is left of that in trouble.

The scenes are scikit-image's pictures, filmed by a simulated camera.
"""

import tracemalloc
from functools import partial

import numpy as np
from harness import main, psnr, report, seconds
from scipy import ndimage
from skimage import data

import sparsesig as ss

SHAPE = (96, 112)


def filmed(scene, path, zoom=0.0, shape=SHAPE):
    """A frame for each position of the camera, which may lie between pixels."""
    scales = 1 + zoom * np.arange(len(path))
    corners = 220 + np.asarray(path) - np.outer(scales, shape) / 2
    frames = [
        ndimage.affine_transform(scene, [scale] * 2, corner, shape, order=1, mode="reflect")
        for scale, corner in zip(scales, corners, strict=True)
    ]
    return np.array(frames, "f4")


def scenes(count=16):
    rng, times = np.random.default_rng(0), np.arange(count)[:, None]
    camera, astronaut = data.camera().astype(float), data.astronaut().mean(axis=-1)
    still, other = filmed(camera, 0 * times * (1, 1)), filmed(astronaut, times * (0.3, 0.2))
    spots = 4000 * (rng.random(still.shape) < 0.003)
    halves = filmed(camera, times * (7, 0)), filmed(astronaut, times * (0, 9))
    return {
        "still": still,
        "slow pan": other,
        "hand-held": filmed(camera, rng.uniform(-6, 6, (count, 2))),
        "fast pan": filmed(astronaut, times * (3, 8.5)),
        "zoom on grass": filmed(0.35 * data.grass() + 0.5 * camera, times * (0.3, 0.6), 0.015),
        "two fast halves": np.where(np.arange(SHAPE[1]) < SHAPE[1] // 2, *halves),
        "two cuts": np.concatenate([still[:5], other[5:-4], still[-4:, ::-1]]),
        "unrelated frames": filmed(astronaut, rng.uniform(-170, 230, (count, 2))),
        "flicker": still * rng.uniform(0.7, 1.1, (count, 1, 1)),
        "bleaching": still * 0.85 ** times[..., None],
        "blinking spots": 20 + ndimage.gaussian_filter(spots.astype("f4"), (0, 1.5, 1.5)),
        "drifting glow": filmed(ndimage.gaussian_filter(astronaut, 10), times * (0.3, 0.2)),
        "nothing": 0 * still,
        "two frames": other[:2],
        "five frames": other[:5],
        "frames of 12x12": other[:, 40:52, 40:52],
    }


def _compare(job, noisy, clean, **options):
    denoise = partial(ss.denoise, noisy, time_axis=0, **options)
    results = {"noisy": noisy, "alone": denoise(mix_frames=False), "together": denoise()}
    report(job, "", *(f"{name} {psnr(result, clean):.1f} dB" for name, result in results.items()))


def motion():
    for name, clean in scenes().items():
        _compare(f"{name}, sigma 20", np.random.default_rng(1).normal(clean, 20), clean)


def noises():
    rng, clean = np.random.default_rng(1), scenes()["slow pan"]
    white = rng.normal(size=clean.shape)
    kinds = {
        "sigma 2": clean + 2 * white,
        "sigma 60, clipped": np.clip(clean + 60 * white, 0, 255),
        "20 photons at white": rng.poisson(clean / 12.75) * 12.75,
        "2 photons at white": rng.poisson(clean / 127.5) * 127.5,
        "correlated in space": clean + 30 * ndimage.gaussian_filter(white, (0, 0.6, 0.6)),
        "correlated in time": clean + 30 * ndimage.gaussian_filter1d(white, 1, axis=0),
        "a third is a fixed pattern": clean + 14 * white + 10 * rng.normal(size=SHAPE),
        "most is a fixed pattern": clean + 7 * white + 15 * rng.normal(size=SHAPE),
        "hot pixels": np.where(rng.random(SHAPE) < 0.003, 1000, clean + 10 * white),
    }
    for name, noisy in kinds.items():
        _compare(name, noisy, clean)
    _compare("each frame twice", (clean + 20 * white).repeat(2, axis=0), clean.repeat(2, axis=0))


def methods():
    films = scenes()
    for name in "hand-held", "two fast halves":
        noisy = np.random.default_rng(1).normal(films[name], 20)
        for method in "fast", "lowrank", "wavelet", "dct", "tv":
            _compare(f"{name}, {method}", noisy, films[name], method=method)


def gaps():
    rng, films = np.random.default_rng(1), scenes(8)
    holes, dead = np.zeros((2, 8, *SHAPE), bool)
    for hole, (row, column) in zip(holes, rng.integers(4, 76, (8, 2)), strict=True):
        hole[row : row + 16, column : column + 16] = True
    dead[:, 20:23] = dead[:, 50:60, 30:40] = True
    masks = {"60% lost": rng.random(holes.shape) < 0.6, "holes": holes, "dead pixels": dead}
    for name in "still", "hand-held", "two fast halves", "unrelated frames":
        for damage, lost in masks.items():
            film = np.where(lost, np.nan, films[name])
            fills = np.array([ss.inpaint(frame) for frame in film]), ss.inpaint(film, time_axis=0)
            alone, together = (psnr(fill[lost], films[name][lost]) for fill in fills)
            report(f"{name}, {damage}", "", f"alone {alone:.1f} dB", f"together {together:.1f} dB")


def tennis(films):
    clean = np.load(films / "clean.npz")["frames"].astype("f4")
    noisy = np.random.default_rng(0).normal(clean, 20).astype("f4")
    calls = {
        "frames one by one": lambda: np.array([ss.denoise(frame) for frame in noisy]),
        "as a volume": partial(ss.denoise, noisy),
    }
    for method in "fast", "auto", "lowrank":
        calls[f"time_axis, {method}"] = partial(ss.denoise, noisy, time_axis=0, method=method)
    for name, call in calls.items():
        score = f"{psnr(call(), clean):.2f} dB"
        report("Tennis, sigma 20", name, score, time=seconds(call, warm=True))


def memory():
    for count in 8, 48, 192:  # the first loads the kernels
        film = np.random.default_rng(0).poisson(100, (count, 128, 128)).astype("u2")
        tracemalloc.start()
        result = ss.denoise(film, time_axis=0)
        extra = tracemalloc.get_traced_memory()[1] - result.nbytes
        tracemalloc.stop()
        if count > 8:
            report(f"{count} frames of 128x128", "sparsesig", f"{extra / 1e6:.0f} MB of work")


if __name__ == "__main__":
    main(__doc__, [motion, noises, methods, gaps, tennis, memory])
