"""From one window of an image to its objects, by way of a sparse code.

The constants are judgements, made with the images of ``examples/benchmarks/detection.py`` in view.
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from .._core.arrays import Array, Shape
from ..operators import ConvDictionary
from ..operators._internal import Bank, Entries
from ..penalties import L1, LogSum
from ..solvers._internal import ACTIVE_SET, Problem, run
from ._atoms import Atoms
from ._background import filtered, padded, without_background
from ._merging import grouped, outshone

# Over lam. Solving below the threshold lets faint neighbours claim their own light.
THRESHOLD = 1.5
_LOG_SUM_KNEE = 2.0  # over lam; above 1, a lone activation still grows continuously from zero
_FAINTEST_TAIL = 2e-3
_RIDGE = 0.02  # keeps near neighbours from trading their light
_TOLERANCE = 1e-4
_MOST_PASSES = 20


class Objects(NamedTuple):
    """Rows of a table. Strengths are correlations with atoms of unit norm."""

    positions: Array
    atom_indices: Array
    strengths: Array

    def take(self, rows: Array) -> "Objects":
        return Objects(*(column[rows] for column in self))


class Code(NamedTuple):
    objects: Objects
    converged: bool


class Coder:
    """The atoms as they look once the background is removed, with unit norms."""

    def __init__(self, atoms: Atoms) -> None:
        self.atoms = atoms
        self.stds = _background_stds(atoms)
        seen = filtered(padded(atoms.images, self.stds), self.stds)
        matched = seen
        if (rims := atoms._rims) is not None:  # a rim takes the place of the smooth background
            matched = atoms.images - (rims.T * (_sums(atoms.images) / _sums(rims))).T
            matched = padded(matched, self.stds)
        matched = (matched.T / _sums(matched**2) ** 0.5).T
        self.gains = _sums(matched * seen)  # the strength of an object of amplitude 1
        taps = filtered(matched, self.stds)
        self.noise_gain = float(np.max(_sums(taps**2)) ** 0.5)
        self.skew_gain = float(np.max(_sums(taps**3) / _sums(taps**2)))
        self.bank = Bank(_trimmed(matched))

    def operator(self, shape: Shape) -> ConvDictionary:
        return ConvDictionary._sharing(shape, self.bank)

    def foreground(self, values: Array) -> Array:
        return without_background(values, self.stds)

    def code(
        self, foreground: Array, lam: float | Array, penalty: str = "l1", tol: float = _TOLERANCE
    ) -> Code:
        """Solve, merge, and keep the objects that pass `lam`, which may be one for each pixel."""
        # In units of lam, single precision serves any image.
        unit = float(np.min(lam))
        A, y = self.operator(foreground.shape), (foreground / unit).astype(np.float32)
        local = np.broadcast_to(np.divide(lam, unit, dtype=float), y.shape)
        weights = local[None].astype(np.float32) if np.ptp(lam) else None
        problem = Problem(A, y, L1(1.0, weights=weights, nonnegative=True))
        result = run(ACTIVE_SET, problem, tol=tol, max_iter=_MOST_PASSES, quiet=True)
        if penalty == "logsum":
            knee = _LOG_SUM_KNEE * float(np.median(local))
            problem = problem.with_penalty(
                LogSum(knee, eps=knee, weights=weights, nonnegative=True)
            )
            result = run(ACTIVE_SET, problem, x0=result.x, max_iter=_MOST_PASSES, quiet=True)
        entries = np.flatnonzero(result.x != 0)
        objects = self._merged(A, y, entries, result.x.ravel()[entries])
        objects = objects.take(
            objects.strengths >= local[*np.rint(objects.positions).astype(int).T]
        )
        outlines = self.atoms._outlines[objects.atom_indices]
        objects = objects.take(~outshone(objects.positions, outlines, objects.strengths))
        return Code(objects._replace(strengths=unit * objects.strengths), result.converged)

    def _merged(self, A: ConvDictionary, y: Array, entries: Array, x: Array) -> Objects:
        kinds, *coordinates = np.unravel_index(entries, A.in_shape)
        centres, outlines = np.stack(coordinates, 1).astype(float), self.atoms._outlines[kinds]
        if not len(entries):
            return Objects(centres, kinds, np.zeros(0))
        correlations = A._restricted(entries)._adjoint(y).astype(float)
        if self.atoms.opaque:  # the object is its best atom, and the others only draw its details
            leaders, labels = grouped(centres, outlines, correlations, opaque=True)
            strengths = correlations[leaders]
        else:
            leaders, labels = grouped(centres, outlines, x, opaque=False)
            strengths = _unshrunk(A._gram(entries), correlations, x, labels)
        moments = np.stack([np.bincount(labels, x * axis) for axis in coordinates], 1)
        positions = moments / np.bincount(labels, x)[:, None]
        return Objects(positions, kinds[leaders], strengths)


def placed(positions: Array, kinds: Array, values: Array, shape: Shape) -> tuple[Array, Array]:
    """Flat indices into maps of `shape`, and `values` shared linearly among the nearest pixels."""
    steps = np.array(list(itertools.product((0, 1), repeat=len(shape) - 1)))
    corners = np.floor(positions).astype(int) + steps[:, None]
    shares = np.prod(1 - np.abs(corners - positions), axis=-1)
    entries = np.ravel_multi_index((kinds, *np.moveaxis(corners, -1, 0)), shape, "clip")
    return entries.ravel(), (shares * values).ravel()


def rendered(A: ConvDictionary, positions: Array, kinds: Array, values: Array) -> Array:
    entries, shares = placed(positions, kinds, values, A.in_shape)
    return A._restricted(entries)._forward(shares)


def _unshrunk(gram: Entries, correlations: Array, x: Array, labels: Array) -> Array:
    """Each object's total, once all are rescaled together by least squares to undo the penalty."""
    shares = x / np.bincount(labels, x)[labels]
    members = sparse.csc_array((shares, (np.arange(len(x)), labels)))
    normal = members.T @ gram @ members
    ridge = _RIDGE * sparse.diags_array(normal.diagonal())
    descent = members.T @ (correlations - gram @ x)
    return np.bincount(labels, x) + cg(normal + ridge, descent, rtol=_TOLERANCE)[0]


def _background_stds(atoms: Atoms) -> Array:
    """Half an atom's width: the narrowest atom's if objects can pack tightly, else the median."""
    # Volumes are often sampled unevenly, whereas atoms in a plane may point any way.
    radii = np.sqrt(np.diagonal(atoms._outlines, axis1=1, axis2=2))
    if radii.shape[1] == 2:
        radii = atoms.sizes[:, [1, 1]] / 2
    return np.maximum(np.quantile(radii, 0 if atoms.opaque else 0.5, axis=0), 1)


def _sums(images: Array) -> Array:
    return images.reshape(len(images), -1).sum(axis=1)


def _trimmed(images: Array) -> Array:
    """Without their faint tails, and cropped evenly on both sides to what is left."""
    heights = np.abs(images).reshape(len(images), -1).max(axis=1)
    images = np.where((_FAINTEST_TAIL * heights <= np.abs(images).T).T, images, 0)
    used, size = np.argwhere(images.any(axis=0)), np.array(images.shape[1:])
    spare = np.minimum(used.min(axis=0), size - 1 - used.max(axis=0))
    return images[:, *map(slice, spare, size - spare)]
