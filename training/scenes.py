"""Pictures without noise, from 0 to 255: freely licensed photographs, and synthetic scenes.

The photographs are those that scikit-image and scikit-learn ship. Their camera, grass, gravel,
brick and deep field are left out, so that tests and benchmarks can use them. The photographs of
materials come from two wheels, and every fourth of those is left out likewise.
"""

import zipfile
from pathlib import PurePosixPath

import numpy as np
import skimage.data
from PIL import Image, ImageDraw, ImageFont
from scipy import fft, ndimage
from sklearn.datasets import load_sample_images

SIDE = 256
_PHOTOGRAPHS = (
    "astronaut coffee chelsea rocket immunohistochemistry retina coins moon page text cell"
)


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def resized(plane, factor, method=Image.LANCZOS):
    size = [round(n * factor) for n in plane.shape[::-1]]
    return np.asarray(Image.fromarray(plane.astype("f4")).resize(size, method))


def photographs():
    """As (channels, rows, columns), each with the least noise that hides its own."""
    pictures = [getattr(skimage.data, name)() for name in _PHOTOGRAPHS.split()]
    pictures += [skimage.data.stereo_motorcycle()[0], *load_sample_images().images]
    found = []
    for picture in pictures:
        planes = np.moveaxis(np.atleast_3d(picture), 2, 0)
        for factor, least in (1, 2.5), (0.8, 1.8), (0.62, 1), (0.48, 0), (0.36, 0), (0.25, 0):
            method = Image.BOX if factor == 0.36 else Image.LANCZOS
            shrink = factor / (1 + (len(picture) > 1000))
            small = np.array([resized(plane, shrink, method) for plane in planes])
            pads = [(0, 0), *((0, max(SIDE - n, 0)) for n in small.shape[1:])]
            found.append((np.pad(small, pads, "symmetric").clip(0, 255), least))
    return found


def materials(folder):
    """Felt, plaster, wood, stone and grass, from a folder's wheels: to fit on, and to leave out."""
    found = []
    for wheel in map(zipfile.ZipFile, sorted(folder.glob("*.whl"))):
        for name in sorted(wheel.namelist()):
            if PurePosixPath(name).match("textures/*.png"):
                found.append(Image.open(wheel.open(name)).convert("RGB"))
    if not found:
        raise SystemExit(f"{folder} has no wheels with textures: see docs/noise.md")
    found = [picture for picture in found if min(picture.size) >= SIDE - 1]
    return [picture for at, picture in enumerate(found) if at % 4], found[::4]


def material(pictures, rng):
    """One of them, as another camera at another distance might have shown it."""
    picture = pictures[rng.integers(len(pictures))]
    span = round(min(SIDE * rng.choice([1, 1, log_uniform(rng, 0.7, 4)]), *picture.size))
    left, top = (rng.integers(n - span + 1) for n in picture.size)
    part = np.asarray(picture.crop((left, top, left + span, top + span)))
    method = [Image.BOX, Image.LANCZOS, Image.BICUBIC][rng.integers(3)]
    planes = np.array([resized(plane, SIDE / span, method) for plane in np.moveaxis(part, 2, 0)])
    means = planes.mean(axis=(1, 2), keepdims=True)
    detail = planes - means
    if rng.random() < 0.25:
        detail += rng.uniform(0.4, 1.5) * (detail - ndimage.gaussian_filter(detail, (0, 1, 1)))
    contrast = min(log_uniform(rng, 12, 70) / (detail.std() + 1), 2 * span / SIDE)
    scene = rng.uniform(60, 170) + (means - means.mean()) / 2 + contrast * detail
    return scene.clip(0, 255).astype("f4"), contrast * (span < 1.5 * SIDE)


def field(rng, response, side=SIDE):
    """A Gaussian field of variance 1, whose amplitude is a function of the frequency."""
    down, across = fft.fftfreq(side)[:, None], fft.rfftfreq(side)
    angle, stretch = rng.uniform(0, np.pi), log_uniform(rng, 1, 4) if rng.random() < 0.4 else 1
    cosine, sine = np.cos(angle), np.sin(angle)
    radii = np.hypot((cosine * down + sine * across) * stretch, cosine * across - sine * down)
    white = fft.rfft2(rng.standard_normal((side, side), "f4"))
    values = fft.irfft2(white * response(radii).astype("f4"))
    return (values - values.mean()) / values.std()


def fractal(rng, slope, knee=0.005):
    return field(rng, lambda f: np.hypot(f, knee) ** -slope)


def _canvas(rng, draw):
    canvas = Image.new("L", (2 * SIDE, 2 * SIDE), int(rng.integers(256)))
    draw(ImageDraw.Draw(canvas))
    method = [Image.BOX, Image.LANCZOS, Image.BILINEAR, Image.NEAREST][rng.integers(4)]
    return resized(np.asarray(canvas), 0.5, method)


def leaves(rng):
    least, aspect = log_uniform(rng, 1.5, 14), rng.uniform(0, 1)
    count, tail = int(min(2e5 / least**2, 9000)), rng.uniform(0.1, 0.6)
    radii = np.sort(least / rng.random(count) ** tail)[::-1].clip(0, 120)
    heights = radii * np.exp(aspect * rng.uniform(-1, 1, count))
    rows = np.column_stack([rng.uniform(0, 2 * SIDE, (count, 2)), radii, heights]).tolist()
    shape, rim = rng.choice(["ellipse", "ellipse", "rectangle"]), [None, None, 20][rng.integers(3)]

    def draw(pen):
        for (x, y, a, b), grey in zip(rows, rng.integers(256, size=count).tolist(), strict=True):
            getattr(pen, shape)((x - a, y - b, x + a, y + b), grey, rim)

    return _canvas(rng, draw)


def fibres(rng):
    count, width = int(log_uniform(rng, 20, 12000)), int(rng.integers(1, 6))
    starts = rng.uniform(0, 2 * SIDE, (count, 2))
    ends = starts + rng.normal(rng.normal(0, 8, 2), log_uniform(rng, 3, 60), (count, 2))
    greys = np.sort(rng.integers(256, size=count)) if rng.random() < 0.5 else ends[:, 0] * 91 % 256

    def draw(pen):
        for line, grey in zip(np.hstack([starts, ends]).tolist(), greys.tolist(), strict=True):
            pen.line(line, int(grey), width)

    return _canvas(rng, draw)


def print_(rng):
    size, factor = int(log_uniform(rng, 9, 30)), int(rng.choice([1, 1, 2]))
    page, font = Image.new("L", (factor * SIDE,) * 2, 255), ImageFont.load_default(factor * size)
    letters = list(rng.choice(["etaoinshrdlucmfwypvbgkTAE.,    ", "0123456789 "]))
    for top in range(0, factor * SIDE, int(factor * size * rng.uniform(1, 1.7))):
        line = "".join(rng.choice(letters, 3 * SIDE // size))
        ImageDraw.Draw(page).text((0, top), line, 0, font, stroke_width=int(size > 22))
    return resized(np.asarray(page), 1 / factor, Image.BOX)


def spots(rng):
    """Stars, molecules and beads."""
    heights = rng.pareto(rng.uniform(0.8, 3), (SIDE, SIDE)) + rng.choice([0, 1])
    points = heights * (rng.random((SIDE, SIDE)) < log_uniform(rng, 3e-4, 0.2))
    sky = ndimage.gaussian_filter(points, log_uniform(rng, 0.5, 3))
    sky += rng.choice([0, 3]) * ndimage.gaussian_filter(points[::-1] ** 2 / points.max(), 4)
    return rng.uniform(0, 30) + 240 * sky / np.quantile(sky, rng.choice([0.995, 0.9995, 1]))


def tissue(rng):
    """Nuclei, membranes and filaments, on a dark ground."""
    width = log_uniform(rng, 0.01, 0.08)
    shape = field(rng, lambda f: np.exp(-((f / width) ** 2)))
    if rng.random() < 0.5:
        light = 0.5 + 0.5 * np.tanh((shape - rng.uniform(0, 1.5)) * log_uniform(rng, 1, 10))
    else:
        light = np.exp(-((shape / log_uniform(rng, 0.05, 0.4)) ** 2))
    light = light * np.exp(rng.uniform(0.1, 0.8) * fractal(rng, rng.uniform(0.8, 2)))
    light = ndimage.gaussian_filter(light, log_uniform(rng, 0.5, 2.5))
    return rng.uniform(0, 25) + 230 * light / light.max()


def terrain(rng):
    """Clouds, rock, bark and sand."""
    values = fractal(rng, rng.uniform(0.7, 2.2), log_uniform(rng, 0.004, 0.15))
    if rng.random() < 0.3:
        values = np.abs(values) - 0.8
    if rng.random() < 0.3:  # lit from one side
        values = ndimage.gaussian_filter(values - np.roll(values, 1, 0), rng.uniform(0.4, 1.2))
    values = values / values.std() * np.exp(rng.uniform(0, 0.6) * fractal(rng, rng.uniform(1, 2)))
    return 128 + 125 * np.tanh(values * log_uniform(rng, 0.1, 1.2) + rng.normal(0, 0.5))


def grain(rng):
    """Lawns, paper and deep skies: even all over, and as fine as noise."""
    slope, knee = rng.uniform(0.4, 1.7), log_uniform(rng, 0.003, 0.2)
    blur = rng.choice([0, 0, rng.uniform(0.3, 1.3)])
    values = field(rng, lambda f: np.hypot(f, knee) ** -slope * np.exp(-20 * (blur * f) ** 2))
    values = values + rng.choice([0, 0, 0.1, -0.1]) * values**2
    values = values * np.exp(rng.choice([0, 0, 0.15, 0.3]) * fractal(rng, 2))
    return rng.uniform(60, 170) + log_uniform(rng, 6, 35) * values


def weave(rng):
    """Cloth, gratings and rings."""
    rows, columns = np.indices((SIDE, SIDE), "f4") - rng.uniform(0, SIDE, (2, 1, 1))
    values, wobble = 0, rng.choice([0, 0.5, 3, 8]) * fractal(rng, rng.uniform(1.6, 2.6))
    for _ in range(rng.integers(1, 4)):
        angle = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi), rng.uniform(0, np.pi)])
        phase = log_uniform(rng, 0.2, 2.8) * (rows * np.cos(angle) + columns * np.sin(angle))
        if rng.random() < 0.2:
            phase = (rows**2 + columns**2) / log_uniform(rng, 100, 800)
        values = values + np.sin(phase + wobble) * rng.uniform(0.4, 1)
    values = values * np.exp(rng.choice([0, 0.2, 0.5]) * fractal(rng, rng.uniform(0.8, 2)))
    values = np.tanh(values * log_uniform(rng, 0.2, 2))
    return 128 + 120 * values / np.abs(values).max()


def blocks(rng):
    """Codes, boards and charts."""
    size, levels = int(log_uniform(rng, 3, 40)), rng.choice([2, 2, 5, 256])
    values = rng.integers(levels, size=(SIDE // size + 1,) * 2) / (levels - 1)
    if rng.random() < 0.3:
        values = np.indices(values.shape).sum(axis=0) % 2 if rng.random() < 0.5 else values[[0]]
    values = np.resize(values, (SIDE // size + 1,) * 2)
    return 255.0 * np.kron(values, np.ones((size, size)))[:SIDE, :SIDE]


def shading(rng):
    width = log_uniform(rng, 0.004, 0.03)
    values = field(rng, lambda f: np.exp(-((f / width) ** 2)))
    return rng.uniform(40, 200) + values * rng.choice([0, 3, 15, 30])


_KINDS = {leaves: 5, fibres: 3, print_: 2, spots: 3, tissue: 3, terrain: 5, weave: 3, blocks: 2}
_KINDS |= {shading: 1, grain: 2}


def synthetic(rng):
    odds = np.array(list(_KINDS.values()))
    kind = rng.choice(list(_KINDS), p=odds / odds.sum())
    scene = kind(rng)
    if kind in (leaves, fibres, weave) and rng.random() < 0.7:
        relief = log_uniform(rng, 0.02, 0.3) * fractal(rng, rng.uniform(0.8, 1.8))
        scene = ndimage.gaussian_filter(scene * np.exp(relief), rng.uniform(0.2, 0.7)) * 0.85
    return scene.clip(0, 255).astype("f4")[None], 0


class Scenes:
    def __init__(self, rng, count, folder):
        self._rng, self._photographs = rng, photographs()
        self._coloured = [pair for pair in self._photographs if len(pair[0]) == 3]
        self._made = [synthetic(rng) for _ in range(count)]
        fitted, _ = materials(folder)
        self._materials = [material(fitted, rng) for _ in range(count // 2)]
        self._fields = [(fractal(rng, rng.uniform(1.8, 3))[None], 0) for _ in range(count // 10)]

    def smooth(self, side):
        """A slowly changing field of about unit variance."""
        values = self._crop(self._fields, side)[0][0]
        return (values - values.mean()) / values.std()

    def draw(self, side, channels, materials=0.12):
        """A scene, and the least noise that may be added to it. A share of them are materials."""
        rng = self._rng
        scene, least = self._one(side, channels, materials)
        while rng.random() < 0.25:  # a lawn under a sky
            other, own = self._one(side, channels, materials)
            share = 0.5 + 0.5 * np.tanh((self.smooth(side) - rng.normal(0, 0.6)) * 10)
            scene, least = scene + share * (other - scene), max(least, own)
        return scene, least

    def _one(self, side, channels, materials):
        rng = self._rng
        photos = self._coloured if channels == 3 else self._photographs
        pool = photos if rng.random() < 0.42 else self._made
        is_material = rng.random() < materials
        scene, least = self._crop(self._materials if is_material else pool, side)
        if is_material and rng.random() < 0.6:
            scene = self._outdoors(scene)
        if len(scene) == 3:
            scene = scene[rng.permutation(3)] if rng.random() < 0.5 else scene
            grey = np.einsum("c,c...->...", rng.dirichlet([1, 2, 1]).astype("f4"), scene)[None]
            scene = grey if channels == 1 else grey + rng.uniform(0.4, 1.3) * (scene - grey)
        elif channels == 3:
            tints = rng.normal(0, rng.uniform(0.02, 0.3), (4, 3, 1, 1)).astype("f4")
            other = self._crop(self._made, side)[0] / 128 - 1
            tint = tints[0] + tints[1] * (scene / 128 - 1) + tints[2] * self.smooth(side) / 2
            scene = scene * np.exp(tint + tints[3] * other * (rng.random() < 0.3))
        if rng.random() < 0.6:
            contrast = log_uniform(rng, 0.15, 1.2)
            scene = contrast * scene + rng.random() ** 2 * 255 * (1 - contrast)
        return scene.clip(0, 255), least

    def _outdoors(self, ground):
        """Its detail fades with distance, the light is uneven, and poles stand on it."""
        rng, side = self._rng, ground.shape[-1]
        rows, columns = np.indices((side, side), "f4") - side / 2
        nearness = rng.normal(0, 0.7) * rows / side + rng.uniform(0, 0.2) * self.smooth(side)
        mean = ground.mean(axis=(1, 2), keepdims=True)
        detail = (ground - mean) * np.exp(nearness) * log_uniform(rng, 0.4, 1)
        scene = mean + detail + rng.uniform(0, 15) * self.smooth(side)
        for angle in rng.uniform(0, np.pi, rng.integers(4)):
            across = rows * np.cos(angle) + columns * np.sin(angle) - rng.normal(0, side / 4)
            cover = (log_uniform(rng, 1.5, 8) - np.abs(across)).clip(0, 1)
            scene = scene + cover * (rng.uniform(0, 255) + rng.normal(0, 4) * across - scene)
        return scene.astype("f4")

    def _crop(self, pool, side):
        scene, least = pool[self._rng.integers(len(pool))]
        top, left = (self._rng.integers(n - side + 1) for n in scene.shape[1:])
        part = scene[:, top : top + side, left : left + side]
        return np.rot90(part, self._rng.integers(4), (1, 2)), least
