"""Statistics of simulated data, each with the noise that is really in it."""

import collections
from functools import partial

import captures
import numpy as np
import scenes
import signals
from scipy import fft

from sparsesig.noise._fitted import pictures, records
from sparsesig.noise._fitted.cells import cells_of
from sparsesig.noise._fitted.jpeg import jpeg_step

# Sides of pictures, and how often each is drawn.
SIDES = {44: 0.12, 84: 0.3, 124: 0.3, 180: 0.28}
# Numbers of frames of signals, each with the lengths of frames that go with it.
FRAMES = {5: [32], 15: [32], 39: [32, 64, 128, 256, 512], 71: [32, 64, 128, 256, 512], 199: [512]}
# How many frequencies each band has.
WIDTHS = {"pictures": np.count_nonzero(pictures.BANDS, axis=0), "records": np.diff(records.EDGES)}
SEEDS = {"pictures": 5, "records": 2}
_CLEAR = 0.13  # the deviation of a variance's logarithm from which it counts as varying


def example(found, observed, noise, clean, levels, widths, capture):
    """`observed`, `noise` and `clean` are energies as (cells, bands)."""
    usable, unit = found.usable, np.exp(found.unit)
    if capture.is_compressed:  # what the file has dropped cannot be removed
        noise = np.minimum(noise, observed + (np.arange(noise.shape[1]) == 0) * noise)
    noise = noise + 1e-9 * unit
    own = noise @ widths / widths.sum()
    for _ in range(2):
        spectrum = np.mean((noise / np.sqrt(own)[:, None])[usable], axis=0)
        spectrum /= np.sqrt(own)[usable].mean()
        weights = np.sqrt(spectrum) * widths
        own = noise / spectrum @ weights / weights.sum()
    own = np.log(own)
    place = 0 * own if levels is None else np.log(levels)
    fitted = 0 * own
    if capture.follows_brightness and usable.sum() > 4:
        design = np.vander(found.brightness[:, 0], 3)
        fitted = design @ np.linalg.lstsq(design[usable], (own - place)[usable])[0]
    varies = fitted[usable].std() > _CLEAR, place[usable].std() > _CLEAR
    if not capture.follows_brightness:
        own = place + np.log(np.mean(np.exp(own - place)[usable]))
    inner = np.log(spectrum[1:])
    is_coloured = np.cov(inner, aweights=widths[1:], ddof=0) > 0.04 + 0.5 / usable.sum()
    flags = np.array([*varies, is_coloured and not capture.is_white]) * (not capture.is_clean)
    return {
        "features": found.features,
        "own": found.own,
        "brightness": found.brightness,
        "usable": usable,
        "level": (own - found.unit).clip(-30, 30),
        "spectrum": np.log(spectrum),
        "scene": np.log(clean / unit + 1e-9).clip(-30, 30),
        "flags": [*flags, capture.is_clean],
        "floor": np.clip(np.log(0.05 / unit), -25, 25) if capture.is_clean else -25.0,
    }


def _block_energies(windows):
    return np.mean(pictures.coefficients_in(windows.astype("f4")) ** 2, axis=1) @ pictures.BANDS


def picture_examples(count, rng, cache):
    pool = scenes.Scenes(rng, max(count // 25, 20), cache)
    for _ in range(count):
        side = int(rng.choice(list(SIDES), p=list(SIDES.values())))
        capture = captures.capture(pool, side, 3 if rng.random() < 0.14 else 1, rng)
        grid = pictures.picture_grid((1, side, side))
        data, clean, noise = (np.array([grid.cut(c[None]) for c in a]) for a in capture[:3])
        levels = capture.levels
        levels = levels if levels is None else np.mean(grid.cut(levels[None]) ** 2, axis=(1, 2))
        mixtures = pictures.colour_cells(data) if len(data) == 3 else [cells_of(data[0])]
        if not all(cells.usable.sum() > 1 for cells in mixtures):
            continue
        step = jpeg_step(capture.data[:, None])
        if len(data) == 3:
            found = pictures.colour_statistics(mixtures, step)
        else:
            found = [pictures.picture_statistics(mixtures[0], step)]
        weights = pictures.cosines(len(data), 1).T
        for index in [0, rng.integers(1, 3)][: len(found)]:
            cells = mixtures[index]
            observed = _block_energies(cells.values) * cells.deviations[:, None] ** 2
            parts = (_block_energies(np.tensordot(weights[index], a, 1)) for a in (noise, clean))
            yield example(found[index], observed, *parts, levels, WIDTHS["pictures"], capture)


def _band_energies(windows):
    window = np.kaiser(windows.shape[-1], 9)
    spectra = fft.rfft((windows[:, 0] * window).astype("f4"), 2 * records.EDGES[-1])[:, :-1]
    return records.in_bands(np.abs(spectra) ** 2) / np.sum(window**2)


def record_examples(count, rng):
    for _ in range(count):
        frames = rng.choice(list(FRAMES), p=[0.07, 0.13, 0.47, 0.25, 0.08])
        size = (frames + 1) * rng.choice(FRAMES[frames]) // 2
        capture, grid = signals.capture(size, rng), records.record_grid((1, 1, size))
        data, clean, noise = (grid.cut(values[None, None]) for values in capture[:3])
        levels = capture.levels
        levels = levels if levels is None else np.mean(grid.cut(levels[None, None]) ** 2, (1, 2))
        if (cells := cells_of(data)).usable.sum() > 1:
            found = records.record_statistics(cells)
            parts = map(_band_energies, (noise, clean - clean.mean(axis=2, keepdims=True)))
            yield example(found, None, *parts, levels, WIDTHS["records"], capture)


def simulate(kind, seed, cache, count=24000):
    """Write a file for each number of cells."""
    draw = partial(picture_examples, cache=cache) if kind == "pictures" else record_examples
    groups = collections.defaultdict(list)
    for drawn in draw(count, np.random.default_rng(seed)):
        drawn = {name: np.asarray(values, "f2") for name, values in drawn.items()}
        if all(np.isfinite(values).all() for values in drawn.values()):
            groups[len(drawn["own"])].append(drawn)
    cache.mkdir(parents=True, exist_ok=True)
    for cells, group in groups.items():
        arrays = {name: np.array([drawn[name] for drawn in group]) for name in group[0]}
        np.savez(cache / f"{kind}_{cells}_{seed}.npz", **arrays)
