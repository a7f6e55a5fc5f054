import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sparsesig as ss
from sparsesig.operators import ShortTimeFourier


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 70), st.integers(1, 40), st.integers(1, 40))
def test_the_frame_is_tight_at_any_size(size, length, hop):
    S = ShortTimeFourier(size, length, hop=min(hop, length))
    x = np.random.default_rng(size).normal(size=size)
    np.testing.assert_allclose(S.H(S(x)), x, atol=1e-12)
    assert np.linalg.norm(S(x)) == pytest.approx(np.linalg.norm(x))


def test_a_frame_is_the_spectrum_of_a_hann_window_at_its_time(rng):
    x, S = rng.normal(size=(100, 2)), ShortTimeFourier((100, 2), 16, axis=0)
    hann = np.sin(np.pi * (np.arange(16) + 0.5) / 16) ** 2 / np.sqrt(1.5)
    start = int(S.times[7] - 7.5)
    waves = np.exp(-2j * np.pi * np.outer(S.frequencies, np.arange(16))) / 4
    np.testing.assert_allclose(S.window, hann)
    np.testing.assert_allclose(S(x)[7], waves * hann @ x[start : start + 16], atol=1e-12)


def test_a_solver_finds_a_tone_from_a_third_of_its_samples(rng):
    tone, seen = np.cos(0.7 * np.arange(256)), rng.random(256) < 0.35
    S = ShortTimeFourier(256, 128)
    A = ss.operators.Mask(seen) @ S.H
    found = ss.solve(A, tone * seen, ss.penalties.L1(0.01), tol=1e-2)
    assert np.std((S.H(found.x) - tone)[32:-32]) < 0.1


def test_a_hop_that_skips_samples_is_refused():
    with pytest.raises(ValueError, match="hop must be at most"):
        ShortTimeFourier(100, 8, hop=9)
