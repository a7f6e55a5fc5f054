"""
An electrocardiogram
====================

The default for signals blends wavelets and spectrograms, and keeps the sharp beats that a low-pass
filter flattens. The record comes with PyWavelets; noise is added.
"""

import matplotlib.pyplot as plt
import numpy as np
import pywt
from scipy import ndimage

import sparsesig as ss

record = pywt.data.ecg().astype(float)
noisy = np.random.default_rng(0).normal(record, 12)
signals = {
    "noisy": noisy,
    "Gaussian filter": ndimage.gaussian_filter1d(noisy, 3),
    "denoise": ss.denoise(noisy),
}

# %%
figure, axes = plt.subplots(3, figsize=(10, 6), sharex=True, sharey=True, layout="constrained")
for ax, (name, signal) in zip(axes, signals.items(), strict=True):
    ax.plot(record, color="0.7", label="record")
    ax.plot(signal, linewidth=0.8)
    ax.set_title(f"{name}: error {np.std(signal - record):.1f}")
axes[0].legend()
axes[-1].set_xlabel("sample")
plt.show()
