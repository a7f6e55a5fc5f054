"""
Encode and decode
=================

The encoder only shuffles, adds and rounds, so it suits a weak sensor. The decoder needs nothing
but the file.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from skimage import data, metrics

import sparsesig as ss

image = data.camera()[60:188, 170:298]
figure, axes = plt.subplots(1, 4, figsize=(13, 3.8), layout="constrained")
axes[0].imshow(image, cmap="gray", vmin=0, vmax=255)
axes[0].set_title("8 bits a pixel")

for ax, (ratio, bits) in zip(axes[1:], [(0.125, 4), (0.25, 4), (0.4, 5)], strict=True):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sent.npz")
        ss.sensing.encode(image, ratio=ratio, bits=bits, seed=1).save(path)
        decoded = ss.sensing.decode(ss.sensing.Measurements.load(path))
    score = metrics.peak_signal_noise_ratio(image.astype(float), decoded, data_range=255)
    ax.imshow(decoded, cmap="gray", vmin=0, vmax=255)
    ax.set_title(f"{ratio * bits:.1f} bits a pixel: {score:.1f} dB")
for ax in axes:
    ax.set_axis_off()
plt.show()
