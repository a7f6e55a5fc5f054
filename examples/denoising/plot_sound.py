"""
Noisy and clipped sound
=======================

A plucked melody is sparse in its spectrogram, and not in wavelets. ``denoise`` finds that out for
itself. ``declip`` uses the same sparsity to restore the peaks that a recorder has cut off.
"""

import matplotlib.pyplot as plt
import numpy as np

import sparsesig as ss

RATE = 8000
t = np.arange(2400) / RATE
melody = np.concatenate(
    [
        sum(np.sin(2 * np.pi * pitch * h * t + h**2) / h for h in range(1, 8))
        * np.exp(-9 * t)
        * np.minimum(300 * t, 1)
        for pitch in (262, 330, 392, 523, 440, 349)
    ]
)
noisy = np.random.default_rng(0).normal(melody, 0.15)
sounds = {
    "noisy": noisy,
    'method="wavelet"': ss.denoise(noisy, method="wavelet"),
    "denoise": ss.denoise(noisy),
}

# %%
transform = ss.operators.ShortTimeFourier(melody.shape, 256)
extent = (*transform.times[[0, -1]] / RATE, 0, RATE / 2)
figure, axes = plt.subplots(1, 3, figsize=(11, 3.6), sharey=True, layout="constrained")
for ax, (name, sound) in zip(axes, sounds.items(), strict=True):
    decibels = 20 * np.log10(np.abs(transform(sound))[:, :129].T + 1e-6)
    ax.imshow(decibels, origin="lower", aspect="auto", extent=extent, vmin=-45, vmax=5)
    ax.set(title=f"{name}: error {np.std(sound - melody):.3f}", xlabel="seconds")
axes[0].set_ylabel("Hz")
plt.show()

# %%
# The limits need not be given, nor be equal.
clipped = melody.clip(-0.9, 0.7)
restored = ss.inpainting.declip(clipped)

shown = np.arange(2500, 2650)
figure, ax = plt.subplots(figsize=(11, 3.2), layout="constrained")
ax.plot(shown, melody[shown], color="0.75", linewidth=4, label="melody")
for name, sound in ("declip", restored), ("clipped", clipped):
    ax.plot(shown, sound[shown], label=f"{name}: error {np.std(sound - melody):.3f}")
ax.set_xlabel("sample")
ax.legend(loc="lower right")
plt.show()
