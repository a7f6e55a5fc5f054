"""From class labels to a loss with one score for each class, and from scores back to classes."""

import numpy as np

from .._core.arrays import Array
from ._base import Loss
from ._classification import Logistic, Multinomial, SquaredHinge

CLASSIFICATION_LOSSES = ("logistic", "squared_hinge")


def classification_loss(name: str, codes: Array, weights: Array | None = None) -> Loss:
    """Two classes share one score. More use the softmax, or hinges of one against the rest."""
    if (n_classes := int(codes.max()) + 1) == 2:
        return (Logistic if name == "logistic" else SquaredHinge)(codes, weights=weights)
    if name == "logistic":
        return Multinomial(codes, weights=weights)
    return SquaredHinge(codes[:, None] == np.arange(n_classes), weights=weights)


def winners(scores: Array) -> Array:
    """The index of each sample's class."""
    return (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)


def stratified_folds(codes: Array, count: int) -> Array:
    """Each sample's fold, in runs within its class; -1 for the only sample of a class."""
    folds = np.full(len(codes), -1)
    for code in np.unique(codes):
        if len(members := np.flatnonzero(codes == code)) > 1:
            folds[members] = np.arange(len(members)) * count // len(members)
    if folds.max() < 0:
        raise ValueError("choosing lam needs a class with more than one sample: give lam")
    return folds
