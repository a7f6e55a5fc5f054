"""
Your own forward model, and your own denoiser
=============================================

A camera takes four shifted exposures at a third of the resolution. One is noisier than the others,
and a row of another is lost. Two functions describe it, and any denoiser can serve as the prior.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage import data, metrics, restoration

import sparsesig as ss

scene = data.camera()[80:224, 180:324].astype(float)
shifts = [(0, 0), (1, 1), (2, 0), (0, 2)]


def forward(x):
    moved = np.array([np.roll(x, shift, (0, 1)) for shift in shifts])
    return moved.reshape(4, 48, 3, 48, 3).mean(axis=(2, 4))


def adjoint(y):
    spread = y.repeat(3, axis=1).repeat(3, axis=2) / 9
    pairs = zip(spread, shifts, strict=True)
    return sum(np.roll(part, np.negative(shift), (0, 1)) for part, shift in pairs)


def denoiser(noisy, sigma):
    return restoration.denoise_tv_chambolle(noisy, weight=0.7 * sigma)


A = ss.operators.Custom(forward, adjoint, in_shape=scene.shape, out_shape=(4, 48, 48))
ss.testing.check_operator(A, pickling=False)
ss.testing.check_prior(denoiser)

sigma = np.array([1.0, 1.0, 1.0, 8.0])[:, None, None]
y = np.random.default_rng(0).normal(A(scene), sigma)
y[1, 20] = np.nan

images = {
    "one exposure": np.kron(y[0], np.ones((3, 3))),
    "your denoiser": ss.reconstruct(A, y, sigma=sigma, prior=denoiser),
    "default prior": ss.reconstruct(A, y, sigma=sigma),
}

# %%
figure, axes = plt.subplots(1, 3, figsize=(12, 4.3), layout="constrained")
for ax, (name, image) in zip(axes, images.items(), strict=True):
    ax.imshow(image, cmap="gray", vmin=0, vmax=255)
    ax.set_title(f"{name}: {metrics.peak_signal_noise_ratio(scene, image, data_range=255):.1f} dB")
    ax.set_axis_off()
plt.show()
