"""One round of blind deconvolution: the sparse edges for a kernel, and the kernel for those edges.

References
----------
L. Xu, S. Zheng and J. Jia, "Unnatural L0 sparse representation for natural image deblurring",
CVPR 2013.
"""

import math

import numpy as np
from scipy import fft, ndimage

from .._core.arrays import Array, Shape
from .._core.imaging.gaps import fill_smoothly

# Tuned on the simulated blurs of examples/benchmarks/psf.py, with other seeds than it reports.
_FIRST_COUPLING, _COUPLING_GROWTH = 8, 2.5
_RIDGE, _SMOOTHNESS = 0.02, 0.03  # of the edges' energy
_LEAST_PIECE = 0.05  # of the kernel's sum
_KERNEL_STEPS = 30


class KernelFit:
    """A plane on a periodic canvas, whose margin and gaps are filled by the fit itself."""

    def __init__(self, plane: Array, kernel: Array) -> None:
        self.kernel = kernel.astype("f4")
        sizes = zip(plane.shape, kernel.shape, strict=True)
        self._shape = tuple(fft.next_fast_len(n + m + 3, real=True) for n, m in sizes)
        extras = [(0, full - n) for full, n in zip(self._shape, plane.shape, strict=True)]
        missing = np.isnan(plane)
        self._canvas = _bridged(fill_smoothly(plane[None], missing[None])[0], self._shape)
        self._known = np.pad(~missing, extras)
        self._slopes = _gradient(self._canvas)
        self._known_slopes = np.stack([self._known & np.roll(self._known, -1, a) for a in (0, 1)])
        self._laplacian = laplacian_spectrum(self._shape)
        transfer = transfer_function(self.kernel, self._shape)
        wiener = transfer.conj() / (np.abs(transfer) ** 2 + 0.02 * self._laplacian)
        for _ in range(3):
            spectrum = wiener * fft.rfft2(self._canvas)
            self._fill(transfer * spectrum)
        self.scene = self._image(spectrum)

    def improve(self, lam: float, floor: float, softness: float = 0) -> None:
        """`lam` is the price of an edge pixel, and `floor` the kernel's least relative height.

        A sharp photograph's own edges have a Gaussian width of `softness`, which is no blur.
        """
        transfer = transfer_function(self.kernel, self._shape)
        self._fit_scene(transfer, lam)
        if (edges := _hard_threshold(_gradient(self.scene), lam)).any():
            spectra = fft.rfft2(edges) * np.exp(-(softness**2) / 2 * self._laplacian)
            self._fit_kernel(spectra, transfer, floor)

    def _fit_scene(self, transfer: Array, lam: float) -> None:
        """Minimise ``|k * x - y|² + lam |grad x|_0`` by half-quadratic splitting."""
        power, coupling, step = np.abs(transfer) ** 2, _FIRST_COUPLING * lam, 0
        data = transfer.conj() * fft.rfft2(self._canvas)
        while coupling < 1:
            edges = _hard_threshold(_gradient(self.scene), lam / coupling)
            spectrum = data + coupling * fft.rfft2(_gradient_adjoint(edges))
            spectrum *= 1 / (power + coupling * self._laplacian)
            self.scene = self._image(spectrum)
            coupling, step = coupling * _COUPLING_GROWTH, step + 1
            if step % 3 == 0:
                self._fill(transfer * spectrum)
                data = transfer.conj() * fft.rfft2(self._canvas)

    def _fit_kernel(self, edges: Array, transfer: Array, floor: float) -> None:
        """Non-negative least squares between the spectra of `edges` and the plane's gradient."""
        slopes = np.where(self._known_slopes, self._slopes, self._image(edges * transfer))
        power, reach = (np.abs(edges) ** 2).sum(axis=0), np.array(self.kernel.shape) // 2
        power += power.mean() * (_RIDGE + _SMOOTHNESS * self._laplacian)
        gram = _around_origin(self._image(power), 2 * reach)
        target = _around_origin(self._image((edges.conj() * fft.rfft2(slopes)).sum(axis=0)), reach)
        if (kernel := _nonnegative_solution(gram, target, self.kernel)).any():
            self.kernel = main_pieces(kernel, floor)

    def _fill(self, prediction: Array) -> None:
        self._canvas = np.where(self._known, self._canvas, self._image(prediction))

    def _image(self, spectrum: Array) -> Array:
        return np.asarray(fft.irfft2(spectrum, self._shape))


def transfer_function(kernel: Array, shape: Shape) -> Array:
    canvas = np.zeros(shape, "f4")
    canvas[_wrapped_indices(np.array(kernel.shape) // 2, shape)] = kernel
    return np.asarray(fft.rfft2(canvas))


def laplacian_spectrum(shape: Shape) -> Array:
    down, across = np.sin(np.pi * fft.fftfreq(shape[0])), np.sin(np.pi * fft.rfftfreq(shape[1]))
    return np.add.outer(4 * down**2, 4 * across**2).astype("f4")


def _wrapped_indices(reach: Array, shape: Shape) -> tuple[Array, ...]:
    return np.ix_(*(np.arange(-r, r + 1) % n for r, n in zip(reach, shape, strict=True)))


def _around_origin(values: Array, reach: Array) -> Array:
    return values[_wrapped_indices(reach, values.shape)]


def _bridged(plane: Array, shape: Shape) -> Array:
    """Extended by straight ramps from each edge to the opposite one."""
    for size in shape:
        ramp = np.linspace(0, 1, size - len(plane) + 2)[1:-1, None]
        plane = np.concatenate([plane, (1 - ramp) * plane[-1] + ramp * plane[0]]).T
    return np.ascontiguousarray(plane, "f4")


def _gradient(image: Array) -> Array:
    return np.stack([np.roll(image, -1, axis) - image for axis in (0, 1)])


def _gradient_adjoint(slopes: Array) -> Array:
    return np.roll(slopes[0], 1, 0) - slopes[0] + np.roll(slopes[1], 1, 1) - slopes[1]


def _hard_threshold(slopes: Array, least_square: float) -> Array:
    slopes *= slopes[0] ** 2 + slopes[1] ** 2 > least_square
    return slopes


def _nonnegative_solution(gram: Array, target: Array, start: Array) -> Array:
    """Accelerated projected gradient for ``gram * kernel = target``, which is a convolution."""
    shape = tuple(fft.next_fast_len(n, real=True) for n in gram.shape)
    spectrum = transfer_function(gram, shape).real
    step, (rows, columns) = 1 / np.abs(spectrum).max(), start.shape
    kernel, ahead, momentum = start, start, 1.0
    for _ in range(_KERNEL_STEPS):
        slope = fft.irfft2(fft.rfft2(ahead, shape) * spectrum, shape)[:rows, :columns] - target
        previous, kernel = kernel, np.maximum(ahead - step * slope, 0)
        before, momentum = momentum, (1 + math.sqrt(1 + 4 * momentum**2)) / 2
        ahead = kernel + (before - 1) / momentum * (kernel - previous)
    return kernel


def main_pieces(kernel: Array, floor: float) -> Array:
    """The connected parts that carry weight, each with its rim, scaled to a sum of 1."""
    touching = np.ones((3, 3), bool)
    usual = np.sum(kernel**2) / kernel.sum()  # not the peak, where the hand may have rested
    labels = ndimage.label(kernel > floor * usual, touching)[0]
    weights = np.bincount(labels.ravel(), kernel.ravel())
    weights[0] = 0
    is_main = weights >= min(_LEAST_PIECE * weights.sum(), weights.max())
    kernel = kernel * ndimage.binary_dilation(is_main[labels], touching)
    return kernel / kernel.sum()
