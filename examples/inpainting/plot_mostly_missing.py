"""
80% of the pixels missing
=========================

Similar patches lose different pixels, so together they still show the picture. NaN marks what is
missing.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage import color, data, metrics

import sparsesig as ss

clean = color.rgb2gray(data.astronaut())[20:220, 120:320]
damaged = np.where(np.random.default_rng(0).random(clean.shape) < 0.8, np.nan, clean)

# %%
figure, axes = plt.subplots(1, 4, figsize=(14, 4), layout="constrained")
axes[0].imshow(np.nan_to_num(damaged), cmap="gray", vmin=0, vmax=1)
axes[0].set_title("what is known")
for ax, method in zip(axes[1:], ["tv", "dictionary", "lowrank"], strict=True):
    filled = ss.inpaint(damaged, method=method)
    ax.imshow(filled, cmap="gray", vmin=0, vmax=1)
    ax.set_title(f"{method}: {metrics.peak_signal_noise_ratio(clean, filled, data_range=1):.1f} dB")
for ax in axes:
    ax.set_axis_off()
plt.show()
