"""What the benchmarks share: timing, scoring and loading a folder of test images."""

import time
from pathlib import Path

import numpy as np
from skimage import io


def seconds(call, runs=3):
    """Median wall time after one warm-up call."""
    call()
    return float(np.median([timed(call)[1] for _ in range(runs)]))


def timed(call):
    """The call's result and its wall time."""
    time.sleep(0.2)  # BLAS threads spin for a while after the previous call
    start = time.perf_counter()
    result = call()
    return result, time.perf_counter() - start


def psnr(estimate, truth, peak=255.0):
    return 10 * np.log10(peak**2 / np.mean(np.abs(estimate - truth) ** 2))


def load_images(folder, pattern="*.png"):
    paths = sorted(Path(folder).glob(pattern))
    if not paths:
        raise SystemExit(f"{folder} holds no {pattern}")
    return [io.imread(path).astype(float) for path in paths]
