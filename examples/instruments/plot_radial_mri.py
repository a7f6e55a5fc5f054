"""
Radial MRI
==========

Six coils sample 28 spokes, a seventh of what this grid needs. ``reconstruct_mri`` finds the density
of the samples, the coils' sensitivities and the noise.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage import data, transform

import sparsesig as ss

phantom = transform.resize(data.shepp_logan_phantom(), (128, 128), anti_aliasing=True)
rows, columns = np.mgrid[-1:1:128j, -1:1:128j]
maps = 1 / (columns + 1j * rows - 1.6 * np.exp(2j * np.pi * np.arange(6) / 6)[:, None, None])
maps /= np.linalg.norm(maps, axis=0)

spokes = np.exp(1j * np.pi * np.arange(28) / 28)[:, None] * np.arange(-64, 64, 0.5)
coordinates = np.stack([spokes.real, spokes.imag], axis=-1)
A = ss.operators.NonuniformFourier(phantom.shape, coordinates, coil_maps=maps)
kspace = A(phantom) + np.random.default_rng(0).normal(0, 0.005, (*A.out_shape, 2)) @ [1, 1j]

areas = np.pi * np.maximum(abs(spokes), 0.125) / 56  # of k-space, around each sample
images = {
    "gridded, with the true maps": abs(A.H(areas * kspace)),
    "reconstructed": abs(ss.sensing.reconstruct_mri(kspace, coordinates=coordinates)),
}

# %%
figure, axes = plt.subplots(1, 3, figsize=(12, 4.2), layout="constrained")
axes[0].plot(spokes.real.T, spokes.imag.T, "k", lw=0.5)
axes[0].set(title="sampled k-space", aspect="equal")
for ax, (name, image) in zip(axes[1:], images.items(), strict=True):
    ax.imshow(image, cmap="gray", vmin=0, vmax=0.5)
    ax.set_title(f"{name}: {-10 * np.log10(np.mean((image - phantom) ** 2)):.1f} dB")
    ax.set_axis_off()
plt.show()
