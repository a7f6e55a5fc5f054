"""The evidence for the constants of `sparsesig.cameras`, on scikit-image's pictures."""

from unittest.mock import patch

import numpy as np
from harness import main, psnr, report
from instruments import mosaic, resized
from PIL import Image
from skimage import data

import sparsesig as ss
from sparsesig.cameras import _aliasing, _demosaic


def kernels():
    """Which kernel gains most over bicubic, against the power of the finest detail."""
    for name in "camera", "coins", "grass", "text", "page", "brick":
        x = getattr(data, name)()[30:162, 30:162].astype(float)
        for how in "BICUBIC", "BOX", "NEAREST":
            y = resized(x, 1 / 3, Image.Resampling[how]).round()
            gains = (
                f"{kernel} {psnr(ss.upscale(y, 3, kernel=kernel), x) - psnr(resized(y, 3), x):.2f}"
                for kernel in ("cubic", "box", "point")
            )
            report(f"{name}, {how}", f"power {_aliasing.fine_power(y[None], 0):.2f}", *gains)


def polishing():
    """The level and the share of the last pass of demosaicing."""
    scenes = [x[90:218, 200:328] * 1.0 for x in (data.astronaut(), data.chelsea(), data.coffee())]
    for sigma in 3, 15:
        raws = [np.random.default_rng(0).normal(mosaic(x), sigma) for x in scenes]
        for level, share in (1.1, 0), (1.1, 0.4), (1.1, 0.7), (1.1, 1), (0.9, 0.7), (1.3, 0.7):
            with patch.multiple(_demosaic, _SPREAD_NOISE=level, _POLISHED_SHARE=share):
                scores = [
                    psnr(ss.demosaic(y, "RGGB"), x) for y, x in zip(raws, scenes, strict=True)
                ]
            report(
                f"noise of {sigma}", f"level {level}, share {share}", f"{np.mean(scores):.2f} dB"
            )


if __name__ == "__main__":
    main(__doc__, [kernels, polishing])
