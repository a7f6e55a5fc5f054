"""Sparse coding and dictionary learning against SPAMS (``pip install spams-bin``).

python examples/benchmarks/dictionaries.py path/to/Set12
"""

import argparse

import numpy as np
import spams
from timing import load_images, seconds, timed

import sparsesig as ss

LAM, N_ATOMS, N_PATCHES = 0.15, 256, 100_000


def unit_patches(image):
    patches = ss.operators.Patches(image.shape, 8)(image).reshape(-1, 64)
    patches -= patches.mean(axis=1, keepdims=True)
    patches = np.random.default_rng(0).permutation(patches[patches.any(axis=1)])[:N_PATCHES]
    return patches / np.linalg.norm(patches, axis=1, keepdims=True)


def objective(signals, codes, atoms, lam):
    return (np.sum((signals - codes @ atoms) ** 2) / 2 + lam * abs(codes).sum()) / len(signals)


def report(task, ours, theirs, note):
    print(f"{task:9} {ours:5.2f} s, SPAMS {theirs:5.2f} s, {theirs / ours:4.1f} times; {note}")


def compare_learning(signals):
    """Time the shortest run that comes within 0.1% of SPAMS's objective. Return SPAMS's atoms."""

    def quality(atoms):
        sample = signals[:5000]
        return objective(sample, ss.sparse_code(sample, atoms, lam=LAM), atoms, LAM)

    def learn(max_iter):
        return ss.learn_dictionary(signals, N_ATOMS, lam=LAM, max_iter=max_iter, rng=0).atoms

    options = {"K": N_ATOMS, "lambda1": LAM, "iter": 200, "batchsize": 512, "verbose": False}
    columns, theirs = timed(lambda: spams.trainDL(signals.T, **options))
    atoms = (columns / np.linalg.norm(columns, axis=0)).T
    target = 1.001 * quality(atoms)
    efforts = np.geomspace(16, 2048, 15).astype(int)
    if enough := next((n for n in efforts if quality(learn(n)) <= target), None):
        report("learning", seconds(lambda: learn(enough)), theirs, f"{enough} mini-batches")
    else:
        print("learning did not reach SPAMS's objective")
    return np.ascontiguousarray(atoms)


def compare_coding(task, signals, atoms, peer, rule):
    def code():
        return ss.sparse_code(signals, atoms, **rule)

    lam = rule.get("lam", 0)
    ratio = objective(signals, code(), atoms, lam) / objective(signals, peer().T, atoms, lam)
    report(task, seconds(code), seconds(peer), f"objective {ratio:.4f} of SPAMS's")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="the Set12 images")
    signals = unit_patches(load_images(parser.parse_args().folder, "10.png")[0])
    atoms = compare_learning(signals)
    for task, peer, rule in (
        ("lasso", lambda: spams.lasso(signals.T, D=atoms.T, lambda1=LAM), {"lam": LAM}),
        ("OMP", lambda: spams.omp(signals.T, atoms.T, L=10), {"n_nonzero": 10}),
    ):
        compare_coding(task, signals, atoms, peer, rule)


if __name__ == "__main__":
    main()
