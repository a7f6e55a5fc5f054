"""How `denoise`, with no arguments, fares on many kinds of trouble. It needs no downloads.

Each trouble is drawn at a random severity for each scene. The rival is `denoise` itself, given the
level of white noise that scores best against the truth. The simple remedy is the median or Gaussian
filter, or the two in turn, that scores best.
"""

import io

import numpy as np
from harness import load_images, main, psnr, report
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage, signal
from skimage import color, data

import sparsesig as ss

GREY = ["camera", "brick", "grass", "gravel", "moon", "coins", "page", "text", "cell", "clock"]
COLOUR = ["astronaut", "coffee", "chelsea", "rocket", "hubble_deep_field", "immunohistochemistry"]
SIDE = 160


def crop(picture, rng):
    top, left = (rng.integers(n - SIDE + 1) for n in picture.shape[:2])
    return picture[top : top + SIDE, left : left + SIDE].astype(float)


def colour_scenes(rng):
    return [crop(getattr(data, name)(), rng) for name in COLOUR]


def grey_scenes(rng):
    page = Image.new("L", (SIDE, SIDE), 240)
    words = "\n".join(" ".join(map(str, rng.integers(10**5, size=8))) for _ in range(14))
    ImageDraw.Draw(page).multiline_text((2, 0), words, 20, ImageFont.load_default(10), spacing=2)
    greys = [crop(getattr(data, name)(), rng) for name in GREY]
    return [*greys, *(color.rgb2gray(x).round() for x in colour_scenes(rng)), np.array(page, float)]


def compressed(image, quality):
    file = io.BytesIO()
    Image.fromarray(image.round().clip(0, 255).astype("u1")).save(file, "JPEG", quality=quality)
    return np.array(Image.open(file), float)


# A trouble returns the spoiled scene and its truth.
def faint_noise(x, rng):
    return rng.normal(x, rng.uniform(3, 6)), x


def strong_noise(x, rng):
    return rng.normal(x, rng.uniform(15, 50)), x


def hot_pixels(x, rng):
    hot = rng.random(x.shape) < rng.uniform(0.0005, 0.005)
    return rng.normal(x, 6) + hot * rng.exponential(400, x.shape), x


def salt_and_pepper(x, rng):
    hit = rng.random(x.shape) < rng.uniform(0.01, 0.3)
    return np.where(hit, rng.choice([0, 255], x.shape), rng.normal(x, 5).clip(0, 255)), x


def garbled_pixels(x, rng):
    hit = rng.random(x.shape) < rng.uniform(0.01, 0.1)
    return np.where(hit, rng.uniform(0, 255, x.shape), rng.normal(x, 4)), x


def flat_fielded(x, rng):
    rows, columns = np.indices(x.shape) / SIDE - rng.uniform(0.3, 0.7, (2, 1, 1))
    return rng.normal(x, rng.uniform(5, 10) * (1 + 5 * (rows**2 + columns**2))), x


def clipped(x, rng):
    x = (1.5 * (x - x.mean()) + 60).clip(0, 255)
    return rng.normal(x, rng.uniform(15, 35)).clip(0, 255), x


def photons(x, rng):
    gain = x.mean() / 10 ** rng.uniform(-0.7, 1.7)
    return gain * rng.poisson(x / gain), x


def speckle(x, rng):
    looks = rng.integers(1, 10)
    return x * rng.gamma(looks, 1 / looks, x.shape), x


def enlarged(x, rng):
    x, factor = x[: SIDE // 2, : SIDE // 2], rng.uniform(1.5, 3.5)
    return ndimage.zoom(rng.normal(x, rng.uniform(8, 20)), factor), ndimage.zoom(x, factor)


def registered(x, rng):
    shift, noisy = rng.uniform(0.2, 0.8, 2), rng.normal(x, rng.uniform(8, 20))
    return tuple(ndimage.shift(a, shift, order=1, mode="mirror") for a in (noisy, x))


def noisy_jpeg(x, rng):
    return compressed(rng.normal(x, rng.uniform(5, 20)), int(rng.integers(40, 95))), x


def coarse_jpeg(x, rng):
    return compressed(x, int(rng.integers(10, 40)))[3:, 5:], x[3:, 5:]


def raw_mosaic(x, rng):
    rows, columns = np.indices(x.shape[:2])
    x = (x * [0.5, 1, 0.6])[rows, columns, rows % 2 + columns % 2]
    return rng.normal(x, rng.uniform(3, 8)), x


def grey_as_colour(x, rng):
    return np.dstack([rng.normal(x[..., 1], 12)] * 3), x[..., [1, 1, 1]]


def simple_remedies(y):
    axes = (0, 1)[: y.ndim]
    for median in (ndimage.median_filter(y, size, axes=axes) for size in (1, 3, 5)):
        for std in 0, 0.4, 0.6, 0.9, 1.4, 2.2, 3.5, 6:
            yield ndimage.gaussian_filter(median, std, axes=axes)


def sweep(trouble, scenes, rng):
    gains, leads, simple = [], [], []
    for scene in scenes:
        y, x = trouble(scene, rng)
        axis, level = -1 if y.ndim == 3 else None, 1.25 * np.abs(y - x).mean()
        rivals = [ss.denoise(y, sigma=f * level, channel_axis=axis) for f in (0.8, 1.2, 1.8, 3)]
        score = psnr(ss.denoise(y, channel_axis=axis), x)
        gains.append(score - psnr(y, x))
        leads.append(score - max(psnr(rival, x) for rival in rivals))
        simple.append(max(psnr(remedy, x) for remedy in simple_remedies(y)) - psnr(y, x))
    figures = f"gains {np.mean(gains):.1f} dB", f"at least {min(gains):.1f}"
    job = f"{trouble.__name__}, {len(scenes)} scenes"
    report(job, "sparsesig", *figures, f"{np.mean(leads):+.1f} on the rival")
    ahead = f"ahead on {np.sum(np.greater(simple, gains))}"
    report(job, "simple remedy", f"gains {np.mean(simple):.1f} dB", ahead)


def grey():
    rng = np.random.default_rng(0)
    troubles = [faint_noise, strong_noise, hot_pixels, salt_and_pepper, garbled_pixels]
    for trouble in [*troubles, flat_fielded, clipped, photons, speckle]:
        sweep(trouble, grey_scenes(rng), rng)


def filtered():
    rng = np.random.default_rng(1)
    for trouble in enlarged, registered, noisy_jpeg, coarse_jpeg:
        sweep(trouble, grey_scenes(rng), rng)


def colour():
    rng = np.random.default_rng(2)
    for trouble in faint_noise, noisy_jpeg, coarse_jpeg, raw_mosaic, grey_as_colour:
        sweep(trouble, colour_scenes(rng), rng)


def untouched():
    changes = [np.std(ss.denoise(x) - x) for x in grey_scenes(np.random.default_rng(3))]
    figures = f"changes by {np.median(changes):.1f} grey levels", f"at most {max(changes):.1f}"
    report("no added noise, 17 scenes", "sparsesig", *figures)


def records():
    rng, t = np.random.default_rng(4), np.arange(6000.0)
    cleans = [
        np.resize(rng.normal(size=7), t.size),
        signal.chirp(t, 0.01, t[-1], 0.45),
        np.sin(2.9 * t) + np.sin(0.03 * t),
        signal.square(t / 70),
        np.cumsum(rng.normal(size=t.size)),
        signal.lfilter([1], [1, -0.97], rng.random(t.size) < 0.004),
        np.sin(t / 40) * np.exp(-t / 2000),
        sum(1 / (1 + ((t - centre) / 6) ** 2) for centre in rng.uniform(0, t.size, 30)),
    ]

    def white(x, rng):
        return rng.normal(x, x.std() * 10 ** rng.uniform(-2, -0.5)), x

    def low_passed(x, rng):
        b, a = signal.butter(4, rng.uniform(0.15, 0.6))
        return signal.lfilter(b, a, rng.normal(x, 0.3 * x.std())), signal.lfilter(b, a, x)

    for trouble in white, low_passed:
        sweep(trouble, cleans, rng)


def camera_jpegs(polyu):
    pairs = zip(*(load_images(polyu, f"*_{kind}.jpg") for kind in ("real", "mean")), strict=True)
    gains = [psnr(ss.denoise(y, channel_axis=-1), x) - psnr(y, x) for y, x in pairs]
    report("PolyU", "sparsesig", f"gains {np.mean(gains):.1f} dB", f"at least {min(gains):.1f}")


if __name__ == "__main__":
    main(__doc__, [grey, filtered, colour, untouched, records, camera_jpegs])
