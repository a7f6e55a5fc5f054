"""A plan of one scan, applied to another."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import sparsesig as ss


@pytest.mark.parametrize("trouble", [0, 1])
def test_shake_and_drift_are_each_scans_own(trouble, rng):
    phantom, angles = np.pad(data.shepp_logan_phantom()[::8, ::8], 12) / 10, np.arange(0, 180, 2)
    clean = ss.operators.Radon(phantom.shape, angles)(phantom)

    def scan(amount):
        views = [ndimage.shift(view, amount * rng.normal()) for view in clean]
        return rng.normal(views + 0.1 * amount * rng.normal(size=(len(angles), 1)), 0.002)

    plan, other = ss.plan(ss.sensing.reconstruct_ct, scan(1), angles, method="fbp"), scan(trouble)
    results = plan.apply(other), ss.sensing.reconstruct_ct(other, angles, method="fbp")
    planned, own = (np.std(result - phantom) for result in results)
    assert planned < 1.15 * own < 0.6 * phantom.std()
