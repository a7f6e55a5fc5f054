"""Dictionary learning and sparse coding against SPAMS, which is the package spams-bin."""

from functools import partial

import numpy as np
from harness import load_images, main, race, report, seconds, timed

import sparsesig as ss

LAM, N_ATOMS, N_PATCHES = 0.15, 256, 100_000


def unit_patches(set12):
    image = load_images(set12, "10.png")[0]
    patches = ss.operators.Patches(image.shape, 8)(image).reshape(-1, 64)
    patches -= patches.mean(axis=1, keepdims=True)
    patches = np.random.default_rng(0).permutation(patches[patches.any(axis=1)])[:N_PATCHES]
    return patches / np.linalg.norm(patches, axis=1, keepdims=True)


def objective(signals, codes, atoms, lam):
    return (np.sum((signals - codes @ atoms) ** 2) / 2 + lam * abs(codes).sum()) / len(signals)


def learn(signals, max_iter):
    return ss.learn_dictionary(signals, N_ATOMS, lam=LAM, max_iter=max_iter, rng=0).atoms


def learning(set12, peers):
    """The shortest run that comes within 0.1% of SPAMS's objective after 200 mini-batches."""
    if "spams" not in peers:
        print("skipped: needs --with spams")
        return
    import spams

    def quality(atoms):
        sample = signals[:5000]
        return objective(sample, ss.sparse_code(sample, atoms, lam=LAM), atoms, LAM)

    signals = unit_patches(set12)
    options = {"K": N_ATOMS, "lambda1": LAM, "iter": 200, "batchsize": 512, "verbose": False}
    columns, took = timed(lambda: spams.trainDL(signals.T, **options))
    target = 1.001 * quality((columns / np.linalg.norm(columns, axis=0)).T)
    efforts = np.geomspace(16, 2048, 15).astype(int)
    race(
        "learning", {"sparsesig": partial(learn, signals)}, lambda a: quality(a) <= target, efforts
    )
    report("learning", "SPAMS", time=took)


def many_atoms(set12):
    signals = unit_patches(set12)
    learn(signals, 1)
    for n_atoms in 128, 1280:
        found, took = timed(partial(ss.learn_dictionary, signals, n_atoms, lam=LAM, rng=0))
        report(f"{n_atoms} atoms", "sparsesig", f"objective {found.objective:.4f}", time=took)


def coding(set12, peers):
    signals = unit_patches(set12)
    atoms = np.array(learn(signals, 200))
    lasso = {"sparsesig": partial(ss.sparse_code, signals, atoms, lam=LAM)}
    omp = {"sparsesig": partial(ss.sparse_code, signals, atoms, n_nonzero=10)}
    if "spams" in peers:
        import spams

        lasso["SPAMS"] = lambda: spams.lasso(signals.T, D=atoms.T, lambda1=LAM).T
        omp["SPAMS"] = lambda: spams.omp(signals.T, atoms.T, L=10).T
    for job, coders, lam in ("lasso", lasso, LAM), ("OMP", omp, 0):
        for name, code in coders.items():
            score = objective(signals, code(), atoms, lam)
            report(job, name, f"objective {score:.5f}", time=seconds(code, warm=True))


if __name__ == "__main__":
    main(__doc__, [learning, many_atoms, coding])
