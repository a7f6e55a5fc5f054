"""How the default of reconstruct fares with many operators, and how that hangs on its constants.

The scenes are scikit-image's and a generated weave. The constants were chosen on these, for the
worst case as much as for the mean.
"""

from unittest import mock

import numpy as np
from harness import main, psnr, report
from scipy import ndimage, sparse
from skimage import color, data, transform

import sparsesig as ss
from sparsesig import operators as ops
from sparsesig.reconstruction import _restoration, _rounds

SHAPE = (96, 96)
ROWS, COLUMNS = np.indices(SHAPE)


def scenes():
    wander = 150 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=SHAPE), 14)
    yield 255 * color.rgb2gray(data.astronaut())[40:232:2, 140:332:2]
    yield transform.downscale_local_mean(data.camera(), 2)[40:136, 80:176]
    yield data.brick()[100:196, 100:196].astype(float)
    yield data.page()[20:116, 150:246].astype(float)
    yield 128 + 60 * np.sin(0.9 * ROWS + 0.5 * COLUMNS + wander)


def operators():
    blur = ops.Blur(SHAPE, ss.deblurring.gaussian_psf(1.6))
    thirds = sparse.kron(sparse.eye(32), np.ones((1, 3)) / 3)
    return {
        "every other pixel": ops.Mask((ROWS % 2 == 0) & (COLUMNS % 2 == 0)),
        "interlaced rows": ops.Mask(ROWS % 2 == 0),
        "a tenth of the pixels": ops.Mask(np.random.default_rng(0).random(SHAPE) < 0.1),
        "block sensing at a tenth": ops.BlockSensing(SHAPE, 102),
        "binning by three": ops.Matrix(sparse.kron(thirds, thirds), in_shape=SHAPE),
        "vignetted blur": ops.Diagonal(np.exp(-((ROWS - 48) ** 2 + (COLUMNS - 48) ** 2) / 1500))
        @ blur,
    }


def scores(A, misjudged=1, **options):
    found = []
    for x in scenes():
        sigma = 0.01 * np.std(A(x))
        y = np.random.default_rng(0).normal(A(x), sigma)
        found.append(psnr(ss.reconstruct(A, y, sigma=misjudged * sigma, **options), x))
    return np.array(found)


def any_operator():
    for name, A in operators().items():
        ours, convex = scores(A), scores(A, method="tv")
        worst = f"at worst {np.min(ours - convex):+.2f} dB"
        report(name, "default; tv", f"{ours.mean():.2f} dB", f"{convex.mean():.2f} dB", worst)


def constants():
    def all_scores():
        return np.hstack([scores(A, f) for A in operators().values() for f in (1, 0.6)])

    chosen = all_scores()
    names = ["_LEAST_LEVEL", "_NOISE_LEVEL", "_COUPLING", "_STILL", "_SLACK", "_FEWEST_ROUNDS"]
    for module, name in [(_restoration, "FIRST_LEVEL"), *((_rounds, name) for name in names)]:
        for factor in 0.6, 1.6:
            with mock.patch.object(module, name, factor * getattr(module, name)):
                gains = all_scores() - chosen
            figures = f"mean {gains.mean():+.2f} dB", f"worst {gains.min():+.2f} dB"
            report(name, f"times {factor}", *figures)


if __name__ == "__main__":
    main(__doc__, [any_operator, constants])
