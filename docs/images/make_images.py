"""Make the manual's pictures: python docs/images/make_images.py [NAME ...].

Each function here simulates one picture's input. Its `run` executes the code that the pages show
below that picture, so the two cannot drift apart. README.md in this folder credits the photographs.
"""

import re
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage, signal, stats
from skimage import color, data, draw, segmentation, transform

import sparsesig as ss

FOLDER = Path(__file__).parent
SIDE, GAP, TITLE, DPI = 256, 6, 22, 100  # pixels
MAKERS = {}


def picture(make):
    """Register `make(run, rng)`. It returns panels by their titles, or a figure of its own."""
    MAKERS[make.__name__] = make
    return make


def calls_shown():
    """For each picture, the Python block that follows it, on each page that has it."""
    pattern = r"!\[[^\]]*\]\(images/(\w+)\.\w+\)\s*```python\n(.*?)```"
    calls = {}
    for page in sorted(FOLDER.parent.glob("*.md")):
        for name, code in re.findall(pattern, page.read_text("utf-8"), re.DOTALL):
            calls.setdefault(name, set()).add(code)
    return calls


def run_call(name, /, **inputs):
    (code,) = calls_shown()[name]
    names = {"np": np, "ss": ss, **inputs}
    exec(code, names)
    return SimpleNamespace(**names)


def crop(image, top, left, side=SIDE):
    return image[top : top + side, left : left + side].astype(float)


def grey(photo):
    return 255 * color.rgb2gray(photo)


def stretched(image, top):
    """Faint light made visible, with white at `top`."""
    return 255 * np.sqrt(np.clip(image / top, 0, 1))


@picture
def grain(run, rng):
    photo = rng.normal(crop(data.astronaut(), 10, 100), 30)
    return {"Grain": photo, "Denoised": run(photo=photo).clean}


@picture
def specks(run, rng):
    scene = rng.normal(crop(data.camera(), 50, 130), 4).clip(0, 255)
    image = np.where(rng.random(scene.shape) < 0.2, rng.choice([0, 255], scene.shape), scene)
    return {"Specks": image, "Denoised": run(image=image).clean}


@picture
def stripes(run, rng):
    image = rng.normal(1.3 * crop(grey(data.chelsea()), 30, 110), 4) + rng.normal(0, 16, SIDE)
    return {"Stripes": image, "Denoised": run(image=image).clean}


@picture
def photons(run, rng):
    image = rng.normal(2.0 * rng.poisson(crop(data.camera(), 50, 130) / 2), 4)
    model, light = run(image=image).model, np.linspace(0, 220)
    figure, (left, right) = plt.subplots(1, 2, figsize=(6, 2.8), layout="constrained")
    left.imshow(image, cmap="gray", vmin=0, vmax=255)
    left.set(title="Photon noise", xticks=[], yticks=[])
    right.plot(light, np.sqrt(16 + 2 * light), color="0.8", linewidth=5, label="true")
    variance = model.offset + model.gain * light + model.speckle * light**2
    right.plot(light, np.sqrt(variance), label="estimated")
    right.set(title="Its level", xlabel="brightness", ylabel="sigma", ylim=0)
    right.legend()
    return figure


@picture
def defects(run, rng):
    frame = rng.normal(0.6 * crop(data.camera(), 70, 190, SIDE // 2) + 20, 2)
    frame[rng.random(frame.shape) < 0.003] += 400
    frame[draw.line(10, 75, 35, 110)] += 900
    frame[90:93, 20:23] += 900
    frame[:, 100] = 0
    out = run(frame=frame)
    return {
        "As captured": 1.4 * frame,
        "Defects": 255 * out.defects,
        "Repaired": 1.4 * out.repaired,
    }


@picture
def shake(run, rng):
    time = np.linspace(0, 1, 2000)
    track = np.array([6 * np.sin(5.5 * time**1.4), 15 * time - 3 * np.sin(8 * time)])
    track -= track.mean(axis=1, keepdims=True)
    psf = ndimage.gaussian_filter(np.histogram2d(*track, [np.arange(-12.5, 13)] * 2)[0], 0.5)
    scene = crop(data.astronaut(), 180, 100, 320)
    photo = rng.normal(signal.fftconvolve(scene, psf[..., None] / psf.sum(), "valid"), 2)
    return {"Unknown shake": crop(photo, 40, 0), "Deblurred": crop(run(photo=photo).sharp, 40, 0)}


@picture
def stars(run, rng):
    sky, psf = np.zeros((128, 128)), ss.deblurring.gaussian_psf(1.8)
    sky[tuple(rng.integers(4, 124, (2, 90)))] = 10 ** rng.uniform(3.3, 5, 90)
    image = rng.poisson(ndimage.convolve(sky, psf) + 100)
    sharp = run(image=image, psf=psf).sharp
    return {"Stars": stretched(image, 3000), "Deblurred": stretched(sharp, 3000)}


@picture
def beads(run, rng):
    """The lens has coma: each bead has a faint flare on one side."""
    centres = np.mgrid[16:128:32, 16:128:32].reshape(2, -1).T + rng.uniform(-6, 6, (16, 2))
    fluxes = rng.uniform(1e4, 3e4, 16)
    core, flare = (ss.spikes.GaussianPSF((128, 128), std) for std in (1.3, 2))
    image = rng.poisson(core(centres, fluxes) + flare(centres + 2, fluxes / 2) + 100)
    psf = run(beads=image).psf
    return {"Beads": stretched(image, image.max()), "Their PSF": stretched(psf, psf.max())}


@picture
def scratches(run, rng):
    mask = Image.new("1", (SIDE, SIDE))
    for _ in range(14):
        steps = rng.normal(0, 5, 2) + rng.normal(0, 0.7, (30, 2)).cumsum(axis=0)
        points = rng.uniform(0, SIDE, 2) + steps.cumsum(axis=0) - steps[:15].sum(axis=0)
        ImageDraw.Draw(mask).line(points.ravel().tolist(), 1, int(rng.integers(2, 6)))
    lost = np.array(mask)
    photo = np.where(lost[..., None], 255, crop(data.chelsea(), 30, 110))
    return {"Scratches": photo, "Filled": run(photo=photo, lost=lost).filled}


@picture
def removal(run, rng):
    photo, unwanted = crop(data.coins(), 20, 10), np.zeros((SIDE, SIDE), bool)
    unwanted[146:210, 64:172] = True
    marked = segmentation.mark_boundaries(photo / 255, unwanted, (1, 0.7, 0))
    return {"Unwanted": 255 * marked, "Removed": run(image=photo, unwanted=unwanted).cleared}


@picture
def film(run, rng):
    """The camera pans by a pixel in each frame."""
    frames = rng.normal([crop(grey(data.astronaut()), 250, 90 + step) for step in range(10)], 40)
    return {"One of ten frames": frames[5], "Denoised": run(film=frames).clean[5]}


@picture
def clipping(run, rng):
    time, shown = np.arange(4000), np.s_[2000:2400]
    chord = sum(np.sin(rate * time + rng.uniform(0, 6)) for rate in (0.06, 0.09, 0.151))
    sound = rng.normal(chord, 0.01).clip(-1.3, 1.3)
    figure, axes = charts("Clipped", "Restored, over the true sound in grey", sharey=True)
    axes[0].plot(sound[shown], color="0.3")
    axes[1].plot(chord[shown], color="0.8", linewidth=4)
    axes[1].plot(run(sound=sound).restored[shown])
    return figure


@picture
def vignette(run, rng):
    """A lens that blurs and darkens the corners, before a sensor that has lost half its pixels."""
    scene = crop(data.camera(), 70, 190, SIDE // 2)
    rows, columns = np.mgrid[-1:1:128j, -1:1:128j]
    gains = np.exp(-0.7 * (rows**2 + columns**2)) * (rng.random(scene.shape) < 0.5)
    psf = ss.deblurring.disc_psf(1.5)
    y = rng.normal(gains * ndimage.convolve(scene, psf), 1)
    return {"Measured": y, "Reconstructed": run(y=y, gains=gains, psf=psf).image}


@picture
def exposures(run, rng):
    """The input is that of the tutorial's first two steps."""
    page, names = (FOLDER.parent / "forward-models.md").read_text("utf-8"), {}
    for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL)[1:3]:
        exec(code, names)
    return {"One of four exposures": names["y"][0], "Reconstructed": run(**names).image}


@picture
def hadamard(run, rng):
    out = run(image=crop(data.camera(), 50, 130))
    return {"Least squares": out.A.H(out.y), "Reconstructed": out.recovered}


@picture
def kspace(run, rng):
    phantom = transform.resize(data.shepp_logan_phantom(), (128, 128), anti_aliasing=True)
    rows, columns = np.mgrid[-1:1:128j, -1:1:128j]
    coils = 1.6 * np.exp(2j * np.pi * np.arange(6) / 6)
    maps = 1 / (columns + 1j * rows - coils[:, None, None])
    mask = ss.sensing.variable_density_mask(phantom.shape, 0.2, calibration=24, rng=0)
    A = ss.operators.SampledFourier(mask, coil_maps=maps / np.linalg.norm(maps, axis=0))
    samples = A(phantom) + mask * (rng.normal(0, 0.004, (*A.out_shape, 2)) @ [1, 1j])
    before, after = 500 * abs(A.H(samples)), 500 * abs(run(kspace=samples).image)
    return {"A fifth of k-space, zero-filled": before, "Reconstructed": after}


@picture
def views(run, rng):
    """The scan is simulated on a finer grid than the answer's."""
    fine = 0.02 * transform.resize(data.shepp_logan_phantom(), (2 * SIDE, 2 * SIDE))
    angles = np.linspace(0, 180, 30, endpoint=False)
    scanner = ss.operators.Radon(fine.shape, angles, detectors=SIDE, spacing=2)
    sinogram = ss.sensing.sinogram_from_counts(rng.poisson(1e5 * np.exp(-scanner(fine))), flats=1e5)
    before = ss.sensing.reconstruct_ct(sinogram, angles, method="fbp")
    after = run(sinogram=sinogram, angles=angles).image
    return {"30 views, back-projected": 12000 * before, "Reconstructed": 12000 * after}


@picture
def enlarged(run, rng):
    small = Image.fromarray(data.astronaut()[300:428, 120:248]).resize((64, 64))
    large = run(photo=np.array(small)).large
    return {
        "Coarse": np.array(small),
        "Bicubic": np.array(small.resize((SIDE, SIDE))),
        "upscale": large,
    }


@picture
def mosaic(run, rng):
    scene = crop(data.astronaut(), 60, 160, SIDE // 2)
    rows, columns = np.indices(scene.shape[:2])
    raw = rng.poisson(scene[rows, columns, rows % 2 + columns % 2])
    return {"A noisy mosaic": raw, "In colour": run(raw=raw).colour}


@picture
def objects(run, rng):
    image = data.coins()
    outlined = segmentation.mark_boundaries(
        image, run(image=image).found.labels(image), (1, 0.7, 0)
    )
    return {"Objects to count": crop(image, 14, 0), "Found": crop(255 * outlined, 14, 0)}


@picture
def sources(run, rng):
    model, zoom = ss.spikes.GaussianPSF((32, 32), 1.3), SIDE // 32
    frame = rng.poisson(model(rng.uniform(4, 27, (24, 2)), np.full(24, 4000)) + 20)
    shown = 230 * frame / frame.max()
    marked = as_panel(shown)
    found = run(frame=frame).found
    for centre in zoom * (found.positions[:, ::-1] + 0.5):
        ImageDraw.Draw(marked).circle(centre.tolist(), 2.5, "red")
    return {"24 molecules": shown, f"{len(found)} found": np.array(marked)}


@picture
def peaks(run, rng):
    minutes = np.linspace(0, 10, 1200)
    trace = rng.normal(20 + 3 * minutes + 10 * np.sin(minutes / 2), 0.5)
    for start, area in (1.5, 20), (3.6, 40), (3.95, 15), (6, 5), (7.6, 30), (8.2, 45):
        trace += area * stats.exponnorm(1.2, start, 0.05 + start / 150).pdf(minutes)
    found = run(trace=trace, axis=minutes).peaks
    figure, axes = charts("A chromatogram", "Its peaks and their areas", sharey=True)
    axes[0].plot(minutes, trace, color="0.3")
    for row, (apex,) in enumerate(found.positions):
        axes[1].fill_between(minutes, found[row].render(), alpha=0.6, linewidth=0)
        axes[1].text(apex, found.amplitudes[row] + 4, f"{found.areas[row]:.1f}", ha="center")
    axes[1].margins(y=0.15)
    return figure


@picture
def events(run, rng):
    frames = np.arange(1000)
    spikes = rng.poisson(0.01 + 0.08 * (np.sin(frames / 70) > 0.8))
    flash = np.exp(-frames[1:] / 25) - np.exp(-frames[1:] / 2)
    glow = np.convolve(spikes, flash / flash.max())[: len(frames)]
    trace = rng.normal(10 + 4 * np.exp(-frames / 900) + glow, 0.1)
    figure, axes = charts("A calcium trace", "Events, and below them the true spikes")
    axes[0].plot(trace, color="0.3")
    axes[1].vlines(frames, 0, run(trace=trace).events.amplitudes)
    axes[1].vlines(frames, 0, -spikes, color="0.6")
    return figure


@picture
def baseline(run, rng):
    axis = np.arange(2000)
    centres, stds = rng.uniform(50, 1950, (14, 1)), rng.uniform(3, 12, (14, 1))
    lines = rng.uniform(30, 700, 14) @ np.exp(-(((axis - centres) / stds) ** 2) / 2)
    spectrum = rng.normal(900 * np.exp(-axis / 700) + 80 * np.sin(axis / 170) + 200 + lines, 4)
    out = run(spectrum=spectrum)
    figure, axes = charts("A spectrum", "Its two parts", sharey=True)
    axes[0].plot(spectrum, color="0.3")
    axes[1].plot(out.peaks, label="peaks")
    axes[1].plot(out.baseline, label="baseline")
    axes[1].legend(ncols=2, loc="upper right")
    return figure


@picture
def atoms(run, rng):
    image = data.camera()
    figure, (left, right) = plt.subplots(1, 2, figsize=(5.4, 2.9), layout="constrained")
    left.imshow(image, cmap="gray")
    left.set(title="A photograph", xticks=[], yticks=[])
    ss.plotting.plot_atoms(run(image=image).dictionary, ax=right).set_title("Its atoms")
    return figure


@picture
def beats(run, rng):
    times = np.arange(-60, 60)
    narrow = np.exp(-((times / 3) ** 2)) + 0.3 * np.exp(-(((times - 28) / 9) ** 2))
    wide = 0.5 * np.exp(-(((times - 18) / 12) ** 2)) - 0.8 * np.exp(-(((times + 5) / 7) ** 2))
    places = np.cumsum(rng.integers(110, 190, 150))
    record = rng.normal(np.sin(np.arange(places[-1] + 100) / 300) / 2, 0.06)
    for place in places:
        record[place + times] += rng.uniform(0.8, 1.2) * (wide if rng.random() < 0.3 else narrow)
    figure, axes = plt.subplot_mosaic("rr;01", figsize=(7, 3), layout="constrained")
    axes["r"].plot(record[:2000], color="0.3")
    axes["r"].set_title("The start of a record")
    for index, atom in enumerate(run(record=record).beats.atoms):
        axes[str(index)].plot(atom)
        axes[str(index)].set_title(f"Pattern {index}")
    return figure


@picture
def coefficients(run, rng):
    X, truth = rng.normal(size=(80, 200)), np.zeros(200)
    truth[rng.choice(200, 6, replace=False)] = 3, -2, 2.5, 1.5, -3, 2
    y = rng.normal(X @ truth, 0.5)
    figure, axes = charts(
        "Least squares, from 80 samples", "The lasso; circles are true", sharey=True
    )
    for ax, found in zip(axes, (np.linalg.pinv(X) @ y, run(X=X, y=y).model.coef_), strict=True):
        ax.vlines(range(200), 0, found)
        ax.plot(np.flatnonzero(truth), truth[truth != 0], "o", color="0.4", fillstyle="none")
    return figure


def charts(*titles, sharey=False):
    figure, axes = plt.subplots(2, figsize=(7, 3), sharex=True, sharey=sharey, layout="constrained")
    for ax, title in zip(axes, titles, strict=True):
        ax.set_title(title)
    return figure, axes


def as_panel(pixels):
    image = Image.fromarray(np.clip(pixels, 0, 255).round().astype(np.uint8)).convert("RGB")
    return image.resize((SIDE, SIDE), Image.Resampling.NEAREST)


def as_sheet(rows, side=SIDE):
    """Rows of (title, pixels), placed so that a panel of full size is not resampled."""
    width, height = len(rows[0]) * (side + GAP) - GAP, len(rows) * (side + TITLE)
    figure = plt.figure(figsize=(width / DPI, height / DPI))
    for row, panels in enumerate(reversed(rows)):
        for column, (title, pixels) in enumerate(panels):
            left, bottom = column * (side + GAP), row * (side + TITLE)
            figure.figimage(as_panel(pixels).resize((side, side)), left, bottom)
            figure.text((left + side / 2) / width, (bottom + side + 6) / height, title, ha="center")
    return figure


def save(name, figure, suffix):
    figure.canvas.draw()
    image = Image.fromarray(np.array(figure.canvas.buffer_rgba())).convert("RGB")
    plt.close(figure)
    if suffix == "png":
        image.quantize(64, Image.Quantize.MAXCOVERAGE).save(FOLDER / f"{name}.png", optimize=True)
    else:
        image.save(FOLDER / f"{name}.jpg", quality=82, subsampling=0, optimize=True)


def main(names):
    plt.switch_backend("agg")
    plt.rcParams.update(
        {"figure.dpi": DPI, "font.size": 9, "axes.titlesize": 9, "lines.linewidth": 1}
    )
    made = {}
    for name in names or MAKERS:
        made[name] = MAKERS[name](partial(run_call, name), np.random.default_rng(0))
        if isinstance(made[name], dict):
            save(name, as_sheet([made[name].items()]), "jpg")
        else:
            save(name, made[name], "png")
    overview = "grain", "shake", "scratches", "views", "objects"
    if made.keys() >= {*overview}:
        rows = zip(*(made[name].items() for name in overview), strict=True)
        save("overview", as_sheet(list(rows), side=200), "jpg")


if __name__ == "__main__":
    main(sys.argv[1:])
