"""The expected values of clipped samples.

Each frame is Gaussian, with the spectrum of the last estimate as its variances. That is reweighted
least squares for the logarithm of each neighbourhood's energy, and so favours sparse spectrograms.
Given the known samples, the clipped ones are a Gaussian that is cut off at the limit. Its mode
would cling to the limit wherever the signal is hard to predict, so we take its mean, which
expectation propagation finds: each bound is replaced by the Gaussian factor with the same effect.
Frames of several lengths answer for each sample, and count by the precision of their answers.

The constants come from ``tuning`` in ``examples/benchmarks/sound.py``.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage, special

from .._core.arrays import Array
from .._core.jit import kernel

_LENGTHS = (64, 256, 512, 1024)
_MOST_UNKNOWNS = 320  # a frame with more would be slow, and leaves its samples to shorter ones
_CAUTION = 0.03  # the precision of one more answer, that there is no excess
_ROUNDS = 12
_NEIGHBOURS = np.outer([1, 2, 1], [1, 12, 1]) / 56  # in time and frequency
_WIDENING = 1.5  # of the variances, since the estimate that they come from is too smooth
_FLOOR = 1e-10  # of the variances, over the squared range of the signal
_DAMPING = 0.7
_LONGEST_RUN = 96  # of clipped samples, for which the windows are long enough
_FADE = 48  # unknown samples beyond each end, in which the signal can come to rest


def restored_peaks(line: Array, sides: Array) -> Array:
    """`sides` is 1 where the truth is above `line`, -1 where it is below, and 0 elsewhere."""
    # Long runs need long windows. Every n-th sample gives those at the cost of short ones.
    step = math.ceil(_long_run(sides) / _LONGEST_RUN)
    result = line.copy()
    for phase in range(step):
        result[phase::step] += _excess(line[phase::step].astype(float), sides[phase::step])
    return result


def _long_run(sides: Array) -> float:
    """The length of run that a quarter of the clipped samples exceed."""
    edges = np.flatnonzero(np.diff(sides != 0, prepend=False, append=False))
    runs = edges[1::2] - edges[::2]
    return float(np.quantile(np.repeat(runs, runs), 0.75))


def _excess(line: Array, sides: Array) -> Array:
    """By how much the signal passes the limits."""
    missing = np.isnan(line)
    if not sides.any() or (missing | (sides != 0)).all():
        return np.zeros(len(line))
    spread = float(np.nanmax(line) - np.nanmin(line)) / 2
    ends = max(_LENGTHS)
    seen = np.pad(np.nan_to_num(line - np.nanmean(line)) / spread, ends)
    free = np.pad(np.pad(missing, _FADE, constant_values=True), ends - _FADE)
    sides = np.pad(sides, ends)
    models = [_FrameModels(seen, sides, free, length) for length in _LENGTHS]
    excess = np.zeros(len(seen))
    for _ in range(_ROUNDS):
        total, precision = np.sum([model.refitted(seen + excess) for model in models], axis=0)
        excess = total / (precision + _CAUTION)
    return spread * (excess * (sides != 0))[ends:-ends]


class _FrameModels:
    """Half-overlapping frames of one length. Flat arrays list the unknowns of one after another."""

    def __init__(self, seen: Array, sides: Array, free: Array, length: int) -> None:
        self._length, self._hop = length, length // 2
        self._window = np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2
        unknown = self._frames(free | (sides != 0))
        is_solvable = unknown.sum(axis=1) <= _MOST_UNKNOWNS
        is_active = self._frames(sides).any(axis=1) & is_solvable
        active, unknown = np.flatnonzero(is_active), unknown[is_active]
        self._needed = np.flatnonzero(ndimage.binary_dilation(is_active))  # with their neighbours
        self._active = is_active[self._needed]
        self._rows, self._places = (np.ascontiguousarray(index) for index in np.nonzero(unknown))
        self._starts = np.append(0, np.cumsum(unknown.sum(axis=1)))
        self._samples = active[self._rows] * self._hop + self._places
        self._sides = sides[self._samples]
        self._seen = self._spectra(seen)[self._active]
        # The Gaussian factors that stand for the bounds: precisions, and those times the means.
        self._precisions, self._pulls = np.zeros((2, len(self._samples)))

    def refitted(self, estimate: Array) -> Array:
        """Under the spectrogram of `estimate`: each excess times its precision, and that."""
        spectra = self._spectra(estimate)
        power = (spectra.real**2 + spectra.imag**2) / self._length
        energy = ndimage.correlate(power, _NEIGHBOURS, mode="mirror")[self._active]
        weights = 1 / (_WIDENING * energy + _FLOOR)
        pulls = self._pulls - fft.irfft(self._seen * weights)[self._rows, self._places]
        means, variances = _marginals(
            fft.irfft(weights), self._starts, self._places, self._precisions, pulls
        )
        self._match_bounds(means, variances)
        means[means * self._sides < 0] = 0
        window = self._window[self._places]
        trust = window**3 / variances  # the precision without the window, faded out by it
        terms = trust * means / window, trust
        return np.array([np.bincount(self._samples, term, len(estimate)) for term in terms])

    def _match_bounds(self, means: Array, variances: Array) -> None:
        """Leave each factor out, cut the rest off at the bound, and match its first two moments."""
        rest = 1 / np.maximum(1 / variances - self._precisions, 1e-9)
        centres = rest * (means / variances - self._pulls)
        margins = self._sides * centres / np.sqrt(rest)
        hazards = np.abs(self._sides) * math.sqrt(2 / math.pi) / special.erfcx(-margins / 2**0.5)
        cut_means = centres + self._sides * np.sqrt(rest) * hazards
        cut_variances = rest * np.clip(1 - hazards * (hazards + margins), 1e-4, 1)
        self._precisions += _DAMPING * (1 / cut_variances - 1 / rest - self._precisions)
        self._pulls += _DAMPING * (cut_means / cut_variances - centres / rest - self._pulls)

    def _frames(self, line: Array) -> Array:
        return sliding_window_view(line, self._length)[:: self._hop]

    def _spectra(self, line: Array) -> Array:
        return fft.rfft(self._frames(line)[self._needed] * self._window)


@kernel
def _marginals(
    by_lag: Array, starts: Array, places: Array, diagonal: Array, pulls: Array
) -> tuple[Array, Array]:
    """For each frame's precision matrix Q, ``Q^-1 pulls`` and the diagonal of ``Q^-1``."""
    means, variances = np.zeros(len(places)), np.zeros(len(places))
    for frame in range(len(by_lag)):
        first, count = starts[frame], starts[frame + 1] - starts[frame]
        matrix = np.zeros((count, count))
        for i in range(count):
            for j in range(i + 1):
                matrix[i, j] = by_lag[frame, places[first + i] - places[first + j]]
            matrix[i, i] += diagonal[first + i]
        _invert_factor(matrix)
        for i in range(count):
            whitened = 0.0
            for j in range(i + 1):
                whitened += matrix[i, j] * pulls[first + j]
            for j in range(i + 1):
                means[first + j] += whitened * matrix[i, j]
                variances[first + j] += matrix[i, j] ** 2
    return means, variances


@kernel
def _invert_factor(matrix: Array) -> None:
    """Replace a lower triangle by the inverse of its Cholesky factor, a row at a time.

    Four finished rows are applied at once, which saves loads. The upper triangle must be zero.
    """
    count = len(matrix)
    fit = np.empty(count)
    for i in range(count):
        row = matrix[i]
        fit[:i] = 0
        left = row[i]
        for j in range(0, i - 3, 4):
            a, b, c, d = matrix[j], matrix[j + 1], matrix[j + 2], matrix[j + 3]
            along_a = along_b = along_c = along_d = 0.0
            for k in range(j + 4):
                along_a += a[k] * row[k]
                along_b += b[k] * row[k]
                along_c += c[k] * row[k]
                along_d += d[k] * row[k]
            for k in range(j + 4):
                fit[k] += along_a * a[k] + along_b * b[k] + along_c * c[k] + along_d * d[k]
            left -= along_a**2 + along_b**2 + along_c**2 + along_d**2
        for j in range(i - i % 4, i):
            along = 0.0
            for k in range(j + 1):
                along += matrix[j, k] * row[k]
            for k in range(j + 1):
                fit[k] += along * matrix[j, k]
            left -= along**2
        row[i] = 1 / math.sqrt(max(left, 1e-13 * row[i]))
        for k in range(i):
            row[k] = -fit[k] * row[i]
