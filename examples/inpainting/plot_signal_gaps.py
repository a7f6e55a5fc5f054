"""
Gaps in a signal
================

The windows of a signal that is made of a few tones span few dimensions, so the tones continue
through gaps that are several periods long. The record is simulated.
"""

import matplotlib.pyplot as plt
import numpy as np

import sparsesig as ss

time = np.arange(900)
clean = np.exp(-time / 800) * (np.sin(time / 4) + 0.7 * np.sin(time / 6.3 + 1)) + time / 900
record = np.random.default_rng(0).normal(clean, 0.03)
for start, length in (150, 25), (380, 70), (700, 45):
    record[start : start + length] = np.nan

filled = ss.inpaint(record)

# %%
figure, ax = plt.subplots(figsize=(11, 3.5), layout="constrained")
ax.plot(clean, color="0.8", linewidth=3, label="truth")
ax.plot(record, linewidth=0.8, label="record")
ax.plot(np.where(np.isnan(record), filled, np.nan), label="filled")
ax.set_xlabel("sample")
ax.legend(ncols=3)
plt.show()
