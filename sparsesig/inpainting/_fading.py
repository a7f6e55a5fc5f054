"""Fade a signal's fill where its surroundings no longer foretell it.

The default prior continues whatever oscillates at nearly full strength, which is worse than nothing
once the phase is lost. An autoregression of each side says how soon that happens, and its own
forecast, which dies away just as fast, takes over there.
"""

import numpy as np

from .._core.arrays import Array

_NARROWEST, _WIDEST = 24, 2048  # gaps; a wider one is faded when it is filled at half the size
_CONTEXT, _LEAST_CONTEXT = 4, 1200  # on each side: in lengths of the gap, and in samples
_MOST_ORDER = 1024


def faded(filled: Array, missing: Array) -> Array:
    """Both are (channels, samples)."""
    if filled.dtype.kind == "c":
        return faded(filled.real, missing) + 1j * faded(filled.imag, missing)
    result = filled.copy()
    for line, gaps, out in zip(filled, missing, result, strict=True):
        for start, stop in np.flatnonzero(np.diff(gaps, prepend=False, append=False)).reshape(
            -1, 2
        ):
            if _NARROWEST <= stop - start <= _WIDEST:
                reach = max(_CONTEXT * (stop - start), _LEAST_CONTEXT)
                first = max(start - reach, 0)
                part = line[first : stop + reach].astype(float)
                out[start:stop] = _faded_gap(part, start - first, stop - first)
    return result


def _faded_gap(line: Array, start: int, stop: int) -> Array:
    places, count = np.r_[:start, stop : len(line)], stop - start
    if len(places) < 2 * count:
        return line[start:stop]
    trend = np.polynomial.Polynomial.fit(places, line[places], 1)(np.arange(len(line)))
    unit = np.std((line - trend)[places]) or np.inf
    rest, total, precision = (line - trend) / unit, np.zeros(count), np.zeros(count)
    unknown = np.ones(count)
    for side, way in (rest[:start], 1), (rest[stop:][::-1], -1):
        if len(side) >= count and (energy := np.mean(side**2)) > 1e-20:
            means, variances = (values[::way] for values in _forecast(side, count))
            total, precision = total + means / variances, precision + 1 / variances
            unknown = np.minimum(unknown, variances / energy).clip(0, _unrepeated(side, count))
    if not precision.all():
        return line[start:stop]
    return line[start:stop] + unit * unknown**2 * (total / precision - rest[start:stop])


def _unrepeated(side: Array, least_lag: int) -> float:
    """The share of its variance that no shifted copy explains. Beats repeat from far apart."""
    from scipy.signal import correlate

    lags = np.arange(least_lag, len(side) // 2)
    energies = np.cumsum(side**2)
    norms = energies[-1 - lags] * (energies[-1] - energies[lags - 1])
    products = correlate(side, side)[len(side) - 1 + lags].clip(0)
    return max(1 - np.max(products**2 / (norms + 1e-9 * energies[-1] ** 2), initial=0), 0)


def _forecast(past: Array, count: int) -> tuple[Array, Array]:
    """The next values and their variances, by Burg's method with the order of least AIC."""
    from scipy.signal import lfilter, lfiltic

    ahead, behind, taps, error = past[1:], past[:-1], np.ones(1), np.mean(past**2)
    best, floor = (np.log(error), taps, error), 1e-12 * error
    for order in range(1, min(len(past) // 3, _MOST_ORDER)):
        reflection = -2 * (ahead @ behind) / (ahead @ ahead + behind @ behind + floor)
        ahead, behind = (ahead + reflection * behind)[1:], (behind + reflection * ahead)[:-1]
        taps = np.append(taps, 0)
        taps, error = taps + reflection * taps[::-1], max(error * (1 - reflection**2), floor)
        if (cost := np.log(error) + 2 * order / len(past)) < best[0]:
            best = cost, taps, error
    taps, error = np.append(best[1], 0), best[2]
    means = lfilter([1], taps, np.zeros(count), zi=lfiltic([1], taps, past[::-1]))[0]
    return means, error * np.cumsum(lfilter([1], taps, np.eye(1, count)[0]) ** 2)
