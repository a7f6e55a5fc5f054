"""Banks of atoms: what the objects look like."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._core.arrays import Array, as_array, read_only
from .._core.immutable import Recordable


class Atoms(Recordable):
    """A bank of atoms. `spots`, `ellipses` and `from_template` make the usual ones.

    Parameters
    ----------
    images : array, shape (count, ...)
        Each shows one object of amplitude 1 on a background of zero, centred at ``size // 2``.
    opaque : bool
        Whether objects exclude each other, as boats do, or add their light where they overlap.

    Attributes
    ----------
    images : ndarray
        Also given by ``numpy.asarray(atoms)``.
    sizes : ndarray, shape (count, d)
        The axes of the ellipse that outlines each atom at half its height, longest first.
    angles : ndarray, shape (count,)
        Degrees counter-clockwise, as an image is shown, from the horizontal to the longest axis.
        For `from_template`, the rotation of the template. Zero unless the atoms have two axes.
    opaque : bool
        As given.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> atoms = ss.detection.Atoms([np.ones((3, 9)), np.ones((3, 9)).cumsum(1) > 3])
    >>> len(atoms), atoms.sizes.round().tolist()
    (2, [[10.0, 3.0], [7.0, 3.0]])
    """

    def __init__(self, images: ArrayLike, *, opaque: bool = True) -> None:
        stack = _as_images(images, "images")
        self._set(stack, np.array([outline_of(image) for image in stack]), bool(opaque))

    @classmethod
    def _made(
        cls,
        images: Array,
        outlines: Array,
        opaque: bool,
        angles: Array | None = None,
        rims: Array | None = None,
        is_elastic: bool = False,
    ) -> Self:
        new = cls.__new__(cls)
        new._set(images, outlines, opaque, angles, rims, is_elastic)
        return new

    def _set(
        self,
        images: Array,
        outlines: Array,
        opaque: bool,
        angles: Array | None = None,
        rims: Array | None = None,
        is_elastic: bool = False,
    ) -> None:
        """An outline S is the ellipse ``x @ inv(S) @ x == 1``; a rim weighs the surroundings."""
        self.images, self.opaque = read_only(np.ascontiguousarray(images)), opaque
        self._outlines, self._rims = outlines, rims if rims is None else np.ascontiguousarray(rims)
        self._is_elastic = is_elastic  # the atom is only typical, and objects differ in size
        self.sizes = read_only(2 * np.sqrt(np.linalg.eigvalsh(outlines))[:, ::-1])
        self.angles = read_only(angles_of(outlines) if angles is None else angles)

    def _record(self) -> dict[str, Any]:
        shapes = {"images": self.images, "outlines": self._outlines, "rims": self._rims}
        return shapes | {
            "opaque": self.opaque,
            "angles": self.angles,
            "is_elastic": self._is_elastic,
        }

    @classmethod
    def _from_record(cls, record: dict[str, Any]) -> Self:
        return cls._made(_as_images(record.pop("images"), "atoms"), **record)

    @property
    def _are_bodies(self) -> bool:
        return self._is_elastic and self.opaque

    def __len__(self) -> int:
        return len(self.images)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.images, dtype, copy=copy)

    def __repr__(self) -> str:
        return f"<Atoms: {len(self)} of shape {self.images.shape[1:]}, opaque={self.opaque}>"


def as_atoms(atoms: Any) -> Atoms:
    return atoms if isinstance(atoms, Atoms) else Atoms(_as_images(atoms, "atoms"))


def angles_of(outlines: Array) -> Array:
    """Of the longest axes, in degrees from 0 to 180."""
    if outlines.shape[1] != 2:
        return np.zeros(len(outlines))
    doubled = np.arctan2(-2 * outlines[:, 0, 1], outlines[:, 1, 1] - outlines[:, 0, 0])
    return np.degrees(doubled / 2).round(9) % 180


def _as_images(images: Any, name: str) -> Array:
    stack = as_array(images, name, real=True).astype(float)
    if not 2 <= stack.ndim <= 4:
        raise ValueError(f"{name} has shape {stack.shape}, but needs a count and 1, 2 or 3 axes")
    if not (used := stack.reshape(len(stack), -1).any(axis=1)).all():
        raise ValueError(f"{name}[{used.argmin()}] is zero everywhere")
    return stack


def outline_of(image: Array) -> Array:
    """The solid ellipse with the second moments of the part above half the height."""
    body = image if image.max() > -image.min() / 3 else -image
    points = np.argwhere(body >= body.max() / 2)
    offsets = points - points.mean(axis=0)
    return (image.ndim + 2) * (offsets.T @ offsets / len(points) + np.eye(image.ndim) / 12)
