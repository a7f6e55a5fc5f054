"""Make the samples in this folder from scikit-image's bundled images: python make_samples.py."""

from pathlib import Path

import numpy as np
import tifffile
from PIL import Image, ImageDraw
from scipy import ndimage, signal, special
from skimage import data, draw

import sparsesig as ss

FOLDER = Path(__file__).parent


def save(name, pixels):
    ss.io.write(FOLDER / name, np.clip(pixels, 0, 255), dtype=np.uint8)


def save_film(name, frames, pixel, interval):
    """As ImageJ would, with `pixel` in micrometres and `interval` in seconds."""
    tifffile.imwrite(
        FOLDER / name,
        np.array(frames, np.uint16),
        imagej=True,
        resolution=(1 / pixel, 1 / pixel),
        metadata={"axes": "TYX", "unit": "um", "finterval": interval},
        compression="zlib",
    )


def noisy(rng):
    save("noisy.png", rng.normal(data.chelsea()[50:242, 110:366], 20))


def shake():
    """A hand's shake: a curved path, drawn finely and centred on its mean."""
    time = np.linspace(0, 1, 2000)
    path = np.stack([4 * np.sin(4.5 * time), 11 * time + 1.5 * np.cos(7 * time)], axis=1)
    counts = np.histogramdd(path - path.mean(axis=0), 15, [(-7.5, 7.5)] * 2)[0]
    psf = ndimage.gaussian_filter(counts, 0.5, mode="constant")
    return np.rint(255 * psf / psf.max())


def blurred(rng):
    psf = shake()
    save("psf.png", psf)
    shaken = ndimage.convolve(data.camera().astype(float), psf / psf.sum())
    save("blurred.png", rng.normal(shaken[50:306, 130:386], 2))


def scratched(rng):
    photograph = data.astronaut()[20:212, 100:356]
    mask = Image.new("L", photograph.shape[1::-1])
    for _ in range(9):
        steps = rng.normal(0, 5, 2) + rng.normal(0, 0.7, (30, 2)).cumsum(axis=0)
        points = rng.uniform((0, 0), mask.size) + (steps.cumsum(axis=0) - steps[:15].sum(axis=0))
        ImageDraw.Draw(mask).line(points.ravel().tolist(), 255, int(rng.integers(1, 4)))
    missing = np.asarray(mask)
    save("scratches.png", missing)
    save("scratched.png", np.maximum(photograph, missing[..., None]))


def spots(rng):
    save("spots.png", rng.normal(data.hubble_deep_field()[300:556, 100:356].mean(axis=2) + 10, 4))


def molecules(rng):
    """Molecules that blink on two rings, which are too close for the camera to tell apart."""
    model, frames = ss.spikes.GaussianPSF((32, 32), 1.2), []
    for _ in range(60):
        angles, radii = rng.uniform(0, 2 * np.pi, 7), rng.choice([8.0, 10.0], (7, 1))
        positions = 15.5 + radii * np.stack([np.sin(angles), np.cos(angles)], axis=1)
        frames.append(100 + rng.poisson(model(positions, rng.uniform(1500, 3000, 7)) + 20))
    save_film("molecules.tif", frames, pixel=0.1, interval=0.02)


def nuclei(rng):
    """A dim time-lapse with hot pixels. Its 16 nuclei drift, and two more appear in each frame."""
    grid = np.mgrid[16:160:26, 16:160:26].reshape(2, -1).T
    centres = rng.permutation(grid)[:26] + rng.uniform(-3, 3, (26, 2))
    radii, angles = rng.uniform((6, 8), (8, 11), (26, 2)), rng.uniform(0, np.pi, 26)
    heights, hot, frames = rng.uniform(6, 12, 26), rng.random((160, 160)) < 0.001, []
    for count in range(16, 28, 2):
        centres += rng.normal(0, 0.5, centres.shape)
        light = np.zeros((160, 160))
        for k in range(count):
            light[draw.ellipse(*centres[k], *radii[k], light.shape, angles[k])] = heights[k]
        photons = rng.poisson(ndimage.gaussian_filter(light, 1) + 4)
        frames.append(rng.normal(100 + 4 * photons + 400 * hot, 2).round())
    save_film("nuclei.tif", frames, pixel=0.65, interval=600)


def dusty(rng):
    """A photograph that was shaken, and then scanned with dust on it."""
    psf = shake()
    scene = data.astronaut()[20:354, 90:424]
    photograph = rng.normal(signal.fftconvolve(scene, psf[..., None] / psf.sum(), "valid"), 3)
    photograph[rng.random(photograph.shape[:2]) < 0.002] = 255
    save("dusty.png", photograph)


def spectrum(rng):
    """Raman lines on a glow of fluorescence, in counts, with one cosmic ray."""
    shifts = np.arange(400, 1800.0)
    light = 900 * np.exp(-(((shifts - 1500) / 900) ** 2)) + 200
    centres, areas = [620, 795, 1001, 1031, 1155, 1450, 1583, 1602], [6, 4, 40, 12, 5, 7, 5, 15]
    for centre, area in zip(centres, areas, strict=True):
        light += 1000 * area * special.voigt_profile(shifts - centre, 2 + centre / 800, 1.5)
    counts = rng.poisson(light)
    counts[880] += 2500
    table = np.column_stack([shifts, counts])
    np.savetxt(FOLDER / "spectrum.csv", table, "%d", ",", header="shift,counts", comments="")


if __name__ == "__main__":
    makers = noisy, blurred, scratched, spots, molecules, nuclei, dusty, spectrum
    for seed, make in enumerate(makers):
        make(np.random.default_rng(seed))
