"""
Peaks on a curved baseline
==========================

A simulated Raman spectrum has overlapping peaks, a fluorescent baseline and a cosmic ray. ``Lines``
fits the peaks and the baseline together, from a half width that is only a guess.
"""

import matplotlib.pyplot as plt
import numpy as np

import sparsesig as ss

shifts = np.linspace(400, 1800, 1400)
truth = ss.spikes.Lines(shifts, half_width=5)
spectrum = truth([620, 1001, 1013, 1155, 1450, 1602], [300, 1400, 500, 250, 350, 700])
spectrum += 2500 * np.exp(-(((shifts - 900) / 600) ** 2))
spectrum = np.random.default_rng(0).normal(spectrum, 25)
spectrum[420] += 2000

peaks = ss.find_spikes(spectrum, ss.spikes.Lines(shifts, half_width=4), fit_width=True)

_, ax = plt.subplots(figsize=(9, 4), layout="constrained")
ax.plot(shifts, spectrum, color="0.7", lw=0.8, label="spectrum")
ax.plot(shifts, peaks.background + peaks.model(peaks.positions, peaks.amplitudes), label="fit")
ax.plot(shifts, peaks.background, "--", label="baseline")
ax.vlines(peaks.positions[:, 0], 0, peaks.amplitudes, color="tab:red", label="peaks")
ax.set(
    xlabel="Raman shift (1/cm)",
    title=f"{len(peaks)} peaks of half width {peaks.model.half_width:.1f}",
)
ax.legend()
plt.show()
