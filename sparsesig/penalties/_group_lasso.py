"""The group lasso, with a kernel for each group if wanted."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._core.arrays import Array, Shape, as_array
from ._base import Conditions, CoordinateBlocks, ratio
from ._groups import Groups, MixedNorm

_MOST_NEWTON_STEPS = 100


class GroupLasso(MixedNorm):
    """``lam * sum(weights * sqrt(x[group] @ kernel @ x[group]) for each group)``.

    Parameters
    ----------
    lam : float
        The strength.
    groups : int, array of labels, or list of lists of indices
        A partition of x's first axis, as for `MixedNorm`.
    weights : array, optional
        A non-negative factor for each group; 1 by default. For groups of unequal size, the square
        root of the size is usual.
    kernels : list of 2-D arrays, optional
        A symmetric positive semidefinite matrix for each group; by default the identity.
        Directions in a kernel's null space go unpenalised, and cost the problem its duality gap.

    References
    ----------
    Yuan and Lin, "Model selection and estimation in regression with grouped variables", Journal of
    the Royal Statistical Society B 68(1), 2006.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.penalties.GroupLasso(1.0, [[0, 1], [2]]).prox([3.0, 4.0, 0.5])
    array([2.4, 3.2, 0. ])
    """

    def __init__(
        self,
        lam: float,
        groups: Groups,
        *,
        weights: ArrayLike | None = None,
        kernels: Sequence[ArrayLike] | None = None,
    ) -> None:
        super().__init__(lam, groups=groups, weights=weights)
        self._euclidean = kernels is None
        spectra = [
            _spectrum(k, f"kernels[{i}]") for i, k in enumerate(() if kernels is None else kernels)
        ]
        self._sizes = [len(values) for values, _ in spectra]
        self._eigenvalues = np.concatenate([[], *(values for values, _ in spectra)])
        blocks = [vectors for _, vectors in spectra] or [np.eye(1)]
        self._basis = sparse.block_diag([sparse.coo_array(block) for block in blocks], "csr")

    def _check_shape(self, shape: Shape) -> None:
        super()._check_shape(shape)
        sizes = np.diff(self._layout(shape).starts).tolist()
        if not self._euclidean and sizes != self._sizes:
            raise ValueError(f"kernels have sizes {self._sizes}, but the groups have {sizes}")

    def _prox(self, v: Array, step: float) -> Array:
        if self._euclidean:
            return super()._prox(v, step)
        layout, rotated = self._layout(v.shape), self._rotated(v)
        cuts = layout.spread(self._flat(step * self._strengths(v.shape), v.shape))
        offsets = cuts * self._eigenvalues
        energy = np.where(offsets > 0, self._eigenvalues * np.abs(rotated) ** 2, 0)
        norms = np.zeros(len(self._sizes))
        for _ in range(_MOST_NEWTON_STEPS):  # it rises monotonically to the result's norms
            totals = layout.spread(norms) + offsets
            terms = ratio(energy, totals**2)
            level, slope = layout.sums(terms), layout.sums(ratio(terms, totals))
            change = np.maximum(ratio(level * (np.sqrt(level) - 1), slope), 0)
            norms += change
            if np.all(change <= 1e-14 * norms):
                break
        kept = 1 - ratio(offsets, layout.spread(norms) + offsets)
        return layout.restored(self._basis @ (rotated * kept), v.shape).astype(v.dtype)

    def _dual_norm(self, correlation: Array) -> float | None:
        return super()._dual_norm(correlation) if self._eigenvalues.all() else None

    def _conditions(self, x: Array, gradient: Array) -> Conditions | None:
        return super()._conditions(x, gradient) if self._eigenvalues.all() else None

    def _blocks(self, groups: Array, shape: Shape) -> CoordinateBlocks | None:
        blocks = super()._blocks(groups, shape)
        if blocks is None or not self._eigenvalues.all():
            return None
        return blocks if self._euclidean else blocks._replace(code=None)

    def _hessian(self, x: Array) -> tuple[Array, Array] | None:
        return super()._hessian(x) if self._euclidean else None

    def _norms(self, x: Array) -> Array:
        return super()._norms(x) if self._euclidean else self._lengths(x, self._eigenvalues)

    def _dual_norms(self, x: Array) -> Array:
        return super()._norms(x) if self._euclidean else self._lengths(x, 1 / self._eigenvalues)

    def _normals(self, x: Array, norms: Array) -> Array:
        if self._euclidean:
            return super()._normals(x, norms)
        layout = self._layout(x.shape)
        product = self._basis @ (self._eigenvalues * self._rotated(x))
        return layout.restored(ratio(product, layout.spread(norms)), x.shape)

    def _rotated(self, x: Array) -> Array:
        return self._basis.T @ x.ravel()[self._layout(x.shape).order]

    def _lengths(self, x: Array, eigenvalues: Array) -> Array:
        return np.sqrt(self._layout(x.shape).sums(eigenvalues * np.abs(self._rotated(x)) ** 2))


def _spectrum(kernel: ArrayLike, name: str) -> tuple[Array, Array]:
    given = as_array(kernel, name, real=True)
    rounding = 10 * len(given) * np.finfo(given.dtype).eps * np.abs(given).max()
    if given.ndim != 2 or given.shape != given.T.shape or np.abs(given - given.T).max() > rounding:
        raise ValueError(f"{name} must be a symmetric matrix")
    values, vectors = np.linalg.eigh(given.astype(float))
    if values[0] < -rounding:
        raise ValueError(f"{name} must be positive semidefinite, but has eigenvalue {values[0]:g}")
    return np.where(values > rounding, values, 0), vectors
