"""An encoder that only measures and rounds, and a decoder that does the work."""

import math
import zlib
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, Shape, as_array, read_only
from .._core.channels import layout_of
from .._core.checks import as_integer
from .._core.files import PathLike
from .._core.records import load_record, save_record
from ..operators import Hadamard
from ..operators._internal import Draws
from ..reconstruction import reconstruct
from ._masks import sample_count

_FORMAT_VERSION = 1
_MOST_BITS = 16
_MOST_SAMPLES = 1 << 26
_NUMBERS = ("bits", "mean", "lowest", "step", "sigma", "seed_check")


@dataclass(frozen=True, eq=False)
class Measurements:
    """What `encode` sends to `decode`.

    Attributes
    ----------
    codes : ndarray
        Unsigned integers of `bits` bits. Code c stands for ``lowest + step * c``, a measurement of
        the image minus its `mean` by ``Hadamard(shape, len(codes), seed=seed)``.
    shape, channel_axis
        Those of the image.
    sigma : float
        The root mean square of the rounding error.
    seed : int or None
        None if it was withheld.
    seed_check : int
        A checksum by which `decode` notices a wrong seed.
    """

    codes: Array = field(repr=False)
    shape: Shape
    channel_axis: int | None
    bits: int
    mean: float
    lowest: float
    step: float
    sigma: float
    seed: int | None
    seed_check: int

    def without_seed(self) -> "Measurements":
        """A copy that decodes only with ``decode(..., seed=)``. This is not encryption."""
        return replace(self, seed=None)

    def save(self, path: PathLike) -> None:
        """Write a ``.npz`` file, atomically, that every later release can read."""
        fields = {
            **{name: getattr(self, name) for name in _NUMBERS},
            "codes": self.codes,
            "shape": self.shape,
            "channel_axis": -1 if self.channel_axis is None else self.channel_axis,
            "seed": "" if self.seed is None else str(self.seed),  # as text, it may have any size
        }
        save_record(path, "measurements", _FORMAT_VERSION, fields)

    @classmethod
    def load(cls, path: PathLike) -> "Measurements":
        """Read what `save` wrote."""
        names = (*_NUMBERS, "codes", "shape", "channel_axis", "seed")
        stored = load_record(path, "measurements", _FORMAT_VERSION, names)
        try:
            codes, axis, seed = stored["codes"], int(stored["channel_axis"]), str(stored["seed"])
            shape = tuple(as_integer(n, "each size") for n in stored["shape"].tolist())
            numbers = {name: stored[name].item() for name in _NUMBERS}
            sound = all(map(math.isfinite, numbers.values())) and -1 <= axis < len(shape)
            if not (sound and codes.ndim == 1 and codes.dtype.kind == "u"):
                raise ValueError("a field has an impossible value")
            if not 0 < codes.size <= math.prod(shape) <= _MOST_SAMPLES:
                raise ValueError(f"{codes.size} codes do not fit shape {shape}")
            return cls(
                read_only(codes),
                shape,
                None if axis < 0 else axis,
                seed=int(seed) if seed else None,
                **numbers,
            )
        except (ValueError, TypeError) as error:
            raise ValueError(f"{path} is damaged: {error}") from None


def encode(
    image: ArrayLike,
    *,
    ratio: float = 0.25,
    bits: int = 8,
    seed: int = 0,
    channel_axis: int | None = None,
) -> Measurements:
    """Measure an image with a seeded `Hadamard` operator, and round the measurements.

    Parameters
    ----------
    image : array
        A real signal, image or volume of up to 2**26 samples.
    ratio : float
        Measurements for each sample, up to 1.
    bits : int
        Bits for each measurement, from 1 to 16.
    seed : int
        Chooses the operator.
    channel_axis : int, optional
        The axis of colours or other channels.

    References
    ----------
    Do, Gan, Nguyen and Tran, "Fast and efficient compressive sensing using structurally random
    matrices", IEEE Transactions on Signal Processing 60(1), 2012.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> from skimage.data import camera
    >>> image = camera()[100:164, 200:264]
    >>> sent = ss.sensing.encode(image, ratio=0.5, bits=6, seed=7)
    >>> bool(np.std(ss.sensing.decode(sent) - image) < 5)
    True
    """
    image = as_array(image, "image", real=True)
    layout = layout_of(image, channel_axis, "image")
    if as_integer(bits, "bits") > _MOST_BITS:
        raise ValueError(f"bits must be at most {_MOST_BITS}, not {bits}")
    if image.size > _MOST_SAMPLES:
        raise ValueError(
            f"image has {image.size} samples, over the limit of 2**26: encode it in parts"
        )
    A = Hadamard(image.shape, sample_count(ratio, image.shape), seed=seed)
    mean = float(image.mean(dtype=float))
    values = A._forward(image.astype(float) - mean)
    sigma, lowest, step, codes = _quantised(values, 2**bits)
    codes = read_only(codes.astype(np.uint8 if bits <= 8 else np.uint16))
    return Measurements(
        codes,
        image.shape,
        layout.channel_axis,
        int(bits),
        mean,
        lowest,
        step,
        sigma,
        int(seed),
        _checksum(seed),
    )


def decode(
    measurements: Measurements,
    *,
    seed: int | None = None,
    method: str = "auto",
    workers: int | None = None,
    progress: bool = False,
) -> Array:
    """Recover the image from `encode`'s measurements, allowing for their rounding error.

    `seed` is needed only if it was withheld. The other options are those of
    `sparsesig.reconstruct`. The result is float64, in the image's units.

    References
    ----------
    Venkatakrishnan, Bouman and Wohlberg, "Plug-and-play priors for model based reconstruction",
    IEEE GlobalSIP, 2013.

    Examples
    --------
    >>> import sparsesig as ss
    >>> sent = ss.sensing.encode([1.0, 1.0, 5.0, 5.0], ratio=1, bits=16, seed=42).without_seed()
    >>> ss.sensing.decode(sent, seed=42).round(2)
    array([1., 1., 5., 5.])
    """
    m = measurements
    if not isinstance(m, Measurements):
        raise TypeError(
            f"measurements must come from encode or Measurements.load, not be {type(m).__name__}"
        )
    if (seed := m.seed if seed is None else seed) is None:
        raise ValueError("these measurements were sent without their seed: pass seed=")
    if _checksum(seed) != m.seed_check:
        raise ValueError(f"seed {seed} is not the one that these measurements were made with")
    return m.mean + reconstruct(
        Hadamard(m.shape, len(m.codes), seed=seed),
        m.lowest + m.step * m.codes.astype(float),
        sigma=m.sigma,
        outliers=False,
        method=method,
        channel_axis=m.channel_axis,
        workers=workers,
        progress=progress,
    )


def _checksum(seed: int) -> int:
    return zlib.crc32(Draws(seed).raw(4).astype("<u8").tobytes())


def _quantised(values: Array, count: int) -> tuple[float, float, float, Array]:
    """The best of some uniform quantisers. With few levels, it pays to clip the rarest values."""
    peak = float(np.abs(values).max())

    def with_reach(reach: float) -> tuple[float, float, float, Array]:
        step = 2 * reach / (count - 1)
        codes = np.clip(np.rint((values + reach) / step), 0, count - 1)
        return float(np.sqrt(np.mean((codes * step - reach - values) ** 2))), -reach, step, codes

    if not values.any():
        return 0.0, 0.0, 0.0, values
    return min((with_reach(peak * 0.85**k) for k in range(14)), key=lambda trial: trial[0])
