"""The front door of reconstruction."""

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, as_array
from .._core.channels import layout_of
from .._core.threads import using_workers
from ..noise import NoiseModel
from ..noise._internal import as_level
from ..operators import as_operator
from ..operators._internal import OperatorLike
from ._plan import Plan


def reconstruct(
    A: OperatorLike,
    y: ArrayLike,
    *,
    sigma: float | NoiseModel | None = None,
    method: str = "auto",
    lam: float | None = None,
    reweightings: int = 0,
    real: bool = False,
    nonnegative: bool = False,
    x0: ArrayLike | None = None,
    channel_axis: int | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Array:
    """Recover a signal, image or volume x from linear measurements ``y = A(x) + noise``.

    Parameters
    ----------
    A : Operator or matrix
        Its ``in_shape`` must be the shape of the image, not a flattened one.
    y : array
    sigma : float or NoiseModel, optional
        The standard deviation of the white noise in `y`; 0 means none. By default it is estimated
        from held-out measurements, which is less exact than knowing it.
    method : {"auto", "lowrank", "tv", "wavelet"}
        "lowrank" assumes that groups of similar patches have low rank. It gives the best images,
        and has no certificate. "auto" picks it for images and volumes; like "lowrank" itself, it
        uses "wavelet" for signals and for images under 20 pixels on a side. "tv" (total variation)
        and "wavelet" (L1 in a translation-invariant frame) are convex, and are solved to a proved
        relative gap of 1e-3.
    lam : float, optional
        The weight of a convex penalty against ``0.5 * ||A x - y||**2``. By default it follows from
        the noise, and without noise the data is fitted exactly.
    reweightings : int
        Solve a convex method this many times more, each time sparing the edges found before.
    real, nonnegative : bool
        Constraints on x. Otherwise it is complex if ``A.H(y)`` is.
    x0 : array, optional
        A warm start, such as the previous frame of a sequence.
    channel_axis : int, optional
        The axis of x that holds colours or other channels.
    workers : int, optional
        The number of threads; by default, one for each CPU that the process may use.
    progress : bool
        Show a progress bar.

    Returns
    -------
    ndarray
        In the precision of `y`, though the work is done in single precision.

    Warns
    -----
    ConvergenceWarning
        If a convex method does not reach its gap.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> from skimage.data import camera
    >>> image = camera()[100:164, 200:264]
    >>> A = ss.operators.Hadamard(image.shape, image.size // 3)
    >>> bool(np.std(ss.reconstruct(A, A(image), sigma=0) - image) < 6)
    True
    """
    A = as_operator(A)
    y = as_array(y, "y", shape=A.out_shape)
    layout = layout_of(np.broadcast_to(0.0, A.in_shape), channel_axis, "the input of A")
    level = None if sigma is None else as_level(sigma)
    plan = Plan(
        method, layout.channel_axis, level, lam, reweightings, real, nonnegative, progress=progress
    )
    plan = plan.checked(A.in_shape)
    with using_workers(workers):
        if x0 is None:
            return plan.run(A, y)
        must_be_real = real or nonnegative or A._adjoint(y).dtype.kind != "c"
        return plan.run(
            A, y, start=as_array(x0, "x0", shape=A.in_shape, real=must_be_real), warm=True
        )
