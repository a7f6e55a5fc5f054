"""The two wavelet transforms, and the filters and kernels under them."""
