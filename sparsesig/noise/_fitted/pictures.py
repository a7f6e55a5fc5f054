"""The statistics of a picture: what each cell of 16x16 pixels holds in bands of its DCT."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from ..._core.arrays import Array, Shape
from .._model import BLOCK
from .cells import (
    MOST_CELLS,
    TINY,
    Cells,
    Grid,
    Statistics,
    cells_of,
    grid_over,
    logarithm,
    moments,
    statistics_of,
)

SIDE = 2 * BLOCK
_STRIDE = 13  # odd, so that cells meet every phase of a mosaic or of a JPEG's grid
_ENOUGH_CELLS, _PIXELS_PER_CELL = 361, 720
_MOST_COMPARED = 1500  # blocks

# A block's frequencies along each axis fall into five groups, and so into 25 bands.
GROUPS = np.array([0, 1, 2, 2, 3, 3, 4, 4])
_BAND = (5 * GROUPS[:, None] + GROUPS).ravel()
_DOWN, _ACROSS = np.indices((BLOCK, BLOCK)).reshape(2, -1)
# Edges and stripes leak along the axes, so the four rings leave those out.
_RING = np.where(_DOWN * _ACROSS > 0, np.digitize(np.hypot(_DOWN, _ACROSS), (3, 5.2, 7.3)), -1)
_IS_ODD = (_DOWN + _ACROSS) % 2 == 1


def _averaging(labels: Array) -> Array:
    members = labels[:, None] == np.arange(labels.max() + 1)
    return (members / members.sum(axis=0)).astype(np.float32)


BANDS, _RINGS = _averaging(_BAND), _averaging(_RING)
OUTER_RING = slice(28, 29)  # among the features
# Among the features, the two energies of matched differences; and the frequencies in each.
MATCHED = slice(45, 47)
MATCHED_BANDS = _averaging(np.where(_IS_ODD | (_BAND == 0), -1, _DOWN + _ACROSS > 6))


def picture_grid(shape: Shape, most: int = MOST_CELLS) -> Grid:
    if shape[0] == 1:  # reading a small picture must cost little beside denoising it
        most = min(most, max(_ENOUGH_CELLS, shape[1] * shape[2] // _PIXELS_PER_CELL))
    return grid_over(shape, (SIDE, SIDE), _STRIDE, most)


@cache
def cosines(side: int, ndim: int = 2) -> Array:
    """The orthonormal DCT of a flattened block, as a matrix that multiplies from the right."""
    matrix = fft.dct(np.eye(side), axis=0, norm="ortho").T
    return (np.kron(matrix, matrix).astype(np.float32) if ndim == 2 else matrix).copy()


def coefficients_in(values: Array, side: int = BLOCK) -> Array:
    """The DCT of the blocks that start at every fourth pixel, as (cells, blocks, frequencies)."""
    blocks = sliding_window_view(values, (side, side), axis=(1, 2))[:, ::4, ::4]
    return (blocks.reshape(-1, side**2) @ cosines(side)).reshape(len(values), -1, side**2)


def picture_statistics(cells: Cells, jpeg_step: float, planes: int = 1) -> Statistics:
    values, count = cells.values, len(cells.values)
    coefficients = coefficients_in(values)
    power = coefficients**2
    rings = (power.reshape(-1, BLOCK**2) @ _RINGS).reshape(count, -1, 4)
    usual = logarithm(rings.mean(axis=1))
    # Each ring of the block that is quietest in all of them.
    quietest = logarithm(rings[np.arange(count), logarithm(rings).sum(axis=2).argmin(axis=1)])
    lowest = cosines(SIDE, 1)[:, :6].astype(np.float32)
    coarse = (lowest.T @ values @ lowest) ** 2
    small = coefficients_in(values, 4)
    shading, small = small[..., 0], small**2
    fine = np.sort(small[..., [6, 7, 9, 10, 11, 13, 14, 15]].mean(axis=2))
    energies = [
        coarse[:, 1, 1],
        (coarse[:, 1, 2] + coarse[:, 2, 1] + coarse[:, 2, 2]) / 3,
        (coarse[:, 3, 1:4].sum(axis=1) + coarse[:, 1:3, 3].sum(axis=1)) / 5,
        (coarse[:, 0, 2:4] + coarse[:, 2:4, 0]).mean(axis=1) / 2,
        fine[:, :2].mean(axis=1),
        fine[:, 3:8].mean(axis=1),
        *_between_patterns(coefficients, cells.usable).T,
        *matched_differences(coefficients, cells, planes).T,
    ]
    # Noise fills every coefficient, and a pattern only a few: its mean logarithm is far lower.
    evenness = logarithm(power).mean(axis=1) @ _RINGS
    bends = np.diff(values, 2, axis=1)[:, :, 1:-1] + np.diff(values, 2, axis=2)[:, 1:-1]
    roughness = logarithm(small[..., 5:].mean(axis=2))
    shapes = [
        *moments(values),
        *moments(bends),
        *moments(np.diff(np.diff(values, axis=1), axis=2))[1:],
        roughness.std(axis=1).clip(0, 4),
        np.tanh(np.mean(shading * (roughness - roughness.mean(axis=1)[:, None]), axis=1) / 2),
    ]
    return statistics_of(
        cells,
        usual[:, 1:3].mean(axis=1),
        logarithm(power.mean(axis=1) @ BANDS),
        np.column_stack([usual, quietest, evenness, logarithm(np.transpose(energies))]),
        np.column_stack([*shapes, np.zeros((count, 7))]),  # what the other colours show comes last
        [jpeg_step],
    )


def picture_spectrum(bands: Array) -> Array:
    """The variance of each coefficient of a block, from the logarithms of those of the bands."""
    middles = np.bincount(GROUPS, np.arange(BLOCK)) / np.bincount(GROUPS)
    spread = np.array([np.interp(np.arange(BLOCK), middles, e) for e in np.eye(len(middles))])
    return np.exp(spread.T @ bands.reshape(len(middles), -1) @ spread)


def colour_cells(windows: Array) -> list[Cells]:
    """Brightness and two differences of colour, from the windows of three channels."""
    return [cells_of(windows, weights) for weights in cosines(3, 1).T]


def colour_statistics(mixtures: list[Cells], jpeg_step: float, planes: int = 1) -> list[Statistics]:
    """Each also gets another's energies, since a scene's detail is mostly in its brightness."""
    found = [picture_statistics(cells, jpeg_step, planes) for cells in mixtures]
    rings = slice(BANDS.shape[1], BANDS.shape[1] + 4)
    for index, (own, other) in enumerate(zip(found, (found[1], found[0], found[0]), strict=True)):
        lead = other.own + other.unit - own.own - own.unit
        energies = np.column_stack([other.bands[:, 1], other.features[:, rings]]) + lead[:, None]
        own.features[:, -7:-2] = energies.clip(-16, 16) * other.usable[:, None]
        own.features[:, -2:] = index == 0, index > 0
    return [own._replace(brightness=found[0].brightness) for own in found]


def _between_patterns(coefficients: Array, usable: Array) -> Array:
    """The energy along the directions in which blocks vary least, which weaves and mosaics miss.

    Each half of the cells is measured along the principal components of the other, which its own
    noise did not choose.
    """
    details, energies = coefficients[..., 1:], np.zeros((len(usable), 2), np.float32)
    is_first = np.arange(len(usable)) % 2 == 0
    for half in is_first, ~is_first:
        rows = details[~half & usable].reshape(-1, details.shape[-1])
        rows = rows[:: len(rows) // _MOST_COMPARED + 1]
        rows = rows / np.sqrt(np.einsum("ij,ij->i", rows, rows) + np.float32(TINY))[:, None]
        # If blocks are few, a faint slope sends the choice toward high frequencies.
        scatter = rows.T @ rows + np.diag(1e-3 / np.hypot(_DOWN, _ACROSS)[1:] ** 2)
        directions = np.linalg.eigh(scatter)[1][:, :40].astype(np.float32)
        power = np.mean((details[half] @ directions) ** 2, axis=1)
        energies[half] = power @ _averaging(np.arange(40) // 20)
    return energies


def matched_differences(coefficients: Array, cells: Cells, planes: int) -> Array:
    """Half the squared difference of each cell's middle block from its best match elsewhere.

    Half of the frequencies choose the match. The others are measured, in a low and a high band, so
    each is at least the noise on average. They are in units of the cell's variance.
    """
    count, blocks, _ = coefficients.shape
    scales = (cells.deviations / cells.deviations.max()).clip(1e-12).astype(np.float32)
    scaled = coefficients * scales[:, None, None]
    picks = np.flatnonzero(np.repeat(cells.usable, blocks))
    picks = picks[:: len(picks) // _MOST_COMPARED + 1]
    own, others = scaled[:, blocks // 2], scaled.reshape(count * blocks, -1)[picks]
    keys = others[:, _IS_ODD]
    distances = np.einsum("ij,ij->i", keys, keys) / 2 - own[:, _IS_ODD] @ keys.T
    # Nor is the same place in another plane a match, since a sensor's pattern would cancel.
    places = picks // blocks % (count // planes)
    distances.reshape(planes, -1, len(picks))[:, places, np.arange(len(picks))] = np.inf
    squares = ((own - others[distances.argmin(axis=1)]) / scales[:, None]) ** 2 / 2
    return squares @ MATCHED_BANDS
