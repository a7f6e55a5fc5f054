"""
Tomography from 40 views
========================

The detector counts photons, and the rotation axis is off its middle. ``reconstruct_ct`` finds the
axis and the noise. Filtered back-projection needs about 200 views at this size.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage import data, metrics, transform

import sparsesig as ss

# The scan is simulated on a finer grid than the answer's.
fine = 0.04 * transform.resize(data.shepp_logan_phantom(), (384, 384))
angles = np.arange(0, 180, 4.5)
A = ss.operators.Radon(fine.shape, angles, detectors=128, spacing=3, rotation_axis=66.2)
counts = np.random.default_rng(0).poisson(1e5 * np.exp(-A(fine)))
truth = 3 * ss.operators.Downsample(fine.shape, 3)(fine)

sinogram = ss.sensing.sinogram_from_counts(counts, flats=1e5)
images = {
    "back-projected": ss.sensing.reconstruct_ct(sinogram, angles, method="fbp"),
    "reconstructed": ss.sensing.reconstruct_ct(sinogram, angles),
}

# %%
figure, axes = plt.subplots(1, 3, figsize=(12, 4.2), layout="constrained")
axes[0].imshow(sinogram, cmap="gray", aspect="auto")
axes[0].set(title="sinogram", xlabel="detector", ylabel="view")
for ax, (name, image) in zip(axes[1:], images.items(), strict=True):
    ax.imshow(image, cmap="gray", vmin=0, vmax=0.05)
    score = metrics.peak_signal_noise_ratio(truth, image, data_range=truth.max())
    ax.set_title(f"{name}: {score:.1f} dB")
    ax.set_axis_off()
plt.show()
