"""Learning with infinitely many features."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, Shape, as_array, read_only
from .._core.checks import RandomSource, as_choice, as_integer, as_positive
from .._core.progress import progress_bar
from .._core.threads import using_workers
from ..losses import LeastSquares, Loss, WithIntercept
from ..losses._internal import (
    CLASSIFICATION_LOSSES,
    classification_loss,
    encoded,
    stratified_folds,
    winners,
)
from ._families import Family, Parameters
from ._generation import FeatureFit, Generator, refitted

_log = logging.getLogger(__name__)
_DESCENT = 0.7  # the ratio of one lam to the last
_MOST_STAGES = 26  # which takes lam down to 1e-4 of where it starts
_PATIENCE = 3
_STABLE = 1.02


@dataclass(frozen=True, eq=False)
class FeatureModel:
    """A linear model on chosen features. Its scores are ``transform(X) @ coefs + intercept``.

    Attributes
    ----------
    family : Family
        Where the features come from.
    parameters : dict of ndarray
        A row for each chosen feature, the most influential first.
    coefs : ndarray
        A row for each feature, with a column for each target, or for each of three or more classes.
    intercept : ndarray
        One for each column of scores.
    lam : float
        The strength of the penalty on features of unit variance.
    optimality : float
        The share by which the largest entry threshold among the last candidates exceeds `lam`. At
        zero none of them could enter, which proves nothing about features that were never drawn.
    classes : ndarray or None
        The sorted labels, if the model classifies.
    sample_shape : tuple of int
        The shape of one sample.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> X = np.linspace(0, 6, 50)[:, None]
    >>> model = ss.features.learn_features(X, np.sin(X[:, 0]), ss.features.FourierFeatures(), lam=1)
    >>> np.allclose(model.transform(X) @ model.coefs + model.intercept, model.predict(X))
    True
    """

    family: Family
    parameters: Parameters = field(repr=False)
    coefs: Array = field(repr=False)
    intercept: Array = field(repr=False)
    lam: float
    optimality: float
    classes: Array | None = field(repr=False)
    sample_shape: Shape = field(repr=False)

    def transform(self, X: ArrayLike) -> Array:
        """The chosen features of new samples, one in each column.

        Parameters
        ----------
        X : array
            Samples along the first axis.

        Returns
        -------
        ndarray
        """
        return self.family(self._checked(X), self.parameters)

    def predict(self, X: ArrayLike) -> Array:
        """The targets or the labels of new samples.

        Parameters
        ----------
        X : array
            Samples along the first axis.

        Returns
        -------
        ndarray
        """
        samples = self._checked(X)
        scores = self.family._values(samples, self.parameters) @ self.coefs + self.intercept
        return (
            scores.astype(samples.dtype) if self.classes is None else self.classes[winners(scores)]
        )

    def _checked(self, X: ArrayLike) -> Array:
        samples = self.family._checked(X)
        if samples.shape[1:] != self.sample_shape:
            raise ValueError(
                f"X has samples of shape {samples.shape[1:]}, but the model was fitted to "
                f"{self.sample_shape}"
            )
        return samples


def learn_features(
    X: ArrayLike,
    y: ArrayLike,
    family: Family,
    *,
    loss: str = "least_squares",
    lam: float | None = None,
    max_features: int = 200,
    n_candidates: int = 200,
    max_iter: int | None = None,
    rng: RandomSource = 0,
    workers: int | None = None,
    progress: bool = False,
) -> FeatureModel:
    """Fit an L1-penalised linear model over all the features of a continuous family.

    Each round draws candidates, admits those that violate the stability condition, refits, and
    drops the features that end at zero. Several targets or classes share their features.

    Parameters
    ----------
    X : array
        Samples along the first axis, in the shape that `family` takes.
    y : array
        A target or a row of targets for each sample, or its label.
    family : Family
        The features to choose from.
    loss : {"least_squares", "logistic", "squared_hinge"}
        The last two classify, into any number of classes.
    lam : float, optional
        The strength, for features scaled to unit variance. By default it falls until the loss on a
        held-out fifth of the samples stops improving; then all samples are fitted.
    max_features : int
        The most features to keep. `lam` is raised if it would leave more.
    n_candidates : int
        How many features each round examines.
    max_iter : int, optional
        The most rounds at the final lam; 20 by default. They end once two in a row find no
        candidate that violates the condition by more than 2%.
    rng : int or numpy.random.Generator
        The source of candidates and of the held-out samples.
    workers, progress
        As for `sparsesig.solve`.

    Returns
    -------
    FeatureModel

    Notes
    -----
    This is column generation, or grafting: a feature joins when its gradient exceeds `lam`. Here
    the candidates are drawn at random, so the optimum over the whole family is not certified.

    References
    ----------
    Perkins, Lacker and Theiler, "Grafting: fast, incremental feature selection by gradient descent
    in function space", Journal of Machine Learning Research 3, 2003.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> X = np.linspace(0, 10, 100)[:, None]
    >>> y = np.exp(-((X[:, 0] - 7) ** 2))
    >>> model = ss.features.learn_features(X, y, ss.features.GaussianKernels(), lam=1)
    >>> model.parameters["centre"][0].round(), model.predict([[7.0]]).round()
    (array([7.]), array([1.]))
    """
    if not isinstance(family, Family):
        raise TypeError(
            f"family must be a Family, such as sparsesig.features.GaborFilters(), not {family!r}"
        )
    samples, generator = family._checked(X), np.random.default_rng(rng)
    name = as_choice(loss, "loss", ("least_squares", *CLASSIFICATION_LOSSES))
    inner, classes, strata = _loss_of(y, name, len(samples))
    lam = None if lam is None else as_positive(lam, "lam")
    most = as_integer(max_features, "max_features")
    max_iter = 20 if max_iter is None else as_integer(max_iter, "max_iter")
    with using_workers(workers), progress_bar(progress, "learn_features", None, "round") as bar:
        source = Generator(family, samples, as_integer(n_candidates, "n_candidates"), generator)
        search, whole = _Search(source, most, bar.update), WithIntercept(inner)
        if lam is None:
            order, held_out = generator.permutation(len(samples)), np.empty(len(samples), bool)
            held_out[order] = stratified_folds(strata[order], 5) == 0
            fit, lam = search.validated(whole, held_out)
        else:
            fit, lam = search.approached(whole, lam)
        fit, lam, optimality = search.settled(fit, whole, lam, max_iter)
    _log.info("kept %d features at lam=%g", len(fit.x), lam)
    sizes = np.linalg.norm(fit.x.reshape(len(fit.x), whole.y[0].size), axis=1)
    ranks = np.argsort(-sizes, kind="stable")
    bank = fit.bank.take(ranks)
    coefs = read_only((fit.x[ranks].T / bank.spreads).T)
    parameters = {name: read_only(values) for name, values in bank.parameters.items()}
    intercept = whole.intercept(family._values(samples, parameters) @ coefs)
    shape = samples.shape[1:]
    return FeatureModel(family, parameters, coefs, intercept, lam, optimality, classes, shape)


def _loss_of(y: ArrayLike, name: str, count: int) -> tuple[Loss, Array | None, Array]:
    """The loss, the classes, and the groups of samples that a held-out set must share out."""
    classifies, shape = name in CLASSIFICATION_LOSSES, np.shape(y)
    if shape[:1] != (count,) or len(shape) > (1 if classifies else 2) or count < 2:
        raise ValueError(
            f"y has shape {shape}, but needs an entry for each of the {count} samples of X, "
            "which must be at least two"
        )
    if not classifies:
        targets = as_array(y, "y", real=True).astype(float)
        return LeastSquares(targets), None, np.zeros(count, np.intp)
    classes, codes = encoded(y)
    if len(classes) < 2:
        raise ValueError("y must hold at least two classes")
    return classification_loss(name, codes), read_only(classes), codes


@dataclass
class _Search:
    source: Generator
    most: int
    on_round: Callable[[], object]

    def round(self, fit: FeatureFit, loss: Loss, lam: float) -> tuple[FeatureFit, float]:
        self.on_round()
        return self.source.improved(fit, loss, lam)

    def start(self, loss: Loss) -> tuple[FeatureFit, float]:
        """No features, and about the lam at which the first enters."""
        fit = self.source.empty(loss)
        return fit, float(self.source.candidates(fit, loss)[1].max()) or 1.0

    def approached(self, loss: Loss, target: float) -> tuple[FeatureFit, float]:
        """Lower lam in stages, so that few features are ever admitted in vain."""
        fit, lam = self.start(loss)
        for _ in range(_MOST_STAGES):
            if (lam := lam * _DESCENT) <= target:
                break
            if len((fit := self.round(fit, loss, lam)[0]).x) > self.most:
                return fit, lam
        return fit, target

    def validated(self, loss: Loss, held_out: Array) -> tuple[FeatureFit, float]:
        """The last stage to lower the held-out loss, and its lam scaled to all the samples."""
        train, test = loss._weighted(1.0 * ~held_out), loss._weighted(1.0 * held_out)
        assert train is not None
        assert test is not None
        fit, lam = self.start(train)
        best, waited = (fit, lam), 0
        lowest = test._held_out_value(fit.prediction, train)
        # Once classes are nearly apart, small gains cost many features and change few labels.
        least_gain = 0.0 if loss._quadratic else 0.002 * lowest
        for _ in range(_MOST_STAGES):
            lam *= _DESCENT
            for _ in range(2):
                fit, _ = self.round(fit, train, lam)
            if (value := test._held_out_value(fit.prediction, train)) < 0.99 * lowest - least_gain:
                best, lowest, waited = (fit, lam), value, 0
            elif (waited := waited + 1) == _PATIENCE:
                break
            if len(fit.x) > self.most:
                break
        return best[0], best[1] / float(np.mean(~held_out))

    def settled(
        self, fit: FeatureFit, loss: Loss, lam: float, max_iter: int
    ) -> tuple[FeatureFit, float, float]:
        fit, stable_rounds = refitted(fit, loss, lam), 0
        for _ in range(max_iter):
            fit, violation = self.round(fit, loss, lam)
            if len(fit.x) > self.most:
                lam, stable_rounds = lam * (len(fit.x) / self.most) ** 0.5 * _STABLE, 0
                fit = refitted(fit, loss, lam)
            elif (stable_rounds := stable_rounds + 1 if violation <= _STABLE else 0) == 2:
                break
        while len((fit := refitted(fit, loss, lam, final=True)).x) > self.most:
            lam *= 1.1
        return fit, lam, max(float(self.source.candidates(fit, loss)[1].max()) / lam - 1, 0.0)
