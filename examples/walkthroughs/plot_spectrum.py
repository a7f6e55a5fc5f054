"""
From a spectrum to a table of peaks
===================================

A Raman spectrum has lines on a glow of fluorescence, and a cosmic ray. One call gives each line's
position, width and area, with errors.
"""

# %%
# Read the two columns. Do not smooth them or subtract a baseline: the fit does better without.
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import sparsesig as ss

samples = Path(ss.__file__).parents[1] / "data"
results = Path(tempfile.mkdtemp(prefix="sparsesig-"))

shifts, counts = np.loadtxt(samples / "spectrum.csv", delimiter=",", skiprows=1, unpack=True)

# %%
# Find the peaks, and put them in order along the axis. Peaks must point up, so negate a spectrum
# of absorption lines.
peaks = ss.find_spikes(counts, ss.spikes.Lines(shifts))
peaks = peaks[np.argsort(peaks.positions[:, 0])]

# %%
# Check the fit. What it leaves should be noise, and here the cosmic ray at 1280.
fit = peaks.background + peaks.render()
figure, (top, bottom) = plt.subplots(
    2, figsize=(10, 5), sharex=True, height_ratios=(3, 1), layout="constrained"
)
top.plot(shifts, counts, color="0.6", linewidth=0.8, label="spectrum")
top.plot(shifts, fit, linewidth=1, label="fit")
top.plot(shifts, peaks.background, "k--", linewidth=0.8, label="baseline")
top.set(ylabel="counts", title=f"{len(peaks)} peaks")
top.legend()
bottom.plot(shifts, counts - fit, color="0.6", linewidth=0.8)
bottom.set(xlabel="Raman shift (1/cm)", ylabel="residual", ylim=(-200, 200))
plt.show()

# %%
# Print the table, and write it for a spreadsheet. The simulation's areas are 6, 4, 40, 12, 5, 7, 5
# and 15 thousand.
print("position  width    area")
for row in peaks.to_array():
    print(
        f"{row['position']:8.1f} {row['width']:6.1f} {row['area']:7.0f} ± {row['area_error']:.0f}"
    )
peaks.to_csv(results / "peaks.csv")
