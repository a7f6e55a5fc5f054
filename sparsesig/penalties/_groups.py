"""Norms that switch whole groups of entries on or off."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from .._core.arrays import Array, Shape, read_only, real_dtype
from .._core.checks import Axes, as_axes, as_integer, as_nonnegative, as_number
from . import _kernels
from ._base import (
    Conditions,
    CoordinateBlocks,
    Penalty,
    Reweighting,
    as_weights,
    ratio,
    require_broadcast,
    with_magnitudes,
)

# A size, a label for each index, or a list of indices for each group.
Groups: TypeAlias = int | Sequence[int] | Sequence[Sequence[int]] | Array


class GroupLayout(NamedTuple):
    order: Array  # the flat indices of x, group after group
    starts: Array

    def spread(self, per_group: Array) -> Array:
        return np.repeat(per_group.ravel(), np.diff(self.starts))

    def sums(self, ordered: Array) -> Array:
        return np.add.reduceat(ordered, self.starts[:-1])

    def restored(self, ordered: Array, shape: Shape) -> Array:
        result = np.empty_like(ordered)
        result[self.order] = ordered
        return result.reshape(shape)


class MixedNorm(Penalty):
    """The L1/Lp norm: ``lam * sum(weights * norm(x[group], p) for each group)``.

    A group stays at zero while the dual norm, of order ``p / (p - 1)``, of the loss's gradient on
    it is at most ``lam * weight``. The larger p is, the more alike its entries become.

    Parameters
    ----------
    lam : float
        The strength.
    p : float
        From 1 to ``numpy.inf``.
    axis : int or tuple of int, optional
        The axes that each norm runs along: 1 for the rows of a multi-task problem.
    groups : int, array of labels, or list of lists of indices, optional
        In place of `axis`, a partition of x's first axis: runs of this size, a label for each
        index (groups are in sorted order of label), or each group's indices.
    weights : array, optional
        A non-negative factor for each group. Zero leaves it unpenalised.

    Notes
    -----
    With ``p=2`` this is the group lasso.

    References
    ----------
    Yuan and Lin, "Model selection and estimation in regression with grouped variables", Journal of
    the Royal Statistical Society B 68(1), 2006.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.penalties.MixedNorm(1.0, p=2, axis=1).prox([[3.0, 4.0], [0.3, 0.4]])
    array([[2.4, 3.2],
           [0. , 0. ]])
    """

    def __init__(
        self,
        lam: float,
        *,
        p: float = 2.0,
        axis: Axes = None,
        groups: Groups | None = None,
        weights: ArrayLike | None = None,
    ) -> None:
        self.lam = as_nonnegative(lam, "lam")
        self._p = math.inf if p == math.inf else as_number(p, "p")
        if self._p < 1:
            raise ValueError(f"p must be at least 1, but it is {p:g}")
        if (axis is None) == (groups is None):
            raise ValueError("give exactly one of axis and groups, to say what a group is")
        self._axis, self._weights = axis, as_weights(weights)
        self._groups = None if groups is None else _as_groups(groups)
        self._q = (
            1.0 if self._p == math.inf else math.inf if self._p == 1 else self._p / (self._p - 1)
        )

    def _check_shape(self, shape: Shape) -> None:
        require_broadcast(self._weights, "weights", self._group_shape(shape), "groups")

    def _value(self, x: Array) -> float:
        return float(np.sum(self._norms(x) * self._strengths(x.shape), dtype=float))

    def _prox(self, v: Array, step: float) -> Array:
        cuts = step * self._strengths(v.shape)
        if self._is_euclidean_on_axes():
            norms = self._norms(v)
            factors = np.maximum(norms - cuts.astype(norms.dtype), 0)
            factors /= np.maximum(norms, np.finfo(norms.dtype).tiny)
            return v * np.expand_dims(factors, as_axes(self._axis, v.ndim))
        layout, old = self._layout(v.shape), np.abs(v)
        new = old.ravel()[layout.order].astype(float)
        _kernels.shrink_groups(new, layout.starts, self._flat(cuts, v.shape), self._p)
        return with_magnitudes(v, old, layout.restored(new, v.shape))

    def _conjugate_prox(self, v: Array, step: float) -> Array:
        if not self._is_euclidean_on_axes():
            return super()._conjugate_prox(v, step)
        norms = self._norms(v)
        radii = self._strengths(v.shape).astype(norms.dtype)
        factors = radii / np.maximum(norms, radii + np.finfo(norms.dtype).tiny)
        return v * np.expand_dims(factors, as_axes(self._axis, v.ndim))

    def _dual_norm(self, correlation: Array) -> float | None:
        return float(ratio(self._dual_norms(correlation), self._strengths(correlation.shape)).max())

    def _unpenalised(self, shape: Shape) -> Array | None:
        if self._strengths(shape).all():
            return None
        layout = self._layout(shape)
        return layout.restored(layout.spread(self._flat(self._strengths(shape), shape) == 0), shape)

    def _conditions(self, x: Array, gradient: Array) -> Conditions | None:
        layout, strengths = self._layout(x.shape), self._strengths(x.shape)
        norms, dual_norms = self._norms(x), self._dual_norms(gradient)
        weights = np.ones(()) if self._weights is None else self._weights
        thresholds = np.where(weights > 0, ratio(dual_norms, weights), np.inf)
        violations = np.maximum(dual_norms - strengths, 0)
        if 1 < self._p < math.inf:
            factors = layout.restored(layout.spread(self._flat(strengths, x.shape)), x.shape)
            on = self._dual_norms(gradient + factors * self._normals(x, norms))
        else:  # at a corner, the gradient must be in the dual ball and point straight against x
            along = layout.sums((gradient.conj() * x).real.ravel()[layout.order])
            on = np.maximum(violations, strengths + ratio(along.reshape(norms.shape), norms))
        return Conditions(thresholds, np.where(norms > 0, on, violations), norms > 0)

    def _blocks(self, groups: Array, shape: Shape) -> CoordinateBlocks | None:
        layout, strengths = self._layout(shape), self._flat(self._strengths(shape), shape)[groups]
        sizes = np.diff(layout.starts)[groups]
        starts = np.append(0, np.cumsum(sizes))
        places = np.arange(starts[-1]) + np.repeat(layout.starts[groups] - starts[:-1], sizes)
        return CoordinateBlocks(
            layout.order[places],
            starts,
            strengths,
            _kernels.GROUP,
            np.array([self._p, 0, 0]),
            lambda values: float(strengths @ _norms_of_runs(values, starts, self._p)),
        )

    def _hessian(self, x: Array) -> tuple[Array, Array] | None:
        if self._p != 2:
            return None
        blocks = self._blocks(np.flatnonzero(self._norms(x)), x.shape)
        assert blocks is not None
        parts = [np.zeros((0, 0))]
        pieces = np.split(x.ravel()[blocks.entries], blocks.starts[1:-1])
        for values, strength in zip(pieces, blocks.strengths, strict=False):
            length = np.linalg.norm(values)
            parts.append(
                strength / length * (np.eye(len(values)) - np.outer(values, values) / length**2)
            )
        return blocks.entries, linalg.block_diag(*parts)

    def _reweighted(self, x: Array, rule: Reweighting) -> Penalty:
        return self._with(
            _weights=rule(self._norms(x)) * (1 if self._weights is None else self._weights)
        )

    def _norms(self, x: Array) -> Array:
        return self._norms_of_order(x, self._p)

    def _dual_norms(self, x: Array) -> Array:
        return self._norms_of_order(x, self._q)

    def _normals(self, x: Array, norms: Array) -> Array:
        """The gradient of each group's norm."""
        layout = self._layout(x.shape)
        shares = ratio(np.abs(x), layout.restored(layout.spread(norms), x.shape))
        return np.sign(x) * shares ** (self._p - 1)

    def _norms_of_order(self, x: Array, p: float) -> Array:
        if self._is_euclidean_on_axes():
            squares = x.real**2 + x.imag**2 if x.dtype.kind == "c" else x * x
            return np.asarray(np.sqrt(squares.sum(as_axes(self._axis, x.ndim))), real_dtype(x))
        layout = self._layout(x.shape)
        norms = _norms_of_runs(x.ravel()[layout.order], layout.starts, p)
        return norms.reshape(self._group_shape(x.shape))

    def _is_euclidean_on_axes(self) -> bool:
        return self._p == 2 and self._groups is None

    def _strengths(self, shape: Shape) -> Array:
        return np.asarray(self.lam * (1.0 if self._weights is None else self._weights))

    def _flat(self, per_group: Array, shape: Shape) -> Array:
        return np.array(np.broadcast_to(per_group, self._group_shape(shape)), float).ravel()

    def _group_shape(self, shape: Shape) -> Shape:
        if self._groups is not None:
            return (len(self._layout(shape).starts) - 1,)
        axes = as_axes(self._axis, len(shape))
        return tuple(n for axis, n in enumerate(shape) if axis not in axes)

    def _layout(self, shape: Shape) -> GroupLayout:
        return self._cached(shape, lambda: self._make_layout(shape))

    def _make_layout(self, shape: Shape) -> GroupLayout:
        indices = np.arange(math.prod(shape)).reshape(shape)
        if self._groups is None:
            axes, count = as_axes(self._axis, len(shape)), math.prod(self._group_shape(shape))
            order = np.moveaxis(indices, axes, range(-len(axes), 0)).ravel()
            return GroupLayout(order, np.arange(count + 1) * (indices.size // count))
        if isinstance(self._groups, int):
            if shape[0] % self._groups:
                raise ValueError(f"groups of {self._groups} do not divide x's length, {shape[0]}")
            rows, sizes = np.arange(shape[0]), np.full(shape[0] // self._groups, self._groups)
        else:
            rows, sizes = np.concatenate(self._groups), np.array([len(g) for g in self._groups])
        if not np.array_equal(np.sort(rows), np.arange(shape[0])):
            raise ValueError(
                f"groups must hold each of x's {shape[0]} indices exactly once; "
                "to leave some unpenalised, give their group a weight of zero"
            )
        return GroupLayout(indices[rows].ravel(), np.append(0, np.cumsum(sizes)) * indices[0].size)


def _norms_of_runs(values: Array, starts: Array, p: float) -> Array:
    norms = np.empty(len(starts) - 1)
    _kernels.group_norms(np.abs(values).astype(float), starts, p, norms)
    return norms


def _as_groups(groups: Any) -> int | tuple[Array, ...]:
    if isinstance(groups, numbers.Number):
        return as_integer(groups, "groups")
    if len(groups) and np.ndim(groups[0]) == 0:
        _, codes, counts = np.unique(groups, return_inverse=True, return_counts=True)
        groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(counts)[:-1])
    members = [np.asarray(group) for group in groups]
    if not members or any(m.ndim != 1 or m.size == 0 or m.dtype.kind not in "iu" for m in members):
        raise ValueError("groups must be a size, labels, or non-empty lists of integer indices")
    return tuple(read_only(group.astype(np.intp)) for group in members)
