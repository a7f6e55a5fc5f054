"""Solvers against their peers, each timed at the least effort that reaches one accuracy.

Usage: python examples/benchmarks/solvers.py [lasso] [logistic] [pursuit] [tv] [images]
Needs celer, skglm, scikit-learn and spgl1.
"""

import sys
import warnings
from functools import partial

import numpy as np
from skimage import data, restoration
from timing import seconds, timed

import sparsesig as ss
from sparsesig.penalties import L1, TV

TOLERANCES = 10.0 ** -np.arange(2, 13)


def design(rows, columns, n_nonzero, correlation):
    """Correlated unit columns, a sparse vector, and data with a fifth as much noise as signal."""
    rng = np.random.default_rng(1)
    A = np.asfortranarray(rng.standard_normal((rows, columns)))
    for j in range(1, columns):
        A[:, j] = correlation * A[:, j - 1] + np.sqrt(1 - correlation**2) * A[:, j]
    A /= np.linalg.norm(A, axis=0)
    x = rng.permutation(np.append(rng.standard_normal(n_nonzero), np.zeros(columns - n_nonzero)))
    return A, x, A @ x + np.std(A @ x) / 5 * rng.standard_normal(rows)


def race(title, solvers, good_enough, efforts=TOLERANCES):
    times = []
    for name, solve in solvers.items():
        effort = next((effort for effort in efforts if good_enough(solve(effort))), None)
        took = np.inf if effort is None else min(timed(partial(solve, effort))[1] for _ in range(2))
        times.append(f"{name} {1000 * took:.0f} ms")
    print(f"{title}: {', '.join(times)}", flush=True)


def race_to_gap(title, A, loss, lam, peers):
    def good_enough(x):
        return ss.solve(A, loss, L1(lam), x0=x, max_iter=0).optimality <= 1e-6

    solvers = {"sparsesig": lambda tol: ss.solve(A, loss, L1(lam), tol=tol).x}
    for name, make in peers.items():
        solvers[name] = lambda tol, make=make: make(tol=tol).fit(A, loss.y.copy()).coef_.ravel()
    race(title, solvers, good_enough, TOLERANCES[3:])


def lasso():
    import celer
    import skglm
    from sklearn import linear_model

    A, _, y = design(1000, 10_000, 100, 0.6)
    libraries = {"celer": celer, "skglm": skglm, "scikit-learn": linear_model}
    for fraction in 10, 100:
        lam = ss.solvers.lam_max(A, y, L1(1)) / fraction
        options = {"alpha": lam / len(y), "fit_intercept": False, "max_iter": 10_000}
        peers = {name: partial(library.Lasso, **options) for name, library in libraries.items()}
        race_to_gap(f"lasso at lam_max/{fraction}", A, ss.losses.LeastSquares(y), lam, peers)


def logistic():
    import celer
    import skglm

    A, _, y = design(10_000, 2000, 100, 0.6)
    loss = ss.losses.Logistic(y > 0)
    lam = ss.solvers.lam_max(A, loss, L1(1)) / 30
    peers = {
        "celer": partial(celer.LogisticRegression, C=1 / lam),
        "skglm": partial(skglm.SparseLogisticRegression, alpha=lam / len(y), fit_intercept=False),
    }
    race_to_gap("logistic at lam_max/30", A, loss, lam, peers)


def pursuit():
    import spgl1

    A, x, _ = design(600, 2560, 100, 0)
    y = A @ x
    solvers = {
        "sparsesig": lambda tol: ss.solvers.basis_pursuit(A, y, tol=tol).x,
        "SPGL1": lambda tol: spgl1.spg_bp(A, y, opt_tol=tol, bp_tol=tol, iter_lim=10_000)[0],
    }
    race(
        "basis pursuit",
        solvers,
        lambda z: np.linalg.norm(z - x) < 1e-6 * np.linalg.norm(x),
        TOLERANCES[3:],
    )


def tv():
    y = data.camera() / 255 + 0.1 * np.random.default_rng(0).standard_normal((512, 512))
    A, penalty = ss.operators.Identity(y.shape), TV(0.08)
    x, took = timed(lambda: restoration.denoise_tv_chambolle(y, 0.08, eps=0, max_num_iter=300))
    target = 0.5 * np.sum((x - y) ** 2) + penalty.value(x)
    tol = next(
        t for t in 0.5 ** np.arange(8, 20) if ss.solve(A, y, penalty, tol=t).objective <= target
    )
    ours = seconds(lambda: ss.solve(A, y, penalty, tol=tol))
    print(f"TV denoising: sparsesig {1000 * ours:.0f} ms, scikit-image {1000 * took:.0f} ms")


def images():
    rng, x = np.random.default_rng(0), data.camera()[::2, ::2].astype(np.float32)
    blur = ss.operators.Blur(x.shape, np.tri(9) / 45)
    mask = ss.operators.Mask(rng.random(x.shape) < 0.3)
    frame = ss.operators.UndecimatedWavelet(x.shape, "haar", level=2)
    blurred = blur(x) + 2 * rng.standard_normal(x.shape, np.float32)
    counts = ss.losses.Poisson(rng.poisson(np.maximum(blur(x), 0)).astype(np.float32))
    on_frame = ss.penalties.Analysis(L1(0.15, weights=frame.weights()), frame)
    for title, run in {
        "blur, TV": partial(ss.solve, blur, blurred, TV(0.2)),
        "blur, wavelet frame": partial(ss.solve, blur, blurred, on_frame),
        "blur, Poisson, TV": partial(ss.solve, blur, counts, TV(0.01, nonnegative=True)),
        "30% of pixels, exact, TV": partial(ss.solvers.basis_pursuit, mask, mask(x), penalty=TV(1)),
    }.items():
        run(max_iter=2)
        result, took = timed(run)
        print(f"{title}: {result.n_iter} iterations, {took:.1f} s, gap {result.optimality:.0e}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cases = {case.__name__: case for case in (lasso, logistic, pursuit, tv, images)}
    for name in sys.argv[1:] or cases:
        cases[name]()
