"""
Two frequencies in the DCT
==========================

A signal of 5,000 samples that two cosines explain is sparse in the DCT, so a threshold there
removes nearly all of the noise. In an orthonormal basis, soft thresholding *is* the lasso.
"""

import matplotlib.pyplot as plt
import numpy as np

import sparsesig as ss

time = np.arange(5000) / 40_000
clean = np.sin(2 * np.pi * 697 * time) + np.sin(2 * np.pi * 1633 * time)
noisy = np.random.default_rng(0).normal(clean, 0.8)

# %%
# The lasso with the universal threshold, and the one call that also undoes its bias.
C = ss.operators.DCT(noisy.shape)
lam = ss.estimate_noise(noisy).sigma * np.sqrt(2 * np.log(noisy.size))
lasso = ss.solve(C.H, noisy, ss.penalties.L1(lam))
estimates = {"noisy": noisy, "lasso": C.H(lasso.x), "denoise": ss.denoise(noisy, method="dct")}

# %%
middle = slice(2400, 2700)
figure, axes = plt.subplots(3, 2, figsize=(10, 6), sharex="col", sharey="col", layout="constrained")
for (name, signal), (left, right) in zip(estimates.items(), axes, strict=True):
    left.plot(1000 * time[middle], clean[middle], color="0.7", label="truth")
    left.plot(1000 * time[middle], signal[middle], linewidth=0.8)
    left.set_title(f"{name}: error {np.std(signal - clean):.3f}")
    right.plot(4 * np.arange(700), np.abs(C(signal))[:700], linewidth=0.8)
axes[0, 0].legend()
axes[0, 1].set_title("size of the DCT coefficients")
axes[-1, 0].set_xlabel("time (ms)")
axes[-1, 1].set_xlabel("frequency (Hz)")
plt.show()
