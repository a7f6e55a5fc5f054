"""What repeats is not noise, however fine it is: mosaics, weaves and cycles."""

import numpy as np

from .._core.arrays import Array
from .._core.threads import single_threaded_blas
from ._blocks import Blocks, products
from ._level import Energies, energies_in

_MOST_LEARNED = 1500


def energies_between_patterns(blocks: Blocks, members: Array) -> Energies | None:
    """Along the principal directions in which the blocks vary least, in place of high frequencies.

    Each half of the image is measured in the directions of the other, which its noise did not pick.

    References
    ----------
    S. Pyatykh, J. Hesser and L. Zheng, "Image noise level estimation by principal component
    analysis", IEEE Transactions on Image Processing 22(2), 2013.
    """
    size = blocks.coefficients.shape[1] - 1
    if size < 15 or len(members) < 3 * size:
        return None
    rotated = blocks.coefficients.copy()
    is_first = np.arange(len(rotated)) * 8 // len(rotated) % 2 == 0
    for half in is_first, ~is_first:
        rows = blocks.coefficients[members[~half[members]], 1:]
        if len(rows) < size:
            return None
        rows = rows[:: len(rows) // _MOST_LEARNED + 1]
        rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)  # or a few edges would decide
        with single_threaded_blas():
            directions = np.linalg.eigh(rows.T @ rows)[1][:, ::-1].copy()
        rotated[half, 1:] = products(blocks.coefficients[half, 1:], directions)
    ranks = np.arange(size + 1) / size
    is_odd = np.arange(size + 1) % 2 == 1
    bands = [(ranks > low) & (ranks <= high) for low, high in ((0.65, 1), (0.4, 0.65), (0.2, 0.4))]
    return energies_in(blocks, rotated, is_odd, bands)
