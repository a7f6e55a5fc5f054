"""What the default `denoise` gains on the materials that the fit has not seen.

python training/judge.py CACHE
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from scenes import materials

import sparsesig as ss


def gain(clean, sigma, rng):
    noisy = rng.normal(clean, sigma)
    return 10 * np.log10(np.mean((noisy - clean) ** 2) / np.mean((ss.denoise(noisy) - clean) ** 2))


def main():
    warnings.simplefilter("ignore")
    _, unseen = materials(Path(sys.argv[1]))
    scenes = [np.asarray(picture.convert("L"), float)[:255, :255] for picture in unseen]
    for sigma in 3, 8, 20:
        gains = np.array([gain(scene, sigma, np.random.default_rng(sigma)) for scene in scenes])
        harmed = f"{np.sum(gains < -1)} of {len(gains)} lose over 1 dB"
        print(f"sigma {sigma}: mean {gains.mean():.1f} dB, least {gains.min():.1f}, {harmed}")


if __name__ == "__main__":
    main()
