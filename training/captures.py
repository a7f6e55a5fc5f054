"""Simulated captures: a scene goes through random optics, a sensor, software and a file.

Every step acts on a pair, the picture with and without its noise, as (2, channels, side, side).
"""

import io
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image
from scenes import log_uniform
from scipy import ndimage, special

PLAIN = 0.3  # the share of plain captures


class Capture(NamedTuple):
    data: np.ndarray
    clean: np.ndarray
    noise: np.ndarray  # before clipping, and without the defects
    levels: np.ndarray | None  # a factor on the noise at each place, if it has one
    follows_brightness: bool
    is_clean: bool
    is_compressed: bool = False
    is_white: bool = False  # if that is known without measuring


def blurred(planes, width):
    return ndimage.gaussian_filter(planes, width, axes=(-2, -1), truncate=3.5)


def defocused(scene, rng):
    if rng.random() < 0.7:
        return blurred(scene, log_uniform(rng, 0.4, 3.5))
    rows, columns = np.indices((9, 9)) - 4
    disc = np.hypot(rows, columns * rng.choice([1, 1, 5])) <= rng.uniform(1.2, 4.4)
    return ndimage.convolve(scene, disc[None] / disc.sum())


def level_map(side, scenes, rng):
    rows, columns = np.indices((side, side), "f4") / side
    kind = rng.integers(6)
    if kind == 0:  # corrected vignetting
        squares = (rows - rng.normal(0.5, 0.1)) ** 2 + (columns - rng.normal(0.5, 0.1)) ** 2
        levels = 1 + log_uniform(rng, 1.5, 7) * squares
    elif kind == 1:
        levels = 1 + log_uniform(rng, 0.6, 3) * rows
    elif kind == 2:
        levels = np.exp(rng.uniform(0.15, 0.45) * scenes.smooth(side))
    elif kind in (3, 4):  # stitched from two exposures
        is_first = (rows < rng.uniform(0.2, 0.8)) & (columns < rng.choice([0.5, 1, 1, 1]))
        levels = np.where(is_first, log_uniform(rng, 1.4, 4) ** rng.choice([-1, 1]), 1)
    else:  # a strip or an inset with far less noise
        is_quiet = (rows < rng.uniform(0.06, 0.35)) & (columns < rng.choice([0.5, 1, 1]))
        levels = np.where(is_quiet, log_uniform(rng, 0.01, 0.3), 1)
    return np.rot90(levels / np.sqrt(np.mean(levels**2)), rng.integers(4)).astype("f4")


def sensed(scene, level, rng):
    """The noise, and whether it follows the brightness."""
    kind, white = rng.random(), rng.standard_normal(scene.shape, "f4")
    if kind < 0.35:
        if rng.random() < 0.06:  # heavy tails
            white *= np.exp(rng.uniform(0.1, 0.4) * rng.standard_normal(scene.shape, "f4"))
        return level * white, False
    if kind < 0.56:  # grain, a scintillator, or a slow amplifier
        widths = log_uniform(rng, 0.4, 1.3) * rng.choice([1, 1, 1, 2]) * np.ones(2)
        widths[rng.integers(2)] *= rng.choice([1, 1, rng.random()])
        grain = blurred(white, widths)
        grain = grain / grain.std() + rng.choice([0, 0, 0, 0.15]) * white[:, ::-1]
        light = scene + rng.choice([2, 10, 40]) if (follows := kind > 0.48) else np.ones(1, "f4")
        return level * grain * np.sqrt(light / light.mean()), follows
    light = scene + rng.choice([0.2, 5, 20]) - scene.min() * (rng.random() < 0.3)
    if kind < 0.88:
        gain, read = level**2 / light.mean(), level * rng.choice([0, 0.1, 0.3, 0.7])
        if rng.random() < 0.06:
            gain = light.mean() / log_uniform(rng, 0.1, 3)
        if light.mean() > 60 * gain:
            return np.sqrt(gain * light + read**2) * white, True
        counts = rng.poisson(light / gain)
        if rng.random() < 0.3:  # a multiplier gives each photon another height
            counts = rng.standard_gamma(2 * counts) / 2
        noise = gain * counts - light + read * white * (rng.random() < 0.7)
        return noise.astype("f4"), True
    looks = log_uniform(rng, 1, rng.choice([8, 60]))
    speckle = rng.standard_gamma(looks, scene.shape, "f4") / looks
    if kind < 0.955:
        return light * (speckle - 1), True
    logarithms = np.log(speckle + 1e-4) - (special.digamma(looks) - np.log(looks))
    logarithms = blurred(logarithms, rng.uniform(0, 0.7, 2))  # as ultrasound and OCT are shown
    return logarithms * (level / logarithms.std()), False


def demosaiced(pair, rng):
    """From one colour at each pixel, by interpolating green and the differences from it."""
    rows, columns = np.indices(pair.shape[-2:]) % 2
    sites = (rows + columns == np.arange(3)[:, None, None]).astype("f4")

    def tent(planes):
        for axis in -2, -1:
            planes = ndimage.convolve1d(planes, [0.5, 1, 0.5], axis, mode="mirror")
        return planes

    raw = (pair * sites).sum(axis=1, keepdims=True)
    cross = np.array([[[[0, 1, 0], [1, 4, 1], [0, 1, 0]]]]) / 4
    green = ndimage.convolve(raw * sites[1], cross, mode="mirror")
    if rng.random() < 0.7:
        others = (1 - sites[1]) * raw
        detail = others - blurred(others, 1.5) * 2
        green = green + (1 - sites[1]) * detail * rng.uniform(0.2, 0.5)
    guide = green * (rng.random() < 0.8)
    red, blue = (guide + tent((raw - guide) * site) for site in sites[::2])
    return np.concatenate([red, green, blue], axis=1)


def toned(values, power, toe):
    """A power law with a straight foot, which keeps 0 and 255."""
    ends = toe**power, (255 + toe) ** power
    curve = (values.clip(0) + toe) ** power + values.clip(None, 0) * power * toe ** (power - 1)
    return 255 * (curve - ends[0]) / (ends[1] - ends[0])


def untoned(values, power, toe):
    return (values / 255 * ((255 + toe) ** power - toe**power) + toe**power) ** (1 / power) - toe


def smoothed_in_camera(pair, rng):
    """Colour is blurred hard, and brightness wherever it holds little more than noise."""
    grey = pair.mean(axis=1, keepdims=True)
    colour = pair - grey
    if pair.shape[1] == 3:
        colour += rng.uniform(0.7, 1) * (blurred(colour, log_uniform(rng, 0.6, 3)) - colour)
    smooth = blurred(grey, rng.uniform(0.6, 1.6))
    detail = grey - smooth
    energy = blurred(detail[0] ** 2, 1.5)
    floor = np.mean((detail[0] - detail[1]) ** 2) * rng.uniform(1, 4) + 1e-9
    return smooth + detail * (1 - rng.uniform(0.3, 1) / (1 + (energy / floor) ** 2)) + colour


@cache
def _zoom(side, factor, order):
    """The matrix that enlarges the start of a line to the whole."""
    places = np.arange(side) / factor + 0.3
    lines = [ndimage.map_coordinates(e, [places], order=order, mode="mirror") for e in np.eye(side)]
    return np.array(lines, "f4").T


def resampled(pair, rng):
    side = pair.shape[-1]
    factor = rng.choice([1, 1.1, 1.2, 1.33, 1.5, 1.7, 1.85, 2, 2, 2.2, 2.6, 3, 3, 3.5, 4, 4, 5])
    matrix = _zoom(side, factor, int(rng.choice([1, 3, 3, 0 if factor % 1 == 0 else 1])))
    return matrix, matrix @ pair @ matrix.T


def rotated(planes, angle, order):
    options = {"reshape": False, "order": 1, "mode": "reflect", "axes": (-2, -1)}
    if order == 3:  # nearly a cubic spline, and far cheaper
        planes = planes + 0.6 * (planes - blurred(planes, 0.6))
    return ndimage.rotate(planes, angle, **options)


def compressed(planes, rng):
    file, quality = io.BytesIO(), int(rng.choice([rng.integers(8, 60), *rng.integers(60, 99, 3)]))
    pixels = np.moveaxis(planes.round().clip(0, 255).astype("u1"), 0, 2).squeeze()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality, subsampling=int(rng.integers(3)))
    return np.moveaxis(np.atleast_3d(np.asarray(Image.open(file), "f4")), 2, 0)


def damaged(data, rng):
    data, side, kind = data.copy(), data.shape[-1], rng.integers(8)
    at = rng.integers(side)
    if kind == 0:
        data[:, at] = rng.choice([0, 255])
    elif kind == 1:
        data += (rng.random(data.shape) < log_uniform(rng, 1e-4, 5e-3)) * rng.uniform(80, 1000)
    elif kind == 2:
        data[:, : side // 10] = data[:, -side // 10 :] = rng.choice([0, 255, np.nan])
    elif kind == 3:
        data[:, at : at + rng.integers(3, 20), side // 2 : -5] = rng.choice([0, 255, np.nan])
    elif kind == 4:
        data[:, rng.random(data.shape[1:]) < rng.uniform(0.01, 0.65)] = np.nan
    elif kind == 7:
        data += 300 * (ndimage.maximum_filter(rng.random(data.shape[1:]) < 3e-4, 3))
    elif kind == 5:  # a colour bar
        data[:, :, : rng.integers(4, side // 5)] = np.linspace(0, 255, side)[:, None]
    else:
        data += rng.normal(0, 0.15 * np.abs(np.diff(data)).mean(), side) * rng.uniform(1, 8)
    return data


def with_own_grain(scene, level, rng):
    """As of paper, film or a deep sky, which a user may well want to keep."""
    grain = blurred(rng.standard_normal(scene.shape[1:], "f4"), log_uniform(rng, 0.55, 1.5))
    grain = grain + rng.choice([0, 0.15, 0.3]) * grain**2 / grain.std()
    return (scene + grain * (min(level, 6) * log_uniform(rng, 0.6, 3) / grain.std())).clip(0)


def plain_capture(scenes, side, channels, rng):
    """White noise or photons, and no software: whatever else looks like noise is the scene."""
    scene, least = scenes.draw(side, channels, materials=0.4)
    level = log_uniform(rng, min(max(least, 0.8), 4), 14)
    if rng.random() < 0.15:
        scene, least = with_own_grain(scene, level, rng), 1
    noise = level * rng.standard_normal(scene.shape, "f4")
    if follows := rng.random() < 0.3:
        noise *= np.sqrt((scene + 2) / (scene.mean() + 2))
    if is_clean := least == 0 and rng.random() < 0.12:
        noise *= 0
    data = (scene + noise).round() if rng.random() < 0.4 else scene + noise
    return Capture(data, scene, data - scene, None, follows, is_clean, is_white=True)


def capture(scenes, side, channels, rng):
    if rng.random() < PLAIN:
        return plain_capture(scenes, side, channels, rng)
    is_camera = rng.random() < (0.6 if channels == 3 else 0.05)
    scene, least = scenes.draw(side, 3 if is_camera else channels)
    if rng.random() < 0.25:
        scene, least = defocused(scene, rng), least / 3
    if not is_camera and rng.random() < 0.03:  # an undeveloped colour mosaic
        gains = np.tile(rng.uniform(0.4, 1, (2, 2)), (side // 2,) * 2)
        scene = scene * (gains * np.exp(np.sign(gains - 0.7) * 0.1 * scenes.smooth(side)))
    is_clean = least == 0 and not is_camera and rng.random() < 0.16
    level = log_uniform(rng, *((max(least, 1.2), 45) if rng.random() < 0.9 or least else (0.02, 2)))
    tone = (rng.uniform(0.4, 0.8), log_uniform(rng, 1, 40)) if rng.random() < 0.1 else None
    if is_camera:
        tone, level = (rng.uniform(0.4, 0.6), log_uniform(rng, 1, 10)), max(level / 1.5, least)
    if not is_camera and rng.random() < 0.06:
        scene = with_own_grain(scene, level, rng)
    scene = scene.astype("f4")
    if tone is not None:
        scene = untoned(scene, *tone)
        level *= (scene.mean() + tone[1]) / (toned(scene, *tone).mean() + 30) / tone[0]
    noise, follows = sensed(scene, level, rng)
    if is_camera:
        variances = (scene + rng.choice([1, 5, 30, 100])) * rng.uniform(
            1, [[[2.5]], [[1]], [[2.5]]]
        )
        noise = rng.standard_normal(scene.shape) * level * np.sqrt(variances / variances.mean())
    elif channels == 3 and rng.random() < 0.3:
        noise *= rng.uniform(0.6, 1.4, (3, 1, 1))
    levels = level_map(side, scenes, rng) if rng.random() < (0.05 if is_camera else 0.24) else None
    noise = noise * (0 if is_clean else 1 if levels is None else levels)
    pair = np.array([scene + noise, scene], "f4")
    if is_camera:
        pair = demosaiced(pair, rng)
        pair += rng.uniform(0, 0.9) * (pair - pair.mean(axis=1, keepdims=True))
        if channels == 1:
            pair = np.einsum("c,pc...->p...", np.float32([0.3, 0.59, 0.11]), pair)[:, None]
    if tone is not None:
        pair = toned(pair, *tone).astype("f4")
    if rng.random() < (0.55 if is_camera else 0.04):
        pair = smoothed_in_camera(pair, rng)
    if rng.random() < (0.4 if is_camera else 0.1):
        pair += rng.uniform(0.3, 1.5) * (pair - blurred(pair, rng.uniform(0.7, 2)))
    if (choice := rng.random()) < (0.05 if is_camera else 0.2):
        matrix, pair = resampled(pair, rng)
        levels = levels if levels is None else (matrix @ levels @ matrix.T).clip(levels.min())
    elif choice < 0.29 and channels == 1:
        angle = rng.uniform(0.5, 20)
        pair = rotated(pair, angle, rng.choice([1, 3]))
        levels = levels if levels is None else rotated(levels, angle, 1)
    if rng.random() < 0.12:  # too much contrast for the file
        pair = pair * rng.uniform(1, 1.5) - rng.uniform(0, 50)
    data, clean, file = pair[0], pair[1], rng.random()
    noise = data - clean
    if is_jpeg := file < (0.45 if is_camera else 0.22):
        data, clean, is_clean = compressed(data, rng), clean.clip(0, 255), False
        noise = data - clean
    elif file < 0.6 or is_camera:
        step = rng.choice([1, 1, 1, 1, 1 / 16, 4])
        data = (data / step).round() * step
        noise, data = data - clean, data.clip(0, 255)
    elif file < 0.66:
        data = data.clip(0)
    if rng.random() < 0.25:
        data = damaged(data, rng)
    sign = -1 if rng.random() < 0.08 else 1
    arrays = [sign * data, sign * clean, noise, levels]
    if rng.random() < 0.5:
        arrays = [a if a is None else a.swapaxes(-1, -2) for a in arrays]
    return Capture(*arrays, follows or bool(tone), is_clean, is_jpeg)
