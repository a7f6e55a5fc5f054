"""The Bayer mosaic, and a first guess at the colours that it leaves out."""

import numpy as np

from .._core.arrays import Array, Shape

PATTERNS = ("RGGB", "BGGR", "GRBG", "GBRG")
_MARGIN = 8  # even, so that mirroring keeps the pattern
_SIDE = 5  # of the window on each side of a pixel whose smoothness decides


def colour_sites(pattern: str, shape: Shape) -> Array:
    """Where red, green and blue were measured, as a mask of (3, rows, columns)."""
    cell = np.array([[letter == colour for letter in pattern] for colour in "RGB"])
    repeats = (1, *(-(-n // 2) for n in shape))
    return np.tile(cell.reshape(3, 2, 2), repeats)[:, : shape[0], : shape[1]]


def directional_interpolation(raw: Array, pattern: str) -> Array:
    """Differences between colours are smooth, so each comes from the sides where it varies least.

    After Pekkucuksen and Altunbasak, "Gradient based threshold free color filter array
    interpolation", IEEE ICIP, 2010. Green is theirs; red and blue are weighted in the same way.
    """
    from scipy.ndimage import correlate, correlate1d, uniform_filter

    unit = float(np.ptp(raw)) or 1.0
    mosaic = np.pad(((raw - raw.min()) / unit).astype(np.float32), _MARGIN, "reflect")
    sites = colour_sites(pattern, mosaic.shape)
    signs = np.where(sites[1], np.float32(-1), np.float32(1))
    sides = []  # for each: the shift that fetches the neighbour there, a weight and an estimate
    for axis in 0, 1:
        differences = signs * correlate1d(mosaic, [-0.25, 0.5, -0.5, 0.5, -0.25], axis)
        roughness = uniform_filter(np.abs(correlate1d(differences, [-1, 0, 1], axis)), _SIDE)
        weights = 1 / (roughness + 1e-5) ** 2
        for way in -1, 1:
            taps = np.array([0, 0, 0, 0.56, 0.35, 0.08, 0.01])[::way]
            nearby = correlate1d(differences, taps, axis)
            sides.append(((-way, axis), np.roll(weights, -2 * way, axis), nearby))
    total = sum(weights for _, weights, _ in sides)
    excess = sum(weights * nearby for _, weights, nearby in sides) / total
    green = np.where(sites[1], mosaic, mosaic + excess)
    diagonal = np.zeros((7, 7))
    diagonal[2:5:2, 2:5:2], diagonal[::6, 2:5:2], diagonal[2:5:2, ::6] = 10 / 32, -1 / 32, -1 / 32
    opposite, planes = correlate(excess, diagonal), []
    for own in sites[::2]:
        known = np.where(own, excess, opposite)
        between = sum(weights * np.roll(known, *shift) for shift, weights, _ in sides) / total
        planes.append(green - np.where(sites[1], between, known))
    colours = np.array([planes[0], green, planes[1]])[:, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    return raw.min() + unit * colours.astype(raw.dtype)
