"""Continuous families, and learning over them."""

import pickle

import numpy as np
import pytest
from scipy import signal
from skimage import data
from sklearn.linear_model import LogisticRegression

from sparsesig.features import (
    FourierFeatures,
    GaborFilters,
    GaussianKernels,
    Wavelets,
    learn_features,
)

LINE = np.linspace(0, 10, 120)[:, None]


def test_a_gabor_feature_is_the_energy_of_a_convolution(rng):
    patch, (down, right) = rng.standard_normal((31, 32)), np.mgrid[-15:16, -15:16]
    along, across = right * np.cos(1) + down * np.sin(1), down * np.cos(1) - right * np.sin(1)
    envelope = np.exp(-((along / 2) ** 2 + (across / 3) ** 2) / 2)
    kernel = envelope / envelope.sum() * np.exp(2j * np.pi * 0.2 * along)
    window = np.outer(signal.windows.cosine(31), signal.windows.cosine(32))
    tapered = (patch - patch.mean()) * window / np.linalg.norm(window)
    expected = np.linalg.norm(signal.convolve2d(tapered, kernel, "same", "wrap"))
    gabor = {"frequency": [0.2], "angle": [1], "std_along": [2], "std_across": [3]}
    assert GaborFilters()([patch], gabor)[0, 0] == pytest.approx(expected, rel=1e-4)


def test_wavelets_have_zero_mean_and_unit_length():
    atoms = Wavelets()(np.eye(40), Wavelets().draw(np.eye(40), 50))
    np.testing.assert_allclose(atoms.sum(axis=0), 0, atol=1e-10)
    np.testing.assert_allclose(np.linalg.norm(atoms, axis=0), 1)


def test_the_fit_is_nearly_stable_against_the_whole_family():
    y, family = np.sin(LINE[:, 0]), GaussianKernels()
    model = learn_features(LINE, y, family, lam=3.0)
    others = family(LINE, family.draw(LINE, 5000, rng=1))
    for features, low, high in (others, 0, 1.1), (model.transform(LINE), 0.98, 1.02):
        correlations = (
            np.abs((y - model.predict(LINE)) @ features) / features.std(axis=0) / model.lam
        )
        assert low <= correlations.min() <= correlations.max() <= high


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_a_frequency_is_found_among_distractors_in_any_unit(unit, rng):
    X = rng.uniform(0, 4, (400, 4))
    y = np.sin(2 * np.pi * 0.6 * X[:, 1])
    noisy = y[:200] + 0.2 * rng.standard_normal(200)
    model = learn_features(unit * X[:200], unit * noisy, FourierFeatures())
    frequency = np.abs(model.parameters["frequency"][0]) * unit
    np.testing.assert_allclose(frequency, [0, 0.6, 0, 0], atol=0.03)
    assert np.std(model.predict(unit * X[200:]) / unit - y[200:]) < 0.12


@pytest.mark.parametrize("loss", ["logistic", "squared_hinge"])
def test_wavelets_locate_a_transient(loss, rng):
    u, present = (np.arange(64) - 20) / 4, rng.random(400) < 0.5
    X = rng.standard_normal((400, 64)) + 2 * present[:, None] * np.exp(-(u**2) / 2) * np.cos(3 * u)
    labels = np.where(present, "yes", "no")
    model = learn_features(X[:200], labels[:200], Wavelets(), loss=loss, max_features=5)
    assert abs(model.parameters["centre"][0] - 20) < 4
    assert np.mean(pickle.loads(pickle.dumps(model)).predict(X[200:]) == labels[200:]) > 0.9


def test_learned_filters_beat_random_banks_on_textures(rng):
    pictures = [(p - p.mean()) / p.std() for p in (data.brick(), data.grass(), data.gravel())]
    windows = np.lib.stride_tricks.sliding_window_view(pictures, (21, 21), (1, 2))
    y, gabor = rng.integers(3, size=1000), GaborFilters()
    X = windows[y, rng.integers(230, size=1000) + np.repeat([0, 256], 500), rng.choice(490, 1000)]
    model, scores = learn_features(X[:500], y[:500], gabor, loss="logistic", max_features=8), []
    for seed in range(5):
        features = gabor(X, gabor.draw(X, len(model.coefs), rng=seed))
        features /= features.std(axis=0)
        fixed = LogisticRegression(max_iter=1000).fit(features[:500], y[:500])
        scores.append(fixed.score(features[500:], y[500:]))
    assert len(model.coefs) <= 8
    assert np.mean(model.predict(X[500:]) == y[500:]) > np.mean(scores) + 0.02


def test_targets_share_features():
    y = np.hstack([np.sin(LINE), np.cos(LINE)])
    model = learn_features(LINE, y, FourierFeatures(), lam=0.5, max_iter=3)
    np.testing.assert_allclose(model.predict(LINE), y, atol=0.05)


@pytest.mark.parametrize("family", [FourierFeatures(), GaussianKernels(), Wavelets()], ids=repr)
def test_nothing_to_learn_gives_the_mean(family):
    for X, y in (np.ones((120, 2)), LINE[:, 0]), (LINE, np.full(120, 5.0)):
        model = learn_features(X, y, family)
        assert len(model.coefs) == 0
        np.testing.assert_allclose(model.predict(X), 5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Wavelets()(LINE, {"centre": [1]}), "lacks 'std'"),
        (lambda: GaussianKernels()(LINE, {"centre": [1], "std": [1]}), "'centre' has shape"),
        (lambda: learn_features(LINE, LINE, "gabor"), "family must be"),
        (lambda: learn_features(LINE, LINE, GaborFilters()), "rows, columns"),
        (lambda: learn_features(LINE, LINE[1:], Wavelets()), "y has shape"),
        (lambda: learn_features(LINE, LINE, Wavelets(), lam=0), "lam must be positive"),
        (lambda: learn_features(LINE, [1] * 120, Wavelets(), loss="logistic"), "two classes"),
        (lambda: learn_features(LINE, LINE, Wavelets()).predict([[1, 2]]), "was fitted to"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
