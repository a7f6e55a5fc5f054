"""Clicks in a signal: short bursts that its neighbours on neither side predict.

Within a frame, tones are an autoregressive process. The constants are judgements, made on the
simulations of ``examples/benchmarks/separation.py``.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from .._core.arrays import Array
from .._core.imaging.gaps import interpolated

REACH = 2048  # in samples, of all that bears on one click
_ORDER, _HOP, _FRAME = 32, 256, 1024
_STRETCH = 128  # over which the scatter of the prediction's errors is measured
_APART = 3.5  # the scatters by which an error stands out
_ROUNDS, _REWEIGHTINGS = 4, 2
_LEAST_EVIDENCE = 25.0  # the fall in the squared errors, in scatters, that a click must bring
_MOST_LEFT = 0.02  # of that fall; the side of a step leaves more
_LEAST_ROUGHNESS = 0.4  # the energy of second differences over a click's; a narrow peak has less


def clicks_in(stack: Array) -> Array:
    """What clicks add to each signal of (channels, samples): zero elsewhere, and at NaN."""
    clicks, missing = np.zeros_like(stack), np.isnan(stack)
    for found, signal, gaps in zip(clicks, interpolated(stack, missing), missing, strict=True):
        signal = signal.astype(float) - signal.mean(dtype=float)
        if len(signal) >= 16 and signal.any():
            found[:] = _clicks(signal / (unit := abs(signal).max()), gaps) * unit
    return clicks


def _clicks(signal: Array, gaps: Array) -> Array:
    """Each round but the last cuts a little wider, so that the next model has seen no click."""
    from scipy.ndimage import grey_opening, label, maximum_filter1d

    clicks, holes = np.zeros_like(signal), grey_opening(gaps, _ORDER) if gaps.any() else gaps
    for _ in range(_ROUNDS * (short := np.flatnonzero(gaps & ~holes)).any()):
        model = _Predictor(signal, holes)
        signal[short] -= model.explaining(model.errors(signal), short, np.ones(len(short)), 0)
    bends = np.diff(signal, 2, prepend=signal[0], append=signal[-1]) ** 2
    # A click bends the signal by about its own size, which bounds what may be taken away.
    sizes = maximum_filter1d(bends, 5)
    for left in reversed(range(_ROUNDS)):
        model = _Predictor(signal - clicks, holes)
        errors = model.errors(signal)
        ahead, behind = (_near(abs(e) > _APART, 1) for e in (errors, model.errors(signal, -1)))
        is_suspect = _near(ahead & behind, 1 if left else 0) & ~holes
        clicks = np.zeros_like(signal)
        if not is_suspect.any():
            return clicks
        places = np.flatnonzero(is_suspect)
        clicks[places] = model.explaining(errors, places, sizes[places], _REWEIGHTINGS)

    # A click spoils the predictions that follow it, so those are judged with it.
    bursts, count = label(_near(is_suspect, model.order // 2))
    wakes = np.maximum(bursts, np.pad(bursts, (model.order // 2, 0))[: len(bursts)])
    remains = model.errors(signal - clicks) ** 2
    fall, excess, roughness, energy = (
        np.bincount(wakes, values, count + 1)
        for values in (errors**2 - remains, remains - 2, bends * _near(is_suspect, 1), clicks**2)
    )
    is_click = (fall > np.maximum(_LEAST_EVIDENCE, excess / _MOST_LEFT)) & (
        roughness > _LEAST_ROUGHNESS * energy
    )
    return clicks * (is_click[wakes] & ~gaps)


class _Predictor:
    """Linear prediction with its own filter for each hop, and errors in units of their scatter."""

    def __init__(self, signal: Array, gaps: Array) -> None:
        from scipy.ndimage import maximum_filter1d

        n, rim = len(signal), (_FRAME - _HOP) // 2
        self.order = min(_ORDER, n // 8)
        frames = sliding_window_view(np.pad(signal, (rim, rim + -n % _HOP)), _FRAME)[::_HOP]
        power = abs(fft.rfft(frames * np.hanning(_FRAME), _FRAME * 5 // 4)) ** 2
        self._filters = _levinson(fft.irfft(power)[:, : self.order + 1])
        self._weights: Array = ~_near(gaps, self.order)
        sizes = np.pad(abs(self.errors(signal)), (0, -n % _STRETCH), "symmetric")
        medians = np.sort(sizes.reshape(-1, _STRETCH))[:, _STRETCH // 2]
        # The louder side of an onset sets the level.
        self._scatter = np.repeat(1.48 * maximum_filter1d(medians, 3) + 1e-6, _STRETCH)[:n]
        self._weights = self._weights / self._scatter

    def errors(self, signal: Array, direction: int = 1) -> Array:
        """Of predicting each sample from those before it, or with -1 from those after it."""
        padded = np.pad(signal, (self.order, 0)[::direction], "reflect", reflect_type="odd")
        windows = sliding_window_view(np.pad(padded, (0, -len(signal) % _HOP)), self.order + 1)
        taps = np.ascontiguousarray(self._filters[:, ::-direction])
        errors = np.einsum("hij,hj->hi", windows.reshape(len(taps), _HOP, -1), taps)
        return errors.ravel()[: len(signal)] * self._weights

    def explaining(
        self, errors: Array, places: Array, variances: Array, reweightings: int
    ) -> Array:
        """What, added at `places`, best explains the errors. Reweighting drops needless samples."""
        from scipy import sparse
        from scipy.sparse.linalg import spsolve

        lags = np.arange(self.order + 1)
        rows = np.minimum(places[:, None] + lags, len(errors) - 1)
        entries = self._filters[rows // _HOP, lags] * self._weights[rows]
        entries[places[:, None] + lags > rows] = 0
        layout = entries.ravel(), rows.ravel(), len(lags) * np.arange(len(places) + 1)
        effects = sparse.csr_array(layout, (len(places), len(errors)))
        normal, variances = effects @ effects.T, variances + self._scatter[places] ** 2
        for _ in range(1 + reweightings):
            damped = normal + sparse.diags_array(1 / variances)
            clicks = spsolve(damped, effects @ errors, permc_spec="NATURAL")
            variances = clicks**2 + 1e-6 * self._scatter[places] ** 2
        return clicks


def _levinson(correlations: Array) -> Array:
    """The prediction-error filter of each row of autocorrelations."""
    filters = np.zeros_like(correlations)
    filters[:, 0], error = 1, correlations[:, 0] * (1 + 1e-9) + 1e-100
    for k in range(1, filters.shape[1]):
        reflection = -np.einsum("ij,ij->i", filters[:, :k], correlations[:, k:0:-1]) / error
        filters[:, : k + 1] += reflection[:, None] * filters[:, k::-1]
        error = error * (1 - reflection**2)
    return filters


def _near(mask: Array, reach: int) -> Array:
    from scipy.ndimage import maximum_filter1d

    return maximum_filter1d(mask, 2 * reach + 1) if reach and mask.any() else mask
