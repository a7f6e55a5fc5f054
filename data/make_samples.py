"""Make the samples in this folder from scikit-image's bundled images: python make_samples.py."""

from pathlib import Path

import numpy as np
import tifffile
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage import data

import sparsesig as ss

FOLDER = Path(__file__).parent


def save(name, pixels):
    ss.io.write(FOLDER / name, np.clip(pixels, 0, 255), dtype=np.uint8)


def noisy(rng):
    save("noisy.png", rng.normal(data.chelsea()[50:242, 110:366], 20))


def blurred(rng):
    """A hand's shake: a curved path, drawn finely and centred on its mean."""
    time = np.linspace(0, 1, 2000)
    path = np.stack([4 * np.sin(4.5 * time), 11 * time + 1.5 * np.cos(7 * time)], axis=1)
    counts = np.histogramdd(path - path.mean(axis=0), 15, [(-7.5, 7.5)] * 2)[0]
    psf = ndimage.gaussian_filter(counts, 0.5, mode="constant")
    psf = np.rint(255 * psf / psf.max())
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
    tifffile.imwrite(
        FOLDER / "molecules.tif",
        np.array(frames, np.uint16),
        imagej=True,
        resolution=(10, 10),
        metadata={"axes": "TYX", "unit": "um", "finterval": 0.02},
        compression="zlib",
    )


if __name__ == "__main__":
    for seed, make in enumerate([noisy, blurred, scratched, spots, molecules]):
        make(np.random.default_rng(seed))
