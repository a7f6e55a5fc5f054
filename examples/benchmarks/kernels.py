"""How close the patch kernels come to one core's limit on multiply-adds."""

import timeit

import numpy as np
from harness import main, report
from skimage import data

from sparsesig._core.jit import kernel
from sparsesig._core.simd import load, splat, store
from sparsesig._core.threads import using_workers
from sparsesig._patches.filters import low_rank_noise, steepening, thresholded_noise
from sparsesig._patches.groups import Groups, _candidates
from sparsesig.priors._grouped import _searches


@kernel
def multiply_add(values, count):
    """Eight independent chains in registers: nothing but the arithmetic units limits this."""
    factor = splat(values[0])
    a, b, c, d = load(values, 0), load(values, 1), load(values, 2), load(values, 3)
    e, f, g, h = load(values, 4), load(values, 5), load(values, 6), load(values, 7)
    for _ in range(count):
        a, b, c, d = (
            a * factor + factor,
            b * factor + factor,
            c * factor + factor,
            d * factor + factor,
        )
        e, f, g, h = (
            e * factor + factor,
            f * factor + factor,
            g * factor + factor,
            h * factor + factor,
        )
    store(values, 8, a + b + c + d + e + f + g + h)


def fastest(call):
    return min(timeit.repeat(call, number=1, repeat=6))


def kernels():
    peak = 64 * 10**7 / fastest(lambda: multiply_add(np.full(16, 0.5, np.float32), 10**7))
    report("single-precision multiply-adds", "one core", f"{peak / 1e9:.0f} billion a second")
    y = np.random.default_rng(0).normal(data.camera() / 25, 1).astype(np.float32)[None, None]
    first, second, *_ = _searches(y.shape[1:])
    small, large = Groups(y, first), Groups(y, second)
    k, n = second.group_size, np.prod(second.patch)
    dense, sparse = (y.size / np.prod(search.step) for search in (first, second))
    # Symmetric products count half. A patch takes 4 x 22 vector operations to transform and back.
    jobs = {
        "matching": (lambda: Groups(y, second), sparse * n * len(_candidates(second)[1])),
        "thresholding": (
            lambda: thresholded_noise(small, y, 2.5),
            dense * first.group_size * 4 * 22 * 8,
        ),
        "low-rank shrinkage": (
            lambda: low_rank_noise(large, y, y, 0.25, steepening(1.8)),
            sparse * (1.5 * k * n * n + 1.5 * n**3),
        ),
    }
    for name, (call, work) in jobs.items():
        taken = fastest(call)
        report(name, "sparsesig", f"{work / taken / peak:.0%} of the limit", time=taken)


if __name__ == "__main__":
    with using_workers(1):
        main(__doc__, [kernels])
