"""What the other packages may use besides the public names. It is no promise to users."""

from ._denoising import denoise_with_dictionary, dictionary_for
from ._dictionary import as_atoms
from ._sparse_fits import SparseFits
