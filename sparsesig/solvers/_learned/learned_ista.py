"""Learned ISTA: a few thresholding iterations, tuned to imitate the lasso on one kind of signal."""

from __future__ import annotations

import logging
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._core.arrays import Array, as_array, read_only
from ..._core.checks import RandomSource, as_integer, as_positive
from ..._core.files import PathLike
from ..._core.immutable import Immutable
from ..._core.progress import progress_bar
from ..._core.records import load_record, save_record
from ..._core.threads import single_threaded_blas
from ...operators import Matrix, as_operator
from ...operators._internal import OperatorLike
from ...penalties import L1
from .._framework.columns import dense_columns
from .._solve import fista
from .unrolled import Layers, trained_layers

_log = logging.getLogger(__name__)
_KIND, _VERSION = "learned_ista", 1
_MOST_ENTRIES = 10_000_000
_SIGNALS_PER_BLOCK = 256  # keeps the layers' arrays in cache


class _Training(NamedTuple):
    lam: float
    error: float
    basis: Array
    lengths: Array
    layers: Layers


class LearnedISTA(Immutable):
    """An encoder that approximates the lasso's solution in a fixed number of layers.

    Make one with `learn_ista` or `LearnedISTA.load`, and call it on signals.

    Attributes
    ----------
    lam : float
        The strength of the lasso that it imitates.
    n_layers : int
        The number of layers.
    error : float
        The norm of its error over the norm of the solver's codes, on the training signals.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> signals = np.random.default_rng(0).standard_normal((100, 2))
    >>> encoder = ss.solvers.learn_ista(np.eye(2), signals, 0.5, n_layers=2)
    >>> encoder([2.0, 0.1]).round(1)
    array([1.5, 0. ])
    """

    def __init__(self, training: _Training, /) -> None:
        self.lam, self.error, basis, lengths, layers = training
        self.n_layers = len(layers.gains)
        self._basis, self._lengths = read_only(basis), read_only(lengths)
        self._layers = {
            np.dtype(kind): layers.astype(np.dtype(kind)) for kind in (np.float32, np.float64)
        }

    def __call__(self, signals: ArrayLike) -> Array:
        """The code of one signal, or a row of codes for each row of `signals`.

        Parameters
        ----------
        signals : 1-D or 2-D array
            Real signals like those that it was trained on.

        Returns
        -------
        ndarray
        """
        given, length = as_array(signals, "signals", real=True), len(self._basis)
        if given.ndim not in (1, 2) or given.shape[-1] != length:
            raise ValueError(
                f"signals has shape {given.shape}, but ({length},) or (n, {length}) is expected"
            )
        rows, layers = given.reshape(-1, length), self._layers[given.dtype]
        codes = np.empty((len(rows), len(self._lengths)), given.dtype)
        for start in range(0, len(rows), _SIGNALS_PER_BLOCK):
            block = slice(start, start + _SIGNALS_PER_BLOCK)
            turned = (rows[block] @ self._basis).astype(given.dtype, copy=False)
            codes[block] = layers.forward(turned) / self._lengths
        return codes if given.ndim == 2 else codes[0]

    def save(self, path: PathLike) -> None:
        """Write the encoder to a versioned ``.npz`` file, which holds only numbers.

        Parameters
        ----------
        path : str or os.PathLike
            The file, which is replaced atomically.
        """
        fields: dict[str, Any] = self._layers[np.dtype(float)]._asdict()
        fields.update(lam=self.lam, error=self.error, basis=self._basis, lengths=self._lengths)
        save_record(path, _KIND, _VERSION, fields)

    @classmethod
    def load(cls, path: PathLike) -> LearnedISTA:
        """Read what `save` wrote, in this release or an earlier one.

        Parameters
        ----------
        path : str or os.PathLike
            The file.

        Returns
        -------
        LearnedISTA
        """
        names = ("lam", "error", "basis", "lengths", *Layers._fields)
        stored = load_record(path, _KIND, _VERSION, names)
        try:
            arrays = [as_array(stored[name], name, real=True) for name in names]
            lam, error, basis, lengths, *rest = arrays
            (length, rank), (n_atoms,), (n_layers, _) = basis.shape, lengths.shape, rest[1].shape
            shapes = [(), (), (length, rank), (n_atoms,), *Layers.shapes(n_layers, rank, n_atoms)]
            if [array.shape for array in arrays] != shapes or lengths.min() <= 0:
                raise ValueError("its arrays do not fit together")
        except (TypeError, ValueError) as why:
            raise ValueError(f"{path} is damaged: {why}") from None
        return cls(_Training(float(lam), float(error), basis, lengths, Layers(*rest)))

    def __repr__(self) -> str:
        sizes = f"{len(self._basis)} samples to {len(self._lengths)} atoms"
        return f"<LearnedISTA: {sizes} in {self.n_layers} layers>"


def learn_ista(
    A: OperatorLike,
    signals: ArrayLike,
    lam: float,
    *,
    n_layers: int = 8,
    codes: ArrayLike | None = None,
    max_iter: int | None = None,
    rng: RandomSource = 0,
    progress: bool = False,
) -> LearnedISTA:
    """Train unrolled layers to approach ``argmin 0.5 * ||A x - y||**2 + lam * ||x||_1`` quickly.

    A layer costs as much as an iteration of FISTA. Unlike a solver, the result proves nothing
    about its answers, and suits only signals like those that it has seen.

    Parameters
    ----------
    A : matrix, or Operator from vectors to vectors
        The real atoms are its columns. It is stored densely, up to ten million entries.
    signals : 2-D array
        Rows are training signals y. A thousand are usually enough.
    lam : float
        The strength of the lasso.
    n_layers : int
        The number of layers.
    codes : 2-D array, optional
        The solution for each signal, if you have it. By default `fista` finds it.
    max_iter : int, optional
        The number of mini-batches; 600 by default.
    rng : int or numpy.random.Generator
        The source of mini-batches.
    progress : bool
        Show progress bars.

    Returns
    -------
    LearnedISTA

    Notes
    -----
    This is algorithm unrolling, as in LISTA. LISTA learns whole matrices. These layers keep the
    dictionary, and learn only a diagonal preconditioner, four momentum weights and the thresholds.

    References
    ----------
    Gregor and LeCun, "Learning fast approximations of sparse coding", ICML, 2010.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> rng = np.random.default_rng(0)
    >>> A = rng.standard_normal((20, 40))
    >>> signals = (rng.standard_normal((200, 40)) * (rng.random((200, 40)) < 0.1)) @ A.T
    >>> encoder = ss.solvers.learn_ista(A, signals, 2.0, n_layers=6, max_iter=200)
    >>> int(encoder(A[:, 7]).argmax())
    7
    """
    matrix, lam = _as_matrix(A), as_positive(lam, "lam")
    n_layers = as_integer(n_layers, "n_layers")
    max_iter = 600 if max_iter is None else as_integer(max_iter, "max_iter", at_least=0)
    signals = as_array(signals, "signals", real=True).astype(float)
    if signals.ndim != 2 or signals.shape[1] != len(matrix):
        raise ValueError(f"signals has shape {signals.shape}, but (n, {len(matrix)}) is expected")
    lengths = np.linalg.norm(matrix, axis=0)
    lengths[lengths == 0] = 1
    atoms = matrix / lengths
    if codes is None:
        targets = _lasso_codes(atoms, signals, L1(lam, weights=1 / lengths[:, None]), progress)
    else:
        targets = lengths * as_array(codes, "codes", shape=(len(signals), len(lengths)), real=True)
    if not targets.any():
        raise ValueError(f"every code is zero at lam={lam:g}, which leaves nothing to learn")
    # Atoms with large coefficients converge sooner if they take somewhat longer steps.
    usage = np.sqrt(np.mean(targets**2, axis=0))
    stretch = (usage / usage.mean() + 0.05) ** 0.2
    atoms, targets, lengths = atoms * stretch, targets / stretch, lengths / stretch
    basis = np.linalg.svd(atoms, full_matrices=False)[0]
    turned = signals @ basis
    with single_threaded_blas(), progress_bar(progress, "learn_ista", max_iter, "batch") as bar:
        layers = trained_layers(
            basis.T @ atoms,
            turned,
            targets,
            thresholds=lam / lengths,
            n_layers=n_layers,
            n_batches=max_iter,
            rng=np.random.default_rng(rng),
            on_batch=bar.update,
        )
    misses = (layers.forward(turned) - targets) / lengths
    error = float(np.linalg.norm(misses) / np.linalg.norm(targets / lengths))
    _log.info("%d layers leave a relative error of %.3g in the codes", n_layers, error)
    return LearnedISTA(_Training(lam, error, basis, lengths, layers))


def _as_matrix(A: OperatorLike) -> Array:
    operator = as_operator(A)
    shape = operator.out_shape + operator.in_shape
    if len(shape) != 2:
        raise ValueError(f"A must take vectors to vectors, unlike {operator}")
    if math.prod(shape) > _MOST_ENTRIES:
        raise ValueError(f"A has shape {shape}, but may have at most {_MOST_ENTRIES:,} entries")
    return as_array(dense_columns(operator, np.arange(shape[1])), "A", real=True)


def _lasso_codes(atoms: Array, signals: Array, penalty: L1, progress: bool) -> Array:
    """Many signals make one multi-task problem, whose products are matrix by matrix."""
    codes = []
    with progress_bar(progress, "codes", len(signals), "signal") as bar:
        for block in np.array_split(signals, -(-len(signals) // 64)):
            codes.append(fista(Matrix(atoms, n_tasks=len(block)), block.T, penalty, tol=1e-4).x.T)
            bar.update(len(block))
    return np.concatenate(codes)
