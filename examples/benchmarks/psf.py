"""Blind deblurring, against deblurring with the true PSF.

The constants of `estimate_psf` were chosen on shakes and discs like those of `simulated`, over
grey crops of the same pictures, with other random draws.
"""

import io
import warnings

import numpy as np
from harness import load_images, main, psnr, report, seconds
from PIL import Image
from scipy import ndimage, optimize, signal
from skimage import color, data

import sparsesig as ss

BORDER = 24


def shake(length, rng):
    """The track of a hand with inertia, through a sharp lens."""
    speeds = ndimage.gaussian_filter1d(rng.normal(size=(2000, 2)), rng.uniform(80, 250), axis=0)
    track = np.cumsum(speeds + 0.6 * speeds.std() * rng.normal(size=2), axis=0)
    track = (track - track.mean(axis=0)) * length / np.ptp(track, axis=0).max()
    reach = int(np.abs(track).max()) + 2
    edges = np.arange(-4 * reach - 2, 4 * reach + 3) / 4
    fine = ndimage.gaussian_filter(np.histogram2d(*track.T, [edges, edges])[0], 1.6)
    return fine.reshape(2 * reach + 1, 4, -1, 4).sum(axis=(1, 3)) / fine.sum()


def as_jpeg(image):
    Image.fromarray(image.round().clip(0, 255).astype("u1")).save(
        file := io.BytesIO(), "JPEG", quality=85
    )
    return np.asarray(Image.open(file), float)


def aligned_psnr(estimate, truth):
    """At the best shift, since no picture shows where its PSF's origin was."""
    inner = (slice(BORDER, -BORDER),) * 2
    energies = signal.fftconvolve(estimate**2, np.ones(truth[inner].shape), "valid")
    errors = energies - 2 * signal.correlate(estimate, truth[inner], "valid")
    start = BORDER - np.array(np.unravel_index(errors.argmin(), errors.shape))
    return -optimize.minimize(
        lambda shift: -psnr(ndimage.shift(estimate, shift, order=1)[inner], truth[inner]),
        start,
        method="Nelder-Mead",
        options={"maxfev": 25, "initial_simplex": start + 0.4 * np.eye(3, 2)},
    ).fun


def compare(job, shots):
    """A shot is a blurred picture, its truth and its PSF."""
    with warnings.catch_warnings(action="ignore"):
        rows = [
            [aligned_psnr(r, x) for r in (y, ss.deblur(y), ss.deblur(y, k))] for y, x, k in shots
        ]
    before, blind, known = np.transpose(rows)
    report(job, "blurred", f"{before.mean():.2f} dB")
    for name, scores in ("no PSF", blind), ("true PSF", known):
        report(job, name, f"{scores.mean():.2f} dB", f"least gain {min(scores - before):.2f} dB")


def scenes():
    pictures = data.astronaut(), data.coffee(), data.chelsea(), data.stereo_motorcycle()[0]
    greys = [data.camera(), data.coins(), *(255 * color.rgb2gray(x) for x in pictures)]
    return [x[:300, x.shape[1] // 2 - 150 :][:, :300].astype(float) for x in greys]


def simulated():
    rng = np.random.default_rng(1)
    blurs = {
        "shake of 8 to 30 pixels": lambda: shake(rng.uniform(8, 30), rng),
        "disc of radius 2.5 to 7": lambda: ss.deblurring.disc_psf(rng.uniform(2.5, 7)),
    }
    for job, draw in blurs.items():
        shots = []
        for index, x in enumerate(scenes()):
            reach = len(psf := draw()) // 2
            y = rng.normal(signal.fftconvolve(x, psf, "valid"), rng.uniform(1, 3))
            shots.append((as_jpeg(y) if index % 2 else y, x[reach:-reach, reach:-reach], psf))
        compare(job, shots)


def captures(levin09):
    (x,), kernels = load_images(levin09, "im1.png"), np.load(levin09 / "kernels.npz").values()
    photos = load_images(levin09, "im1_kernel?.png")
    compare("real shake", [(y, x, k[::-1, ::-1]) for y, k in zip(photos, kernels, strict=True)])


def sharp(set12):
    found = [ss.deblurring.estimate_psf(x).size > 1 for x in load_images(set12) + scenes()]
    report("sharp pictures", "estimate_psf", f"{sum(found)} of {len(found)} taken for blurred")


def speed():
    rng = np.random.default_rng(1)
    for name, copies, length in ("256x256", 0, 20), ("12 megapixels", 6, 60):
        x = np.tile(data.camera(), (copies, 8)) if copies else data.camera()[:280, 100:380]
        y = rng.normal(signal.fftconvolve(x, shake(length, rng), "valid"), 2)
        report(name, "estimate_psf", time=seconds(lambda y=y: ss.deblurring.estimate_psf(y)))


if __name__ == "__main__":
    main(__doc__, [simulated, captures, sharp, speed])
