"""Sparse coding of many signals against one dictionary."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._core.progress import progress_bar
from .._core.threads import map_threads, single_threaded_blas, using_workers
from .._core.warnings import ConvergenceWarning, warn
from ._coder import BLOCK, Coder, Codes
from ._dictionary import Dictionary, as_atoms
from ._signals import Signals, as_rule


def sparse_code(
    signals: ArrayLike,
    atoms: ArrayLike | Dictionary,
    *,
    lam: float | None = None,
    n_nonzero: int | None = None,
    max_error: float | None = None,
    nonnegative: bool = False,
    missing: ArrayLike | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> sparse.csr_array:
    """Write each signal as a combination of a few atoms.

    Give `lam` for the lasso, or `n_nonzero`, `max_error` or both for order-recursive orthogonal
    matching pursuit, which keeps adding the atom that most reduces the error.

    Parameters
    ----------
    signals : array of shape (n_signals, ...)
        Real rows or patches. NaN and masked entries count as missing.
    atoms : array of shape (n_atoms, ...) or Dictionary
        Each has the shape of a signal. They may have any norm, and may repeat or be zero.
    lam : float, optional
        Minimise ``0.5 * ||signal - code @ atoms||**2 + lam * ||code||_1`` exactly.
    n_nonzero : int, optional
        Use at most this many atoms for each signal.
    max_error : float, optional
        Stop once ``||signal - code @ atoms||`` is at most this, or no atom can reduce it.
    nonnegative : bool
        Allow no negative coefficient.
    missing : array of the shape of `signals`, optional
        True, or not zero, where an entry is unknown. The error counts only the others.
    workers : int, optional
        The number of threads; by default, one for each CPU that the process may use.
    progress : bool
        Show a progress bar.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_signals, n_atoms)
        The codes, in the precision of `signals`. The fitted signals are
        ``(codes @ atoms.reshape(n_atoms, -1)).reshape(signals.shape)``.

    Warns
    -----
    ConvergenceWarning
        If rounding keeps a lasso code from being optimal. It is then that of a larger `lam`.

    Notes
    -----
    The lasso is solved by the homotopy of LARS. The pursuit differs from plain orthogonal matching
    pursuit in that it picks the atom that leaves the least error after the refit.

    References
    ----------
    Efron, Hastie, Johnstone and Tibshirani, "Least angle regression", Annals of Statistics 32(2),
    2004.

    Pati, Rezaiifar and Krishnaprasad, "Orthogonal matching pursuit: recursive function
    approximation with applications to wavelet decomposition", Asilomar Conference on Signals,
    Systems and Computers, 1993.

    Examples
    --------
    >>> import sparsesig as ss
    >>> atoms = [[1.0, 0.0, 0.0], [0.0, 2.0, 0.0], [1.0, 1.0, 1.0]]
    >>> ss.sparse_code([[3.0, 3.0, 3.0], [0.0, 4.0, 0.1]], atoms, n_nonzero=1).toarray()
    array([[0., 0., 3.],
           [0., 2., 0.]])
    >>> ss.sparse_code([[3.0, float("nan"), 3.0]], atoms, lam=1.0).toarray()
    array([[0. , 0. , 2.5]])
    """
    if lam is None and n_nonzero is None and max_error is None:
        raise ValueError("give lam for the lasso, or n_nonzero or max_error for matching pursuit")
    rule = as_rule(lam, n_nonzero, max_error, nonnegative)
    stack, atoms = Signals(signals, missing), as_atoms(atoms, "atoms")
    if atoms.shape[1:] != stack.shape:
        raise ValueError(
            f"each of the atoms has shape {atoms.shape[1:]}, but each of the signals has shape "
            f"{stack.shape}: stack both on their first axis"
        )
    with (
        using_workers(workers),
        single_threaded_blas(),
        progress_bar(progress, "sparse_code", stack.count, "signal") as bar,
    ):
        # Inner products square the condition number, which single precision cannot afford.
        flat = atoms.reshape(len(atoms), -1).astype(np.float64)
        coder = Coder(flat, rule, use_gram=10 * stack.count >= len(atoms))

        def code_from(start: int) -> Codes:
            codes = coder.code(*stack.rows(slice(start, start + BLOCK), np.float64))
            return codes._replace(values=codes.values.astype(stack.dtype, copy=False))

        def advance() -> None:
            bar.update(min(BLOCK, stack.count - bar.n))

        codes = Codes.joined(map_threads(code_from, range(0, stack.count, BLOCK), advance))
    if codes.failures:
        warn(
            f"the lasso codes of {codes.failures} of {stack.count} signals are optimal only for a "
            "larger lam, because the atoms are too nearly dependent: raise lam or use fewer atoms",
            ConvergenceWarning,
        )
    result = codes.to_scipy(len(atoms))
    result.eliminate_zeros()
    return result
