"""Make the pictures of the README and of "Which call for my data?": python make_images.py.

The damage is simulated. The photographs come with scikit-image, and are CC0 or in the public
domain. Each call is the one that the page shows.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage, signal
from skimage import color, data, segmentation, transform

import sparsesig as ss

FOLDER = Path(__file__).parent
SIDE = 176


def crop(picture, top, left, side=SIDE):
    return picture[top : top + side, left : left + side].astype(float)


def grain(rng):
    photo = rng.normal(crop(data.astronaut(), 30, 140), 30)
    return photo, ss.denoise(photo, channel_axis=-1)


def specks(rng):
    scene = rng.normal(crop(data.camera(), 70, 170), 4).clip(0, 255)
    image = np.where(rng.random(scene.shape) < 0.2, rng.choice([0, 255], scene.shape), scene)
    return image, ss.denoise(image, outliers=True)


def stripes(rng):
    scene = 255 * color.rgb2gray(data.chelsea())
    image = rng.normal(1.3 * crop(scene, 80, 120), 4) + rng.normal(0, 16, SIDE)
    return image, ss.denoise(image, stripes=0)


def shake(rng):
    time = np.linspace(0, 1, 2000)
    track = np.array([6 * np.sin(5.5 * time**1.4), 15 * time - 3 * np.sin(8 * time)])
    track -= track.mean(axis=1, keepdims=True)
    psf = ndimage.gaussian_filter(np.histogram2d(*track, [np.arange(-12.5, 13)] * 2)[0], 0.5)
    scene = crop(data.astronaut(), 180, 100, 320)
    photo = rng.normal(signal.fftconvolve(scene, psf[..., None] / psf.sum(), "valid"), 2)
    return crop(photo, 110, 10), crop(ss.deblur(photo, channel_axis=-1), 110, 10)


def gaps(rng):
    scene = crop(ndimage.zoom(data.coffee(), (0.5, 0.5, 1)), 5, 60)
    lost = rng.random(scene.shape[:2]) < 0.7
    photo = np.where(lost[..., None], 0, scene)
    return photo, ss.inpaint(photo, missing=lost, channel_axis=-1)


def views(rng):
    """The scan is simulated on a finer grid than the answer's."""
    fine = 0.03 * transform.resize(data.shepp_logan_phantom(), (2 * SIDE, 2 * SIDE))
    angles = np.linspace(0, 180, 24, endpoint=False)
    scanner = ss.operators.Radon(fine.shape, angles, detectors=SIDE, spacing=2)
    sinogram = ss.sensing.sinogram_from_counts(rng.poisson(1e5 * np.exp(-scanner(fine))), flats=1e5)
    before = ss.sensing.reconstruct_ct(sinogram, angles, method="fbp")
    return 8000 * before, 8000 * ss.sensing.reconstruct_ct(sinogram, angles)


def objects(rng):
    image = data.coins()
    outlined = segmentation.mark_boundaries(image, ss.detect(image).labels(image), (1, 0.7, 0))
    return crop(image, 88, 10), crop(255 * outlined, 88, 10)


def sources(rng):
    model, zoom = ss.spikes.GaussianPSF((22, 22), 1.3, noise="poisson"), SIDE // 22
    frame = rng.poisson(model(rng.uniform(4, 17, (12, 2)), np.full(12, 4000)) + 20)
    shown = np.kron(230 * frame / frame.max(), np.ones((zoom, zoom)))
    marked = as_picture(shown)
    for centre in zoom * (ss.find_spikes(frame, model).positions[:, ::-1] + 0.5):
        ImageDraw.Draw(marked).circle(centre.tolist(), 2.5, "red")
    return shown, np.array(marked)


def film(rng):
    """The camera pans by a pixel in each frame."""
    scene = 255 * color.rgb2gray(data.astronaut())
    frames = rng.normal([crop(scene, 290, 115 + step) for step in range(12)], 40)
    return frames[6], ss.denoise(frames, time_axis=0)[6]


def clipping(rng):
    time = np.arange(4000)
    chord = sum(np.sin(rate * time + rng.uniform(0, 6)) for rate in (0.06, 0.09, 0.151))
    record = rng.normal(chord, 0.01).clip(-1.3, 1.3)
    return trace(record[2000:2300]), trace(ss.inpainting.declip(record)[2000:2300])


def trace(values):
    figure = plt.figure(figsize=(1, 1), dpi=SIDE, facecolor="0.95")
    ax = figure.add_axes((0, 0, 1, 1), ylim=(-3.2, 3.2))
    ax.plot(values, linewidth=0.6)
    ax.set_axis_off()
    figure.canvas.draw()
    return np.array(figure.canvas.buffer_rgba())


def as_picture(pixels):
    return Image.fromarray(np.clip(pixels, 0, 255).round().astype(np.uint8)).convert("RGB")


def save_pair(name, before, after):
    pair = Image.new("RGB", (2 * SIDE + 4, SIDE), "white")
    pair.paste(as_picture(before))
    pair.paste(as_picture(after), (SIDE + 4, 0))
    pair.save(FOLDER / f"{name}.jpg", quality=85, subsampling=0, optimize=True)


def save_overview(columns):
    figure, axes = plt.subplots(2, len(columns), figsize=(11.2, 4.05), layout="constrained")
    figure.get_layout_engine().set(w_pad=0.02, h_pad=0.02, wspace=0, hspace=0)
    for (title, pair), column in zip(columns.items(), axes.T, strict=True):
        column[0].set_title(title)
        for ax, pixels in zip(column, pair, strict=True):
            ax.imshow(as_picture(pixels))
            ax.set(xticks=[], yticks=[], frame_on=False)
    axes[0, 0].set_ylabel("before")
    axes[1, 0].set_ylabel("after")
    figure.savefig(FOLDER / "overview.jpg", dpi=100, pil_kwargs={"quality": 85, "optimize": True})


if __name__ == "__main__":
    makers = grain, specks, stripes, shake, gaps, views, objects, sources, film, clipping
    pairs = {make.__name__: make(np.random.default_rng(0)) for make in makers}
    for name, pair in pairs.items():
        save_pair(name, *pair)
    titles = {
        "grain": "Grain",
        "specks": "Specks",
        "shake": "Unknown shake",
        "gaps": "70% missing",
        "views": "CT from 24 views",
        "objects": "Objects to count",
    }
    save_overview({title: pairs[name] for name, title in titles.items()})
