"""The evidence for objects at each scale: blobs that stand higher than those of the negative image.

The constants are judgements, made with the images of ``examples/benchmarks/detection.py`` in view.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..._core.arrays import Array
from ..._core.imaging.coarse import Coarse, blur_gain, blurred
from ..._core.imaging.significance import crowd_threshold
from .._bodies.blobs import blobness, peaks
from .._bodies.rays import profiles, quantile
from .._measuring.rows import at

_LEAST_STD = 0.9
_SIGNIFICANT = 5.0  # deviations of white noise
_MOST_BLOBS = 300  # of one scale, in one window
_SIZE_BIAS = 0.4  # for each axis
_TEXTURE_VOTE, _LONE_VOTE, _SATURATED = 0.1, 0.06, 0.0025
_DIMMEST, _CROWD = 20, 3  # how much dimmer, and how many times as many, those larger ones are
_MARGIN = 1.5  # over the second deepest decoy
_LEVELLING = 4.0  # the rays of a slope fall in their last step by a quarter of their whole fall


class Window(NamedTuple):
    """A part of the sample, in a unit in which single precision serves."""

    values: Array
    searched: Array
    saturated: Array
    noise: float


class Blobs(NamedTuple):
    """Of one scale."""

    stds: Array
    windows: Array  # the index of each blob's window
    positions: Array
    heights: Array  # above the surroundings in three directions of four
    weights: Array  # low for a blob whose size cannot be trusted

    def take(self, rows: Array) -> "Blobs":
        return Blobs(self.stds, *(column[rows] for column in self[1:]))

    def votes(self) -> Array:
        """The three highest count nearly alike: a speck of dust or a cell does not set the size."""
        squares = self.weights * self.heights**2
        capped = np.minimum(squares, np.sort(np.append([0, 0, 0], squares))[-3])
        return (capped + _LONE_VOTE * squares) * np.prod(self.stds) ** _SIZE_BIAS


def ladder_for(shape: tuple[int, ...], aspect: Array) -> list[Array]:
    first = _LEAST_STD * aspect / np.median(aspect)
    count = max(int(2 * math.log2(np.median(shape / first) / 5)), 1) + 1
    return [np.maximum(first * 2 ** (step / 2), 0.5) for step in range(count)]


def blobs_of(sample: list[Window], ladder: list[Array]) -> tuple[list[Blobs], list[Blobs]]:
    """For each scale the bright blobs, and the dark ones."""
    found: dict[int, list[list[tuple[Array, ...]]]] = {s: [[] for _ in ladder] for s in (1, -1)}
    for number, window in enumerate(sample):
        layers = [blobness(window.values, stds) for stds in ladder]
        for index, stds in enumerate(ladder):
            smooth, beside = blurred(window.values, stds / 2), layers[max(index - 1, 0) : index + 2]
            for sign, scales in found.items():
                places = _maxima(window, stds, layers[index], beside, sign)
                heights, weights = _heights(
                    smooth._replace(values=sign * smooth.values), places, stds
                )
                heights -= 2 * window.noise * blur_gain(stds / 2)
                # A saturated spot looks wider and flatter than it is.
                weights[at(window.saturated, places)] *= _SATURATED
                columns = np.full(len(places), number), places, heights, weights
                scales[index].append(tuple(column[heights > 0] for column in columns))
    bright, dark = (
        [
            Blobs(stds, *map(np.concatenate, zip(*parts, strict=True)))
            for stds, parts in zip(ladder, scales, strict=True)
        ]
        for scales in found.values()
    )
    return bright, dark


def chance_level(targets: Array, decoys: Array, all_decoys: Array) -> float:
    """Up to where chance explains the targets: those of a crowd, or else a few clear ones."""
    return min(
        crowd_threshold(targets, decoys), _MARGIN * np.sort(np.append([0, 0], all_decoys))[-2]
    )


def evidence(blobs: list[Blobs], decoys: list[Blobs]) -> tuple[Array, Array]:
    """For each scale the votes beyond those of the decoys, and whether any blob passes chance."""
    totals = (_votes(blobs) - _votes(decoys)).clip(0)
    pooled = ndimage.convolve1d(totals, [0.5, 1, 0.5], mode="constant") * (totals > 0)
    are_clear = np.zeros(len(blobs), bool)
    for index, own in enumerate(blobs):
        near = np.concatenate([other.heights for other in decoys[max(index - 1, 0) : index + 2]])
        are_clear[index] = np.any(
            own.heights > chance_level(own.heights, decoys[index].heights, near)
        )
    return pooled, are_clear


def chosen_scale(votes: Array, blobs: list[Blobs], decoys: list[Blobs]) -> int:
    """That with most votes, unless a few bright objects cast them among many that are larger."""
    index = int(np.argmax(votes))
    if not len(heights := blobs[index].heights):
        return index
    own, least = blobs[index].votes(), np.sort(heights)[-3:][0] / _DIMMEST
    voters = own.sum() ** 2 / (own @ own)
    crowds = [
        (votes[k] > 0) * (np.sum(blobs[k].heights > least) - np.sum(decoys[k].heights > least))
        for k in range(index, min(index + 3, len(blobs)))
    ]
    is_outnumbered = max(crowds) > max(_CROWD * voters, 2 * crowds[0], 12)
    return index + int(np.argmax(crowds)) if is_outnumbered else index


def _votes(blobs: list[Blobs]) -> Array:
    """A blob that lies on a larger and higher one is texture."""
    covered = (_is_texture(own, blobs[index + 2 :]) for index, own in enumerate(blobs))
    shares = (np.where(is_texture, _TEXTURE_VOTE, 1) for is_texture in covered)
    return np.array([own.votes() @ share for own, share in zip(blobs, shares, strict=True)])


def _maxima(window: Window, stds: Array, layer: Coarse, beside: list[Coarse], sign: int) -> Array:
    """Of the Laplacian of Gaussian, over place and scale."""
    least = _SIGNIFICANT * window.noise * blur_gain(stds) * len(stds) ** 0.5
    places, responses = peaks(
        layer._replace(values=sign * layer.values), stds, least, 4 * _MOST_BLOBS
    )
    places = np.minimum(places, np.array(window.values.shape) - 1)
    kept = at(window.searched, places)
    for other in beside:
        kept &= other is layer or responses >= sign * other.at(places)
    return places[kept][:_MOST_BLOBS]


def _heights(smooth: Coarse, places: Array, stds: Array) -> tuple[Array, Array]:
    """With weights. A blob that the border cuts must level off, which a slope does not."""
    frames = np.tile(np.diag(stds * len(stds) ** 0.5 / smooth.factors), (len(places), 1, 1))
    values = profiles(smooth.values, smooth.from_pixels(places), frames, np.arange(5) * 0.45)
    falls = values[..., 0] - np.fmin.reduce(values[..., 2:], axis=-1)
    whole = np.quantile(np.nan_to_num(falls), 0.25, axis=-1)
    cut = quantile(falls - _LEVELLING * np.abs(values[..., 4] - values[..., 3]), 0.25)
    # One that the borders cut on both sides of an axis has no size along it.
    reach = stds * len(stds) ** 0.5 * 0.9 / smooth.factors
    centres = smooth.from_pixels(places)
    cut[
        np.any((centres < reach) & (centres > np.subtract(smooth.values.shape, 1) - reach), axis=1)
    ] = 0
    return np.fmax(whole, cut), np.where(cut > whole, np.mean(falls == falls, axis=-1) ** 3, 1)


def _is_texture(fine: Blobs, coarser: list[Blobs]) -> Array:
    """Which blobs lie on one that is larger and higher."""
    covered = np.zeros(len(fine.heights), bool)
    for coarse in coarser:
        if len(coarse.heights):
            radii = coarse.stds * len(coarse.stds) ** 0.5 * 1.1
            own, other = (np.c_[b.positions / radii, 2 * b.windows] for b in (fine, coarse))
            distances, nearest = KDTree(other).query(own)
            covered |= (distances < 1) & (coarse.heights[nearest] > fine.heights)
    return covered
