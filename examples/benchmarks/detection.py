"""Convolutional sparse coding against SPORCO, and detection against simpler detectors.

python examples/benchmarks/detection.py coding
python examples/benchmarks/detection.py boats FOLDER   # DOTA images, each beside its .txt labels
python examples/benchmarks/detection.py cells FOLDER   # *cell.png and *dots.png of the VGG set

Add --learn to score atoms from learn_atoms too.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.path import Path as Polygon
from scipy import ndimage, sparse
from scipy.sparse.csgraph import maximum_bipartite_matching
from skimage import feature, io
from timing import load_images, seconds, timed

import sparsesig as ss
from sparsesig.detection._coding import Coder
from sparsesig.detection._merging import grouped


def coding():
    from sporco.admm import cbpdn

    rng, lam = np.random.default_rng(0), 0.5
    rows, columns = np.mgrid[-10:11, -10:11]
    turned = (rows + 1j * columns) * np.exp(-1j * np.pi * np.arange(16) / 16)[:, None, None]
    atoms = np.exp(-(np.hypot(turned.real / 8, turned.imag / 2.5) ** 4))
    atoms /= np.linalg.norm(atoms, axis=(1, 2), keepdims=True)
    A = ss.operators.ConvDictionary((512, 512), atoms)
    maps = np.zeros(A.in_shape)
    maps[rng.integers(0, 16, 150), *rng.integers(25, 487, (2, 150))] = rng.uniform(3, 6, 150)
    y, penalty = A(maps) + rng.normal(0, 0.1, A.out_shape), ss.penalties.L1(lam, nonnegative=True)
    for tol in 1e-2, 1e-6:
        time = seconds(lambda tol=tol: ss.solve(A, y, penalty, tol=tol))
        print(
            f"gap {tol:g}: {time:.2f} s, objective {ss.solve(A, y, penalty, tol=tol).objective:.2f}"
        )
    options = cbpdn.ConvBPDN.Options({"MaxMainIter": 50, "NonNegCoef": True})
    x, time = timed(cbpdn.ConvBPDN(np.moveaxis(atoms, 0, -1), y, lam, options, dimK=0).solve)
    x = np.roll(np.moveaxis(x.squeeze(), -1, 0), 10, axis=(1, 2))
    print(f"SPORCO: {time:.1f} s, objective {np.sum((A(x) - y) ** 2) / 2 + penalty.value(x):.2f}")


def correlation_peaks(image, atoms):
    """The baseline: the same background, atoms and oriented suppression, without a sparse code."""
    coder = Coder(atoms)
    maps = coder.operator(image.shape).H(coder.foreground(image).astype(np.float32))
    best = maps.max(axis=0)
    peaks = np.argwhere((best == ndimage.maximum_filter(best, 3)) & (best > best.max() / 5))
    outlines = atoms._outlines[maps[:, *peaks.T].argmax(axis=0)]
    return peaks[grouped(peaks.astype(float), outlines, best[*peaks.T], opaque=True).leaders]


def f1_of(inside):
    pairs = np.sum(maximum_bipartite_matching(sparse.csr_matrix(inside)) >= 0)
    return 2 * pairs / sum(inside.shape)


def boats(folder, learn):
    atoms = ss.detection.ellipses(sizes=[(28, 9), (38, 12), (52, 16)], n_angles=12)
    for labels in sorted(Path(folder).glob("*.txt")):
        image = io.imread(labels.with_suffix(".png")).min(axis=-1).astype(float)
        rows = [line.split() for line in labels.read_text().splitlines() if " ship " in line]
        boxes = [Polygon(np.array(row[:8], float).reshape(4, 2)) for row in rows]
        banks = {"detect": atoms}
        if learn:
            banks["detect, learned atoms"] = ss.detection.learn_atoms(image, atoms, max_iter=2)
        ss.detect(image[:100, :100], atoms)  # loads the kernels
        results = {"correlation": timed(lambda image=image: correlation_peaks(image, atoms))}
        for name, bank in banks.items():
            results[name] = timed(lambda image=image, bank=bank: ss.detect(image, bank).positions)
        for name, (positions, time) in results.items():
            inside = np.stack([box.contains_points(positions[:, ::-1]) for box in boxes], axis=1)
            best = max(f1_of(inside[:n]) for n in [*range(10, len(inside), 10), len(inside)])
            returned = "" if name == "correlation" else f", {f1_of(inside):.3f} as returned"
            print(f"{labels.stem}, {name}: F1 {best:.3f} at the best cut{returned}, {time:.1f} s")


def cells(folder, learn):
    images = [image[..., 2] for image in load_images(folder, "*cell.png")]
    truths = [np.argwhere(dots[..., 0]) for dots in load_images(folder, "*dots.png")]

    def score(detector):
        detector(images[0])
        tables, time = timed(lambda: [detector(image) for image in images])
        matches = [ss.detection.match(*pair, radius=4) for pair in zip(tables, truths, strict=True)]
        f1 = 2 * sum(len(m.pairs) for m in matches) / sum(m.n_found + m.n_true for m in matches)
        return round(f1, 3), f"{time / len(images):.2f} s an image"

    atoms = ss.detection.spots(std=3.5)
    print("detect:", *score(lambda image: ss.detect(image, atoms)))
    if learn:
        learned = ss.detection.learn_atoms(images[:3], atoms)
        print("detect, learned atom:", *score(lambda image: ss.detect(image, learned)))
    tuned = max(
        score(lambda im, s=std, t=level: feature.blob_log(im, s, s, 1, t, overlap=1)[:, :2])
        for std in (2, 2.5, 3.5)
        for level in (5, 10, 20)
    )
    print("blob_log, tuned against the truth:", *tuned)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["coding", "boats", "cells"])
    parser.add_argument("folder", nargs="?", default=".")
    parser.add_argument("--learn", action="store_true")
    arguments = parser.parse_args()
    if arguments.case == "coding":
        coding()
    else:
        {"boats": boats, "cells": cells}[arguments.case](arguments.folder, arguments.learn)
